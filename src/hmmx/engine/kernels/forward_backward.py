"""Forward, then backward, over each piece: posteriors, and expected counts of transitions.

With Sₜ = Σᵢ αₜ(i) βₜ(i), which cancels whatever scale the sweeps gave to α and β:

    γₜ(i)    = αₜ(i) / Sₜ × βₜ(i)
    ξₜ(i, j) = αₜ(i) / Sₜ × weight(i → j) × emission(j, xₜ₊₁) βₜ₊₁(j)

The backward sweep leaves ξ's first factor in place of α, and its last in place of the emissions.
"""

import math
from typing import NamedTuple

from hmmx.arrays import Floats, Integers
from hmmx.engine.kernels.arithmetic import SAFE, Number
from hmmx.engine.kernels.emitters import Emitter, Replay
from hmmx.engine.kernels.groups import AFTER, BEFORE, EDGE, FIRST, LAST, Work, group_at
from hmmx.engine.kernels.pairs import NoPairs, Pairs
from hmmx.engine.kernels.scoring import Nothing, effort_of_work, put_piece_logs
from hmmx.engine.kernels.sweep import Direction, Visit, Workspace, sweep, warm_up_and_sweep
from hmmx.engine.simd.columns import Column, column_of, prefetch, room_for, scatter, take
from hmmx.engine.simd.compiler import kernel, kernel_unless_tiny, with_inlined_methods
from hmmx.engine.simd.lanes import (
    TILE,
    Lanes,
    count_lanes,
    maximum,
    where,
)

_WORTH_PREFETCHING, _STEPS_AHEAD = 12, 2  # The processor itself keeps up with shorter rows.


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


def _effort(work: Work, forward: Direction, *others: object) -> float:
    """Whoever wants pairs is fitting, and will ask again."""
    return 2 * effort_of_work(work, forward) if NoPairs in map(type, others) else math.inf


@kernel_unless_tiny(_effort)
def smooth_pieces(
    work: Work,
    forward: Direction,
    backward: Direction,
    emitter: Emitter,
    weights: Floats,
    stride: int,
    rows: Floats,
    pairs: Pairs,
    piece_logs: Floats,
) -> bool:
    """Fills `rows` with γ times each piece's weight. Needs 2 × stride numbers of memory a step."""
    zero = work.like.zero()
    predicted = column_of(zero, work.memory)
    emitted = predicted + room_for(rows.shape[1])
    start = 0
    while start < work.order.size:
        group = group_at(work, start)
        alphas = emitted + (group.n_steps * stride + TILE)
        kept, both = Workspace(predicted, emitted, alphas, stride), (forward, backward)
        outcome = warm_up_and_sweep(group, work.warm_up, both, emitter, kept, Nothing(False))
        if outcome.in_doubt:
            return False
        put_piece_logs(piece_logs, group, outcome)

        weight = where(group.is_real, take(weights, group.piece), 0.0)
        size = zero.from_probability(maximum(weight, 0.0 - weight)).tidy()
        posteriors = Posteriors(alphas, stride, size.signed_as(weight), rows)
        in_place = Workspace(predicted, emitted, emitted, stride)
        if sweep(group, backward, Replay(outcome.least_emitted), in_place, posteriors).in_doubt:
            return False
        pairs.tally(alphas, emitted + stride, stride, group, start)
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
