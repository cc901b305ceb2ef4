"""Cutting sequences into pieces, and pieces into jobs.

Lanes and threads need independent work. Many sequences are that already; a long one is cut into
pieces. The cuts depend on the model and the lengths alone, so the thread count changes no answer.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hmmx.arrays import Integers
from hmmx.engine.chain import Transitions
from hmmx.engine.kernels.groups import AFTER, BEFORE, EDGE, FIRST, LAST, UNKNOWN
from hmmx.engine.kernels.lanes import N_LANES
from hmmx.engine.threads import get_threads

# Costs are counted in multiply-adds.
_COST_OF_STEP, _COST_OF_STATE = 40, 12  # Besides one for each edge.
_WORTH_CUTTING = 400_000
_WORTH_THREADS = 4_000_000
_MOST_COST_OF_JOB = 1 << 32  # Ctrl-C is seen between jobs.

_MOST_CELLS_OF_JOB = 1 << 21  # Steps × states: a job may need a table of that size.
_MOST_STATES_IN_LANES = 2048
_SHORTEST_CUT, _LONGEST_CUT = 32, 32_768
_FEWEST_BUSY_LANES = 3  # With fewer, one lane is quicker.
_WARM_UP_SHARE = 8  # A piece is, if it can be, this many times as long as its warm-up.


class Job(NamedTuple):
    """The pieces for one call of a kernel, and the range of positions that they cover."""

    order: Integers
    start: int
    stop: int
    width: int
    n_steps: int  # Of its longest piece.


class Pieces:
    """The pieces of some sequences, in order. Empty sequences have none.

    `table` has the rows that `kernels.groups` describes. The pieces of the nth sequence that is
    not empty run from bounds[n] to bounds[n + 1]. If `keeps_steps`, a sweep will hold every step
    of its piece in memory, so pieces are shorter.
    """

    def __init__(self, offsets: Integers, moves: Transitions, keeps_steps: bool) -> None:
        self._n_states = n_states = moves.n_states
        self._cost = _COST_OF_STEP + _COST_OF_STATE * n_states + moves.n_edges
        self._most_steps_of_job = min(
            _MOST_CELLS_OF_JOB // n_states, _MOST_COST_OF_JOB // self._cost
        )
        self.has_lanes = n_states <= _MOST_STATES_IN_LANES
        self.n_sequences, self.n_steps = len(offsets) - 1, int(offsets[-1])
        self.n_seams, self.warm_up = UNKNOWN + 1, 0

        if self.n_sequences == 1 and self.n_steps:  # As below, without the cost of arrays.
            self.filled: slice | Integers = slice(None)
            self.table = np.array([[0, self.n_steps - 1, EDGE, EDGE]])
            longest = self.n_steps
        else:
            lengths = offsets[1:] - offsets[:-1]
            self.filled = slice(None) if lengths.all() else np.flatnonzero(lengths)
            firsts = offsets[:-1][self.filled]
            self.table = np.full((len(firsts), 4), EDGE)
            self.table[:, FIRST], self.table[:, LAST] = firsts, offsets[1:][self.filled] - 1
            longest = int(lengths.max(initial=0))
        self.bounds = np.arange(len(self.table) + 1)

        if longest * self._cost > _WORTH_CUTTING and longest > _FEWEST_BUSY_LANES * _SHORTEST_CUT:
            span = self._choose_span(moves, keeps_steps)
            if longest > span + 1:
                self._cut(span)
                self.warm_up = int(
                    min(moves.memory, max(span // _WARM_UP_SHARE, min(span // 2, 64)))
                )

    @property
    def is_cut(self) -> bool:
        return self.n_seams > UNKNOWN + 1

    def _choose_span(self, moves: Transitions, keeps_steps: bool) -> int:
        span = min(self._most_steps_of_job // (N_LANES if self.has_lanes else 1), _LONGEST_CUT)
        if keeps_steps:
            in_cache, little_beside_result = 4096 // self._n_states, max(self.n_steps // 512, 384)
            span = min(
                span, max(in_cache, int(min(_WARM_UP_SHARE * moves.memory, little_beside_result)))
            )
        span = max(span, _SHORTEST_CUT)
        # Whole groups of lanes, and an even number of them if threads will share them.
        unit = N_LANES * (2 if self.n_steps * self._cost > _WORTH_THREADS else 1)
        n_pieces = unit * math.ceil(self.n_steps / (unit * span))
        return max(math.ceil(self.n_steps / n_pieces), _SHORTEST_CUT)

    def _cut(self, longest_span: int) -> None:
        firsts, spans = self.table[:, FIRST], self.table[:, LAST] - self.table[:, FIRST]
        counts = np.maximum((spans - 1) // longest_span + 1, 1)
        self.bounds = np.zeros(len(counts) + 1, np.int64)
        counts.cumsum(out=self.bounds[1:])
        owners = np.arange(len(counts)).repeat(counts)
        indices = np.arange(len(owners))
        places, counts, firsts, spans = (
            indices - self.bounds[owners],
            counts[owners],
            firsts[owners],
            spans[owners],
        )
        self.table = table = np.empty((len(owners), 4), np.int64)
        table[:, FIRST] = firsts + places * spans // counts
        table[:, LAST] = firsts + (places + 1) * spans // counts
        table[:, BEFORE] = np.where(places > 0, UNKNOWN + indices - owners, EDGE)
        table[:-1, AFTER], table[-1, AFTER] = table[1:, BEFORE], EDGE
        self.n_seams += len(owners) - (len(self.bounds) - 1)

    def jobs(self, chosen: Integers | None = None) -> list[Job]:
        """Jobs that can run at the same time, for all pieces or for some in ascending order."""
        if len(self.table) == 1:
            return [Job(self.bounds[:1], 0, self.n_steps, 1, self.n_steps)]
        n_jobs = math.ceil(self.n_steps / self._most_steps_of_job)
        if self.n_steps * self._cost > _WORTH_THREADS:
            n_threads = get_threads()
            n_jobs = n_threads * math.ceil(n_jobs / n_threads)
        chosen = np.arange(len(self.table)) if chosen is None else chosen
        unit = N_LANES if self.has_lanes and len(chosen) > N_LANES else 1
        return [self._job(part, self.has_lanes) for part in self._split(chosen, n_jobs, unit)]

    def relay_jobs(self, chosen: Integers, is_backward: bool) -> list[Job]:
        """Jobs that take the chosen pieces one at a time, each after the one that leads to it."""
        n_jobs = math.ceil(self.n_steps / self._most_steps_of_job)
        jobs = [self._job(part, False) for part in self._split(chosen, n_jobs, 1)]
        if is_backward:
            return [job._replace(order=job.order[::-1].copy()) for job in reversed(jobs)]
        return jobs

    def _split(self, chosen: Integers, n_parts: int, unit: int) -> list[Integers]:
        """Parts that cover about equal ranges of the data, each a multiple of `unit` pieces."""
        marks = [self.n_steps * part // n_parts - _SHORTEST_CUT // 2 for part in range(1, n_parts)]
        cuts = self.table[chosen[::unit], FIRST].searchsorted(marks).tolist() if marks else []
        parts = (chosen[unit * a : unit * b] for a, b in pairwise([0, *cuts, len(chosen)]))
        return [part for part in parts if len(part)]

    def _job(self, chosen: Integers, may_use_lanes: bool) -> Job:
        rows = self.table.take(chosen, axis=0)
        start, stop = int(rows[0, FIRST]), int(rows[-1, LAST]) + 1
        shortfalls = rows[:, FIRST] - rows[:, LAST]
        longest_first = shortfalls.argsort(kind="stable")
        n_steps = 1 - int(shortfalls[longest_first[0]])
        if (
            may_use_lanes
            and min(stop - start, len(chosen) * n_steps) >= _FEWEST_BUSY_LANES * n_steps
        ):
            return Job(chosen[longest_first], start, stop, N_LANES, n_steps)
        return Job(chosen, start, stop, 1, n_steps)
