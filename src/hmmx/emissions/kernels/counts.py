"""The log densities of rows of counts, added up from a table for each feature."""

import numpy as np

from hmmx.arrays import Floats
from hmmx.emissions.kernels.sharing import in_parts
from hmmx.engine.memory import aligned_empty, read_only
from hmmx.engine.simd.columns import Column, column_of, put
from hmmx.engine.simd.compiler import inlined, kernel
from hmmx.engine.simd.lanes import Lanes, full_like, lane_numbers, maximum, minimum, where

_WIDTH = 8  # States lie across the lanes.
_LANES = (0,) * _WIDTH
_NANOSECONDS = 0.5  # For one count, and one group of states.


def lay_out(log_densities: Floats) -> Floats:
    """From K×D×counts: groups of states × D × (the counts, and then a gap) × lanes."""
    n_states, n_features, n_counts = log_densities.shape
    n_groups = -(-n_states // _WIDTH)
    padded = np.zeros((n_groups, _WIDTH, n_features, n_counts + 1))
    padded.reshape(-1, n_features, n_counts + 1)[:n_states, :, :-1] = log_densities
    tables = aligned_empty(1, padded.size).reshape(n_groups, n_features, n_counts + 1, _WIDTH)
    tables[...] = padded.transpose(0, 2, 3, 1)
    return tables


def look_up(tables: Floats, lowest: int, x: Floats, n_states: int) -> Floats:
    """T×K, from tables whose counts begin at `lowest`."""
    x, out = read_only(x.reshape(len(x), tables.shape[1])), np.empty((len(x), n_states))
    flat, nanoseconds = tables.reshape(len(tables), -1), len(tables) * x.shape[1] * _NANOSECONDS
    in_parts(lambda a, b: _add_up(flat, float(lowest), x[a:b], out[a:b]), len(x), nanoseconds)
    return out


@kernel
def _add_up(tables: Floats, lowest: float, x: Floats, out: Floats) -> None:
    (n_steps, n_features), zero = x.shape, full_like(_LANES, 0.0)
    n_rows = tables.shape[1] // (n_features * _WIDTH)
    for step in range(0, n_steps, 2):  # Two at once, or each sum would wait for the last.
        after = min(step + 1, n_steps - 1)
        for group in range(len(tables)):
            table = column_of(zero, tables) + group * n_features * n_rows
            first, second = zero, zero
            for feature in range(n_features):
                first += _entry(table, x[step, feature] - lowest, n_rows)
                second += _entry(table, x[after, feature] - lowest, n_rows)
                table = table + n_rows
            _write(out, step, group, first)
            _write(out, after, group, second)


@inlined
def _write(out: Floats, step: int, group: int, sums: Lanes) -> None:
    """Where no harm can come of it, spare lanes spill into a row that is yet to be written."""
    states = group * _WIDTH + lane_numbers(sums)
    cell = step * out.shape[1] + group * _WIDTH
    if cell + _WIDTH <= (out.size if out.shape[1] < _WIDTH else (step + 1) * out.shape[1]):
        column_of(sums, column_of(0.0, out) + cell)[0] = sums
    else:
        put(out, where(states < out.shape[1], step * out.shape[1] + states, -1), sums)


@inlined
def _entry(table: Column, place: float, n_rows: int) -> Lanes:
    """A NaN finds the last row."""
    return table[int(maximum(minimum(place, n_rows - 1.0), 0.0))]
