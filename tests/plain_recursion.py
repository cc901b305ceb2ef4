"""The textbook recursions in logs, at NumPy's widest precision: a check on long sequences.

Each step is normalised, so the result is accurate even where long double is only a double.
"""

from typing import NamedTuple

import numpy as np


class Plain(NamedTuple):
    log_likelihood: float
    steps: np.ndarray
    log_alpha: np.ndarray
    log_beta: np.ndarray
    log_beliefs: np.ndarray
    posteriors: np.ndarray
    transition_counts: np.ndarray
    best_log_joint: float
    pairs: np.ndarray


def log_of(probabilities):
    with np.errstate(divide="ignore"):
        return np.log(np.asarray(probabilities, np.longdouble))


def _log_sum(logs, axis=None):
    peak = np.max(logs, axis=axis, keepdims=True)
    peak = np.where(np.isfinite(peak), peak, 0)
    return (log_of(np.exp(logs - peak).sum(axis=axis, keepdims=True)) + peak).squeeze(axis)


def _sweep(entry, log_weights, log_emissions):
    predicted, joint, totals = [], [], []
    for t, emission in enumerate(log_emissions):
        if t:
            entry = _log_sum(joint[-1][:, None] + log_weights[t - 1], axis=0)
        shift = emission.max()
        product = entry + (emission - shift)
        total = _log_sum(product)
        predicted.append(entry), joint.append(product - total), totals.append(total + shift)
    return np.array(predicted), np.array(joint), np.array(totals)


def solve(start, transitions, end, log_emissions):
    """For one sequence, which must be possible and not empty."""
    log_end = log_of(np.ones(len(start)) if end is None else end)
    return solve_logs(log_of(start), log_of(transitions), log_end, log_emissions, False)


def solve_logs(log_start, log_moves, log_end, log_emissions, keeps_pairs=True):
    """`log_moves` is one matrix, or one for each of the T − 1 moves."""
    log_emissions = np.asarray(log_emissions, np.longdouble)
    log_start, n_states = np.asarray(log_start, np.longdouble), len(log_start)
    log_moves = np.broadcast_to(log_moves, (len(log_emissions) - 1, n_states, n_states))
    _, beliefs, totals = _sweep(log_start, log_moves, log_emissions)
    betas, futures, back_totals = (
        a[::-1] for a in _sweep(log_end, log_moves[::-1].swapaxes(1, 2), log_emissions[::-1])
    )

    steps = totals.copy()
    steps[-1] += _log_sum(beliefs[-1] + log_end)
    products = beliefs + betas
    counts, kept = np.zeros((n_states, n_states), np.longdouble), []
    for belief, move, future in zip(beliefs[:-1], log_moves, futures[1:], strict=True):
        pairs = belief[:, None] + move + future
        counts += (pairs := np.exp(pairs - _log_sum(pairs)))
        if keeps_pairs:
            kept.append(pairs)
    best = log_start + log_emissions[0]
    for move, emission in zip(log_moves, log_emissions[1:], strict=True):
        best = (best[:, None] + move).max(axis=0) + emission

    later = np.append(np.cumsum(back_totals[:0:-1])[::-1], 0)
    results = (
        steps.sum(),
        steps,
        beliefs + np.cumsum(totals)[:, None],
        betas + later[:, None],
        beliefs,
        np.exp(products - _log_sum(products, axis=1)[:, None]),
        counts,
        (best + log_end).max(),
        np.reshape(kept, (-1, n_states, n_states)),
    )
    return Plain(*(np.asarray(result, float)[()] for result in results))


def log_joint(start, transitions, end, log_emissions, path):
    moves = log_of(transitions[path[:-1], path[1:]]).sum()
    ending = 0 if end is None else log_of(end[path[-1]])
    emissions = log_emissions[np.arange(len(path)), path].astype(np.longdouble).sum()
    return float(log_of(start[path[0]]) + moves + emissions + ending)
