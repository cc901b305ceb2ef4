"""The data as the fitting loop sees it: a summary, a bounded sample, and statistics.

Each is put together from the partitions in a way that does not depend on where they are cut.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import accumulate

import numpy as np

from hmmx.arrays import Integers
from hmmx.emissions import Emissions
from hmmx.errors import HMMError
from hmmx.learning.data.partitions import InMemory, Partitions
from hmmx.learning.data.shard import Shard, Summary
from hmmx.learning.e_step import Expected, Wanted
from hmmx.model import HMM
from hmmx.sums import total

_STRETCHES = 16
_AFTER_FIRST_LABEL = 64
_LEAST_WEIGHT = 1e-200  # With less, counts come near to being negligible.


class Dataset:
    """Partitions whose items are shards."""

    def __init__(self, shards: Partitions, emissions: Emissions) -> None:
        self._shards, self._emissions = shards, emissions
        summaries = shards.collect(partial(_summary, emissions))
        self._firsts = list(accumulate((each.n_steps for each in summaries), initial=0))
        self.n_steps = self._firsts[-1]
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
        return cls(examples.transform(partial(Shard.read, model)), model.emissions)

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

    def sample(self, size: int) -> Shard:
        """All the data if it has no more steps than this, or else evenly spaced stretches of it."""
        if self.n_steps <= size:
            steps = np.arange(self.n_steps)
        else:
            length = size // _STRETCHES
            firsts = np.arange(_STRETCHES) * (self.n_steps - length) // (_STRETCHES - 1)
            steps = (firsts[:, None] + np.arange(length)).ravel()
            if labelled := list(self._first_labelled.values()):  # They say which state is which.
                steps = np.union1d(steps, np.add.outer(labelled, np.arange(_AFTER_FIRST_LABEL)))
        excerpts = self._shards.collect(partial(_excerpt, steps, self._firsts))
        return Shard.joined([each for each in excerpts if len(each.data)], self._emissions.n_states)


def _summary(emissions: Emissions, _: int, shard: Shard) -> Summary:
    return shard.summary(emissions)


def _gather(requests: Sequence[tuple[HMM, Wanted]], _: int, shard: Shard) -> list[Expected]:
    return shard.gather(requests)


def _excerpt(steps: Integers, firsts: list[int], position: int, shard: Shard) -> Shard:
    start, stop = steps.searchsorted(firsts[position : position + 2])
    return shard.excerpt(steps[start:stop] - firsts[position])
