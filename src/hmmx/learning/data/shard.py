"""One partition of the data, encoded, and the work that is done where it lives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hmmx import engine
from hmmx.arrays import Floats, Integers
from hmmx.data.alphabet import Alphabet
from hmmx.data.sequences import Sequences, StepError, encode
from hmmx.emissions import Emissions
from hmmx.emissions.sums import Statistics, total
from hmmx.engine.threads import parallel_map
from hmmx.inference.problem import require_possible
from hmmx.learning.data.examples import read_labels, read_weights
from hmmx.learning.data.partitions import Examples
from hmmx.learning.estimate import Counts, Estimate

Wanted: TypeAlias = Literal["score", "chain", "everything"]

_WORTH_THREADS = 20_000  # Steps × states. With fewer, threads only queue for the interpreter.
_WORTH_SPLITTING = 1_000_000  # With more, the engine shares out the work of one model.


class Summary(NamedTuple):
    n_steps: int
    n_observed: float  # Steps that are not missing, times their weights.
    heaviest: float  # The largest weight.
    n_unlabelled: int
    first_labelled: dict[int, int]  # For each state that has labels, the first step with one.


@dataclass(frozen=True)
class Shard:
    """Encoded sequences. Labels are flat, with K for unknown; weights are by sequence."""

    data: Sequences
    labels: Integers | None = None
    weights: Floats | None = None
    is_many: bool = True

    @classmethod
    def read(cls, emissions: Emissions, states: Alphabet, _: int, examples: Examples) -> Shard:
        data = encode(examples.x, emissions)
        labels = read_labels(examples, data, states)
        weights = read_weights(examples.weights, len(data), data.ids)
        shard = cls(data, labels, weights, isinstance(examples.x, Sequences))
        # A sequence with no weight is left out, since it may be impossible.
        return shard if weights is None or weights.all() else shard._take(np.flatnonzero(weights))

    @classmethod
    def joined(cls, shards: Sequence[Shard], n_states: int) -> Shard:
        lengths = np.concatenate([each.data.lengths for each in shards])
        values = np.concatenate([each.data.values for each in shards])
        labels = weights = None
        if any(each.labels is not None for each in shards):
            labels = np.concatenate([each.labels_or(n_states) for each in shards])
        if any(each.weights is not None for each in shards):
            weights = np.concatenate([each.weights_or_ones() for each in shards])
        offsets = np.cumulative_sum(lengths, include_initial=True)
        return cls(Sequences.from_offsets(values, offsets), labels, weights)

    def labels_or(self, unknown: int) -> Integers:
        return np.full(len(self.data.values), unknown) if self.labels is None else self.labels

    def weights_or_ones(self) -> Floats:
        return np.ones(len(self.data)) if self.weights is None else self.weights

    def summary(self, emissions: Emissions) -> Summary:
        n_steps, weights = len(self.data.values), self.weights_or_ones()
        missing = emissions.missing_steps(self.data.values)
        observed = self.data.lengths - np.diff(missing.searchsorted(self.data.offsets))
        n_observed, heaviest = float((weights * observed).sum()), float(weights.max(initial=0))
        if self.labels is None:
            return Summary(n_steps, n_observed, heaviest, n_steps, {})
        known = np.flatnonzero(self.labels < emissions.n_states)
        states, firsts = np.unique(self.labels[known], return_index=True)
        first_labelled = dict(zip(states.tolist(), known[firsts].tolist(), strict=True))
        return Summary(n_steps, n_observed, heaviest, n_steps - len(known), first_labelled)

    def excerpt(self, steps: Integers) -> Shard:
        """Some steps, in ascending order. A sequence ends wherever steps are left out."""
        owners = self.data.offsets.searchsorted(steps, side="right") - 1
        is_first = (np.diff(steps, prepend=-2) > 1) | (np.diff(owners, prepend=-1) > 0)
        offsets = np.append(np.flatnonzero(is_first), len(steps))
        return Shard(
            Sequences.from_offsets(self.data.values[steps], offsets),
            None if self.labels is None else self.labels[steps],
            None if self.weights is None else self.weights[owners[is_first]],
        )

    def in_canonical_order(self) -> Shard:
        """The same sequences, sorted by content, so that the order they came in has no effect."""
        if len(self.data) < 2:
            return self
        offsets, labels = self.data.offsets, self.labels_or(0)
        # Big-endian bytes compare as their numbers do.
        table = np.column_stack([_ranks(self.data.values), labels]).astype(">u4")
        contents = (table[start:stop].tobytes() for start, stop in pairwise(offsets.tolist()))
        keys = list(zip(contents, self.weights_or_ones().tolist(), strict=True))
        return self._take(np.array(sorted(range(len(keys)), key=keys.__getitem__)))

    def _take(self, sequences: Integers) -> Shard:
        """Some whole sequences, in the order given. They keep their names."""
        data, lengths = self.data, self.data.lengths[sequences]
        offsets = np.cumulative_sum(lengths, include_initial=True)
        steps = np.arange(offsets[-1]) + (data.offsets[sequences] - offsets[:-1]).repeat(lengths)
        names = [data.name(n) for n in sequences.tolist()]
        return Shard(
            Sequences.from_offsets(data.values[steps], offsets, names),
            None if self.labels is None else self.labels[steps],
            None if self.weights is None else self.weights[sequences],
            self.is_many,
        )

    def scores(self, emissions: Emissions) -> engine.Scores:
        """A label rules out the other states at its step."""
        values, labels, n_states = self.data.values, self.labels, emissions.n_states
        if labels is None:
            return emissions.scores(values)

        def block(start: int, stop: int) -> Floats:
            known = labels[start:stop, None]
            allowed = (known == np.arange(n_states)) | (known == n_states)
            return np.where(allowed, emissions.log_density(values[start:stop]), -np.inf)

        return engine.LogScores(block)

    def gather(self, requests: Sequence[tuple[Estimate, Wanted]]) -> list[Counts]:
        """The E step for each of some models."""
        size = len(self.data.values) * len(requests[0][0].start)
        if _WORTH_THREADS < size < _WORTH_SPLITTING:
            return parallel_map(lambda request: self._gather(*request), requests)
        return [self._gather(*request) for request in requests]

    def _gather(self, estimate: Estimate, wanted: Wanted) -> Counts:
        chain, scores = estimate.chain(), self.scores(estimate.emissions)
        offsets, values = self.data.offsets, self.data.values
        if wanted == "score" or not len(values):
            return Counts(
                self._total(chain, scores, engine.log_likelihoods(chain, scores, offsets))
            )

        def statistics(start: int, stop: int, posteriors: Floats) -> Statistics:
            return estimate.emissions.statistics(values[start:stop], posteriors)

        found = engine.forward_backward(
            chain, scores, offsets, self.weights, statistics if wanted == "everything" else None
        )
        log_likelihood = self._total(chain, scores, found.log_likelihoods)
        return Counts(
            log_likelihood, found.start, found.transitions, found.end, total(found.statistics)
        )

    def _total(self, chain: engine.Chain, scores: engine.Scores, by_sequence: Floats) -> float:
        weighted: Any = by_sequence if self.weights is None else by_sequence * self.weights
        if (result := float(np.add.reduce(weighted))) > -np.inf:
            return result
        try:
            require_possible(chain, scores, self.data, by_sequence, self.is_many)
        except StepError as error:
            if self.labels is None:
                raise
            subject = f"given the labels, {error.subject}"
            raise StepError(subject, error.index, error.complaint, error.sequence) from None
        return result


def _ranks(values: NDArray[Any]) -> Integers:
    """T×D: each value's place among the distinct ones, which is the same in any units."""
    if values.dtype.names:
        return np.hstack([_ranks(values[name]) for name in values.dtype.names])
    return np.unique(values, return_inverse=True)[1].reshape(len(values), -1)
