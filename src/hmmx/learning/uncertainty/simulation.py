"""Data simulated from a fitted model, in the image of the data that it was fitted to."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from hmmx import limits
from hmmx.arrays import Integers
from hmmx.data.labels import Labels
from hmmx.engine.sampling import sample_states
from hmmx.errors import HMMError
from hmmx.inference.simulation import draw_states
from hmmx.learning.data.shard import Shard
from hmmx.learning.uncertainty.setting import Setting
from hmmx.model import HMM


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


def simulate(model: HMM, pattern: Shard, rng: np.random.Generator) -> tuple[Shard, Integers]:
    """New data with the pattern's lengths, gaps, covariates and weights, and its true states."""
    chain = model.chain_for(pattern)
    if chain.end is None:
        states = sample_states(chain, pattern.data.offsets, rng)
    else:  # The model explains the lengths too, so they are drawn afresh.
        sequences = np.flatnonzero(pattern.data.lengths)
        states, lengths = draw_states(chain, len(sequences), limits.MAX_SAMPLED_STEPS, rng)
        pattern = _stretched(pattern, sequences, lengths)
    values = model.emissions.redrawn(pattern.data.values, states, rng)
    labels = None if pattern.labels is None else _revealed(pattern.labels, states)
    return replace(pattern, data=pattern.data.with_values(values), labels=labels), states


def _stretched(shard: Shard, sequences: Integers, lengths: Integers | None = None) -> Shard:
    """Some sequences, each cut short or begun again until it has the length given."""
    own = shard.data.lengths[sequences]
    lengths = own if lengths is None else lengths
    offsets = np.cumulative_sum(lengths, include_initial=True)
    within = (np.arange(offsets[-1]) - offsets[:-1].repeat(lengths)) % own.repeat(lengths)
    steps = shard.data.offsets[sequences].repeat(lengths) + within
    weights = None if shard.weights is None else shard.weights[sequences]
    return replace(shard.rows(steps, offsets), weights=weights)


def _revealed(labels: Labels, states: Integers) -> Labels:
    """A label gives the new state. A set says whether the new state is in that set or not."""
    n_states, codes = labels.n_states, labels.codes
    is_inside = labels.allowed()[np.arange(len(states)), states]
    of_sets = np.where(is_inside, codes, codes + np.int64(len(labels.sets)))
    return Labels(
        np.where(codes < n_states, states, of_sets), np.vstack([labels.sets, ~labels.sets])
    )
