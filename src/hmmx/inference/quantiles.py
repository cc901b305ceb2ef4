"""The quantiles of a forecast, whose distribution is a mixture over the states."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from hmmx.arrays import Floats
from hmmx.emissions import Emissions
from hmmx.errors import HMMError
from hmmx.sums import blocks

_LARGEST_BITS = np.float64(1e150).view(np.int64)


def read_levels(given: Any, name: str) -> Floats:
    try:
        levels: Floats = np.asarray(given, float)
    except (TypeError, ValueError):
        levels = np.array(np.nan)
    if levels.ndim > 1 or not ((levels > 0) & (levels < 1)).all():
        raise HMMError(f"{name} is {given!r:.60}. Give a number between 0 and 1, such as 0.95.")
    return levels


def mixture_quantile(family: Emissions, rows: Floats, weights: Floats, level: float) -> Floats:
    """T×D: the least value at which each step's distribution function reaches the level.

    Args:
        rows: T encoded steps. Their first D columns are the observation, and are overwritten.
        weights: T×K, the probabilities of the states.
    """
    width = family.n_features

    def solved(steps: slice) -> Floats:
        def is_reached(values: Floats) -> Any:
            rows[steps, :width] = values
            below, above = np.einsum("tk,stkd->std", weights[steps], family.tails(rows[steps]))
            return (
                below >= level if level <= 0.5 else above <= 1 - level
            )  # Small tails keep digits.

        return _least(is_reached, rows[steps, :width].shape)

    with np.errstate(all="ignore"):
        return np.vstack(list(map(solved, blocks(len(rows), family.n_states * width))))


def _least(is_reached: Callable[[Floats], Any], shape: tuple[int, ...]) -> Floats:
    """Bisection on the floats' bits, which needs no first guess and lands exactly on a count."""

    def value(bits: Any) -> Floats:
        found: Floats = np.sign(bits) * abs(bits).view(np.float64)
        return found

    low, high = np.full(shape, -_LARGEST_BITS), np.full(shape, _LARGEST_BITS)
    while (low + 1 < high).any():
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        has_reached = is_reached(value(middle))
        low, high = np.where(has_reached, low, middle), np.where(has_reached, middle, high)
    # The tails share a count's own probability, so the level may be reached just past it.
    return np.where(value(low) == np.floor(value(low)), value(low), value(high))
