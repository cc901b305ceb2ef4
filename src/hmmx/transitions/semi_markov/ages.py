"""Stays as a Markov chain, whose states are a model's state and the age of its stay.

Each state is counted up to a cut-off, and its last age stands for all later ones. A sequence that
opens in equilibrium passes its first stay in ages of their own, which follow all the others. So
each path of the model's states is exactly one path here, and Viterbi's answer is the model's.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hmmx import engine
from hmmx.arrays import Floats, Integers
from hmmx.transitions.semi_markov.stays import Chances


class Ages(NamedTuple):
    """The states of that chain, in order.

    Attributes:
        cutoffs: K, the last age of each of the model's states.
        owners, ages, is_first: for each state here; the last is true of a first stay's ages.
        next: the state that each moves to if its stay goes on.
        entries: 2×K, the states at which a fresh stay, and a sequence's first stay, begin.
    """

    cutoffs: Integers
    owners: Integers
    ages: Integers
    is_first: Integers
    next: Integers
    entries: Integers

    @staticmethod
    @lru_cache(maxsize=64)
    def up_to(cutoffs: tuple[int, ...], in_equilibrium: bool) -> Ages:
        lasts, n_states = np.array(cutoffs), len(cutoffs)
        # At its cut-off a first stay is like any other, so it joins them there.
        sizes = np.append(lasts, (lasts - 1) * in_equilibrium)
        heads = np.cumulative_sum(sizes, include_initial=True)
        is_first, owners = np.divmod(np.arange(len(sizes)).repeat(sizes), n_states)
        places = np.arange(heads[-1])
        ages = places - heads[:-1].repeat(sizes) + 1
        following = np.where(ages + 1 < lasts[owners], places + 1, heads[owners + 1] - 1)
        fresh, first = heads[:-1].reshape(2, n_states)
        entries = np.stack([fresh, np.where(sizes[n_states:] > 0, first, fresh)])
        return Ages(lasts, owners, ages, is_first, following, entries)

    @property
    def lasts(self) -> Integers:
        """The state at each cut-off."""
        lasts: Integers = self.entries[0] + self.cutoffs - 1
        return lasts

    def place_of(self, owners: Integers, ages: Integers, is_first: Integers) -> Integers:
        is_younger = ages < self.cutoffs[owners]
        return np.where(is_younger, self.entries[is_first, owners] + ages - 1, self.lasts[owners])

    def lifted(self, paths: Integers, offsets: Integers) -> Integers:
        """The paths here, for n×T paths of the model's states."""
        ages = ages_along(paths, offsets)
        steps = np.arange(paths.shape[1]) - offsets[:-1].repeat(np.diff(offsets))
        return self.place_of(paths, ages, (ages > steps).astype(np.intp))

    def taken_from(self, fresh: Chances, first: Chances | None) -> Chances:
        """A value for each state here, from tables by state and age."""
        tables = np.array([fresh] if first is None else [fresh, first])
        return Chances(*tables[self.is_first, :, self.owners, self.ages - 1].T)

    def tabulated(self, values: Chances) -> tuple[Chances, Chances]:
        """The other way round: the tables for fresh stays and for first ones."""
        tables = np.zeros((2, 2, len(self.cutoffs), self.cutoffs.max()))
        tables[self.is_first, :, self.owners, self.ages - 1] = np.transpose(values)
        return Chances(*tables[0]), Chances(*tables[1])


def ages_along(paths: Integers, offsets: Integers) -> Integers:
    """The age of the stay at each step of n×T paths."""
    steps = np.arange(paths.shape[1])
    is_new = np.diff(paths, prepend=-1) != 0
    is_new[:, offsets[:-1][np.diff(offsets) > 0]] = True
    ages: Integers = steps + 1 - np.maximum.accumulate(steps * is_new, axis=1)
    return ages


class AgeMoves:
    """The moves between ages: each state's stay goes on, or ends with a jump.

    Args:
        chances: in logs, for each of the states in `ages`.
    """

    def __init__(self, ages: Ages, chances: Chances, jumps: Floats) -> None:
        self.ages, self.n_states = ages, len(jumps)
        self._staying = np.flatnonzero(chances.stay > -np.inf)
        can_jump = (jumps > 0)[ages.owners] & (chances.leave > -np.inf)[:, None]
        self._leaving, self._targets = can_jump.nonzero()
        edges = engine.Edges(
            len(ages.owners),
            np.append(self._staying, self._leaving),
            np.append(ages.next[self._staying], ages.entries[0, self._targets]),
        )
        log_jumps = np.log(jumps[ages.owners[self._leaving], self._targets])
        logs = np.append(chances.stay[self._staying], chances.leave[self._leaving] + log_jumps)
        self.listed = engine.Listed(edges, logs, memory=3 * int(ages.cutoffs.max()) + 32)

    def counted(self, counts: Floats) -> tuple[Chances, Floats]:
        """From a count for each edge: the counts for each state here, and the K×K jumps."""
        size, n_states = len(self.ages.owners), self.n_states
        stays, leaves = np.split(counts, [len(self._staying)])
        cells = self.ages.owners[self._leaving] * n_states + self._targets
        return (
            Chances(
                np.bincount(self._leaving, leaves, size).astype(float),
                np.bincount(self._staying, stays, size).astype(float),
            ),
            np.bincount(cells, leaves, n_states**2).astype(float).reshape(n_states, n_states),
        )
