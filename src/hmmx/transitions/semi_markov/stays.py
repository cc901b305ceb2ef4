"""The law of each state's stay, as the chances of leaving and of staying on at each age.

A stay's age is the number of steps that it has lasted, the present one included. Every table here
has a row for each state, and column d − 1 is for age d. All are in logs, and tails are summed from
their far end, so a probability of 1e-1000 keeps its digits.

    p(d) = P(stay = d)      S(d) = Σ p(k), for k ≥ d      R(d) = Σ S(k), for k ≥ d

A fresh stay ends at age d with chance p(d) / S(d). R(1) is the mean stay. What is left of a stay
that is met in equilibrium has the law S(d) / R(1), and so ends at d with chance S(d) / R(d).
"""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Booleans, Floats, Integers
from hmmx.emissions.base import Emissions
from hmmx.emissions.categorical import Categorical

_NEGLIGIBLE = -45.0  # The log of a share that is lost in rounding, however many such there are.
_WIDEST_MARGIN = 1 << 16
_FAR = 2.0**48  # A count at which the ratio of neighbouring probabilities has reached its limit.


class Chances(NamedTuple):
    """Something for each state and age, about leaving and about staying on."""

    leave: Floats
    stay: Floats


class StayLaws:
    """The laws that a family of counts gives, listed far enough to be exact up to `ages`.

    The last column stands for all the stays that are longer than those listed. It holds next to
    nothing, unless the law reaches tens of thousands of steps past the ages.

    Args:
        longest: for each state, the age from which the chance of leaving is constant; or None.

    Attributes:
        log_masses, log_survivals: log p and log S, of the family's own law.
        rest_lengths: the mean of the stays that the last column stands for.
    """

    def __init__(self, family: Emissions, ages: Integers, longest: Integers | None) -> None:
        self.family, self.longest = family, longest
        self.states = np.arange(family.n_states)
        oldest = int(ages.max())
        widest = 4 * oldest + _WIDEST_MARGIN
        if isinstance(family, Categorical):
            width = widest = max(family.probabilities.shape[1], oldest) + 2
        else:
            means, variances = (each.ravel() for each in family.moments() or ())
            # A negative binomial's tail falls by a factor of e in about variance / mean steps.
            spans = 16 * np.sqrt(variances) + 70 * variances / np.maximum(means, 1e-300)
            width = int(min((np.maximum(means, ages) + spans).max() + 8, widest))
        while True:
            self._list(width)
            if (is_exact := self._is_exact_to(ages)).all() or width == widest:
                break
            width = min(2 * width, widest)
        self.rest_lengths, self._has_rest = np.full(len(ages), width + 1.0), ~is_exact
        if not is_exact.all():
            self._add_rest(~is_exact, means + 1)

    def _list(self, width: int) -> None:
        self.log_masses = np.full((len(self.states), width + 1), -np.inf)
        self.log_masses[:, :-1] = log_masses(self.family, np.arange(width, dtype=np.float64))
        self.log_survivals = _tail_sums(self.log_masses)

    def _add_rest(self, chosen: Booleans, mean_stays: Floats) -> None:
        """The last column gets what the listed stays leave of the probability and the mean."""
        masses, width = np.exp(self.log_masses[chosen, :-1]), self.log_masses.shape[1] - 1
        rests = np.maximum(1 - masses.sum(axis=1), 1e-300)
        lengths = (mean_stays[chosen] - masses @ np.arange(1.0, width + 1)) / rests
        self.rest_lengths[chosen] = np.where(rests > 1e-13, lengths, 0).clip(width + 1)
        self.log_masses[chosen, -1] = np.log(rests)
        self.log_survivals = _tail_sums(self.log_masses)

    def covers(self, ages: Integers) -> bool:
        """Whether these laws are as exact as ones that were listed for those ages."""
        is_listed = self._has_rest & (4 * ages < self.log_masses.shape[1])
        return bool((self._is_exact_to(ages) | is_listed).all())

    def _is_exact_to(self, ages: Integers) -> Booleans:
        """For each state, whether the stays that are not listed are negligible past this age."""
        width = self.log_masses.shape[1] - 1
        beyond = self.log_survivals[self.states, np.minimum(ages, width)]
        is_faded = self.log_masses[:, -2] <= beyond + _NEGLIGIBLE
        is_exact: Booleans = is_faded & (ages < width) & (self.log_survivals[:, 0] > -1e-9)
        return is_exact

    def ages_beyond(self, chance: float) -> Integers:
        """The first age that each state's stays outlast with no more than this chance."""
        log_of_chance = math.log(chance) if chance else -math.inf
        ages = (self.log_survivals > log_of_chance).sum(axis=1)
        is_unlisted = self.log_survivals[:, -1] > log_of_chance
        longer: Integers = np.where(
            is_unlisted, (2 * self.rest_lengths.clip(max=1e12)).astype(int), ages
        )
        return longer

    @cached_property
    def _log_terms(self) -> Floats:
        """The terms of R. The last of each row is all that follows it."""
        terms = self.log_survivals.copy()
        if self.longest is None:
            terms[:, -1] += np.log(self.rest_lengths - (terms.shape[1] - 1))
            return terms
        last = self.states, self.longest - 1
        terms[last] = _log_ratio(2 * terms[last], self.log_masses[last])  # A geometric series.
        terms[np.arange(terms.shape[1]) >= self.longest[:, None]] = -np.inf
        return terms

    @cached_property
    def log_remainders(self) -> Floats:
        """log R."""
        return _tail_sums(self._log_terms)

    def chances(self, n_ages: int, in_equilibrium: bool = False) -> Chances:
        """Their logs, for a fresh stay or for the first stay of a sequence in equilibrium."""
        terms, sums = self.log_masses, self.log_survivals
        if in_equilibrium:
            terms, sums = self.log_survivals, self.log_remainders
        now = sums[:, :n_ages]
        return Chances(_log_ratio(terms[:, :n_ages], now), _log_ratio(sums[:, 1:][:, :n_ages], now))

    @cached_property
    def chances_at_last(self) -> Chances:
        """Their logs in the limit of old age. On the way there, each only rises or only falls."""
        near, far = log_masses(self.family, np.array([_FAR, 2 * _FAR])).T
        stay = np.minimum(_log_ratio(far, near) / _FAR, 0)
        with np.errstate(divide="ignore"):
            return Chances(np.log(-np.expm1(stay)), stay)

    def weights(self, fresh: Chances, first: Chances) -> Floats:
        """The derivatives, by each log p, of Σ counts × log chances.

        They are the stays of each length, if the unfinished ones are shared out among the lengths
        that they could reach. `first` are the counts for first stays in equilibrium.
        """
        by_mass, by_survival = self._by_terms_and_sums(fresh)
        if np.any(first):
            by_first, by_remainder = self._by_terms_and_sums(first)
            by_survival += by_first
            self._pull_back(by_remainder, by_mass, by_survival)
        # S(1) is 1 whatever the law, so it may have any weight. With this, each stay counts once.
        by_survival[:, 0] += np.sum([each[:, 0] for each in (*fresh, *first)], axis=0)
        return by_mass + _shared_out(by_survival, self.log_masses, self.log_survivals)

    def weights_of_means(self, slopes: Floats) -> Floats:
        """The same derivatives, of Σ slopes × the logs of the mean stays."""
        by_remainder, by_mass, by_survival = np.zeros((3, *self.log_masses.shape))
        by_remainder[:, 0] = slopes
        self._pull_back(by_remainder, by_mass, by_survival)
        return by_mass + _shared_out(by_survival, self.log_masses, self.log_survivals)

    def _by_terms_and_sums(self, counts: Chances) -> tuple[Floats, Floats]:
        """Derivatives by the logs of the terms, and of the sums, whose ratios the chances are."""
        n_ages = counts.leave.shape[1]
        by_term, by_sum = np.zeros((2, *self.log_masses.shape))
        by_term[:, :n_ages], by_sum[:, 1:][:, :n_ages] = counts
        by_sum[:, :n_ages] -= counts.leave + counts.stay
        return by_term, by_sum

    def _pull_back(self, by_remainder: Floats, by_mass: Floats, by_survival: Floats) -> None:
        """Add what derivatives by log R come to, by log p and by log S."""
        by_term = _shared_out(by_remainder, self._log_terms, self.log_remainders)
        by_survival += by_term
        if self.longest is not None:
            last = self.states, self.longest - 1
            by_survival[last] += by_term[last]
            by_mass[last] -= by_term[last]


