"""Observed values that mark a state, such as 999 for a death, and are no measurement."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Booleans, Integers
from hmmx.data.frames import as_array, from_columns
from hmmx.data.labels import Labels
from hmmx.data.sequences import Sequences, flat


def without_markers(
    x: Any, columns: Sequence[str], markers: Mapping[int, Any]
) -> tuple[Any, Integers]:
    """The table with nothing observed on its marked rows; and the state each row marks, or −1."""
    table = as_array(flat(x))
    names, marked = table.dtype.names or (), np.full(len(table), -1)
    for state, marker in markers.items():
        for name in set(columns) & set(names):
            marked[_equals(table[name], marker)] = state
    cleared = from_columns(
        {
            name: _cleared(table[name], marked >= 0) if name in columns else table[name]
            for name in names
        }
    )
    return x.with_values(cleared) if isinstance(x, Sequences) else cleared, marked


def marker_labels(
    marked: Integers, missing: Integers, states: Sequence[int], n_states: int
) -> Labels:
    """A marked row is in its state. A row with a measurement is in none of these `states`."""
    codes = np.full(len(marked), n_states + 1)
    codes[missing] = n_states
    others = ~np.isin(np.arange(n_states), states)
    return Labels(np.where(marked >= 0, marked, codes), others[None])


def with_markers(
    observations: NDArray[Any], states: Integers, markers: Mapping[int, Any]
) -> NDArray[Any]:
    """Drawn observations, in which each marked state emits its marker."""
    if names := observations.dtype.names:
        return from_columns(
            {name: with_markers(observations[name], states, markers) for name in names}
        )
    kinds = {np.asarray(each).dtype.kind for each in (observations, *markers.values())}
    marked = observations.astype(
        np.result_type(observations, *markers.values()) if kinds <= set("iuf") else object
    )
    for state, marker in markers.items():
        marked[states == state] = marker
    return marked


def _equals(column: NDArray[Any], marker: Any) -> Booleans:
    """As in a file, the number 999 and the text "999" are the same."""
    forms = {marker, str(marker)}
    with suppress(ValueError):
        forms.add(float(marker))
    if column.dtype.kind in "iuf":
        found = np.isin(column, [each for each in forms if not isinstance(each, str)])
    else:
        found = np.frompyfunc(forms.__contains__, 1, 1)(column).astype(bool)
    return np.asarray(found.any(axis=tuple(range(1, found.ndim))))


def _cleared(column: NDArray[Any], rows: Booleans) -> NDArray[Any]:
    cleared = column.astype(float if column.dtype.kind in "biuf" else object)
    cleared[rows] = np.nan
    return cleared
