"""Emissions that are yes or no."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from hmmx.arrays import Booleans, Floats, Integers
from hmmx.emissions.binomial import Binomial
from hmmx.emissions.numeric import Extent


class Bernoulli(Binomial):
    """0 or 1, with `probabilities[i]` the chance of 1 in state i: K, or K×D for several."""

    family = "bernoulli"

    def __init__(self, probabilities: Any) -> None:
        super().__init__(probabilities, n_trials=1)

    def parameters(self) -> dict[str, Any]:
        return {"probabilities": self.probabilities}

    def outside_support(self, x: Floats) -> Iterator[tuple[Booleans, str]]:
        yield (x != 0) & (x != 1) & (x == x), "is neither 0 nor 1."

    def log_densities(self, x: Floats) -> Floats:
        probabilities = self.over_time(self.probabilities)
        with np.errstate(divide="ignore"):
            return np.where(x > 0, np.log(probabilities), np.log1p(-probabilities))

    def sample(self, states: Integers, rng: np.random.Generator) -> Integers:
        probabilities = self.probabilities[states]
        return (rng.random(probabilities.shape) < probabilities).astype(np.int64)

    @classmethod
    def blank(cls, survey: Extent, n_states: int) -> Self:  # type: ignore[override]
        return cls(survey.for_each(n_states, 0.5))
