"""The objective and its gradient, as a function of a vector of free numbers."""

from __future__ import annotations

import numpy as np

from hmmx.arrays import Floats
from hmmx.learning.data.dataset import Dataset
from hmmx.learning.e_step import Expected, Wanted, derivatives
from hmmx.learning.objective import Objective
from hmmx.model import HMM
from hmmx.parameters.newton import inverse_root
from hmmx.parameters.space import ParameterSpace

_PRIOR_STEP = 1e-3


class Surface:
    """The objective around the origin of a space, in coordinates that are of about unit scale.

    A step of 1 in any direction is one standard error, were the states known. So neither the units
    of the data nor a correlation between two coefficients troubles an optimiser, and the gradient
    is about the step that Baum-Welch would take.

    Attributes:
        axes: the matrix that turns these coordinates into the space's own vector.
    """

    def __init__(self, data: Dataset, objective: Objective, space: ParameterSpace[HMM]) -> None:
        self.data, self.objective, self.space = data, objective, space
        found = derivatives(space.origin, self._expected(space.origin, "information"))
        self.axes = inverse_root(space.information(space.origin, found) / data.unit)

    def model(self, point: Floats) -> HMM:
        return self.space.model(self.axes @ point)

    def evaluate(self, point: Floats) -> tuple[float, float, Floats]:
        """The log-likelihood, the objective, and the objective's gradient."""
        model = self.model(point)
        expected = self._expected(model, "gradient")
        gradient = self.space.gradient(model, derivatives(model, expected)) @ self.axes
        if self.objective.rules.prior:
            gradient += self._prior_gradient(point)
        log_likelihood = expected.log_likelihood
        return log_likelihood, self.objective.value(model, log_likelihood), gradient

    def _expected(self, model: HMM, wanted: Wanted) -> Expected:
        return self.data.gather([(model, wanted if self.objective.learns_emissions else "chain")])[
            0
        ]

    def _prior_gradient(self, point: Floats) -> Floats:
        """By differences, which are cheap here because a prior does not read the data."""
        steps = _PRIOR_STEP * np.eye(len(point))
        ends = [[self.objective.log_prior(self.model(point + s)) for s in (e, -e)] for e in steps]
        rises: Floats = np.subtract(*np.transpose(ends))
        return rises / (2 * _PRIOR_STEP)
