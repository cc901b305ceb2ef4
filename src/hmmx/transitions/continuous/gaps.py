"""The gaps between visits: read from a column of times, and gathered so that repeats are shared."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Floats, Integers, slices
from hmmx.data.alphabet import is_missing
from hmmx.data.sequences import Sequences, StepError
from hmmx.errors import HMMError

SECONDS_IN = {
    "seconds": 1,
    "minutes": 60,
    "hours": 3_600,
    "days": 86_400,
    "weeks": 7 * 86_400,
    "months": 30.4375 * 86_400,
    "years": 365.25 * 86_400,
}

# A row of covariates describes the gap before its step. The terms of any formula follow these.
LENGTH, ENTERED, OFFSET, FIRST_TERM = range(4)

_CELLS_PER_BATCH = 40_000  # Gaps × K × K. Their series then stays in the cache.


def gap_lengths(table: Sequences, column: str, unit: str) -> Floats:
    """The time since the step before, and 0 at a sequence's first step."""
    times = _times(table, column)
    lengths = np.zeros(len(times))
    if times.dtype.kind in "mM":
        lengths[1:] = np.diff(times) / np.timedelta64(1, "s") / SECONDS_IN[unit]
    else:  # Large whole numbers are subtracted before they are rounded.
        lengths[1:] = np.diff(times)
    lengths[table.offsets[:-1][table.lengths > 0]] = 0
    if (is_backwards := lengths < 0).any():
        step = int(is_backwards.argmax())
        complaint = f"is before the one above it, {times[step - 1]}. Sort the rows by {column!r}."
        raise _error(table, f"the time {times[step]} in column {column!r}", step, complaint)
    return lengths


def _times(table: Sequences, column: str) -> NDArray[Any]:
    times: NDArray[Any] = table.values[column]
    if times.dtype.kind not in "fiumM":
        times = _converted(times.tolist(), column)
    if times.dtype.kind == "u" or times.dtype in ("M8[Y]", "M8[M]"):
        times = times.astype(np.int64 if times.dtype.kind == "u" else "M8[D]")
    if (is_unknown := ~np.isfinite(times)).any():
        complaint = "is missing. Every row needs a time: drop the row, or fill it in."
        raise _error(table, f"the time in column {column!r}", int(is_unknown.argmax()), complaint)
    return times


def _converted(times: list[Any], column: str) -> NDArray[Any]:
    """Python's own numbers, dates or lengths of time; or dates written as 2024-01-31."""
    times = [None if is_missing(each) else each for each in times]
    for kind in (float, "M8[us]", "m8[us]"):
        try:
            return np.array(times, kind)
        except (TypeError, ValueError):
            continue
    raise HMMError(
        f"the times in column {column!r} must all be numbers, or all be dates such as 2024-01-31. "
        f"They begin {times[:3]!r:.100}."
    )


def _error(table: Sequences, subject: str, step: int, complaint: str) -> StepError:
    sequence, index = table.locate(step)
    is_alone = len(table) == 1 and table.ids is None
    return StepError(subject, index, complaint, None if is_alone else sequence)


class Batch(NamedTuple):
    """Some of the distinct gaps, with the distinct covariates that they have among them."""

    gaps: slice
    lengths: Floats
    entered: Integers
    groups: Integers  # For each gap, its row of `offsets` and `terms`.
    offsets: Floats
    terms: Floats


class Gaps:
    """The distinct gaps among some rows, so that equal ones share one matrix exponential.

    Attributes:
        index: for each row, the place of its gap among the distinct ones.
        working: by thread, the steps behind the latest matrices, which an E step goes back through.
    """

    def __init__(self, rows: Floats) -> None:
        self.working: dict[int, Any] = {}
        order = np.lexsort(rows.T)  # By covariates first, and by length last.
        is_new = np.append(len(rows) > 0, np.diff(rows[order], axis=0).any(axis=1))[: len(rows)]
        self._distinct = rows[order[is_new]]
        self.index = np.empty(len(rows), np.int64)
        self.index[order] = is_new.cumsum() - 1
        is_new_group = np.diff(self._distinct[:, OFFSET:], axis=0, prepend=np.nan).any(axis=1)
        self._groups = is_new_group.cumsum() - 1
        self._covariates = self._distinct[is_new_group, OFFSET:]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"working": {}}

    def __len__(self) -> int:
        return len(self._distinct)

    def batches(self, n_states: int) -> Iterator[Batch]:
        for gaps in slices(len(self), 1 + _CELLS_PER_BATCH // n_states**2):
            rows, groups = self._distinct[gaps], self._groups[gaps]
            covariates = self._covariates[groups[0] : groups[-1] + 1]
            entered = rows[:, ENTERED].astype(np.int64)
            yield Batch(
                gaps,
                rows[:, LENGTH],
                entered,
                groups - groups[0],
                covariates[:, 0],
                covariates[:, 1:],
            )
