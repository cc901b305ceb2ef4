"""The response of a regression: which columns are observed, and which rows can be scored."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Booleans, Floats
from hmmx.data.columns import names_of_columns, read_column_names
from hmmx.data.formulas import Formula
from hmmx.data.frames import as_array, from_columns
from hmmx.emissions.numeric import encode_numbers
from hmmx.errors import HMMError, suggestion

_NAME = re.compile(r"\s*(?:`([^`]+)`|([^\W\d][\w.]*))\s*")
_SUMMAND = re.compile(r"(?:`[^`]*`|[^+`])+")


@dataclass(frozen=True)
class Response:
    """What a formula explains.

    Attributes:
        named: the columns that were named as the response, if any were.
        column: the key under which the family stands in `Columns`, if it does.
        observed: all the columns that such a model observes.
    """

    named: tuple[str, ...] = ()
    column: str | None = None
    observed: tuple[str, ...] = ()

    def in_column(self, name: str, observed: tuple[str, ...], formula: Formula) -> Response:
        if self.named and self.named != (name,):
            raise HMMError(
                f"the family for the column {name!r} has the response {' + '.join(self.named)}. "
                "Leave out the left of its formula, or give the family alone, not by column."
            )
        _require_not_a_covariate((name,), formula)
        return replace(self, column=name, observed=observed)

    def known_columns(self, formula: Formula, found: tuple[str, ...] | None) -> tuple[str, ...]:
        """Those of the response in data with the columns `found`, or none if that is not plain.

        Unless it is named, it is the one column that is not a covariate, or those that are lagged.
        """
        if known := self.named or (() if self.column is None else (self.column,)):
            return known
        lagged = tuple(name for name in formula.columns if (name, 0) not in formula.reads)
        others = tuple(name for name in found or () if name not in formula.columns)
        return lagged + others if not others or len(lagged + others) == 1 else ()

    def split(self, formula: Formula, values: Any) -> tuple[NDArray[Any], tuple[str, ...]]:
        """The data as a table, and the response's columns in it."""
        found = names_of_columns(values)
        if not (columns := self.known_columns(formula, found)):
            raise HMMError(
                f"say which column the formula {formula.text!r} explains. Give a frame, and put "
                f"the column's name on the left, as in 'y {formula.text}'."
            )
        if found is None:  # Data without names is the response, in order.
            numbers = encode_numbers(values, len(columns))
            return from_columns(dict(zip(columns, numbers.T, strict=True))), columns
        for name in columns:
            if name not in found:
                raise HMMError(f"the data has no column {name!r}. {suggestion(name, found)}")
        return as_array(values), columns

    def lags_are_observed(
        self, formula: Formula, table: NDArray[Any], columns: tuple[str, ...]
    ) -> Booleans:
        """The rows none of whose lags is a missing observation, which is no error in the data."""
        is_complete = np.ones(len(table), bool)
        for name, lag in formula.reads:
            if lag and name in (*columns, *self.observed) and name in (table.dtype.names or ()):
                earlier = table[name][:-lag]
                is_complete[lag:] &= earlier == earlier
                if earlier.dtype == object:
                    is_complete[lag:] &= earlier != np.array(None)
        return is_complete


def read_formula(given: Any, response: Any = None) -> tuple[Formula, Response]:
    """A formula, and the response that is named on its left or apart."""
    names = () if response is None else read_column_names(response)
    if isinstance(given, str) and "~" in given and (left := given.partition("~")[0].strip()):
        matches = [_NAME.fullmatch(each) for each in _SUMMAND.findall(left)]
        if not matches or not all(matches):
            raise HMMError(
                f"the left of the formula {given!r:.200} must be a column, or several joined by +. "
                "To transform one, add the new column to the data."
            )
        names = read_column_names([each[1] or each[2] for each in matches if each])
        given = "~" + given.partition("~")[2]
    formula = Formula.of(given)
    _require_not_a_covariate(names, formula)
    return formula, Response(names)


def observations(table: NDArray[Any], columns: tuple[str, ...]) -> Any:
    """The response as a family reads it. One column may hold a row of numbers at each step."""
    return table[columns[0]] if len(columns) == 1 else table[list(columns)]


def any_seen(y: Floats) -> Booleans:
    is_seen: Booleans = y[:, 0] == y[:, 0] if y.shape[1] == 1 else (y == y).any(axis=1)
    return is_seen


def _require_not_a_covariate(names: tuple[str, ...], formula: Formula) -> None:
    for name in names:
        if (name, 0) in formula.reads:
            raise HMMError(
                f"the formula {formula.text!r} explains {name!r} by itself. "
                f"For its value at the step before, write lag({name})."
            )
