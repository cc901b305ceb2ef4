"""Simulating an autoregression, in which each step needs the ones before it."""

from hmmx.arrays import Floats, Integers
from hmmx.engine.simd.compiler import kernel


@kernel
def feed_back(weights: Floats, places: Integers, series: Floats) -> None:
    """Adds to the series, at each of these ascending places, its weighted values before that."""
    for place in places:
        for lag in range(len(weights)):
            series[place] += weights[lag] * series[place - 1 - lag]
