"""What a formula must know of the data to fix its levels, centres and knots. Surveys add."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.data.formulas.moments import TermMoments
from hmmx.sums import total

_MOST_DISTINCT = 200_000
_SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Spread:
    """How the values of a number are spread.

    Attributes:
        values: the distinct values, in order. If there are very many, these are a sample, chosen by
            their bits alone so that it does not depend on how the data was cut into parts.
        counts: how often each of them occurs.
    """

    moments: TermMoments
    lowest: float
    highest: float
    values: Floats
    counts: Integers

    @classmethod
    def of(cls, values: Floats) -> Spread | None:
        if not len(values := values[np.isfinite(values)] + 0.0):  # Adding turns −0 into 0.
            return None
        sample = _thinned(*np.unique(values, return_counts=True))
        return cls(TermMoments.of(values[:, None]), values.min(), values.max(), *sample)

    def __add__(self, other: Spread) -> Spread:
        values, places = np.unique(np.append(self.values, other.values), return_inverse=True)
        counts = np.bincount(places, np.append(self.counts, other.counts)).astype(np.int64)
        ends = min(self.lowest, other.lowest), max(self.highest, other.highest)
        return Spread(self.moments + other.moments, *ends, *_thinned(values, counts))


def _thinned(values: Floats, counts: Integers) -> tuple[Floats, Integers]:
    if len(values) <= _MOST_DISTINCT:
        return values, counts
    keys = values.view(np.uint64) * _SCRAMBLER
    keys = (keys ^ (keys >> np.uint64(32))) * _SCRAMBLER
    kept = np.sort(np.argpartition(keys, _MOST_DISTINCT)[:_MOST_DISTINCT])
    return values[kept], counts[kept]


Finding: TypeAlias = Spread | frozenset[str | float] | None
"""The spread of a number, or the levels of a factor; or None if no value was seen."""


@dataclass(frozen=True)
class Survey:
    """A finding for each variable of a formula that needs one, by the variable's text."""

    findings: dict[str, Finding]

    def __add__(self, other: Survey) -> Survey:
        return Survey(total([self.findings, other.findings]))
