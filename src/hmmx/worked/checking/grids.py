"""A user's table, in whatever form it came, as rows of text; and what a cell of it may hold."""

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from itertools import compress, zip_longest
from typing import Any, TypeAlias

from hmmx.errors import HMMError
from hmmx.io.cells import is_missing

Grid: TypeAlias = list[list[str]]

MOST_LABEL_LINES = 2
"""A line of labels may give the step, and another its observation."""

_NUMBER = re.compile(r"-?(\d{1,99}/[1-9]\d{0,99}|(\d{1,99}\.?|\d{0,99}\.\d{1,99})(e[-+]?\d{1,5})?)")
_TIMES_TEN = re.compile(r"[×x*·]10\^?")
_MARKDOWN_RULE = re.compile(r":?-{3,}:?")


def as_grid(table: Any) -> Grid:
    """Any accepted form of table, as rows of text of one length."""
    table = getattr(table, "probabilities", table)  # a Trellis
    if isinstance(table, str) and "\n" in table:
        raise HMMError("a string is taken for a file's path. Give the table as a list of rows.")
    if isinstance(table, str | os.PathLike):
        from hmmx.io.readers.typed_tables import read_cells

        table = [cells for _, cells in read_cells(table)]
    elif hasattr(table, "itertuples"):  # a pandas frame, whose labels may repeat
        table = [["", *table.columns], *table.itertuples()]
    elif hasattr(table, "to_dict"):  # any other frame, or a series
        table = table.to_dict()
    if isinstance(table, Mapping):
        rows = _labelled_rows(list(table), list(table.values()))
    else:
        lines = [line if isinstance(line, Mapping) else _settled(line) for line in _listed(table)]
        if lines and all(_is_line(line) and any(map(_is_line, line)) for line in lines):
            lines = [row for matrix in lines for row in matrix]  # ξ, as a matrix for each step
        rows = _labelled_rows(None, lines if any(map(_is_line, lines)) else [lines])
    rows = [["" if cell is None else str(cell).strip() for cell in row] for row in rows]
    if rule := next((row for row in rows if any(map(_MARKDOWN_RULE.fullmatch, row))), None):
        rows = [list(compress(row, rule)) for row in rows if row is not rule]
    if len(rows) > 1 and len(rows[0]) == len(rows[1]) - 1 and not any(map(is_value, rows[0])):
        rows[0].insert(0, "")  # a header with nothing above the row labels, as R writes it
    return transposed(transposed(rows))  # which pads the short rows


def _labelled_rows(labels: list[Any] | None, lines: list[Any]) -> list[list[Any]]:
    if lines and all(isinstance(line, Mapping) for line in lines):
        header = list(dict.fromkeys(key for line in lines for key in line))
        lines = [header, *([line.get(key) for key in header] for line in lines)]
        labels = labels and ["", *labels]
    rows = [_listed(line) for line in lines]
    return [[label, *row] for label, row in zip(labels, rows, strict=True)] if labels else rows


def _is_line(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _settled(value: Any) -> Any:
    """A line as a list, so that it can be read twice."""
    return list(value) if _is_line(value) else value


def _listed(value: Any) -> list[Any]:
    return list(value) if _is_line(value) else [value]


def transposed(grid: Grid) -> Grid:
    return [list(column) for column in zip_longest(*grid, fillvalue="")]


def as_number(cell: str) -> str:
    """The cell in a spelling that `Fraction` reads, or "-inf"; "" if it is not a number."""
    plain = re.sub(r"[\s≈~…]", "", cell).lower()
    plain = unicodedata.normalize("NFKC", plain).replace("−", "-").replace(",", ".")
    plain = _TIMES_TEN.sub("e", plain)
    if plain in ("-inf", "-infinity", "-∞"):  # the log of 0
        return "-inf"
    return plain if _NUMBER.fullmatch(plain) else ""


def is_value(cell: str) -> bool:
    """Whether this is a number that could not be a label."""
    return bool(as_number(cell)) and not cell.isdigit()


def is_blank(cell: str) -> bool:
    return is_missing(cell) or cell in ("?", "-", "–", "=", "≈")
