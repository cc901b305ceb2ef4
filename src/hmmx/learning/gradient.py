"""The objective and its gradient, as a function of a vector of free numbers."""

from __future__ import annotations

import copy
import math
from functools import cached_property

import numpy as np

from hmmx.arrays import Floats, slices
from hmmx.errors import HMMError
from hmmx.learning.data.dataset import Dataset
from hmmx.learning.e_step import Expected, Wanted, derivatives
from hmmx.learning.objective import Objective
from hmmx.model import HMM
from hmmx.parameters.constraints import Simplex
from hmmx.parameters.derivatives import BlockDerivatives, Derivatives
from hmmx.parameters.newton import inverse_root
from hmmx.parameters.space import ParameterSpace

_PRIOR_STEP = 1e-3
_MODELS_PER_VISIT = 32
_ROUNDING = 1e-14


class Surface:
    """The objective around the origin of a space, in coordinates that are of about unit scale.

    A step of 1 in any direction is one standard error, were the states known. So neither the units
    of the data nor a correlation between two coefficients troubles an optimiser, and the gradient
    is about the step that Baum-Welch would take.

    Attributes:
        information: about the space's vector, were the states known, in units of `data.unit`.
        rounding: how little of a change in the objective can be trusted, in the same units.
    """

    def __init__(self, data: Dataset, objective: Objective, space: ParameterSpace[HMM]) -> None:
        self.data, self.objective, self.space = data, objective, space
        # Pseudo-counts have an exact gradient. That of any other prior is found by differences.
        priors = objective.rules.prior
        self._pseudo_counts: Derivatives = {
            (path,): BlockDerivatives.apart(counts, abs(counts))
            for path, counts in priors.items()
            if isinstance(space.declared[path].constraint, Simplex)
        }
        others = {p: each for p, each in priors.items() if (p,) not in self._pseudo_counts}
        self._differenced = objective.rules._replace(prior=others)

        [expected] = self._expected([space.origin], "information")
        self._height = objective.value(space.origin, expected.log_likelihood)
        self.rounding = _ROUNDING * abs(self._height) / data.unit
        found = derivatives(space.origin, expected)
        information = space.information(space.origin, found, self._pseudo_counts)
        if others:
            information += np.diag(self._prior_bends(information.diagonal()))
        self.information = information / data.unit

    @cached_property
    def axes(self) -> Floats:
        """The matrix that turns these coordinates into the space's own vector."""
        return inverse_root(self.information)

    def along(self, axes: Floats) -> Surface:
        """The same surface in other coordinates, which need not span the space."""
        turned = copy.copy(self)
        vars(turned)["axes"] = axes
        return turned

    def model(self, point: Floats) -> HMM:
        return self.space.model(self.axes @ point)

    def evaluate(self, point: Floats) -> tuple[float, float, Floats]:
        """The log-likelihood, the objective, and the objective's gradient."""
        model = self.model(point)
        [expected] = self._expected([model], "gradient")
        value = self.objective.value(model, expected.log_likelihood)
        return expected.log_likelihood, value, self._gradient(point, model, expected)

    def slopes(self, points: Floats) -> Floats:
        """The gradient at each of many points, in units of `data.unit`."""
        gradients = np.empty(points.shape)
        for rows in slices(len(points), _MODELS_PER_VISIT):
            models = [self.model(point) for point in points[rows]]
            found = zip(points[rows], models, self._expected(models, "gradient"), strict=True)
            gradients[rows] = [self._gradient(*each) for each in found]
        return gradients / self.data.unit

    def fall(self, vector: Floats) -> float:
        """How far the objective falls, in units of `data.unit`, at a vector of the space."""
        try:
            with np.errstate(all="ignore"):
                model = self.space.model(vector)
                [expected] = self.data.gather([(model, "score")])
                fall = self._height - self.objective.value(model, expected.log_likelihood)
        except (HMMError, np.linalg.LinAlgError):
            return math.inf  # A long step can make the data impossible, or a covariance singular.
        return math.inf if math.isnan(fall) else fall / self.data.unit

    def _expected(self, models: list[HMM], wanted: Wanted) -> list[Expected]:
        wanted = wanted if self.objective.learns_emissions else "chain"
        return self.data.gather([(model, wanted) for model in models])

    def _gradient(self, point: Floats, model: HMM, expected: Expected) -> Floats:
        found = derivatives(model, expected)
        gradient = self.space.gradient(model, found, self._pseudo_counts) @ self.axes
        if self._differenced.prior:
            ahead, behind = self._priors_around(self.axes @ point, _PRIOR_STEP * self.axes.T)
            gradient += (ahead - behind) / (2 * _PRIOR_STEP)
        return gradient

    def _prior_bends(self, information: Floats) -> Floats:
        """The priors' own information about each entry, which may be all that there is."""
        sizes = 1 + abs(self.space.free_values)
        steps = _PRIOR_STEP / np.sqrt(abs(information) + sizes**-2)
        ahead, behind = self._priors_around(np.zeros(len(steps)), np.diag(steps))
        centre = self.space.origin.log_prior(self._differenced)
        bends: Floats = abs(ahead + behind - 2 * centre) / steps**2
        return bends

    def _priors_around(self, vector: Floats, steps: Floats) -> Floats:
        """2 × steps: the log of the differenced priors, a step ahead and a step behind."""
        return np.array(
            [
                [self.space.model(vector + step).log_prior(self._differenced) for step in side]
                for side in (steps, -steps)
            ]
        )
