"""The dates that a series or frame brings with it, for the horizontal axis."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmmx.data.chronology import time_columns
from hmmx.data.columns import named_columns, names_of_columns
from hmmx.data.dates import date_readings
from hmmx.data.sequences import Sequences
from hmmx.model import HMM


class Dated(NamedTuple):
    """Data that the model can read, with its dates and their name if it has any that rise."""

    x: Any
    dates: NDArray[np.datetime64] | None = None
    name: str | None = None


def with_own_dates(model: HMM, x: Any) -> Dated:
    """Find the dates in the data's index, or else in its one column of dates."""
    values = x.values if isinstance(x, Sequences) else x
    if isinstance(values, np.ndarray) and values.dtype.names:
        values = {name: values[name] for name in values.dtype.names}
    found = {name: _readings(column) for name, column in time_columns(values).items()}
    found = {name: readings for name, readings in found.items() if readings}
    columns = (names_of_columns(x) or ()) if found else ()
    names = [name for name in found if name not in columns] or list(found)
    if len(names) != 1:
        return Dated(x)
    [name] = names
    rising = [dates for dates in found[name] if (dates[1:] > dates[:-1]).all()]
    # Text such as 01/02/2024 may rise whether its day or its month comes first.
    if not rising or any((dates != rising[0]).any() for dates in rising):
        return Dated(x)
    if name in columns and model.columns is None and not model.varies:
        # A model that goes by position would take the dates for one more feature.
        x = named_columns(x, [column for column in columns if column != name])
    return Dated(x, rising[0], name.removeprefix("the index").strip() or "date")


def _readings(column: Any) -> list[NDArray[np.datetime64]]:
    if isinstance(column, np.ndarray):
        return [column] if column.dtype.kind == "M" else []
    return date_readings(column)
