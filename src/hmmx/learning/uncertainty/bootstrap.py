"""The parametric bootstrap: errors and intervals from refits of simulated data."""

from __future__ import annotations

import math
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from hmmx import limits
from hmmx.arrays import Floats, Integers
from hmmx.errors import HMMError
from hmmx.inference.posteriors import smoothed
from hmmx.inference.problem import Problem
from hmmx.learning.data.shard import Shard
from hmmx.learning.e_step import e_step
from hmmx.learning.objective import Objective
from hmmx.learning.uncertainty import answers
from hmmx.learning.uncertainty.answers import Flat, Spread, Uncertainty, unwrapped
from hmmx.learning.uncertainty.refits import Refit, Refitter, batch_size, replicate
from hmmx.learning.uncertainty.simulation import Simulator
from hmmx.learning.uncertainty.wald import delta_method
from hmmx.model import HMM

if TYPE_CHECKING:
    from hmmx.learning.results import Fit

_ROUNDING = 1e-12


class Bootstrap(Uncertainty):
    """Refits of data simulated from a fit. It answers as the fit does, by percentiles.

    Attributes:
        fit: the fit that the data was simulated from.
        models: the refitted models, with their states matched to the fit's.
        n_unconverged, n_floored: how many of them had not converged, or ended on a floor.
    """

    def __init__(self, fit: Fit, n: int, rng: Any, progress: bool) -> None:
        super().__init__(setting := fit._setting, fit._overview)
        self.fit = fit
        simulator, refitter = Simulator(setting), Refitter(setting)
        pattern = simulator.pattern
        refits = replicate(
            partial(_refits, simulator, refitter),
            n,
            rng,
            n_together=batch_size(refitter.objective, pattern),
            n_cells=len(pattern.data.values) * fit.model.n_states,
            is_shown=progress,
        )
        self.models = tuple(each.model for each in refits)
        self.n_unconverged = sum(not each.has_converged for each in refits)
        self.n_floored = sum(each.is_floored for each in refits)
        self._has_fractions = pattern.weights is not None and bool((pattern.weights < 1).any())

    def __len__(self) -> int:
        return len(self.models)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _spread(self, function: Flat) -> Spread:
        setting = self._setting
        values, declared = function(setting.model), setting.model.declared()
        shape, remedy = (len(self), len(values)), "Ask for fewer values at a time."
        limits.check_size("the refits' values", *shape, remedy=remedy)
        draws = np.array([function(unwrapped(model, declared)) for model in self.models])
        with np.errstate(all="ignore"):  # A mean stay is infinite in a state that is never left.
            is_still = (abs(draws - values) <= _ROUNDING * abs(values)).all(axis=0)
            errors = np.where(is_still, 0, draws.std(axis=0, ddof=1))

        # Along a flat direction a refit stays where it began, which would pass for precision.
        remarks = np.where(is_still, answers.FIXED, "")
        if setting.objective.space.n_free <= limits.MAX_DIRECT_PARAMETERS:
            remarks = delta_method(function, setting.curvature)[2]
            remarks = np.where((remarks == answers.FIXED) & ~is_still, "", remarks)
        can_vary = (
            (remarks == answers.ON_BOUNDARY) & ~is_still & self._leaves_boundary(draws, values)
        )
        has_error = np.isin(remarks, ["", answers.FIXED]) | can_vary

        def interval(level: float) -> tuple[Floats, Floats]:
            rank = max(round((len(draws) + 1) * (1 - level) / 2), 1)  # From either end.
            lower, upper = np.where(has_error, np.sort(draws, axis=0)[[rank - 1, -rank]], np.nan)
            return lower, upper

        return Spread(values, np.where(has_error, errors, np.nan), remarks, interval)

    def _leaves_boundary(self, draws: Floats, values: Floats) -> Any:
        """Whether the refits differ from the fit by more than where each happened to stop."""
        with np.errstate(invalid="ignore"):
            return abs(draws - values).max(axis=0) * self.fit.n_observations > 0.1

    def _method(self) -> list[str]:
        priors = ", each with the fit's priors" * self._setting.has_priors
        sentences = {
            f"Errors and percentile intervals come from {len(self):,} refits of data simulated "
            f"from the fit{priors}.": True,
            f"{self.n_unconverged:,} of the refits had not converged.": self.n_unconverged > 0,
            f"{self.n_floored:,} of the refits ended on a floor.": self.n_floored > 0,
            "Weights were rounded up to say how often to simulate each sequence, so these errors "
            "are on the small side.": self._has_fractions,
        }
        return [sentence for sentence, applies in sentences.items() if applies]


def _refits(
    simulator: Simulator, refitter: Refitter, generators: list[np.random.Generator]
) -> list[Refit]:
    shards, paths = zip(*map(simulator.simulate, generators), strict=True)
    found = zip(refitter.many(shards), shards, paths, strict=True)
    return [_matched(refit, refitter.objective, shard, states) for refit, shard, states in found]


def _matched(refit: Refit, objective: Objective, shard: Shard, states: Integers) -> Refit:
    model, posteriors = refit.model, refit.posteriors
    if posteriors is None:
        ungrouped = model if model.groups is None else model.replace(groups=None)
        posteriors = smoothed(Problem(ungrouped, shard))
    if (order := _best_order(posteriors, states)) != sorted(order):
        with suppress(HMMError):  # Labels may rule the other order out.
            reached = objective.value(model, refit.log_likelihood)
            if _is_as_good(other := model.take(order), objective, shard, reached):
                model = other
    return refit._replace(model=model, posteriors=None)


def _best_order(posteriors: Floats, states: Integers) -> list[int]:
    """For each true state, the refitted one that takes its steps. Any family can be matched so."""
    size = posteriors.shape[1]
    shared = np.array([np.bincount(states, column, size) for column in posteriors.T]).T
    if (shared.diagonal() >= shared.max(axis=1)).all():
        return list(range(size))
    from scipy.optimize import linear_sum_assignment

    order: list[int] = linear_sum_assignment(shared, maximize=True)[1].tolist()
    return order


def _is_as_good(model: HMM, objective: Objective, shard: Shard, reached: float) -> bool:
    """Whether the fit could have ended here: its zeros, fixed values, ties and priors allow it."""
    declared, allowed = model.declared(), objective.constrained(model).arrays()
    for path, first in objective.space.declared.items():
        values, constraint = declared[path].values, declared[path].constraint
        if values.shape != first.values.shape or not np.allclose(values, allowed[path], 1e-9, 0):
            return False
        if (constraint.can_move(values) & ~first.constraint.can_move(first.values)).any():
            return False
    log_likelihood = e_step(model, shard, shard.weights, "score").log_likelihood
    return math.isclose(objective.value(model, log_likelihood), reached, rel_tol=1e-9)
