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
from hmmx.engine.kernels.groups import FIRST, LAST, UNKNOWN
from hmmx.engine.kernels.lanes import N_LANES
from hmmx.engine.kernels.seams import cut
from hmmx.engine.threads import get_threads

# Costs are counted in multiply-adds.
_COST_OF_STEP, _COST_OF_STATE = 60, 12  # Besides one for each edge.
_WORTH_CUTTING = 200_000
_WORTH_THREADS = 6_000_000
_MOST_COST_OF_JOB = 1 << 32  # Ctrl-C is seen between jobs.

_MOST_CELLS_OF_JOB = 1 << 21  # Steps × states: a job may need a table of that size.
_MOST_STATES_IN_LANES = 2048
_FEWEST_BUSY_LANES = 3  # With fewer, one lane is quicker.
_SHORTEST_CUT, _LONGEST_CUT = 32, 32_768
_CELLS_IN_CACHE = 2048  # Of a piece whose steps are all kept.
_WARM_UP_SHARE = 8  # A piece is, if it can be, this many times as long as its warm-up.
_USUAL_WARM_UP = 256  # Enough for most sticky models, whose data helps them to forget.


class Job(NamedTuple):
    """The pieces for one call of a kernel, and the range of positions that they cover."""

    order: Integers
    start: int
    stop: int
    width: int
    n_steps: int  # Of its longest piece.


class Pieces:
    """The pieces of some sequences, in order. Empty sequences have none.

    `table` has the rows that `kernels.groups` describes. The pieces of the nth sequence run from
    bounds[n] to bounds[n + 1]. If `keeps_steps`, a sweep will hold every step of its piece in
    memory, so pieces are shorter.
    """

    def __init__(self, offsets: Integers, moves: Transitions, keeps_steps: bool) -> None:
        self._moves, self.n_steps = moves, int(offsets[-1])
        self._cost = _COST_OF_STEP + _COST_OF_STATE * moves.n_states + moves.n_edges
        self.has_lanes = moves.n_states <= _MOST_STATES_IN_LANES
        is_short = self.n_steps < _FEWEST_BUSY_LANES * _SHORTEST_CUT
        is_small = is_short or self.n_steps * self._cost < _WORTH_CUTTING
        longest_span = self.n_steps + 1 if is_small else self._choose_span(keeps_steps)

        table = np.empty((len(offsets) + self.n_steps // longest_span, 4), np.int64)
        self.bounds = np.empty(len(offsets), np.int64)
        n_pieces, self.n_seams, self.span = cut(
            np.array(offsets, np.int64), longest_span, table, self.bounds
        )
        self.table, self.is_cut = table[:n_pieces], self.n_seams > UNKNOWN + 1

        # No piece of a cut sequence is less than half the longest, and a warm-up stays in one.
        share, half = self.span // _WARM_UP_SHARE, longest_span // 2
        self.longest_warm_up = max(share, min(half, _USUAL_WARM_UP))

    def _choose_span(self, keeps_steps: bool) -> int:
        span = min(self._most_steps_of_job() // (N_LANES if self.has_lanes else 1), _LONGEST_CUT)
        if keeps_steps:
            small_beside_result = max(self.n_steps // 512, _WARM_UP_SHARE * _USUAL_WARM_UP)
            worth_warming = min(_WARM_UP_SHARE * self._moves.memory, small_beside_result)
            span = min(span, max(_CELLS_IN_CACHE // self._moves.n_states, worth_warming))
        # Whole groups of lanes, and an even number of them if threads will share them.
        unit = N_LANES * (2 if self.n_steps * self._cost > _WORTH_THREADS else 1)
        n_pieces = unit * math.ceil(self.n_steps / (unit * max(span, _SHORTEST_CUT)))
        return max(math.ceil(self.n_steps / n_pieces), _SHORTEST_CUT)

    def _most_steps_of_job(self) -> int:
        by_memory = _MOST_CELLS_OF_JOB // self._moves.n_states
        return max(min(by_memory, _MOST_COST_OF_JOB // self._cost), 1)

    def jobs(self, chosen: Integers | None = None) -> list[Job]:
        """Jobs that can run at the same time, for all pieces or for some in ascending order."""
        if len(self.table) == 1:
            return [Job(self.bounds[:1], 0, self.n_steps, 1, self.n_steps)]
        n_jobs = math.ceil(self.n_steps / self._most_steps_of_job())
        if self.n_steps * self._cost > _WORTH_THREADS:
            n_threads = get_threads()
            n_jobs = n_threads * math.ceil(n_jobs / n_threads)
        chosen = np.arange(len(self.table)) if chosen is None else chosen
        unit = N_LANES if self.has_lanes and len(chosen) > N_LANES else 1
        return [self._job(part, self.has_lanes) for part in self._split(chosen, n_jobs, unit)]

    def relay_jobs(self, chosen: Integers, is_backward: bool) -> list[Job]:
        """Jobs that take the chosen pieces one at a time, each after the one that leads to it."""
        n_jobs = math.ceil(self.n_steps / self._most_steps_of_job())
        jobs = [self._job(part, False) for part in self._split(chosen, n_jobs, 1)]
        if is_backward:
            return [job._replace(order=job.order[::-1].copy()) for job in reversed(jobs)]
        return jobs

    def _split(self, chosen: Integers, n_parts: int, unit: int) -> list[Integers]:
        """Parts that cover about equal ranges of the data, each a multiple of `unit` pieces."""
        marks = [self.n_steps * part // n_parts - self.span for part in range(1, n_parts)]
        cuts = self.table[chosen[::unit], LAST].searchsorted(marks).tolist() if marks else []
        parts = (chosen[unit * a : unit * b] for a, b in pairwise([0, *cuts, len(chosen)]))
        return [part for part in parts if len(part)]

    def _job(self, chosen: Integers, may_use_lanes: bool) -> Job:
        rows = self.table.take(chosen, axis=0)
        start, stop = rows.item(0, FIRST), rows.item(-1, LAST) + 1
        shortfalls = rows[:, FIRST] - rows[:, LAST]
        longest_first = shortfalls.argsort(kind="stable")
        n_steps = 1 - shortfalls.item(longest_first[0])
        n_busy_lanes = min((stop - start) / n_steps, len(chosen))
        if may_use_lanes and n_busy_lanes >= _FEWEST_BUSY_LANES:
            return Job(chosen[longest_first], start, stop, N_LANES, n_steps)
        return Job(chosen, start, stop, 1, n_steps)
