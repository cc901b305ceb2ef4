"""Pieces of sequences, dealt out to lanes.

A piece is a row (first, last, before, after): the positions of its first and last steps, and the
numbers of the seams at those steps. Neighbouring pieces share the step at their seam.
"""

from typing import NamedTuple

from hmmx.arrays import Floats, Integers
from hmmx.engine.kernels.arithmetic import Number
from hmmx.engine.simd.columns import take
from hmmx.engine.simd.compiler import inlined
from hmmx.engine.simd.lanes import (
    Lanes,
    first_lane,
    full_like,
    lane_numbers,
    maximum,
    minimum,
    where,
)

FIRST, LAST, BEFORE, AFTER = range(4)

EDGE = 0  # The seam at either end of a sequence: it holds the start or the end probabilities.
UNKNOWN = 1  # A seam that holds all ones, to start a guess from.


class Work(NamedTuple):
    """The pieces that one call of a kernel takes on."""

    like: Number  # Sets the arithmetic and the number of lanes.
    memory: Floats  # planes × size
    pieces: Integers
    order: Integers  # Which pieces. With many lanes, the longest come first.
    origin: int  # The emitter and the results cover the positions from here…
    n_positions: int  # …and so many.
    warm_up: int  # Steps over which to guess the pieces' entries, or 0 if those are given.


class Group(NamedTuple):
    """One piece for each lane. Spare lanes repeat the last piece, and are not real."""

    piece: Lanes
    is_real: Lanes
    first: Lanes
    span: Lanes  # last − first
    n_owned: Lanes  # A shared step belongs to the later piece.
    before: Lanes
    after: Lanes
    n_steps: int
    last_position: int


@inlined
def group_at(work: Work, start: int) -> Group:
    places = start + lane_numbers(work.like[0])
    is_real = places < work.order.size
    piece = take(work.order, minimum(places, work.order.size - 1))
    first = take(work.pieces, 4 * piece + FIRST)
    span = take(work.pieces, 4 * piece + LAST) - first
    before, after = take(work.pieces, 4 * piece + BEFORE), take(work.pieces, 4 * piece + AFTER)
    n_owned = where(is_real, where(after == EDGE, span + 1, span), 0)
    n_steps, last_position = first_lane(span) + 1, work.n_positions - 1
    first = first - work.origin
    return Group(piece, is_real, first, span, n_owned, before, after, n_steps, last_position)


@inlined
def run_up_to(group: Group, n_steps: int, is_backward: bool) -> Group:
    """For each piece that is entered at a seam, a short one that leads there from all ones."""
    unknown, span = full_like(group.span, UNKNOWN), full_like(group.span, n_steps)
    if is_backward:
        seam, first = group.after, group.first + group.span
        before, after = seam, unknown
    else:
        seam, first = group.before, maximum(group.first - n_steps, 0)
        before, after = unknown, seam
    is_real, n_owned = group.is_real & (seam > UNKNOWN), full_like(span, 0)
    return Group(
        group.piece, is_real, first, span, n_owned, before, after, n_steps + 1, group.last_position
    )
