"""The chain run backwards through filtered beliefs: pairs, sampled paths and fixed-lag smoothing.

Given the data, P(i at t | j at t + 1) is proportional to belief[t, i] × transitions[i, j]. These
weights lie between 0 and 1 and sum to 1, so whatever is built from them needs no scaling.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from hmmx.arrays import Booleans, Floats, Integers, slices
from hmmx.engine.chain import Chain
from hmmx.engine.compiler import inlined, kernel
from hmmx.engine.threads import parallel_map

# Above this total, terms that were lost to underflow are too small to matter.
_SAFE_TOTAL = 1e-250
_WORK_PER_CALL = 4_000_000  # Python sees Ctrl-C only between calls.
_STEPS_PER_CALL = 8_200  # Buffers fit the cache, and are not a power of two apart in it.


class Incoming(NamedTuple):
    """The edges in order of target: those into j are bounds[j] to bounds[j + 1]."""

    bounds: Integers
    sources: Integers
    targets: Integers
    probabilities: Floats

    @classmethod
    def from_chain(cls, chain: Chain) -> Self:
        return cls(*chain.edges.by_target(chain.n_states))


def with_end(log_beliefs: Floats, end: Floats) -> tuple[Floats, Floats]:
    """Rows of log beliefs, given also that the sequence ends there; and the log P of that."""
    with np.errstate(divide="ignore", invalid="ignore"):
        joint = log_beliefs + np.log(end)
        largest = joint.max(axis=1, keepdims=True)
        joint -= np.where(largest > -np.inf, largest, 0)
        totals = np.log(np.exp(joint).sum(axis=1, keepdims=True))
        return joint - totals, (largest + totals)[:, 0]


def add_pairs(
    incoming: Incoming,
    log_beliefs: Floats,
    smoothed: Floats,
    rows: Integers,
    columns: Integers,
    out: Floats,
) -> None:
    """Add P(edge e from step t to t + 1 | x) to out[rows[t], columns[e]], unless rows[t] < 0."""
    weights = np.empty(len(columns))
    for steps in _blocks(len(rows) - 1, len(columns)):
        logs, later = log_beliefs[steps], smoothed[1:][steps]
        _add_pairs(incoming, np.exp(logs), logs, later, rows[steps], columns, weights, out)


def sample_paths(
    incoming: Incoming,
    log_beliefs: Floats,
    offsets: Integers,
    n: int,
    rng: np.random.Generator,
) -> Integers:
    """n×T states drawn from the posterior. A sequence's last belief must allow for its end."""
    n_steps, n_states = log_beliefs.shape
    paths, weights = np.empty((n, n_steps), np.int32), np.empty(len(incoming.sources))
    is_last = np.zeros(n_steps + 1, bool)
    is_last[offsets] = True
    totals = np.empty(n_states)
    for steps in reversed(_blocks(n_steps, 16 * n + min(n * n_states, len(weights)))):
        logs = log_beliefs[steps]
        uniforms, beliefs, lasts = rng.random((len(logs), n)), np.exp(logs), is_last[1:][steps]
        _sample_back(incoming, beliefs, logs, lasts, uniforms, steps.start, totals, weights, paths)
    return paths


