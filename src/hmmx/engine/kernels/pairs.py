"""The posteriors of moves: ξₜ(i, j) = lefts[t][i] × weight(i → j) × rights[t][j].

`tally` is given those factors for a group of pieces, whose first has this `place` in its job.
"""

from typing import NamedTuple, TypeAlias

from hmmx.arrays import Floats, Integers
from hmmx.engine.kernels.arithmetic import Number
from hmmx.engine.kernels.groups import Group
from hmmx.engine.kernels.steps import Changing
from hmmx.engine.simd.columns import Column, column_of, put, scatter, take
from hmmx.engine.simd.compiler import kernel, with_inlined_methods
from hmmx.engine.simd.hints import keep_rolled
from hmmx.engine.simd.lanes import (
    Lanes,
    count_lanes,
    full_like,
    lane_numbers,
    maximum,
    minimum,
    sum_lanes,
    where,
)

_CACHED_NUMBERS = 2048  # `AllPairs` takes so many steps at a time as have this many states.


@with_inlined_methods
class NoPairs(NamedTuple):
    unused: bool = False

    def tally(self, lefts: Column, rights: Column, stride: int, group: Group, place: int) -> None:
        pass


@with_inlined_methods
class EdgePairs(NamedTuple):
    """Adds Σₜ ξₜ(i, j) to `counts`, for each listed edge: in one row, or in one for each piece."""

    sources: Integers
    targets: Integers
    weights: Floats
    weight_like: Number
    counts: Floats

    def tally(self, lefts: Column, rights: Column, stride: int, group: Group, place: int) -> None:
        weights = column_of(self.weight_like, self.weights)
        n_rows, n_edges = self.counts.shape
        row_starts = (place + lane_numbers(group.span)) * n_edges
        for edge in range(n_edges):
            left, right = lefts + self.sources[edge], rights + self.targets[edge]
            count = full_like(left[0][0], 0.0)
            for t in range(group.n_steps - 1):
                pair = left[t * stride].times(right[t * stride])
                count += pair.times(weights[edge]).to_probability()
            if n_rows == 1:
                self.counts[0, edge] += sum_lanes(count)
            else:
                put(self.counts, where(group.is_real, row_starts + edge, -1), count)


@with_inlined_methods
class StepPairs(NamedTuple):
    """Writes ξ for the move into each position to that row of `out`: a number for each edge."""

    step: Changing
    sources: Integers
    targets: Integers
    out: Floats

    def tally(self, lefts: Column, rights: Column, stride: int, group: Group, place: int) -> None:
        zero, n_states = lefts[0].zero(), self.step.source_stride  # Or 0, if edges are listed.
        for t in range(group.n_steps - 1):
            left, right = lefts + t * stride, rights + t * stride
            positions = group.first + minimum(group.span, t + 1)
            weights = self.step.load(zero, maximum(take(self.step.rows, positions), 0))
            pairs = column_of(zero[0], weights)
            if n_states:
                for i in range(n_states):
                    source, row, out = left[i], weights + i * n_states, pairs + i * n_states
                    for j in range(n_states):
                        out[j] = source.times(right[j]).times(row[j]).to_probability()
            else:
                for edge in range(self.sources.size):
                    keep_rolled()
                    pair = left[self.sources[edge]].times(right[self.targets[edge]])
                    pairs[edge] = pair.times(weights[edge]).to_probability()
            scatter(pairs, self.out, where(group.is_real & (t < group.span), positions, -1))


@with_inlined_methods
class _Four(NamedTuple):
    """Four sums, to be kept in registers."""

    first: Lanes
    second: Lanes
    third: Lanes
    fourth: Lanes

    def plus_multiple(self, factor: Lanes, other: "_Four") -> "_Four":
        first, second = self.first + factor * other.first, self.second + factor * other.second
        return _Four(
            first, second, self.third + factor * other.third, self.fourth + factor * other.fourth
        )


@with_inlined_methods
class AllPairs(NamedTuple):
    """Adds Σₜ ξₜ(i, j) / weight(i → j) to `sums`: a matrix product, for `Scaled` numbers only.

    The lanes are to be summed too, so a tile of 4 × 4 sums takes them one vector at a time.
    """

    sums: Floats  # Both sides are a multiple of four.
    vector_like: Number

    def tally(self, lefts: Column, rights: Column, stride: int, group: Group, place: int) -> None:
        zero, size = self.vector_like.zero().value, self.sums.shape[0]
        n = count_lanes(lefts[0].value) // count_lanes(zero)  # Vectors for each state.
        left_vectors, right_vectors = column_of(zero, lefts), column_of(zero, rights)
        block, n_steps = _CACHED_NUMBERS // size + 8, group.n_steps - 1
        for start in range(0, n_steps, block):
            for i in range(0, size, 4):
                for j in range(0, size, 4):
                    a = b = c = d = _Four(zero, zero, zero, zero)
                    for t in range(start, minimum(start + block, n_steps)):
                        for vector in range(n):
                            left = left_vectors + ((t * stride + i) * n + vector)
                            right = right_vectors + ((t * stride + j) * n + vector)
                            row = _Four(right[0], right[n], right[2 * n], right[3 * n])
                            a, b = a.plus_multiple(left[0], row), b.plus_multiple(left[n], row)
                            c = c.plus_multiple(left[2 * n], row)
                            d = d.plus_multiple(left[3 * n], row)
                    for k, four in enumerate((a, b, c, d)):
                        for m in range(4):
                            self.sums[i + k, j + m] += sum_lanes(four[m])


Pairs: TypeAlias = NoPairs | EdgePairs | StepPairs | AllPairs


@kernel
def add_rows(rows: Integers, values: Floats, sums: Floats) -> None:
    """`sums[rows] += values`, where rows may repeat. Negative rows are left out."""
    for index in range(rows.size):
        row = rows[index]
        if row >= 0:
            for column in range(values.shape[1]):
                sums[row, column] += values[index, column]
