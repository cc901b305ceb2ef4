"""What fitting returns."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple

from hmmx.arrays import Booleans, Floats
from hmmx.data.alphabet import Name
from hmmx.emissions.base import Family
from hmmx.model import HMM

if TYPE_CHECKING:  # These load when first used, since most fits never need them.
    from numpy.typing import ArrayLike

    from hmmx.learning.uncertainty.answers import Estimate, Overview
    from hmmx.learning.uncertainty.bootstrap import Bootstrap
    from hmmx.learning.uncertainty.setting import Setting
    from hmmx.learning.uncertainty.summary import Summary
    from hmmx.learning.uncertainty.wald import Wald

Criterion = Literal["aic", "bic"]


class Progress(NamedTuple):
    """What a callback is told, at the start and after each update.

    In the stage "search" many starts take turns; in the stage "fit" there is one.
    """

    stage: str
    iteration: int
    log_likelihood: float


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Generic[Family]):
    """A fitted model, how it was reached, and how well the data determines it.

    It keeps the data, from which it works out errors when they are first asked for.

    Attributes:
        history: the log-likelihood at the start and after each update. It counts each sequence
            by its weight, and with labels it is log P(observations, labels).
        objectives: the same plus the log of any priors. This is what never falls.
        stop_reason: "converged"; or "max_iter" or "callback" if one of those came first.
        n_observations: the steps that are not missing, times their weights.
        floored: by parameter, masks of the entries held at a limit that guards against collapse.
        unused_states: those that no step belongs to, and which kept their values.
        notes: sentences on all of the above that deserves attention.
        ordered_by: what the states rise in, such as "level"; or None if they kept a given order.
        collapsed_states: those on a floor that have picked off tied values, and are no regime.
        windfall: the part of the log-likelihood that comes only from states being narrower than
            the gaps between the data's values. `select` leaves it out.
        n_unscored: the observations that were left unscored, for want of an earlier row.
        runaway: by parameter, masks of the coefficients that run off to infinity.
    """

    model: HMM[Family]
    history: Floats
    objectives: Floats
    stop_reason: Literal["converged", "max_iter", "callback"]
    n_observations: float
    floored: Mapping[str, Booleans]
    unused_states: tuple[Name, ...]
    notes: tuple[str, ...]
    ordered_by: str | None = None
    collapsed_states: tuple[Name, ...] = ()
    windfall: float = 0.0
    n_unscored: int = 0
    runaway: Mapping[str, Booleans] = field(default_factory=dict)
    _setting: Setting = field(kw_only=True)

    @property
    def log_likelihood(self) -> float:
        return float(self.history[-1])

    @property
    def n_parameters(self) -> int:
        """Those that were free to move, going by the starting model."""
        return self._setting.objective.space.n_free

    @property
    def converged(self) -> bool:
        return self.stop_reason == "converged"

    @property
    def n_iterations(self) -> int:
        return len(self.history) - 1

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return self.n_parameters * math.log(self.n_observations or 1) - 2 * self.log_likelihood

    @property
    def standard_errors(self) -> Mapping[str, Floats]:
        """By parameter, an array of its shape: 0 where it is fixed, and NaN where it has none."""
        return self._wald.standard_errors

    def intervals(self, level: float = 0.95) -> Mapping[str, tuple[Floats, Floats]]:
        """By parameter, the lower and the upper ends of its intervals."""
        return self._wald.intervals(level)

    def estimate(
        self, function: Callable[[HMM[Family]], ArrayLike], level: float = 0.95
    ) -> Estimate:
        """The value, error and interval of a function that takes a model and returns numbers."""
        return self._wald.estimate(function, level)

    def summary(self, level: float = 0.95) -> Summary:
        """Every parameter with its error and interval, and the quantities that people report."""
        return self._wald.summary(level)

    def bootstrap(self, n: int = 1000, rng: Any = 0, *, progress: bool = True) -> Bootstrap:
        """The same answers from n refits of data that is simulated from this fit.

        Args:
            rng: a seed or a NumPy generator.
            progress: whether to show a bar, in a terminal or a notebook.
        """
        from hmmx.learning.uncertainty.bootstrap import Bootstrap

        return Bootstrap(self, n, rng, progress)

    def without_data(self) -> Fit[Family]:
        """A copy to store or share. It has errors only if they have been asked for already."""
        return replace(self, _setting=self._setting.without_data())

    if not TYPE_CHECKING:  # Type checkers would take any misspelt name for a real one.

        def __getattr__(self, name: str) -> object:
            if not name.startswith("_") and hasattr(vars(self).get("model"), name):
                raise AttributeError(f"a Fit has no {name!r}, but its model has. Use fit.model.")
            return object.__getattribute__(self, name)

    @cached_property
    def _wald(self) -> Wald:
        from hmmx.learning.uncertainty.wald import Wald

        return Wald(self._setting, self._overview)

    @property
    def _overview(self) -> Overview:
        from hmmx.learning.uncertainty.answers import Overview

        headline = f"{self.model._headline()}, fitted to {self.n_observations:,.10g} observations"
        return Overview((headline, *self._outline()), self.notes, self.converged)

    def _outline(self) -> list[str]:
        outcome = "converged" if self.converged else "not converged"
        is_ordered = self.ordered_by is not None and self.model.n_states > 1
        return [
            f"Log-likelihood {self.log_likelihood:.4f}, {outcome} at iteration {self.n_iterations}",
            f"{self.n_parameters} free parameters, AIC {self.aic:.3f}, BIC {self.bic:.3f}",
            *[f"States are in order of {self.ordered_by}, lowest first."] * is_ordered,
        ]

    def __repr__(self) -> str:
        lines = [*self._outline(), *(f"Note: {note}" for note in self.notes)]
        return "\n".join([*lines, "", repr(self.model)])


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Generic[Family]):
    """Fits side by side. `selection[k]` is the one with k states."""

    fits: tuple[Fit[Family], ...]
    criterion: Criterion

    @property
    def best(self) -> Fit[Family]:
        """The lowest by the criterion. A fit with a collapsed state never beats one without."""

        def rank(fit: Fit) -> tuple[bool, float]:
            return bool(fit.collapsed_states), getattr(fit, self.criterion) + 2 * fit.windfall

        return min(self.fits, key=rank)

    def __getitem__(self, n_states: int) -> Fit[Family]:
        by_size = {fit.model.n_states: fit for fit in self.fits}
        if n_states not in by_size:
            raise KeyError(f"no fit has {n_states!r} states. Choose from {list(by_size)}.")
        return by_size[n_states]

    def __iter__(self) -> Iterator[Fit[Family]]:
        return iter(self.fits)

    def __len__(self) -> int:
        return len(self.fits)

    def __repr__(self) -> str:
        lines = [f"states  parameters  {'log-likelihood':>14}  {'AIC':>12}  {'BIC':>12}"]
        for fit in self.fits:
            remarks = {
                f"best by {self.criterion.upper()}": fit is self.best,
                "not converged": not fit.converged,
                "collapsed": bool(fit.collapsed_states),
                "on a floor": bool(fit.floored) and not fit.collapsed_states,
            }
            remark = ", ".join(filter(remarks.get, remarks))
            lines.append(
                f"{fit.model.n_states:6}  {fit.n_parameters:10}  {fit.log_likelihood:14.4f}  "
                f"{fit.aic:12.3f}  {fit.bic:12.3f}  {remark}".rstrip()
            )
        return "\n".join(lines)
