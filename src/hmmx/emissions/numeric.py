"""Observations that are numbers, as a T×D array of floats with NaN for what is missing."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Booleans, Floats
from hmmx.data.alphabet import is_missing
from hmmx.data.frames import as_array
from hmmx.data.sequences import Indices, StepError, is_one_word, split_text
from hmmx.errors import HMMError

FLOOR_SHARE = 1e-3
_CLOSEST_FEW = 30
_ROUNDING = 1e-14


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


def encode_numbers(values: Any, n_features: int | None = None, finite: bool = True) -> Floats:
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
    # A finite sum shows that every value is finite, in less time than asking each.
    if finite and array.dtype.kind not in "biu" and not np.isfinite(np.einsum("td->", x)):
        refuse(x, np.isinf(x), "is not finite. Use NaN or None for a missing value.")
    return x


def encode_counts(values: Any, n_features: int | None = None) -> Floats:
    x = encode_numbers(values, n_features)
    refuse(x, *not_counts(x))
    return x


def not_counts(x: Floats) -> tuple[Booleans, str]:
    return (x < 0) | (np.floor(x) < x), "is not a count: counts are whole numbers from 0 up."


def refuse(x: Floats, wrong: Booleans, complaint: str) -> None:
    """Raise an error that names the first of the T×D observations marked wrong, if any is."""
    if wrong.any():
        step, feature = divmod(int(wrong.argmax()), x.shape[1])
        within = f" in feature {feature}" if x.shape[1] > 1 else ""
        raise StepError(f"{x[step, feature]:.15g}{within}", step, complaint)


def refuse_partial_rows(x: Floats, complaint: str) -> None:
    if (gaps := np.isnan(x)).any():
        remedy = "For a missing step, make the whole row NaN."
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
            raise StepError(f"{step!r:.60}{within}", index, complaint) from None
        if rows[index].shape != next(iter(rows.values())).shape:
            complaint = "differs in length from the first. Wrap several sequences in Sequences."
            raise StepError(f"the row {step!r:.60}", index, complaint)
    gap = np.full_like(next(iter(rows.values()), 0.0), np.nan)
    return np.array([rows.get(index, gap) for index in range(len(steps))])
