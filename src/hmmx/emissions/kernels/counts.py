"""The log densities of rows of counts, added up from a table for each feature."""

import numpy as np

from hmmx.arrays import Floats
from hmmx.engine.memory import aligned_empty, read_only
from hmmx.engine.simd.columns import Column, column_of
from hmmx.engine.simd.compiler import inlined, kernel
from hmmx.engine.simd.lanes import Lanes, full_like, maximum, minimum

_WIDTH = 8  # States lie across the lanes.
_LANES = (0,) * _WIDTH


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
    size, x = len(x) * n_states, read_only(x.reshape(len(x), tables.shape[1]))
    out = np.empty((1, size + _WIDTH))
    _add_up(tables.reshape(len(tables), -1), float(lowest), x, n_states, out)
    return out[0, :size].reshape(len(x), n_states)


@kernel
def _add_up(tables: Floats, lowest: float, x: Floats, n_states: int, out: Floats) -> None:
    """Spare lanes spill into the rows that follow, so those are written later."""
    (n_steps, n_features), zero = x.shape, full_like(_LANES, 0.0)
    n_rows = tables.shape[1] // (n_features * _WIDTH)
    for group in range(len(tables) - 1, -1, -1):
        results = column_of(0.0, out) + group * _WIDTH
        for step in range(0, n_steps, 2):  # Two at once, or each sum would wait for the last.
            table = column_of(zero, tables) + group * n_features * n_rows
            first, second, after = zero, zero, min(step + 1, n_steps - 1)
            for feature in range(n_features):
                first += _entry(table, x[step, feature] - lowest, n_rows)
                second += _entry(table, x[after, feature] - lowest, n_rows)
                table = table + n_rows
            column_of(zero, results + step * n_states)[0] = first
            column_of(zero, results + after * n_states)[0] = second


@inlined
def _entry(table: Column, place: float, n_rows: int) -> Lanes:
    """A NaN finds the last row."""
    return table[int(maximum(minimum(place, n_rows - 1.0), 0.0))]
