"""Counts that vary more than Poisson counts do."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.emissions.counts import WholeNumbers, with_log_and_peak
from hmmx.emissions.expressions import Expressed, Expression, Values
from hmmx.emissions.links import LOG
from hmmx.emissions.numeric import Extent, standardise
from hmmx.emissions.special import deviance, digamma_gap, log_gap, log_peak
from hmmx.parameters.constraints import Bounds, NonNegative, Positive
from hmmx.parameters.rules import Rules
from hmmx.sums import Statistics

_LEAST_SIZE = 1e-6
_LEAST_EXCESS = 1e-6  # With a variance this close to its mean, a state is Poisson.


def _log_density(values: Values, constants: Values) -> Floats:
    """size / trials times the binomial probability of `size` successes and x failures."""
    (x, log_x, peak), (mean, size, log_mean, height, _, _) = values, constants
    scale = (x + size) / (mean + size)
    log_scale = np.log(scale)
    of_successes = deviance(size, scale * size, 0.0 - log_scale)
    of_failures = deviance(x, scale * mean, log_x - log_mean - log_scale)
    densities: Floats = height + peak - log_peak(x + size) - log_scale - of_successes - of_failures
    return densities


def _terms(values: Values, constants: Values) -> Values:
    """The count, and the first two derivatives by the size."""
    (x,), (mean, size, _, _, gap, gap_slope) = values, constants
    (gaps, gap_slopes), excess = digamma_gap(x + size), (x - mean) / (mean + size)
    slope = gap - gaps - log_gap((x + size) / (mean + size))
    return x, slope, gap_slope - gap_slopes + excess * excess / (x + size)


class NegativeBinomial(WholeNumbers, Expressed):
    """Counts with mean μ = `means[i]` and variance μ + μ² / `sizes[i]`. Both are K or K×D."""

    family = "negative_binomial"
    link = LOG
    constraints = {"means": NonNegative(), "sizes": Positive(_LEAST_SIZE)}
    density = Expression(_log_density, with_log_and_peak)
    summands = Expression(_terms, names=("total", "slope", "curvature"))

    def __init__(self, means: Any, sizes: Any) -> None:
        self.means = self.per_feature("means", means)
        self.sizes = self.per_feature("sizes", sizes)

    def constants(self) -> Values:
        means, sizes = self.over_time(self.means), self.over_time(self.sizes)
        heights = log_peak(sizes) - np.log1p(means / sizes)
        return means, sizes, np.log(means), heights, *digamma_gap(sizes)

    def predictor_derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        means, sizes = self.over_time(self.means), self.over_time(self.sizes)
        shares = sizes / (sizes + means)
        return (x - means) * shares, means * shares

    def sample(self, states: Integers, rng: np.random.Generator) -> Integers:
        return rng.poisson(rng.gamma(self.sizes[states], (self.means / self.sizes)[states]))

    def moments(self) -> tuple[Floats, Floats]:
        return self.means, self.means + self.means**2 / self.sizes

    def reported(self) -> dict[str, Floats]:
        return {"standard_deviations": np.sqrt(self.moments()[1])}

    def distribution(self) -> Any:
        from scipy import stats

        means, sizes = self.over_time(self.means), self.over_time(self.sizes)
        return stats.nbinom(sizes, sizes / (sizes + means))

    def update(self, statistics: Statistics, rules: Rules) -> Self:
        means = rules.mean("means", statistics["total"], statistics["count"], self.means)
        limits = Bounds(_LEAST_SIZE, means / _LEAST_EXCESS)
        sizes = rules.climb(
            "sizes", statistics["slope"], statistics["curvature"], self.sizes, limits
        )
        return self.unchecked(means=means, sizes=sizes)

    @classmethod
    def blank(cls, survey: Extent, n_states: int) -> Self:
        means = np.maximum(survey.middle, 1)
        sizes = np.maximum(4 * means / survey.width, 1) ** 2
        return cls(survey.for_each(n_states, means), survey.for_each(n_states, sizes))

    def features(self, encoded: Floats) -> Floats:
        return standardise(np.log1p(encoded))
