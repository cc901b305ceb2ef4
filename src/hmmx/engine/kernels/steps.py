"""The transition step, predicted[j] = Σᵢ joint[i] × weight(i → j), for two layouts of weights."""

from typing import NamedTuple, TypeAlias

from hmmx.arrays import Floats, Integers
from hmmx.engine.compiler import with_inlined_methods
from hmmx.engine.kernels.arithmetic import Number
from hmmx.engine.kernels.columns import Column, column_of
from hmmx.engine.kernels.hints import keep_rolled
from hmmx.engine.kernels.lanes import TILE


@with_inlined_methods
class Dense(NamedTuple):
    """Every weight, ordered by target state, alone or in a tile of them, and then by source state.

    With many lanes, a weight is one number and serves them all: a matrix product. With one lane
    the vectors run across target states instead, so a weight and a sum are several numbers.
    """

    weights: Floats
    n_singles: int
    n_tiles: int
    weight_like: Number
    sum_like: Number
    least: float
    least_positive: float

    def propagate(self, n_states: int, joint: Column, predicted: Column) -> None:
        zero = self.sum_like.zero()
        sums = column_of(zero, predicted)
        weights = column_of(self.weight_like.zero(), self.weights)
        for _ in range(self.n_singles):
            first = zero
            for i in range(n_states):
                keep_rolled()
                first = first.plus(joint[i].times(weights[i]))
            sums[0] = first
            sums, weights = sums + 1, weights + n_states
        for _ in range(self.n_tiles):
            first = second = third = fourth = zero
            for i in range(n_states):
                keep_rolled()
                source = joint[i]
                first = first.plus(source.times(weights[0]))
                second = second.plus(source.times(weights[1]))
                third = third.plus(source.times(weights[2]))
                fourth = fourth.plus(source.times(weights[3]))
                weights = weights + TILE
            sums[0], sums[1], sums[2], sums[3] = first, second, third, fourth
            sums = sums + TILE


@with_inlined_methods
class Sparse(NamedTuple):
    """The weights that are not zero. Those into state j run from bounds[j] to bounds[j + 1]."""

    weights: Floats
    sources: Integers
    bounds: Integers
    weight_like: Number
    least: float
    least_positive: float

    def propagate(self, n_states: int, joint: Column, predicted: Column) -> None:
        weights = column_of(self.weight_like, self.weights)
        edge = 0
        for j in range(n_states):
            total = joint[0].zero()
            while edge < self.bounds[j + 1]:
                total = total.plus(joint[self.sources[edge]].times(weights[edge]))
                edge += 1
            predicted[j] = total


Step: TypeAlias = Dense | Sparse
