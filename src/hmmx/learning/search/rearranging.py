"""Starts near a fitted model, by merge and split.

The usual poor optimum spends two states on one regime and one state on two. No small step leads
out of it, but joining the pair frees a state, which can then take some of another's steps.
"""

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.emissions.numeric import standardise
from hmmx.learning.search.clustering import k_means
from hmmx.learning.search.starts import Starts
from hmmx.learning.search.surprises import Explanation, Stretch
from hmmx.learning.search.views import Views
from hmmx.model import HMM

_MOST_DOUBT = 0.05
_MOST_SPLITS = 32
_CHEAPEST_MERGE_SHARE = 0.6
_LEAST_SURPRISE = 4.0
_MOST_RESCUES = 3
_FEWEST_STEPS = 10  # From which to start a state.

# These look at one state's steps alone, and so on that state's own scale, however small it is.
_CLOSE_VIEWS = (Views.values, Views.spreads, Views.averages, Views.roughness)
_VIEWS = (*_CLOSE_VIEWS, Views.context, Views.memory)


class Rearrangements:
    """The starts that are suggested by the way a model shares out the steps of the sample."""

    def __init__(self, starts: Starts, explanation: Explanation) -> None:
        self._starts, self._rng, self._surprises = starts, starts.rng, explanation.surprises
        posteriors = explanation.posteriors[starts.observed]
        # Drawn, and not the likeliest, so that states which overlap keep their spread.
        chances = self._rng.random((len(posteriors), 1))
        self._path: Integers = (posteriors[:, :-1].cumsum(axis=1) < chances).sum(axis=1)
        self._merges = _cheapest_merges(explanation.log_densities[starts.observed], posteriors)

    def splits(self) -> list[HMM]:
        """Starts in which the freed state takes one of two clusters in another state's steps."""
        n_states, rng = self._starts.n_states, self._rng
        if n_states == 2:  # A merge leaves one state, and the first starts were all splits of that.
            return []
        targets, first_views = rng.permutation(n_states), rng.integers(len(_VIEWS), size=n_states)
        models = []
        for n in range(min(n_states * (n_states - 1), _MOST_SPLITS)):
            turn, place = divmod(n, n_states)
            is_cheapest = rng.random() < _CHEAPEST_MERGE_SHARE
            freed, heir = self._merges[0 if is_cheapest else rng.integers(n_states)]
            groups = np.where(self._path == freed, heir, self._path)
            target = heir if targets[place] == freed else targets[place]
            if len(members := np.flatnonzero(groups == target)):
                points = self._points(members, (first_views[place] + turn) % len(_VIEWS))
                groups[members[k_means(points, 2, rng) == 1]] = freed
            models.append(self._starts.from_groups(groups, most_doubt=_MOST_DOUBT))
        return models

    def rescues(self) -> list[HMM]:
        """Starts in which the freed state takes a stretch that is explained badly, if any is."""
        freed, heir = self._merges[0]
        models = []
        for stretch in sorted(set(self._surprises), reverse=True)[:_MOST_RESCUES]:
            if stretch.surprise > _LEAST_SURPRISE:
                groups = np.where(self._path == freed, heir, self._path)
                groups[self._steps_like(stretch)] = freed
                models.append(self._starts.from_groups(groups, most_doubt=_MOST_DOUBT))
        return models

    def _points(self, members: Integers, view_number: int) -> Floats:
        if (view := _VIEWS[view_number]) in _CLOSE_VIEWS:
            return view(Views(standardise(self._starts.features[members]), 2, self._rng))
        return view(self._starts.views)[members]

    def _steps_like(self, stretch: Stretch) -> Integers:
        """Its own steps or, if those are too few, the steps whose values are nearest to them."""
        own = np.arange(*self._starts.observed.searchsorted([stretch.start, stretch.stop]))
        if len(own) >= _FEWEST_STEPS:
            return own
        gaps = self._starts.features - self._starts.features[own].mean(axis=0)
        count = min(_FEWEST_STEPS, len(gaps) // 2)
        distances: Floats = np.einsum("tf,tf->t", gaps, gaps)
        return distances.argpartition(count)[:count]


def _cheapest_merges(log_densities: Floats, posteriors: Floats) -> list[tuple[int, int]]:
    """Pairs of states, by how little density the first one's steps lose in the second."""
    fits = posteriors.T @ log_densities
    losses = fits.diagonal()[:, None] - fits
    np.fill_diagonal(losses, np.inf)
    heirs = losses.argmin(axis=1)
    return [(int(state), int(heirs[state])) for state in losses.min(axis=1).argsort()]
