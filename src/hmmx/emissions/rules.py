"""What an update must respect: frozen entries, priors and bounds.

A family works out what the data ask for, and passes it through a method here.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from hmmx.arrays import Booleans, Floats

NEGLIGIBLE = 1e-250
"""A count below this is zero, or has lost its digits to underflow: the data say nothing."""
_LONGEST_LOG_STEP = 1.5


class PseudoData(NamedTuple):
    """A conjugate prior, as `count` imaginary observations in each state that sum to `total`.

    For variances and covariances, `total` is their sum of squares about the mean.
    """

    total: Any
    count: Any


class Bounds(NamedTuple):
    low: Any = -np.inf
    high: Any = np.inf


class Rules(NamedTuple):
    """The rules for one update, by parameter name, and a record of what they met.

    Attributes:
        fixed: masks of the entries that keep their values.
        prior: pseudo-counts or PseudoData.
        bounds: limits that guard against collapse.
        stride: the share of its step that an update with no closed form may take.
        attempted: the parameters that took such a step.
        bounded: masks of the entries that met their bounds.
        prefix: the path to the part that is being updated, as in "step.".
    """

    fixed: Mapping[str, Booleans]
    prior: Mapping[str, Any]
    bounds: Mapping[str, Bounds]
    stride: float
    attempted: set[str]
    bounded: dict[str, Booleans]
    prefix: str = ""

    @classmethod
    def of(
        cls,
        fixed: Mapping[str, Booleans] | None = None,
        prior: Mapping[str, Any] | None = None,
        bounds: Mapping[str, Bounds] | None = None,
    ) -> Rules:
        return cls(fixed or {}, prior or {}, bounds or {}, 1.0, set(), {})

    def for_update(self, stride: float = 1.0) -> Rules:
        """The same rules, with an empty record."""
        return Rules(self.fixed, self.prior, self.bounds, stride, set(), {}, self.prefix)

    def within(self, part: str) -> Rules:
        """The rules for a column or a component. They share this record."""
        return self._replace(prefix=f"{self.prefix}{part}.")

    def mask(self, name: str) -> Booleans | None:
        return self.fixed.get(self.prefix + name)

    def free(self, name: str, values: Floats, keeps_zeros: bool = False) -> Booleans:
        """The entries that an update can move."""
        free: Booleans = values != 0 if keeps_zeros else np.ones(values.shape, bool)
        return free if (mask := self.mask(name)) is None else free & ~mask

    def pseudo_data(self, name: str) -> PseudoData | None:
        """A prior, whose total has the parameter's shape, and whose count is K×1."""
        return self.prior.get(self.prefix + name)

    def choose(self, name: str, new: Floats, old: Floats) -> Floats:
        """The new values, within their bounds; but the old where frozen, or where new is NaN."""
        new = new.reshape(old.shape)
        kept = new != new
        if (mask := self.mask(name)) is not None:
            kept |= mask
        if (bounds := self.bounds.get(self.prefix + name)) is not None:
            outside = (new < bounds.low) | (new > bounds.high)
            if np.count_nonzero(outside):
                self.report_bounded(name, outside & ~kept)
                new = new.clip(*bounds)
        return np.where(kept, old, new)

    def report_bounded(self, name: str, entries: Booleans) -> None:
        if entries.any():
            self.bounded[self.prefix + name] = entries

    def mean(self, name: str, total: Floats, count: Floats, old: Floats) -> Floats:
        """total / count, both with a row for each state, after adding any prior to them."""
        if (prior := self.pseudo_data(name)) is not None:
            total = total + (prior.total * (old != 0)).reshape(total.shape)
            count = count + prior.count
        return self.choose(name, ratio(total, count), old)

    def with_pseudo_counts(self, name: str, counts: Floats, old: Floats) -> Floats:
        """The counts plus any prior's, except of outcomes that are impossible."""
        if (prior := self.prior.get(self.prefix + name)) is None:
            return counts
        padded: Floats = np.maximum(counts.reshape(old.shape) + prior * (old > 0), 0)
        return padded

    def shares(
        self,
        name: str,
        counts: Floats,
        old: Floats,
        row_sums: Callable[[Floats], Floats] = lambda rows: np.add.reduce(rows, -1, keepdims=True),
    ) -> Floats:
        """Rows of probabilities in proportion to counts and pseudo-counts. Zeros stay zero.

        The free entries of a row share what the frozen ones leave.
        """
        counts = self.with_pseudo_counts(name, counts, old)
        if (mask := self.mask(name)) is None:
            totals = row_sums(counts)
            if totals.min() > NEGLIGIBLE:
                return counts / totals
            new = ratio(counts, totals)
        else:
            counts = np.where(mask, 0, counts)
            new = ratio(counts, row_sums(counts)) * row_sums(np.where(mask, 0, old))
        return self.choose(name, new, old)

    def log_dirichlet(self, name: str, probabilities: Floats) -> float:
        """Σ pseudo-count × log probability, over the entries that are not zero."""
        if (prior := self.prior.get(self.prefix + name)) is None:
            return 0.0
        return float((prior * np.log(np.where(probabilities > 0, probabilities, 1))).sum())

    def towards(self, name: str, new: Floats, old: Floats) -> Floats:
        """A tentative step. Should the objective fall, the fit retries with a shorter stride."""
        self.attempted.add(self.prefix + name)
        return self.stride * new.reshape(old.shape) + (1 - self.stride) * old

    def attempt(self, name: str, new: Floats, old: Floats) -> Floats:
        """As `choose`, for an update with no closed form: it stands only if it improves."""
        return self.choose(name, self.towards(name, new, old), old)

    def climb(
        self, name: str, slopes: Floats, curvatures: Floats, old: Floats, limits: Bounds
    ) -> Floats:
        """A Newton step in the log of a parameter, given the derivatives in the parameter."""
        slope = old * slopes.reshape(old.shape)
        bend = -slope - old**2 * curvatures.reshape(old.shape)
        step = ratio(slope, np.maximum(bend, abs(slope) / _LONGEST_LOG_STEP))
        low, high = np.minimum(limits.low, old), np.maximum(limits.high, old)
        return self.attempt(name, (old * np.exp(step)).clip(low, high), old)


def ratio(total: Floats, count: Floats) -> Floats:
    """total / count, and NaN where the count is too small to say anything."""
    return total / np.where(count > NEGLIGIBLE, count, np.nan)
