"""A matrix of transitions: its structure, what it costs, and its layouts for the kernels."""

import math
from functools import cached_property
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.engine.kernels.arithmetic import Arithmetic, example_of
from hmmx.engine.kernels.lanes import TILE, VECTOR_WIDTH
from hmmx.engine.kernels.steps import Dense, Sparse, Step
from hmmx.engine.memory import aligned_empty

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SPARSE_COST = 2.5  # The time of a weight in `Sparse`, where one in `Dense` takes 1.
_PROBE_STEPS = 6
_FORGOTTEN = 1e-20  # Far below rounding, since some stretches of data are forgotten more slowly.


class Edges(NamedTuple):
    """The transitions that are not zero, in order of source and then of target."""

    sources: Integers
    targets: Integers
    probabilities: Floats

    def by_target(self, n_states: int) -> tuple[Integers, Integers, Integers, Floats]:
        """`bounds`, then the three arrays reordered: into j are bounds[j] to bounds[j + 1]."""
        order = np.argsort(self.targets, kind="stable")
        bounds = np.searchsorted(self.targets[order], np.arange(n_states + 1))
        return bounds, self.sources[order], self.targets[order], self.probabilities[order]


class Transitions:
    """A matrix of transition probabilities, and whatever is worth working out from it once."""

    def __init__(self, matrix: "Floats | csr_array[np.float64]") -> None:
        self.matrix = matrix
        self.n_states: int = matrix.shape[0]
        self._steps: dict[tuple[Arithmetic, int, bool], Step] = {}

    @cached_property
    def edges(self) -> Edges:
        if isinstance(self.matrix, np.ndarray):
            sources, targets = np.divmod(np.flatnonzero(self.matrix), self.n_states)
            return Edges(sources, targets, self.matrix[sources, targets])
        ordered = self.matrix.sorted_indices().tocoo()
        ordered.eliminate_zeros()
        return Edges(ordered.row.astype(np.int64), ordered.col.astype(np.int64), ordered.data)

    @cached_property
    def n_edges(self) -> int:
        if isinstance(self.matrix, np.ndarray) and self.least > 0:
            return self.matrix.size
        return len(self.edges.sources)

    @cached_property
    def cost(self) -> int:
        """The time of one step of one lane among many, counted in multiply-adds."""
        return 60 + 12 * self.n_states + self.n_edges

    @cached_property
    def cost_alone(self) -> int:
        """The time of one step on a single lane, where only a dense step can use vectors."""
        of_weights = 2 * self.n_states**2 if self.is_dense(1) else 20 * self.n_edges
        return 700 + 50 * self.n_states + of_weights

    @cached_property
    def least(self) -> float:
        return float(self.matrix.min())

    @cached_property
    def least_positive(self) -> float:
        return self.least or float(self.edges.probabilities.min(initial=1.0))

    @cached_property
    def is_one_way(self) -> bool:
        """Whether no state can be returned to once left, as in a left-to-right model."""
        if self.least > 0:
            return False
        moves = self.edges.targets - self.edges.sources
        return bool(moves.min(initial=0) >= 0 or moves.max(initial=0) <= 0)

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

    def times_edges(self, factors: Floats) -> Floats:
        """Each edge's probability times its entry in a states × states array."""
        if isinstance(self.matrix, np.ndarray) and self.least > 0:
            return (self.matrix * factors).ravel()
        sources, targets, probabilities = self.edges
        return probabilities * factors[sources, targets]

    def matrix_of(self, values: Floats) -> "Floats | csr_array[np.float64]":
        """A matrix of the same kind as this one, with a value for each edge."""
        if not isinstance(self.matrix, np.ndarray):
            return type(self.matrix)((values, self.edges[:2]), shape=self.matrix.shape)
        if self.least > 0:
            return values.reshape(self.matrix.shape)
        matrix = np.zeros(self.matrix.shape)
        matrix[self.edges[:2]] = values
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
        padded = np.zeros((self.n_states, bounds[-1]))
        padded[:, : self.n_states] = matrix.T if is_backward else matrix
        planes = arithmetic.planes(padded)
        blocks = [planes[..., a:b].reshape(len(planes), -1) for a, b in pairwise(bounds)]
        weights = np.concatenate(blocks, axis=1, out=aligned_empty(len(planes), padded.size))
        likes = example_of(arithmetic, across), example_of(arithmetic, max(width, across))
        return Dense(weights, n_singles, n_tiles, *likes, self.least, self.least_positive)

    def _sparse(self, arithmetic: Arithmetic, width: int, is_backward: bool) -> Sparse:
        edges = self.edges
        if is_backward:
            edges = edges._replace(sources=edges.targets, targets=edges.sources)
        bounds, sources, _, probabilities = edges.by_target(self.n_states)
        weights, like = arithmetic.planes(probabilities), example_of(arithmetic, 1)
        return Sparse(weights, sources, bounds, like, self.least, self.least_positive)


def _across(width: int) -> int:
    """How many target states share a vector: the vectors are free for that with one lane only."""
    return VECTOR_WIDTH if width == 1 else 1
