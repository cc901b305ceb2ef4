"""Emissions that are proportions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from hmmx.arrays import Booleans, Floats, Integers
from hmmx.emissions.independent import Independent
from hmmx.emissions.links import LOGIT
from hmmx.emissions.numeric import Extent, least_spreads, standardise
from hmmx.emissions.special import deviance, log_peak
from hmmx.parameters.constraints import Bounds, Constraint, Positive, UnitInterval


class Beta(Independent):
    """Numbers between 0 and 1, with mean alpha / (alpha + beta). Both are K or K×D."""

    family = "beta"
    constraints: ClassVar[Mapping[str, Constraint]] = {"alphas": Positive(), "betas": Positive()}

    def __init__(self, alphas: Any, betas: Any) -> None:
        self.alphas = self.per_feature("alphas", alphas)
        self.betas = self.per_feature("betas", betas)

    @classmethod
    def by_mean(cls) -> type[Independent]:
        return BetaByMean

    def outside_support(self, x: Floats) -> Iterator[tuple[Booleans, str]]:
        yield (
            (x <= 0) | (x >= 1),
            "has no beta density, which is for numbers strictly within 0 to 1.",
        )

    def log_densities(self, x: Floats) -> Floats:
        # The binomial probability of alpha successes and beta failures at chance x, rescaled.
        alphas, betas = self.over_time(self.alphas), self.over_time(self.betas)
        trials = alphas + betas
        peaks = (
            log_peak(alphas) + log_peak(betas) - log_peak(trials) + np.log(alphas / trials * betas)
        )
        falls = deviance(alphas, trials * x) + deviance(betas, trials * (1 - x))
        densities: Floats = peaks - falls - (np.log(x) + np.log1p(-x))
        return densities

    def sample(self, states: Integers, rng: np.random.Generator) -> Floats:
        return rng.beta(self.alphas[states], self.betas[states]).clip(1e-300, np.nextafter(1, 0))

    def moments(self) -> tuple[Floats, Floats]:
        trials = self.alphas + self.betas
        return self.alphas / trials, self.alphas / trials * self.betas / trials / (trials + 1)

    def reported(self) -> dict[str, Floats]:
        means, variances = self.moments()
        return {"means": means, "standard_deviations": np.sqrt(variances)}

    def distribution(self) -> Any:
        from scipy import stats

        return stats.beta(self.over_time(self.alphas), self.over_time(self.betas))

    def bounds(self, sample: Floats) -> dict[str, Bounds]:
        # The logs of x and of 1 − x have variances of at most about 1 / alpha and 1 / beta.
        logs = {"alphas": np.log(sample), "betas": np.log1p(-sample)}
        highest = {
            name: np.maximum(least_spreads(each), 1e-50) ** -2 for name, each in logs.items()
        }
        return {name: Bounds(high=np.maximum(highest[name], getattr(self, name))) for name in logs}

    @classmethod
    def blank(cls, survey: Extent, n_states: int) -> Self:
        return cls(survey.for_each(n_states, 1), survey.for_each(n_states, 1))

    def features(self, encoded: Floats) -> Floats:
        return standardise(np.arcsin(np.sqrt(encoded)))


class BetaByMean(Beta):
    """The form that a formula moves: the means, and `precisions`, which are alpha + beta."""

    link = LOGIT
    constraints = {"means": UnitInterval(), "precisions": Positive()}

    def __init__(self, means: Any, precisions: Any) -> None:
        self.means = self.per_feature("means", means)
        self.precisions = self.per_feature("precisions", precisions)

    @property
    def alphas(self) -> Floats:  # type: ignore[override]
        return self.means * self.precisions

    @property
    def betas(self) -> Floats:  # type: ignore[override]
        return (1 - self.means) * self.precisions

    def bounds(self, sample: Floats) -> dict[str, Bounds]:
        highest = sum(each.high for each in super().bounds(sample).values())
        return {"precisions": Bounds(high=highest)}

    @classmethod
    def blank(cls, survey: Extent, n_states: int) -> Self:
        return cls(survey.for_each(n_states, 0.5), survey.for_each(n_states, 2))
