"""Emissions that are yes or no."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.emissions.independent import Independent
from hmmx.emissions.numeric import Extent, encode_numbers, refuse
from hmmx.emissions.rules import Rules, ratio
from hmmx.emissions.sums import Statistics


class Bernoulli(Independent):
    """0 or 1, with `probabilities[i]` the chance of 1 in state i: K, or K×D for several."""

    family = "bernoulli"
    keeps_zeros = ("probabilities",)
    priors: ClassVar[Mapping[str, type]] = {"probabilities": float}

    def __init__(self, probabilities: Any) -> None:
        self.probabilities = p = self.per_feature("probabilities", probabilities)
        self.require("probability", p, (p >= 0) & (p <= 1), "is not between 0 and 1")

    def encode(self, values: Any) -> Floats:
        x = encode_numbers(values, self.n_features)
        refuse(x, (x != 0) & (x != 1) & (x == x), "is neither 0 nor 1.")
        return x

    def log_densities(self, x: Floats) -> Floats:
        probabilities = self.over_time(self.probabilities)
        with np.errstate(divide="ignore"):
            return np.where(x > 0, np.log(probabilities), np.log1p(-probabilities))

    def sample(self, states: Integers, rng: np.random.Generator) -> Integers:
        probabilities = self.probabilities[states]
        return (rng.random(probabilities.shape) < probabilities).astype(np.int64)

    def moments(self) -> tuple[Floats, Floats]:
        return self.probabilities, self.probabilities * (1 - self.probabilities)

    def distribution(self) -> Any:
        from scipy import stats

        return stats.bernoulli(self.over_time(self.probabilities))

    def terms(self, x: Floats) -> dict[str, Floats]:
        return {"ones": x, "zeros": 1 - x}

    def update(self, statistics: Statistics, rules: Rules) -> Self:
        old = self.probabilities
        ones = rules.with_pseudo_counts("probabilities", statistics["ones"], old)
        zeros = rules.with_pseudo_counts("probabilities", statistics["zeros"], 1 - old)
        return self.unchecked(
            probabilities=rules.choose("probabilities", ratio(ones, ones + zeros), old)
        )

    def log_prior(self, rules: Rules) -> float:
        outcomes = self.probabilities, 1 - self.probabilities
        return sum(rules.log_dirichlet("probabilities", each) for each in outcomes)

    def n_free(self, rules: Rules) -> int:
        return int(rules.free("probabilities", self.moments()[1], keeps_zeros=True).sum())

    @classmethod
    def blank(cls, survey: Extent, n_states: int) -> Self:
        return cls(survey.for_each(n_states, 0.5))
