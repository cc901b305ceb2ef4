"""The moves that a chain allows, as a list of edges and grouped by state."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from hmmx.arrays import Floats, Integers


class Adjacency(NamedTuple):
    """Edges grouped by the state at one end. Those of state j are bounds[j] to bounds[j + 1]."""

    bounds: Integers
    neighbours: Integers  # The state at the other end, ascending within each group.
    edges: Integers  # The edge's number, which is where its weight is found.


class Edges:
    """Distinct moves, in any order: edge e leads from sources[e] to targets[e]."""

    def __init__(self, n_states: int, sources: Integers, targets: Integers) -> None:
        self.n_states = n_states
        self.sources: Integers = np.array(sources, np.int64)
        self.targets: Integers = np.array(targets, np.int64)

    def __len__(self) -> int:
        return len(self.sources)

    @cached_property
    def outgoing(self) -> Adjacency:
        return self._grouped(self.sources, self.targets)

    @cached_property
    def incoming(self) -> Adjacency:
        return self._grouped(self.targets, self.sources)

    @cached_property
    def is_one_way(self) -> bool:
        """Whether no state can be returned to once left, as in a left-to-right model."""
        moves = self.targets - self.sources
        return bool(moves.min(initial=0) >= 0 or moves.max(initial=0) <= 0)

    def log_sums_into(self, log_beliefs: Floats, log_weights: Floats) -> Floats:
        """Rows of log beliefs after one move, whose log weights have a column for each edge."""
        bounds, sources, edges = self.incoming
        sums, reached = np.full(log_beliefs.shape, -np.inf), np.flatnonzero(np.diff(bounds))
        terms = log_beliefs[:, sources] + log_weights[:, edges]
        sums[:, reached] = np.logaddexp.reduceat(terms, bounds[reached], axis=1)
        return sums

    def numbers(self, sources: Integers, targets: Integers) -> Integers:
        """The number of the edge for each of these moves, or -1 where there is none."""
        cells, numbers = self._by_cell
        wanted = sources.astype(np.int64) * self.n_states + targets
        places = cells.searchsorted(wanted)
        return np.where(cells[places] == wanted, numbers[places], -1)

    @cached_property
    def _by_cell(self) -> tuple[Integers, Integers]:
        """The edges' places in a flattened matrix, ascending, and then one past all of them."""
        order = self.outgoing.edges
        cells = (self.sources * self.n_states + self.targets)[order]
        return np.append(cells, self.n_states**2), np.append(order, -1)

    def _grouped(self, owners: Integers, neighbours: Integers) -> Adjacency:
        order = np.argsort(owners * self.n_states + neighbours, kind="stable")
        bounds = owners[order].searchsorted(np.arange(self.n_states + 1))
        return Adjacency(bounds, neighbours[order], order)


@lru_cache(maxsize=4)
def all_edges(n_states: int) -> Edges:
    """Every move, in the order of a flattened matrix."""
    return Edges(n_states, *np.divmod(np.arange(n_states**2), n_states))
