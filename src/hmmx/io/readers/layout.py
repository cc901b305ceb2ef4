"""Choosing a text table's separator, header row and decimal mark from its first lines."""

import csv
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import filterfalse, pairwise
from statistics import multimode
from typing import NamedTuple

from hmmx.errors import HMMError
from hmmx.io.cells import (
    FENCE,
    MARKDOWN_RULE,
    fold,
    is_figure,
    is_id_name,
    is_missing,
    is_time_name,
)

NO_SEPARATOR = "\x1f"  # stands in for a separator in a table of one column
SAMPLE_ROWS = 200

NUMBER = re.compile(r"[-+−]?(?=\.?\d)\d*(,\d{3})*([.,]\d+)?([eE][-+]?\d+)?")
_PERHAPS_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_WITH_BOTH_MARKS = re.compile(r"[-+−]?\d{1,3}([.,])(\d{3}\1)*\d{3}(?!\1)(?P<decimal>[.,])\d+")
_USUAL_NAME = re.compile(r"(?i)[nxy]|obs|(count|value|observation|symbol)s?")
_PLAINLY_A_TITLE = re.compile(r"#|sep=|.*:$|\S+ \S+ \S")


class DoubtfulHeaderError(HMMError):
    """The first row has both words and values."""


class NumberStyle(NamedTuple):
    decimal_mark: str
    is_grouped: bool  # whether to take out thousands separators, rather than refuse them


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    separator: str
    header: Row | None
    rows: list[Row]  # a sample of the data, without empty rows

    @property
    def names(self) -> list[str]:
        """The header's cells, or else the columns' numbers."""
        if self.header:
            return self.header.cells
        return [str(number + 1) for number in range(_usual_width(self.rows))]

    @property
    def lines_above_data(self) -> int:
        if self.header:
            return self.header.line
        return self.rows[0].line - 1 if self.separator != NO_SEPARATOR else 0

    @property
    def is_double_spaced(self) -> bool:
        return len(self.rows) > 3 and all(b.line - a.line == 2 for a, b in pairwise(self.rows))

    def sample(self, column: int) -> list[str]:
        return _column(self.rows, column)


def split_rows(lines: Iterable[str], separator: str) -> Iterable[Row]:
    """Every row, with the line on which it ends. A space as separator means any run of them."""
    reader = csv.reader(
        map(str.strip, lines) if separator == " " else lines,
        delimiter=separator,
        skipinitialspace=True,
    )
    try:
        for cells in reader:
            yield Row(reader.line_num, [cell.strip() for cell in cells])
    except csv.Error:
        raise HMMError(
            "it has a cell too long for a table. Close any open quotation mark, "
            "or pass --lines if each line is a sequence."
        ) from None


def choose_separator(lines: Sequence[str], separators: str, one_column: bool) -> str:
    """The first of `separators` that splits most rows, unless it gives no column of figures and a
    later one splits more. With `one_column`, the commas in `x / 1,5 / 2,25` belong to numbers."""
    chosen, most = NO_SEPARATOR, 0
    for separator in separators:
        rows = filled_rows(lines, separator)
        if not rows or (width := _usual_width(rows)) == 1:
            continue
        n_split = sum(len(row.cells) == width for row in rows)
        if separator == " " and (most or len({len(row.cells) for row in _lower_half(rows)}) > 1):
            continue
        if separator == "," and one_column and _commas_are_in_numbers(lines):
            break
        if n_split > most:
            chosen, most = separator, n_split
            if any(all(map(is_figure, cells)) for cells in _samples(rows) if cells):
                break
    return chosen


def choose_layout(
    lines: Sequence[str], separator: str, is_symbol: Callable[[str], bool], wanted: Collection[str]
) -> Layout:
    """Tell titles, header and data apart. `wanted` holds any column names that the user gave."""
    rows = filled_rows(lines, separator)
    if separator == NO_SEPARATOR:
        rows = [row for row in rows if row.cells[0].strip(",;")]
    if not rows:
        raise HMMError("it has no observations.")
    position = _header_by_name(rows, wanted, is_symbol)
    if position is None:
        position, first = _header_by_look(rows, is_symbol)
        if position is None:
            return Layout(separator, None, rows[first:])
    return Layout(separator, rows[position], rows[position + 1 :])


def choose_number_style(
    marked: Sequence[str], layout: Layout, columns: Iterable[int]
) -> NumberStyle | None:
    """How numbers are written, judged from cells that hold a point or comma. None if the mark
    could be either a decimal mark or a thousands separator."""
    for both in filter(None, map(_WITH_BOTH_MARKS.fullmatch, marked)):
        return NumberStyle(both["decimal"], is_grouped=True)
    numbers = list(filter(NUMBER.fullmatch, marked))
    for cell in filterfalse(_PERHAPS_THOUSANDS.fullmatch, numbers):
        return NumberStyle("," if cell.count(",") == 1 else ".", is_grouped=False)
    if not numbers:
        return NumberStyle(".", is_grouped=False)
    mark = "," if "," in numbers[0] else "."
    cells = (cell for column in columns for cell in layout.sample(column))
    has_whole = any(re.fullmatch(r"-?\d{1,3}" if mark == "," else r"-?\d{3}", n) for n in cells)
    # Semicolons go with decimal commas, and other separators with points. Even so, 1.120 beside
    # 963 is in doubt, unless commas part the cells.
    is_usual = (mark == ",") == (layout.separator == ";")
    is_clear = is_usual and (layout.separator == "," or not has_whole)
    return NumberStyle(mark, is_grouped=False) if is_clear else None


