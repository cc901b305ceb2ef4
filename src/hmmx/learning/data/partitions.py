"""Where the data lives. A fit reaches it in no other way, so it may be on other machines."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

_Result = TypeVar("_Result")


class Examples(NamedTuple):
    """Whole sequences, with their labels and weights, in any form that `fit` accepts.

    Errors call a sequence by its entry in `Sequences.ids`, or else by its position in `x`.
    """

    x: Any
    labels: Any = None
    weights: Any = None


class Partitions(ABC):
    """A list of items, at first `Examples`, that can be passed to `fit` in place of `x`.

    Both methods call `function(position, item)` on every item. The functions can be pickled, have
    no side effects and give the same result each time, so lost work can be done again.
    """

    @abstractmethod
    def transform(self, function: Callable[[int, Any], Any]) -> Partitions:
        """The results, which are large, and stay where their items are."""

    @abstractmethod
    def collect(self, function: Callable[[int, Any], _Result]) -> list[_Result]:
        """The results, which are small, in order."""


class InMemory(Partitions):
    def __init__(self, items: Sequence[Any]) -> None:
        self.items = items

    def transform(self, function: Callable[[int, Any], Any]) -> InMemory:
        return InMemory(self.collect(function))

    def collect(self, function: Callable[[int, Any], _Result]) -> list[_Result]:
        return [function(position, item) for position, item in enumerate(self.items)]
