"""Fixed-lag smoothing, for streams: each belief is carried back through the ones before it.

`log_weights(start, stop)` gives each edge's log weight for the moves into a range of the rows of
`log_beliefs`, as `Moves.logs` does.
"""

from collections.abc import Callable

import numpy as np

from hmmx.arrays import Floats
from hmmx.engine.edges import Edges
from hmmx.engine.kernels.backward_weights import Stretch, stretches, weigh
from hmmx.engine.simd.compiler import kernel
from hmmx.engine.threads import parallel_map


def smooth_with_lag(
    edges: Edges, log_weights: Callable[[int, int], Floats], log_beliefs: Floats, lag: int
) -> Floats:
    """P(state at t | x up to t + lag), for each t that has so many steps after it."""
    n_steps, n_states = max(len(log_beliefs) - lag, 0), log_beliefs.shape[1]
    out = np.empty((n_steps, n_states))

    def smooth(steps: slice) -> None:
        start, stop = steps.start, steps.stop + lag
        stretch = Stretch.from_logs(
            edges.incoming, log_beliefs[start:stop], log_weights(start + 1, stop)
        )
        lanes = np.empty((2, n_states, steps.stop - start))
        _smooth_with_lag(stretch, lanes, np.empty(len(edges)), out[steps])

    parallel_map(smooth, stretches(n_steps, len(edges) * (1 + lag // 256)))
    return out


def smooth_to_last(
    edges: Edges, log_weights: Callable[[int, int], Floats], log_beliefs: Floats
) -> Floats:
    """P(state at t | x up to the last step), for every t."""
    out, shares = np.exp(log_beliefs), np.empty(len(edges))
    for steps in reversed(stretches(len(out) - 1, len(edges))):
        moves_out = log_weights(steps.start + 1, steps.stop + 1)
        stretch = Stretch.from_logs(edges.incoming, log_beliefs[steps], moves_out)
        _smooth_back(stretch, shares, out[steps.start : steps.stop + 1])
    return out


@kernel
def _smooth_back(stretch: Stretch, shares: Floats, out: Floats) -> None:
    incoming, beliefs = stretch.incoming, stretch.beliefs
    n_states = out.shape[1]
    for t in range(len(beliefs) - 1, -1, -1):
        for state in range(n_states):
            out[t, state] = 0.0
        for target in range(n_states):
            scale = out[t + 1, target] / weigh(stretch, t, target, shares)
            for edge in range(incoming.bounds[target], incoming.bounds[target + 1]):
                out[t, incoming.neighbours[edge]] += scale * shares[edge]


@kernel
def _smooth_with_lag(stretch: Stretch, lanes: Floats, shares: Floats, out: Floats) -> None:
    """Lane u starts as the belief at u + lag and is carried back to u.

    The lanes that pass one step weigh it once, and lie side by side so that they vectorise.
    """
    incoming, beliefs = stretch.incoming, stretch.beliefs
    n_lanes, n_states = out.shape
    lag = len(beliefs) - n_lanes
    for t in range(len(beliefs) - 2, -1, -1):
        now, later = t % 2, 1 - t % 2
        low, high = max(t + 1 - lag, 0), min(t + 1, n_lanes)
        for state in range(n_states):
            if t + 1 >= lag:
                lanes[later, state, low] = beliefs[t + 1, state]
            lanes[now, state, low:high] = 0.0
        for target in range(n_states):
            scale = 1 / weigh(stretch, t, target, shares)
            for edge in range(incoming.bounds[target], incoming.bounds[target + 1]):
                weight, source = scale * shares[edge], incoming.neighbours[edge]
                for lane in range(np.uint64(low), np.uint64(high)):  # Unsigned cannot wrap round.
                    lanes[now, source, lane] += weight * lanes[later, target, lane]
        if t < n_lanes:
            for state in range(n_states):
                out[t, state] = lanes[now, state, t]
