"""Emissions with heavy tails, which outliers disturb little."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.emissions.expressions import Expressed, Expression, Values
from hmmx.emissions.links import IDENTITY
from hmmx.emissions.numeric import Extent, least_spreads, standardise
from hmmx.emissions.special import digamma_gap, log_gap, log_peak
from hmmx.parameters.constraints import Bounds, Positive, Real
from hmmx.parameters.rules import Rules, ratio
from hmmx.sums import Statistics

_DEGREES = Bounds(0.1, 1e6)  # At the top, a state is normal.


def _log_density(values: Values, constants: Values) -> Floats:
    (x,), (location, scale, degrees, peak) = values, constants
    z = (x - location) / scale
    densities: Floats = peak - 0.5 * (degrees + 1.0) * np.log1p(z * z * (1.0 / degrees))
    return densities


def _terms(values: Values, constants: Values) -> Values:
    """A t is a normal whose precision is random, and `precision` is its expected value given x."""
    (x,), (location, scale, degrees, _) = values, constants
    z = (x - location) / scale
    precision = (degrees + 1.0) / (degrees + z * z)
    doubt = (1.0 - precision) * (1.0 - precision) * (1.0 / (degrees + 1.0))
    return precision, precision * z, precision * z * z, log_gap(precision), doubt


class StudentT(Expressed):
    """Student's t, shifted by `locations` and stretched by `scales`. All three are K or K×D."""

    family = "student_t"
    link = IDENTITY
    mean_parameter = "locations"
    is_shifted_by_its_mean = True
    constraints = {
        "locations": Real(),
        "scales": Positive(),
        "degrees_of_freedom": Positive(*_DEGREES),
    }
    density = Expression(_log_density)
    summands = Expression(_terms, names=("precision", "total", "squares", "deviance", "doubt"))

    def __init__(self, locations: Any, scales: Any, degrees_of_freedom: Any) -> None:
        self.locations = self.per_feature("locations", locations)
        self.scales = self.per_feature("scales", scales)
        self.degrees_of_freedom = self.per_feature("degrees_of_freedom", degrees_of_freedom)

    def constants(self) -> Values:
        scales, degrees = self.over_time(self.scales), self.over_time(self.degrees_of_freedom)
        half = degrees / 2
        # log Γ(half + ½) − log Γ(half) − ½ log half, which tends to 0.
        gammas = (half - 0.5) * np.log1p(0.5 / half) - 0.5 + log_peak(half) - log_peak(half + 0.5)
        peaks = gammas - np.log(scales * math.sqrt(2 * math.pi))
        return self.over_time(self.locations), scales, degrees, peaks

    def predictor_derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        scales, degrees = self.over_time(self.scales), self.over_time(self.degrees_of_freedom)
        z = (x - self.over_time(self.locations)) / scales
        precisions = (degrees + 1) / (degrees + z**2)
        return precisions * z / scales, precisions / scales**2

    def sample(self, states: Integers, rng: np.random.Generator) -> Floats:
        noise = rng.standard_t(self.degrees_of_freedom[states])
        return self.locations[states] + self.scales[states] * noise

    def moments(self) -> tuple[Floats, Floats]:
        """The variance is infinite up to 2 degrees of freedom. The location serves as the mean."""
        degrees = self.degrees_of_freedom
        variances = self.scales**2 * ratio(degrees, degrees - 2)
        return self.locations, np.where(degrees > 2, variances, np.inf)

    def levels_and_spreads(self) -> tuple[Floats, Floats]:
        return self.locations, self.scales

    def distribution(self) -> Any:
        from scipy import stats

        return stats.t(*map(self.over_time, (self.degrees_of_freedom, self.locations, self.scales)))

    def update(self, statistics: Statistics, rules: Rules) -> Self:
        precision, total = statistics["precision"], statistics["total"]
        centres, units = self.table(self.locations), self.table(self.scales)
        sharpness = (units.min(axis=0) / units) ** 2  # Only tied locations feel this weight.
        pulls = rules.pooled("locations", sharpness * units * total, sharpness * precision)
        wanted = centres + ratio(*pulls)
        locations = rules.choose("locations", wanted, self.locations)
        shifts = (self.table(locations) - centres) / units
        squares = statistics["squares"] - shifts * (2 * total - shifts * precision)
        squares, count = rules.pooled("scales", np.maximum(squares, 0), statistics["count"])
        spreads = units * np.sqrt(ratio(squares, count))
        return self.unchecked(
            locations=locations,
            scales=rules.choose("scales", spreads, self.scales),
            degrees_of_freedom=self._next_degrees(statistics, rules),
        )

    def _next_degrees(self, statistics: Statistics, rules: Rules) -> Floats:
        """Newton's step. The usual EM step takes thousands of updates when the tails are light."""
        half, count = self.table(self.degrees_of_freedom) / 2, statistics["count"]
        gaps, gap_slopes = np.subtract(digamma_gap(half), digamma_gap(half + 0.5))
        slopes = (count * gaps - statistics["deviance"]) / 2
        curvatures = count * gap_slopes / 4 + statistics["doubt"] / 2
        return rules.climb(
            "degrees_of_freedom", slopes, curvatures, self.degrees_of_freedom, _DEGREES
        )

    def bounds(self, sample: Floats) -> dict[str, Bounds]:
        return {"scales": Bounds(np.minimum(least_spreads(sample), self.scales))}

    @classmethod
    def blank(cls, survey: Extent, n_states: int) -> Self:
        return cls(*(survey.for_each(n_states, each) for each in (survey.middle, survey.width, 8)))

    def features(self, encoded: Floats) -> Floats:
        """Ranks, so that no state is spent on an outlier."""
        ranks = [np.searchsorted(np.sort(column), column) for column in encoded.T]
        return standardise(np.where(np.isnan(encoded), np.nan, np.column_stack(ranks)))
