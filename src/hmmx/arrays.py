"""Names for the types of arrays, and the cutting of a long one into slices."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.integer[Any]]
Booleans: TypeAlias = NDArray[np.bool_]


def slices(length: int, size: int) -> list[slice]:
    """Consecutive ranges that cover 0 to `length`. Only the last may be shorter than `size`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
