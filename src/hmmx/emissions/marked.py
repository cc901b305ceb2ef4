"""Emissions for a model in which some states emit nothing but a marker, such as 999 for a death."""

from collections.abc import Collection
from typing import TypeVar

import numpy as np

from hmmx.arrays import Floats
from hmmx.data.alphabet import Alphabet
from hmmx.emissions.base import Emissions

_Family = TypeVar("_Family", bound=Emissions)


def unmarked_states(n_states: int, marked: Collection[int]) -> list[int]:
    return [state for state in range(n_states) if state not in marked]


def for_all_states(emissions: _Family, states: Alphabet, marked: Collection[int]) -> _Family:
    """The family may leave the marked states out. They then get values that are never used."""
    if not marked or emissions.n_states != len(states) - len(marked):
        return emissions.for_states(states)
    emitting = unmarked_states(len(states), marked)
    emissions = emissions.for_states(Alphabet([states.names[each] for each in emitting], "state"))
    rows = np.searchsorted(emitting, range(len(states))).clip(max=len(emitting) - 1)
    return emissions.take(rows.tolist())


def given_a_measurement(probabilities: Floats, marked: Collection[int]) -> Floats:
    """Probabilities of states, given that what is observed is no marker."""
    if not marked:
        return probabilities
    shares = probabilities.copy()
    shares[..., list(marked)] = 0
    with np.errstate(invalid="ignore"):
        shares /= shares.sum(axis=-1, keepdims=True)
    return shares
