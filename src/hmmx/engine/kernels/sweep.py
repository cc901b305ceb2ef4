"""The recursion. Forward, backward and Viterbi are all this one loop:

    joint[i]     = predicted[i] × scale × emission(i, xₜ)
    predicted[j] = Σᵢ joint[i] × weight(i → j)

Up to scale: run forward, `joint` is α; run backward on the transposed weights, `predicted` is β;
run on `Best` numbers, `joint` is Viterbi's δ. Each lane works on its own piece of a sequence.
`scale` is 1 until the numbers fade. The loop breaks off if underflow may have changed a result.
"""

from typing import Any, NamedTuple, Protocol

from hmmx.arrays import Floats
from hmmx.engine.kernels.arithmetic import FADED, SAFE, Number
from hmmx.engine.kernels.emitters import Emitter
from hmmx.engine.kernels.groups import EDGE, Group, run_up_to
from hmmx.engine.kernels.steps import Step
from hmmx.engine.simd.columns import Column, put, take
from hmmx.engine.simd.compiler import inlined
from hmmx.engine.simd.hints import align_stack
from hmmx.engine.simd.lanes import Lanes, any_lane, choose, full_like, minimum, where


class Direction(NamedTuple):
    """One way through the data. Its three tables are seams × 2 planes × states."""

    is_backward: bool
    step: Step
    entries: Floats  # What `predicted` is at the seam where a piece is entered.
    exits: Floats  # Receives `predicted` at the seam where a piece is left.
    closings: Floats  # The opposite direction's entries. At a guessed seam, only doubt uses them.
    first_own_seam: int  # If not 0, piece p has this seam + p in place of the EDGE seam.


class Workspace(NamedTuple):
    """A sweep's memory. Step t uses the emitted and joint columns t × stride further on."""

    predicted: Column
    emitted: Column
    joint: Column
    stride: int


class Visit(NamedTuple):
    """What a recorder is shown of one step. It may use `predicted` as scratch when done with it."""

    t: int
    is_live: Lanes  # Whether the lane's piece reaches as far as step t.
    rows: Lanes  # Each lane's position in the data, or -1 where the step is not its to record.
    predicted: Column
    scale: Number  # What `predicted` was multiplied by.
    previous: Number  # The total of the step before, times `scale`.
    joint: Column
    total: Number  # Σᵢ joint[i]
    shift: Lanes


class Recorder(Protocol):
    def record(self, n_states: int, visit: Visit) -> Any:
        """Keeps what is wanted of a step, and returns the lanes in which that is doubtful."""


class Outcome(NamedTuple):
    in_doubt: bool  # If so, the rest means nothing: sweep again with `Wide` numbers.
    log_passage: Lanes  # The log of Σᵢ joint[i], with all scaling undone, at the last step but one.
    log_closing: Lanes  # What the last step adds to that log, weighing each state by its closing.
    least_emitted: Lanes


