"""Forward, then backward, over each piece: posteriors, and expected counts of transitions.

With Sₜ = Σᵢ αₜ(i) βₜ(i), which cancels whatever scale the sweeps gave to α and β:

    γₜ(i)    = αₜ(i) / Sₜ × βₜ(i)
    ξₜ(i, j) = αₜ(i) / Sₜ × weight(i → j) × emission(j, xₜ₊₁) βₜ₊₁(j)

The backward sweep leaves ξ's first factor in place of α, and its last in place of the emissions.
"""

from typing import NamedTuple, TypeAlias

from hmmx.arrays import Floats, Integers
from hmmx.engine.compiler import kernel, with_inlined_methods
from hmmx.engine.kernels.arithmetic import SAFE, Number
from hmmx.engine.kernels.columns import Column, column_of, prefetch, room_for, scatter, take
from hmmx.engine.kernels.groups import AFTER, BEFORE, EDGE, FIRST, LAST, Work, group_at
from hmmx.engine.kernels.lanes import (
    TILE,
    Lanes,
    count_lanes,
    full_like,
    maximum,
    minimum,
    sum_lanes,
    where,
)
from hmmx.engine.kernels.scoring import Nothing, put_scores
from hmmx.engine.kernels.sources import Replay, Source
from hmmx.engine.kernels.sweep import Columns, Direction, Visit, sweep, warm_up_and_sweep

_WORTH_PREFETCHING, _STEPS_AHEAD = 12, 2  # The processor itself keeps up with shorter rows.
_CACHED_NUMBERS = 2048  # `AllPairs` takes so many steps at a time as have this many states.


@with_inlined_methods
class Posteriors(NamedTuple):
    alphas: Column
    stride: int
    weights: Number
    rows: Floats

    def record(self, n_states: int, visit: Visit) -> Lanes:
        alpha, beta = self.alphas + visit.t * self.stride, visit.predicted
        total = self.weights.zero()
        for i in range(n_states):
            total = total.plus(alpha[i].times(beta[i]))
        scale = total.reciprocal().times(self.weights)
        row = column_of(scale[0], beta)
        for i in range(n_states):
            row[i] = alpha[i].times(beta[i]).times(scale).to_probability()
            alpha[i] = alpha[i].times(scale)
        scatter(row, self.rows, visit.rows)
        if n_states >= _WORTH_PREFETCHING:
            prefetch(self.rows, visit.rows - _STEPS_AHEAD)
        return total.is_below(SAFE) & visit.is_live


@with_inlined_methods
class NoPairs(NamedTuple):
    unused: bool = False

    def tally(self, lefts: Column, rights: Column, stride: int, n_steps: int) -> None:
        pass


@with_inlined_methods
class EdgePairs(NamedTuple):
    """Adds Σₜ ξₜ(i, j) to `counts`, for each listed edge."""

    sources: Integers
    targets: Integers
    weights: Floats
    weight_like: Number
    counts: Floats

    def tally(self, lefts: Column, rights: Column, stride: int, n_steps: int) -> None:
        weights = column_of(self.weight_like, self.weights)
        for edge in range(self.counts.size):
            left, right = lefts + self.sources[edge], rights + self.targets[edge]
            count = full_like(left[0][0], 0.0)
            for t in range(n_steps):
                pair = left[t * stride].times(right[t * stride])
                count += pair.times(weights[edge]).to_probability()
            self.counts[edge] += sum_lanes(count)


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

    def tally(self, lefts: Column, rights: Column, stride: int, n_steps: int) -> None:
        zero, size = self.vector_like.zero().value, self.sums.shape[0]
        n = count_lanes(lefts[0].value) // count_lanes(zero)  # Vectors for each state.
        left_vectors, right_vectors = column_of(zero, lefts), column_of(zero, rights)
        block = _CACHED_NUMBERS // size + 8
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


Pairs: TypeAlias = NoPairs | EdgePairs | AllPairs


@kernel
def smooth_pieces(
    work: Work,
    forward: Direction,
    backward: Direction,
    source: Source,
    weights: Floats,
    stride: int,
    rows: Floats,
    pairs: Pairs,
    scores: Floats,
) -> bool:
    """Fills `rows` with γ times each piece's weight. Needs 2 × stride numbers of memory a step."""
    zero = work.like.zero()
    predicted = column_of(zero, work.memory)
    emitted = predicted + room_for(rows.shape[1])
    start = 0
    while start < work.order.size:
        group = group_at(work, start)
        alphas = emitted + (group.n_steps * stride + TILE)
        kept, both = Columns(predicted, emitted, alphas, stride), (forward, backward)
        outcome = warm_up_and_sweep(group, work.warm_up, both, source, kept, Nothing(False))
        if outcome.in_doubt:
            return False
        put_scores(scores, group, outcome)

        weight = zero.from_probability(where(group.is_real, take(weights, group.piece), 0.0))
        posteriors = Posteriors(alphas, stride, weight.tidy(), rows)
        in_place = Columns(predicted, emitted, emitted, stride)
        if sweep(group, backward, Replay(outcome.least_emitted), in_place, posteriors).in_doubt:
            return False
        pairs.tally(alphas, emitted + stride, stride, group.n_steps - 1)
        start += count_lanes(work.like[0])
    return True


@kernel
def add_edge_rows(
    pieces: Integers, order: Integers, origin: int, rows: Floats, sums: Floats
) -> int:
    """Adds up the rows at sequences' first and last steps. Returns where the owned steps stop."""
    stop = 0
    for index in range(order.size):
        piece = order[index]
        first, last = pieces[piece, FIRST], pieces[piece, LAST]
        starts, ends = pieces[piece, BEFORE] == EDGE, pieces[piece, AFTER] == EDGE
        for j in range(rows.shape[1]):
            sums[0, j] += rows[first - origin, j] if starts else 0.0
            sums[1, j] += rows[last - origin, j] if ends else 0.0
        stop = maximum(stop, last + ends)
    return stop
