"""Counts that vary more than Poisson counts do."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.emissions.counts import WholeNumbers
from hmmx.emissions.links import LOG
from hmmx.emissions.numeric import Extent, standardise
from hmmx.emissions.special import deviance, digamma_gap, log_gap, log_peak
from hmmx.parameters.constraints import Bounds, NonNegative, Positive
from hmmx.parameters.rules import Rules
from hmmx.sums import Statistics

_LEAST_SIZE = 1e-6
_LEAST_EXCESS = 1e-6  # With a variance this close to its mean, a state is Poisson.


class NegativeBinomial(WholeNumbers):
    """Counts with mean μ = `means[i]` and variance μ + μ² / `sizes[i]`. Both are K or K×D."""

    family = "negative_binomial"
    link = LOG
    constraints = {"means": NonNegative(), "sizes": Positive(_LEAST_SIZE)}

    def __init__(self, means: Any, sizes: Any) -> None:
        self.means = self.per_feature("means", means)
        self.sizes = self.per_feature("sizes", sizes)

    def log_densities(self, x: Floats) -> Floats:
        # size / trials times the binomial probability of `size` successes and x failures.
        means, sizes = self.over_time(self.means), self.over_time(self.sizes)
        trials = x + sizes
        scale = trials / (means + sizes)
        peaks = log_peak(sizes) + log_peak(x) - log_peak(trials) - np.log1p(x / sizes)
        with np.errstate(divide="ignore", invalid="ignore"):
            log_scale = np.log(scale)
            of_failures = deviance(x, scale * means, np.log(x) - np.log(means) - log_scale)
            return peaks - deviance(sizes, scale * sizes, -log_scale) - of_failures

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

    def terms(self, x: Floats) -> dict[str, Floats]:
        means, sizes = self.over_time(self.means), self.over_time(self.sizes)
        (gap, gap_slope), (gaps, gap_slopes) = digamma_gap(sizes), digamma_gap(x + sizes)
        return {
            "total": x,
            "slope": gap - gaps - log_gap((x + sizes) / (means + sizes)),
            "curvature": gap_slope
            - gap_slopes
            + ((x - means) / (means + sizes)) ** 2 / (x + sizes),
        }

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
