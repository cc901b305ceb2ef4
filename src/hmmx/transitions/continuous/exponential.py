"""exp(Qu) for many gaps u at once, and the moves that are expected within those gaps.

The method is uniformisation. With λ the highest rate of leaving any state, B = I + Q/λ is a matrix
of probabilities, and exp(Qu) = Σₙ Poisson(n; λu) Bⁿ. A long gap is halved until that series is
short, and the result is squared back up. Nothing is ever subtracted, so every entry keeps its
digits however small it is, and repeated eigenvalues are no special case. If an entry would
underflow, the same steps are taken in logs.
"""

from __future__ import annotations

import math

import numpy as np

from hmmx.arrays import Booleans, Floats, Integers

_MOST_EVENTS = 4.0  # The most that λu may be in the series.
_ROUNDING = 1e-17
_LEAST_PROBABILITY = 1e-200  # With less, a product or a reciprocal may leave the range of floats.
_MOST_LOG_RATE = 100.0  # The same, for the size of the log of a rate.


class _Plain:
    """The arithmetic of numbers that are 0 or more."""

    zero = 0.0
    add: np.ufunc = np.add
    times: np.ufunc = np.multiply
    over: np.ufunc = np.divide

    def from_logs(self, logs: Floats) -> Floats:
        return np.exp(logs)

    def from_numbers(self, numbers: Floats) -> Floats:
        return numbers

    def to_numbers(self, values: Floats) -> Floats:
        return values

    def product(self, left: Floats, right: Floats) -> Floats:
        return left @ right


class _Logs(_Plain):
    """The same arithmetic on their logs. It is far slower, but cannot underflow."""

    zero = -math.inf
    add, times, over = np.logaddexp, np.add, np.subtract

    def from_logs(self, logs: Floats) -> Floats:
        return logs

    def from_numbers(self, numbers: Floats) -> Floats:
        return np.log(numbers)

    def to_numbers(self, values: Floats) -> Floats:
        return np.exp(values)

    def product(self, left: Floats, right: Floats) -> Floats:
        sums: Floats = np.logaddexp.reduce(left[..., None] + right[..., None, :, :], axis=-2)
        return sums


