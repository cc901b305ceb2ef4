"""Starts near a fitted model, by split and merge.

The usual poor optimum spends two states on one regime and one state on two. No small step leads
out of it, but joining the pair and splitting the other does.
"""

import numpy as np

from hmmx import engine
from hmmx.arrays import Floats
from hmmx.learning.search.clustering import k_means
from hmmx.learning.search.starts import Starts
from hmmx.model import HMM

_MOST_DOUBT = 0.05
_LEAST_LOG_DENSITY = -1e100


def rearranged(starts: Starts, model: HMM, count: int) -> list[HMM]:
    """Each start hands the steps of one state to another, and then splits some state in two."""
    n_states, rng, sample = starts.n_states, starts.rng, starts.sample
    posteriors, _ = engine.smooth(
        model.chain_for(sample), model.scores(sample), sample.data.offsets
    )
    # Drawn, and not the likeliest, so that states which overlap keep their spread.
    path = (posteriors.cumsum(axis=1)[:, :-1] < rng.random((len(posteriors), 1))).sum(axis=1)
    merges = _cheapest_merges(model.emissions.log_density(starts.values), posteriors)
    views = [
        starts.values_alone,
        starts.in_context,
        starts.remembered,
        starts.values_alone,
        starts.averaged,
    ]
    targets = rng.permutation(n_states)
    models = []
    for n in range(count):
        # The cheapest merge is tried with every split, and then the next cheapest.
        freed, heir = merges[n // n_states if rng.random() < 0.75 else rng.integers(len(merges))]
        groups = np.where(path == freed, heir, path)
        target = targets[n % n_states]
        if len(members := np.flatnonzero(groups == (heir if target == freed else target))):
            points = views[rng.integers(len(views))]()
            groups[members[k_means(points[members], 2, rng) == 1]] = freed
        models.append(starts.from_groups(groups, most_doubt=_MOST_DOUBT))
    return models


def _cheapest_merges(log_densities: Floats, posteriors: Floats) -> list[tuple[int, int]]:
    """Pairs of states, by how little density the first one's steps lose in the second."""
    fits = posteriors.T @ np.maximum(log_densities, _LEAST_LOG_DENSITY)
    losses = fits.diagonal()[:, None] - fits
    np.fill_diagonal(losses, np.inf)
    heirs = losses.argmin(axis=1)
    return [(int(state), int(heirs[state])) for state in losses.min(axis=1).argsort()]
