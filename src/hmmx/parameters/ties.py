"""Entries that are held equal, gathered into classes."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Booleans, Floats, Integers

Tie: TypeAlias = Mapping[str, Integers]
"""By parameter, a mark for each entry. Entries with the same mark are equal, unless it is −1."""


def across_states(shape: tuple[int, ...], where: Booleans | bool = True) -> Integers:
    """The marks that tie each entry to the same entry of the other states."""
    marks = np.arange(np.prod(shape[1:], dtype=int)).reshape(shape[1:])
    return np.where(where, np.broadcast_to(marks, shape), -1)


class TieClasses:
    """The classes that some ties make. A class is known by the position of its first entry.

    Attributes:
        by_parameter: the class of each entry, for the parameters that any tie touches.
    """

    def __init__(self, ties: Iterable[Tie]) -> None:
        ties = list(ties)
        self._shapes = {path: marks.shape for tie in ties for path, marks in tie.items()}
        self._classes = np.arange(sum(np.prod(each, dtype=int) for each in self._shapes.values()))
        positions = self.split(self._classes.copy())
        links = []
        for tie in ties:
            marks = np.concatenate([each.ravel() for each in tie.values()])
            entries = np.concatenate([positions[path].ravel() for path in tie])
            links.append((entries[marks >= 0], marks[marks >= 0]))
        while sum(self._join(*link) for link in links):  # Ties that overlap make one class.
            pass
        self.by_parameter: dict[str, Integers] = self.split(self._classes)

    def _join(self, entries: Integers, marks: Integers) -> bool:
        firsts = np.full(marks.max(initial=0) + 1, len(self._classes))
        np.minimum.at(firsts, marks, self._classes[entries])
        has_changed = (self._classes[entries] != firsts[marks]).any()
        self._classes[entries] = firsts[marks]
        return bool(has_changed)

    def split(self, flat: NDArray[Any]) -> dict[str, NDArray[Any]]:
        arrays, first = {}, 0
        for path, shape in self._shapes.items():
            stop = first + np.prod(shape, dtype=int)
            arrays[path], first = flat[first:stop].reshape(shape), stop
        return arrays

    def firsts(self, arrays: Mapping[str, Floats]) -> dict[str, Floats]:
        """For each entry, the value of the first in its class."""
        return self.split(self._flat(arrays)[self._classes])

    def means(self, arrays: Mapping[str, NDArray[Any]]) -> dict[str, Floats]:
        """For each entry, the mean of its class."""
        totals, sizes = np.bincount(self._classes, self._flat(arrays)), np.bincount(self._classes)
        return self.split(totals[self._classes] / sizes[self._classes])

    def _flat(self, arrays: Mapping[str, NDArray[Any]]) -> NDArray[Any]:
        return np.concatenate([arrays[path].ravel() for path in self._shapes] or [np.zeros(0)])
