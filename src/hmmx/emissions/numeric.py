"""Observations that are numbers, as a T×D array of floats with NaN for what is missing."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Booleans, Floats, Integers
from hmmx.data.alphabet import is_missing
from hmmx.data.frames import as_array
from hmmx.data.sequences import Indices, StepError, is_one_word, split_text
from hmmx.errors import HMMError

FLOOR_SHARE = 1e-3
_CLOSEST_FEW = 30
_ROUNDING = 1e-14
_FEW_VALUES = 4096


class Range(NamedTuple):
    """Limits on what a family can emit, both allowed, and what to say of a value outside them."""

    low: float
    high: float
    complaint: str
    is_whole: bool = False


COUNTS = Range(0, math.inf, "is not a count: counts are whole numbers from 0 up.", is_whole=True)


@dataclass(frozen=True)
class Extent:
    """The least and the greatest value of each feature; NaN for one that was never seen."""

    low: Floats
    high: Floats
    n_steps: int = 0

    @classmethod
    def of(cls, x: Floats) -> Self:
        low, high = (each.reduce(x, axis=0, initial=np.nan) for each in (np.fmin, np.fmax))
        return cls(low, high, len(x))

    def __add__(self, other: Self) -> Self:
        if len({len(self.low), len(other.low)} - {1}) > 1:
            raise HMMError(f"some steps have {len(self.low)} features and some {len(other.low)}.")
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return type(self)(low, high, self.n_steps + other.n_steps)

    @property
    def middle(self) -> Floats:
        return np.nan_to_num(self.low + (self.high - self.low) / 2)

    @property
    def width(self) -> Floats:
        """The range, or 1 where there is none."""
        return np.where(self.high > self.low, self.high - self.low, 1.0)

    def for_each(self, n_states: int, values: Floats | float) -> Floats:
        """The same values in every state: K×D, or a plain vector where D is 1."""
        table = np.full((n_states, len(self.low)), values, float)
        return table[:, 0] if len(self.low) == 1 else table


def least_spreads(sample: Floats) -> Floats:
    """For each feature, a standard deviation below which a state has collapsed on to one value.

    It is a small share of the range that a tenth of the distinct values would take up, were they
    all as crowded as the closest few. Unlike the overall spread, that is not inflated by outliers
    or by the distance between states.
    """
    spreads = []
    for column in sample.T:
        values = np.unique(column[column == column])
        size = abs(values[len(values) // 2]) if len(values) else 0.0
        if len(values) < 2:
            spreads.append(FLOOR_SHARE**2 * (size or 1.0))
            continue
        tenth = max(len(values) // 10, 1)
        few = min(tenth, _CLOSEST_FEW)
        shortest = (values[few:] - values[:-few]).min() * tenth / few
        spreads.append(max(FLOOR_SHARE * shortest, _ROUNDING * size))
    return np.maximum(spreads, 1e-150)  # Its square must be a number too.


def standardise(x: Floats) -> Floats:
    """Each feature with mean 0 and variance 1, and missing values at the mean."""
    seen = x == x
    counts = np.maximum(seen.sum(axis=0), 1)
    shifted = np.where(seen, x - Extent.of(x).middle, 0)
    centred = np.where(seen, shifted - shifted.sum(axis=0) / counts, 0)
    spreads = np.sqrt((centred**2).sum(axis=0) / counts)
    return centred / np.where(spreads > 0, spreads, 1)


def tails_of(distribution: Any, x: Floats) -> Floats:
    """What a scipy.stats distribution has below and above x. Each gets half a count's own share."""
    if not hasattr(distribution, "pmf"):
        return np.stack([distribution.cdf(x), distribution.sf(x)])
    half = distribution.pmf(x) / 2
    return np.stack([distribution.cdf(np.ceil(x) - 1) + half, distribution.sf(x) + half])


def encode_numbers(
    values: Any, n_features: int | None = None, finite: bool = True, support: Sequence[Range] = ()
) -> Floats:
    """T×D floats, not copied if they already are. With `n_features` None, any D will do."""
    if isinstance(values, Indices):
        raise HMMError("Indices are for symbols and states. Give these observations as numbers.")
    array = as_array(split_text(values, is_one_word) if isinstance(values, str) else values)
    if not len(array):
        return np.empty((0, n_features or 1))
    if columns := array.dtype.names:
        x = np.column_stack([_floats(array[name], f" in column {name!r}") for name in columns])
    else:
        x = _floats(array)
    if x.ndim == 1:
        # Steps that are missing altogether have no width to go by.
        wide = n_features not in (None, 1) and np.isnan(x).all()
        x = np.full((len(x), n_features or 1), np.nan) if wide else x[:, None]
    if x.ndim > 2:
        raise HMMError(
            f"a sequence is steps × features, but this has shape {x.shape}. "
            "Wrap several sequences in hmmx.Sequences."
        )
    if n_features not in (None, x.shape[1]):
        remedy = (
            f"Choose among the columns {columns}."
            if columns
            else "Give one row for each step, and wrap several sequences in hmmx.Sequences."
        )
        if len(x) == n_features and not columns:
            remedy = f"It looks transposed, with a row for each feature. {remedy}"
        given = "1 feature" if x.shape[1] == 1 else f"{x.shape[1]} features"
        raise HMMError(f"{given} given, but the model has {n_features}. {remedy}")
    are_whole = array.dtype.kind in "biu"
    if finite and not are_whole and not _is_plainly_finite(x):
        refuse(x, np.isinf(x), "is not finite. Use NaN or None for a missing value.")
    for wrong, complaint in outside(support, x, are_whole) if support else ():
        refuse(x, wrong, complaint)
    return x


