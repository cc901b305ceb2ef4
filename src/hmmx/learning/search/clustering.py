"""Rough groups of similar points. They need only be good enough to start from."""

import numpy as np

from hmmx.arrays import Floats, Integers

_MOST_POINTS = 2000  # Centres are found from so many, and then given all the rest.
_ROUNDS = 4
_RIDGE = 1e-4


def window_averages(points: Floats, width: int) -> Floats:
    """The mean of the points within a window around each."""
    sums, steps = np.cumulative_sum(points, axis=0, include_initial=True), np.arange(len(points))
    firsts = np.maximum(steps - width // 2, 0)
    stops = np.minimum(firsts + width, len(points))
    averages: Floats = (sums[stops] - sums[firsts]) / (stops - firsts)[:, None]
    return averages


def k_means(
    points: Floats, n_groups: int, rng: np.random.Generator, labels: Integers | None = None
) -> Integers:
    """The group of each point. Points with a label below `n_groups` seed that group."""
    few = points
    if len(points) > _MOST_POINTS:
        few = points[rng.integers(len(points), size=_MOST_POINTS)]
    seeds = {}
    if labels is not None:
        known = np.unique(labels[labels < n_groups]).tolist()
        seeds = {group: points[labels == group].mean(axis=0) for group in known}
    centres = _spread_out(few, n_groups, seeds, rng)
    for _ in range(_ROUNDS):
        members = _nearest(few, centres) == np.arange(n_groups)[:, None]
        # Counting the old centre as a member keeps an empty group in place.
        centres = (members @ few + centres) / (members.sum(axis=1, keepdims=True) + 1)
    return _nearest(points, centres)


def _spread_out(
    points: Floats, n_groups: int, seeds: dict[int, Floats], rng: np.random.Generator
) -> Floats:
    """k-means++: each new centre is a point, drawn by its squared distance from the others."""
    centres, distances = np.empty((n_groups, points.shape[1])), np.full(len(points), 1e100)
    for group in sorted(range(n_groups), key=lambda group: group not in seeds):
        if group in seeds:
            centres[group] = seeds[group]
        else:
            odds = distances.cumsum()
            centres[group] = points[odds.searchsorted(rng.random() * odds[-1])]
        gaps = points - centres[group]
        distances = np.minimum(distances, np.einsum("tf,tf->t", gaps, gaps))
    return centres


def _nearest(points: Floats, centres: Floats) -> Integers:
    groups: Integers = (np.vecdot(centres, centres) / 2 - points @ centres.T).argmin(axis=1)
    return groups


def predictive_parts(points: Floats, n_parts: int) -> tuple[Floats, Floats]:
    """What each point tells of the next, and of the one before: canonical variates at lag 1.

    Each is weighted by its correlation, so that noise, which tells nothing, all but drops out.
    """
    centred = points - points.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(points))
    white = centred @ (axes / np.sqrt(variances + _RIDGE * variances.max() + _RIDGE**4))
    forwards, correlations, backwards = np.linalg.svd(white[:-1].T @ white[1:] / len(points))
    weights = correlations[:n_parts] / (correlations[0] or 1)
    return white @ forwards[:, :n_parts] * weights, white @ backwards[:n_parts].T * weights
