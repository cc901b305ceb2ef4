"""Running a task over all pieces, so that it gives what one unbroken sweep would.

A piece needs the vector at its seam, which depends on everything before it. But most models soon
forget how they started. So the vector is guessed by a short warm-up, all pieces run at once, and
each guess is compared with what the neighbouring piece then delivers. A step never widens the
relative gap between two vectors, so if they agree the results are right to rounding. Wrong guesses
are replaced and their pieces run again. If that does not settle, the pieces go in relay.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest
from typing import NamedTuple, TypeVar

import numpy as np

from hmmx.arrays import Booleans, Floats, Integers
from hmmx.engine.chain import BACKWARD, FORWARD, Chain
from hmmx.engine.kernels.arithmetic import Arithmetic, Best, Scaled, Wide, example_of
from hmmx.engine.kernels.emitters import Emitter
from hmmx.engine.kernels.groups import AFTER, BEFORE, UNKNOWN, Work
from hmmx.engine.kernels.scoring import CLOSING, PASSAGE, Nothing, add_up_piece_logs, score_pieces
from hmmx.engine.kernels.seams import correct_guesses
from hmmx.engine.kernels.sweep import Direction
from hmmx.engine.memory import scratch
from hmmx.engine.moves import Window
from hmmx.engine.pieces import Job, plan
from hmmx.engine.scores import Scores
from hmmx.engine.simd.columns import room_for
from hmmx.engine.simd.lanes import N_LANES
from hmmx.engine.threads import get_threads, parallel_map

_Result = TypeVar("_Result")

FASTEST_EXACT: tuple[Arithmetic, ...] = (Scaled, Wide)

_MEMORY_OF_PATHS = 3  # Best paths take longer to merge than sums do to agree.
_MOST_ROUNDS = 64
_NOTHING = Nothing()


class Attempt(NamedTuple):
    """A job, about to be tried in one arithmetic."""

    driver: "Driver"
    job: Job
    arithmetic: Arithmetic
    emitter: Emitter
    moves: Window
    window: slice  # The positions that the emitter and the moves cover.
    warm_up: int

    def work(self, n_numbers: int = 0) -> Work:
        """With memory for a sweep that keeps no step, and so many numbers more in each lane."""
        driver, job, arithmetic, _, _, window, warm_up = self
        like = example_of(arithmetic, job.width)
        n_numbers += 2 * room_for(driver.chain.n_states)
        memory = scratch("columns", len(like), (n_numbers + 7) // 8 * 8 * job.width)
        n_positions = min(window.stop, driver.n_given) - window.start
        table = driver.pieces.table
        return Work(like, memory, table, job.order, window.start, n_positions, warm_up)

    def direction(self, way: int, exits: Floats | None = None) -> Direction:
        driver, is_backward = self.driver, way == BACKWARD
        if driver.is_plain:
            return driver.chain.direction(self.arithmetic, self.job.width, way)
        step = self.moves.step(self.arithmetic, self.job.width, is_backward)
        exits = driver.exits if exits is None else exits
        entries, closings = driver.entries[way], driver.entries[1 - way]
        return Direction(is_backward, step, entries, exits[way], closings, driver.first_own_seam)

    def score(self, way: int, exits: Floats | None = None) -> bool | None:
        """The simplest task: it fills in the pieces' rows of `piece_logs`."""
        direction = self.direction(way, exits)
        return (
            score_pieces(self.work(), direction, self.emitter, _NOTHING, self.driver.piece_logs)
            or None
        )


# A task returns None if the arithmetic was too narrow. It may be run again on the same job.
Task = Callable[[Attempt], _Result | None]


