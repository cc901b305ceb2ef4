"""Weighted sums that NumPy cannot form quickly when there are few states.

States lie across the lanes of a vector. Spare lanes read on into the next row of the posteriors
and land in padding; the last row has no next, so it is taken one state at a time.
"""

import math
from typing import Any

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.engine.memory import read_only
from hmmx.engine.simd.columns import column_of
from hmmx.engine.simd.compiler import inlined, kernel
from hmmx.engine.simd.lanes import N_LANES, Lanes, count_lanes, full_like

_TILE = 128  # Steps whose posteriors stay in the first cache while each feature visits them.


def sums_by_code(codes: Integers, posteriors: Floats, n_codes: int) -> Floats:
    """n_codes×K: the posteriors summed over the steps that have each code."""
    n_states = posteriors.shape[1]
    width, padded = _layout(n_states, 4)
    sums = np.zeros((n_codes, padded))
    codes = read_only(codes, np.uint8 if codes.itemsize == 1 else np.int64)
    _add_by_code(width, codes, read_only(posteriors), sums)
    return sums[:, :n_states]


def centred_moments(x: Floats, posteriors: Floats, centres: Floats) -> Floats:
    """3×K×D: Σₜ posterior × (x − centre)ⁿ for n = 0, 1, 2, over the values that are not NaN."""
    n_states, n_features = centres.shape
    width, padded = _layout(n_states, N_LANES)
    work = np.zeros((4, n_features, padded))
    work[3, :, :n_states] = centres.T
    _add_moments(width, read_only(x), read_only(posteriors), work.reshape(4 * n_features, padded))
    return work[:3, :, :n_states].mT


def _layout(n_states: int, widest: int) -> tuple[tuple[int, ...], int]:
    """The number of lanes as a tuple's length, and the states padded to whole vectors."""
    width = min(1 << (n_states - 1).bit_length(), widest)
    return (0,) * width, width * math.ceil(n_states / width)


@inlined
def _lanes_at(like: Lanes, table: Floats, row: int, column: int) -> Any:
    return column_of(like, column_of(0.0, table) + (row * table.shape[1] + column))


@kernel
def _add_by_code(width: tuple[int, ...], codes: Integers, posteriors: Floats, sums: Floats) -> None:
    last = max(len(codes) - 1, 0)
    for first in range(0, last, _TILE):
        _add_rows(full_like(width, 0.0), first, min(first + _TILE, last), codes, posteriors, sums)
    _add_rows(0.0, last, len(codes), codes, posteriors, sums)


@inlined
def _add_rows(
    zero: Lanes, first: int, stop: int, codes: Integers, posteriors: Floats, sums: Floats
) -> None:
    for state in range(0, posteriors.shape[1], count_lanes(zero)):
        for step in range(first, stop):
            cell = _lanes_at(zero, sums, codes[np.uint64(step)], state)
            cell[0] = cell[0] + _lanes_at(zero, posteriors, step, state)[0]


@kernel
def _add_moments(width: tuple[int, ...], x: Floats, posteriors: Floats, work: Floats) -> None:
    last = max(len(x) - 1, 0)
    for first in range(0, last, _TILE):
        _add_powers(full_like(width, 0.0), first, min(first + _TILE, last), x, posteriors, work)
    _add_powers(0.0, last, len(x), x, posteriors, work)


@inlined
def _add_powers(
    zero: Lanes, first: int, stop: int, x: Floats, posteriors: Floats, work: Floats
) -> None:
    n_features = x.shape[1]
    for state in range(0, posteriors.shape[1], count_lanes(zero)):
        for feature in range(n_features):
            centre = _lanes_at(zero, work, 3 * n_features + feature, state)[0]
            count, total, squares = zero, zero, zero
            for step in range(first, stop):
                value = _lanes_at(0.0, x, step, feature)[0]
                if value == value:
                    weight, deviation = _lanes_at(zero, posteriors, step, state)[0], value - centre
                    count = count + weight
                    total = total + weight * deviation
                    squares = squares + weight * deviation * deviation
            for power, moment in enumerate((count, total, squares)):
                cell = _lanes_at(zero, work, power * n_features + feature, state)
                cell[0] = cell[0] + moment
