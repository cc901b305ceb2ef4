"""Emissions that are positive amounts, such as step lengths or rainfall."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.emissions.amounts import Amounts, with_log, zeros_and_amounts
from hmmx.emissions.expressions import Expression, Values
from hmmx.emissions.links import LOG
from hmmx.emissions.numeric import Extent, standardise
from hmmx.emissions.special import deviance, digamma, digamma_gap, log_gap, log_peak, trigamma
from hmmx.parameters.constraints import Bounds, Positive
from hmmx.parameters.derivatives import BlockDerivatives, Derivatives
from hmmx.parameters.rules import Rules, ratio
from hmmx.sums import Statistics

_NEWTON_STEPS = 5


def _log_density(values: Values, constants: Values) -> Floats:
    (x, log_x), (shape, scale, log_mean, height, log_zero) = values, constants
    return np.where(x > 0, height - log_x - deviance(shape, x / scale, log_mean - log_x), log_zero)


def _terms(values: Values, constants: Values) -> Values:
    """Relative to the present mean, so that a narrow state far from 0 keeps its digits."""
    (x,), (shape, scale, _, _, _) = values, constants
    relative, (zeros, amounts) = x / (shape * scale), zeros_and_amounts(x)
    return zeros, amounts, relative, np.where(x > 0, log_gap(relative), 0.0)


class Gamma(Amounts):
    """A gamma density with mean shape × scale. All parameters are K or K×D.

    `zero_masses` is each state's probability of exactly 0; the density shares the rest.
    """

    family = "gamma"
    link = LOG
    mean_parameter = "scales"
    constraints = {"shapes": Positive(), "scales": Positive()}
    density = Expression(_log_density, with_log)
    summands = Expression(_terms, names=("zeros", "amounts", "total", "deviance"))

    def __init__(self, shapes: Any, scales: Any, zero_masses: Any = None) -> None:
        self.shapes = self.per_feature("shapes", shapes)
        self.scales = self.per_feature("scales", scales)
        self.read_zero_masses(zero_masses)

    def constants(self) -> Values:
        shapes, scales = self.over_time(self.shapes), self.over_time(self.scales)
        log_shapes, (log_zero, log_amount) = np.log(shapes), self.log_shares()
        heights = log_peak(shapes) + log_shapes + log_amount
        return shapes, scales, log_shapes + np.log(scales), heights, log_zero

    def with_means(self, means: Floats) -> Self:
        return self.unchecked(scales=means / self.shapes)

    def predictor_derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        shapes = (x > 0) * self.over_time(self.shapes)
        return x / self.over_time(self.scales) - shapes, shapes

    def sample_above_zero(self, states: Integers, rng: np.random.Generator) -> Floats:
        return rng.gamma(self.shapes[states], self.scales[states])

    def moments_above_zero(self) -> tuple[Floats, Floats]:
        means = self.shapes * self.scales
        return means, means * self.scales

    def distribution(self) -> Any:
        from scipy import stats

        return stats.gamma(self.over_time(self.shapes), 0, self.over_time(self.scales))

    def update(self, statistics: Statistics, rules: Rules) -> Self:
        amounts = statistics["amounts"]
        growth = ratio(statistics["total"], amounts)
        means = growth * self.table(self.shapes * self.scales)
        gaps = ratio(statistics["deviance"], amounts) - log_gap(growth)
        wanted = _shapes_for(ratio(*rules.pooled("shapes", gaps * amounts, amounts)))
        if (is_frozen := rules.mask("scales")) is not None:
            mean_logs = np.log(means / self.table(self.scales)) - gaps
            wanted = np.where(is_frozen.reshape(wanted.shape), _inverse_digamma(mean_logs), wanted)
        shapes = rules.attempt("shapes", wanted, self.shapes)
        scales = rules.choose("scales", means / self.table(shapes), self.scales)
        return self.unchecked(
            shapes=shapes, scales=scales, **self.updated_masses(statistics, rules)
        )

    def derivatives(
        self, encoded: Floats, posteriors: Floats, with_information: bool
    ) -> Derivatives:
        """From the sums of an update. The information is the expected one."""
        if not self.is_as_expressed:
            return super().derivatives(encoded, posteriors, with_information)
        sums, shapes = self.statistics(encoded, posteriors), self.table(self.shapes)
        amounts, excess = sums["amounts"], sums["total"] - sums["amounts"]
        gaps, gap_slopes = digamma_gap(shapes)
        blocks = BlockDerivatives.of_pairs(
            (shapes * (excess - sums["deviance"] + amounts * gaps), shapes * excess),
            (amounts * shapes * (1 - shapes * gap_slopes), amounts * shapes),
            amounts * shapes,
        )
        return {("shapes", "scales"): blocks} | self.mass_derivatives(sums)

    def bounds(self, sample: Floats) -> dict[str, Bounds]:
        # The log of an amount has variance 1 / shape.
        highest = self.least_log_spreads(sample) ** -2
        return {"shapes": Bounds(high=np.maximum(highest, self.shapes))}

    @classmethod
    def blank(cls, survey: Extent, n_states: int) -> Self:
        scales, masses = cls.blank_scales_and_masses(survey, n_states)
        return cls(np.ones(scales.shape), scales, masses)

    def features(self, encoded: Floats) -> Floats:
        return standardise(np.cbrt(encoded))  # Cube roots of gamma amounts are nearly normal.


def _shapes_for(gaps: Floats) -> Floats:
    """The k for which log k − ψ(k) is the gap between the log of the mean and the mean log."""
    gaps = np.maximum(gaps, 1e-100)
    k: Floats = (3 - gaps + np.sqrt((gaps - 3) ** 2 + 24 * gaps)) / (12 * gaps)  # Within 2%.
    for _ in range(_NEWTON_STEPS - 2):
        reached, slopes = digamma_gap(k)
        k = 1 / (1 / k + (reached - gaps) / (k**2 * slopes))
    return k


def _inverse_digamma(y: Floats) -> Floats:
    k = np.where(y > -2.22, np.exp(y) + 0.5, -1 / (np.minimum(y, -2.22) + np.euler_gamma))
    for _ in range(_NEWTON_STEPS):
        k -= (digamma(k) - y) / trigamma(k)
    return k
