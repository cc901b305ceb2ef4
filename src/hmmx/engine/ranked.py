"""The n best paths of each sequence, by list Viterbi over the states that each step allows.

Viterbi keeps the best path into each state; this keeps a sorted list of the n best. A path is
known by a number, `slot * n + rank`, where the slot is its last state's place among the candidates
of that step. Tied paths keep the order of their candidates, latest step first.
"""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.engine.chain import Chain
from hmmx.engine.compiler import inlined, kernel
from hmmx.engine.threads import parallel_map

_DENSE_FROM = 1 / 16  # the share of nonzero transitions at which a lookup beats walking a row
_WORK_PER_CALL = 20_000_000  # edges × n: Python sees Ctrl-C only between calls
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


class LogChain(NamedTuple):
    """A chain in logs. Its transitions are a K×K `table` or, if that is empty, compressed rows."""

    start: Floats
    end: Floats
    can_be_empty: bool
    table: Floats
    rows: Integers
    targets: Integers
    weights: Floats

    @classmethod
    def from_chain(cls, chain: Chain) -> Self:
        size, transitions = chain.n_states, chain.transitions
        with np.errstate(divide="ignore"):
            start = np.log(chain.start)
            end = np.zeros(size) if chain.end is None else np.log(chain.end)
            if isinstance(transitions, np.ndarray) and (transitions > 0).mean() >= _DENSE_FROM:
                table, none = np.log(transitions, order="C"), np.empty(0, np.int64)
                return cls(start, end, chain.end is None, table, none, none, np.empty(0))
        sources, targets, probabilities = chain.edges
        rows = np.searchsorted(sources, np.arange(size + 1))
        edges = rows, targets.astype(np.int64), np.log(probabilities)
        return cls(start, end, chain.end is None, np.empty((0, 0)), *edges)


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
        step = offsets[sequence]
        slots = np.full(len(chain.start), -1, np.int32)
        scratch = _Scratch(np.empty((2, widest, n)), slots, np.empty((1, n), np.int32))
        while sequence < stop:
            sequence, step = _search(
                chain, candidates, offsets[: stop + 1], sequence, step, origins, scratch, found
            )

    n_shares = 1 + min(n_sequences, origins.size // _PATHS_PER_SHARE)
    cuts = np.searchsorted(offsets, np.arange(n_shares) * n_steps // n_shares)
    parallel_map(search, list(pairwise([*cuts.tolist(), n_sequences])))
    return found


@kernel
def _search(
    chain: LogChain,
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
        now, first, width = step % 2, rows[step], rows[step + 1] - rows[step]
        for slot in range(width):
            for rank in range(n):
                lists[now, slot, rank] = -np.inf
        if step == offsets[sequence]:
            for slot in range(width):
                lists[now, slot, 0] = chain.start[states[first + slot]]
        else:
            work += n * _follow_edges(chain, candidates, step, origins, scratch)
        found.log_joints[sequence, 0] += _emit(lists, now, log_scores, first, width)
        work += n * width
        step += 1
    return sequence, step


@inlined
def _follow_edges(
    chain: LogChain, candidates: Candidates, step: int, origins: Integers, scratch: _Scratch
) -> int:
    """Extend the paths of the step before to this step's candidates. Returns the edges tried."""
    rows, states, _ = candidates
    lists, slots, _ = scratch
    before, first, width = rows[step - 1], rows[step], rows[step + 1] - rows[step]
    now, tried = step % 2, 0
    for slot in range(width):
        slots[states[first + slot]] = slot
    for source in range(first - before):
        state, best = states[before + source], lists[1 - now, source, 0]
        if best == -np.inf:
            continue
        dense = len(chain.table) > 0
        begin, stop = (0, width) if dense else (chain.rows[state], chain.rows[state + 1])
        tried += stop - begin
        for edge in range(begin, stop):
            slot = edge if dense else slots[chain.targets[edge]]
            weight = chain.table[state, states[first + edge]] if dense else chain.weights[edge]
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
    chain: LogChain,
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
            _merge(lists, now, 0, source, chain.end[states[rows[stop - 1] + source]], finishers, 0)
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
