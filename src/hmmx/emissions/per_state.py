"""Parameters with a value or a row for each state: reading, checking, reordering and copying."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any, Self

import numpy as np

from hmmx.arrays import Booleans, Floats
from hmmx.data.alphabet import Alphabet
from hmmx.errors import HMMError
from hmmx.frozen import Frozen
from hmmx.parameters.probabilities import normalise
from hmmx.parameters.reading import Numbers, read_numbers, with_labels


class PerState(Frozen):
    """A constructor reads each parameter with `per_state`, and keeps it under the same name.

    Whatever else depends on the values belongs in a property or a cached property, because
    `unchecked` makes copies without calling the constructor.

    Attributes:
        n_states: K.
        states: the names by which the parameters were given, or None if by position.
    """

    n_states: int
    states: Alphabet | None = None
    _typed: Mapping[str, Numbers | None] = {}

    @property
    def numbers(self) -> dict[str, Numbers]:
        """Each parameter as it was typed."""
        return {name: typed or Numbers(getattr(self, name)) for name, typed in self._typed.items()}

    def arrays(self) -> dict[str, Floats]:
        """The parameters that a fit estimates, by the names that `fixed` and `prior` use."""
        return {name: getattr(self, name) for name in self._typed}

    def parameters(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return {name: getattr(self, name) for name in self._typed}

    def unchecked(self, **arrays: Floats) -> Self:
        """A quick copy with other values, of the same shapes and known to be valid."""
        kind: type = type(self)
        twin: Self = object.__new__(kind)
        vars(twin).update(vars(self), **arrays, _typed={**self._typed, **dict.fromkeys(arrays)})
        for name in _cached_names(kind):
            vars(twin).pop(name, None)
        return twin

    def checked(self) -> Self:
        """The same values, passed through the constructor."""
        return self.take(range(self.n_states))

    def replace(self, **changes: Any) -> Self:
        """A copy with some of the constructor's arguments changed. Its rows go by position."""
        return type(self)(**{**self.parameters(), **self.numbers, **changes})

    def take(self, order: Sequence[int]) -> Self:
        """A copy whose state i is this one's state `order[i]`."""
        return self.replace(**{name: each.take(order) for name, each in self.numbers.items()})

    def for_states(self, states: Alphabet) -> Self:
        """These emissions with their rows by position, in the order of a model's states."""
        if self.states is not None:
            return self.take(_positions(states, self.states, "emissions"))
        if self.n_states != len(states):
            raise HMMError(
                f"the emissions have {self.n_states} states, but the model has {len(states)}."
            )
        return self

    def per_state(
        self,
        name: str,
        given: Any,
        ndim: tuple[int, ...] = (1, 2),
        columns: Alphabet | None = None,
        sums_to_one: bool = False,
    ) -> Floats:
        """Read and record a parameter that has a value, row or matrix for each state.

        It may be an array or a mapping by state. `columns` names the entries of a row.
        """
        given = with_labels(given)
        if isinstance(given, Mapping):
            named = Alphabet(list(given), "state")
            if self.states is None:
                self.states = named
            _positions(self.states, named, name)
        axes = (self.states, columns)
        numbers = read_numbers(name, given, axes)
        if len(numbers.shape) not in ndim or 0 in numbers.shape:
            forms = " or ".join(("value", "row", "matrix")[each - 1] for each in ndim)
            raise HMMError(f"{name} needs a {forms} for each state, but has shape {numbers.shape}.")
        if not hasattr(self, "n_states"):
            self.n_states = numbers.shape[0]
        if numbers.shape[0] != self.n_states:
            raise HMMError(f"{name} has {numbers.shape[0]} states, not {self.n_states}.")
        if sums_to_one:
            numbers = normalise(name, numbers, axes)
        self.__dict__.setdefault("_typed", {})[name] = numbers
        values: Floats = numbers.values
        return values

    def require(self, noun: str, values: Floats, valid: Booleans, complaint: str) -> None:
        """Raise an error such as "variance of state 0 is not positive" unless all are valid."""
        if not valid.all():
            first = tuple(np.argwhere(~valid)[0])
            shown = f"{noun} of state {self.state_name(first[0])} {complaint}"
            raise HMMError(f"{shown}: {values[first]:.12g}.")

    def state_name(self, state: int) -> str:
        return str(state) if self.states is None else repr(self.states.names[state])

    def __repr__(self) -> str:
        with np.printoptions(precision=4, threshold=24, edgeitems=2):
            shown = (
                f"{name}={np.array2string(value, separator=', ')}"
                if isinstance(value, np.ndarray)
                else f"{name}={value!r:.200}"
                for name, value in self.parameters().items()
            )
            return f"{type(self).__name__}({' '.join(', '.join(shown).split())})"


def _positions(states: Alphabet, named: Alphabet, place: str) -> list[int]:
    """Where each state is among the names found in `place`, which must be the same set."""
    for name in named.names:
        states.index(name, place)
    if absent := [name for name in states.names if named.find(name) is None]:
        raise HMMError(f"there is no entry for the state {absent[0]!r} in {place}.")
    return [named.index(name, place) for name in states.names]


@cache
def _cached_names(kind: type) -> list[str]:
    return [name for name in dir(kind) if isinstance(getattr(kind, name, None), cached_property)]