def encode_counts(values: Any, n_features: int | None = None) -> Floats:
    return encode_numbers(values, n_features, support=[COUNTS])


def outside(
    support: Sequence[Range], x: Floats, are_whole: bool = False
) -> Iterator[tuple[Booleans, str]]:
    """For each range that some of x is outside: a mask of those values, and the complaint."""
    low = least(x) if support else math.nan
    for each in support:
        has_fractions = each.is_whole and not are_whole and np.count_nonzero(np.floor(x) < x)
        if has_fractions or low < each.low or (each.high < math.inf and greatest(x) > each.high):
            is_beyond = (x < each.low) | (x > each.high)
            yield is_beyond | (each.is_whole & (np.floor(x) < x)), each.complaint


def least(x: Floats) -> float:
    """Of the values that are not NaN, or NaN if none is. On few values, `argmin` is quickest."""
    if 0 < x.size < _FEW_VALUES and (found := x.item(x.argmin())) == found:
        return float(found)
    return float(np.fmin.reduce(x, axis=None, initial=np.nan))


def greatest(x: Floats) -> float:
    if 0 < x.size < _FEW_VALUES and (found := x.item(x.argmax())) == found:
        return float(found)
    return float(np.fmax.reduce(x, axis=None, initial=np.nan))


def has_gaps(x: Floats) -> bool:
    if 0 < x.size < _FEW_VALUES:
        return math.isnan(x.item(x.argmax()))
    return math.isnan(x.max(initial=0))


def steps_without_values(x: Floats) -> Integers:
    steps = np.isnan(x[:, 0]).nonzero()[0]  # NumPy is slow along short rows, so few are asked.
    return steps[np.isnan(x[steps]).all(axis=1)] if len(steps) else steps


def _is_plainly_finite(x: Floats) -> bool:
    """A finite range or sum shows that every value is finite, in less time than asking each."""
    if 0 < x.size < _FEW_VALUES:
        return math.isfinite(x.item(x.argmax()) - x.item(x.argmin()))
    return math.isfinite(np.einsum("td->", x))


def refuse(x: Floats, wrong: Booleans, complaint: str) -> None:
    """Raise an error that names the first of the T×D observations marked wrong, if any is."""
    if wrong.any():
        step, feature = divmod(int(wrong.argmax()), x.shape[1])
        within = f" in feature {feature}" if x.shape[1] > 1 else ""
        raise StepError(f"{x[step, feature]:.15g}{within}", step, complaint)


def refuse_partial_rows(x: Floats, complaint: str) -> None:
    if has_gaps(x):
        gaps, remedy = np.isnan(x), "For a missing step, make the whole row NaN."
        refuse(x, gaps & ~gaps.all(axis=1, keepdims=True), f"{complaint} {remedy}")


def _floats(array: NDArray[Any], within: str = "") -> Floats:
    if array.dtype.kind in "cmM":
        raise HMMError(f"the observations{within} must be real numbers, not {array.dtype}.")
    try:
        return np.ascontiguousarray(array, np.float64)
    except (TypeError, ValueError, OverflowError):
        return _floats_by_step(array.tolist(), within)


def _floats_by_step(steps: list[Any], within: str) -> Floats:
    """The slow way, for rows mixed with missing steps, and to find what is not a number."""
    rows: dict[int, Floats] = {}
    for index, step in enumerate(steps):
        if is_missing(step):
            continue
        try:
            rows[index] = np.array(step, np.float64)
        except (TypeError, ValueError, OverflowError):
            complaint = "is not a number. Use NaN or None for a missing value."
            if within and not rows:
                complaint += " If the column is not an observation, leave it out."
            raise StepError(f"{step!r:.60}{within}", index, complaint) from None
        if rows[index].shape != next(iter(rows.values())).shape:
            complaint = "differs in length from the first. Wrap several sequences in Sequences."
            raise StepError(f"the row {step!r:.60}", index, complaint)
    gap = np.full_like(next(iter(rows.values()), 0.0), np.nan)
    return np.array([rows.get(index, gap) for index in range(len(steps))])
