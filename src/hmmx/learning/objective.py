"""What a fit maximises, over which parameters, and the M step that does so."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from hmmx.arrays import Floats
from hmmx.emissions import Emissions
from hmmx.emissions.rules import Bounds, Rules
from hmmx.learning import stationary
from hmmx.learning.estimate import Counts, Estimate
from hmmx.learning.exits import exits_of


class Objective:
    """The log-likelihood plus the log of any priors, for models with the zeros of `structure`."""

    def __init__(
        self,
        structure: Estimate,
        fixed: Mapping[str, Any],
        prior: Mapping[str, Any],
        bounds: Mapping[str, Bounds],
        is_stationary: bool,
    ) -> None:
        self.structure, self.is_stationary = structure, is_stationary
        self.exits = exits_of(structure.transitions, structure.end)
        self.rules = Rules.of(self._with_exits(fixed, False), self._with_exits(prior, 0.0), bounds)
        emitting = structure.emissions.arrays()
        self.learns_emissions = any(name not in fixed or not fixed[name].all() for name in emitting)

    def _with_exits(self, by_name: Mapping[str, Any], default: float) -> Mapping[str, Any]:
        """Transitions and end share their rows, so they are updated as one parameter."""
        if not by_name.keys() & {"transitions", "end"}:
            return by_name
        n_states = len(self.structure.start)
        transitions = by_name.get("transitions", np.broadcast_to(default, (n_states, n_states)))
        end = by_name.get("end", np.full(n_states, default))
        return {**by_name, "exits": self.exits.join(transitions, end)}

    def n_free(self) -> int:
        """How many parameters are not frozen, zero from the start, or implied by others."""
        model, rules = self.structure, self.rules
        exits = rules.free("exits", self.exits.join(model.transitions, model.end), True)
        count = np.maximum(self.exits.by_state(exits) - 1, 0).sum()
        if not self.is_stationary:
            count += max(rules.free("start", model.start, True).sum() - 1, 0)
        return int(count) + model.emissions.n_free(rules)

    def value(self, model: Estimate, log_likelihood: float) -> float:
        rules = self.rules
        if not rules.prior:
            return log_likelihood
        exits = rules.log_dirichlet("exits", self.exits.join(model.transitions, model.end))
        start = rules.log_dirichlet("start", model.start)
        return log_likelihood + start + exits + model.emissions.log_prior(rules)

    def constrained(self, model: Estimate) -> Estimate:
        """A starting model, with its start tied to its transitions if that was asked for."""
        if not self.is_stationary:
            return model
        return model._replace(start=stationary.distribution(model.transitions))

    def maximise(self, model: Estimate, counts: Counts, stride: float = 1.0) -> Estimate:
        """The M step, given the counts that were gathered under this model."""
        rules, exits = self.rules.for_update(stride), self.exits
        if self.is_stationary:
            (transitions, start), end = self._stationary(model, counts), None
        else:
            old, moves = exits.join(model.transitions, model.end), self.exit_counts(counts)
            transitions, end = exits.split(rules.shares("exits", moves, old, exits.row_sums))
            start = rules.shares("start", counts.start, model.start)
        emissions = model.emissions
        if counts.emissions is not None:
            emissions = _with_frozen(emissions.update(counts.emissions, rules), emissions, rules)
        return Estimate(start, transitions, end, emissions, rules.bounded, bool(rules.attempted))

    def exit_counts(self, counts: Counts) -> Floats:
        return self.exits.join(counts.transitions, counts.end)

    def _stationary(self, model: Estimate, counts: Counts) -> tuple[Floats, Floats]:
        old, rules = model.transitions, self.rules
        moves = rules.with_pseudo_counts("exits", counts.transitions, old)
        firsts = rules.with_pseudo_counts("start", counts.start, model.start)
        plain = Rules.of(rules.fixed)
        return stationary.update(
            old, model.start, moves, firsts, lambda padded: plain.shares("exits", padded, old)
        )


def _with_frozen(new: Emissions, old: Emissions, rules: Rules) -> Emissions:
    """A user's own family may not have gone through the rules."""
    if not rules.fixed:
        return new
    frozen = {name: values for name, values in old.arrays().items() if name in rules.fixed}
    updated = new.arrays()
    return new.unchecked(**{n: np.where(rules.fixed[n], v, updated[n]) for n, v in frozen.items()})
