"""The n best paths of each sequence, by list Viterbi over the states that each step allows.

Viterbi keeps the best path into each state; this keeps a sorted list of the n best. A path is
known by a number, `slot * n + rank`, where the slot is its last state's place among the candidates
of that step. Tied paths keep the order of their candidates, latest step first.
"""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.engine.chain import BACKWARD, FORWARD, Chain
from hmmx.engine.constant import Constant
from hmmx.engine.edges import Adjacency
from hmmx.engine.kernels.arithmetic import Best
from hmmx.engine.outliers import sharpened
from hmmx.engine.scores import Scores, log_table
from hmmx.engine.simd.compiler import inlined, kernel
from hmmx.engine.threads import parallel_map

_DENSE_FROM = 1 / 16  # the share of nonzero transitions at which a lookup beats walking a row
_WORK_PER_CALL = 20_000_000  # edges × n: Python sees Ctrl-C only between calls
_CELLS_PER_CALL = 1 << 18  # of weights that vary
_PATHS_PER_SHARE = 30_000  # candidates × n that a thread takes at a time, in whole sequences


class Candidates(NamedTuple):
    """The states whose emission is not zero: for step t, entries `rows[t]` to `rows[t + 1]`."""

    rows: Integers  # (T + 1,) int64
    states: Integers  # int32, distinct within a step
    log_scores: Floats  # finite

    @classmethod
    def from_table(cls, log_scores: Floats) -> Self:
        """From T×K log densities."""
        allowed = log_scores > -np.inf
        rows = np.concatenate(([0], np.cumsum(allowed.sum(axis=1))))
        states = np.broadcast_to(np.arange(allowed.shape[1], dtype=np.int32), allowed.shape)
        return cls(rows, states[allowed], log_scores[allowed])


class _Logs(NamedTuple):
    """What the search reads of a chain. Transitions are `table` or, if that is empty, `weights`."""

    start: Floats  # One row, or one for each sequence.
    end: Floats
    can_be_empty: bool
    table: Floats  # K×K
    outgoing: Adjacency
    weights: Floats  # For each edge: one row, or one for each step from `first_step` on.
    first_step: int
    stop_step: int  # Where the weights run out.


