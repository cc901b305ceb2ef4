"""Transitions that are one matrix: its structure, its cost, and its layouts for the kernels."""

import math
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.engine.edges import Edges
from hmmx.engine.kernels.arithmetic import Arithmetic, Best, Scaled, Wide, example_of
from hmmx.engine.kernels.steps import Dense, Sparse, Step
from hmmx.engine.kernels.viterbi import DenseOrigins, EdgeOrigins, Origins
from hmmx.engine.memory import aligned_empty, read_only
from hmmx.engine.moves import Moves, log_of
from hmmx.engine.simd.lanes import N_LANES, TILE, VECTOR_WIDTH

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SPARSE_COST = 2.5  # The time of a weight in `Sparse`, where one in `Dense` takes 1.
_LEAST_NORMAL = 2.0**-1022
_FEW_STATES = 6  # With no more, zeros cost too little to be worth compiling a kernel for.
_SMALL_MATRIX = 32  # With no more states, laying out a matrix costs more calls than copying.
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

    @property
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
        probes: list[Any] = [_probe(self.n_states)]
        for _ in range(_PROBE_STEPS):
            probes.append(self.matrix @ probes[-1])
        table = np.array(probes[1:])
        spreads = (table.max(axis=1) - table.min(axis=1)).tolist()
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
        n_states = self.n_states
        n_sums = TILE * math.ceil(n_states / (TILE * _across(width)))
        return n_states <= _FEW_STATES or n_states * n_sums <= _SPARSE_COST * self.n_edges

    def step(self, arithmetic: Arithmetic, width: int, is_backward: bool) -> Step:
        key = (arithmetic, width, is_backward)
        if key not in self._steps:
            lay_out = self._dense if self.is_dense(width) else self._sparse
            self._steps[key] = lay_out(*key)
        return self._steps[key]

    def origins(self) -> Origins:
        return self._origins

    @cached_property
    def _origins(self) -> Origins:
        if self.is_dense(N_LANES):
            return DenseOrigins(self.whole_planes(Best)[0].T.copy())
        no_rows = np.zeros(0, np.int64)
        return EdgeOrigins(read_only(self._logs), True, np.zeros(1), no_rows, *self.edges.incoming)

    def whole_planes(self, arithmetic: Arithmetic) -> Floats:
        """Every weight, zeros too: planes × sources × targets."""
        if self.given_logs is not None and arithmetic is not Scaled:
            return _exact(arithmetic).planes_from_logs(self.given_logs)
        matrix = self.matrix
        return arithmetic.planes(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())

    def _dense(self, arithmetic: Arithmetic, width: int, is_backward: bool) -> Dense:
        across, planes = _across(width), self.whole_planes(arithmetic)
        if self.n_states <= _SMALL_MATRIX:
            weights = planes.reshape(len(planes), -1).take(
                _places_in_tiles(self.n_states, across, is_backward), axis=1
            )
        else:
            weights = _in_tiles(planes.mT if is_backward else planes, across)
        likes = example_of(arithmetic, across), example_of(arithmetic, max(width, across))
        return Dense(
            weights, *_count_tiles(self.n_states, across), *likes, self.least, self.least_positive
        )

    def _sparse(self, arithmetic: Arithmetic, width: int, is_backward: bool) -> Sparse:
        bounds, sources, edges = self.edges.outgoing if is_backward else self.edges.incoming
        weights, like = self.edge_planes(arithmetic).take(edges, axis=1), example_of(arithmetic, 1)
        return Sparse(weights, sources, bounds, like, self.least, self.least_positive)


@lru_cache(maxsize=256)
def _count_tiles(n_states: int, across: int) -> tuple[int, int]:
    """How many sums a `Dense` step takes singly, and how many tiles of them."""
    n_tiles, n_singles = divmod(math.ceil(n_states / across), TILE)
    # With more than half a tile left over, one that is not full is the quicker.
    return (0, n_tiles + 1) if n_singles > TILE // 2 else (n_singles, n_tiles)


def _in_tiles(planes: Floats, across: int) -> Floats:
    """Matrices in the order of `Dense.weights`. Nothing reads the sums past the last state."""
    n_planes, n_states, _ = planes.shape
    n_singles, n_tiles = _count_tiles(n_states, across)
    bounds = [0, *accumulate([across] * n_singles + [TILE * across] * n_tiles)]
    padded = np.zeros((n_planes, n_states, bounds[-1]))
    padded[..., :n_states] = planes
    blocks = [padded[..., a:b].reshape(n_planes, -1) for a, b in pairwise(bounds)]
    return np.concatenate(blocks, axis=1, out=aligned_empty(n_planes, padded[0].size))


@lru_cache(maxsize=32)
def _places_in_tiles(n_states: int, across: int, is_backward: bool) -> Integers:
    places = np.arange(float(n_states**2)).reshape(1, n_states, n_states)
    return _in_tiles(places.mT if is_backward else places, across).ravel().astype(np.intp)


@lru_cache(maxsize=4)
def _probe(n_states: int) -> Floats:
    """Numbers with no pattern, whose spread shrinks as a chain forgets."""
    return np.sin(np.arange(1.0, n_states + 1) ** 2)


def _exact(arithmetic: Arithmetic) -> type[Wide] | type[Best]:
    return Best if arithmetic is Best else Wide


def _across(width: int) -> int:
    """How many target states share a vector: the vectors are free for that with one lane only."""
    return VECTOR_WIDTH if width == 1 else 1
