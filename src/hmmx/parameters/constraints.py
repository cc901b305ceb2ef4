"""The values that a parameter may take, and the free scale on which a fit moves it.

The free scale has an entry for each entry of the parameter, and any real numbers on it give valid
values: it is the log of a positive number, the logit of a probability, and so on. Every derivative
in hmmx is taken on this scale.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from hmmx.arrays import Booleans, Floats, Integers

_TINY = 1e-300
_LARGEST_LOG = 690.0
_LARGEST_LOGIT = 36.0  # Past it, a probability rounds to 1.
_LEAST_FACTOR, _MOST_FACTOR = 0.7, 1.4


class Bounds(NamedTuple):
    """Limits on a parameter's entries, which stop a state shrinking on to one value."""

    low: Any = -np.inf
    high: Any = np.inf


@dataclass(frozen=True)
class Constraint:
    """Any finite number. Each subclass narrows this.

    Attributes:
        has_units: whether the free scale is in the units of the data. If it is not, a step of 1
            is a large one, whatever the data.
    """

    has_units: ClassVar[bool] = True

    def violations(self, values: Floats) -> tuple[Booleans, str]:
        """The entries that are not valid, and what to say of one."""
        return np.zeros(values.shape, bool), ""

    def is_structural(self, values: Floats) -> Booleans:
        """The entries that rule something out, which no data can therefore move."""
        return np.zeros(values.shape, bool)

    def can_move(self, values: Floats) -> Booleans:
        """The entries of the free scale that stand for something a fit can choose."""
        return ~self.is_structural(values)

    def held_with(self, frozen: Booleans) -> Booleans:
        """The entries that must keep their values if these do."""
        return frozen

    def is_within(self, values: Floats, bounds: Bounds) -> bool:
        return bool(((values >= bounds.low) & (values <= bounds.high)).all())

    def to_free(self, values: Floats) -> Floats:
        return values

    def from_free(self, free: Floats) -> Floats:
        return free

    def difference(self, values: Floats, others: Floats) -> Floats:
        return values - others

    def carried_on(self, now: Floats, before: Floats, share: float) -> Floats | None:
        """`now`, moved on by a share of its change from `before`. None if that may not be valid."""
        return None


@dataclass(frozen=True)
class Real(Constraint):
    """Any number, such as a mean or a coefficient."""

    def carried_on(self, now: Floats, before: Floats, share: float) -> Floats:
        return now + share * self.difference(now, before)


@dataclass(frozen=True)
class Angle(Real):
    """A direction in radians."""

    has_units = False

    def from_free(self, free: Floats) -> Floats:
        return wrapped(free)

    def difference(self, values: Floats, others: Floats) -> Floats:
        return wrapped(values - others)

    def carried_on(self, now: Floats, before: Floats, share: float) -> Floats:
        return wrapped(super().carried_on(now, before, share))


@dataclass(frozen=True)
class Positive(Constraint):
    """A number above 0. A fit keeps it between `lowest` and `highest`, and may be given any."""

    lowest: float = _TINY
    highest: float = 1 / _TINY
    has_units = False

    def violations(self, values: Floats) -> tuple[Booleans, str]:
        return values <= 0, "is not positive"

    def to_free(self, values: Floats) -> Floats:
        return np.log(np.maximum(values, _TINY))

    def from_free(self, free: Floats) -> Floats:
        return np.exp(np.minimum(free, _LARGEST_LOG)).clip(self.lowest, self.highest)

    def carried_on(self, now: Floats, before: Floats, share: float) -> Floats:
        grown = _grown(now, before, share)
        return np.where((grown >= self.lowest) & (grown <= self.highest), grown, now)


@dataclass(frozen=True)
class NonNegative(Positive):
    """A number from 0 up. Like a rate of 0, a zero is structural unless `keeps_zeros` is off."""

    keeps_zeros: bool = True

    def violations(self, values: Floats) -> tuple[Booleans, str]:
        return values < 0, "is negative"

    def is_structural(self, values: Floats) -> Booleans:
        is_zero: Booleans = (values == 0) & self.keeps_zeros
        return is_zero


