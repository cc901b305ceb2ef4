"""The most probable state of each step. NumPy's argmax pays for a call on every short row."""

import numpy as np

from hmmx.arrays import Floats, Integers, slices
from hmmx.engine.simd.compiler import kernel
from hmmx.engine.threads import parallel_map

_CELLS_PER_CALL = 1 << 20


def best_states(posteriors: Floats) -> Integers:
    """The column of each row's largest entry; the first, where they tie."""
    states = np.empty(len(posteriors), np.int32)
    blocks = slices(len(states), 1 + _CELLS_PER_CALL // posteriors.shape[1])
    parallel_map(lambda steps: _best_states(posteriors[steps], states[steps]), blocks)
    return states


@kernel
def _best_states(posteriors: Floats, states: Integers) -> None:
    for t in range(len(states)):
        best, largest = 0, posteriors[t, 0]
        for state in range(1, posteriors.shape[1]):
            best = state if posteriors[t, state] > largest else best
            largest = max(largest, posteriors[t, state])
        states[t] = best
