"""The ways out of each state, to another state or to the end, as rows that each sum to 1."""

from typing import Any

import numpy as np

from hmmx.arrays import Booleans, Floats, Integers
from hmmx.parameters.reading import is_sparse


class DenseExits:
    """The transitions, with `end` as one more column if there is one."""

    def __init__(self, has_end: bool) -> None:
        self.has_end = has_end

    def join(self, transitions: Any, end: Any) -> Floats:
        """Anything shaped like the transitions and the end: counts, masks or probabilities."""
        rows: Floats = transitions.toarray() if is_sparse(transitions) else transitions
        return np.column_stack([rows, end]) if self.has_end else rows

    def split(self, exits: Floats) -> tuple[Any, Floats | None]:
        return (exits[:, :-1].copy(), exits[:, -1].copy()) if self.has_end else (exits, None)

    def row_sums(self, exits: Floats) -> Floats:
        """In a form that broadcasts against the exits."""
        sums: Floats = np.add.reduce(exits, axis=1, keepdims=True)
        return sums

    def by_state(self, exits: Floats | Booleans) -> Floats:
        sums: Floats = exits.sum(axis=1)
        return sums


class SparseExits(DenseExits):
    """One flat array, of the starting model's edges and then its ends. Nothing is K×K."""

    def __init__(self, transitions: Any, has_end: bool) -> None:
        super().__init__(has_end)
        self._pattern, self._edges = transitions, transitions.tocoo().coords
        self._n_states = transitions.shape[0]
        self._rows: Integers = np.append(self._edges[0], np.arange(self._n_states * has_end))

    def join(self, transitions: Any, end: Any) -> Floats:
        values: Floats = transitions[self._edges] if self._pattern.nnz else np.zeros(0)
        return np.append(values, end) if self.has_end else values

    def split(self, exits: Floats) -> tuple[Any, Floats | None]:
        pattern = self._pattern
        layout = exits[: pattern.nnz], pattern.indices, pattern.indptr
        end = exits[pattern.nnz :] if self.has_end else None
        return type(pattern)(layout, shape=pattern.shape, copy=True), end

    def row_sums(self, exits: Floats) -> Floats:
        return self.by_state(exits)[self._rows]

    def by_state(self, exits: Floats | Booleans) -> Floats:
        return np.bincount(self._rows, exits, self._n_states).astype(float)


def exits_of(transitions: Any, end: Floats | None) -> DenseExits:
    if is_sparse(transitions):
        return SparseExits(transitions, end is not None)
    return DenseExits(end is not None)
