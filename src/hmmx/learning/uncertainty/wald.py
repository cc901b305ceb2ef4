"""Errors and intervals from the curvature of the objective, by the delta method."""

from __future__ import annotations

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from hmmx import limits
from hmmx.arrays import Floats
from hmmx.learning.uncertainty import answers
from hmmx.learning.uncertainty.answers import Flat, Spread, Uncertainty, unwrapped
from hmmx.learning.uncertainty.information import Curvature
from hmmx.learning.uncertainty.ranges import interval_within, range_of

_STEP = 1e-3
_ABOVE_ROUNDING = 1e5
_LEAST_INVOLVEMENT = 0.01  # Of a value in a direction that the data does not determine.
_ROUNDING = 8 * np.finfo(float).eps


class Wald(Uncertainty):
    def _spread(self, function: Flat) -> Spread:
        curvature = self._setting.curvature
        values, errors, remarks = delta_method(function, curvature)
        low, high = range_of(function, curvature.space, curvature.scales)

        def interval(level: float) -> tuple[Floats, Floats]:
            quantile = -NormalDist().inv_cdf((1 - level) / 2)
            return interval_within(values, quantile * errors, low, high)

        return Spread(values, errors, remarks, interval)

    def _method(self) -> list[str]:
        sentences = ["Standard errors come from the observed information."]
        if self._setting.has_priors:
            sentences = ["The fit has priors, so errors come from the log posterior's curvature."]
        curvature = self._setting.curvature
        if self._overview.has_converged and not curvature.is_at_maximum:
            sentences.append(
                f"The fit stopped about {curvature.shortfall:.2g} short of a maximum, so these "
                "errors are rough. Fit again from its model, with a smaller tol."
            )
        return sentences


def delta_method(function: Flat, curvature: Curvature) -> tuple[Floats, Floats, NDArray[np.str_]]:
    """The function's values, their standard errors, and the reason wherever there is none."""
    values = function(curvature.space.origin)
    with np.errstate(all="ignore"):  # A value may be infinite, as a mean stay is in a final state.
        slopes = _slopes(function, curvature, values)

        def along(directions: Floats) -> Floats:
            sizes: Floats = np.hypot.reduce(slopes @ directions, axis=1, initial=0)
            return sizes

        errors, least = along(curvature.root), _LEAST_INVOLVEMENT * along(curvature.firm)
        noise = errors + _ROUNDING * abs(values)
        reasons = {
            answers.RUNS_OFF: along(curvature.running_off) > least,
            answers.NOT_IDENTIFIED: along(curvature.flat) > least,
            answers.ON_FLOOR: abs(function(curvature.off_floors) - values) > noise,
            answers.ON_BOUNDARY: abs(function(curvature.off_boundaries) - values) > noise,
        }
    remarks = np.select([*reasons.values(), errors == 0], [*reasons, answers.FIXED], "")
    has_error = np.isin(remarks, ["", answers.FIXED]) & np.isfinite(values)
    return values, np.where(has_error, errors, np.nan), remarks


def _slopes(function: Flat, curvature: Curvature, values: Floats) -> Floats:
    """The derivative of each value by each entry of the space's vector."""
    space = curvature.space
    shape, remedy = (len(values), space.n_free), "Ask for fewer values at a time."
    limits.check_size("the derivatives", *shape, limit=limits.MAX_PARAMETER_CELLS, remedy=remedy)
    free = abs(space.free_values)
    steps = np.maximum(_STEP * curvature.scales, _ABOVE_ROUNDING * np.spacing(free))
    slopes = np.empty(shape[::-1])
    for row, step, vector in zip(slopes, steps, np.diag(steps), strict=True):
        ahead, behind = (
            function(unwrapped(space.model(each), space.declared)) for each in (vector, -vector)
        )
        rise = ahead - behind
        row[:] = np.where(abs(rise) <= _ROUNDING * abs(values), 0, rise) / (2 * step)
    return slopes.T
