"""What an update must respect: frozen entries, ties, priors and bounds.

A part works out what the data ask for, and passes it through a method here.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hmmx.arrays import Booleans, Floats, Integers
from hmmx.parameters.constraints import Bounds, Simplex

NEGLIGIBLE = 1e-250
"""A count below this is zero, or has lost its digits to underflow: the data say nothing."""
_LONGEST_LOG_STEP = 1.5
_ALONG_LAST_AXIS = Simplex()


class PseudoData(NamedTuple):
    """A conjugate prior, as `count` imaginary observations in each state that sum to `total`.

    For variances and covariances, `total` is their sum of squares about the mean.
    """

    total: Any
    count: Any


class Tally(NamedTuple):
    """The counts for a parameter made of probabilities, its old values, and its rows."""

    counts: Floats
    old: Floats
    simplex: Simplex


class Rules(NamedTuple):
    """The rules for one update, by parameter name, and a record of what they met.

    Attributes:
        fixed: masks of the entries that keep their values.
        prior: pseudo-counts or PseudoData.
        bounds: limits that guard against collapse.
        ties: the class of each entry, where entries of one class are equal.
        stride: the share of its step that an update with no closed form may take.
        attempted: the parameters that took such a step.
        bounded: masks of the entries that met their bounds.
        offered: the sums that tied parameters have brought to be pooled.
        prefix: the path to the part that is being updated, as in "step.".
    """

    fixed: Mapping[str, Booleans]
    prior: Mapping[str, Any]
    bounds: Mapping[str, Bounds]
    ties: Mapping[str, Integers]
    stride: float
    attempted: set[str]
    bounded: dict[str, Booleans]
    offered: dict[str, list[Floats]]
    prefix: str = ""

    @classmethod
    def of(
        cls,
        fixed: Mapping[str, Booleans] = {},
        prior: Mapping[str, Any] = {},
        bounds: Mapping[str, Bounds] = {},
        ties: Mapping[str, Integers] = {},
    ) -> Rules:
        return cls(fixed, prior, bounds, ties, 1.0, set(), {}, {})

    def for_update(self, stride: float = 1.0) -> Rules:
        """The same rules, with an empty record."""
        return Rules(*self[:4], stride, set(), {}, {}, self.prefix)

    def within(self, part: str) -> Rules:
        """The rules for a part of this part, such as a column. They share this record."""
        return self.under(f"{part}.")

    def under(self, prefix: str) -> Rules:
        return self._replace(prefix=self.prefix + prefix) if prefix else self

    def without_priors(self) -> Rules:
        """For values that are not counts, and so take no pseudo-counts."""
        return self._replace(prior={}) if self.prior else self

    def mask(self, name: str) -> Booleans | None:
        return self.fixed.get(self.prefix + name)

    def is_tied(self, name: str) -> bool:
        return self.prefix + name in self.ties

    def pooled(self, name: str, *sums: Floats) -> Sequence[Floats]:
        """Sums that have a value for each entry of a parameter, averaged over tied entries.

        A tie may reach a parameter that is updated later, whose sums are not here yet. The M step
        then runs a second time.
        """
        if (classes := self.ties.get(self.prefix + name)) is None:
            return sums
        self.offered[self.prefix + name] = list(np.broadcast_arrays(*sums))
        alike = {path: each for path, each in self.offered.items() if len(each) == len(sums)}
        members = np.concatenate([self.ties[path] for path in alike], axis=None)
        classes = classes.reshape(np.broadcast(*sums).shape)
        sizes = np.bincount(members)[classes]
        return [
            np.bincount(members, np.concatenate(parts, axis=None))[classes] / sizes
            for parts in zip(*alike.values(), strict=True)
        ]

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
        return self.choose(name, ratio(*self.pooled(name, total, count)), old)

    def with_pseudo_counts(self, name: str, counts: Floats, old: Floats) -> Floats:
        """The counts plus any prior's, except of outcomes that are impossible."""
        if (prior := self.prior.get(self.prefix + name)) is None:
            return counts
        padded: Floats = np.maximum(counts.reshape(old.shape) + prior * (old > 0), 0)
        return padded

    def shares(self, name: str, counts: Floats, old: Floats) -> Floats:
        """Rows of probabilities in proportion to counts and pseudo-counts. Zeros stay zero.

        The free entries of a row share what the frozen ones leave.
        """
        return self.shares_together({name: Tally(counts, old, _ALONG_LAST_AXIS)})[name]

    def shares_together(self, tallies: Mapping[str, Tally]) -> dict[str, Floats]:
        """As `shares`, for parameters that together make up the rows."""
        totals: Any = 0
        free, has_frozen = {}, False
        for name, (counts, old, simplex) in tallies.items():
            [counts] = self.pooled(name, self.with_pseudo_counts(name, counts, old))
            if (mask := self.mask(name)) is not None:
                counts, has_frozen = np.where(mask, 0, counts), True
            free[name], totals = counts, simplex.row_sums(counts) + totals
        if not has_frozen and np.count_nonzero(totals > NEGLIGIBLE) == totals.size:
            return {
                name: free[name] / each.simplex.by_entry(totals) for name, each in tallies.items()
            }

        room: Any = 0 if has_frozen else np.ones_like(totals)
        for name, (_, old, simplex) in tallies.items() if has_frozen else ():
            mask = self.mask(name)
            room = room + simplex.row_sums(old if mask is None else np.where(mask, 0, old))
        return {
            name: self.choose(
                name, ratio(free[name], simplex.by_entry(totals)) * simplex.by_entry(room), old
            )
            for name, (_, old, simplex) in tallies.items()
        }

    def log_dirichlet(self, name: str, probabilities: Floats) -> float:
        """Σ pseudo-count × log probability, over the entries that are not zero."""
        if (prior := self.prior.get(self.prefix + name)) is None:
            return 0.0
        return float((prior * np.log(np.where(probabilities > 0, probabilities, 1))).sum())

    def log_gamma(self, name: str, rates: Floats) -> float:
        """The log of a prior on rates, as `total` imaginary events in `count` units of exposure."""
        if (prior := self.pseudo_data(name)) is None:
            return 0.0
        logs, by_state = np.log(np.where(rates > 0, rates, 1)), rates.reshape(len(rates), -1)
        return float((prior.total * logs).sum() - (prior.count * by_state).sum())

    def tentative(self, name: str, step: Floats) -> Floats:
        """The share of a step to try. Should the objective fall, the fit tries a smaller one."""
        self.attempted.add(self.prefix + name)
        return self.stride * step

    def towards(self, name: str, new: Floats, old: Floats) -> Floats:
        """A tentative step from the old values to the new."""
        return self.tentative(name, new.reshape(old.shape)) + (1 - self.stride) * old

    def attempt(self, name: str, new: Floats, old: Floats) -> Floats:
        """As `choose`, for an update with no closed form: it stands only if it improves."""
        return self.choose(name, self.towards(name, new, old), old)

    def climb(
        self, name: str, slopes: Floats, curvatures: Floats, old: Floats, limits: Bounds
    ) -> Floats:
        """A Newton step in the log of a parameter, given the derivatives in the parameter."""
        slopes, curvatures = self.pooled(name, slopes, curvatures)
        slope = old * slopes.reshape(old.shape)
        bend = -slope - old**2 * curvatures.reshape(old.shape)
        step = ratio(slope, np.maximum(bend, abs(slope) / _LONGEST_LOG_STEP))
        low, high = np.minimum(limits.low, old), np.maximum(limits.high, old)
        return self.attempt(name, (old * np.exp(step)).clip(low, high), old)


def ratio(total: Floats, count: Floats) -> Floats:
    """total / count, and NaN where the count is too small to say anything."""
    return total / np.where(count > NEGLIGIBLE, count, np.nan)
