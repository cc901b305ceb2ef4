"""The check that a series or frame is in time order, by its own index or its column of dates."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import numpy as np

from hmmx.arrays import Integers
from hmmx.data.dates import is_date
from hmmx.data.frames import as_array, is_from_library, wrapped
from hmmx.data.times import find_backward_step, is_time_name
from hmmx.errors import HMMError

UNDATED = (np.ndarray, list, tuple, str)
"""Containers that have no index, and so are taken in the order given."""


def check_time_order(
    values: Any, offsets: Integers | None = None, rows: Integers | None = None, name: object = None
) -> None:
    """Refuse dates that run backwards. They are never sorted, since results come in row order.

    Args:
        offsets: where `values` is cut into sequences, if it is.
        rows: the row of `values` for each step of those sequences, if they differ.
        name: what to call the sequence, if it is one of many.
    """
    if (
        isinstance(values, UNDATED)
        or _has_rising_index(values)
        or not (columns := time_columns(values))
    ):
        return
    if rows is not None:
        columns = {title: column.take(rows) for title, column in columns.items()}
    if found := find_backward_step(columns, np.zeros(0, int) if offsets is None else offsets):
        subject = found.column if found.column.startswith("the index") else repr(found.column)
        row = found.step if rows is None else rows[found.step]
        raise HMMError(
            f"time runs backwards: {subject} falls at row {row}"
            f"{'' if name is None else f' of sequence {name!r}'}. Sort the rows by time, and split "
            "several series with Sequences.from_frame. To keep this order, give the values "
            "without their dates."
        )


def latest_date(chunk: Any, before: np.datetime64 | None) -> np.datetime64 | None:
    """The date that a stream has reached with this chunk, which must not begin any earlier."""
    columns = () if isinstance(chunk, UNDATED) else time_columns(chunk).values()
    dated = [each for each in columns if isinstance(each, np.ndarray) and each.dtype.kind == "M"]
    # Among several columns of dates, a single row cannot show which is the time of the step.
    if len(dated) != 1 or not len(dates := dated[0][~np.isnat(dated[0])]):
        return before
    if before is not None and dates[0] < before:
        raise HMMError(
            f"time runs backwards: this chunk begins at {dates[0]}, but the stream has reached "
            f"{before}. Give the chunks in time order, or the values without their dates."
        )
    latest: np.datetime64 = dates[-1]
    return latest


def _has_rising_index(values: Any) -> bool:
    """The usual case, which pandas remembers from one call to the next."""
    if not hasattr(values, "iloc") or hasattr(values, "dask"):
        return False
    index = values.index
    return bool(index.dtype.kind == "M" and index.is_monotonic_increasing and index.is_unique)


def time_columns(values: Any) -> dict[str, Any]:
    """The parts of a series, frame or mapping of columns that may say when each step was: its
    index, and any column of dates or named as a time, unless it is the only column. Text comes as
    an Arrow array."""
    if isinstance(values, Mapping):
        found = {
            str(name): _as_times(name, each) for name, each in values.items() if len(values) > 1
        }
        for column in values.values():
            found |= _index_times(column)
    elif not is_from_library(values):
        return {}
    else:
        found = _index_times(values)
        if hasattr(values, "iloc") and hasattr(values, "items"):  # pandas is quicker unwrapped
            columns = _pandas_candidates(values) if values.ndim == 2 and values.shape[1] > 1 else []
        elif hasattr(type(values), "columns") and isinstance(data := wrapped(values), list):
            columns = [(series.name, series) for series in data] if data[1:] else []
        else:
            columns = []
        found |= {str(name): _as_times(name, column) for name, column in columns}
    return {name: column for name, column in found.items() if column is not None}


def _pandas_candidates(frame: Any) -> list[tuple[object, Any]]:
    """Taking a column out of a frame is slow, so those of plain measurements stay in."""
    described = enumerate(zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True))
    return [
        (name, frame.iloc[:, position])
        for position, (name, dtype) in described
        if dtype.kind not in "fiub" or is_time_name(str(name))
    ]


def _index_times(values: Any) -> dict[str, Any]:
    if not hasattr(values, "iloc") or hasattr(values, "dask"):
        return {}
    index = values.index
    if index.is_monotonic_increasing and index.dtype.kind in "iu":
        return {}  # the usual row numbers
    levels = map(index.get_level_values, range(index.nlevels))
    return {
        # Durations in an index are times since the start, whatever they are called.
        f"the index {level.name or ''}".strip(): _as_times(
            "time" if level.dtype.kind == "m" else level.name, level
        )
        for level in levels
    }


def _as_times(name: object, column: Any) -> Any:
    """A column as `find_backward_step` takes it, or None if it holds no times."""
    if isinstance(column, str | Mapping) or not hasattr(column, "__len__"):
        return None
    is_named_so = is_time_name(str(name))
    kind = str(getattr(column, "dtype", "")).lower()
    if not len(column) or (not is_named_so and kind.startswith(("float", "int", "uint", "bool"))):
        return None
    if kind.startswith("period") or (kind.startswith("datetime64") and "," in kind):
        stamps = column.array  # pandas' periods and zoned times
        stamps = stamps.to_timestamp() if kind.startswith("period") else stamps.tz_convert(None)
        return np.asarray(stamps)

    opening = as_array(column.iloc[:20] if hasattr(column, "iloc") else column[:20])
    if opening.ndim > 1:
        return None
    if opening.dtype.kind in "Mmiuf":
        return as_array(column) if is_named_so or opening.dtype.kind == "M" else None
    first = next((each for each in opening.tolist() if isinstance(each, str | date)), "")
    if not is_date(str(first)) and not (is_named_so and first):
        return None
    return _as_arrow_text(column)


def _as_arrow_text(column: Any) -> Any:
    import pyarrow as pa

    try:
        array = column.to_arrow() if hasattr(column, "to_arrow") else column
        if not isinstance(array, pa.Array | pa.ChunkedArray):
            array = pa.array(array, from_pandas=True)
        texts = array.cast(pa.string()).fill_null("")
    except (pa.ArrowException, TypeError):  # Values of several types are no column of times.
        return None
    return texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
