"""Emissions that are yes or no."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.emissions.binomial import Binomial
from hmmx.emissions.expressions import Expression, Values
from hmmx.emissions.numeric import Extent, Range

_YES_OR_NO = Range(0, 1, "is neither 0 nor 1.", is_whole=True)


def _log_density(values: Values, constants: Values) -> Floats:
    (x,), (_, log_yes, log_no) = values, constants
    return np.where(x > 0, log_yes, log_no)


class Bernoulli(Binomial):
    """0 or 1, with `probabilities[i]` the chance of 1 in state i: K, or K×D for several."""

    family = "bernoulli"
    density = Expression(_log_density)

    def __init__(self, probabilities: Any) -> None:
        super().__init__(probabilities, n_trials=1)

    def parameters(self) -> dict[str, Any]:
        return {"probabilities": self.probabilities}

    @property
    def support_ranges(self) -> Sequence[Range]:
        return (_YES_OR_NO,)

    def constants(self) -> Values:
        probabilities = self.over_time(self.probabilities)
        return np.ones(()), np.log(probabilities), np.log1p(-probabilities)

    def sample(self, states: Integers, rng: np.random.Generator) -> Integers:
        probabilities = self.probabilities[states]
        return (rng.random(probabilities.shape) < probabilities).astype(np.int64)

    @classmethod
    def blank(cls, survey: Extent, n_states: int) -> Self:  # type: ignore[override]
        return cls(survey.for_each(n_states, 0.5))
