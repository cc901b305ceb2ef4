"""The gaps in rows of correlated normal features, each filled with its expectation given the rest.

P(seen) = P(seen, filled) / P(filled | seen), and the divisor is the peak of a normal whose inverse
covariance is the precision matrix's block for the gaps. So a row with m gaps needs the inverse of
an m×m matrix, and is then scored as a whole row is. States lie across the lanes.
"""

import math
from typing import NamedTuple

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.emissions.kernels.lanewise import log
from hmmx.emissions.kernels.translation import kernel_for
from hmmx.engine.memory import read_only, scratch
from hmmx.engine.simd.columns import Column, column_of, take
from hmmx.engine.simd.compiler import inlined
from hmmx.engine.simd.lanes import full_like, lane_numbers, minimum, where

_WIDTH = 8
_LANES = (0,) * _WIDTH


class Gaps(NamedTuple):
    """A row for each gap, in order of step and feature. The states are padded to whole lanes."""

    places: Integers  # The step and the feature.
    deviations: Floats  # By state: the expected distance from the centre.
    log_peaks: Floats  # By state: a step's add up to log P(filled | seen).


NO_GAPS = Gaps(np.empty((0, 2), np.int64), np.empty((0, 0)), np.empty((0, 0)))
_NO_POSTERIORS = read_only(np.empty((0, 0)))


def lay_out(centres: Floats, precisions: Floats) -> Floats:
    """Groups of states × (the centre, then each row of the precision matrix) × D × lanes."""
    n_states, n_features = centres.shape
    states = np.minimum(np.arange(n_states + -n_states % _WIDTH), n_states - 1)
    rows = np.concatenate([centres[:, None], precisions], axis=1)[states]
    groups: Floats = rows.reshape(-1, _WIDTH, 1 + n_features, n_features)
    return groups.transpose(0, 2, 3, 1).copy()


def fill(x: Floats, parameters: Floats, posteriors: Floats | None = None) -> tuple[Gaps, Floats]:
    """The gaps of x and, given posteriors, the K×D×D weighted sum of their covariances."""
    n_groups, _, n_features, _ = parameters.shape
    cells = np.flatnonzero(np.isnan(x))
    found = np.empty((2, len(cells), n_groups * _WIDTH))
    gaps = Gaps(np.empty((len(cells), 2), np.int64), *found)
    weights = _NO_POSTERIORS if posteriors is None else read_only(posteriors)
    covariances = np.zeros((n_groups, n_features**2 * _WIDTH * (posteriors is not None)))
    memory = scratch("gaps", 1, (n_features + 2) * n_features * _WIDTH)
    _fill(x, cells, parameters.reshape(n_groups, -1), weights, memory, *gaps, covariances)
    by_state = covariances.reshape(n_groups, -1, _WIDTH).mT.reshape(-1, n_features, n_features)
    return gaps, by_state[: weights.shape[1]]


@kernel_for()
def _fill(
    x: Floats,
    cells: Integers,
    parameters: Floats,
    posteriors: Floats,
    memory: Floats,
    places: Integers,
    deviations: Floats,
    log_peaks: Floats,
    covariances: Floats,
) -> None:
    n_features, n_groups, zero = x.shape[1], len(parameters), full_like(_LANES, 0.0)
    for gap in range(len(cells)):
        places[gap, 0], places[gap, 1] = divmod(cells[gap], n_features)
    pulls = column_of(zero, memory)
    peaks, inverse = pulls + n_features, pulls + 2 * n_features
    for group in range(n_groups):
        centres = column_of(zero, parameters) + group * (1 + n_features) * n_features
        precisions = centres + n_features
        sums = column_of(zero, covariances) + group * n_features * n_features
        states = minimum(group * _WIDTH + lane_numbers(zero), posteriors.shape[1] - 1)
        first = n_before = 0
        while first < len(cells):
            step, n, is_as_before = places[first, 0], 0, True
            while first + n < len(cells) and places[first + n, 0] == step:
                is_as_before &= places[first + n, 1] == places[first + n - n_before, 1]
                n += 1
            if not (is_as_before and n == n_before):
                for i in range(n):
                    row = precisions + places[first + i, 1] * n_features
                    for j in range(n):
                        inverse[i * n + j] = row[places[first + j, 1]]
                _invert(inverse, n, peaks)

            for i in range(n):
                row, pull = precisions + places[first + i, 1] * n_features, zero
                for feature in range(n_features):
                    seen = x[step, feature]
                    pull += row[feature] * where(seen == seen, centres[feature] - seen, 0.0)
                pulls[i] = pull
            for i in range(n):
                expected = zero
                for j in range(n):
                    expected += inverse[i * n + j] * pulls[j]
                column_of(zero, deviations)[(first + i) * n_groups + group] = expected
                column_of(zero, log_peaks)[(first + i) * n_groups + group] = peaks[i]
            if len(posteriors):
                weight = take(posteriors, step * posteriors.shape[1] + states)
                for i in range(n):
                    row = sums + places[first + i, 1] * n_features
                    for j in range(n):
                        row[places[first + j, 1]] += weight * inverse[i * n + j]
            first, n_before = first + n, n


@inlined
def _invert(matrix: Column, n: int, log_peaks: Column) -> None:
    """Gauss-Jordan elimination in place. Each pivot is the precision of one gap, given the last."""
    for pivot in range(n):
        row = matrix + pivot * n
        log_peaks[pivot] = 0.5 * log(row[pivot] * (0.5 / math.pi))
        scale = 1.0 / row[pivot]
        row[pivot] = full_like(scale, 1.0)
        for j in range(n):
            row[j] = row[j] * scale
        for i in range(n):
            if i != pivot:
                other = matrix + i * n
                factor, other[pivot] = other[pivot], full_like(scale, 0.0)
                for j in range(n):
                    other[j] = other[j] - factor * row[j]
