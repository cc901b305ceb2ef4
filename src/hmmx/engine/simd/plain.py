"""The primitives of this package in plain Python, so that a kernel's source can run uncompiled.

One lane is a Python number, and several are a NumPy array. This is thousands of times slower than
compiled code, but on a few steps it is done long before the compiler would be.
"""

import struct
from typing import Any, TypeAlias

import numpy as np

from hmmx.arrays import Floats

Lanes: TypeAlias = Any

_TILE = 4
_FLOAT, _SIGNED, _UNSIGNED = map(struct.Struct, "dqQ")


def _has_lanes(*values: Lanes) -> bool:
    return np.ndarray in map(type, values)


def count_lanes(like: Lanes) -> int:
    return len(like) if isinstance(like, tuple | np.ndarray) else 1


def full_like(like: Lanes, value: Lanes) -> Lanes:
    return value if (width := count_lanes(like)) == 1 else np.full(width, value)


def where(condition: Lanes, if_true: Lanes, if_false: Lanes) -> Lanes:
    if _has_lanes(condition, if_true, if_false):
        return np.where(condition, if_true, if_false)
    return if_true if condition else if_false


def minimum(left: Lanes, right: Lanes) -> Lanes:
    return where(left < right, left, right)


def maximum(left: Lanes, right: Lanes) -> Lanes:
    return where(right < left, left, right)


def to_bits(value: Lanes) -> Lanes:
    return value.view(np.int64) if _has_lanes(value) else _SIGNED.unpack(_FLOAT.pack(value))[0]


def from_bits(bits: Lanes) -> Lanes:
    if _has_lanes(bits):
        return bits.view(np.float64)
    return _FLOAT.unpack(_UNSIGNED.pack(bits % 2**64))[0]


def side_by_side(parts: tuple[Lanes, ...]) -> Lanes:
    return np.array(parts).ravel()


class Column:
    """Numbers like `like`, in flat planes of memory."""

    def __init__(self, like: Any, planes: list[Floats]) -> None:
        self.kind = type(like) if hasattr(like, "_fields") else None
        self.like, self.planes = like, planes[: len(like) if self.kind else 1]
        self.width = count_lanes(like[0] if self.kind else like)

    def __add__(self, index: int) -> "Column":
        return Column(self.like, [plane[index * self.width :] for plane in self.planes])

    def __getitem__(self, index: int) -> Any:
        if self.width == 1:
            parts: list[Lanes] = [plane.item(index) for plane in self.planes]
        else:
            parts = [plane[index * self.width :][: self.width].copy() for plane in self.planes]
        return self.kind(*parts) if self.kind else parts[0]

    def __setitem__(self, index: int, number: Any) -> None:
        for plane, part in zip(self.planes, number if self.kind else [number], strict=True):
            plane[index * self.width : (index + 1) * self.width] = part


def column_of(like: Any, memory: Column | Floats) -> Column:
    return Column(like, memory.planes if isinstance(memory, Column) else [memory[0], memory[-1]])


def tiles_of(column: Column) -> Column:
    part = np.zeros(_TILE * column.width)
    return Column(column.kind(*[part] * len(column.planes)) if column.kind else part, column.planes)


# The rest deal with pieces of data, of which there is only one at a time.


def choose(condition: bool, if_true: Any, if_false: Any) -> Any:
    return if_true if condition else if_false


def any_lane(condition: bool) -> bool:
    return condition


def first_lane(value: int) -> int:
    return value


def lane_numbers(like: float) -> int:
    return 0


def take(array: Any, index: int) -> Any:
    return array.item(index)


def put(array: Any, index: int, item: float) -> None:
    if index >= 0:
        array.flat[index] = item


def pick(column: Column, state: int) -> Any:
    return column[state]


def gather(column: Column, table: Floats, row: int) -> None:
    column.planes[0][: table.shape[1]] = table[row]


def scatter(column: Column, table: Floats, row: int) -> None:
    if row >= 0:
        table[row] = column.planes[0][: table.shape[1]]


def _hint(*_: Any) -> None:
    """Hints change nothing but the speed of compiled code."""


prefetch = keep_rolled = align_stack = _hint
