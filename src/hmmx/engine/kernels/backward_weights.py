"""The chain run backwards through filtered beliefs, for sampled paths and fixed-lag smoothing.

Given the data, P(i at t | j at t + 1) is proportional to belief[t, i] × weight(i → j). These
shares lie between 0 and 1 and sum to 1, so whatever is built from them needs no scaling.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from hmmx.arrays import Floats, slices
from hmmx.engine.edges import Adjacency
from hmmx.engine.simd.compiler import inlined

_LEAST_SAFE = 1e-250  # Above this total, terms that were lost to underflow do not matter.
_GREATEST_LOG = 60.0
_WORK_PER_CALL = 4_000_000  # Python sees Ctrl-C only between calls.
_STEPS_PER_CALL = 8_200  # Buffers fit the cache, and are not a power of two apart in it.


class Stretch(NamedTuple):
    """The beliefs at some steps, and the weights of the moves out of them."""

    incoming: Adjacency
    beliefs: Floats
    log_beliefs: Floats
    weights: Floats  # For each edge: one row, or one for each step that has a move.
    log_weights: Floats

    @classmethod
    def from_logs(cls, incoming: Adjacency, log_beliefs: Floats, log_weights: Floats) -> Self:
        # A huge weight could make a belief matter that has underflowed, so it calls for logs.
        weights = np.exp(np.where(log_weights > _GREATEST_LOG, np.nan, log_weights))
        return cls(incoming, np.exp(log_beliefs), log_beliefs, weights, log_weights)


def stretches(n_steps: int, work_per_step: int) -> list[slice]:
    return slices(n_steps, min(_STEPS_PER_CALL, 1 + _WORK_PER_CALL // max(work_per_step, 1)))


@inlined
def weigh(stretch: Stretch, t: int, target: int, shares: Floats) -> float:
    """Weighs each edge into `target` by how likely it is to be the one taken. Returns their sum.

    The sum is never 0, so that it can be divided by: if no edge is possible, it is 1.
    """
    (bounds, sources, edges), beliefs, log_beliefs, weights, log_weights = stretch
    first, stop, row, total = bounds[target], bounds[target + 1], min(t, len(weights) - 1), 0.0
    for entry in range(np.uint64(first), np.uint64(stop)):
        shares[entry] = beliefs[t, sources[entry]] * weights[row, edges[entry]]
        total += shares[entry]
    if total > _LEAST_SAFE:
        return total

    largest, total = -math.inf, 0.0
    for entry in range(np.uint64(first), np.uint64(stop)):
        shares[entry] = log_beliefs[t, sources[entry]] + log_weights[row, edges[entry]]
        largest = max(largest, shares[entry])
    for entry in range(np.uint64(first), np.uint64(stop)):
        shares[entry] = math.exp(shares[entry] - largest) if largest > -math.inf else 0.0
        total += shares[entry]
    return max(total, 1.0)
