"""From tables with a column for each of many states, to tables for the few that own them."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from hmmx import engine
from hmmx.arrays import Floats, Integers

_MOST_MULTIPLIED = 32  # For more owners, a product with a matrix of mostly zeros is too slow.


class Projection:
    """State j belongs to owners[j], which is one of `n_owners`. Tables have states last."""

    def __init__(self, owners: Integers, n_owners: int) -> None:
        self.owners, self.n_owners = owners, n_owners

    def then(self, other: Projection) -> Projection:
        return Projection(other.owners[self.owners], other.n_owners)

    def paths(self, paths: Integers) -> Integers:
        return self.owners.astype(np.int32)[paths]

    def sums(self, table: Floats) -> Floats:
        if self.n_owners <= _MOST_MULTIPLIED:
            return table @ self._members
        return self.reduced(np.add, table, 0.0)

    def log_sums(self, logs: Floats) -> Floats:
        largest = self.reduced(np.maximum, logs, -np.inf)
        shifts = np.where(largest > -np.inf, largest, 0)
        with np.errstate(divide="ignore", under="ignore"):
            return shifts + np.log(self.sums(np.exp(logs - shifts[..., self.owners])))

    def reduced(self, operation: np.ufunc, table: Floats, if_none: float) -> Floats:
        order, present, firsts = self._sorted
        result = np.full((*table.shape[:-1], self.n_owners), if_none)
        result[..., present] = operation.reduceat(table[..., order], firsts, axis=-1)
        return result

    def pairs(self, moves: Floats, edges: engine.Edges) -> Floats:
        """A square table of owners, for each K×K matrix or each row with a number for each edge."""
        if moves.ndim == 3:
            return self.sums(self.sums(moves).mT).mT
        size = self.n_owners
        cells = self.owners[edges.sources] * size + self.owners[edges.targets]
        return Projection(cells, size**2).sums(moves).reshape(len(moves), size, size)

    @property
    def first_members(self) -> Integers:
        order, _, firsts = self._sorted
        return order[firsts]

    @cached_property
    def _members(self) -> Floats:
        return np.eye(self.n_owners)[self.owners]

    @cached_property
    def _sorted(self) -> tuple[Integers, Integers, Integers]:
        order = self.owners.argsort(kind="stable")
        return order, *np.unique(self.owners[order], return_index=True)
