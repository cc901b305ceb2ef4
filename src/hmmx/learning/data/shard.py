"""One partition of the data, encoded, and the work that is done where it lives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmmx.arrays import Floats, Integers
from hmmx.data.columns import names_of_columns, table_with
from hmmx.data.frames import from_columns
from hmmx.data.labels import Labels
from hmmx.data.sequences import Sequences, flat
from hmmx.emissions import Emissions
from hmmx.emissions.numeric import encode_numbers
from hmmx.emissions.variables import has_any_formula, variables_of
from hmmx.engine.threads import parallel_map
from hmmx.learning.data.examples import read_weights
from hmmx.learning.data.partitions import Examples
from hmmx.learning.e_step import Expected, Wanted, e_step
from hmmx.model import HMM
from hmmx.parts import Encoded

_WORTH_THREADS = 20_000  # Steps × states. With fewer, threads only queue for the interpreter.
_WORTH_SPLITTING = 1_000_000  # With more, the engine shares out the work of one model.


class Summary(NamedTuple):
    n_steps: int
    n_sequences: int  # Those that are not empty.
    n_present: int  # Steps that are not missing.
    n_observed: float  # Steps that are not missing, times their weights.
    heaviest: float  # The largest weight.
    n_unlabelled: int  # Steps whose state is not known exactly.
    has_labels: bool
    first_labelled: dict[int, int]  # For each state that has labels, the first step with one.


@dataclass(frozen=True)
class Shard(Encoded):
    """Encoded sequences, with any weights for them.

    Attributes:
        table: for a model with covariates, the columns as they were given, to simulate from.
    """

    weights: Floats | None = None
    table: NDArray[Any] | None = None

    @classmethod
    def read(cls, model: HMM, _: int, examples: Examples) -> Shard:
        encoded = model.encode(examples.x, examples.labels)
        weights = read_weights(examples.weights, len(encoded.data), encoded.data.ids)
        shard = cls(**vars(encoded), weights=weights, table=_columns_read(model, examples.x))
        # A sequence with no weight is left out, since it may be impossible.
        return shard if weights is None or weights.all() else shard._take(np.flatnonzero(weights))

    @classmethod
    def joined(cls, shards: Sequence[Shard], n_states: int) -> Shard:
        lengths = np.concatenate([each.data.lengths for each in shards])
        values = np.concatenate([each.data.values for each in shards])
        labels = weights = None
        if any(each.labels is not None for each in shards):
            labels = Labels.joined(
                [each.labels or Labels.unknown(len(each.data.values), n_states) for each in shards]
            )
        if any(each.weights is not None for each in shards):
            weights = np.concatenate([each.weights_or_ones() for each in shards])
        covariates = {
            name: np.concatenate([each.covariates[name] for each in shards])
            for name in shards[0].covariates
        }
        data = Sequences.from_offsets(values, np.cumulative_sum(lengths, include_initial=True))
        tables = [each.table for each in shards if each.table is not None]
        table = np.asarray(Sequences(tables).values) if tables else None
        return cls(data, labels, covariates, weights=weights, table=table)

    def rows(
        self, steps: slice | Integers, offsets: ArrayLike, ids: Sequence[Any] | None = None
    ) -> Self:
        shard = super().rows(steps, offsets, ids)
        return shard if self.table is None else replace(shard, table=self.table[steps])

    @property
    def n_bytes(self) -> int:
        arrays = self.data.values, self.table, *self.covariates.values()
        return sum(each.nbytes for each in arrays if each is not None)

    def copy(self) -> Shard:
        """One that shares no array with the data as it was given."""
        data, labels = self.data, self.labels
        return replace(
            self,
            data=Sequences.from_offsets(data.values.copy("K"), data.offsets.copy(), data.ids),
            labels=None if labels is None else Labels(labels.codes.copy(), labels.sets),
            covariates={name: each.copy("K") for name, each in self.covariates.items()},
            table=None if self.table is None else self.table.copy(),
        )

    def known_states(self, n_states: int) -> Integers:
        """Each step's state if a label gives it, and K if not."""
        if self.labels is None:
            return np.full(len(self.data.values), n_states)
        return np.minimum(self.labels.codes, n_states)

    def weights_or_ones(self) -> Floats:
        return np.ones(len(self.data)) if self.weights is None else self.weights

    def summary(self, emissions: Emissions) -> Summary:
        n_steps, weights = len(self.data.values), self.weights_or_ones()
        missing = emissions.missing_steps(self.data.values)
        observed = self.data.lengths - np.diff(missing.searchsorted(self.data.offsets))
        n_observed, heaviest = float((weights * observed).sum()), float(weights.max(initial=0))
        sizes = n_steps, int(np.count_nonzero(self.data.lengths)), n_steps - len(missing)
        if self.labels is None:
            return Summary(*sizes, n_observed, heaviest, n_steps, False, {})
        known = np.flatnonzero(self.labels.codes < emissions.n_states)
        states, firsts = np.unique(self.labels.codes[known], return_index=True)
        first_labelled = dict(zip(states.tolist(), known[firsts].tolist(), strict=True))
        has_labels = bool((self.labels.codes != emissions.n_states).any())
        n_unlabelled = n_steps - len(known)
        return Summary(*sizes, n_observed, heaviest, n_unlabelled, has_labels, first_labelled)

    def excerpt(self, steps: Integers) -> Shard:
        """Some steps, in ascending order. A sequence ends wherever steps are left out."""
        owners = self.data.offsets.searchsorted(steps, side="right") - 1
        is_first = (np.diff(steps, prepend=-2) > 1) | (np.diff(owners, prepend=-1) > 0)
        offsets = np.append(np.flatnonzero(is_first), len(steps))
        weights = None if self.weights is None else self.weights[owners[is_first]]
        return replace(self.rows(steps, offsets), weights=weights, is_many=True)

    def in_canonical_order(self) -> Shard:
        """The same sequences, sorted by content, so that the order they came in has no effect."""
        if len(self.data) < 2:
            return self
        offsets, labels = (
            self.data.offsets,
            self.known_states(self.labels.n_states if self.labels else 0),
        )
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
        weights = None if self.weights is None else self.weights[sequences]
        return replace(self.rows(steps, offsets, names), weights=weights)

    def gather(self, requests: Sequence[tuple[HMM, Wanted]]) -> list[Expected]:
        """The E step for each of some models."""

        def expect(request: tuple[HMM, Wanted]) -> Expected:
            return e_step(request[0], self, self.weights, request[1])

        size = len(self.data.values) * requests[0][0].n_states
        if _WORTH_THREADS < size < _WORTH_SPLITTING:
            return parallel_map(expect, requests)
        return list(map(expect, requests))


def _columns_read(model: HMM, x: Any) -> NDArray[Any] | None:
    """The observations and covariates in one table, if the model has any covariates."""
    if not (model.reads or has_any_formula(model.emissions)):
        return None
    found = names_of_columns(x)
    variables = variables_of(model.emissions, model.columns, found)
    observed = [name for each in variables for name in each.columns]
    if found is None:  # Data without names is the observations, in order.
        return from_columns(dict(zip(observed, encode_numbers(flat(x)).T, strict=True)))
    table: NDArray[Any] = table_with(x, [*observed, *model.reads]).values
    return table


def _ranks(values: NDArray[Any]) -> Integers:
    """T×D: each value's place among the distinct ones, which is the same in any units."""
    if values.dtype.names:
        return np.hstack([_ranks(values[name]) for name in values.dtype.names])
    return np.unique(values, return_inverse=True)[1].reshape(len(values), -1)