class Exponentials:
    """The matrix of the move across each of M gaps.

    Args:
        log_rates: G×K×K, with -inf on the diagonal and where there is no move.
        groups: M; which rates hold across each gap.
        gaps: M lengths of time, from 0 up.
        entered: M; the state whose entry ends the gap, or −1. Such a gap's matrix holds only the
            density of that entry: Σₖ exp(Qu)[i, k] × Q[k, entered].

    Attributes:
        weights: M×K×K, which are logs if `in_logs`.
    """

    @np.errstate(all="ignore")
    def __init__(
        self, log_rates: Floats, groups: Integers, gaps: Floats, entered: Integers
    ) -> None:
        self._log_rates, self._groups, self._gaps = log_rates, groups, gaps
        self._dated = np.flatnonzero(entered >= 0)
        self._entered = entered[self._dated]
        is_move = log_rates > -np.inf
        self.in_logs = not (abs(log_rates[is_move]) < _MOST_LOG_RATE).all()
        if not self.in_logs:
            self._work_out(_Plain())
            n_moved = np.count_nonzero(gaps)  # A gap of 0 gives the identity.
            n_possible = n_moved * _reachable(is_move).sum() + (len(gaps) - n_moved) * len(
                is_move[0]
            )
            self.in_logs = np.count_nonzero(self._levels[-1] > _LEAST_PROBABILITY) < n_possible
        if self.in_logs:
            self._work_out(_Logs())

    def _work_out(self, arithmetic: _Plain) -> None:
        self._arithmetic, n_states = arithmetic, self._log_rates.shape[1]
        log_leaving = np.logaddexp.reduce(self._log_rates, axis=2)
        highest = log_leaving.max(axis=1)
        self._log_pace = np.where(highest > -np.inf, highest, 0)  # log λ
        staying = -np.expm1(log_leaving - self._log_pace[:, None])
        jumps = arithmetic.from_logs(self._log_rates - self._log_pace[:, None, None])
        np.einsum("gii->gi", jumps)[:] = arithmetic.from_numbers(abs(staying))

        log_events = self._log_pace[self._groups] + np.log(self._gaps)
        self._halvings = np.ceil(log_events / math.log(2) - math.log2(_MOST_EVENTS)).clip(0)
        log_events -= math.log(2) * self._halvings
        # The rarest entry may first appear at the power K − 1, and needs a full series from there.
        n_terms = n_states + _series_length(math.exp(log_events.max(initial=-np.inf)))
        self._poisson = np.empty((n_terms, len(self._gaps)))  # exp(−λu) (λu)ⁿ, without the n!.
        self._powers = np.empty((n_terms, *jumps.shape))  # Bⁿ / n!
        self._poisson[0] = arithmetic.from_logs(-np.exp(log_events))
        self._powers[0] = arithmetic.from_numbers(np.eye(n_states))
        self._counts = arithmetic.from_numbers(np.arange(1.0, n_terms))[:, None, None, None]
        self._factors, events = (
            arithmetic.over(jumps, self._counts),
            arithmetic.from_logs(log_events),
        )
        for n, factor in enumerate(self._factors):
            arithmetic.times(self._poisson[n], events, out=self._poisson[n + 1])
            self._powers[n + 1] = arithmetic.product(self._powers[n], factor)

        matrices = self._series()
        self._levels = []  # What was squared each time, and then the result.
        for level in range(int(self._halvings.max(initial=0))):
            self._levels.append(halves := matrices[is_long := self._halvings > level])
            squares = arithmetic.product(halves, halves)
            # Each squaring would double the rounding in a row's sum, so the sums are reset.
            matrices[is_long] = arithmetic.over(
                squares, arithmetic.add.reduce(squares, 2)[..., None]
            )
        self._levels.append(matrices)

        self.weights = matrices.copy() if len(self._dated) else matrices
        self.weights[self._dated] = arithmetic.product(matrices[self._dated], self._entries())

    def _series(self) -> Floats:
        n_terms, n_groups, *shape = self._powers.shape
        powers = self._powers.reshape(n_terms, n_groups, -1)
        if n_groups == 1:
            return self._arithmetic.product(self._poisson.T, powers[:, 0]).reshape(-1, *shape)
        own_powers = powers.swapaxes(0, 1)[self._groups]
        return self._arithmetic.product(self._poisson.T[:, None], own_powers).reshape(-1, *shape)

    def _entries(self) -> Floats:
        """For each gap that ends with a dated entry, Q with only the column of that state."""
        is_entered = np.arange(self._log_rates.shape[1]) == self._entered[:, None, None]
        logs = np.where(is_entered, self._log_rates[self._groups[self._dated]], -np.inf)
        return self._arithmetic.from_logs(logs)

    @np.errstate(all="ignore")
    def expectations(self, pairs: Floats) -> tuple[Floats, Floats]:
        """The expected jumps (G×K×K) and time in each state (G×K), given M×K×K counts of moves.

        They are the derivatives of Σ pairs × log weights, found by going back through each step.
        """
        arithmetic, dated = self._arithmetic, self._dated
        product = arithmetic.product
        pulls = np.full(pairs.shape, arithmetic.zero)
        arithmetic.over(arithmetic.from_numbers(pairs), self.weights, out=pulls, where=pairs > 0)

        dated_jumps, entries = np.zeros(self._log_rates.shape), self._entries()
        at_entries = arithmetic.times(product(self._levels[-1][dated].mT, pulls[dated]), entries)
        np.add.at(dated_jumps, self._groups[dated], arithmetic.to_numbers(at_entries))
        pulls[dated] = product(pulls[dated], entries.mT)

        for level, halves in reversed(list(enumerate(self._levels[:-1]))):
            later = pulls[is_long := self._halvings > level]
            pulls[is_long] = arithmetic.add(product(later, halves.mT), product(halves.mT, later))

        by_power, jumps = self._series_back(pulls), self._powers[1]
        for n in range(len(by_power) - 2, 0, -1):
            later = product(by_power[n + 1], self._factors[n].mT)
            arithmetic.add(by_power[n], later, out=by_power[n])
        by_factor = product(self._powers[:-1].mT, by_power[1:])
        on_jumps = arithmetic.add.reduce(arithmetic.over(by_factor, self._counts))
        counts = arithmetic.to_numbers(arithmetic.times(on_jumps, jumps))
        np.einsum("gii->gi", counts)[:] = 0
        pace = arithmetic.from_logs(self._log_pace[:, None])
        times = arithmetic.to_numbers(arithmetic.over(np.einsum("gii->gi", on_jumps), pace))
        return counts + dated_jumps, times

    def _series_back(self, pulls: Floats) -> Floats:
        """From the derivatives by each sum of the series, those by each power."""
        arithmetic, shape = self._arithmetic, self._powers.shape
        pulls = pulls.reshape(len(pulls), -1)
        if shape[1] == 1:
            return arithmetic.product(self._poisson, pulls).reshape(shape)
        order = self._groups.argsort(kind="stable")
        firsts = self._groups[order].searchsorted(np.arange(shape[1]))
        terms = arithmetic.times(self._poisson[:, order, None], pulls[order])
        by_power: Floats = arithmetic.add.reduceat(terms, firsts, axis=1)
        return by_power.reshape(shape)


def _series_length(events: float) -> int:
    """How many terms of the series for exp(events) leave nothing but rounding."""
    length, term = 1, events
    while term > _ROUNDING:
        length += 1
        term *= events / length
    return length


def _reachable(is_move: Booleans) -> Booleans:
    """From G×K×K, whether each state can lead to each other, in any number of moves or in none."""
    reached: Booleans = np.eye(is_move.shape[1], dtype=bool) | is_move.any(axis=0)
    for _ in range(len(reached).bit_length()):
        reached = reached @ reached
    return reached
