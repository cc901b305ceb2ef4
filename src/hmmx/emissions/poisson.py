"""Emissions that are counts of events."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.emissions.counts import WholeNumbers, with_log_and_peak
from hmmx.emissions.expressions import Expressed, Expression, Values
from hmmx.emissions.links import LOG
from hmmx.emissions.numeric import Extent, greatest, standardise
from hmmx.emissions.special import deviance, log_factorial
from hmmx.parameters.constraints import NonNegative
from hmmx.parameters.derivatives import BlockDerivatives, Derivatives
from hmmx.parameters.rules import PseudoData, Rules
from hmmx.sums import Statistics

_LOW_RATE = 256  # Up to here, the textbook formula loses no digits that matter.


def _with_log_factorial(x: Floats, _: Values) -> Values:
    return x, log_factorial(x)


def _textbook_log_density(values: Values, constants: Values) -> Floats:
    (x, log_factorials), (rate, log_rate) = values, constants
    return np.where(x > 0, x * log_rate, 0.0) - rate - log_factorials


def _centred_log_density(values: Values, constants: Values) -> Floats:
    (x, log_x, peak), (rate, log_rate) = values, constants
    return peak - deviance(x, rate, log_x - log_rate)


def _terms(values: Values, _: Values) -> Values:
    return values


_TEXTBOOK = Expression(_textbook_log_density, _with_log_factorial)
_CENTRED = Expression(_centred_log_density, with_log_and_peak)


class Poisson(WholeNumbers, Expressed):
    """Counts with mean `rates[i]` in state i: K rates, or K×D for independent counts."""

    family = "poisson"
    is_simple = True
    link = LOG
    mean_parameter = "rates"
    constraints = {"rates": NonNegative()}
    priors = {"rates": PseudoData}
    summands = Expression(_terms, names=("total",))

    def __init__(self, rates: Any) -> None:
        self.rates = self.per_feature("rates", rates)

    @property
    def density(self) -> Expression:  # type: ignore[override]
        return _TEXTBOOK if greatest(self.rates) <= _LOW_RATE else _CENTRED

    def constants(self) -> Values:
        rates = self.over_time(self.rates)
        return rates, np.log(rates)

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
