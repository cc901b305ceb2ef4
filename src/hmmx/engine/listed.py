"""One matrix of transitions, given as a list of edges and their log weights."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.engine.constant import Constant
from hmmx.engine.edges import Edges

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Listed(Constant):
    """For a large chain with few moves, some of which may be too unlikely for a float.

    The counts that `forward_backward` finds for it are a number for each edge.

    Args:
        logs: a finite log weight for each edge.
        memory: roughly how many steps the chain takes to forget where it began.
    """

    def __init__(self, edges: Edges, logs: Floats, memory: int) -> None:
        self.n_states, self.given_logs, self._steps = edges.n_states, logs, {}
        self._entries, self._logs = (edges, np.exp(logs)), logs[np.newaxis]
        self.n_edges, self.memory = len(edges), memory
        self.least = 0.0

    @cached_property
    def matrix(self) -> "csr_array[np.float64]":  # type: ignore[override]
        from scipy.sparse import csr_array

        places = self.edges.sources, self.edges.targets
        return csr_array((self.probabilities, places), shape=(self.n_states,) * 2)

    def carry(self, log_beliefs: Floats, steps: Integers) -> Floats:
        return self.edges.log_sums_into(log_beliefs, self._logs)

    def is_dense(self, width: int) -> bool:
        return False

    def matrix_of(self, values: Floats) -> Floats:
        return values
