"""Working memory for kernels."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Floats, slices

_LINE = 8  # Floats in a cache line.
_BLOCK_CELLS = 1 << 15  # NumPy's temporaries for a block of this size stay in the cache.
_FEWEST_ROWS = 16
_MOST_KEPT = 1 << 21  # Floats that a thread may keep between calls, for each purpose.

_NO_MEMORY: tuple[Floats, Floats] = np.empty(0), np.empty(0)

_kept = threading.local()  # By purpose: a block, and the view of it that was last asked for.


def aligned_empty(n_planes: int, size: int) -> Floats:
    """An array that starts on a cache line: a vector that straddles two costs double."""
    spare = np.empty(n_planes * size + _LINE)
    skip = -(spare.__array_interface__["data"][0] // spare.itemsize) % _LINE
    return spare[skip : skip + n_planes * size].reshape(n_planes, size)


def scratch(purpose: str, n_planes: int, size: int) -> Floats:
    """Aligned memory that is this thread's until it next asks for the same purpose.

    Fresh pages cost more than a kernel spends on them, so small blocks are used again.
    """
    kept: dict[str, tuple[Floats, Floats]] = _kept.__dict__
    block, last = kept.get(purpose, _NO_MEMORY)
    if last.shape == (n_planes, size):
        return last
    n_floats = n_planes * size
    if n_floats > _MOST_KEPT:
        return aligned_empty(n_planes, size)
    if len(block) < n_floats:
        block = aligned_empty(1, n_floats)[0]
    kept[purpose] = block, (last := block[:n_floats].reshape(n_planes, size))
    return last


def fill_in_blocks(table: Floats, block: Callable[[int, int], Floats], start: int) -> None:
    """`table[:] = block(start, start + len(table))`, a few rows at a time."""
    n_rows = max(_FEWEST_ROWS, _BLOCK_CELLS // max(table[:1].size, 1))
    for rows in slices(len(table), n_rows):
        table[rows] = block(start + rows.start, start + rows.stop)


def read_only(array: NDArray[Any], dtype: type = np.float64) -> NDArray[Any]:
    """One kind of array for Numba, which would compile again for each type, order and flag."""
    view: NDArray[Any] = np.ascontiguousarray(array, dtype).view()
    view.setflags(write=False)
    return view
