"""Ways of looking at the steps. Each makes a point of every step, and each shows other regimes."""

from functools import cached_property

import numpy as np

from hmmx.arrays import Floats
from hmmx.learning.search.clustering import predictive_parts, window_averages

_JITTER = 1e-6  # It breaks ties among rounded values, and in the same way in any units.
_WIDEST_SHORT_WINDOW = 12
_TIE = 1e-3  # What a distance of 0 counts as, as a share of the least that is not 0.
_ROUNDING = 1e-13  # Distances below this are noise in features of unit size.


class Views:
    """Views of T×F features. Most have a random setting, so they differ from call to call."""

    def __init__(self, features: Floats, n_states: int, rng: np.random.Generator) -> None:
        self._features, self._n_states, self._rng = features, n_states, rng

    def values(self) -> Floats:
        return self._values

    def averages(self, width: float | None = None) -> Floats:
        """For regimes that show only in long averages, as in a genome."""
        return window_averages(self._values, round(width or self.long_window()))

    def spreads(self) -> Floats:
        """For states that differ in spread: the log of the distance from the median."""
        return window_averages(self._log_deviations, self._short_window())

    def roughness(self) -> Floats:
        """For quiet or constant spells at any level: the log of the distance from the last step."""
        return window_averages(self._log_changes, self._short_window() + 1)

    def context(self) -> Floats:
        """For states that emit alike, and differ in what comes before and after."""
        lags = self._rng.permutation([-1, 1, 2])[: self._rng.integers(1, 3)]
        return np.hstack([np.roll(self._values, lag, axis=0) for lag in (0, *lags)])

    def memory(self) -> Floats:
        """For states that overlap, and show mostly in how one step predicts the next."""
        ahead, behind = self._predictive_parts
        trust = self._rng.random()
        neighbours = np.roll(ahead, 1, axis=0), np.roll(behind, -1, axis=0)
        return np.hstack([behind + trust * neighbours[0], ahead + trust * neighbours[1]])

    def long_window(self) -> float:
        return log_uniform(self._rng, 2, max(len(self._features) / (5 * self._n_states), 3))

    def _short_window(self) -> int:
        return int(log_uniform(self._rng, 1, _WIDEST_SHORT_WINDOW))

    @cached_property
    def _values(self) -> Floats:
        return self._jittered(self._features)

    @cached_property
    def _log_deviations(self) -> Floats:
        return self._log_sizes(self._features - np.median(self._features, axis=0))

    @cached_property
    def _log_changes(self) -> Floats:
        return self._log_sizes(self._features - np.roll(self._features, 1, axis=0))

    @cached_property
    def _predictive_parts(self) -> tuple[Floats, Floats]:
        return predictive_parts(self._values, max(self._n_states - 1, 1))

    def _log_sizes(self, gaps: Floats) -> Floats:
        sizes = np.abs(gaps)
        least = sizes.min(where=sizes > _ROUNDING, initial=1.0)
        return self._jittered(np.log(np.maximum(sizes, _TIE * least)))

    def _jittered(self, points: Floats) -> Floats:
        return points + _JITTER * self._rng.standard_normal(points.shape)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())
