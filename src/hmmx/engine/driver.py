"""Running a task over all pieces, so that it gives what one unbroken sweep would.

A piece needs the vector at its seam, which depends on everything before it. But most models soon
forget how they started. So the vector is guessed by a short warm-up, all pieces run at once, and
each guess is compared with what the neighbouring piece then delivers. A step never widens the
relative gap between two vectors, so if they agree the results are right to rounding. Wrong guesses
are replaced and their jobs run again. If that does not settle, the pieces go in relay.
"""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import NamedTuple, TypeVar

import numpy as np

from hmmx.arrays import Booleans, Floats, Integers
from hmmx.engine.chain import Chain
from hmmx.engine.kernels.arithmetic import Arithmetic, Best, Scaled, Wide, example_of
from hmmx.engine.kernels.groups import AFTER, BEFORE, EDGE, FIRST, LAST, UNKNOWN, Work
from hmmx.engine.kernels.scoring import CLOSING, PADDING, PASSAGE, Nothing, score_pieces
from hmmx.engine.kernels.sources import Source
from hmmx.engine.kernels.sweep import Direction
from hmmx.engine.memory import scratch
from hmmx.engine.pieces import Job, Pieces
from hmmx.engine.scores import Scores
from hmmx.engine.threads import get_threads, parallel_map

_Result = TypeVar("_Result")

FORWARD, BACKWARD = 0, 1
FASTEST_EXACT: tuple[Arithmetic, ...] = (Scaled, Wide)

_AGREEMENT = 1e-12
_MOST_RERUNS = 3  # Times the whole work. Past that, a relay would have been quicker.
_NOTHING = Nothing()


