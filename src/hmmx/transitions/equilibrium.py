"""The stationary start of `Durations` and `Rates`: sequences open at an arbitrary moment."""

from __future__ import annotations

from typing import Self

from hmmx.parameters.derivatives import Derivatives
from hmmx.parameters.rules import Rules
from hmmx.sums import Statistics
from hmmx.transitions.base import Transitions
from hmmx.transitions.longrun import stationary_distribution
from hmmx.transitions.start import StationaryStart


class Equilibrium(StationaryStart):
    """The long-run share of time in each state. The transitions work out how it bears on a fit.

    For that, their statistics gain "firsts", the posteriors of the first steps.
    """

    @property
    def has_rough_update(self) -> bool:
        return True

    def following(self, transitions: Transitions) -> Self:
        return self.unchecked(start=stationary_distribution(transitions.long_run_matrix()))

    def update_transitions(
        self, own: Statistics, transitions: Transitions, statistics: Statistics, rules: Rules
    ) -> Transitions:
        firsts = rules.with_pseudo_counts("start", own["start"], self.start)
        return transitions.update(statistics | {"firsts": firsts}, rules.under(transitions.prefix))

    def transition_derivatives(
        self, own: Statistics, transitions: Transitions, statistics: Statistics
    ) -> Derivatives:
        return transitions.derivatives(statistics | {"firsts": own["start"]})
