"""A model while it is being fitted, and the statistics that are gathered for it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hmmx import engine
from hmmx.arrays import Booleans, Floats
from hmmx.data.alphabet import Alphabet
from hmmx.emissions import Emissions
from hmmx.emissions.sums import Statistics
from hmmx.model import HMM


class Estimate(NamedTuple):
    """The parts of an `HMM`, without the cost of checking them after every update.

    Attributes:
        bounded: by parameter, the entries that the last update held at a floor or a ceiling.
        is_tentative: whether that update had no closed form, and so may prove to be no better.
    """

    start: Floats
    transitions: Any
    end: Floats | None
    emissions: Emissions
    bounded: Mapping[str, Booleans] = {}
    is_tentative: bool = False

    def chain(self) -> engine.Chain:
        return engine.Chain(self.start, self.transitions, self.end)

    def arrays(self) -> dict[str, Any]:
        """Every parameter, by the name that `fixed` and `prior` use."""
        ends = {} if self.end is None else {"end": self.end}
        return (
            {"start": self.start, "transitions": self.transitions} | ends | self.emissions.arrays()
        )

    def reordered(self, order: list[int]) -> "Estimate":
        """A copy whose state i is this one's `order[i]`."""
        return Estimate(
            self.start[order],
            self.transitions[np.ix_(order, order)],
            None if self.end is None else self.end[order],
            self.emissions.take(order),
            {name: entries[order] for name, entries in self.bounded.items()},
        )

    def model(self, states: Alphabet) -> HMM:
        """The checked, public form."""
        return HMM(self.start, self.transitions, self.emissions.checked(), states, self.end)


class Counts(NamedTuple):
    """What the E step finds. Each part adds across sequences, times their weights."""

    log_likelihood: float
    start: Any = None  # Posteriors of first steps. None, as are the rest, if only scored.
    transitions: Any = None
    end: Any = None  # Posteriors of last steps.
    emissions: Statistics | None = None
