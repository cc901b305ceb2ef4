"""Emissions that count the successes in a fixed number of trials."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Self

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.emissions.counts import WholeNumbers
from hmmx.emissions.expressions import Expressed, Expression, Values
from hmmx.emissions.links import LOGIT
from hmmx.emissions.numeric import COUNTS, Extent, Range
from hmmx.emissions.special import deviance, log_peak_of_count
from hmmx.errors import HMMError
from hmmx.parameters.constraints import UnitInterval
from hmmx.parameters.derivatives import BlockDerivatives, Derivatives
from hmmx.parameters.rules import Rules, ratio
from hmmx.sums import Statistics


def _outcomes(x: Floats, constants: Values) -> Values:
    return x, constants[0] - x


def _with_logs_and_peak(x: Floats, constants: Values) -> Values:
    successes, failures = _outcomes(x, constants)
    log_successes, log_failures = np.log(successes), np.log(failures)
    peak = log_peak_of_count(successes, log_successes) + log_peak_of_count(failures, log_failures)
    return successes, log_successes, failures, log_failures, peak


def _log_density(values: Values, constants: Values) -> Floats:
    """Two Poisson counts, of successes and of failures, given their sum."""
    successes, log_successes, failures, log_failures, peak = values
    _, peak_of_sum, mean, log_mean, rest, log_rest = constants
    of_successes = deviance(successes, mean, log_successes - log_mean)
    return (peak - peak_of_sum) - of_successes - deviance(failures, rest, log_failures - log_rest)


def _terms(values: Values, _: Values) -> Values:
    return values


@lru_cache
def _peak_of_sum(n_trials: int) -> Floats:
    n = np.array(float(n_trials))
    return log_peak_of_count(n, np.log(n))


class Binomial(WholeNumbers, Expressed):
    """Successes in `n_trials`, each with chance `probabilities[i]` in state i: K, or K×D."""

    family = "binomial"
    is_simple = True
    link = LOGIT
    mean_parameter = "probabilities"
    constraints = {"probabilities": UnitInterval()}
    priors = {"probabilities": float}
    density = Expression(_log_density, _with_logs_and_peak)
    summands = Expression(_terms, _outcomes, ("successes", "failures"))

    def __init__(self, probabilities: Any, n_trials: int) -> None:
        self.probabilities = self.per_feature("probabilities", probabilities)
        if not isinstance(n_trials, int | np.integer) or not 1 <= n_trials < 2**53:
            raise HMMError(f"n_trials is {n_trials!r:.60}. Give a whole number, 1 or more.")
        self.n_trials = int(n_trials)

    def parameters(self) -> dict[str, Any]:
        return {**super().parameters(), "n_trials": self.n_trials}

    @property
    def support_ranges(self) -> Sequence[Range]:
        return COUNTS, Range(0, self.n_trials, f"is more than n_trials, which is {self.n_trials}.")

    def constants(self) -> Values:
        n, p = np.array(float(self.n_trials)), self.over_time(self.probabilities)
        mean, rest = n * p, n * (1 - p)
        return n, _peak_of_sum(self.n_trials), mean, np.log(mean), rest, np.log(rest)

    def log_densities_at(self, predictors: Floats, x: Floats) -> Floats:
        """A probability near 1 has lost its digits, so the rarer outcome is the one counted."""
        rarer = np.where(predictors > 0, self.n_trials - x, x)
        return self.at_predictors(-abs(predictors)).log_densities(rarer)

    def predictor_derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        p = self.over_time(self.probabilities)
        return x - self.n_trials * p, self.n_trials * p * (1 - p)

    def sample(self, states: Integers, rng: np.random.Generator) -> Integers:
        return rng.binomial(self.n_trials, self.probabilities[states])

    def moments(self) -> tuple[Floats, Floats]:
        means = self.n_trials * self.probabilities
        return means, means * (1 - self.probabilities)

    def distribution(self) -> Any:
        from scipy import stats

        return stats.binom(self.n_trials, self.over_time(self.probabilities))

    def update(self, statistics: Statistics, rules: Rules) -> Self:
        name, old = "probabilities", self.probabilities
        successes, failures = rules.pooled(
            name,
            rules.with_pseudo_counts(name, statistics["successes"], old),
            rules.with_pseudo_counts(name, statistics["failures"], 1 - old),
        )
        chances = rules.choose(name, ratio(successes, successes + failures), old)
        return self.unchecked(probabilities=chances)

    def derivatives(
        self, encoded: Floats, posteriors: Floats, with_information: bool
    ) -> Derivatives:
        statistics, p = self.statistics(encoded, posteriors), self.table(self.probabilities)
        successes, failures = statistics["successes"], statistics["failures"]
        slopes, information = (
            successes * (1 - p) - failures * p,
            (successes + failures) * p * (1 - p),
        )
        return {("probabilities",): BlockDerivatives.apart(slopes, information)}

    def log_prior(self, rules: Rules) -> float:
        outcomes = self.probabilities, 1 - self.probabilities
        return sum(rules.log_dirichlet("probabilities", each) for each in outcomes)

    @classmethod
    def blank(cls, survey: Extent, n_states: int, n_trials: int | None = None) -> Self:
        if n_trials is None:
            raise HMMError(
                "the data cannot say how many trials each count is out of. Give that, as in "
                f"hmmx.Binomial.spec(n_trials={np.nanmax(survey.high, initial=1):.0f})."
            )
        return cls(survey.for_each(n_states, 0.5), n_trials)
