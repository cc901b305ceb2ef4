"""The Baum-Welch loop, for several starting models side by side."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hmmx.learning.dataset import Dataset
from hmmx.learning.estimate import Counts, Estimate
from hmmx.learning.objective import Objective
from hmmx.learning.results import Progress

_STRIDES = (1.0, 0.25, 0.0)  # At 0 only closed forms are left, and they cannot do harm.
_ROUNDING = 1e-14


class Run:
    """The climb from one starting model.

    Attributes:
        model: the best so far, which has been scored unless `history` is empty.
        counts: the last that were gathered.
        history, objectives: the log-likelihood and the objective, at first and after each update.
    """

    def __init__(self, model: Estimate) -> None:
        self.model, self.counts = model, Counts(0.0)
        self.history: list[float] = []
        self.objectives: list[float] = []
        self._n_failures = 0

    @property
    def n_updates(self) -> int:
        return len(self.history) - 1

    def has_settled(self, tol: float) -> bool:
        """Whether the last update gained less than `tol`. Nothing settles at 0."""
        return tol > 0 and self.n_updates > 0 and self.objectives[-1] - self.objectives[-2] < tol

    def proposal(self, objective: Objective) -> Estimate:
        if not self.history:
            return self.model
        return objective.maximise(self.model, self.counts, _STRIDES[self._n_failures])

    def consider(self, proposal: Estimate, counts: Counts, value: float) -> bool:
        """Move to the proposal, unless it is a tentative step that has failed."""
        if self.history and proposal.is_tentative and _STRIDES[self._n_failures]:
            before = self.objectives[-1]
            if not value >= before - _ROUNDING * abs(before):
                self._n_failures += 1
                return False
        self.model, self._n_failures = proposal, 0
        self.counts = self.counts if counts.start is None else counts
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

    def is_done(self, run: Run, n_updates: int | None = None, tol: float = 0.0) -> bool:
        """Whether a run has reached the fit's own limits, or these nearer ones."""
        limit = self.max_iter if n_updates is None else min(n_updates, self.max_iter)
        return run.n_updates >= limit or run.has_settled(max(tol, self.tol))

    def climb(self, runs: Sequence[Run], n_updates: int | None = None, tol: float = 0.0) -> None:
        """Update each run until it is done. It can be taken further later."""
        objective = self.objective
        wanted = "everything" if objective.learns_emissions else "chain"
        while runs := [run for run in runs if not self.is_done(run, n_updates, tol)]:
            proposals = [run.proposal(objective) for run in runs]
            # No update will follow the last, so that model needs only its score.
            needs = ["score" if len(run.history) == self.max_iter else wanted for run in runs]
            gathered = self.data.gather(list(zip(proposals, needs, strict=True)))  # type: ignore[arg-type]
            for run, proposal, counts in zip(runs, proposals, gathered, strict=True):
                value = objective.value(proposal, counts.log_likelihood)
                if run.consider(proposal, counts, value) and self.callback:
                    self.callback(Progress(self.stage, run.n_updates, counts.log_likelihood))