class Attempt(NamedTuple):
    """A job, about to be tried in one arithmetic."""

    run: "Run"
    job: Job
    arithmetic: Arithmetic
    source: Source
    window: slice  # The positions that the source covers.

    def work(self, n_numbers: int = 0, pieces: Integers | None = None) -> Work:
        """With memory for a sweep that keeps no step, and so many numbers more in each lane."""
        like = example_of(self.arithmetic, self.job.width)
        n_numbers += 2 * (self.run.chain.n_states + PADDING)
        memory = scratch("columns", len(like), (n_numbers + 7) // 8 * 8 * self.job.width)
        pieces = self.run.pieces.table if pieces is None else pieces
        start, stop = self.window.start, self.window.stop
        return Work(
            like, memory, pieces, self.job.order, start, min(stop, self.run.n_given) - start
        )

    def direction(self, way: int, exits: Floats | None = None) -> Direction:
        run, is_backward = self.run, way == BACKWARD
        step = run.chain.moves.step(self.arithmetic, self.job.width, is_backward)
        exits = run.exits if exits is None else exits
        return Direction(is_backward, step, run.entries[way], exits[way], run.entries[1 - way])

    def score(self, way: int, exits: Floats | None = None) -> bool | None:
        """The simplest task: it fills in the pieces' scores."""
        direction = self.direction(way, exits)
        return score_pieces(self.work(), direction, self.source, _NOTHING, self.run.scores) or None


# A task returns None if the arithmetic was too narrow. It may be run again on the same job.
Task = Callable[[Attempt], _Result | None]


class Run:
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
        self.chain, self._emission_scores, self._arithmetics = chain, scores, arithmetics
        self.pieces = Pieces(offsets, chain.moves, keeps_steps)
        self.n_given = self.pieces.n_steps - is_open
        self.scores = np.empty((len(self.pieces.table), 2))
        # (forward, backward) × seams × planes × states
        self.entries = self.exits = outer = chain.outer_seams(arithmetics[0])
        if is_open:
            self.pieces.table[-1, AFTER] = UNKNOWN
        if is_open or self.pieces.is_cut:
            self.entries, self.exits = np.empty((2, 2, self.pieces.n_seams, *outer.shape[2:]))
            self.entries[:, : UNKNOWN + 1] = outer
            self.entries[:, UNKNOWN + 1 :] = outer[:, UNKNOWN:]

    def complete(self, task: Task[_Result], ways: Sequence[int]) -> list[_Result]:
        """The task's result for each job, in order. The task sweeps in the given ways."""
        results = self.speculate(task, ways)
        if results is None:
            cut = self.cut_pieces()
            self.relay(dict.fromkeys(ways, cut))
            results = self.map(task, self.pieces.jobs())
        return results

    def speculate(self, task: Task[_Result], ways: Sequence[int]) -> list[_Result] | None:
        """As `complete`, by guessing the seams. None if the guesses do not settle."""
        pieces = self.pieces
        if not pieces.is_cut:
            return self.map(task, pieces.jobs())
        if self.chain.moves.is_one_way or not pieces.has_lanes:
            return None
        jobs = pieces.jobs()
        results = self.map(task, jobs, ways)
        reruns_left = _MOST_RERUNS * len(jobs)
        while (is_stale := self._correct_guesses(ways)) is not None:
            stale = [index for index, job in enumerate(jobs) if is_stale[job.order].any()]
            if (reruns_left := reruns_left - len(stale)) < 0:
                return None
            for index, result in zip(stale, self.map(task, [jobs[i] for i in stale]), strict=True):
                results[index] = result
        return results

    def relay(self, chosen: dict[int, Integers]) -> None:
        """Scores the pieces chosen for each way one after another, which sets their seams."""
        n_strands = max(get_threads() // len(chosen), 1)
        strands = []
        for way, indices in chosen.items():
            sequences = self.pieces.bounds.searchsorted(indices, side="right") - 1
            strand_of = self.pieces.bounds[sequences] * n_strands // len(self.pieces.table)
            for strand in range(n_strands):
                jobs = self.pieces.relay_jobs(indices[strand_of == strand], way == BACKWARD)
                strands.append([(way, job) for job in jobs])

        def run_leg(leg: tuple[int, Job]) -> None:
            self._try(lambda attempt: attempt.score(leg[0], exits=self.entries), leg[1])

        for legs in zip_longest(*strands):
            parallel_map(run_leg, [leg for leg in legs if leg])

    def map(
        self, task: Task[_Result], jobs: list[Job], guessed: Sequence[int] = ()
    ) -> list[_Result]:
        return parallel_map(lambda job: self._try(task, job, guessed), jobs)

    def cut_pieces(self) -> Integers:
        return np.flatnonzero(self.pieces.table[:, BEFORE] | self.pieces.table[:, AFTER])

    def final_pieces(self, way: int = FORWARD) -> Integers:
        return self.pieces.bounds[1:] - 1 if way == FORWARD else self.pieces.bounds[:-1]

    def log_likelihoods(self, closing_pieces: Integers | None = None) -> Floats:
        """Each sequence's total of the pieces' scores, closed by its final piece or by these."""
        pieces = self.pieces
        if pieces.is_cut:
            closing_pieces = self.final_pieces() if closing_pieces is None else closing_pieces
            passages = np.add.reduceat(self.scores[:, PASSAGE], pieces.bounds[:-1])
            totals = passages + self.scores[closing_pieces, CLOSING]
        else:
            totals = self.scores[:, PASSAGE] + self.scores[:, CLOSING]
        if len(totals) == pieces.n_sequences:
            return totals
        with_empty = np.full(pieces.n_sequences, 0.0 if self.chain.end is None else -np.inf)
        with_empty[pieces.filled] = totals
        return with_empty

    def _try(self, task: Task[_Result], job: Job, guessed: Sequence[int] = ()) -> _Result:
        margin = self.pieces.warm_up if guessed else 0
        window = slice(max(job.start - margin, 0), min(job.stop + margin, self.pieces.n_steps))
        in_logs = self._arithmetics[0] is Best
        source = self._emission_scores.source(window.start, min(window.stop, self.n_given), in_logs)
        for arithmetic in self._arithmetics:
            attempt = Attempt(self, job, arithmetic, source, window)
            is_warm = all(self._warm_up(attempt, way) for way in guessed)
            if is_warm and (result := task(attempt)) is not None:
                return result
        raise AssertionError("the last arithmetic is never in doubt")

    def _warm_up(self, attempt: Attempt, way: int) -> bool:
        """Guesses the job's entries, each by a short sweep up to it that starts from all ones."""
        near, seam, far, far_seam = FIRST, BEFORE, LAST, AFTER
        if way == BACKWARD:
            near, seam, far, far_seam = far, far_seam, near, seam
        own = self.pieces.table.take(attempt.job.order, axis=0)
        own = own[own[:, seam] != EDGE]
        run_ups = np.empty_like(own)
        run_ups[:, far], run_ups[:, far_seam] = own[:, near], own[:, seam]
        reach = self.pieces.warm_up if way == BACKWARD else -self.pieces.warm_up
        run_ups[:, near], run_ups[:, seam] = own[:, near] + reach, UNKNOWN
        work = attempt.work(pieces=run_ups)._replace(order=np.arange(len(own)))
        direction = attempt.direction(way, exits=self.entries)
        return score_pieces(work, direction, attempt.source, _NOTHING, np.empty((len(own), 2)))

    def _correct_guesses(self, ways: Sequence[int]) -> Booleans | None:
        """Replaces wrong entries by the exits that they should equal, and marks their pieces."""
        is_stale = None
        for way in ways:
            guesses, deliveries = self.entries[way, UNKNOWN + 1 :], self.exits[way, UNKNOWN + 1 :]
            is_right = _agree(guesses, deliveries)
            if not is_right.all():
                is_wrong = np.zeros(self.pieces.n_seams, bool)
                is_wrong[UNKNOWN + 1 :] = ~is_right.all(axis=1)
                self.entries[way, is_wrong] = self.exits[way, is_wrong]
                enters_wrong = is_wrong[self.pieces.table[:, AFTER if way == BACKWARD else BEFORE]]
                is_stale = enters_wrong if is_stale is None else is_stale | enters_wrong
        return is_stale


def _agree(first: Floats, second: Floats) -> Booleans:
    """Compares seams state by state. A seam of logs has all its exponents zero."""
    with np.errstate(all="ignore"):
        gap = first[:, 0] - second[:, 0] * np.exp2(second[:, 1] - first[:, 1])
    is_same = (first[:, 0] == second[:, 0]) & (first[:, 1] == second[:, 1])
    agree: Booleans = is_same | (np.abs(gap) <= _AGREEMENT)
    return agree
