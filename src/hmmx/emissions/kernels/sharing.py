"""Sharing a kernel's steps among threads, where they would keep one busy for long."""

from collections.abc import Callable
from typing import TypeVar

from hmmx.arrays import slices
from hmmx.engine.threads import parallel_map

_Result = TypeVar("_Result")

_NANOSECONDS_A_PART = 50_000  # Long beside the cost of a call, and of waking a thread.
_NANOSECONDS_A_CELL_KEPT = 50
_FEWEST_STEPS = 256


def in_parts(
    function: Callable[[int, int], _Result],
    n_steps: int,
    nanoseconds_a_step: float,
    n_cells_kept: int = 0,
) -> list[_Result]:
    """`function(start, stop)` for one range or more. The ranges do not depend on the threads.

    Where each result has many cells, the ranges are longer, so that the results take little room.
    """
    nanoseconds = _NANOSECONDS_A_PART + _NANOSECONDS_A_CELL_KEPT * n_cells_kept
    size = _FEWEST_STEPS * int(1 + nanoseconds / nanoseconds_a_step / _FEWEST_STEPS)
    if n_steps <= size:
        return [function(0, n_steps)]
    return parallel_map(lambda steps: function(steps.start, steps.stop), slices(n_steps, size))
