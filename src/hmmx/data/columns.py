"""Finding a model's observations in a table by the names of their columns."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from hmmx.data.frames import as_array, from_columns
from hmmx.data.sequences import Indices, Sequences
from hmmx.errors import HMMError, suggestion


def read_column_names(given: Any) -> tuple[str, ...]:
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, Iterable) or not (columns := tuple(map(str, names))):
        raise HMMError(f"columns is {given!r:.60}. Give a list of names.")
    if len(set(columns)) < len(columns):
        raise HMMError(f"the columns {columns!r:.200} repeat a name. Names must be distinct.")
    return columns


def names_of_columns(x: Any) -> tuple[str, ...] | None:
    """Those of a table, or of the table in `Sequences`. None if the data has no names.

    The names that pandas and Polars make up for the columns of a bare array do not count.
    """
    values = x.values if isinstance(x, Sequences) else x
    if isinstance(values, str | Indices | list | tuple):
        return None
    if isinstance(values, Mapping):
        names = tuple(map(str, values))
    elif hasattr(values, "column_names"):  # Arrow
        names = tuple(values.column_names)
    elif hasattr(values, "collect_schema"):  # Polars
        names = tuple(values.collect_schema())
    elif isinstance(values, np.ndarray) or not hasattr(values, "iloc"):
        names = as_array(values).dtype.names or ()
    else:
        names = tuple(map(str, getattr(values, "columns", ()) if values.ndim == 2 else ()))
    is_made_up = all(name in (str(n), f"column_{n}") for n, name in enumerate(names))
    return None if is_made_up else names


def named_columns(x: Any, columns: Sequence[str]) -> Any:
    """A table's columns of these names, in this order. Data without names goes by position."""
    if (found := names_of_columns(x)) is None or found == tuple(columns):
        return x
    for name in columns:
        if name not in found:
            raise HMMError(
                f"the model reads the column {name!r}, which the data lacks. "
                f"{suggestion(name, found)} To go by position, give an array."
            )
    values = x.values if isinstance(x, Sequences) else x
    # Only the chosen columns are converted, since the others may be long texts.
    if isinstance(values, Mapping) or hasattr(values, "iloc"):
        keys = {str(key): key for key in getattr(values, "columns", values)}
        if len(keys) == len(found):
            values = {name: values[keys[name]] for name in columns}
    elif hasattr(values, "column_names") or hasattr(values, "get_column"):
        values = {name: values[name] for name in columns}
    table = as_array(values)
    chosen = from_columns({name: table[name] for name in columns})
    return x.with_values(chosen) if isinstance(x, Sequences) else chosen


def table_with(x: Any, columns: Sequence[str]) -> Sequences:
    """These columns of one sequence or many, as `Sequences` of a structured array."""
    columns = list(dict.fromkeys(columns))
    found = names_of_columns(x)
    if found is None and isinstance(x, Sequences) and not len(x.values):
        return x.with_values(from_columns({name: np.empty(0) for name in columns}))
    if found is None:
        raise HMMError(
            f"the model reads the column {columns[0]!r}, but this data has no named columns. "
            "Give a data frame or a dict of columns."
        )
    if absent := [name for name in columns if name not in found]:
        raise HMMError(f"the data has no column {absent[0]!r}. {suggestion(absent[0], found)}")
    if isinstance(chosen := named_columns(x, columns), Sequences):
        return chosen.with_values(as_array(chosen.values))
    return Sequences.from_offsets(rows := as_array(chosen), np.array([0, len(rows)]))


def columns_besides(x: Any, covariates: Sequence[str]) -> tuple[str, ...] | None:
    """A table's other columns, which are the observations. None if the data has no names."""
    if (found := names_of_columns(x)) is None:
        return None
    if not (others := tuple(name for name in found if name not in covariates)):
        raise HMMError(
            f"all the columns {found!r:.200} are read as covariates. Say which hold the "
            "observations, with a dict of families or with columns=."
        )
    return others
