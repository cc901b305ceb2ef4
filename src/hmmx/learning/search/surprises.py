"""The stretches that a model explains worst. They say where a missing regime is.

Within a regime that the model knows, the log density of each step scatters about a usual level.
A regime that it lacks keeps the log density below that level, or above it if it is a quiet one.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.expansion import expand_for
from hmmx.learning.data.dataset import Dataset
from hmmx.learning.data.shard import Shard
from hmmx.model import HMM
from hmmx.sums import Statistics

_WIDTHS = (1, 4, 16, 64, 256, 1024)
_LEAST_LOG_DENSITY = -1e50
_LEAST_SCATTER = 0.01
_BEYOND_CHANCE = 1.5  # Chance alone makes the worst of all the data a little worse than a sample's.


class Stretch(NamedTuple):
    """Some steps, and how many standard errors their log density is from the usual."""

    surprise: float
    start: int
    stop: int


class Explanation:
    """How a model accounts for the steps of a sample.

    Attributes:
        posteriors, log_densities: T×K.
        surprises: for each of several widths, the stretches furthest below and above the usual.
    """

    def __init__(self, model: HMM, sample: Shard) -> None:
        values = sample.data.values
        self.model, self.posteriors = model, np.empty((len(values), model.n_states))
        _visit_posteriors(model, sample, self.posteriors.__setitem__)
        self.log_densities = _log_densities(model, sample, slice(None))
        self._usual = _Usual.of(self.log_densities, self.posteriors)
        deviations = self._usual.deviations(self.log_densities, self.posteriors)
        self.surprises = _extremes(deviations, sample.data.offsets)

    def surprises_in(self, data: Dataset) -> list[Stretch]:
        """The stretches of all the data that are clearly more surprising than any in the sample."""
        by_shard = data.visit(partial(_extremes_in_shard, self.model, self._usual))
        by_kind = zip(*filter(None, by_shard), strict=True)
        return [
            worst
            for stretches, known in zip(by_kind, self.surprises, strict=True)
            if (worst := max(stretches)).surprise > _BEYOND_CHANCE * known.surprise
        ]


class _Usual(NamedTuple):
    """The mean and the standard deviation of each state's log density, on its own steps.

    A missing step has a log density of exactly 0, and is left out.
    """

    levels: Floats
    scatters: Floats

    @classmethod
    def of(cls, log_densities: Floats, posteriors: Floats) -> _Usual:
        shares = posteriors * (log_densities != 0)
        totals = np.maximum(np.einsum("tk->k", shares), 1e-300)
        levels = np.einsum("tk,tk->k", shares, log_densities) / totals
        variances = np.einsum("tk,tk->k", shares, (log_densities - levels) ** 2) / totals
        return cls(levels, np.maximum(np.sqrt(variances), _LEAST_SCATTER))

    def deviations(self, log_densities: Floats, posteriors: Floats) -> Floats:
        """For each step, how many standard deviations its log density is above the usual."""
        weighted = posteriors * (log_densities != 0) * (log_densities - self.levels)
        deviations: Floats = weighted @ (1 / self.scatters)
        return deviations


def _extremes(deviations: Floats, offsets: Integers, first: int = 0) -> list[Stretch]:
    starts, sums, stretches = np.arange(len(deviations)), deviations, []
    places = starts - offsets[:-1].repeat(np.diff(offsets))
    for width in _WIDTHS:
        # Windows are counted from the start of each sequence, so partitions make no difference.
        kept = np.flatnonzero(places & (width - 1) == 0)
        starts, places, sums = starts[kept], places[kept], np.add.reduceat(sums, kept)
        stops = np.append(starts[1:], len(deviations))
        surprises = sums / np.sqrt(stops - starts)
        stretches += [
            Stretch(abs(float(surprises[n])), first + int(starts[n]), first + int(stops[n]))
            for n in (surprises.argmin(), surprises.argmax())
        ]
    return stretches


def _extremes_in_shard(model: HMM, usual: _Usual, first: int, shard: Shard) -> list[Stretch]:
    if not len(deviations := np.empty(len(shard.data.values))):
        return []

    def record(steps: slice, posteriors: Floats) -> None:
        deviations[steps] = usual.deviations(_log_densities(model, shard, steps), posteriors)

    _visit_posteriors(model, shard, record)
    return _extremes(deviations, shard.data.offsets, first)


def _log_densities(model: HMM, shard: Shard, steps: slice) -> Floats:
    return np.maximum(model.emissions.log_density(shard.data.values[steps]), _LEAST_LOG_DENSITY)


def _visit_posteriors(model: HMM, shard: Shard, visit: Callable[[slice, Floats], None]) -> None:
    """They come a block at a time, so that long data needs no T×K table."""

    def block(start: int, stop: int, posteriors: Floats) -> Statistics:
        if (n_each := posteriors.shape[1] // model.n_states) > 1:  # A run of histories for each.
            posteriors = posteriors.reshape(len(posteriors), model.n_states, n_each).sum(axis=2)
        visit(slice(start, stop), posteriors)
        return {}

    expansion = expand_for(model, shard)
    expansion.forward_backward(expansion.own_scores(shard), shard.data.offsets, statistics=block)
