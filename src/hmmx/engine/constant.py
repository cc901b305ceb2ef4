"""Transitions that are one matrix: its structure, its cost, and its layouts for the kernels."""

import math
from functools import cached_property
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.engine.edges import Edges
from hmmx.engine.kernels.arithmetic import Arithmetic, Best, Scaled, Wide, example_of
from hmmx.engine.kernels.steps import Dense, Sparse, Step
from hmmx.engine.memory import aligned_empty
from hmmx.engine.moves import Moves, log_of
from hmmx.engine.simd.lanes import TILE, VECTOR_WIDTH

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SPARSE_COST = 2.5  # The time of a weight in `Sparse`, where one in `Dense` takes 1.
_LEAST_NORMAL = 2.0**-1022
_PROBE_STEPS = 6
_FORGOTTEN = 1e-20  # Far below rounding, since some stretches of data are forgotten more slowly.


class Constant(Moves):
    """A matrix of transition probabilities, and whatever is worth working out from it once."""

    is_constant = True
    cells_per_step = 0

    def __init__(self, matrix: "Floats | csr_array[np.float64]") -> None:
        self.matrix = matrix
        self.n_states = matrix.shape[0]
        self.given_logs: Floats | None = None  # Kept if `matrix` may have lost some to underflow.
        self._steps: dict[tuple[Arithmetic, int, bool], Step] = {}

    @classmethod
    def from_logs(cls, logs: Floats) -> tuple["Constant", float]:
        """For any K×K log weights. Also returns the log of a factor that was taken out of them."""
        log_factor = float(logs.max())
        if log_factor > -np.inf:
            log_factor += math.log(np.exp(logs - log_factor).sum(axis=1).max())
        if log_factor == -np.inf or abs(log_factor) < 1e-12:  # Probabilities stay as they are.
            log_factor = 0.0
        logs = logs - log_factor
        moves = cls(np.exp(logs))
        if moves.least < _LEAST_NORMAL:
            moves.given_logs = logs
        return moves, log_factor

    @cached_property
    def edges(self) -> Edges:
        """The transitions that are not zero, in order of source and then of target."""
        return self._entries[0]

    @property
    def probabilities(self) -> Floats:
        """Of each edge."""
        return self._entries[1]

    @cached_property
    def _entries(self) -> tuple[Edges, Floats]:
        if isinstance(self.matrix, np.ndarray):
            allowed = self.matrix if self.given_logs is None else self.given_logs > -np.inf
            sources, targets = np.divmod(np.flatnonzero(allowed), self.n_states)
            return Edges(self.n_states, sources, targets), self.matrix[sources, targets]
        ordered = self.matrix.sorted_indices().tocoo()
        ordered.eliminate_zeros()
        return Edges(self.n_states, ordered.row, ordered.col), np.array(ordered.data, np.float64)

    @cached_property
    def n_edges(self) -> int:
        if isinstance(self.matrix, np.ndarray) and self.least > 0:
            return self.matrix.size
        return len(self.edges)

    @cached_property
    def cost(self) -> int:
        return 60 + 12 * self.n_states + self.n_edges

    @cached_property
    def cost_alone(self) -> int:
        """On a single lane, only a dense step can use vectors."""
        of_weights = 2 * self.n_states**2 if self.is_dense(1) else 20 * self.n_edges
        return 700 + 50 * self.n_states + of_weights

    @cached_property
    def least(self) -> float:
        return float(self.matrix.min())

    @cached_property
    def least_positive(self) -> float:
        return self.least or float(self.probabilities.min(initial=1.0))

    @cached_property
    def memory(self) -> int:
        """Roughly how many steps the chain takes to forget where it began, with no data to help."""
        probe = np.sin(np.arange(1.0, self.n_states + 1) ** 2)
        spreads = []
        for _ in range(_PROBE_STEPS):
            probe = self.matrix @ probe
            spreads.append(float(probe.max() - probe.min()))
        if min(spreads) < 1e-14:
            return 2 * _PROBE_STEPS
        decay = math.log(spreads[-1] / spreads[0]) / (_PROBE_STEPS - 1)
        return math.ceil(math.log(_FORGOTTEN) / min(decay, -1e-9))

    def window(self, start: int, stop: int, offsets: Integers) -> "Constant":
        return self

    def logs(self, start: int, stop: int) -> Floats:
        return self._logs

    @cached_property
    def _logs(self) -> Floats:
        if self.given_logs is None:
            return np.log(self.probabilities)[np.newaxis]
        return self.given_logs[np.newaxis, self.edges.sources, self.edges.targets]

    def log_matrix(self) -> Floats:
        """For a dense matrix only."""
        assert isinstance(self.matrix, np.ndarray)
        return log_of(self.matrix) if self.given_logs is None else self.given_logs

    def edge_planes(self, arithmetic: Arithmetic) -> Floats:
        """Each edge's weight, as the memory of a column."""
        if self.given_logs is None or arithmetic is Scaled:
            return arithmetic.planes(self.probabilities)
        return _exact(arithmetic).planes_from_logs(self._logs[0])

    def _logs_between(self, sources: Integers, targets: Integers, start: int) -> Floats:
        if isinstance(self.matrix, np.ndarray) and self.given_logs is None:
            return log_of(self.matrix[sources, targets])
        return super()._logs_between(sources, targets, start)

    def carry(self, log_beliefs: Floats, steps: Integers) -> Floats:
        return log_of(np.asarray(np.exp(log_beliefs) @ self.matrix, np.float64))

    def times_edges(self, factors: Floats) -> Floats:
        """Each edge's probability times its entry in a states × states array."""
        if isinstance(self.matrix, np.ndarray) and self.least > 0:
            return (self.matrix * factors).ravel()
        return self.probabilities * factors[self.edges.sources, self.edges.targets]

    def matrix_of(self, values: Floats) -> "Floats | csr_array[np.float64]":
        """A matrix of this kind, with a value for each edge. Dense ones may be many at once."""
        if not isinstance(self.matrix, np.ndarray):
            places = self.edges.sources, self.edges.targets
            return type(self.matrix)((values, places), shape=self.matrix.shape)
        shape = values.shape[:-1] + self.matrix.shape
        if self.least > 0:
            return values.reshape(shape)
        matrix = np.zeros(shape)
        matrix[..., self.edges.sources, self.edges.targets] = values
        return matrix

    def is_dense(self, width: int) -> bool:
        """Whether a step on so many lanes is quicker with the zeros left in."""
        n_sums = TILE * math.ceil(self.n_states / (TILE * _across(width)))
        return self.n_states * n_sums <= _SPARSE_COST * self.n_edges

    def step(self, arithmetic: Arithmetic, width: int, is_backward: bool) -> Step:
        key = (arithmetic, width, is_backward)
        if key not in self._steps:
            lay_out = self._dense if self.is_dense(width) else self._sparse
            self._steps[key] = lay_out(*key)
        return self._steps[key]

    def _dense(self, arithmetic: Arithmetic, width: int, is_backward: bool) -> Dense:
        matrix = self.matrix if isinstance(self.matrix, np.ndarray) else self.matrix.toarray()
        across = _across(width)
        n_tiles, n_singles = divmod(math.ceil(self.n_states / across), TILE)
        if n_singles > TILE // 2:  # A tile that is not full is then the quicker.
            n_tiles, n_singles = n_tiles + 1, 0
        bounds = [0, *accumulate([across] * n_singles + [TILE * across] * n_tiles)]
        in_logs = self.given_logs is not None and arithmetic is not Scaled
        given = self.log_matrix() if in_logs else matrix
        padded = np.full((self.n_states, bounds[-1]), -np.inf if in_logs else 0.0)
        padded[:, : self.n_states] = given.T if is_backward else given
        planes = (_exact(arithmetic).planes_from_logs if in_logs else arithmetic.planes)(padded)
        blocks = [planes[..., a:b].reshape(len(planes), -1) for a, b in pairwise(bounds)]
        weights = np.concatenate(blocks, axis=1, out=aligned_empty(len(planes), padded.size))
        likes = example_of(arithmetic, across), example_of(arithmetic, max(width, across))
        return Dense(weights, n_singles, n_tiles, *likes, self.least, self.least_positive)

    def _sparse(self, arithmetic: Arithmetic, width: int, is_backward: bool) -> Sparse:
        bounds, sources, edges = self.edges.outgoing if is_backward else self.edges.incoming
        weights, like = self.edge_planes(arithmetic).take(edges, axis=1), example_of(arithmetic, 1)
        return Sparse(weights, sources, bounds, like, self.least, self.least_positive)


def _exact(arithmetic: Arithmetic) -> type[Wide] | type[Best]:
    return Best if arithmetic is Best else Wide


def _across(width: int) -> int:
    """How many target states share a vector: the vectors are free for that with one lane only."""
    return VECTOR_WIDTH if width == 1 else 1
