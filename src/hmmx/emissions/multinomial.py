"""Emissions that are a count for each of several categories."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.emissions.base import Emissions
from hmmx.emissions.numeric import Extent, encode_counts, refuse_partial_rows, standardise, tails_of
from hmmx.emissions.special import deviance, log_peak
from hmmx.errors import HMMError
from hmmx.parameters.constraints import Simplex
from hmmx.parameters.derivatives import BlockDerivatives, Derivatives
from hmmx.parameters.rules import Rules
from hmmx.sums import Statistics, by_blocks

_FEW_TRIALS = 1000  # With no more than these, the plain formula loses no digits that matter.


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
        def block(steps: slice) -> Floats:
            return self._log_density(np.nan_to_num(encoded[steps]))  # No trials: probability 1.

        return np.concatenate(by_blocks(block, len(encoded), self.n_states + self.n_features))

    def _log_density(self, x: Floats) -> Floats:
        from scipy.special import gammaln

        trials, p = x.sum(axis=1, keepdims=True), self.probabilities
        if trials.max(initial=0) > _FEW_TRIALS:  # Poisson counts, given their sum.
            peaks: Floats = log_peak(x).sum(axis=1, keepdims=True) - log_peak(trials)
            falls: Floats = np.column_stack([deviance(x, trials * row).sum(axis=1) for row in p])
            return peaks - falls
        log_factorials = gammaln(np.arange(1.0, _FEW_TRIALS + 2))
        ways = log_factorials[trials.astype(np.intp)]
        ways -= log_factorials[x.astype(np.intp)].sum(axis=1, keepdims=True)
        result: Floats = ways + x @ np.log(np.where(p > 0, p, 1)).T
        return result if p.all() else np.where(x @ (p == 0).T > 0, -np.inf, result)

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
        return {"counts": posteriors.T @ np.fmax(encoded, 0)}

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
