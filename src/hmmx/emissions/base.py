"""What every family of emissions provides, and the handling of parameters that they share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from hmmx.alphabet import Alphabet
from hmmx.arrays import Booleans, Floats, Integers
from hmmx.emissions.numeric import encode_numbers, is_one_word
from hmmx.errors import HMMError
from hmmx.frozen import Frozen
from hmmx.parameters import Numbers, read_numbers, with_labels
from hmmx.probabilities import normalise

if TYPE_CHECKING:
    from hmmx import engine


class Emissions(Frozen, ABC):
    """A distribution of observations for each state. Immutable.

    A family's constructor reads each parameter with `per_state`, which sets the attributes below.

    Attributes:
        family: the name in model files.
        n_states: K.
        n_features: D, the numbers in one observation, as the default `encode` expects them.
        states: the names by which the parameters were given, or None if by position.
        numbers: each parameter as it was typed.
    """

    family: ClassVar[str]
    n_states: int
    n_features: int = 1
    states: Alphabet | None = None

    @abstractmethod
    def log_density(self, encoded: NDArray[Any]) -> Floats:
        """T×K: log P(observation | state), and 0 for what is missing."""

    def sample(self, states: Integers, rng: np.random.Generator) -> NDArray[Any]:
        """An observation for each of the given states, in a form that `encode` accepts."""
        raise HMMError(f"{type(self).__name__} emissions cannot be sampled.")

    def moments(self) -> tuple[Floats, Floats] | None:
        """The mean and the variance in each state (K or K×D), if the observations have them."""
        return None

    def encode(self, values: Any) -> NDArray[Any]:
        """One sequence, validated, with time first. By default T×D floats, NaN where missing."""
        return encode_numbers(values, self.n_features)

    def is_value(self, text: str) -> bool:
        """Whether this text is a single observation, and so is not to be split."""
        return is_one_word(text)

    def scores(self, encoded: NDArray[Any]) -> engine.Scores:
        """The densities in the form that the engine reads, a block at a time."""
        from hmmx import engine

        return engine.LogScores(lambda start, stop: self.log_density(encoded[start:stop]))

    @property
    def numbers(self) -> dict[str, Numbers]:
        numbers: dict[str, Numbers] = self.__dict__.setdefault("_numbers", {})
        return numbers

    def parameters(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return {name: numbers.values for name, numbers in self.numbers.items()}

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
        self.numbers[name] = normalise(name, numbers, axes) if sums_to_one else numbers
        values: Floats = self.numbers[name].values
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
