"""Statistics: sums that add across chunks, threads and machines."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeAlias, TypeVar

from hmmx.arrays import slices

Statistics: TypeAlias = dict[Any, Any]
_Sum = TypeVar("_Sum")

_BLOCK_CELLS = 1 << 16  # NumPy's temporaries for a block of this size stay in the cache.


def total(parts: Sequence[Any]) -> Any:
    """The sum of numbers or arrays, the union of sets, or a dict of such. None adds nothing."""
    parts = [part for part in parts if part is not None]
    if len(parts) < 2:
        return parts[0] if parts else None
    if isinstance(parts[0], dict):
        return {name: total([part[name] for part in parts]) for name in parts[0]}
    return reduce(operator.or_ if isinstance(parts[0], frozenset) else operator.add, parts)


def blocks(n_steps: int, cells_a_step: int) -> list[slice]:
    """One range of steps or more, each short enough to stay in the cache."""
    return slices(n_steps, max(_BLOCK_CELLS // cells_a_step, 16)) or [slice(0, 0)]


def by_blocks(function: Callable[[slice], _Sum], n_steps: int, cells_a_step: int) -> list[_Sum]:
    return list(map(function, blocks(n_steps, cells_a_step)))
