"""Direct maximisation by gradient, for where Baum-Welch crawls or has no exact update."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hmmx.arrays import Floats
from hmmx.errors import HMMError
from hmmx.learning.gradient import Surface
from hmmx.model import HMM

_REMEMBERED_STEPS = 30
_ROUNDING = 1e-15
_REJECTED = 100.0  # A point that cannot be scored counts as this much worse than the best.


def maximise(
    surface: Surface,
    reached: float,
    max_iter: int,
    tol: float,
    on_step: Callable[[HMM, float, float], bool],
) -> None:
    """Go uphill from the surface's origin, where the objective is `reached`, by L-BFGS.

    `on_step(model, log_likelihood, objective)` hears of each better model, and says whether to go
    on. A step may not cross a floor: Baum-Welch holds a spread there, and reports it.
    """
    from scipy.optimize import OptimizeResult, minimize

    unit, origin, scored = surface.data.unit, reached, {}

    def loss(point: Floats) -> tuple[float, Floats]:
        try:
            with np.errstate(all="ignore"):
                if surface.objective.is_within_bounds(surface.model(point)):
                    log_likelihood, value, gradient = surface.evaluate(point)
                    if np.isfinite(value + gradient.sum()):
                        scored[point.tobytes()] = log_likelihood, value
                        return (origin - value) / unit, -gradient / unit
        except (HMMError, np.linalg.LinAlgError):
            pass  # A long trial step can make the data impossible, or a covariance singular.
        return (origin - reached) / unit + _REJECTED, np.zeros(len(point))

    def accept(intermediate_result: OptimizeResult) -> None:  # SciPy goes by this name.
        nonlocal reached
        point = intermediate_result.x
        log_likelihood, value = scored.get(point.tobytes(), (0.0, -math.inf))
        scored.clear()
        if not value > reached or not on_step(surface.model(point), log_likelihood, value):
            raise StopIteration
        reached = value

    # An update from a point gains about half the square of its gradient.
    options: Any = {"maxiter": max_iter, "maxcor": _REMEMBERED_STEPS, "ftol": _ROUNDING}
    options["gtol"] = math.sqrt(tol / unit) / 10
    start = np.zeros(surface.space.n_free)
    minimize(loss, start, jac=True, method="L-BFGS-B", callback=accept, options=options)
