"""The two matrix products of a normal with a full covariance: whitening, and sums of squares.

BLAS would need the deviations from each state's centre written out first, and would work on both
halves of a triangle. Here four rows at a time stay in registers.
"""

import math

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.emissions.kernels.gaps import Gaps
from hmmx.engine.memory import read_only, scratch
from hmmx.engine.simd.columns import column_of, gather, room_for, scatter
from hmmx.engine.simd.compiler import kernel
from hmmx.engine.simd.lanes import N_LANES, TILE, full_like, lane_numbers, maximum, minimum, where

_LANES = (0,) * N_LANES
_STEPS_IN_CACHE = 32


def lay_out(centres: Floats, whiteners: Floats, peaks: Floats) -> Floats:
    """For each state: its peak, its centre, and its whitener with rows of 0 up to a whole tile."""
    n_states, n_features = centres.shape
    padding = np.zeros((n_states, -n_features % TILE * n_features))
    return np.hstack([peaks[:, None], centres, whiteners.reshape(n_states, -1), padding])


def write_log_densities(x: Floats, gaps: Gaps, parameters: Floats, out: Floats) -> None:
    """peak − |whitener × (x − centre)|², into the T×K `out`."""
    memory = scratch("correlated", 1, (2 * x.shape[1] + room_for(len(parameters))) * N_LANES)
    _whiten(x, *gaps, parameters, memory, out)


def weighted_products(x: Floats, gaps: Gaps, centres: Floats, posteriors: Floats) -> Floats:
    """K×(D+1)×(D+1): the lower triangle of Σₜ posterior × v vᵀ, where v is x − centre and a 1."""
    size = x.shape[1] + 1
    padded = size + -size % N_LANES
    sums = np.zeros((len(centres), padded * padded))
    memory = scratch("correlated", 2, _STEPS_IN_CACHE * padded)
    _add_products(x, gaps.places, gaps.deviations, read_only(centres), posteriors, memory, sums)
    return sums.reshape(-1, padded, padded)[:, :size, :size]


@kernel
def _whiten(
    x: Floats,
    places: Integers,
    filled: Floats,
    log_peaks: Floats,
    parameters: Floats,
    memory: Floats,
    out: Floats,
) -> None:
    """Each lane takes a step."""
    (n_steps, n_features), zero = x.shape, full_like(_LANES, 0.0)
    features = column_of(zero, memory)
    deviations, logs = features + n_features, features + 2 * n_features
    first_gap = last_gap = 0
    for start in range(0, n_steps, N_LANES):
        steps = start + lane_numbers(zero)
        gather(features, x, minimum(steps, n_steps - 1))
        while last_gap < len(places) and places[last_gap, 0] < start + N_LANES:
            last_gap += 1
        for state in range(len(parameters)):
            own = column_of(0.0, parameters) + state * parameters.shape[1]
            logs[state] = zero + own[0]
            for feature in range(n_features):
                deviations[feature] = features[feature] - own[1 + feature]
            for gap in range(first_gap, last_gap):
                lane = places[gap, 0] - start
                column_of(0.0, deviations + places[gap, 1])[lane] = filled[gap, state]
                column_of(0.0, logs + state)[lane] -= log_peaks[gap, state]
            squares = zero
            for row in range(0, n_features, TILE):
                rows = own + (1 + (1 + row) * n_features)
                first = second = third = fourth = zero
                for feature in range(min(row + TILE, n_features)):
                    deviation = deviations[feature]
                    first += deviation * rows[feature]
                    second += deviation * rows[n_features + feature]
                    third += deviation * rows[2 * n_features + feature]
                    fourth += deviation * rows[3 * n_features + feature]
                squares += (first * first + second * second) + (third * third + fourth * fourth)
            # Overflow can make NaN of what is merely far away.
            logs[state] = maximum(logs[state] - squares, -math.inf)
        scatter(logs, out, where(steps < n_steps, steps, -1))
        first_gap = last_gap


@kernel
def _add_products(
    x: Floats,
    places: Integers,
    filled: Floats,
    centres: Floats,
    posteriors: Floats,
    memory: Floats,
    sums: Floats,
) -> None:
    """Each lane takes a feature."""
    (n_steps, n_features), zero = x.shape, full_like(_LANES, 0.0)
    padded = memory.shape[1] // _STEPS_IN_CACHE
    n_vectors, plain = padded // N_LANES, column_of(0.0, memory)
    weighted = column_of(zero, plain + memory.shape[1])
    for cell in range(memory.shape[1]):
        plain[cell] = 1.0
    first_gap = last_gap = 0
    for start in range(0, n_steps, _STEPS_IN_CACHE):
        n_rows = min(_STEPS_IN_CACHE, n_steps - start)
        while last_gap < len(places) and places[last_gap, 0] < start + n_rows:
            last_gap += 1
        for state in range(len(centres)):
            seen, centre = column_of(0.0, x) + start * n_features, centres[state]
            for step in range(n_rows):
                for feature in range(n_features):
                    plain[step * padded + feature] = seen[feature] - centre[feature]
                seen = seen + n_features
            for gap in range(first_gap, last_gap):
                plain[(places[gap, 0] - start) * padded + places[gap, 1]] = filled[gap, state]
            for step in range(n_rows):
                weight = posteriors[start + step, state]
                for vector in range(step * n_vectors, (step + 1) * n_vectors):
                    weighted[vector] = column_of(zero, plain)[vector] * weight
            for row in range(0, n_features + 1, TILE):
                for vector in range(row // N_LANES + 1):
                    first = second = third = fourth = zero
                    for step in range(n_rows):
                        across, down = weighted[step * n_vectors + vector], plain + step * padded
                        first += across * down[row]
                        second += across * down[row + 1]
                        third += across * down[row + 2]
                        fourth += across * down[row + 3]
                    cells = column_of(zero, sums) + ((state * padded + row) * n_vectors + vector)
                    cells[0] += first
                    cells[n_vectors] += second
                    cells[2 * n_vectors] += third
                    cells[3 * n_vectors] += fourth
        first_gap = last_gap
