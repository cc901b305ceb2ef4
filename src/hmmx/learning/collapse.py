"""Telling a state that really is constant from one that has collapsed on to a few tied values.

Both end on the floor of their spread, where the likelihood is as high as the floor is low. A real
constant state either keeps its value for a spell, or has a value that no other state could give.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Booleans, Floats
from hmmx.emissions.mixture import has_components
from hmmx.emissions.numeric import FLOOR_SHARE
from hmmx.learning.baum_welch import BaumWelch, Climb
from hmmx.learning.data.shard import Shard

# A floor is a share of the gap between neighbouring values. A state that is sure of its value
# deserves a density of one over that gap, and on the floor its log density is higher by this much.
_WINDFALL_PER_STEP = -math.log(FLOOR_SHARE * math.sqrt(2 * math.pi))
_FEWEST_STEPS = 3
_STEPS_FOR_ROUNDING = 4096
_LEAST_PERSISTENCE = 0.5
_IMAGINARY_DEPARTURES = 3  # With these, a short run proves nothing.
_OUT_OF_REACH = 6.0  # A fall in log density, of about 3.5 standard deviations.


class Verdict(NamedTuple):
    """What the floors have done for a model.

    Attributes:
        collapsed: the states that are on a floor without being constant regimes.
        windfall: the part of the log-likelihood that comes only from the floors being so low.
    """

    collapsed: tuple[int, ...] = ()
    windfall: float = 0.0


def judge(climb: Climb, baum_welch: BaumWelch, sample: Shard | None = None) -> Verdict:
    """The verdict on a climb's model, from a sample of the data that it climbs on."""
    emissions, data, floors = climb.model.emissions, baum_welch.data, baum_welch.floors
    n_floored = np.zeros(emissions.n_states, int)
    for path, entries in climb.bounded.items():
        if not (floors and path in floors.raised_by_user):
            # An entry that is floored in every state, as in a constant column, favours none.
            n_floored += (entries & ~entries.all(axis=0)).reshape(len(entries), -1).sum(axis=1)
    if not n_floored.any():
        return Verdict()

    sample = sample or data.search_sample()
    missing = emissions.missing_steps(sample.data.values)
    values = np.delete(sample.data.values, missing, axis=0)
    weights = np.delete(sample.weights_or_ones().repeat(sample.data.lengths), missing)
    log_densities = emissions.log_density(values)
    labels = np.delete(sample.known_states(emissions.n_states), missing)
    owners = np.where(labels < emissions.n_states, labels, log_densities.argmax(axis=1))
    sound = [state for state in np.flatnonzero(n_floored == 0) if (owners == state).any()]
    usual = np.array([log_densities[owners == state, state].mean() for state in sound])
    is_mixture = has_components(emissions)

    def is_regime(owned: Booleans) -> bool:
        if (count := np.count_nonzero(owned)) < _FEWEST_STEPS:
            return False
        # Otherwise one component may have collapsed, or a covariance may merely lack steps.
        needs_ties = is_mixture or count <= 2 * emissions.n_features
        if needs_ties and not _has_constant_column(values[owned]):
            return False
        return _persists(owned) or _is_apart(log_densities[np.ix_(owned, sound)], usual)

    collapsed = [int(k) for k in np.flatnonzero(n_floored) if not is_regime(owners == k)]
    by_state = np.minimum(n_floored, 1) if is_mixture else n_floored
    per_step = _WINDFALL_PER_STEP * (weights @ by_state[owners]) / (weights.sum() or 1)
    return Verdict(tuple(collapsed), float(per_step * data.n_observed))


def rounding_windfall(climb: Climb, baum_welch: BaumWelch) -> float:
    """What states that are off the floor gain by being narrower than the data's rounding.

    Such a state's densities at the values of the grid, times its spacing, sum to more than 1.
    """
    emissions, data = climb.model.emissions, baum_welch.data
    if not baum_welch.objective.rules.bounds or emissions.n_features > 1:  # Or it has no density.
        return 0.0
    values = data.sample(_STEPS_FOR_ROUNDING).data.values
    if values.dtype.names or values.shape[1:] != (1,):
        return 0.0
    grid, counts = np.unique(values[values == values], return_counts=True)
    if len(grid) < 2 or np.median(counts) < 2:
        return 0.0
    log_densities = emissions.log_density(grid[:, None])
    excesses = (np.logaddexp.reduce(log_densities) + np.log(np.diff(grid).min())).clip(0)
    for entries in climb.bounded.values():
        excesses[entries.nonzero()[0]] = 0
    return float(counts @ excesses[log_densities.argmax(axis=1)] / counts.sum() * data.n_observed)


def _persists(owned: Booleans) -> bool:
    """Whether the state stays much more often than it comes straight back after leaving.

    Ties among one regime's rounded values are independent draws, for which the two are equal.
    """
    n_stays, has_left = np.count_nonzero(owned[:-1] & owned[1:]), owned[:-2] & ~owned[1:-1]
    staying = n_stays / (np.count_nonzero(owned[:-1]) + _IMAGINARY_DEPARTURES)
    returning = np.count_nonzero(has_left & owned[2:]) / (np.count_nonzero(has_left) + 1)
    return bool(staying - returning > _LEAST_PERSISTENCE)


def _is_apart(in_other_states: Floats, usual: Floats) -> bool:
    return bool((usual - np.median(in_other_states, axis=0) > _OUT_OF_REACH).all())


def _has_constant_column(values: NDArray[Any]) -> bool:
    if values.dtype.names:
        return any(_has_constant_column(values[name]) for name in values.dtype.names)
    return bool((np.fmin.reduce(values) == np.fmax.reduce(values)).any())