class LogChain:
    """A chain in logs, for any number of searches."""

    def __init__(self, chain: Chain) -> None:
        self.n_states, self._moves = chain.n_states, chain.moves
        start, end, moves = np.atleast_2d(chain.log_start), chain.log_end, chain.moves
        ends = np.zeros((1, self.n_states)) if end is None else np.atleast_2d(end)
        if (
            isinstance(moves, Constant)
            and isinstance(moves.matrix, np.ndarray)
            and moves.n_edges >= _DENSE_FROM * self.n_states**2
        ):
            table, outgoing = (
                moves.whole_planes(Best)[0].copy(),
                Adjacency(*np.empty((3, 0), np.int64)),
            )
        else:
            table, outgoing = np.empty((0, 0)), chain.edges.outgoing
        self._logs = _Logs(start.copy(), ends.copy(), end is None, table, outgoing, table, 0, 0)

    def covering(self, start: int, stop: int) -> _Logs:
        """With the weights from step `start`, and on to `stop` if memory allows."""
        if cells := self._moves.cells_per_step:
            stop = min(stop, start + 1 + _CELLS_PER_CALL // cells)
        weights = self._logs.table
        if not len(weights) and start < stop:
            weights = self._moves.logs(start, stop)
        return self._logs._replace(weights=weights, first_step=start, stop_step=stop)


class RankedPaths(NamedTuple):
    """Paths, best first. Where fewer than n are possible, the rest score -inf and mean nothing."""

    paths: Integers  # n×T int32; the sequences lie side by side, as the data does
    log_joints: Floats  # N×n


class _Scratch(NamedTuple):
    """What one thread carries from step to step, and so from call to call."""

    lists: Floats  # 2 × slots × n: path scores less the best one's, for even and odd steps
    slots: Integers  # (K,) each state's slot at this step, or -1
    finishers: Integers  # 1×n: the numbers of the best whole paths


def best_paths(chain: LogChain, candidates: Candidates, offsets: Integers, n: int) -> RankedPaths:
    """The n most probable paths of each sequence. Working memory is 4n bytes a candidate."""
    n_steps, n_sequences = len(candidates.rows) - 1, len(offsets) - 1
    found = RankedPaths(np.zeros((n, n_steps), np.int32), np.zeros((n_sequences, n)))
    origins = np.empty((len(candidates.states), n), np.int32)  # the path that each path extends
    widest = np.diff(candidates.rows).max(initial=1)

    def search(sequences: tuple[int, int]) -> None:
        sequence, stop = sequences
        step = offsets.item(sequence)
        slots = np.full(chain.n_states, -1, np.int32)
        scratch = _Scratch(np.empty((2, widest, n)), slots, np.empty((1, n), np.int32))
        while sequence < stop:
            logs = chain.covering(step, offsets.item(stop))
            sequence, step = _search(
                logs, candidates, offsets[: stop + 1], sequence, step, origins, scratch, found
            )

    n_shares = 1 + min(n_sequences, origins.size // _PATHS_PER_SHARE)
    cuts = np.searchsorted(offsets, np.arange(n_shares) * n_steps // n_shares)
    parallel_map(search, list(pairwise([*cuts.tolist(), n_sequences])))
    return found


def best_paths_of(chain: Chain, scores: Scores, offsets: Integers, n: int) -> RankedPaths:
    """`best_paths` over all the states that these scores allow."""
    candidates = Candidates.from_table(log_table(scores, offsets.item(-1), chain.n_states))
    found = best_paths(LogChain(chain), candidates, offsets, n)
    if sharper := sharpened(chain, scores, offsets, found.log_joints[:, 0], (FORWARD, BACKWARD)):
        return best_paths_of(chain, sharper, offsets, n)
    return found


@kernel
def _search(
    chain: _Logs,
    candidates: Candidates,
    offsets: Integers,
    sequence: int,
    step: int,
    origins: Integers,
    scratch: _Scratch,
    found: RankedPaths,
) -> tuple[int, int]:
    """Carry on from `step` of `sequence` for a bounded time, and return where to resume."""
    rows, states, log_scores = candidates
    lists, n = scratch.lists, origins.shape[1]
    work = 0
    while sequence < len(offsets) - 1 and work < _WORK_PER_CALL:
        if step == offsets[sequence + 1]:
            _finish(chain, candidates, offsets, sequence, origins, scratch, found)
            sequence += 1
            continue
        if step == chain.stop_step:
            break
        now, first, width = step % 2, rows[step], rows[step + 1] - rows[step]
        for slot in range(width):
            for rank in range(n):
                lists[now, slot, rank] = -np.inf
        if step == offsets[sequence]:
            for slot in range(width):
                lists[now, slot, 0] = chain.start[sequence % len(chain.start), states[first + slot]]
        else:
            work += n * _follow_edges(chain, candidates, step, origins, scratch)
        found.log_joints[sequence, 0] += _emit(lists, now, log_scores, first, width)
        work += n * width
        step += 1
    return sequence, step


@inlined
def _follow_edges(
    chain: _Logs, candidates: Candidates, step: int, origins: Integers, scratch: _Scratch
) -> int:
    """Extend the paths of the step before to this step's candidates. Returns the edges tried."""
    rows, states, _ = candidates
    lists, slots, _ = scratch
    before, first, width = rows[step - 1], rows[step], rows[step + 1] - rows[step]
    now, tried, (bounds, targets, edges) = step % 2, 0, chain.outgoing
    row = min(step - chain.first_step, len(chain.weights) - 1)
    for slot in range(width):
        slots[states[first + slot]] = slot
    for source in range(first - before):
        state, best = states[before + source], lists[1 - now, source, 0]
        if best == -np.inf:
            continue
        dense = len(chain.table) > 0
        begin, stop = (0, width) if dense else (bounds[state], bounds[state + 1])
        tried += stop - begin
        for edge in range(begin, stop):
            slot = edge if dense else slots[targets[edge]]
            weight = (
                chain.table[state, states[first + edge]]
                if dense
                else chain.weights[row, edges[edge]]
            )
            if slot >= 0 and best + weight > lists[now, slot, -1]:
                _merge(lists, now, slot, source, weight, origins, first + slot)
    for slot in range(width):
        slots[states[first + slot]] = -1
    return tried


@inlined
def _merge(
    lists: Floats, now: int, slot: int, source: int, weight: float, origins: Integers, row: int
) -> None:
    """Merge the earlier list at `source`, plus `weight`, into the list at `slot`, in place."""
    n = lists.shape[2]
    kept = taken = 0
    while kept + taken < n:
        if lists[1 - now, source, taken] + weight > lists[now, slot, kept]:
            taken += 1
        else:
            kept += 1
    # Fill from the back, so that nothing is overwritten before it has moved.
    while taken > 0:
        place, offer = kept + taken - 1, lists[1 - now, source, taken - 1] + weight
        if kept > 0 and lists[now, slot, kept - 1] < offer:
            kept -= 1
            lists[now, slot, place] = lists[now, slot, kept]
            origins[row, place] = origins[row, kept]
        else:
            taken -= 1
            lists[now, slot, place] = offer
            origins[row, place] = source * n + taken


@inlined
def _emit(lists: Floats, now: int, log_scores: Floats, first: int, width: int) -> float:
    """Add a step's emissions to its lists and bring the best path to 0. Returns the shift.

    The shift comes off the emissions before they are added, or an outlier's huge scores would
    round away the differences between paths.
    """
    shift, leader = -np.inf, 0
    for slot in range(width):
        if lists[now, slot, 0] + log_scores[first + slot] > shift:
            shift, leader = lists[now, slot, 0] + log_scores[first + slot], slot
    if shift > -np.inf:
        leading_path, leading_emission = lists[now, leader, 0], log_scores[first + leader]
        for slot in range(width):
            gain = (log_scores[first + slot] - leading_emission) - leading_path
            for rank in range(lists.shape[2]):
                lists[now, slot, rank] += gain
    return shift


@inlined
def _finish(
    chain: _Logs,
    candidates: Candidates,
    offsets: Integers,
    sequence: int,
    origins: Integers,
    scratch: _Scratch,
    found: RankedPaths,
) -> None:
    """Rank a sequence's whole paths, as one more step into a single state, and trace them back."""
    rows, states, _ = candidates
    lists, _, finishers = scratch
    begin, stop, n = offsets[sequence], offsets[sequence + 1], origins.shape[1]
    now, shifts = stop % 2, found.log_joints[sequence, 0]
    for rank in range(n):
        lists[now, 0, rank] = -np.inf
    if begin < stop:
        for source in range(rows[stop] - rows[stop - 1]):
            ending = chain.end[sequence % len(chain.end), states[rows[stop - 1] + source]]
            _merge(lists, now, 0, source, ending, finishers, 0)
    elif chain.can_be_empty:
        lists[now, 0, 0] = 0.0
    for rank in range(n):
        found.log_joints[sequence, rank] = shifts + lists[now, 0, rank]
        if lists[now, 0, rank] > -np.inf:
            path = finishers[0, rank]
            for step in range(stop - 1, begin - 1, -1):
                entry = rows[step] + path // n
                found.paths[rank, step] = states[entry]
                path = origins[entry, path % n]
