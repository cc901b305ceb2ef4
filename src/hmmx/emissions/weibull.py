"""Positive amounts such as lifetimes, wind speeds or step lengths."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.emissions.amounts import Amounts, with_log, zeros_and_amounts
from hmmx.emissions.expressions import Expression, Values
from hmmx.emissions.links import LOG
from hmmx.emissions.numeric import Extent, standardise
from hmmx.emissions.special import gammaln
from hmmx.parameters.constraints import Bounds, Positive
from hmmx.parameters.derivatives import BlockDerivatives, Derivatives


def _log_density(values: Values, constants: Values) -> Floats:
    (x, log_x), (shape, log_scale, height, log_zero) = values, constants
    log_hazard = shape * (log_x - log_scale)
    return np.where(x > 0, height - log_x + log_hazard - np.exp(log_hazard), log_zero)


def _terms(values: Values, constants: Values) -> Values:
    (x, log_x), (shape, log_scale, _, _) = values, constants
    log_hazard, (zeros, amounts) = shape * (log_x - log_scale), zeros_and_amounts(x)
    logs, hazard = np.where(x > 0, log_hazard, 0.0), np.where(x > 0, np.exp(log_hazard), 0.0)
    return zeros, amounts, logs, hazard, hazard * logs, hazard * logs * logs


class Weibull(Amounts):
    """An amount exceeds x with probability exp(−(x / scale)^shape). Parameters are K or K×D."""

    family = "weibull"
    link = LOG
    mean_parameter = "scales"
    constraints = {"shapes": Positive(), "scales": Positive()}
    density = Expression(_log_density, with_log)
    summands = Expression(
        _terms, with_log, ("zeros", "amounts", "logs", "hazards", "products", "squares")
    )

    def __init__(self, shapes: Any, scales: Any, zero_masses: Any = None) -> None:
        self.shapes = self.per_feature("shapes", shapes)
        self.scales = self.per_feature("scales", scales)
        self.read_zero_masses(zero_masses)

    def constants(self) -> Values:
        shapes, (log_zero, log_amount) = self.over_time(self.shapes), self.log_shares()
        return shapes, np.log(self.over_time(self.scales)), np.log(shapes) + log_amount, log_zero

    def with_means(self, means: Floats) -> Self:
        return self.unchecked(scales=means * np.exp(-gammaln(1 + 1 / self.shapes)))

    def sample_above_zero(self, states: Integers, rng: np.random.Generator) -> Floats:
        return self.scales[states] * rng.weibull(self.shapes[states])

    def moments_above_zero(self) -> tuple[Floats, Floats]:
        first, second = gammaln(1 + 1 / self.shapes), gammaln(1 + 2 / self.shapes)
        with np.errstate(over="ignore"):
            means = self.scales * np.exp(first)
            return means, means**2 * np.expm1(second - 2 * first)

    def distribution(self) -> Any:
        from scipy import stats

        return stats.weibull_min(self.over_time(self.shapes), 0, self.over_time(self.scales))

    def derivatives(
        self, encoded: Floats, posteriors: Floats, with_information: bool
    ) -> Derivatives:
        """The information leaves out terms that vanish at a maximum, and so is never negative."""
        if not self.is_as_expressed:
            return super().derivatives(encoded, posteriors, with_information)
        sums, shapes = self.compiled_sums(encoded, posteriors), self.table(self.shapes)
        amounts, hazards, products = sums["amounts"], sums["hazards"], sums["products"]
        blocks = BlockDerivatives.of_pairs(
            (amounts + sums["logs"] - products, shapes * (hazards - amounts)),
            (amounts + sums["squares"], shapes**2 * hazards),
            -shapes * products,
        )
        return {("shapes", "scales"): blocks} | self.mass_derivatives(sums)

    def bounds(self, sample: Floats) -> dict[str, Bounds]:
        # The log of an amount has a standard deviation of about 1 / shape.
        return {"shapes": Bounds(high=np.maximum(1 / self.least_log_spreads(sample), self.shapes))}

    @classmethod
    def blank(cls, survey: Extent, n_states: int) -> Self:
        scales, masses = cls.blank_scales_and_masses(survey, n_states)
        return cls(np.ones(scales.shape), scales, masses)

    def features(self, encoded: Floats) -> Floats:
        return standardise(np.cbrt(encoded))
