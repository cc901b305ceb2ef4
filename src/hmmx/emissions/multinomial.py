"""Emissions that are a count for each of several categories."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from hmmx import limits
from hmmx.arrays import Floats, Integers
from hmmx.emissions.base import Emissions
from hmmx.emissions.expressions import Expression, Values, packed
from hmmx.emissions.numeric import (
    Extent,
    encode_counts,
    greatest,
    has_gaps,
    refuse_partial_rows,
    standardise,
    tails_of,
)
from hmmx.emissions.poisson import Poisson
from hmmx.emissions.special import deviance, log_peak_of_count
from hmmx.errors import HMMError
from hmmx.parameters.constraints import Simplex
from hmmx.parameters.derivatives import BlockDerivatives, Derivatives
from hmmx.parameters.rules import Rules
from hmmx.sums import Statistics

_FEW_TRIALS = 1000  # With no more than these, the plain formula loses no digits that matter.
_ONE_RATE = Poisson([1])


def _with_log(x: Floats, _: Values) -> Values:
    return x, np.log(x)


def _peak(values: Values, _: Values) -> Floats:
    x, log_x = values
    return log_peak_of_count(x, log_x)


def _deviance(values: Values, constants: Values) -> Floats:
    (x, log_x), (mean, log_mean) = values, constants
    return deviance(x, mean, log_x - log_mean)


_PEAKS, _DEVIANCES = Expression(_peak, _with_log), Expression(_deviance, _with_log)


class Multinomial(Emissions):
    """A row of D counts at each step, scored given its own total.

    Args:
        probabilities: K×D; each row sums to 1.
        n_trials: the total of each sampled row. Scoring and fitting do not use it.
    """

    family = "multinomial"
    constraints = {"probabilities": Simplex()}

    def __init__(self, probabilities: Any, n_trials: int = 1) -> None:
        self.probabilities = self.per_state("probabilities", probabilities, (2,))
        self.n_features = self.probabilities.shape[1]
        if not isinstance(n_trials, int | np.integer) or not 0 <= n_trials < 2**63:
            raise HMMError(f"n_trials is {n_trials!r}. Give a whole number, 0 or more.")
        self.n_trials = int(n_trials)

    def parameters(self) -> dict[str, Any]:
        return {**super().parameters(), "n_trials": self.n_trials}

    def encode(self, values: Any) -> Floats:
        x = encode_counts(values, self.n_features)
        refuse_partial_rows(x, "leaves the row's total unknown.")
        return x

    def log_density(self, encoded: Floats) -> Floats:
        return self._table(encoded, is_compiled=len(encoded) > limits.MAX_WORKED_STEPS)

    def compiled_table(self, encoded: Floats) -> Floats:
        return self._table(encoded, is_compiled=True)

    def _table(self, x: Floats, is_compiled: bool) -> Floats:
        """The counts are Poisson counts given their sum, at any rates in proportion to p."""
        trials = np.einsum("td->t", x)[:, None]
        if not (most := greatest(trials)) > _FEW_TRIALS:
            score = Poisson.log_table if is_compiled else Poisson.log_density
            table = score(self._counts, x)
            table -= score(self._sums, trials)
            return table
        if has_gaps(trials):  # A missing row says as little as one of no trials.
            x, trials = np.fmax(x, 0), np.fmax(trials, 0)
        # Each row's own total is the rate that cancels least. Deviances grow in step with it.
        sizes, means = np.maximum(trials, 1) / most, most * self.probabilities[..., None]
        with np.errstate(divide="ignore", invalid="ignore"):
            falls = _summed(_DEVIANCES, x / sizes, (means, np.log(means)), is_compiled)
        one_state = (means[:1],)
        peaks = _summed(_PEAKS, x, one_state, is_compiled) - _PEAKS.evaluate(trials, one_state)
        return np.where(trials > 0, peaks - sizes * falls, 0)

    @cached_property
    def _counts(self) -> Poisson:
        return _poisson(self.probabilities)

    @cached_property
    def _sums(self) -> Poisson:
        return _poisson(self.probabilities.sum(axis=1, keepdims=True))

    def sample(self, states: Integers, rng: np.random.Generator) -> Integers:
        return rng.multinomial(self.n_trials, self.probabilities[states])

    def redrawn(self, encoded: Floats, states: Integers, rng: np.random.Generator) -> Floats:
        """Each row keeps its own total."""
        totals = np.nansum(encoded, axis=1).astype(np.int64)
        drawn = rng.multinomial(totals, self.probabilities[states])
        return np.where(np.isnan(encoded), np.nan, drawn)

    def moments(self) -> tuple[Floats, Floats]:
        means = self.n_trials * self.probabilities
        return means, means * (1 - self.probabilities)

    def tails(self, encoded: Floats) -> Floats:
        """Of each count, which is binomial."""
        from scipy import stats

        x = encoded[:, None]
        return tails_of(stats.binom(x.sum(axis=2, keepdims=True), self.probabilities), x)

    def statistics(self, encoded: Floats, posteriors: Floats) -> Statistics:
        return {"counts": self._counts.compiled_sums(encoded, posteriors)["total"]}

    def update(self, statistics: Statistics, rules: Rules) -> Self:
        shares = rules.shares("probabilities", statistics["counts"], self.probabilities)
        return self.unchecked(probabilities=shares)

    def derivatives(
        self, encoded: Floats, posteriors: Floats, with_information: bool
    ) -> Derivatives:
        counts = self.statistics(encoded, posteriors)["counts"]
        return {("probabilities",): BlockDerivatives.of_rows(counts, self.probabilities)}

    @classmethod
    def survey(cls, values: Any, options: Mapping[str, Any]) -> dict[str, Any]:
        x = encode_counts(values)
        return {"extent": Extent.of(x), "trials": np.nansum(x), "rows": (x[:, 0] >= 0).sum()}

    @classmethod
    def blank(cls, survey: dict[str, Any], n_states: int, n_trials: int | None = None) -> Self:
        """`n_trials` is by default the average in the data."""
        n_features = len(survey["extent"].low)
        if n_features < 2:
            raise HMMError(
                "Multinomial takes a row of counts at each step, but this is one column. "
                "For one symbol at each step, use Categorical."
            )
        if n_trials is None:
            n_trials = round(survey["trials"] / max(survey["rows"], 1))
        return cls(np.full((n_states, n_features), 1 / n_features), n_trials)

    def features(self, encoded: Floats) -> Floats:
        return standardise(np.sqrt(encoded / np.maximum(encoded.sum(axis=1, keepdims=True), 1)))

    def positions(self) -> Floats:
        return self.probabilities


def _poisson(rates: Floats) -> Poisson:
    """A family with K×D rates that need no checking."""
    family = _ONE_RATE.unchecked(rates=rates)
    vars(family).update(n_states=len(rates), n_features=rates.shape[1])
    return family


def _summed(expression: Expression, x: Floats, constants: Values, is_compiled: bool) -> Floats:
    """T×K: the sum over the features."""
    n_states, n_features, _ = constants[0].shape
    if not is_compiled:
        found: Floats = expression.evaluate(x.T, constants)
        sums: Floats = found.reshape(n_states, n_features, len(x)).sum(axis=1)
        return sums.T
    from hmmx.emissions.kernels import expressions

    return expressions.table(expression, x, packed(constants, n_states, n_features))
