"""The Baum-Welch loop, for several starting models side by side."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hmmx.learning.data.dataset import Dataset
from hmmx.learning.data.shard import Wanted
from hmmx.learning.estimate import Counts, Estimate
from hmmx.learning.momentum import carried_on
from hmmx.learning.objective import Objective
from hmmx.learning.results import Progress

_STRIDES = (1.0, 0.25, 0.0)  # At 0 only closed forms are left, and they cannot do harm.
_ROUNDING = 1e-14
_NOISE = 1e-6  # Nearly dependent columns cost the objective many digits.
_WARM_UP = 5  # Early updates are long already, and change direction.


class Run:
    """The climb from one starting model, by plain updates unless it has momentum.

    Attributes:
        model: the best so far, which has been scored unless `history` is empty.
        counts: the last that were gathered.
        history, objectives: the log-likelihood and the objective, at first and after each update.
        is_stopped: whether the callback has ended it.
    """

    def __init__(self, model: Estimate, has_momentum: bool = False) -> None:
        self.model, self.counts = model, Counts(0.0)
        self.history: list[float] = []
        self.objectives: list[float] = []
        self.is_stopped = False
        self._has_momentum = has_momentum
        self._last_update = model  # Before any momentum was added to it.
        self._streak = 0  # Steps since the last one that failed or gained little.
        self._n_failures = 0  # In a row. Each shortens the stride.
        self._is_plain = self._was_plain = True  # The proposal, and the last step taken.

    @property
    def n_updates(self) -> int:
        return len(self.history) - 1

    def has_settled(self, tol: float) -> bool:
        """Whether the last update was plain, and gained less than `tol`. Nothing settles at 0."""
        return self._was_plain and self._gained_under(tol)

    def _gained_under(self, tol: float) -> bool:
        if tol == 0 or self.n_updates < 1:
            return False
        before, now = self.objectives[-2:]
        return -tol - _NOISE * abs(now) < now - before < tol  # A real fall is no sign of a summit.

    def proposal(self, objective: Objective, tol: float) -> Estimate:
        if not self.history:
            return self.model
        if self._gained_under(tol):
            self._streak = 0
        before = self._last_update
        self._last_update = objective.maximise(self.model, self.counts, _STRIDES[self._n_failures])
        self._is_plain = not (self._has_momentum and self._streak and self.n_updates >= _WARM_UP)
        if self._is_plain:
            return self._last_update
        return carried_on(self._last_update, before, self._streak / (self._streak + 2), objective)

    def consider(self, proposal: Estimate, counts: Counts, value: float) -> bool:
        """Move to the proposal, unless it is a tentative step that has failed."""
        if self.history and proposal.is_tentative and _STRIDES[self._n_failures]:
            before = self.objectives[-1]
            if not value >= before - _ROUNDING * abs(before):
                if self._is_plain:  # Otherwise momentum is to blame, and not the stride.
                    self._n_failures += 1
                self._streak = 0
                return False
        self.model, self._was_plain = proposal, self._is_plain
        self._n_failures, self._streak = 0, self._streak + 1
        if counts.start is not None:  # The last model is only scored.
            self.counts = counts
        self.history.append(counts.log_likelihood)
        self.objectives.append(value)
        return True


@dataclass(frozen=True)
class Climber:
    """Takes runs uphill on one set of data."""

    data: Dataset
    objective: Objective
    max_iter: int
    tol: float
    callback: Callable[[Progress], object] | None = None
    stage: str = "fit"

    def least_gain(self, tol: float = 0.0) -> float:
        return max(tol, self.tol) * self.data.unit

    def is_done(self, run: Run, n_updates: int | None = None, tol: float = 0.0) -> bool:
        """Whether a run has reached the fit's own limits, or these nearer ones."""
        limit = self.max_iter if n_updates is None else min(n_updates, self.max_iter)
        return run.is_stopped or run.n_updates >= limit or run.has_settled(self.least_gain(tol))

    def climb(self, runs: Sequence[Run], n_updates: int | None = None, tol: float = 0.0) -> None:
        """Update each run until it is done. It can be taken further later."""
        objective = self.objective
        while runs := [run for run in runs if not self.is_done(run, n_updates, tol)]:
            proposals = [run.proposal(objective, self.least_gain(tol)) for run in runs]
            needs = [self._wanted(run) for run in runs]
            gathered = self.data.gather(list(zip(proposals, needs, strict=True)))
            for run, proposal, counts in zip(runs, proposals, gathered, strict=True):
                value = objective.value(proposal, counts.log_likelihood)
                if run.consider(proposal, counts, value) and self.callback:
                    try:
                        self.callback(Progress(self.stage, run.n_updates, counts.log_likelihood))
                    except StopIteration:
                        run.is_stopped = True

    def _wanted(self, run: Run) -> Wanted:
        if len(run.history) == self.max_iter:  # No update will follow, so a score is enough.
            return "score"
        return "everything" if self.objective.learns_emissions else "chain"
