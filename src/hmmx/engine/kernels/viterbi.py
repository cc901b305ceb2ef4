"""Viterbi: a forward sweep on `Best` numbers that keeps δ for each piece, and the way back.

The sweep does not note where each state was best reached from, which would double its work. Only
the states on the path need that, so it is worked out on the way back: argmaxᵢ δₜ(i) weight(i → j).
Of equally good origins, the first is taken.
"""

import math
from typing import NamedTuple, TypeAlias

from hmmx.arrays import Floats, Integers
from hmmx.engine.kernels.arithmetic import Best
from hmmx.engine.kernels.emitters import Emitter
from hmmx.engine.kernels.groups import EDGE, Group, Work, group_at
from hmmx.engine.kernels.scoring import Nothing, effort_of_work, put_piece_logs
from hmmx.engine.kernels.sweep import (
    Direction,
    Workspace,
    read_seam,
    seam_or_own,
    warm_up_and_sweep,
)
from hmmx.engine.simd.columns import Column, column_of, gather, pick, put, room_for, take
from hmmx.engine.simd.compiler import inlined, kernel_unless_tiny, with_inlined_methods
from hmmx.engine.simd.hints import keep_rolled
from hmmx.engine.simd.lanes import Lanes, any_lane, count_lanes, full_like, maximum, minimum, where

UNDECIDED = -1  # In a path, at a seam whose later piece has not been traced yet.


@with_inlined_methods
class DenseOrigins(NamedTuple):
    logs_into: Floats  # target × source

    def best_origin(self, delta: Column, targets: Lanes, positions: Lanes, spare: Column) -> Lanes:
        gather(spare, self.logs_into, targets)
        best, origin = delta[0] + spare[0], full_like(targets, 0)
        for i in range(1, self.logs_into.shape[1]):
            keep_rolled()
            log = delta[i] + spare[i]
            best, origin = maximum(log, best), where(best < log, i, origin)
        return origin


@with_inlined_methods
class EdgeOrigins(NamedTuple):
    """Each lane goes through the edges into its own target, with its own position's weights."""

    table: Floats  # These three are as in `Matrices`.
    holds_logs: bool
    log_factors: Floats
    rows: Integers  # The table's row for each position, unless it has only one.
    bounds: Integers  # These three are an `Adjacency`.
    neighbours: Integers
    edges: Integers

    def best_origin(self, delta: Column, targets: Lanes, positions: Lanes, spare: Column) -> Lanes:
        best, origin = full_like(targets, -math.inf), full_like(targets, 0)
        rows = maximum(take(self.rows, positions), 0) if self.table.shape[0] > 1 else origin
        entry, stop = take(self.bounds, targets), take(self.bounds, targets + 1)
        log_factors = take(self.log_factors, rows)
        while any_lane(entry < stop):
            at = maximum(minimum(entry, stop - 1), 0)
            source = take(self.neighbours, at)
            weight = take(self.table, rows * self.table.shape[1] + take(self.edges, at))
            if not self.holds_logs:
                weight = Best(weight).from_probability(weight).log
            log = pick(delta, source) + (weight - log_factors)
            best, origin = maximum(log, best), where(best < log, source, origin)
            entry = entry + 1
        return origin


Origins: TypeAlias = DenseOrigins | EdgeOrigins


@kernel_unless_tiny(effort_of_work)
def decode_pieces(
    work: Work,
    forward: Direction,
    emitter: Emitter,
    origins: Origins,
    path: Integers,
    ends: Integers,
    piece_logs: Floats,
) -> None:
    """Traces each piece's path, and notes in `ends` the state that it was traced from.

    That state should be the one in which the next piece's path begins. So later pieces go first,
    and a piece is traced again when that state becomes known. Paths soon merge, so this is quick.
    """
    zero, n_states = work.like.zero(), forward.entries.shape[2]
    predicted, width = column_of(zero, work.memory), count_lanes(zero.log)
    kept = predicted + room_for(n_states)
    workspace = Workspace(predicted, kept, kept, n_states)
    spare, deltas = column_of(zero.log, predicted), column_of(zero.log, kept)
    start = (work.order.size - 1) // width * width
    while start >= 0:
        group = group_at(work, start)
        outcome = warm_up_and_sweep(
            group, work.warm_up, (forward,), emitter, workspace, Nothing(False)
        )
        put_piece_logs(piece_logs, group, outcome)

        end, is_new = _best_end(group, forward, deltas), True
        while True:
            next_start = take(path, group.first + group.span)
            is_bent = group.is_real & (group.after != EDGE) & (next_start != UNDECIDED)
            is_bent = is_bent & (next_start != end)
            if not is_new and not any_lane(is_bent):
                break
            end = state = where(is_bent, next_start, end)
            for t in range(group.n_steps - 1, -1, -1):
                at = group.first + minimum(group.span, t)
                if t < group.n_steps - 1:
                    ahead = minimum(at + 1, group.last_position)
                    state = origins.best_origin(deltas + t * n_states, state, ahead, spare)
                    state = where(t < group.span, state, end)
                if not is_new and not any_lane(
                    is_bent & ((group.span <= t) | (take(path, at) != state))
                ):
                    break
                put(path, where(t < group.n_owned, at, -1), state)
            is_new = False
        put(ends, where(group.is_real, group.piece, -1), end)
        start -= width


@inlined
def _best_end(group: Group, forward: Direction, deltas: Column) -> Lanes:
    """The best state at each piece's last step, if nothing follows but the sequence's end."""
    n_states, seam = forward.entries.shape[2], seam_or_own(group.after, forward, group)
    best, end = full_like(seam, -math.inf), full_like(seam, 0)
    for i in range(n_states):
        closing = read_seam(Best(best), forward.closings, seam, i)
        log = pick(deltas, group.span * n_states + i) + closing.log
        best, end = maximum(log, best), where(best < log, i, end)
    return end