def filled_rows(lines: Sequence[str], separator: str) -> list[Row]:
    """The rows that are neither empty nor Markdown's decoration."""
    return [
        row
        for row in split_rows(lines, separator)
        if any(row.cells)
        and not row.cells[0].startswith(FENCE)
        and not (separator == "|" and re.fullmatch(MARKDOWN_RULE, "".join(row.cells)))
    ]


def _lower_half(rows: list[Row]) -> list[Row]:
    """Rows that are almost surely data, whatever stands above them."""
    return rows[len(rows) // 2 :]


def _usual_width(rows: list[Row]) -> int:
    return max(multimode(len(row.cells) for row in _lower_half(rows)))


def _column(rows: list[Row], column: int) -> list[str]:
    return [cell for row in rows for cell in row.cells[column : column + 1] if not is_missing(cell)]


def _commas_are_in_numbers(lines: Sequence[str]) -> bool:
    filled = [line.strip() for line in lines if not (is_missing(line) or FENCE in line)]
    numbers = [line for line in filled if NUMBER.fullmatch(line)]
    if 2 * len(numbers) < len(filled) - 2 or not numbers:
        return False
    first = filled.index(numbers[0])
    return first > 0 and "," not in filled[first - 1]  # only a header can tell


def _samples(rows: list[Row]) -> list[list[str]]:
    """Some of the values in each column."""
    return [_column(_lower_half(rows), n) for n in range(_usual_width(rows))]


def _n_used_columns(rows: list[Row]) -> int:
    return sum(map(bool, _samples(rows)))


def _stands_alone(row: Row, n_used: int) -> bool:
    """Whether only the first cell is filled, as in a title, though the table has more columns."""
    return n_used > 1 and not any(row.cells[1:])


def _header_by_name(
    rows: list[Row], wanted: Collection[str], is_symbol: Callable[[str], bool]
) -> int | None:
    names, n_used = {fold(name) for name in wanted if not name.isdigit()}, _n_used_columns(rows)
    found = [
        position
        for position, row in enumerate(rows if names else [])
        if names <= set(map(fold, row.cells)) and not _stands_alone(row, n_used)
    ]
    if found[:2] == [0, 1] and n_used == 1 and not is_symbol(rows[1].cells[0]):
        return 1  # a title that repeats the name of the only column
    return found[0] if found else None


def _header_by_look(rows: list[Row], is_symbol: Callable[[str], bool]) -> tuple[int | None, int]:
    """The positions of the header, if there is one, and of the first row of plain data."""

    def is_value(cell: str, column: int) -> bool:
        may_be_symbol = column not in numeric  # the `t` above 1, 2, 3 is not thymine
        return is_figure(cell) or is_missing(cell) or (may_be_symbol and is_symbol(cell))

    samples, width, n_used = _samples(rows), _usual_width(rows), _n_used_columns(rows)
    numeric = {n for n, cells in enumerate(samples) if cells and all(map(is_figure, cells))}
    numeric -= {n for n in numeric if any(map(is_symbol, samples[n]))}
    telling = [
        n
        for n, cells in enumerate(samples)
        if 2 * sum(is_value(cell, n) for cell in cells) > len(cells)
    ]
    if _is_numbered_header(rows):
        return 0, 1

    def is_labelled(row: Row) -> bool:
        """Whether the row begins with the name of an id or time, as only a header does."""
        name = row.cells[0]
        is_label = is_id_name(name) or is_time_name(name)
        return is_label and n_used > 1 and not is_value(name, 0) and name not in samples[0]

    def kinds(row: Row) -> set[bool]:
        """Whether the row has values, words or both, in the columns that hold values below."""
        if _stands_alone(row, n_used):
            return {True} if len(row.cells) == width and is_value(row.cells[0], 0) else set()
        if is_labelled(row):
            return {False}
        columns = [n for n in telling or range(width) if n < len(row.cells)]
        return {is_value(row.cells[n], n) for n in columns if row.cells[n]}

    first = next((n for n, row in enumerate(rows) if kinds(row) == {True}), len(rows))
    worded = [n for n in range(first) if kinds(rows[n]) == {False}]
    if not worded:
        if first and kinds(doubtful := rows[first - 1]):
            raise DoubtfulHeaderError(
                f"line {doubtful.line} has both words and values, so it could be the header or "
                "data. Name the column with --column, add a header of words, or pass --lines."
            )
        return None, first % len(rows)
    # Of two worded rows together the first is the header if the second may be a mistyped step.
    header = worded[-1] if first < len(rows) else worded[0]
    while header - 1 in worded:
        above, cells = rows[header - 1].cells, rows[header].cells
        has_several_names = len({cells[n] for n in telling if n < len(cells)}) > 1
        # Further down one column, a blank line may be a missing step.
        gap = rows[header].line - rows[header - 1].line - 1 - "".join(cells).count("\n")
        is_apart = gap > 0 and (n_used > 1 or header == 1)
        is_title = _PLAINLY_A_TITLE.match(above[0]) if n_used < 2 else above[0].startswith("#")
        is_name = _USUAL_NAME.fullmatch(cells[0]) or fold(cells[0]) in fold(above[0]).split()
        is_title = is_title or (n_used < 2 and is_name)
        if has_several_names or is_labelled(rows[header]) or is_apart or is_title:
            break
        header -= 1
    return header, first


def _is_numbered_header(rows: list[Row]) -> bool:
    """Whether the first row is the `,0` or `0,1,2` that pandas writes above unnamed columns."""
    (line, cells), *others = rows
    labels = cells if cells[0] else cells[1:]
    if not others or labels != [str(n) for n in range(len(labels))]:
        return False
    below = [cell for row in others for cell in row.cells]
    if cells[0] and len(below) >= 6 and all("." in cell for cell in below):
        raise HMMError(
            f"line {line} could be data, or the numbers of the columns. "
            "Replace it with a header of words, or put one above it."
        )
    return not cells[0]
