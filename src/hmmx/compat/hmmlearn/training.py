"""Calling `hmmx.fit` so that an estimator's monitor sees each iteration, and may end the fit."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from functools import partial
from typing import Any

from hmmx.arrays import Floats
from hmmx.compat.hmmlearn.monitor import ConvergenceMonitor
from hmmx.learning import Fit, fit
from hmmx.learning.results import Progress
from hmmx.model import HMM


@dataclass(frozen=True)
class Training:
    """One call of an estimator's `fit`, in native terms."""

    data: Any
    prior: Mapping[str, Any]
    fixed: Set[str]
    monitor: ConvergenceMonitor
    n_iter: int
    floor: float | None

    def from_model(self, model: HMM) -> Fit:
        """Plain Baum-Welch, until the monitor is content or the iterations run out."""
        remaining = self.n_iter - self.monitor.iter
        return fit(
            self.data,
            model,
            max_iter=remaining,
            tol=0,
            fixed=self.fixed,
            prior=self.prior,
            floor=self.floor,
            callback=partial(self._consult_monitor, remaining),
        )

    def from_nothing(self, spec: Any, n_states: int, initial: dict[str, Floats], **how: Any) -> Fit:
        """The native search, for whatever `initial` lacks."""
        search = partial(fit, self.data, spec, n_states, prior=self.prior, floor=self.floor, **how)
        if not self.fixed <= {"start", *map(group, initial)}:
            initial = self._with_frozen_draws(search(initial=initial, max_iter=0).model, initial)
        search = partial(search, initial=initial, fixed=self.fixed, max_iter=self.n_iter)

        monitor = self.monitor
        if type(monitor) is not ConvergenceMonitor:  # A user's rule cannot judge many starts.
            return self.from_model(search().model)
        found = search(tol=max(monitor.tol, 0), callback=self._follow)
        for log_likelihood in found.history[monitor.iter : self.n_iter].tolist():
            monitor.report(log_likelihood)
        if monitor.converged or monitor.iter == self.n_iter:
            return found
        # Under a prior the objective can settle before the log-likelihood does.
        monitor.history.pop()
        monitor.iter -= 1
        return self.from_model(found.model)

    def _with_frozen_draws(self, drawn: HMM, initial: dict[str, Floats]) -> dict[str, Floats]:
        arrays = {"transitions": drawn.transitions, **drawn.emissions.arrays()}
        frozen = {name: each for name, each in arrays.items() if group(name) in self.fixed}
        return frozen | initial

    def _consult_monitor(self, limit: int, progress: Progress) -> None:
        """In hmmlearn an iteration reports a score and then updates, even if it is the last."""
        if progress.iteration == limit:
            return
        if progress.iteration and self.monitor.converged:
            raise StopIteration
        self.monitor.report(progress.log_likelihood)

    def _follow(self, progress: Progress) -> None:
        """Report the winning start as it goes, if its whole climb can be seen."""
        if progress.stage == "fit" and progress.iteration == self.monitor.iter < self.n_iter:
            self.monitor.report(progress.log_likelihood)


def group(name: str) -> str:
    """The name that covers a parameter in every component: "means" for "0.means"."""
    return name.rpartition(".")[2]
