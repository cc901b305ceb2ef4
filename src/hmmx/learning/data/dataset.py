"""The data as the fitting loop sees it: a summary, a bounded sample, and statistics.

Each is put together from the partitions in a way that does not depend on where they are cut.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import TypeVar

import numpy as np

from hmmx.arrays import Integers
from hmmx.emissions import Emissions
from hmmx.errors import HMMError
from hmmx.learning.data.partitions import InMemory, Partitions
from hmmx.learning.data.shard import Shard, Summary
from hmmx.learning.e_step import Expected, Wanted
from hmmx.model import HMM
from hmmx.sums import total

_Result = TypeVar("_Result")

_SEARCH_STEPS = 100_000
_SEARCH_CELLS = 5_000_000
_FEWEST_STRETCHES, _MOST_STRETCHES = 16, 64
_SHORT_STRETCH = 256
_SURROUNDINGS = 200  # An added stretch gets this small a share of the sample on either side.
_AFTER_FIRST_LABEL = 64
_MOST_BYTES_COPIED = 64 * 2**20
_LEAST_WEIGHT = 1e-200  # With less, counts come near to being negligible.


class Dataset:
    """Partitions whose items are shards."""

    def __init__(self, shards: Partitions, emissions: Emissions, step_cost: int = 1) -> None:
        self._shards, self._emissions, self._step_cost = shards, emissions, step_cost
        summaries = shards.collect(partial(_summary, emissions))
        self._firsts = list(accumulate((each.n_steps for each in summaries), initial=0))
        self.n_steps = self._firsts[-1]
        self._present_before = list(accumulate((each.n_present for each in summaries), initial=0))
        self.n_sequences = sum(each.n_sequences for each in summaries)
        self.n_observed = sum(each.n_observed for each in summaries)
        heaviest = max((each.heaviest for each in summaries), default=1.0)
        self.unit = min(heaviest, 1.0)  # Small weights shrink every gain, so gains go by this.
        self.n_unlabelled = sum(each.n_unlabelled for each in summaries)
        self.has_labels = any(each.has_labels for each in summaries)
        self._first_labelled: dict[int, int] = {}
        for first, summary in zip(self._firsts, summaries, strict=False):
            for state, step in summary.first_labelled.items():
                self._first_labelled.setdefault(state, first + step)
        if not self.n_observed and not self.has_labels:
            raise HMMError(
                "there are no observations to fit: the data is empty, all missing or of weight 0."
            )
        if heaviest < _LEAST_WEIGHT:
            raise HMMError(f"the largest weight is only {heaviest:.3g}. Divide them all by it.")

    @classmethod
    def read(cls, examples: Partitions, model: HMM) -> Dataset:
        step_cost = model.transition_part.step_cost
        return cls(examples.transform(partial(Shard.read, model)), model.emissions, step_cost)

    @property
    def shards_in_memory(self) -> Sequence[Shard] | None:
        return self._shards.items if isinstance(self._shards, InMemory) else None

    def for_keeping(self) -> Dataset:
        """The same data, copied unless it is very large, since its owner may go on to change it."""
        shards = self.shards_in_memory
        if shards is None or sum(each.n_bytes for each in shards) > _MOST_BYTES_COPIED:
            return self
        kept = copy.copy(self)
        kept._shards = InMemory([each.copy() for each in shards])
        return kept

    def holding(self, shard: Shard) -> Dataset:
        return Dataset(InMemory([shard]), self._emissions)

    def gather(self, requests: Sequence[tuple[HMM, Wanted]]) -> list[Expected]:
        """The E step for each of some models, in one visit to the data."""
        by_shard = self._shards.collect(partial(_gather, requests))
        if len(by_shard) == 1:
            return by_shard[0]
        return [
            Expected(*map(total, zip(*each, strict=True))) for each in zip(*by_shard, strict=True)
        ]

    def visit(self, function: Callable[[int, Shard], _Result]) -> list[_Result]:
        """A small result for each shard, from the number of its first step and the shard itself."""
        return self._shards.collect(partial(_visit, function, self._firsts))

    def search_sample(self, added: Sequence[tuple[int, int]] = ()) -> Shard:
        """The steps that starts are drawn from and raced on: all of them, unless there are many."""
        most_steps = _SEARCH_STEPS // self._step_cost
        size = min(most_steps, max(_SEARCH_CELLS // self._emissions.n_features, 1000))
        margin = size // _SURROUNDINGS
        widened = [(max(start - margin, 0), stop + margin) for start, stop in added]
        return self.sample(size, widened).in_canonical_order()

    def sample(self, size: int, added: Sequence[tuple[int, int]] = ()) -> Shard:
        """All the data if it has no more steps than this, or else stretches of it.

        They are spaced evenly among the observed steps. `added` has the starts and stops of more.
        """
        if self.n_steps <= size:
            if len(shards := self.shards_in_memory or ()) == 1 and len(shards[0].data) == 1:
                return shards[0]
            steps = np.arange(self.n_steps)
        else:
            count = min(max(size // _SHORT_STRETCH, _FEWEST_STRETCHES), _MOST_STRETCHES)
            length, places = size // count, np.arange(count)
            firsts = self._spaced_steps(count) - places * (length - 1) // (count - 1)
            ranges = [(first, first + length) for first in firsts.clip(0).tolist()]
            # The first labels say which state is which.
            ranges += [(step, step + _AFTER_FIRST_LABEL) for step in self._first_labelled.values()]
            steps = np.sort(np.concatenate([np.arange(*each) for each in (*ranges, *added)]))
            steps = steps[np.diff(steps, prepend=-1) > 0]
        excerpts = self.visit(partial(_excerpt, steps))
        return Shard.joined([each for each in excerpts if len(each.data)], self._emissions.n_states)

    def _spaced_steps(self, count: int) -> Integers:
        """The first and last observed steps, and others with equally many between each two."""
        if (n_present := self._present_before[-1]) in (0, self.n_steps):
            return np.arange(count) * (self.n_steps - 1) // (count - 1)
        ranks = np.arange(count) * (n_present - 1) // (count - 1)
        find = partial(_present_steps, self._emissions, ranks, self._present_before)
        by_shard = self._shards.collect(find)
        return np.concatenate([own + at for own, at in zip(by_shard, self._firsts, strict=False)])


def _summary(emissions: Emissions, _: int, shard: Shard) -> Summary:
    return shard.summary(emissions)


def _gather(requests: Sequence[tuple[HMM, Wanted]], _: int, shard: Shard) -> list[Expected]:
    return shard.gather(requests)


def _visit(
    function: Callable[[int, Shard], _Result], firsts: list[int], position: int, shard: Shard
) -> _Result:
    return function(firsts[position], shard)


def _excerpt(steps: Integers, first: int, shard: Shard) -> Shard:
    start, stop = steps.searchsorted([first, first + len(shard.data.values)])
    return shard.excerpt(steps[start:stop] - first)


def _present_steps(
    emissions: Emissions, ranks: Integers, before: list[int], position: int, shard: Shard
) -> Integers:
    """Where in this shard the observed steps are that have these ranks among all such steps."""
    start, stop = ranks.searchsorted(before[position : position + 2])
    own, missing = ranks[start:stop] - before[position], emissions.missing_steps(shard.data.values)
    return own + (missing - np.arange(len(missing))).searchsorted(own, side="right")