@inlined
def sweep(
    group: Group, direction: Direction, emitter: Emitter, workspace: Workspace, recorder: Recorder
) -> Outcome:
    align_stack()
    n_states, predicted, step = direction.entries.shape[2], workspace.predicted, direction.step
    entry_seam, exit_seam, entry_time = group.before, group.after, full_like(group.span, 0)
    if direction.is_backward:  # Pieces start together, so going backward the short ones join late.
        entry_seam, exit_seam, entry_time = (
            group.after,
            group.before,
            group.n_steps - 1 - group.span,
        )
    exit_time, entry_seam = entry_time + group.span, seam_or_own(entry_seam, direction, group)
    closing_seam = seam_or_own(exit_seam, direction, group)

    total = zero = predicted[0].zero()
    one = zero.reciprocal()
    # Scaling has taken out `orders` of magnitude so far, and the emitter and the step exp(shifts).
    orders = shifts = log_passage = log_closing = full_like(zero[0], 0.0)
    least_term = least_emitted = full_like(zero[0], 1.0)
    for j in range(n_states):
        predicted[j] = zero

    for time in range(group.n_steps):
        t = group.n_steps - 1 - time if direction.is_backward else time
        emitted, joint = (
            workspace.emitted + t * workspace.stride,
            workspace.joint + t * workspace.stride,
        )

        # Initialisation.
        entering = entry_time == time
        if any_lane(entering):
            for j in range(n_states):
                entry = read_seam(zero, direction.entries, entry_seam, j)
                predicted[j] = choose(entering, entry, predicted[j])
            total = choose(entering, zero, total)  # Which makes the audit look at every entry.
            orders, shifts = where(entering, 0.0, orders), where(entering, 0.0, shifts)

        positions = minimum(group.first + minimum(group.span, t), group.last_position)
        shift, least_score = emitter.emit(n_states, positions, emitted)
        shift = shift + step.log_factor(positions)

        # Numbers that have not faded need no scaling, and can have lost nothing to underflow.
        scale, least_predicted = one, full_like(zero[0], FADED)
        if total.has_faded(step.least):
            doubtful, least_predicted = total.audit(predicted, n_states, step.least, least_term)
            if any_lane(doubtful & (entry_time < time) & (time <= exit_time) & group.is_real):
                break
            scale, order = total.scaling()
            orders += order
        least_term = least_predicted * least_score
        least_emitted = minimum(least_emitted, least_score)

        # Recursion, first half: weigh each state by its emission.
        previous, total = choose(entering, one, total.times(scale)), zero
        for i in range(n_states):
            product = emitted[i].times(predicted[i].times(scale)).tidy()
            joint[i] = product
            total = total.plus(product)

        # Termination.
        leaving = exit_time == time
        if any_lane(leaving):
            closed = zero
            for i in range(n_states):
                weight = read_seam(zero, direction.closings, closing_seam, i)
                closed = closed.plus(joint[i].times(weight))
            if any_lane(closed.is_below(SAFE) & leaving & group.is_real):
                break
            closing = closed.times(previous.reciprocal())
            log_closing = where(leaving, closing.to_log(0.0) + shift, log_closing)
            log_passage = where(leaving, previous.to_log(orders) + shifts, log_passage)
            seam = where(leaving & group.is_real, exit_seam, EDGE)
            if any_lane(seam > EDGE):
                for j in range(n_states):
                    number = predicted[j].times(scale).times(previous.reciprocal())
                    _write_seam(number, direction.exits, seam, j)

        rows = where(t < group.n_owned, group.first + t, -1)
        visit = Visit(t, t <= group.span, rows, predicted, scale, previous, joint, total, shift)
        if any_lane(recorder.record(n_states, visit) & group.is_real):
            break
        if time == group.n_steps - 1:
            return Outcome(False, log_passage, log_closing, least_emitted)

        # Recursion, second half: take a transition.
        if not direction.is_backward:
            positions = minimum(positions + 1, group.last_position)
        least_term = least_term * step.propagate(n_states, joint, predicted, positions)
        shifts += shift

    return Outcome(True, log_passage, log_closing, least_emitted)


@inlined
def warm_up_and_sweep(
    group: Group,
    warm_up: int,
    directions: tuple[Direction, ...],
    emitter: Emitter,
    workspace: Workspace,
    recorder: Recorder,
) -> Outcome:
    """Guesses the entries for each direction, if `warm_up` is not 0. Then sweeps in the first."""
    turn = 0 if warm_up else len(directions)
    while True:  # One call of `sweep` for all turns, as each call is compiled apart.
        is_guess = turn < len(directions)
        swept, direction = group, directions[turn if is_guess else 0]
        if is_guess:
            is_backward, step, entries, _, closings, first_own_seam = direction
            swept = run_up_to(group, warm_up, is_backward)
            direction = Direction(is_backward, step, entries, entries, closings, first_own_seam)
        if any_lane(swept.is_real):
            outcome = sweep(swept, direction, emitter, workspace, recorder)
            if outcome.in_doubt or not is_guess:
                return outcome
        turn += 1


@inlined
def seam_or_own(seams: Lanes, direction: Direction, group: Group) -> Lanes:
    """Where to read these seams, given that each sequence may have a start and end of its own."""
    has_own = (seams == EDGE) & (direction.first_own_seam != 0)
    return where(has_own, direction.first_own_seam + group.piece, seams)


@inlined
def read_seam(like: Number, table: Floats, seams: Lanes, state: int) -> Number:
    n_states = table.shape[2]
    if not any_lane(seams > EDGE):  # As for every sequence of a batch.
        return like.from_seam(
            full_like(seams, table[EDGE, 0, state]), full_like(seams, table[EDGE, 1, state])
        )
    at = seams * (2 * n_states) + state
    return like.from_seam(take(table, at), take(table, at + n_states))


@inlined
def _write_seam(number: Number, table: Floats, seams: Lanes, state: int) -> None:
    n_states = table.shape[2]
    at = where(seams == EDGE, -2 * n_states, seams * (2 * n_states) + state)
    first, second = number.to_seam()
    put(table, at, first)
    put(table, at + n_states, second)
