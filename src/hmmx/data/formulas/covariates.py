"""The columns that a formula reads, as numbers or text, and the rows at which it can read them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Booleans, Integers
from hmmx.data.frames import as_array
from hmmx.data.sequences import Sequences, StepError
from hmmx.errors import HMMError, suggestion


class Covariates:
    """Named columns of one sequence or many. Text is an array of objects, and all else floats."""

    def __init__(self, x: Any, names: Sequence[str]) -> None:
        self._sequences = x if isinstance(x, Sequences) else None
        table = as_array(x.values if isinstance(x, Sequences) else x)
        if not len(table) and not set(names) <= set(table.dtype.names or ()):  # Nothing to read.
            table = np.empty(0, [(name, float) for name in dict.fromkeys(names)])
        self.n_rows, found = len(table), table.dtype.names or ()
        for name in names:
            if name not in found:
                remedy = suggestion(name, found) if found else "Give a frame or dict of columns."
                raise HMMError(
                    f"a formula reads the column {name!r}, which the data lacks. {remedy}"
                )
        self.columns: Mapping[str, NDArray[Any]] = {n: _typed(n, table[n]) for n in names}

    def has_lag(self, lag: int) -> Booleans:
        """Whether each row has so many before it in its own sequence."""
        exists = np.ones(self.n_rows, bool)
        if self._sequences is None:
            exists[:lag] = False
        elif lag:
            offsets = self._sequences.offsets
            exists = np.arange(self.n_rows) - np.repeat(offsets[:-1], np.diff(offsets)) >= lag
        return exists

    def complete_rows(self, reads: Iterable[tuple[str, int]]) -> Booleans:
        """The rows at which all of these lagged columns exist and are not missing."""
        complete = np.ones(self.n_rows, bool)
        for name, lag in reads:
            complete &= self.has_lag(lag) & ~np.roll(is_missing(self.columns[name]), lag)
        return complete

    def at(self, rows: Integers | None, name: str, lag: int) -> NDArray[Any]:
        """A column's values, so many rows before each of `rows`, which is all of them if None."""
        values = self.columns[name] if rows is None else self.columns[name][rows - lag]
        if (missing := is_missing(values)).any():
            first = int(missing.argmax())
            raise self.error(
                f"the covariate {name!r}",
                first if rows is None else rows[first] - lag,
                "is missing. Fill it in: a step's probabilities cannot be found without it.",
            )
        return values

    def error(self, subject: str, row: int, complaint: str) -> StepError:
        sequence, index = (None, row) if self._sequences is None else self._sequences.locate(row)
        return StepError(subject, index, complaint, sequence)


def is_text(values: Any) -> bool:
    return isinstance(values, str) or (isinstance(values, np.ndarray) and values.dtype.kind in "OU")


def is_missing(values: NDArray[Any]) -> Booleans:
    missing: Booleans = values != values
    return missing | (values == np.array(None)) if values.dtype == object else missing


def _typed(name: str, column: NDArray[Any]) -> NDArray[Any]:
    if column.ndim == 1 and column.dtype.kind in "biuf":
        return np.asarray(column, float)
    if column.ndim == 1 and column.dtype.kind in "OUT":
        column = column.astype(object)
        present = column[~is_missing(column)]
        texts = {issubclass(kind, str) for kind in set(map(type, present))}
        if texts == {True}:
            return column
        if True in texts:
            odd = next(each for each in present if isinstance(each, str))
            raise HMMError(f"the covariate {name!r} mixes numbers with text, such as {odd!r:.40}.")
        try:
            return column.astype(float)
        except (TypeError, ValueError):
            pass
    raise HMMError(
        f"the covariate {name!r} must hold a number or a word in each row. "
        "Turn a date into a number, such as the days since the first."
    )
