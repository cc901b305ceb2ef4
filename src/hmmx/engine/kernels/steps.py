"""The transition step, predicted[j] = Σᵢ joint[i] × weight(i → j), for three layouts of weights.

`propagate` takes the move into each lane's position, and returns a bound below those weights that
are not truly zero. `log_factor` is the log of a common factor that was taken out of them.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.engine.kernels.arithmetic import Number
from hmmx.engine.kernels.elementary import exp
from hmmx.engine.kernels.emitters import count_tiles, for_each_of_tile
from hmmx.engine.simd.columns import Column, column_of, gather, take, tiles_of
from hmmx.engine.simd.compiler import inlined, kernel, with_inlined_methods
from hmmx.engine.simd.hints import keep_rolled
from hmmx.engine.simd.lanes import TILE, Lanes, any_lane, choose, maximum, minimum, where

NO_MOVE = -1  # In place of a matrix's row, at the first step of a sequence.

# A matrix whose greatest log weight is in this range is used as it is.
_LOWEST_TAME, _HIGHEST_TAME = -40.0, 8.0
_LEAST_TAME, _GREATEST_TAME = math.exp(_LOWEST_TAME + 1), math.exp(_HIGHEST_TAME - 1)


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

    def log_factor(self, positions: Lanes) -> Lanes:
        return -0.0  # Adding this changes no float, so it compiles to nothing.

    def propagate(self, n_states: int, joint: Column, predicted: Column, positions: Lanes) -> Lanes:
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
        return self.least_positive


@with_inlined_methods
class Sparse(NamedTuple):
    """The weights that are not zero. Those into state j run from bounds[j] to bounds[j + 1]."""

    weights: Floats
    sources: Integers
    bounds: Integers
    weight_like: Number
    least: float
    least_positive: float

    def log_factor(self, positions: Lanes) -> Lanes:
        return -0.0  # Adding this changes no float, so it compiles to nothing.

    def propagate(self, n_states: int, joint: Column, predicted: Column, positions: Lanes) -> Lanes:
        weights = column_of(self.weight_like, self.weights)
        edge = 0
        for j in range(n_states):
            total = joint[0].zero()
            while edge < self.bounds[j + 1]:
                total = total.plus(joint[self.sources[edge]].times(weights[edge]))
                edge += 1
            predicted[j] = total
        return self.least_positive


class Matrices(NamedTuple):
    """A table with a row for each matrix and a column for each edge."""

    table: Floats
    holds_logs: bool
    log_factors: Floats  # To take out of each row, so that its weights fit floats.
    least_positives: Floats  # Of each row, after that; 0 if a weight is then too small for a float.


@with_inlined_methods
class Changing(NamedTuple):
    """A matrix for each position, so each lane has weights of its own. The edges are fixed."""

    matrices: Matrices
    rows: Integers  # The matrix of the move into each position.
    bounds: Integers  # These three are an `Adjacency`.
    neighbours: Integers
    edges: Integers
    source_stride: int  # In a whole matrix, these two find a weight. Otherwise they are 0.
    target_stride: int
    memory: Floats  # For a column with a number for each edge.
    least: float  # Always 0, so that every step is scaled: the weights may sum to more than 1.

    def log_factor(self, positions: Lanes) -> Lanes:
        rows = take(self.rows, positions)
        return where(rows == NO_MOVE, 0.0, take(self.matrices.log_factors, maximum(rows, 0)))

    def load(self, like: Number, rows: Lanes) -> Column:
        """Each lane's matrix, as numbers like this one."""
        weights = column_of(like, self.memory)
        gather(weights, self.matrices.table, rows)
        tiles, n_tiles = tiles_of(weights), count_tiles(self.edges.size)
        if self.matrices.holds_logs:
            log_factors = for_each_of_tile(take(self.matrices.log_factors, rows))
            for tile in range(n_tiles):
                tiles[tile] = tiles[tile].from_log(tiles[tile][0] - log_factors)
        else:
            for tile in range(n_tiles):
                tiles[tile] = tiles[tile].from_probability(tiles[tile][0]).tidy()
        return weights

    def propagate(self, n_states: int, joint: Column, predicted: Column, positions: Lanes) -> Lanes:
        zero, rows = joint[0].zero(), take(self.rows, positions)
        has_no_move, rows = rows == NO_MOVE, maximum(rows, 0)
        weights = self.load(zero, rows)
        if self.source_stride:
            _multiply(n_states, joint, weights, self.source_stride, self.target_stride, predicted)
        else:
            # Unsigned indices spare each read a test for counting from the end.
            for j in range(n_states):
                total = zero
                for entry in range(np.uint64(self.bounds[j]), np.uint64(self.bounds[j + 1])):
                    keep_rolled()
                    source = joint[self.neighbours[entry]]
                    total = total.plus(source.times(weights[self.edges[entry]]))
                predicted[j] = total
        if any_lane(has_no_move):
            for j in range(n_states):
                predicted[j] = choose(has_no_move, zero, predicted[j])
        return take(self.matrices.least_positives, rows)


@inlined
def _multiply(
    n_states: int,
    joint: Column,
    weights: Column,
    source_stride: int,
    target_stride: int,
    predicted: Column,
) -> None:
    """A tile of targets at a time, or each term would wait for the one before."""
    for tile in range(count_tiles(n_states)):
        j, into = tile * TILE, weights + tile * TILE * target_stride
        # A tile that is not full repeats its last target.
        furthest = (n_states - 1 - j) * target_stride
        one, two = minimum(target_stride, furthest), minimum(2 * target_stride, furthest)
        three = minimum(3 * target_stride, furthest)
        first = second = third = fourth = joint[0].zero()
        for i in range(n_states):
            keep_rolled()
            source = joint[i]
            first = first.plus(source.times(into[0]))
            second = second.plus(source.times(into[one]))
            third = third.plus(source.times(into[two]))
            fourth = fourth.plus(source.times(into[three]))
            into = into + source_stride
        sums = predicted + j
        sums[0], sums[1], sums[2], sums[3] = first, second, third, fourth


Step: TypeAlias = Dense | Sparse | Changing


@kernel
def measure_matrices(matrices: Matrices, start: int, stop: int) -> bool:
    """Fills in these rows' factors and bounds. False if the table must be turned into logs."""
    table, holds_logs, log_factors, least_positives = matrices
    zero, n_edges = -math.inf if holds_logs else 0.0, table.shape[1]
    for row in range(start, stop):
        greatest, least = zero, math.inf
        for edge in range(n_edges):
            keep_rolled()
            weight = table[row, edge]
            greatest = maximum(weight, greatest)
            least = minimum(where(weight == zero, math.inf, weight), least)
        if holds_logs:
            is_tame = greatest == zero or _LOWEST_TAME < greatest < _HIGHEST_TAME
            log_factors[row] = 0.0 if is_tame else greatest
            least_positives[row] = exp(minimum(least - log_factors[row], 0.0))
        elif greatest == zero or _LEAST_TAME < greatest < _GREATEST_TAME:
            log_factors[row], least_positives[row] = 0.0, minimum(least, 1.0)
        else:
            return False
    return True
