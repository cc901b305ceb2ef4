"""One sequence, in whatever container it came, as a NumPy array with time first.

A data frame becomes a structured array, which slices like any other and keeps its column names.
Whatever a container calls missing becomes NaN or None.
"""

from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmmx.errors import HMMError

_FRAME_LIBRARIES = {"pandas", "polars", "pyarrow", "narwhals", "modin", "cudf"}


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
    if any(kind.__module__.partition(".")[0] in _FRAME_LIBRARIES for kind in type(values).__mro__):
        return _from_library(values)
    if hasattr(values, "__array__") and np.ndim(values):
        return np.asarray(values)
    if isinstance(values, Iterable) and not isinstance(values, Set | str | bytes | np.ndarray):
        return _from_list(list(values))
    raise HMMError(
        f"{values!r:.60} is not a sequence. Give a list, string, array, series or data frame."
    )


def from_columns(columns: Mapping[str, NDArray[Any]]) -> NDArray[Any]:
    """A structured array with a field for each column."""
    lengths = {name: len(column) for name, column in columns.items()}
    if len(set(lengths.values())) != 1:
        raise HMMError(f"a table needs columns of one length, not {lengths or 'no columns'}.")
    fields = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
    table = np.empty(max(lengths.values()), fields)
    for name, column in zip(table.dtype.names or (), columns.values(), strict=True):
        table[name] = column
    return table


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


def _from_library(native: Any) -> NDArray[Any]:
    import narwhals as nw

    data = nw.from_native(native, allow_series=True, pass_through=True)
    if isinstance(data, nw.LazyFrame):
        data = data.collect()
    if isinstance(data, nw.DataFrame):
        return from_columns({str(each.name): _from_series(each) for each in data.iter_columns()})
    return _from_series(data) if isinstance(data, nw.Series) else as_array(np.asarray(native))


def _from_series(series: Any) -> NDArray[Any]:
    array: NDArray[Any] = series.to_numpy()
    if array.dtype == object and series.null_count():
        return np.where(series.is_null().to_numpy(), np.array(None), array)
    return array
