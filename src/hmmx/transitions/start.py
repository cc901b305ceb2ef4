"""The probabilities of the first state: given as numbers, or following from the transitions."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from hmmx.arrays import Booleans, Floats, Integers
from hmmx.parameters.constraints import Constraint, Simplex
from hmmx.parameters.derivatives import BlockDerivatives, Derivatives
from hmmx.parameters.reading import Numbers
from hmmx.parameters.rules import Rules
from hmmx.sums import Statistics
from hmmx.transitions import stationary
from hmmx.transitions.base import ChainPart, Transitions
from hmmx.transitions.longrun import stationary_distribution
from hmmx.transitions.matrix import Matrix


class Start(ChainPart):
    """What every kind of start provides."""

    @abstractmethod
    def probabilities(self, prepared: Any, offsets: Integers | None) -> Floats:
        """K, or N×K if the sequences differ."""

    def log_probabilities(self, prepared: Any) -> Floats | None:
        """The logs instead, if a probability is too small for a float."""
        return None

    def statistics(self, posteriors: Floats, prepared: Any, offsets: Integers) -> Statistics:
        """What `update` needs, from the posteriors of first steps."""
        return {"start": posteriors}

    def passed(self) -> Self:
        """For rows that carry a sequence on: a start that asks nothing of them."""
        return self

    def following(self, transitions: Transitions) -> Self:
        """This start in a model with these transitions."""
        return self

    def update_transitions(
        self, own: Statistics, transitions: Transitions, statistics: Statistics, rules: Rules
    ) -> Transitions:
        """The M step of the transitions, on which a start may bear."""
        return transitions.update(statistics, rules.under(transitions.prefix))

    def transition_derivatives(
        self, own: Statistics, transitions: Transitions, statistics: Statistics
    ) -> Derivatives:
        return transitions.derivatives(statistics)


class GivenStart(Start):
    """Checked numbers that sum to 1."""

    constraints: ClassVar[Mapping[str, Constraint]] = {"start": Simplex()}

    def __init__(self, start: Numbers) -> None:
        self.n_states, self._typed = start.shape[0], {"start": start}
        self.start: Floats = start.values

    def as_argument(self) -> Numbers | str:
        return self.numbers["start"]

    def as_attribute(self) -> Floats:
        return self.start

    def probabilities(self, prepared: Any, offsets: Integers | None) -> Floats:
        return self.start

    def take(self, order: Sequence[int]) -> Self:
        """Its numbers are as typed: a model checks them."""
        return type(self)(self.numbers["start"].take(order))

    def update(self, statistics: Statistics, rules: Rules) -> Self:
        return self.unchecked(start=rules.shares("start", statistics["start"], self.start))

    def derivatives(self, statistics: Statistics) -> Derivatives:
        return {("start",): BlockDerivatives.of_rows(statistics["start"], self.start)}


@dataclass(frozen=True)
class _Derived(Constraint):
    """For values that follow from other parameters."""

    def can_move(self, values: Floats) -> Booleans:
        return np.zeros(values.shape, bool)


class StationaryStart(GivenStart):
    """The stationary distribution of the transitions. It has no free parameter of its own."""

    constraints = {"start": _Derived()}
    priors = {"start": float}

    def as_argument(self) -> str:
        return "stationary"

    def following(self, transitions: Transitions) -> Self:
        return self.unchecked(start=stationary_distribution(_matrix(transitions).matrix))

    def update(self, statistics: Statistics, rules: Rules) -> Self:
        return self

    def derivatives(self, statistics: Statistics) -> Derivatives:
        return {}

    def update_transitions(
        self, own: Statistics, transitions: Transitions, statistics: Statistics, rules: Rules
    ) -> Transitions:
        firsts = rules.with_pseudo_counts("start", own["start"], self.start)
        return stationary.update(_matrix(transitions), self.start, statistics, firsts, rules)

    def transition_derivatives(
        self, own: Statistics, transitions: Transitions, statistics: Statistics
    ) -> Derivatives:
        slopes = stationary.slopes(_matrix(transitions), self.start, own["start"])
        return transitions.derivatives(
            statistics | {"transitions": statistics["transitions"] + slopes}
        )


def _matrix(transitions: Transitions) -> Matrix:
    assert isinstance(transitions, Matrix)
    return transitions
