"""Arrays to and from PyArrow, by way of their buffers.

PyArrow's own conversions, even of a single Python value, import pandas if it is installed. That
would add a third to the time and memory of a short command.
"""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hmmx.arrays import Booleans

Array: TypeAlias = Any  # PyArrow has no type annotations.


def to_numpy(array: Array) -> NDArray[Any]:
    """A read-only view of numbers or truth values that have no nulls."""
    if array.type == pa.bool_():
        return to_numpy(array.cast(pa.uint8())).view(np.bool_)
    return np.from_dlpack(array)


def without_nulls(array: Array, filler: float) -> NDArray[Any]:
    """Numbers, with `filler` in place of each null."""
    if array.null_count:
        array = array.fill_null(from_numpy(np.array([filler]))[0].cast(array.type))
    return to_numpy(array)


def from_numpy(values: NDArray[Any]) -> Array:
    """Numbers or truth values as an Arrow array."""
    if values.dtype == np.bool_:
        return from_numpy(values.view(np.uint8)).cast(pa.bool_())
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def from_texts(texts: Iterable[str]) -> Array:
    encoded = list(map(str.encode, texts))
    lengths = np.fromiter(map(len, encoded), np.int32, len(encoded))
    offsets = np.cumulative_sum(lengths, dtype=np.int32, include_initial=True)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def scalar(text: str) -> Any:
    return from_texts([text])[0]


def is_among(array: Array, texts: Iterable[str]) -> Booleans:
    import pyarrow.compute as pc

    return to_numpy(pc.is_in(array, value_set=from_texts(texts)))
