"""Positive amounts whose logs are normal, such as incomes or reaction times."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.emissions.amounts import Amounts, with_log, zeros_and_amounts
from hmmx.emissions.expressions import Expression, Values
from hmmx.emissions.links import IDENTITY
from hmmx.emissions.numeric import Extent, standardise
from hmmx.normal import normal_constants, normal_log_density
from hmmx.parameters.constraints import Bounds, Positive, Real
from hmmx.parameters.rules import Rules, ratio
from hmmx.sums import Statistics


def _log_density(values: Values, constants: Values) -> Floats:
    (x, log_x), (centre, sharpness, peak, log_zero) = values, constants
    return np.where(x > 0, normal_log_density(log_x, centre, sharpness, peak) - log_x, log_zero)


def _terms(values: Values, constants: Values) -> Values:
    (x, log_x), (centre, _, _, _) = values, constants
    deviation, (zeros, amounts) = np.where(x > 0, log_x - centre, 0.0), zeros_and_amounts(x)
    return zeros, amounts, deviation, deviation * deviation


class LogNormal(Amounts):
    """log x has mean `locations` and standard deviation `scales`. All parameters are K or K×D."""

    family = "log_normal"
    link = IDENTITY
    mean_parameter = "locations"
    constraints = {"locations": Real(), "scales": Positive()}
    density = Expression(_log_density, with_log)
    summands = Expression(_terms, with_log, ("zeros", "amounts", "total", "squares"))

    def __init__(self, locations: Any, scales: Any, zero_masses: Any = None) -> None:
        self.locations = self.per_feature("locations", locations)
        self.scales = self.per_feature("scales", scales)
        self.read_zero_masses(zero_masses)

    def constants(self) -> Values:
        locations, scales = self.over_time(self.locations), self.over_time(self.scales)
        centres, sharpness, peaks = normal_constants(locations, scales)
        log_zero, log_amount = self.log_shares()
        return centres, sharpness, peaks + log_amount, log_zero

    def predictor_derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        precisions = (x > 0) / self.over_time(self.scales) ** 2
        deviations = np.log(np.where(x > 0, x, 1)) - self.over_time(self.locations)
        return precisions * deviations, precisions

    def sample_above_zero(self, states: Integers, rng: np.random.Generator) -> Floats:
        return rng.lognormal(self.locations[states], self.scales[states])

    def moments_above_zero(self) -> tuple[Floats, Floats]:
        with np.errstate(over="ignore"):
            means = np.exp(self.locations + self.scales**2 / 2)
            return means, means**2 * np.expm1(self.scales**2)

    def distribution(self) -> Any:
        from scipy import stats

        return stats.lognorm(self.over_time(self.scales), 0, np.exp(self.over_time(self.locations)))

    def update(self, statistics: Statistics, rules: Rules) -> Self:
        count, total, centres = (
            statistics["amounts"],
            statistics["total"],
            self.table(self.locations),
        )
        locations = rules.choose("locations", centres + ratio(total, count), self.locations)
        shifts = self.table(locations) - centres
        squares = np.maximum(statistics["squares"] - shifts * (2 * total - shifts * count), 0)
        spreads = np.sqrt(ratio(*rules.pooled("scales", squares, count)))
        scales = rules.choose("scales", spreads, self.scales)
        masses = self.updated_masses(statistics, rules)
        return self.unchecked(locations=locations, scales=scales, **masses)

    def bounds(self, sample: Floats) -> dict[str, Bounds]:
        return {"scales": Bounds(np.minimum(self.least_log_spreads(sample), self.scales))}

    @classmethod
    def blank(cls, survey: Extent, n_states: int) -> Self:
        scales, masses = cls.blank_scales_and_masses(survey, n_states)
        return cls(np.log(scales), np.ones(scales.shape), masses)

    def features(self, encoded: Floats) -> Floats:
        return standardise(np.log(np.where(encoded > 0, encoded, np.nan)))
