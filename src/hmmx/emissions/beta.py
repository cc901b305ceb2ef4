"""Emissions that are proportions."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.emissions.expressions import Expressed, Expression, Values
from hmmx.emissions.independent import Independent
from hmmx.emissions.links import LOGIT
from hmmx.emissions.numeric import Extent, Range, least_spreads, standardise
from hmmx.emissions.special import deviance, digamma_gap, log_peak
from hmmx.parameters.constraints import Bounds, Constraint, Positive, UnitInterval
from hmmx.parameters.derivatives import BlockDerivatives, Derivatives

_PROPORTIONS = Range(
    math.ulp(0),
    math.nextafter(1, 0),
    "has no beta density, which is for numbers strictly within 0 to 1.",
)


def _with_logs(x: Floats, _: Values) -> Values:
    return x, np.log(x), np.log1p(0.0 - x)


def _log_density(values: Values, constants: Values) -> Floats:
    """The binomial probability of alpha successes and beta failures at chance x, rescaled."""
    (x, log_x, log_rest), (alpha, beta, log_mean, log_mean_rest, peak) = values, constants
    of_alpha = deviance(alpha, (alpha + beta) * x, log_mean - log_x)
    of_beta = deviance(beta, (alpha + beta) * (1.0 - x), log_mean_rest - log_rest)
    return peak - (of_alpha + of_beta) - (log_x + log_rest)


def _terms(values: Values, constants: Values) -> Values:
    (_, log_x, log_rest), (_, _, log_mean, log_mean_rest, _) = values, constants
    return log_x - log_mean, log_rest - log_mean_rest


class Beta(Expressed):
    """Numbers between 0 and 1, with mean alpha / (alpha + beta). Both are K or K×D."""

    family = "beta"
    constraints: ClassVar[Mapping[str, Constraint]] = {"alphas": Positive(), "betas": Positive()}
    density = Expression(_log_density, _with_logs)
    summands = Expression(_terms, _with_logs, ("logs", "logs_of_rest"))

    def __init__(self, alphas: Any, betas: Any) -> None:
        self.alphas = self.per_feature("alphas", alphas)
        self.betas = self.per_feature("betas", betas)

    @classmethod
    def by_mean(cls) -> type[Independent]:
        return BetaByMean

    @property
    def support_ranges(self) -> Sequence[Range]:
        return (_PROPORTIONS,)

    def constants(self) -> Values:
        alphas, betas = self.over_time(self.alphas), self.over_time(self.betas)
        log_means, log_rests = -np.log1p(betas / alphas), -np.log1p(alphas / betas)
        peaks = log_peak(alphas) + log_peak(betas) - log_peak(alphas + betas)
        return alphas, betas, log_means, log_rests, peaks + log_means + np.log(betas)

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

    def derivatives(
        self, encoded: Floats, posteriors: Floats, with_information: bool
    ) -> Derivatives:
        if not self.is_as_expressed or "alphas" not in self.constraints:
            return super().derivatives(encoded, posteriors, with_information)
        sums = self.compiled_sums(encoded, posteriors)
        alphas, betas, count = self.table(self.alphas), self.table(self.betas), sums["count"]
        gaps, slopes = digamma_gap(np.array([alphas, betas, alphas + betas]))
        spread = alphas / (alphas + betas) * betas
        blocks = BlockDerivatives.of_pairs(
            (
                alphas * (sums["logs"] + count * (gaps[0] - gaps[2])),
                betas * (sums["logs_of_rest"] + count * (gaps[1] - gaps[2])),
            ),
            (
                count * (spread + alphas**2 * (slopes[2] - slopes[0])),
                count * (spread + betas**2 * (slopes[2] - slopes[1])),
            ),
            count * (alphas * betas * slopes[2] - spread),
        )
        return {("alphas", "betas"): blocks}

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
