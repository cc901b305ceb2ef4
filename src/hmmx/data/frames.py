"""One sequence, in whatever container it came, as a NumPy array with time first.

A data frame becomes a structured array, which slices like any other and keeps its column names.
Whatever a container calls missing becomes NaN or None.
"""

from collections.abc import Iterable, Mapping, Set
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Integers
from hmmx.errors import HMMError, suggestion

Factors: TypeAlias = tuple[list[Any], Integers]

_LIBRARIES = {"pandas", "polars", "pyarrow", "narwhals", "modin", "cudf", "dask"}


def as_array(values: Any) -> NDArray[Any]:
    """The array for a list, array, series, data frame or mapping of columns."""
    if type(values) is np.ndarray and values.ndim:
        return values
    if isinstance(values, list | tuple):
        return _from_list(values)
    if isinstance(values, np.ma.MaskedArray):
        filled = values.data.astype(float if values.dtype.kind in "biuf" else object)
        filled[np.ma.getmaskarray(values)] = np.nan
        return as_array(filled)
    if isinstance(values, Mapping):
        return from_columns({str(name): as_array(column) for name, column in values.items()})
    if is_from_library(values):
        return _from_library(values)
    if hasattr(values, "__array__") and np.ndim(values):
        return np.asarray(values)
    if isinstance(values, Iterable) and not isinstance(values, Set | str | bytes | np.ndarray):
        return _from_list(list(values))
    raise HMMError(
        f"{values!r:.60} is not a sequence. Give a list, string, array, series or data frame."
    )


def factorised(values: Any) -> Factors | None:
    """For a series of text, or a frame of one: its distinct values, and each step's place there.

    The values are in order of first appearance, and end with None for the missing steps.
    """
    data = wrapped(values) if is_from_library(values) and hasattr(values, "__len__") else None
    if isinstance(data, list):
        data = data[0] if len(data) == 1 else None
    return None if data is None else _factorised(data)


def from_columns(columns: Mapping[str, NDArray[Any]]) -> NDArray[Any]:
    """A structured array with a field for each column."""
    if not columns:
        raise HMMError("the table has no columns of observations.")
    lengths = {name: len(column) for name, column in columns.items()}
    if len(set(lengths.values())) > 1:
        raise HMMError(f"a table needs columns of one length, not {lengths}.")
    # Given a list of fields instead, NumPy would rename a column whose name is empty.
    formats = [np.dtype((column.dtype, column.shape[1:])) for column in columns.values()]
    table = np.empty(max(lengths.values()), np.dtype({"names": list(columns), "formats": formats}))
    for name, column in columns.items():
        table[name] = column
    return table


def column_names(table: NDArray[Any], given: Any) -> list[str]:
    """One name or several, each checked against the table's columns."""
    several = isinstance(given, Iterable) and not isinstance(given, str)
    names, valid = [str(name) for name in (given if several else [given])], table.dtype.names or ()
    for name in names:
        if name not in valid:
            raise HMMError(f"there is no column {name!r}. {suggestion(name, valid)}")
    if not names:
        raise HMMError(f"no column is named. Choose from {valid}.")
    return list(dict.fromkeys(names))


def group_rows(table: NDArray[Any], by: list[str]) -> Factors:
    """The distinct ids in order of first appearance, and each row's position among them."""
    for name in by:
        if (missing := (table[name] != table[name]) | (table[name] == np.array(None))).any():
            raise HMMError(f"the id in column {name!r} at index {missing.argmax()} is missing.")
    ids = from_columns({name: _as_datetimes(table[name]) for name in by})
    ids = ids if len(by) > 1 else ids[by[0]]
    # Rows come in runs of one id, so only the head of each run is looked up.
    heads = np.flatnonzero(np.append(len(ids) > 0, ids[1:] != ids[:-1]))
    keys = ids[heads].tolist()
    positions = {key: position for position, key in enumerate(dict.fromkeys(keys))}
    groups = np.fromiter(map(positions.__getitem__, keys), np.intp, len(keys))
    return list(positions), np.repeat(groups, np.diff(heads, append=len(ids)))


