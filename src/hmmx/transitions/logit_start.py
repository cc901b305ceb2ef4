"""Starts that depend on each sequence's first row: a `Logit`, or the long run of one's matrix."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from hmmx.arrays import Booleans, Floats, Integers
from hmmx.data.alphabet import Name
from hmmx.data.formulas import Formula
from hmmx.data.formulas.covariates import Covariates
from hmmx.display import Table
from hmmx.parameters.derivatives import Derivatives
from hmmx.parameters.rules import Rules
from hmmx.sums import Statistics
from hmmx.transitions.base import Transitions
from hmmx.transitions.logit import Logit, terms_at
from hmmx.transitions.longrun import stationary_distributions
from hmmx.transitions.softmax import Terms
from hmmx.transitions.start import Start

if TYPE_CHECKING:
    from hmmx.transitions.logit_transitions import LogitTransitions


class _FromFirstRow(Start):
    """A start that reads a formula's terms at the first row of each sequence."""

    formula: Formula
    varies = True
    _is_passed = False

    def passed(self) -> Self:
        twin = self._twin()
        vars(twin)["_is_passed"] = True
        return twin

    def encode(self, x: Any) -> Floats:
        if self._is_passed:
            return np.zeros((Covariates(x, ()).n_rows, len(self.formula.terms)))
        return terms_at(self.formula, x, LogitStart)[0]

    def prepare(self, rows: Floats, offsets: Integers) -> Floats:
        """Terms × N. An empty sequence has zeros, and no weight."""
        columns, is_begun = np.zeros((rows.shape[1], len(offsets) - 1)), np.diff(offsets) > 0
        columns[:, is_begun] = rows[offsets[:-1][is_begun]].T
        return columns


class LogitStart(Logit, _FromFirstRow):
    """A `Logit` with K × terms coefficients."""

    prefix = "start."
    n_state_axes = 1

    @classmethod
    def rows_used(cls, is_first: Booleans) -> Booleans:
        return is_first

    def probabilities(self, prepared: Floats, offsets: Integers | None) -> Floats:
        return self.given_terms(prepared.T)

    def log_probabilities(self, prepared: Floats) -> Floats | None:
        if not self.softmax.may_underflow(Terms.ranged(prepared)):
            return None
        return self.softmax.log_probabilities(prepared).reshape(self.n_states, -1).T

    def statistics(self, posteriors: Floats, prepared: Floats, offsets: Integers) -> Statistics:
        return self.softmax.statistics(prepared, posteriors[:, None])


class FirstMatrixStart(_FromFirstRow):
    """The stationary distribution of the matrix at a sequence's first row."""

    def __init__(self, transitions: LogitTransitions) -> None:
        self._transitions, self.n_states = transitions, transitions.n_states
        self.formula = transitions.formula

    def at(self, frame: Any) -> Any:
        """Rows × K: the start of a sequence that begins at each row."""
        return self._transitions.stationary_at(frame)

    def __repr__(self) -> str:
        return "<the stationary distribution of each sequence's first matrix>"

    def as_argument(self) -> str:
        return "stationary"

    def tables(self, states: Sequence[Name]) -> list[Table]:
        return [Table("start", ["stationary"], None, np.array(["at the first row"]), str)]

    def following(self, transitions: Transitions) -> Self:
        twin = self._twin()
        vars(twin)["_transitions"] = transitions
        return twin

    def take(self, order: Sequence[int]) -> Self:
        return self

    def probabilities(self, prepared: Floats, offsets: Integers | None) -> Floats:
        return stationary_distributions(self._transitions.given_terms(prepared.T))

    def statistics(self, posteriors: Floats, prepared: Floats, offsets: Integers) -> Statistics:
        """The slopes of Σ γ₁ log π by the coefficients of the transitions.

        With v as in `stationary.relative_values`, that by a logit is π[i] A[i, j] (v[j] − (Av)[i]).
        """
        matrices = self._transitions.given_terms(prepared.T)
        starts = stationary_distributions(matrices)
        gains = posteriors / np.where(starts > 0, starts, 1)
        systems = np.eye(self.n_states) - matrices + starts[:, None]
        values = np.linalg.pinv(systems) @ gains[..., None]
        pulls = starts[..., None] * matrices * (values.mT - matrices @ values)
        return {"slopes": self._transitions.softmax.slopes_from(prepared, pulls)}

    def update(self, statistics: Statistics, rules: Rules) -> Self:
        return self

    def derivatives(self, statistics: Statistics) -> Derivatives:
        return {}

    def update_transitions(
        self, own: Statistics, transitions: Transitions, statistics: Statistics, rules: Rules
    ) -> Transitions:
        return super().update_transitions(own, transitions, _joined(own, statistics), rules)

    def transition_derivatives(
        self, own: Statistics, transitions: Transitions, statistics: Statistics
    ) -> Derivatives:
        return transitions.derivatives(_joined(own, statistics))


def _joined(own: Statistics, statistics: Statistics) -> Statistics:
    return statistics | {"slopes": statistics["slopes"] + own["slopes"]}
