"""Positive amounts such as lifetimes, wind speeds or step lengths."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.emissions.amounts import Amounts
from hmmx.emissions.links import LOG
from hmmx.emissions.numeric import Extent, standardise
from hmmx.parameters.constraints import Bounds, Positive


class Weibull(Amounts):
    """An amount exceeds x with probability exp(−(x / scale)^shape). Parameters are K or K×D."""

    family = "weibull"
    link = LOG
    mean_parameter = "scales"
    constraints = {"shapes": Positive(), "scales": Positive()}

    def __init__(self, shapes: Any, scales: Any, zero_masses: Any = None) -> None:
        self.shapes = self.per_feature("shapes", shapes)
        self.scales = self.per_feature("scales", scales)
        self.read_zero_masses(zero_masses)

    def log_densities_above_zero(self, x: Floats) -> Floats:
        shapes, logs = self.over_time(self.shapes), np.log(x)
        log_hazards = shapes * (logs - np.log(self.over_time(self.scales)))
        with np.errstate(over="ignore"):
            densities: Floats = np.log(shapes) - logs + log_hazards - np.exp(log_hazards)
            return densities

    def with_means(self, means: Floats) -> Self:
        from scipy.special import gammaln

        return self.unchecked(scales=means * np.exp(-gammaln(1 + 1 / self.shapes)))

    def sample_above_zero(self, states: Integers, rng: np.random.Generator) -> Floats:
        return self.scales[states] * rng.weibull(self.shapes[states])

    def moments_above_zero(self) -> tuple[Floats, Floats]:
        from scipy.special import gammaln

        first, second = gammaln(1 + 1 / self.shapes), gammaln(1 + 2 / self.shapes)
        with np.errstate(over="ignore"):
            means = self.scales * np.exp(first)
            return means, means**2 * np.expm1(second - 2 * first)

    def distribution(self) -> Any:
        from scipy import stats

        return stats.weibull_min(self.over_time(self.shapes), 0, self.over_time(self.scales))

    def bounds(self, sample: Floats) -> dict[str, Bounds]:
        # The log of an amount has a standard deviation of about 1 / shape.
        return {"shapes": Bounds(high=np.maximum(1 / self.least_log_spreads(sample), self.shapes))}

    @classmethod
    def blank(cls, survey: Extent, n_states: int) -> Self:
        scales, masses = cls.blank_scales_and_masses(survey, n_states)
        return cls(np.ones(scales.shape), scales, masses)

    def features(self, encoded: Floats) -> Floats:
        return standardise(np.cbrt(encoded))
