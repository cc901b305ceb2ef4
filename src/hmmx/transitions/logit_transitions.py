"""Transitions that depend on the covariates of the step being entered."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from hmmx.arrays import Booleans, Floats, Integers
from hmmx.data.alphabet import Alphabet
from hmmx.data.sequences import Sequences, flat
from hmmx.errors import HMMError
from hmmx.parameters.rules import Rules
from hmmx.sums import Statistics, total
from hmmx.transitions.base import PairStatistics, Transitions
from hmmx.transitions.logit import Logit, terms_at
from hmmx.transitions.logit_start import FirstMatrixStart
from hmmx.transitions.longrun import stationary_distributions, unique_stationary_distribution
from hmmx.transitions.softmax import Terms

if TYPE_CHECKING:
    from hmmx import engine

_MOST_STACKED_CELLS = 1 << 17  # With more, the matrices are made a block at a time.


class LogitTransitions(Logit, Transitions):
    """A `Logit` with K × K × terms coefficients."""

    prefix = "transitions."
    n_state_axes = 2

    def stationary_at(self, frame: Any) -> Any:
        """Rows × K: the long-run share of time in each state, were a row's covariates to last."""
        shares = self.long_run_of(flat(matrices := self.at(frame)))
        return matrices.with_values(shares) if isinstance(matrices, Sequences) else shares

    def long_run_of(self, matrices: Floats) -> Floats:
        self._require_one_long_run(self.states or Alphabet.numbered(self.n_states, "state"))
        return stationary_distributions(matrices)

    def long_run_matrix(self) -> Any:
        raise HMMError(
            "the transitions depend on covariates, and so does the long run. "
            "Use model.transitions.stationary_at(frame)."
        )

    def stationary_start(self, states: Alphabet) -> FirstMatrixStart:
        self._require_one_long_run(states)
        return FirstMatrixStart(self)

    def _require_one_long_run(self, states: Alphabet) -> None:
        even = self.allowed / self.allowed.sum(axis=1, keepdims=True)
        unique_stationary_distribution(even, None, states)

    @property
    def lookback(self) -> int:
        return max(self.formula.longest_lag, 1)  # A row that follows none is taken for a first.

    @classmethod
    def rows_used(cls, is_first: Booleans) -> Booleans:
        return ~is_first

    def encode(self, x: Any) -> Floats:
        matrix, used = terms_at(self.formula, x, LogitTransitions)
        if used.any():  # Zeros would widen the range of a term such as a year.
            matrix[np.flatnonzero(~used)] = matrix[used.argmax()]
        return matrix

    def prepare(self, rows: Floats, offsets: Integers) -> Terms:
        return Terms.of(rows)

    def _is_stacked(self, terms: Terms) -> bool:
        return int(terms.columns.shape[1]) * self.allowed.size <= _MOST_STACKED_CELLS

    def weights(self, prepared: Terms) -> engine.Stack | engine.Blocks:
        from hmmx import engine

        softmax = self.softmax
        in_logs = softmax.may_underflow(prepared)
        find = softmax.log_probabilities if in_logs else softmax.probabilities
        if self._is_stacked(prepared):
            matrices = find(prepared.columns).transpose(2, 0, 1)
            return engine.Stack(matrices, prepared.places, in_logs=in_logs)

        def block(start: int, stop: int) -> Floats:
            return find(prepared.between(start, stop)).transpose(2, 0, 1)

        return engine.Blocks(block, self.n_states, in_logs=in_logs)

    def pair_statistics(self, prepared: Terms) -> PairStatistics | None:
        def sums(start: int, stop: int, pairs: Floats) -> Statistics:
            return self.softmax.statistics(prepared.between(start, stop), pairs)

        return None if self._is_stacked(prepared) else sums

    def statistics(self, found: engine.Expectations, prepared: Terms) -> Statistics:
        if self._is_stacked(prepared):
            return self.softmax.statistics(prepared.columns, np.asarray(found.transitions))
        sums: Statistics = total(found.pair_statistics)
        return sums

    def started(self, counts: Floats, rules: Rules) -> Self:
        """The covariates begin with no effect. Frozen coefficients are kept."""
        values = self.near(counts).coefficients
        return self.unchecked(coefficients=rules.choose("coefficients", values, self.coefficients))