def log_masses(family: Emissions, counts: Floats) -> Floats:
    """K × counts. A count that the family cannot give has no probability."""
    if isinstance(family, Categorical):
        is_outside = counts >= family.probabilities.shape[1]
    else:
        masks = [wrong[:, 0] for wrong, _ in family.outside_support(counts[:, None])]
        is_outside = np.logical_or.reduce([counts < 0, *masks])
    logs = family.log_density(as_observations(family, np.where(is_outside, 0, counts)))
    return np.where(is_outside, -np.inf, logs.T)


def as_observations(family: Emissions, counts: Floats) -> NDArray[Any]:
    return counts.astype(np.intp) if isinstance(family, Categorical) else counts[:, None]


def _tail_sums(log_terms: Floats) -> Floats:
    return np.logaddexp.accumulate(log_terms[:, ::-1], axis=1)[:, ::-1]


def _log_ratio(above: Floats, below: Floats) -> Floats:
    """What cannot happen has no chance, even at an age that is never reached."""
    return above - np.where(above > -np.inf, below, 0)


def _shared_out(by_sum: Floats, log_terms: Floats, log_sums: Floats) -> Floats:
    """Derivatives by the logs of tail sums, as derivatives by the logs of their terms."""
    by_term = np.zeros(by_sum.shape)
    for sign in 1, -1:
        with np.errstate(divide="ignore"):
            logs = np.log(np.where(log_sums > -np.inf, np.maximum(sign * by_sum, 0), 0))
        by_term += sign * np.exp(log_terms + np.logaddexp.accumulate(_log_ratio(logs, log_sums), 1))
    return by_term
