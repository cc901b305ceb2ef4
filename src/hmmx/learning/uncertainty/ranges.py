"""The range of a function of the model, and intervals that stay within it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from hmmx.arrays import Floats
from hmmx.learning.uncertainty.edges import has_limits
from hmmx.model import HMM
from hmmx.parameters.space import ParameterSpace

_REACHES = np.geomspace(0.5, 30, 10)  # How far the trial models lie, on the free scale.
_SLACK = 1e-9


def range_of(
    function: Callable[[HMM], Floats], space: ParameterSpace[HMM], scales: Floats
) -> tuple[Floats, Floats]:
    """For each value, the limits among −1, 0 and 1 that it keeps to even in far-off models.

    So a probability is found to lie between 0 and 1, a rate above 0, a mean stay above 1, and a
    correlation between −1 and 1.
    """
    least = most = function(space.origin)
    sizes = np.where(space.by_entry(has_limits), 1, 1 + abs(space.free_values) + scales)
    rng = np.random.default_rng(0)
    for reach in _REACHES:
        vector = reach * sizes * rng.choice([-1, 1], len(sizes)) * rng.uniform(0.6, 1, len(sizes))
        for sign in 1, -1:
            # So far out, a model may be beyond what the function can work with.
            with suppress(ValueError, ArithmeticError), np.errstate(all="ignore"):
                values = function(space.model(sign * vector))
                least, most = np.fmin(least, values), np.fmax(most, values)
    low = np.select(
        [least >= each - _SLACK * abs(each) for each in (1, 0, -1)], [1, 0, -1], -np.inf
    )
    high = np.select([most <= each + _SLACK * each for each in (0, 1)], [0, 1], np.inf)
    return low, high


def interval_within(
    value: Floats, margin: Floats, low: Floats, high: Floats
) -> tuple[Floats, Floats]:
    """value ± margin, formed on the log or logit scale that has these limits, and brought back."""
    has_low, has_high = np.isfinite(low) & (value > low), np.isfinite(high) & (value < high)
    cases = [has_low & has_high, has_low, has_high]
    with np.errstate(all="ignore"):
        above, below = value - low, high - value

        def end(shift: Floats) -> Floats:
            odds = below / above * np.exp(-shift / above - shift / below)
            between = low + (high - low) / (1 + odds)
            ends = (
                between,
                low + above * np.exp(shift / above),
                high - below * np.exp(-shift / below),
            )
            moved: Floats = np.select(cases, ends, value + shift).clip(low, high)
            return np.where(shift == 0, value, moved)

        return end(-margin), end(margin)