@dataclass(frozen=True)
class UnitInterval(Constraint):
    """A number from 0 to 1. As for a probability, either end is structural."""

    has_units = False

    def violations(self, values: Floats) -> tuple[Booleans, str]:
        return (values < 0) | (values > 1), "is not between 0 and 1"

    def is_structural(self, values: Floats) -> Booleans:
        is_at_an_end: Booleans = (values == 0) | (values == 1)
        return is_at_an_end

    def to_free(self, values: Floats) -> Floats:
        return np.log(np.maximum(values, _TINY)) - np.log(np.maximum(1 - values, _TINY))

    def from_free(self, free: Floats) -> Floats:
        values: Floats = 1 / (1 + np.exp(-free.clip(-_LARGEST_LOG, _LARGEST_LOGIT)))
        return values


@dataclass(frozen=True, eq=False)
class Simplex(Constraint):
    """Probabilities in rows that each sum to 1. Zeros are structural, and the free scale is logs.

    Attributes:
        rows: the row of each entry of a flat parameter. By default rows run along the last axis.
        n_rows: how many such rows there are.
        continues: a parameter of the same part whose rows these entries complete.
    """

    rows: Integers | None = None
    n_rows: int = 0
    continues: str | None = None
    has_units = False

    def is_structural(self, values: Floats) -> Booleans:
        is_zero: Booleans = values == 0
        return is_zero

    def to_free(self, values: Floats) -> Floats:
        return np.log(np.maximum(values, _TINY))

    def from_free(self, free: Floats) -> Floats:
        weights = np.exp(free - free.max())
        values: Floats = weights / self.by_entry(self.row_sums(weights))
        return values

    def carried_on(self, now: Floats, before: Floats, share: float) -> Floats:
        """The rows are left for the caller to rescale, since it knows their frozen entries."""
        return _grown(now, before, share)

    def row_sums(self, values: Floats) -> Floats:
        if self.rows is None:
            sums: Floats = np.add.reduce(values, -1)
            return sums
        return np.bincount(self.rows, values, self.n_rows).astype(float)

    def by_entry(self, by_row: Any) -> Any:
        """A value for each row, in a form that broadcasts against the entries."""
        return by_row[..., None] if self.rows is None else by_row[self.rows]


@dataclass(frozen=True)
class Covariance(Constraint):
    """K×D×D positive definite matrices. The free scale is Cholesky's, with a log diagonal."""

    def can_move(self, values: Floats) -> Booleans:
        return np.tril(np.ones(values.shape, bool))

    def held_with(self, frozen: Booleans) -> Booleans:
        """Part of a matrix cannot be held while the rest stays a covariance."""
        return np.broadcast_to(frozen.any(axis=(1, 2), keepdims=True), frozen.shape)

    def is_within(self, values: Floats, bounds: Bounds) -> bool:
        """`bounds.low` is K×D variances, which a matrix must exceed in every direction."""
        roots = np.sqrt(bounds.low)
        return bool(
            np.linalg.eigvalsh(values / roots[..., None] / roots[..., None, :]).min() >= 0.99
        )

    def to_free(self, values: Floats) -> Floats:
        factors = np.linalg.cholesky(values).astype(float)
        np.log(diagonals := np.einsum("kdd->kd", factors), out=diagonals)
        return factors

    def from_free(self, free: Floats) -> Floats:
        factors = np.tril(free)
        np.exp(diagonals := np.einsum("kdd->kd", factors), out=diagonals)
        products = factors @ factors.mT
        return (products + products.mT) / 2


def wrapped(angles: Floats) -> Floats:
    """The same directions, between −π and π."""
    turns: Floats = np.round(angles / (2 * math.pi))
    return angles - 2 * math.pi * turns


def _grown(now: Floats, before: Floats, share: float) -> Floats:
    """Positive numbers move by factors. Limiting those keeps a small one from vanishing early."""
    factors = np.minimum(np.maximum((now + _TINY) / (before + _TINY), _LEAST_FACTOR), _MOST_FACTOR)
    grown: Floats = now * factors**share
    return grown
