"""Data simulated from a fitted model, in the image of the data that it was fitted to."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmmx import limits
from hmmx.arrays import Integers
from hmmx.data.formulas.covariates import is_missing
from hmmx.data.frames import from_columns
from hmmx.data.labels import Labels
from hmmx.data.sequences import Sequences, encode
from hmmx.emissions import Columns, Emissions, Mixture
from hmmx.emissions.variables import has_any_formula
from hmmx.errors import HMMError
from hmmx.inference.ahead import Ahead
from hmmx.inference.simulation import draw_states, drawn_from, states_along
from hmmx.learning.data.shard import Shard
from hmmx.learning.uncertainty.setting import Setting

_ENDS_BY_CHANCE = "with formulas or lags, a model with an end cannot be simulated."


def pattern_of(setting: Setting) -> Shard:
    """The fit's data in one piece, with each sequence repeated as often as its weight says.

    A weight is a frequency, so it stands for that many sequences, each with chances of its own.
    """
    if setting.model.transition_part.dated_states:
        raise HMMError(
            "a bootstrap keeps the times of the data, so it cannot simulate the exact date of a "
            "state's entry. Use the fit's standard errors."
        )
    if (shards := setting.data().shards_in_memory) is None:
        raise HMMError("a bootstrap needs the data in memory, and this fit's is in partitions.")
    shard = shards[0] if len(shards) == 1 else Shard.joined(shards, setting.model.n_states)
    if shard.weights is None:
        return shard
    copies = np.ceil(shard.weights)
    limits.check_size(
        "a simulated data set",
        int(copies @ np.maximum(shard.data.lengths, 1)),
        limit=limits.MAX_SAMPLED_STEPS,
        remedy="Weights are frequencies, and each sequence is simulated that many times.",
    )
    sequences = np.arange(len(copies)).repeat(copies.astype(np.int64))
    return _stretched(replace(shard, weights=shard.weights / copies), sequences)


class Simulator:
    """Makes data with the lengths, gaps, covariates, labels and weights of one fit's data."""

    def __init__(self, setting: Setting) -> None:
        self.model, self.pattern = setting.model, pattern_of(setting)

    def simulate(self, rng: np.random.Generator) -> tuple[Shard, Integers]:
        """New data from the fitted model, and its true states."""
        if self.needs_columns:
            observations, states = self.draw(rng)
            return self.read(observations, states), states
        states, pattern = self._states(rng)
        values = self.model.emissions.redrawn(pattern.data.values, states, rng)
        return self._labelled(
            replace(pattern, data=pattern.data.with_values(values)), states
        ), states

    @cached_property
    def needs_columns(self) -> bool:
        """Whether an observation depends on more than its state, or a move on an observation."""
        model, emissions = self.model, self.model.emissions
        is_steered = bool(model.reads) and self._ahead.steers_the_chain(model)
        return is_steered or has_any_formula(emissions) or emissions.lookback > 0

    def draw(self, rng: np.random.Generator) -> tuple[NDArray[Any], Integers]:
        """Observations as a user would have them, with no gaps, and their states."""
        if self.model.end is not None:
            raise HMMError(_ENDS_BY_CHANCE)
        drawn = drawn_from(self.model, self._ahead, rng, None)
        return drawn.observations, drawn.indices

    def read(self, observations: NDArray[Any], states: Integers) -> Shard:
        """Such observations, from this model or another, as this fit would have had them."""
        pattern, emissions = self.pattern, self.model.emissions
        if pattern.table is None:
            data, covariates = (
                encode(pattern.data.with_values(observations), emissions),
                pattern.covariates,
            )
        else:
            given, observed = self._table.values, self._ahead.observed
            columns = {name: given[name] for name in given.dtype.names}
            table = from_columns(columns | _named(observations, observed))
            encoded = self.model.encode(self._table.with_values(table))
            data, covariates = encoded.data, encoded.covariates
        values = np.array(data.values)
        _copy_gaps(emissions, pattern.data.values, values)
        shard = replace(pattern, data=data.with_values(values), covariates=covariates, table=None)
        return self._labelled(shard, states)

    def _labelled(self, shard: Shard, states: Integers) -> Shard:
        if shard.labels is None:
            return shard
        groups = self.model.groups_of_states
        owners = np.arange(self.model.n_states) if groups is None else groups.owners
        return replace(shard, labels=_revealed(shard.labels, states, owners))

    def _states(self, rng: np.random.Generator) -> tuple[Integers, Shard]:
        pattern, chain = self.pattern, self.model.chain_for(self.pattern)
        if chain.end is None:
            return states_along(self.model, chain, pattern.data.offsets, rng), pattern
        if self.model.varies:
            raise HMMError(_ENDS_BY_CHANCE)
        # The model explains the lengths too, so they are drawn afresh.
        sequences = np.flatnonzero(pattern.data.lengths)
        states, lengths = draw_states(chain, len(sequences), None, rng)
        return states, _stretched(pattern, sequences, lengths)

    @cached_property
    def _table(self) -> Sequences:
        """A value is missing only where it is never needed, so any other may stand in for it."""
        assert self.pattern.table is not None
        table = self.pattern.table.copy()
        for name in self.model.reads:
            if (gaps := is_missing(table[name])).any() and not gaps.all():
                table[name][gaps] = table[name][~gaps][0]
        return self.pattern.data.with_values(table)

    @cached_property
    def _ahead(self) -> Ahead:
        table = None if self.pattern.table is None else self._table
        return Ahead.read(self.model, table, self.pattern.data.lengths)


