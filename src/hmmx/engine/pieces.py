"""Cutting sequences into pieces, and pieces into jobs.

Lanes and threads need independent work. Many sequences are that already; a long one is cut into
pieces. The cuts depend on the model and the lengths alone, never on the thread count.
"""

import math
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hmmx.arrays import Integers
from hmmx.engine.kernels.groups import AFTER, FIRST, LAST, UNKNOWN
from hmmx.engine.kernels.seams import cut
from hmmx.engine.moves import Moves
from hmmx.engine.simd.lanes import N_LANES
from hmmx.engine.threads import get_threads

# Costs, in the units of `Moves.cost`.
_WORTH_CUTTING = 1_000_000
_WORTH_THREADS = 6_000_000
_MOST_COST_OF_JOB = 1 << 31  # Ctrl-C is seen between jobs.

_MOST_CELLS_OF_JOB = 1 << 21  # Steps × states: if a job needs a table of that size.
_MOST_STEPS_OF_JOB = 1 << 20
_MOST_STEPS_OF_KEPT_PLAN = 1 << 21  # A longer one takes memory, and little of the time.
_MOST_STATES_IN_LANES = 2048
_FEWEST_STEPS_IN_LANES = 16  # Fewer gain nothing, and with one lane they need no compiling.
_SHORTEST_CUT, _LONGEST_CUT = 32, 32_768
_CELLS_IN_CACHE = 4096  # Of a piece whose steps are all kept.
_RESULT_SHARE = 512  # A piece of this share of the steps keeps a sixteenth of the result in memory.
_WARM_UP_SHARE = 8  # A warm-up may take this share of a piece; half of that is aimed for.
_USUAL_WARM_UP = 256  # Enough for most sticky models, whose data helps them to forget.
_SHORT_WARM_UP = 128  # Enough for many. It is all that data too short to fill the lanes is given.


class Job(NamedTuple):
    """The pieces for one call of a kernel, and the range of positions that they cover."""

    order: Integers
    start: int
    stop: int
    width: int
    n_steps: int  # Of its longest piece.


class Demands(NamedTuple):
    """All that the cuts depend on, besides the lengths. The first six are as in `Moves`."""

    n_states: int
    cells_per_step: int
    cost: int
    cost_alone: int
    memory: int
    never_forgets: bool
    keeps_steps: bool  # A sweep will hold every step of its piece, so pieces are shorter.
    makes_table: bool  # A job will hold the emission scores of all its steps, so jobs are shorter.
    is_open: bool  # The last piece leads on to the UNKNOWN seam.


def is_small(n_steps: int, moves: Moves | Demands) -> bool:
    """Whether cutting would take longer than it could save."""
    return n_steps * moves.cost_alone < _WORTH_CUTTING


def plan(offsets: Integers, moves: Moves, patience: int, *switches: bool) -> "Pieces":
    """The pieces for a task that needs `patience` times the usual warm-up.

    The switches are the last three `Demands`.
    """
    n_steps, forgetting = offsets.item(-1), (0, False)
    if not is_small(n_steps, moves):  # Only then is this worth finding out.
        forgetting = patience * moves.memory, moves.never_forgets
    demands = moves.n_states, moves.cells_per_step, moves.cost, moves.cost_alone
    if len(offsets) == 2 and n_steps <= _MOST_STEPS_OF_KEPT_PLAN:
        return _plan_for_one_sequence(n_steps, *demands, *forgetting, *switches)
    return Pieces(offsets, Demands._make((*demands, *forgetting, *switches)))


@lru_cache(maxsize=64)
def _plan_for_one_sequence(n_steps: int, *demands: int) -> "Pieces":
    """A fit, a stream or an optimiser asks for the same plan again and again."""
    return Pieces(np.array([0, n_steps]), Demands._make(demands))


