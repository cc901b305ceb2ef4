"""One sweep over pieces, for their share of the log-likelihood and, if wanted, each step's row."""

import math
from typing import NamedTuple

from hmmx.arrays import Floats, Integers
from hmmx.engine.kernels.arithmetic import Best, Number, Scaled
from hmmx.engine.kernels.emitters import Emitter
from hmmx.engine.kernels.groups import EDGE, Group, Work, group_at
from hmmx.engine.kernels.sweep import (
    Direction,
    Outcome,
    Recorder,
    Visit,
    Workspace,
    sweep,
    warm_up_and_sweep,
)
from hmmx.engine.simd.allowance import effort_of_sweep
from hmmx.engine.simd.columns import column_of, put, room_for, scatter
from hmmx.engine.simd.compiler import inlined, kernel, kernel_unless_tiny, with_inlined_methods
from hmmx.engine.simd.lanes import count_lanes, lane_numbers, minimum, where

PASSAGE, CLOSING = range(2)  # The two logs kept for a piece: see `Outcome`.


@with_inlined_methods
class Nothing(NamedTuple):
    unused: bool = False

    def record(self, n_states: int, visit: Visit) -> bool:
        return False


@with_inlined_methods
class StepRows(NamedTuple):
    """Each step's log total and, unless `rows` is empty, its normalised `joint` or `predicted`."""

    log_totals: Floats
    rows: Floats
    of_predicted: bool
    in_logs: bool

    def record(self, n_states: int, visit: Visit) -> bool:
        rest = visit.previous.reciprocal()  # What scaling leaves to do.
        put(self.log_totals, visit.rows, visit.total.times(rest).to_log(0.0) + visit.shift)
        if self.rows.size:
            if self.of_predicted:
                numbers, scale = visit.predicted, visit.scale.times(rest)
            else:
                numbers, scale = visit.joint, visit.total.reciprocal()
            row = column_of(scale[0], visit.predicted)
            for j in range(n_states):
                number = numbers[j].times(scale)
                row[j] = number.to_log(0.0) if self.in_logs else number.to_probability()
            scatter(row, self.rows, visit.rows)
        return False


@inlined
def small_workspace(zero: Number, memory: Floats, n_states: int) -> Workspace:
    """Memory for a sweep that keeps no step: the room of two columns."""
    predicted = column_of(zero, memory)
    joint = predicted + room_for(n_states)
    return Workspace(predicted, joint, joint, 0)


@inlined
def put_piece_logs(piece_logs: Floats, group: Group, outcome: Outcome) -> None:
    at = where(group.is_real, 2 * group.piece, -2)
    put(piece_logs, at + PASSAGE, outcome.log_passage)
    put(piece_logs, at + CLOSING, outcome.log_closing)


def effort_of_work(work: Work, direction: Direction, *_: object) -> float:
    """Uncompiled code has only one lane."""
    if not isinstance(work.like[0], float):
        return math.inf
    return effort_of_sweep(work.n_positions, direction.entries.shape[2])


@kernel_unless_tiny(effort_of_work)
def score_pieces(
    work: Work, direction: Direction, emitter: Emitter, recorder: Recorder, piece_logs: Floats
) -> bool:
    """Fills these pieces' rows of `piece_logs`. False means that the numbers were too narrow."""
    workspace = small_workspace(work.like.zero(), work.memory, direction.entries.shape[2])
    start = 0
    while start < work.order.size:
        group = group_at(work, start)
        outcome = warm_up_and_sweep(group, work.warm_up, (direction,), emitter, workspace, recorder)
        if outcome.in_doubt:
            return False
        put_piece_logs(piece_logs, group, outcome)
        start += count_lanes(work.like[0])
    return True


@kernel_unless_tiny(lambda _, n_steps, way, __: effort_of_sweep(n_steps, way.entries.shape[2]))
def score_whole(memory: Floats, n_steps: int, direction: Direction, emitter: Emitter) -> float:
    """log P(x) for one sequence, or NaN if in doubt. Short calls are spared all planning."""
    workspace = small_workspace(Scaled(0.0), memory, direction.entries.shape[2])
    whole = Group(0, True, 0, n_steps - 1, n_steps, EDGE, EDGE, n_steps, n_steps - 1)
    outcome = sweep(whole, direction, emitter, workspace, Nothing(False))
    return math.nan if outcome.in_doubt else outcome.log_passage + outcome.log_closing


@kernel
def write_logs(like: Best, memory: Floats, emitter: Emitter, rows: Floats) -> None:
    """Fills `rows` with an emitter's log scores. No step needs another, so each lane takes one."""
    n_steps, n_states = rows.shape
    emitted, logs = column_of(like.zero(), memory), column_of(like.zero().log, memory)
    for start in range(0, n_steps, count_lanes(like.log)):
        positions = minimum(start + lane_numbers(like.log), n_steps - 1)
        shift, _ = emitter.emit(n_states, positions, emitted)
        for j in range(n_states):
            logs[j] += shift
        scatter(logs, rows, positions)


@kernel_unless_tiny(lambda rows, *_: rows.size)
def add_running_totals(
    rows: Floats, log_totals: Floats, offsets: Integers, is_backward: bool
) -> None:
    """Undoes the scaling of `StepRows` in logs: of `joint` if forward, else of `predicted`."""
    for sequence in range(offsets.size - 1):
        first, last = offsets[sequence], offsets[sequence + 1] - 1
        so_far = lost = 0.0
        for time in range(last - first + 1):
            t = last - time if is_backward else first + time
            before, term = so_far, log_totals[t] + lost
            so_far = before + term
            # Kahan's summation, or ten million steps would cost six digits.
            lost = term - (so_far - before) if so_far > -math.inf else 0.0
            for j in range(rows.shape[1]):
                rows[t, j] += before if is_backward else so_far


@kernel_unless_tiny(lambda piece_logs, bounds, *_: len(piece_logs) + len(bounds))
def add_up_piece_logs(
    piece_logs: Floats, bounds: Integers, closers: Integers, totals: Floats
) -> None:
    """Each sequence's passages, and the closing of one of its pieces. Skips empty sequences."""
    for sequence in range(totals.size):
        if bounds[sequence] < bounds[sequence + 1]:
            totals[sequence] = piece_logs[closers[sequence], CLOSING]
            for piece in range(bounds[sequence], bounds[sequence + 1]):
                totals[sequence] += piece_logs[piece, PASSAGE]