def _as_datetimes(column: NDArray[Any]) -> NDArray[Any]:
    """Times in nanoseconds would become plain integers in Python, so coarsen them if exact."""
    if column.dtype == "M8[ns]" and ((coarse := column.astype("M8[us]")) == column).all():
        return coarse
    return column


def _from_list(values: list[Any] | tuple[Any, ...]) -> NDArray[Any]:
    if values and not isinstance(values[0], str):
        try:
            array = np.array(values)
        except ValueError:  # Rows of unequal length, which the family reports with their place.
            pass
        else:
            # NumPy would turn the numbers and NaNs among strings into text.
            return np.array(values, object) if array.dtype.kind in "SU" else array
    return np.fromiter(values, object, len(values))


def is_from_library(values: Any) -> bool:
    return any(kind.__module__.partition(".")[0] in _LIBRARIES for kind in type(values).__mro__)


def wrapped(native: Any) -> Any:
    """A Narwhals series, or a list of them for a data frame; None for anything else."""
    import narwhals as nw

    if hasattr(native, "dask") and hasattr(native, "iloc" if native.ndim == 2 else "index"):
        native = native.compute()
    elif type(native).__module__.startswith("pyarrow"):
        native = _plain_arrow(native)
    if hasattr(native, "iloc") and native.ndim == 2:  # Only pandas lets names repeat.
        names = [str(name) for name in native.columns]
        if len(set(names)) < len(names):
            raise HMMError(f"the columns {names!r:.200} repeat a name. Rename or drop one.")
    data = nw.from_native(native, allow_series=True, pass_through=True)
    if isinstance(data, nw.LazyFrame):
        data = data.collect()
    if isinstance(data, nw.DataFrame):
        return list(data.iter_columns())
    return data if isinstance(data, nw.Series) else None


def _plain_arrow(native: Any) -> Any:
    """A table or chunked array, which Narwhals knows, without the string views that it does not."""
    import pyarrow as pa

    def plain(column: Any) -> Any:
        column = pa.chunked_array([column]) if isinstance(column, pa.Array) else column
        kind = column.type
        if pa.types.is_dictionary(kind) and pa.types.is_string_view(kind.value_type):
            parts = [
                part.dictionary.cast(pa.large_string()).take(part.indices) for part in column.chunks
            ]
            return pa.chunked_array(parts, pa.large_string())
        return column.cast(pa.large_string()) if pa.types.is_string_view(kind) else column

    if isinstance(native, pa.Table | pa.RecordBatch):
        return pa.table(list(map(plain, native.columns)), native.schema.names)
    return plain(native) if isinstance(native, pa.Array | pa.ChunkedArray) else native


def _from_library(native: Any) -> NDArray[Any]:
    data = wrapped(native)
    if isinstance(data, list):
        return from_columns({str(series.name): _from_series(series) for series in data})
    return as_array(np.asarray(native)) if data is None else _from_series(data)


def _from_series(series: Any) -> NDArray[Any]:
    if factors := _factorised(series):
        distinct, positions = factors
        return np.fromiter(distinct, object)[positions]
    array: NDArray[Any] = series.to_numpy()
    if array.dtype == object and series.null_count():
        return np.where(series.is_null().to_numpy(), np.array(None), array)
    return array


def _factorised(series: Any) -> Factors | None:
    import narwhals as nw

    if series.dtype not in (nw.String, nw.Categorical, nw.Enum):
        return None
    if series.implementation.is_pandas_like():  # Several times quicker than the general way.
        positions, found = series.to_native().factorize()
        return [*found.tolist(), None], np.asarray(positions)
    distinct = series.unique(maintain_order=True).drop_nulls().to_list()
    if not distinct:
        return None
    codes = series.replace_strict(distinct, list(range(len(distinct))), default=-1)
    return [*distinct, None], codes.to_numpy()
