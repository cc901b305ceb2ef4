"""The common part of families that are made of other families."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from hmmx.arrays import Floats
from hmmx.data.alphabet import Alphabet
from hmmx.emissions.base import Emissions
from hmmx.errors import HMMError


class Composite(Emissions):
    """Emissions whose `parts` are families with the same states."""

    parts: Mapping[str, Emissions]

    @abstractmethod
    def _argument(self, parts: Mapping[str, Emissions]) -> dict[str, Any]:
        """The parts as the constructor takes them."""

    def _read_parts(self, parts: Mapping[str, Any], noun: str) -> Mapping[str, Emissions]:
        """Check that the parts are families with the same states, and put those in one order."""
        for name, part in parts.items():
            if not isinstance(part, Emissions) or not part.n_states:
                raise HMMError(
                    f"{noun} {name!r} must be a family with its values, such as "
                    f"hmmx.Poisson([1, 5]), not {part!r:.60}. To fit from nothing, "
                    "give hmmx.fit a plain dict of families, or Mixture.spec(family, n)."
                )
        named = self.states or next((part.states for part in parts.values() if part.states), None)
        if named is not None and self.states is None:
            self.states = named
        if not hasattr(self, "n_states"):
            self.n_states = next(iter(parts.values())).n_states
        for name, part in parts.items():
            if part.n_states != self.n_states:
                raise HMMError(f"{noun} {name!r} has {part.n_states} states, not {self.n_states}.")
        states = named or Alphabet.numbered(self.n_states, "state")
        return {name: part.for_states(states) for name, part in parts.items()}

    def _changed(self, change: Callable[[str, Emissions], Emissions], **own: Floats) -> Self:
        return self.with_parts({name: change(name, p) for name, p in self.parts.items()}, **own)

    def parameters(self) -> dict[str, Any]:
        return {**super().parameters(), **self._argument(self.parts)}

    def take(self, order: Sequence[int]) -> Self:
        parts = {name: part.take(order) for name, part in self.parts.items()}
        own = {name: each.take(order) for name, each in self.numbers.items()}
        return self.replace(**own, **self._argument(parts))
