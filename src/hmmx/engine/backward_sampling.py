"""Paths drawn from the posterior: filter forward, then sample backward."""

import numpy as np

from hmmx.arrays import Booleans, Floats, Integers
from hmmx.engine.chain import BACKWARD, FORWARD, Chain
from hmmx.engine.filtering import beliefs
from hmmx.engine.kernels.backward_weights import Stretch, stretches, weigh
from hmmx.engine.likelihood import log_likelihoods
from hmmx.engine.moves import normalised
from hmmx.engine.outliers import sharpened
from hmmx.engine.scores import Scores
from hmmx.engine.simd.compiler import inlined, kernel


def sample_paths(
    chain: Chain, scores: Scores, offsets: Integers, n: int, rng: np.random.Generator
) -> tuple[Integers, Floats]:
    """n×T states, and each sequence's log-likelihood. If any is -inf, no path is drawn."""
    totals = log_likelihoods(chain, scores, offsets)
    paths = np.zeros((n, offsets.item(-1)), np.int32)
    if (totals == -np.inf).any():
        return paths, totals
    scores = sharpened(chain, scores, offsets, totals, (FORWARD, BACKWARD)) or scores
    log_beliefs, _ = beliefs(chain, scores, offsets, log=True)
    (n_steps, n_states), is_occupied = log_beliefs.shape, np.diff(offsets) > 0
    lasts, is_last = offsets[1:][is_occupied] - 1, np.zeros(n_steps, bool)
    is_last[lasts] = True
    if (log_end := chain.log_end) is not None:
        log_end = log_end[is_occupied] if log_end.ndim == 2 else log_end
        log_beliefs[lasts] = normalised(log_beliefs[lasts] + log_end)[0]

    sums, shares = np.empty(n_states), np.empty(len(chain.edges))
    work = 16 * n + min(n * n_states, len(shares)) + 4 * chain.moves.cells_per_step
    for steps in reversed(stretches(n_steps, work)):
        log_weights = chain.moves.logs(steps.start + 1, min(steps.stop + 1, n_steps))
        stretch = Stretch.from_logs(chain.edges.incoming, log_beliefs[steps], log_weights)
        uniforms = rng.random((steps.stop - steps.start, n))
        _sample_back(stretch, is_last[steps], uniforms, steps.start, sums, shares, paths)
    return paths, totals


@inlined
def _pick(shares: Floats, first: int, stop: int, threshold: float) -> int:
    """The entry at which the running sum passes the threshold; never one of weight 0."""
    chosen = first
    for entry in range(first, stop):
        chosen = entry if shares[entry] > 0 and threshold >= 0 else chosen
        threshold -= shares[entry]
    return chosen


@kernel
def _sample_back(
    stretch: Stretch,
    is_last: Booleans,
    uniforms: Floats,
    first_step: int,
    totals: Floats,
    shares: Floats,
    paths: Integers,
) -> None:
    incoming, filtered = stretch.incoming, stretch.beliefs
    n_states = filtered.shape[1]
    for t in range(len(filtered) - 1, -1, -1):
        step = first_step + t
        for state in range(n_states):
            totals[state] = 0.0  # Paths that meet in a state need it weighed only once.
        for path in range(len(paths)):
            if is_last[t]:
                paths[path, step] = _pick(filtered[t], 0, n_states, uniforms[t, path])
                continue
            target = paths[path, step + 1]
            if totals[target] == 0:
                totals[target] = weigh(stretch, t, target, shares)
            first, stop = incoming.bounds[target], incoming.bounds[target + 1]
            edge = _pick(shares, first, stop, uniforms[t, path] * totals[target])
            paths[path, step] = incoming.neighbours[edge]
