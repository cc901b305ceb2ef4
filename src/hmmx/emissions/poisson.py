"""Emissions that are counts of events."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.emissions.independent import WholeNumbers
from hmmx.emissions.links import LOG
from hmmx.emissions.numeric import Extent, standardise
from hmmx.emissions.special import deviance, log_peak
from hmmx.parameters.constraints import NonNegative
from hmmx.parameters.derivatives import BlockDerivatives, Derivatives
from hmmx.parameters.rules import PseudoData, Rules
from hmmx.sums import Statistics

_LOG_FACTORIALS: Floats = np.array([math.lgamma(n + 1) for n in range(1024)])


class Poisson(WholeNumbers):
    """Counts with mean `rates[i]` in state i: K rates, or K×D for independent counts."""

    family = "poisson"
    link = LOG
    mean_parameter = "rates"
    constraints = {"rates": NonNegative()}
    priors = {"rates": PseudoData}

    def __init__(self, rates: Any) -> None:
        self.rates = self.per_feature("rates", rates)

    def log_densities(self, x: Floats) -> Floats:
        rates = self.over_time(self.rates)
        if x.max(initial=0) < len(_LOG_FACTORIALS) and rates.all():  # Too small to lose digits.
            logs: Floats = x * np.log(rates) - rates
            return logs - _LOG_FACTORIALS[x.astype(np.intp)]
        return log_peak(x) - deviance(x, rates)

    def predictor_derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        rates = self.over_time(self.rates)
        return x - rates, rates

    def sample(self, states: Integers, rng: np.random.Generator) -> Integers:
        return rng.poisson(self.rates[states])

    def moments(self) -> tuple[Floats, Floats]:
        return self.rates, self.rates

    def distribution(self) -> Any:
        from scipy import stats

        return stats.poisson(self.over_time(self.rates))

    def update(self, statistics: Statistics, rules: Rules) -> Self:
        total, count = statistics["total"], statistics["count"]
        return self.unchecked(rates=rules.mean("rates", total, count, self.rates))

    def derivatives(
        self, encoded: Floats, posteriors: Floats, with_information: bool
    ) -> Derivatives:
        statistics = self.statistics(encoded, posteriors)
        expected = statistics["count"] * self.table(self.rates)
        return {("rates",): BlockDerivatives.apart(statistics["total"] - expected, expected)}

    def log_prior(self, rules: Rules) -> float:
        return rules.log_gamma("rates", self.rates)

    @classmethod
    def blank(cls, survey: Extent, n_states: int) -> Self:
        return cls(survey.for_each(n_states, np.maximum(survey.middle, 1)))

    def features(self, encoded: Floats) -> Floats:
        return standardise(np.sqrt(encoded))  # Roots have the same spread at every rate.