class Pieces:
    """The pieces of some sequences, in order. Empty sequences have none.

    Attributes:
        table: the rows that `kernels.groups` describes.
        bounds: the pieces of the nth sequence run from bounds[n] to bounds[n + 1].
        longest_warm_up: the most steps worth spending to guess a seam; 0 if no guess is.
        relay_cost: how many times as long the pieces take one by one as side by side.
    """

    def __init__(self, offsets: Integers, demands: Demands) -> None:
        self._demands, self.n_steps = demands, offsets.item(-1)
        n_states, cells, cost, cost_alone, self.memory, _, keeps_steps, makes_table, _ = demands
        self._has_lanes = max(n_states, cells // 8) <= _MOST_STATES_IN_LANES
        self._is_worth_threads = self.n_steps * cost > _WORTH_THREADS
        self._cells_per_step = cells + n_states * (keeps_steps or makes_table)
        self.relay_cost = cost_alone / cost
        self._all_jobs: dict[int, list[Job]] = {}  # By the number of threads.
        longest_span, self.longest_warm_up = self.n_steps + 1, 0
        if not is_small(self.n_steps, demands):
            longest_span, self.longest_warm_up = self._choose_cuts()

        table = np.empty((len(offsets) + self.n_steps // longest_span, 4), np.int64)
        self.bounds = np.empty(len(offsets), np.int64)
        counts = cut(np.array(offsets, np.int64), longest_span, table, self.bounds)
        n_pieces, self.n_seams, self._span, self._is_in_order = counts
        self.table, self.is_cut = table[:n_pieces], self.n_seams > UNKNOWN + 1
        if demands.is_open:
            self.table[-1, AFTER] = UNKNOWN

    def _choose_cuts(self) -> tuple[int, int]:
        """The longest span and the longest warm-up.

        The warm-up is at most half the span, which no cut piece is under. Memory safety rests on
        that: a warm-up runs within one neighbour, and in the memory set aside for the piece.
        """
        demands, n_steps = self._demands, self.n_steps
        # A job must hold a piece for each lane; and what a sweep keeps should stay in the cache.
        limit = min(self._most_steps_of_job() // (N_LANES if self._has_lanes else 1), _LONGEST_CUT)
        in_cache = _CELLS_IN_CACHE // demands.n_states if demands.keeps_steps else limit

        if self._has_lanes and not demands.never_forgets:
            # But a piece should be long beside its warm-up, so far as memory allows.
            affordable = max(n_steps // _RESULT_SHARE, _WARM_UP_SHARE * _USUAL_WARM_UP)
            worth_warming = min(2 * _WARM_UP_SHARE * demands.memory, affordable)
            span = self._even_span(min(max(in_cache, worth_warming), limit))
            warm_up = min(demands.memory, _USUAL_WARM_UP)
            span = max(span, min(2 * warm_up, 2 * _SHORT_WARM_UP, limit))
            warm_up = min(warm_up, span // 2)
            if (span + warm_up) * N_LANES < n_steps * self.relay_cost:
                return span, max(span // _WARM_UP_SHARE, min(span // 2, _USUAL_WARM_UP))

        # Guessing would not pay. Cut for a relay, if that can use two threads.
        if n_steps * demands.cost_alone < 2 * _WORTH_THREADS:
            return n_steps + 1, 0
        return self._even_span(min(max(in_cache, _USUAL_WARM_UP), limit)), 0

    def _even_span(self, limit: int) -> int:
        """For whole groups of lanes, and an even number of them if threads will share them."""
        unit = 2 * N_LANES if self._is_worth_threads else N_LANES
        n_pieces = unit * math.ceil(self.n_steps / (unit * max(limit, _SHORTEST_CUT)))
        return max(math.ceil(self.n_steps / n_pieces), _SHORTEST_CUT)

    def _most_steps_of_job(self) -> int:
        demands = self._demands
        cells = self._cells_per_step
        by_memory = _MOST_CELLS_OF_JOB // cells if cells else _MOST_STEPS_OF_JOB
        by_time = _MOST_COST_OF_JOB // (demands.cost if self._has_lanes else demands.cost_alone)
        return max(min(by_memory, by_time), 1)

    def fewest_jobs(self) -> int:
        return math.ceil(self.n_steps / self._most_steps_of_job())

    def jobs(self, chosen: Integers | None = None) -> list[Job]:
        """Jobs that can run at the same time, for all pieces or for some in ascending order."""
        n_threads = get_threads() if self._is_worth_threads else 1
        if chosen is not None:
            return self._jobs(chosen, n_threads)
        if n_threads not in self._all_jobs:
            self._all_jobs[n_threads] = self._jobs(None, n_threads)
        return self._all_jobs[n_threads]

    def job_of(self, piece: int) -> Job:
        start, stop = self.table.item(piece, FIRST), self.table.item(piece, LAST) + 1
        return Job(np.array([piece]), start, stop, 1, stop - start)

    def _jobs(self, chosen: Integers | None, n_threads: int) -> list[Job]:
        if len(self.table) == 1:
            return [self.job_of(0)]
        n_jobs = n_threads * math.ceil(self.fewest_jobs() / n_threads)
        # Chosen pieces may lie far apart, and a whole group of them would span too much data.
        in_groups = chosen is None and self._has_lanes and len(self.table) > N_LANES
        chosen = np.arange(len(self.table)) if chosen is None else chosen
        unit = N_LANES if in_groups else 1
        return [self._job(part, self._has_lanes) for part in self._split(chosen, n_jobs, unit)]

    def relay_jobs(self, chosen: Integers, is_backward: bool) -> list[Job]:
        """Jobs that take the chosen pieces one at a time, each after the one that leads to it."""
        n_jobs = self.fewest_jobs()
        jobs = [self._job(part, False) for part in self._split(chosen, n_jobs, 1)]
        if is_backward:
            return [job._replace(order=job.order[::-1].copy()) for job in reversed(jobs)]
        return jobs

    def _split(self, chosen: Integers, n_parts: int, unit: int) -> list[Integers]:
        """Parts that cover about equal ranges of the data, each a multiple of `unit` pieces."""
        marks = [self.n_steps * part // n_parts - self._span // 2 for part in range(1, n_parts)]
        cuts = self.table[chosen[::unit], FIRST].searchsorted(marks).tolist() if marks else []
        parts = (chosen[unit * a : unit * b] for a, b in pairwise([0, *cuts, len(chosen)]))
        return [part for part in parts if len(part)]

    def _job(self, chosen: Integers, may_use_lanes: bool) -> Job:
        table, longest_first = self.table, chosen
        start, stop = table.item(chosen[0], FIRST), table.item(chosen[-1], LAST) + 1
        if not self._is_in_order:
            rows = table.take(chosen, axis=0)
            longest_first = chosen[(rows[:, FIRST] - rows[:, LAST]).argsort(kind="stable")]
        n_steps = table.item(longest_first[0], LAST) + 1 - table.item(longest_first[0], FIRST)
        n_busy_lanes = min((stop - start) / n_steps, len(chosen))
        may_use_lanes &= stop - start >= _FEWEST_STEPS_IN_LANES
        if may_use_lanes and n_busy_lanes * self.relay_cost >= N_LANES:
            return Job(longest_first, start, stop, N_LANES, n_steps)
        return Job(chosen, start, stop, 1, n_steps)