class Driver:
    """One question about some sequences. `arithmetics` are tried in turn, for each job.

    If `is_open`, the data's last step is not given yet, and the run leaves the vector predicted
    for that step in the UNKNOWN seam of `exits`.
    """

    def __init__(
        self,
        chain: Chain,
        scores: Scores,
        offsets: Integers,
        arithmetics: tuple[Arithmetic, ...] = FASTEST_EXACT,
        keeps_steps: bool = False,
        is_open: bool = False,
    ) -> None:
        self.chain, self._scores, self._arithmetics = chain, scores, arithmetics
        patience = _MEMORY_OF_PATHS if arithmetics[0] is Best else 1
        pieces = plan(offsets, chain.moves, patience, keeps_steps, scores.makes_table, is_open)
        self.pieces, self._offsets, self.first_own_seam = pieces, offsets, 0
        self.n_given = pieces.n_steps - is_open
        self.piece_logs = np.empty((len(pieces.table), 2))
        # With no seams of its own, and one matrix, the chain's own directions serve.
        self.is_plain = not (is_open or pieces.is_cut) and chain.is_same_throughout
        if not self.is_plain:
            self._make_seams()

    def _make_seams(self) -> None:
        """`entries` and `exits` are (forward, backward) × seams × planes × states."""
        chain, pieces, arithmetic = self.chain, self.pieces, self._arithmetics[0]
        outer, n_seams = chain.outer_seams(arithmetic), pieces.n_seams
        self.entries = outer
        if pieces.is_cut:
            self.entries = outer.repeat((1, n_seams - UNKNOWN), axis=1)
        if chain.differs_by_sequence:
            own = chain.own_seams(arithmetic, len(self._offsets) - 1)
            by_piece = own.repeat(np.diff(pieces.bounds), axis=1)
            self.entries = np.concatenate([self.entries, by_piece], axis=1)
            self.first_own_seam = n_seams
        self.exits = np.empty(self.entries.shape)

    def complete(
        self, task: Task[_Result], ways: Sequence[int], keeps_results: bool = False
    ) -> list[_Result]:
        """Runs a task that sweeps in the given ways, until every piece has had its true entries.

        With `keeps_results`, a job is run again whole or not at all, so that the list holds one
        true result for each job, in order.
        """
        results = self.speculate(task, ways, keeps_results)
        if results is None:
            table = self.pieces.table
            self.relay(dict.fromkeys(ways, np.flatnonzero(table[:, BEFORE] | table[:, AFTER])))
            results = self.map(task, self.pieces.jobs())
        return results

    def speculate(
        self, task: Task[_Result], ways: Sequence[int], keeps_results: bool = False
    ) -> list[_Result] | None:
        """As `complete`, by guessing the entries. None if the guesses do not settle."""
        pieces = self.pieces
        if not pieces.is_cut:
            return self.map(task, pieces.jobs())
        if not pieces.longest_warm_up:
            return None
        jobs = pieces.jobs()
        results = dict(enumerate(self.map(task, jobs, min(pieces.memory, pieces.longest_warm_up))))

        def run_again(is_stale: Booleans) -> None:
            if not keeps_results:
                self.map(task, pieces.jobs(np.flatnonzero(is_stale)))
                return
            stale = [index for index, job in enumerate(jobs) if is_stale[job.order].any()]
            for index in stale:
                del results[index]  # Before its replacement needs as much memory again.
            results.update(zip(stale, self.map(task, [jobs[i] for i in stale]), strict=True))

        # One correction is usually all it takes. If not, mere scoring settles the rest.
        if (is_stale := self._correct_guesses(ways)) is not None:
            run_again(is_stale)
            if (is_stale := self._settle(ways)) is None:
                return None
            if is_stale.any():
                run_again(is_stale)
        return [results[index] for index in range(len(jobs))]

    def _settle(self, ways: Sequence[int]) -> Booleans | None:
        """Corrects and scores pieces until all seams agree, and marks those that it scored.

        None if a relay would be quicker. That must not depend on the jobs, which follow the thread
        count, so work is counted in groups of lanes.
        """
        n_pieces = len(self.pieces.table)
        groups, was_stale = np.arange(0, n_pieces, N_LANES), np.zeros(n_pieces, bool)
        n_affordable = len(groups) * (self.pieces.relay_cost / 2 - 1)
        for _ in range(_MOST_ROUNDS):
            if (is_stale := self._correct_guesses(ways)) is None:
                return was_stale
            if (n_affordable := n_affordable - np.logical_or.reduceat(is_stale, groups).sum()) < 0:
                break
            was_stale |= is_stale
            for way in ways:
                self.map(
                    partial(Attempt.score, way=way), self.pieces.jobs(np.flatnonzero(is_stale))
                )
        return None

    def relay(self, chosen: dict[int, Integers]) -> None:
        """Scores the pieces chosen for each way one after another, which sets their seams."""
        n_relays = max(get_threads() // len(chosen), 1)
        relays = []
        for way, indices in chosen.items():
            sequences = self.pieces.bounds.searchsorted(indices, side="right") - 1
            relay_of = self.pieces.bounds[sequences] * n_relays // len(self.pieces.table)
            for relay in range(n_relays):
                jobs = self.pieces.relay_jobs(indices[relay_of == relay], way == BACKWARD)
                relays.append([(way, job) for job in jobs])

        def run_leg(leg: tuple[int, Job]) -> None:
            self._try(partial(Attempt.score, way=leg[0], exits=self.entries), leg[1])

        for legs in zip_longest(*relays):
            parallel_map(run_leg, [leg for leg in legs if leg])

    def map(self, task: Task[_Result], jobs: list[Job], warm_up: int = 0) -> list[_Result]:
        if len(jobs) == 1:
            return [self._try(task, jobs[0], warm_up)]
        return parallel_map(lambda job: self._try(task, job, warm_up), jobs)

    def final_pieces(self, way: int) -> Integers:
        """The piece at which a sweep finishes each sequence. It means nothing for empty ones."""
        return self.pieces.bounds[1:] - 1 if way == FORWARD else self.pieces.bounds[:-1]

    def log_likelihoods(self, closers: Integers | None = None) -> Floats:
        """Each sequence's total of its pieces' logs, closed by its last piece or by these."""
        if len(self._offsets) == 2 and len(self.piece_logs) == 1:
            return self.piece_logs[:, PASSAGE] + self.piece_logs[:, CLOSING]
        closers = self.final_pieces(FORWARD) if closers is None else closers
        totals = np.zeros(len(closers))
        if self.chain.end is not None:
            totals -= np.inf  # An empty sequence has no state to end from.
        add_up_piece_logs(self.piece_logs, self.pieces.bounds, closers, totals)
        return totals

    def _try(self, task: Task[_Result], job: Job, warm_up: int = 0) -> _Result:
        window = slice(max(job.start - warm_up, 0), min(job.stop + warm_up, self.pieces.n_steps))
        in_logs = self._arithmetics[0] is Best
        emitter = self._scores.emitter(window.start, min(window.stop, self.n_given), in_logs)
        moves = self.chain.moves.window(window.start, window.stop, self._offsets)
        for arithmetic in self._arithmetics:
            result = task(Attempt(self, job, arithmetic, emitter, moves, window, warm_up))
            if result is not None:
                return result
        raise AssertionError("the last arithmetic is never in doubt")

    def _correct_guesses(self, ways: Sequence[int]) -> Booleans | None:
        """Replaces wrong entries by the exits that they should equal, and marks their pieces."""
        is_stale = None
        for way in ways:
            was_wrong = np.zeros(self.pieces.n_seams, bool)
            if correct_guesses(self.entries[way, : len(was_wrong)], self.exits[way], was_wrong):
                enters_wrong = was_wrong[self.pieces.table[:, AFTER if way == BACKWARD else BEFORE]]
                is_stale = enters_wrong if is_stale is None else is_stale | enters_wrong
        return is_stale