def _named(observations: NDArray[Any], observed: list[str]) -> dict[str, NDArray[Any]]:
    if names := observations.dtype.names:
        return {name: observations[name] for name in names}
    return dict(zip(observed, observations.T if len(observed) > 1 else [observations], strict=True))


def _copy_gaps(family: Emissions, old: NDArray[Any], new: NDArray[Any]) -> None:
    """Leave unscored in the new encoded data whatever is so in the old."""
    if isinstance(family, Columns):
        for name, part in family.parts.items():
            _copy_gaps(part, old[name], new[name])
    elif isinstance(family, Mixture):
        _copy_gaps(family.components[0], old, new)
    else:
        steps = family.missing_steps(old)
        new[steps] = old[steps]
        if old.dtype == float:
            new[np.isnan(old)] = np.nan


def _stretched(shard: Shard, sequences: Integers, lengths: Integers | None = None) -> Shard:
    """Some sequences, each cut short or begun again until it has the length given."""
    own = shard.data.lengths[sequences]
    lengths = own if lengths is None else lengths
    offsets = np.cumulative_sum(lengths, include_initial=True)
    within = (np.arange(offsets[-1]) - offsets[:-1].repeat(lengths)) % own.repeat(lengths)
    steps = shard.data.offsets[sequences].repeat(lengths) + within
    weights = None if shard.weights is None else shard.weights[sequences]
    return replace(shard.rows(steps, offsets), weights=weights)


def _revealed(labels: Labels, states: Integers, owners: Integers) -> Labels:
    """A label gives the new state's group, which may be that state alone.

    Any other set of states says whether the new state is in that set or not.
    """
    n_states, codes, allowed = labels.n_states, labels.codes.astype(np.int64), labels.allowed()
    members = owners == np.arange(owners.max() + 1)[:, None]
    names_group = (allowed == members[owners[allowed.argmax(axis=1)]]).all(axis=1)
    is_alone = members.sum(axis=1)[owners[states]] == 1
    cases = {
        "unknown": (codes == n_states, codes),
        "group": (names_group & ~is_alone, n_states + 1 + 2 * len(labels.sets) + owners[states]),
        "state": (names_group | (codes < n_states), states),
        "inside": (allowed[np.arange(len(states)), states], codes),
    }
    conditions, choices = zip(*cases.values(), strict=True)
    revealed = np.select(conditions, choices, codes + len(labels.sets))
    return Labels(revealed, np.vstack([labels.sets, ~labels.sets, members]))
