"""Emissions that are counts."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.emissions.base import Emissions
from hmmx.emissions.numeric import encode_counts

if TYPE_CHECKING:
    from hmmx import engine

_SMALL_PEAKS = np.array([0] + [n * math.log(n) - n - math.lgamma(n + 1) for n in range(1, 32)])


class Poisson(Emissions):
    """Counts with mean `rates[i]` in state i: K rates, or K×D for independent counts."""

    family = "poisson"

    def __init__(self, rates: Any) -> None:
        self.rates = self.per_state("rates", rates)
        self.require("rate", self.rates, self.rates >= 0, "is negative")
        self.n_features = self.rates[0].size

    def encode(self, values: Any) -> Floats:
        return encode_counts(values, self.n_features)

    def log_density(self, encoded: Floats) -> Floats:
        # n log λ − λ − log n! subtracts huge terms when n is large. These two parts are both small.
        counts, rates = encoded[:, None], self.rates.reshape(self.n_states, -1)
        result: Floats = np.nansum(log_peak(counts) - deviance(counts, rates), axis=2)
        return result

    def scores(self, encoded: Floats) -> engine.Scores:
        from hmmx import engine

        largest = np.fmax.reduce(encoded, axis=None, initial=0)
        if self.n_features > 1 or 4 * largest >= len(encoded):
            return super().scores(encoded)
        # Counts repeat, so each is scored once. The last row is for missing steps.
        counts = np.append(np.arange(largest + 1), np.nan)
        codes = np.fmin(encoded[:, 0], largest + 1).astype(np.int64)
        return engine.TabulatedScores(self.log_density(counts[:, None]), codes)

    def sample(self, states: Integers, rng: np.random.Generator) -> Integers:
        return rng.poisson(self.rates[states])

    def moments(self) -> tuple[Floats, Floats]:
        return self.rates, self.rates


def log_peak(counts: Floats) -> Floats:
    """n log n − n − log n!, the log probability of n at rate n, by Stirling's series."""
    n = np.maximum(counts, len(_SMALL_PEAKS))
    r = (1 / n) ** 2
    series = (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r / 1680))) / n
    small = _SMALL_PEAKS[np.fmin(counts, len(_SMALL_PEAKS) - 1).astype(np.intp)]
    large = -0.5 * (math.log(2 * math.pi) + np.log(n)) - series
    return np.where(counts < len(_SMALL_PEAKS), small, large)


def deviance(counts: Floats, rates: Floats) -> Floats:
    """n log(n / λ) − (n − λ), without cancellation where n is near λ."""
    excess = counts - rates
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        near = abs(excess) < 0.5 * rates
        log_ratio = np.where(near, np.log1p(excess / rates), np.log(counts) - np.log(rates))
        return np.where(counts == 0, rates, counts * log_ratio - excess)
