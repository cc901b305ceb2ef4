"""Fitting the laws of stays. The E step's counts become weights on lengths of stay, to which the
family fits itself as it would to observations."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Floats, Integers
from hmmx.emissions import Categorical, Emissions, NegativeBinomial
from hmmx.parameters.derivatives import BlockDerivatives, Derivatives
from hmmx.parameters.rules import Rules
from hmmx.transitions.semi_markov.stays import Chances, StayLaws, as_observations, log_masses

_DAMPINGS = (0, 3, 30, 1000)
_SHORTEST_MEAN, _LONGEST_MEAN = 1.1, 1e6
_N_LENGTHS = 128
_MOST_REGULAR = 100.0  # As the size of a negative binomial, of which 1 is geometric.


@dataclass(frozen=True)
class StayCounts:
    """The expected number of times that each thing happened. They add, whatever their cut-offs.

    Attributes:
        fresh, first: by state and age. `first` is for first stays that were met in equilibrium.
        jumps: K×K.
        oldest: K, the last age that was counted.
    """

    fresh: Chances
    first: Chances
    jumps: Floats
    oldest: Integers

    @property
    def departures(self) -> Floats:
        departures: Floats = np.sum([self.fresh, self.first], axis=(0, 1, 3))
        return departures

    def __add__(self, other: StayCounts) -> StayCounts:
        oldest = np.maximum(self.oldest, other.oldest)
        tables = np.zeros((2, 2, len(oldest), oldest.max()))
        for each in self, other:
            tables[..., : each.oldest.max()] += np.array([each.fresh, each.first])
        return StayCounts(
            Chances(*tables[0]), Chances(*tables[1]), self.jumps + other.jumps, oldest
        )


class WeightedCounts(NamedTuple):
    """Counts as observations of the family, with their weights in each state.

    A weight is negative where the likelihood divides by a probability. `usual` has the same total
    for each state, spread as its present law is. Adding some of it shortens an update, and leaves
    the gradient as it was.
    """

    counts: NDArray[Any]
    weights: Floats
    usual: Floats

    @classmethod
    def of(cls, laws: StayLaws, weights: Floats) -> WeightedCounts:
        usual = abs(weights).sum(axis=1, keepdims=True) * np.exp(laws.log_masses)
        counts = np.append(np.arange(weights.shape[1] - 1.0), laws.rest_lengths - 1)
        # The last column stands for a different length in each state.
        weights, usual = (np.vstack([w.T[:-1], np.diag(w[:, -1])]) for w in (weights, usual))
        kept = (weights != 0).any(axis=1) | usual.any(axis=1)
        return cls(as_observations(laws.family, counts[kept]), weights[kept], usual[kept])


def damped(weights: Floats, usual: Floats, stride: float) -> Floats:
    """Counts for rows of probabilities, which take about this share of their step."""
    counts = weights + (1 / stride - 1) * usual
    return np.where(counts < 0, usual / 8, counts)


def updated(family: Emissions, lengths: WeightedCounts, stride: float, rules: Rules) -> Emissions:
    counts, weights, usual = lengths
    if isinstance(family, Categorical):
        return family.update(family.statistics(counts, damped(weights, usual, stride)), rules)
    for damping in _DAMPINGS:  # Negative weights can ask for a value that is not valid.
        statistics = family.statistics(counts, weights + (1 / stride - 1 + damping) * usual)
        with np.errstate(invalid="ignore"):
            candidate = family.update(statistics, rules)
        declared = candidate.declared().values()
        if not any(each.constraint.violations(each.values)[0].any() for each in declared):
            return candidate
    return family


def derivatives(family: Emissions, lengths: WeightedCounts) -> Derivatives:
    counts, weights, _ = lengths
    gains = family.derivatives(counts, np.maximum(weights, 0), True)
    if weights.min(initial=0) == 0:
        return gains
    losses = family.derivatives(counts, np.maximum(-weights, 0), False)
    return {
        names: BlockDerivatives(each.gradient - losses[names].gradient, each.information)
        for names, each in gains.items()
    }


def started(family: Emissions, means: Floats, rules: Rules) -> Emissions:
    """The family, fitted to stays with these means.

    Stays may be as uneven as geometric ones or nearly regular, and each guess leads to different
    optima. So that is drawn, from a seed that the means supply.
    """
    rng = np.random.default_rng(means.view(np.uint64))
    means = means.clip(_SHORTEST_MEAN, _LONGEST_MEAN)
    is_table = isinstance(family, Categorical)
    edges = np.unique(np.geomspace(1, 12 * means.max(), _N_LENGTHS).round()) - 1
    if isinstance(family, Categorical):
        edges = np.arange(len(family.alphabet) + 1.0)
    counts = np.floor((edges[:-1] + edges[1:] - 1) / 2)
    sizes = (1 if is_table else _MOST_REGULAR) ** rng.random(len(means))
    weights = np.exp(log_masses(NegativeBinomial(means - 1, sizes), counts)) * np.diff(edges)
    weights += is_table * 1e-3 / len(counts)  # A table could never leave a zero.
    weights *= log_masses(family, counts) > -np.inf
    kept = weights.any(axis=0)
    observations = as_observations(family, counts[kept])
    return family.started(observations, weights.T[kept], rules.without_priors(), rng)
