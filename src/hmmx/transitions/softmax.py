"""The arithmetic of a multinomial logit: probabilities from terms, and their derivatives.

There are R rows of K choices each: a row for each origin of a move, or one row for the start.
Steps lie along the last axis throughout, where NumPy is fast.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hmmx.arrays import Booleans, Floats, Integers
from hmmx.parameters.derivatives import BlockDerivatives
from hmmx.sums import Statistics, by_blocks, total

_LARGEST_PLAIN_LOGIT = 300.0  # Below it, no probability can underflow.
_PROBED_ROWS = 2048
_LEAST_REPEATS = 4


class Terms(NamedTuple):
    """A design, laid out for many passes over it.

    Attributes:
        columns: P×M, the terms of each step; or, if there are places, of each distinct step.
        places: for each step, its place in `columns`.
        lowest, highest: P, the range of each term.
    """

    columns: Floats
    places: Integers | None
    lowest: Floats
    highest: Floats

    @classmethod
    def of(cls, matrix: Floats) -> Terms:
        return cls.ranged(*_without_repeats(np.ascontiguousarray(matrix.T)))

    @classmethod
    def ranged(cls, columns: Floats, places: Integers | None = None) -> Terms:
        ends = columns if columns.size else np.zeros((len(columns), 1))
        return cls(columns, places, ends.min(axis=1), ends.max(axis=1))

    def between(self, start: int, stop: int) -> Floats:
        return self.columns[
            :, slice(start, stop) if self.places is None else self.places[start:stop]
        ]


def _without_repeats(columns: Floats) -> tuple[Floats, Integers | None]:
    """Factors and hours of the day make few distinct steps, which can share their matrices."""
    if columns.shape[1] < _PROBED_ROWS:
        return columns, None
    mixture = np.sin(np.arange(1, len(columns) + 1))
    probed = mixture @ columns[:, :: columns.shape[1] // _PROBED_ROWS]
    if len(np.unique(probed)) * _LEAST_REPEATS > len(probed):
        return columns, None
    keys = mixture @ columns
    distinct = np.unique(keys)
    index, examples = distinct.searchsorted(keys), np.empty(len(distinct), np.int64)
    examples[index] = np.arange(len(keys))
    if not np.array_equal((kept := columns[:, examples]).take(index, axis=1), columns):
        return columns, None
    return np.ascontiguousarray(kept), index


class Softmax:
    """R×K×P coefficients. Each row's reference has a logit of 0, so only the others are found."""

    def __init__(self, coefficients: Floats, allowed: Booleans, references: Integers) -> None:
        self.n_rows, self.n_choices, self.n_terms = coefficients.shape
        rows, places = np.arange(self.n_rows), np.arange(self.n_choices - 1)
        self._references = rows, references
        self._others = rows[:, None], places + (places >= references[:, None])
        contrasts = coefficients[self._others] - coefficients[self._references][:, None]
        self._slopes = contrasts.reshape(-1, self.n_terms)
        self._ruled_out = None if allowed.all() else ~allowed[self._others]

    def may_underflow(self, terms: Terms) -> bool:
        middle, reach = (terms.highest + terms.lowest) / 2, (terms.highest - terms.lowest) / 2
        largest = abs(self._slopes @ middle) + abs(self._slopes) @ reach
        return not largest.max(initial=0) < _LARGEST_PLAIN_LOGIT

    def probabilities(self, columns: Floats) -> Floats:
        """R×K×M, from P×M terms."""
        return self._together(*self._shares(columns))

    def log_probabilities(self, columns: Floats) -> Floats:
        return self._together(*self._log_shares(self._logits(columns)))

    def _logits(self, columns: Floats) -> Floats:
        logits: Floats = (self._slopes @ columns).reshape(*self._others[1].shape, columns.shape[1])
        if self._ruled_out is not None:
            logits[self._ruled_out] = -np.inf
        return logits

    def _shares(self, columns: Floats) -> tuple[Floats, Floats]:
        """The probabilities of the references, R×M, and of the others, R×(K − 1)×M."""
        logits = self._logits(columns)
        if logits.max(initial=0) > _LARGEST_PLAIN_LOGIT:
            references, others = map(np.exp, self._log_shares(logits))
            return references, others
        others = np.exp(logits, out=logits)
        references = 1 / others.sum(axis=1, initial=1)
        others *= references[:, None]
        return references, others

    def _log_shares(self, logits: Floats) -> tuple[Floats, Floats]:
        largest = logits.max(axis=1, initial=0)
        logits -= largest[:, None]
        logs = np.log(np.exp(logits).sum(axis=1) + np.exp(-largest))
        return -largest - logs, logits - logs[:, None]

    def _together(self, references: Floats, others: Floats) -> Floats:
        whole = np.empty((self.n_rows, self.n_choices, references.shape[1]))
        whole[self._references], whole[self._others] = references, others
        return whole

    def statistics(self, columns: Floats, counts: Floats) -> Statistics:
        """Sums for Σ counts × log probabilities, from M×R×K counts. `derivatives` reads them."""
        cells = self.n_rows * self.n_choices**2 // 2 + self.n_terms**2
        sums: Statistics = total(
            by_blocks(
                lambda steps: self._sums(columns[:, steps], counts[steps]), len(counts), cells
            )
        )
        return sums

    def _sums(self, columns: Floats, counts: Floats) -> Statistics:
        n_terms, n_steps = columns.shape
        counts = np.ascontiguousarray(counts.transpose(1, 2, 0))
        departures, shares = counts.sum(axis=1), self._shares(columns)[1]
        expected = shares * departures[:, None]
        # The variance of the counts of one row's choices: n × (diag p − p pᵀ).
        variances = expected[:, :, None] * -shares[:, None]
        np.einsum("rjjm->rjm", variances)[:] += expected
        products = (columns[:, None] * columns).reshape(n_terms**2, n_steps).T
        n_others = self.n_rows * (self.n_choices - 1)
        return {
            "slopes": (counts[self._others] - expected).reshape(n_others, n_steps) @ columns.T,
            "bends": variances.reshape(n_others * (self.n_choices - 1), n_steps) @ products,
            "squares": (departures @ products).sum(axis=0).reshape(n_terms, n_terms),
            "departures": departures.sum(axis=1),
        }

    def slopes_from(self, columns: Floats, pulls: Floats) -> Floats:
        """What to add to the statistic "slopes", for M×R×K derivatives by the logits."""
        slopes: Floats = pulls.transpose(1, 2, 0)[self._others] @ columns.T
        return slopes.reshape(self._slopes.shape)

    def derivatives(self, statistics: Statistics) -> BlockDerivatives:
        """Exact, by the coefficients, with a group for each row."""
        n_rows, n_choices, n_terms = self.n_rows, self.n_choices, self.n_terms
        rows, others = self._others
        gradient = np.zeros((n_rows, n_choices, n_terms))
        gradient[self._others] = statistics["slopes"].reshape(*others.shape, n_terms)
        information = np.zeros((n_rows, n_choices, n_choices, n_terms, n_terms))
        bends = statistics["bends"].reshape(*others.shape, n_choices - 1, n_terms, n_terms)
        information[rows[..., None], others[..., None], others[:, None]] = bends
        size = n_choices * n_terms
        return BlockDerivatives(
            gradient.reshape(n_rows, size), information.swapaxes(2, 3).reshape(n_rows, size, size)
        )
