"""Immutability for models and their parts, which is what makes their caches safe."""

from functools import cache, cached_property
from typing import Any, Self, cast

import numpy as np


def unwritable(value: Any) -> Any:
    """A read-only view of an array. Anything else is returned as it is."""
    if isinstance(value, np.ndarray) and value.flags.writeable:
        value = value.view()
        value.setflags(write=False)
    return value


class Frozen:
    """Attributes are set once, arrays are read-only, and cached properties stay out of pickles."""

    def __setattr__(self, name: str, value: object) -> None:
        if name in self.__dict__:
            self.__delattr__(name)
        super().__setattr__(name, unwritable(value))

    def __delattr__(self, name: str) -> None:
        raise AttributeError(
            f"{type(self).__name__} is immutable, so {name} cannot be changed. "
            "Use .replace(...) for a changed copy."
        )

    def _twin(self) -> Self:
        """A copy without the cached properties, for a method to alter through `vars`."""
        twin = object.__new__(type(self))
        vars(twin).update(self.__getstate__())
        return twin

    def __getstate__(self) -> dict[str, Any]:
        state, kind = vars(self).copy(), cast(type, type(self))
        for name in _cached_names(kind):
            state.pop(name, None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            setattr(self, name, value)


@cache
def _cached_names(kind: type) -> list[str]:
    return [name for name in dir(kind) if isinstance(getattr(kind, name, None), cached_property)]