def smooth_with_lag(incoming: Incoming, log_beliefs: Floats, lag: int) -> Floats:
    """P(state at t | x up to t + lag), for each t that has so many steps after it."""
    n_steps, n_states = max(len(log_beliefs) - lag, 0), log_beliefs.shape[1]
    out = np.empty((n_steps, n_states))

    def smooth(steps: slice) -> None:
        logs = log_beliefs[steps.start : steps.stop + lag]
        lanes, weights = np.empty((2, n_states, len(logs) - lag)), np.empty(len(incoming.sources))
        _smooth_with_lag(incoming, np.exp(logs), logs, lanes, weights, out[steps])

    parallel_map(smooth, _blocks(n_steps, len(incoming.sources) * (1 + lag // 256)))
    return out


def smooth_to_last(incoming: Incoming, log_beliefs: Floats) -> Floats:
    """P(state at t | x up to the last step), for every t."""
    out, weights = np.exp(log_beliefs), np.empty(len(incoming.sources))
    for steps in reversed(_blocks(len(out) - 1, len(weights))):
        logs = log_beliefs[steps]
        _smooth_back(incoming, np.exp(logs), logs, weights, out[steps.start : steps.stop + 1])
    return out


def _blocks(n_steps: int, work_per_step: int) -> list[slice]:
    return slices(n_steps, min(_STEPS_PER_CALL, 1 + _WORK_PER_CALL // max(work_per_step, 1)))


@inlined
def _weigh(
    incoming: Incoming, beliefs: Floats, logs: Floats, t: int, target: int, weights: Floats
) -> float:
    """Weigh each edge into `target` by how likely it is to be the one taken. Returns their sum.

    The sum is never 0, so that it can be divided by: if no edge is possible, it is 1.
    """
    bounds, sources, _, probabilities = incoming
    first, stop, total = bounds[target], bounds[target + 1], 0.0
    for edge in range(first, stop):
        weights[edge] = beliefs[t, sources[edge]] * probabilities[edge]
        total += weights[edge]
    if total > _SAFE_TOTAL:
        return total

    largest, total = -math.inf, 0.0
    for edge in range(first, stop):
        weights[edge] = logs[t, sources[edge]] + math.log(probabilities[edge])
        largest = max(largest, weights[edge])
    for edge in range(first, stop):
        weights[edge] = math.exp(weights[edge] - largest) if largest > -math.inf else 0.0
        total += weights[edge]
    return max(total, 1.0)


@inlined
def _pick(weights: Floats, first: int, stop: int, threshold: float) -> int:
    """The entry at which the running sum passes the threshold; never one of weight 0."""
    chosen = first
    for entry in range(first, stop):
        chosen = entry if weights[entry] > 0 and threshold >= 0 else chosen
        threshold -= weights[entry]
    return chosen


@kernel
def _add_pairs(
    incoming: Incoming,
    beliefs: Floats,
    logs: Floats,
    later: Floats,
    rows: Integers,
    columns: Integers,
    weights: Floats,
    out: Floats,
) -> None:
    for t in range(len(rows)):
        for target in range(later.shape[1]):
            if rows[t] >= 0 and later[t, target] > 0:
                scale = later[t, target] / _weigh(incoming, beliefs, logs, t, target, weights)
                for edge in range(incoming.bounds[target], incoming.bounds[target + 1]):
                    out[rows[t], columns[edge]] += scale * weights[edge]


@kernel
def _sample_back(
    incoming: Incoming,
    beliefs: Floats,
    logs: Floats,
    is_last: Booleans,
    uniforms: Floats,
    first_step: int,
    totals: Floats,
    weights: Floats,
    paths: Integers,
) -> None:
    n_states = beliefs.shape[1]
    for t in range(len(beliefs) - 1, -1, -1):
        step = first_step + t
        for state in range(n_states):
            totals[state] = 0.0  # Paths that share a state share its weights.
        for path in range(len(paths)):
            if is_last[t]:
                paths[path, step] = _pick(beliefs[t], 0, n_states, uniforms[t, path])
                continue
            target = paths[path, step + 1]
            if totals[target] == 0:
                totals[target] = _weigh(incoming, beliefs, logs, t, target, weights)
            first, stop = incoming.bounds[target], incoming.bounds[target + 1]
            edge = _pick(weights, first, stop, uniforms[t, path] * totals[target])
            paths[path, step] = incoming.sources[edge]


@kernel
def _smooth_back(
    incoming: Incoming, beliefs: Floats, logs: Floats, weights: Floats, out: Floats
) -> None:
    n_states = out.shape[1]
    for t in range(len(beliefs) - 1, -1, -1):
        for state in range(n_states):
            out[t, state] = 0.0
        for target in range(n_states):
            scale = out[t + 1, target] / _weigh(incoming, beliefs, logs, t, target, weights)
            for edge in range(incoming.bounds[target], incoming.bounds[target + 1]):
                out[t, incoming.sources[edge]] += scale * weights[edge]


@kernel
def _smooth_with_lag(
    incoming: Incoming, beliefs: Floats, logs: Floats, lanes: Floats, weights: Floats, out: Floats
) -> None:
    """Lane u starts as the belief at u + lag and is carried back to u.

    The lanes that pass one step share its weights, and lie side by side so that they vectorise.
    """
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
            scale = 1 / _weigh(incoming, beliefs, logs, t, target, weights)
            for edge in range(incoming.bounds[target], incoming.bounds[target + 1]):
                weight, source = scale * weights[edge], incoming.sources[edge]
                for lane in range(np.uint64(low), np.uint64(high)):  # Unsigned cannot wrap round.
                    lanes[now, source, lane] += weight * lanes[later, target, lane]
        if t < n_lanes:
            for state in range(n_states):
                out[t, state] = lanes[now, state, t]
