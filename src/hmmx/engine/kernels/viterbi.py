"""Viterbi: a forward sweep on `Best` numbers that keeps each origin, and the way back."""

from typing import NamedTuple

from hmmx.arrays import Floats, Integers
from hmmx.engine.kernels.arithmetic import Best
from hmmx.engine.kernels.emitters import Emitter
from hmmx.engine.kernels.groups import AFTER, EDGE, FIRST, LAST, Work, group_at
from hmmx.engine.kernels.scoring import put_piece_logs, small_workspace
from hmmx.engine.kernels.sweep import Direction, Visit, warm_up_and_sweep
from hmmx.engine.simd.columns import put, put_together, take
from hmmx.engine.simd.compiler import kernel, with_inlined_methods
from hmmx.engine.simd.lanes import count_lanes, full_like, lane_numbers, to_integer, where


@with_inlined_methods
class Origins(NamedTuple):
    """From `start` on, `origins` is steps × states × lanes: the state before this one."""

    origins: Integers
    start: int

    def record(self, n_states: int, visit: Visit) -> bool:
        width = count_lanes(visit.rows)
        for j in range(n_states):
            at = self.start + (visit.t * n_states + j) * width
            put_together(self.origins, at, to_integer(visit.predicted[j].origin))
        return False


@kernel
def decode_pieces(
    work: Work,
    forward: Direction,
    emitter: Emitter,
    origins: Integers,
    starts: Integers,
    path: Integers,
    piece_logs: Floats,
) -> None:
    """Gives each piece its own best path, and notes in `starts` where its origins are."""
    zero, n_states = work.like.zero(), forward.entries.shape[2]
    width = count_lanes(zero.log)
    workspace = small_workspace(zero, work.memory, n_states)
    for j in range(n_states):
        workspace.emitted[j] = Best(zero.log, full_like(zero.log, 1.0 * j))
    start = used = 0
    while start < work.order.size:
        group = group_at(work, start)
        recorder = Origins(origins, used)
        outcome = warm_up_and_sweep(group, work.warm_up, (forward,), emitter, workspace, recorder)
        put_piece_logs(piece_logs, group, outcome)
        lane_starts = used + lane_numbers(zero.log)
        put(starts, where(group.is_real, group.piece, -1), lane_starts)

        state = final_state = to_integer(outcome.closing.origin)
        for t in range(group.n_steps - 1, -1, -1):
            state = where(t < group.span, state, final_state)
            put(path, where(t < group.n_owned, group.first + t, -1), state)
            state = take(origins, lane_starts + (t * n_states + state) * width)
        used += group.n_steps * n_states * width
        start += width


@kernel
def join_paths(
    pieces: Integers, origins: Integers, starts: Integers, n_states: int, width: int, path: Integers
) -> None:
    """Bends each piece's path to end where the next one's begins, from the last piece back."""
    for piece in range(pieces.shape[0] - 1, -1, -1):
        if pieces[piece, AFTER] == EDGE:
            continue
        first, last = pieces[piece, FIRST], pieces[piece, LAST]
        for t in range(last - first, 0, -1):
            state = origins[starts[piece] + (t * n_states + path[first + t]) * width]
            if path[first + t - 1] == state:
                break  # The rest is as it was.
            path[first + t - 1] = state
