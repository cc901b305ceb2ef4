"""A partition as `Sequences`, and what it must know of the others to act as part of one whole."""

import copy
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple, TypeAlias

from hmmx.data.sequences import Sequences
from hmmx.errors import HMMError

_Columns: TypeAlias = tuple[str, ...] | None


class Outline(NamedTuple):
    n_sequences: int
    columns: _Columns  # Of data frames.


class Place(NamedTuple):
    first: int  # How many sequences come before.
    columns: _Columns  # Of the collection's first data frame, whose order the others follow.

    def applied(self, x: Sequences) -> Sequences:
        """The same sequences, numbered and with their columns ordered as in the whole."""
        x = copy.copy(x)
        numbers = range(self.first, self.first + len(x))
        if x.ids is None:
            x.ids = numbers
        else:
            x.ids = [n if name is None else name for n, name in zip(numbers, x.ids, strict=True)]
        if self.columns and (columns := outline(x).columns) and columns != self.columns:
            if set(columns) != set(self.columns):
                raise HMMError(
                    f"sequence {x.name(0)!r} has the columns {columns}, but "
                    f"every sequence must have the same columns as the first: {self.columns}."
                )
            x.values = x.values[list(self.columns)]
        return x


def joined(partition: Iterable[Any]) -> Sequences:
    items = list(partition)
    if not any(isinstance(item, Sequences) for item in items):
        return Sequences(items)
    if len(items) == 1:
        only: Sequences = items[0]
        return only
    x = Sequences(flattened(items))
    x.ids = [name for item in items for name in _ids(item)]
    return x


def flattened(partition: Iterable[Any]) -> list[Any]:
    """One entry for each sequence."""
    groups = (item if isinstance(item, Sequences) else [item] for item in partition)
    return [each for group in groups for each in group]


def outline(x: Sequences) -> Outline:
    has_columns = len(x.values) and hasattr(x.values, "dtype")
    return Outline(len(x), x.values.dtype.names if has_columns else None)


def places(outlines: Sequence[Outline]) -> list[Place]:
    columns = next((each.columns for each in outlines if each.columns), None)
    firsts = accumulate((each.n_sequences for each in outlines[:-1]), initial=0)
    return [Place(first, columns) for first in firsts]


def _ids(item: Any) -> Sequence[Any]:
    if not isinstance(item, Sequences):
        return [None]
    return [None] * len(item) if item.ids is None else item.ids
