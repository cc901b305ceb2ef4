"""An `Expression` at every step, state and feature: summed over features, or over steps.

The first sum is a table of log densities, and the second is what the E step needs. Each lane takes
a step. A kernel is compiled for each expression, when it is first used.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from hmmx.arrays import Floats
from hmmx.emissions.expressions import Expression
from hmmx.emissions.kernels.sharing import in_parts
from hmmx.emissions.kernels.translation import kernel_for, on_lanes
from hmmx.engine.memory import read_only, scratch
from hmmx.engine.simd.columns import column_of, gather, room_for, scatter, take
from hmmx.engine.simd.lanes import N_LANES, full_like, lane_numbers, minimum, sum_lanes, where
from hmmx.engine.simd.tuples import add_weighted, read_tuple, write_tuple, zeros_like

_LANES = (0,) * N_LANES
_TILE = 256  # Steps whose sums are kept in registers before they are added to the rest.
_MOST_VALUES = 8  # That an expression may make of an observation.
_NANOSECONDS_A_CELL = 0.6


def table(expression: Expression, x: Floats, constants: Floats) -> Floats:
    """T×K: the sum over the features that are not NaN. The constants are K×D×M."""
    n_states, n_features, n_constants = constants.shape
    fill, x = _table_kernel(expression, n_constants), read_only(x.reshape(len(x), n_features))
    result, flat = np.empty((len(x), n_states)), constants.reshape(1, -1)

    def part(start: int, stop: int) -> None:
        fill(x, start, stop, flat, scratch("expression", 1, room_for(n_states) * N_LANES), result)

    in_parts(part, len(x), n_states * n_features * _NANOSECONDS_A_CELL)
    return result


def sums(expression: Expression, x: Floats, posteriors: Floats, constants: Floats) -> Floats:
    """(1 + terms)×K×D: the sums of the posteriors, and of them times each term, without gaps."""
    n_states, n_features, n_constants = constants.shape
    add, x = _sums_kernel(expression, n_constants), read_only(x.reshape(len(x), n_features))
    posteriors, flat = read_only(posteriors.reshape(len(x), n_states)), constants.reshape(1, -1)

    def part(start: int, stop: int) -> Floats:
        found = np.zeros((1 + len(expression.names), n_states, n_features))
        memory = scratch("expression", 1, (n_states + 1 + _MOST_VALUES) * _TILE)
        add(x, start, stop, posteriors, flat, memory, found)
        return found

    first, *others = in_parts(part, len(x), n_states * n_features * _NANOSECONDS_A_CELL)
    return sum(others, first)


@cache
def _table_kernel(expression: Expression, n_constants: int) -> Callable[..., None]:
    function, prepare = on_lanes(expression.function), on_lanes(expression.prepare)
    like = (0.0,) * n_constants

    @kernel_for(expression.function, expression.prepare)
    def fill(x: Floats, start: int, stop: int, flat: Floats, memory: Floats, out: Floats) -> None:
        n_states, n_features, zero = out.shape[1], x.shape[1], full_like(_LANES, 0.0)
        totals, constants = column_of(zero, memory), column_of(0.0, flat)
        for first in range(start, stop, N_LANES):
            steps = minimum(first + lane_numbers(zero), stop - 1)
            for state in range(n_states):
                totals[state] = zero
            for feature in range(n_features):
                seen = take(x, steps * n_features + feature)
                values = prepare(seen, read_tuple(constants, like))
                for state in range(n_states):
                    own = constants + (state * n_features + feature) * len(like)
                    found = function(values, read_tuple(own, like))
                    totals[state] += where(seen == seen, found, 0.0)
            scatter(totals, out, steps)

    return fill


@cache
def _sums_kernel(expression: Expression, n_constants: int) -> Callable[..., None]:
    function, prepare = on_lanes(expression.function), on_lanes(expression.prepare)
    like = (0.0,) * n_constants

    @kernel_for(expression.function, expression.prepare)
    def add(
        x: Floats,
        start: int,
        stop: int,
        posteriors: Floats,
        flat: Floats,
        memory: Floats,
        out: Floats,
    ) -> None:
        _, n_states, n_features = out.shape
        zero, constants = full_like(_LANES, 0.0), column_of(0.0, flat)
        shared = read_tuple(constants, like)
        example = prepare(zero, shared)
        nothing = zeros_like(function(example, shared))
        weights = column_of(zero, memory)
        presence = weights + n_states * (_TILE // N_LANES)
        prepared = presence + _TILE // N_LANES
        for first in range(start, stop, _TILE):
            n_vectors = (min(_TILE, stop - first) + N_LANES - 1) // N_LANES
            for vector in range(n_vectors):
                steps = minimum(first + vector * N_LANES + lane_numbers(zero), stop - 1)
                gather(weights + vector * n_states, posteriors, steps)
            for feature in range(n_features):
                for vector in range(n_vectors):
                    steps = first + vector * N_LANES + lane_numbers(zero)
                    seen = take(x, minimum(steps, stop - 1) * n_features + feature)
                    presence[vector] = where((seen == seen) & (steps < stop), 1.0, 0.0)
                    write_tuple(prepared + vector * len(example), prepare(seen, shared))
                for state in range(n_states):
                    own = read_tuple(constants + (state * n_features + feature) * len(like), like)
                    count, totals = zero, nothing
                    for vector in range(n_vectors):
                        weight = weights[vector * n_states + state] * presence[vector]
                        values = read_tuple(prepared + vector * len(example), example)
                        count += weight
                        totals = add_weighted(totals, weight, function(values, own))
                    out[0, state, feature] += sum_lanes(count)
                    for term in range(len(totals)):
                        out[1 + term, state, feature] += sum_lanes(totals[term])

    return add
