"""Choosing a text table's separator and header from its first lines.

The first line that has the table's full shape is the header if it holds names, and otherwise data.
Only what stands above that line, or above the header that the user named, is a title.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import multimode

from hmmx.data.dates import is_date
from hmmx.data.names import fold
from hmmx.data.times import is_time_name
from hmmx.errors import HMMError
from hmmx.io.cells import FENCE, NUMBER, is_figure, is_id_name, is_missing, is_number_like
from hmmx.io.readers.records import Request
from hmmx.io.readers.text import NO_SEPARATOR, Line, Row, split_rows

_COMMENT = re.compile(r"#[#\s]")
_RULE_OR_GAP = re.compile(r"([ :|]*---[- :|]*)?")
_NAME = re.compile(r"(?!#\w+[!?/])[\W_]*[^\W\d_]")  # a letter before any digit, but not #REF!


class DoubtfulHeaderError(HMMError):
    """The first row could be the header or data."""


@dataclass(frozen=True)
class Layout:
    separator: str
    header: Row | None
    rows: list[Row]  # a sample of the data, without empty rows
    standard_names: Sequence[str] = ()  # those that the file's format gives, as BED does

    @cached_property
    def names(self) -> list[str]:
        """The header's cells, or else the columns' numbers."""
        if self.header:
            return self.header.cells
        numbers = [str(number + 1) for number in range(usual_width(self.rows))]
        return [*self.standard_names, *numbers[len(self.standard_names) :]][: len(numbers)]

    def sample(self, column: int) -> list[str]:
        """The column's first cells that are not missing."""
        return _column(self.rows, column)

    def rows_of_words(self, columns: Collection[int]) -> list[Row]:
        """The rows that open the data with only words in these columns, as more headers would."""

        def is_worded(row: Row) -> bool:
            cells = [cell for n, cell in enumerate(row.cells) if n in columns and cell]
            return all(_NAME.match(cell) and not is_missing(cell) for cell in cells) and (
                bool(cells) or not is_number_like(row.cells[0])
            )

        count = next((n for n, row in enumerate(self.rows) if not is_worded(row)), 0)
        return self.rows[:count] if self.header else []


def choose_separator(lines: Sequence[Line], separators: str, one_column: bool) -> str:
    """The first of `separators` that splits most rows, unless it gives no column of figures and a
    later one splits more. With `one_column`, the commas in `x / 1,5 / 2,25` belong to numbers."""
    chosen, most = NO_SEPARATOR, 0
    for separator in separators:
        rows = filled_rows(lines, separator)
        if not rows or (width := usual_width(rows)) == 1:
            continue
        n_split = sum(len(row.cells) == width for row in rows)
        if separator == " " and (most or len({len(row.cells) for row in _lower_half(rows)}) > 1):
            continue
        if separator == "," and one_column and _commas_are_in_numbers(lines):
            break
        if n_split > most:
            chosen, most = separator, n_split
            has_figures = any(all(map(is_figure, cells)) for cells in _samples(rows) if cells)
            if has_figures and separator != ",":  # Decimal commas would leave figures too.
                break
    return chosen


def find_layout(lines: Sequence[Line], request: Request, separators: str) -> Layout:
    """The layout of the table that begins with these lines."""
    numbered = any(name.isdecimal() and int(name) > 1 for name in request.columns)
    one_column = request.n_columns == 1 and not (request.by or request.covariates or numbered)
    if one_column and request.decimal == "," and lines and is_figure(lines[0][1].strip()):
        separators = separators.replace(",", "")  # no header says whether 1,5 is one cell or two
    separator = choose_separator(lines, separators, one_column)
    rows = filled_rows(lines, separator, request.quotes is not False)
    if separator == NO_SEPARATOR:  # where `""` is how pandas writes a missing step
        rows = [
            row
            for row in split_rows(lines, separator, request.quotes is not False)
            if row.cells and not is_decoration(row, separator)
        ]
    if not any(any(row.cells) for row in rows):
        raise HMMError("it has no observations.")
    header, first = _Opening(rows, request).header_and_first_row()
    return Layout(separator, header, [row for row in rows[first:] if any(row.cells) or not header])


def filled_rows(lines: Sequence[Line], separator: str, quotes: bool = True) -> list[Row]:
    """The rows that are neither empty nor Markdown's decoration."""
    rows = split_rows(lines, separator, quotes)
    return [row for row in rows if any(row.cells) and not is_decoration(row, separator)]


def is_decoration(row: Row, separator: str) -> bool:
    """Whether this is the fence round a table pasted as Markdown, or the rule under its header."""
    if len(row.cells) == 1:
        return re.fullmatch(rf"{FENCE}\w*", row.cells[0]) is not None
    return separator == "|" and any(row.cells) and all(map(_RULE_OR_GAP.fullmatch, row.cells))


def is_comment(row: Row) -> bool:
    return bool(row.cells and _COMMENT.match(row.cells[0])) or row.cells == ["#"]


def usual_width(rows: list[Row]) -> int:
    return max(multimode(len(row.cells) for row in _lower_half(rows)), default=0)


class _Opening:
    """The first rows of a table, among which are any titles and the header."""

    def __init__(self, rows: list[Row], request: Request) -> None:
        self._rows, self._request = rows, request
        self._width, self._samples = usual_width(rows), _samples(rows)
        self._used = [n for n, cells in enumerate(self._samples) if cells]
        self._is_symbol = request.is_symbol or self._recurrence_test()
        self._numeric = {
            n
            for n, cells in enumerate(self._samples)
            if cells and all(map(is_figure, cells)) and not any(map(self._is_symbol, cells))
        }
        # Only a column that holds values below can show whether a row above is data.
        self._telling = [
            n
            for n, cells in enumerate(self._samples)
            if 2 * sum(self._is_value(cell, n) for cell in cells) > len(cells)
        ]

    def header_and_first_row(self) -> tuple[Row | None, int]:
        """The header, if there is one, and the position of the first row of data."""
        rows, said = self._rows, self._request.header
        if said is not False and (named := self._header_by_name()) is not None:
            return _uncommented(rows[named]), named + 1
        first = next((n for n, row in enumerate(rows) if not self._is_title(row)), 0)
        if said or (said is None and self._is_header(rows[first], rows[first + 1 :])):
            return rows[first], first + 1
        if first == 0:
            return None, 0

        # With no header below it, the last title may be the header, or data with a fault.
        above = _uncommented(rows[first - 1])
        has_names = said is None and sum(map(bool, above.cells)) > 1
        if is_comment(rows[first - 1]) or rows[first - 1].cells[0] == "#":
            fits = has_names and len(above.cells) == self._width
            return above if fits else None, first
        if has_names:
            return above, first
        if len(above.cells) == self._width:
            if said is False:
                return None, first - 1
            raise self._doubt(above, "could be a title, the header or data")
        return None, first

    def _header_by_name(self) -> int | None:
        request = self._request
        asked = [*(request.columns or request.model_columns), *request.covariates, request.by]
        names = {fold(name) for name in asked if name and not name.isdecimal()}
        for position, row in enumerate(self._rows if names else []):
            cells = {*row.cells, _uncommented(row).cells[0]}
            is_alone = len(self._used) > 1 and not any(row.cells[1:])
            if names <= set(map(fold, cells)) and not is_alone:
                return position
            if not self._is_title(row) and self._kinds(row) == {True}:
                break
        return None

    def _is_title(self, row: Row) -> bool:
        """Whether the row cannot be data, unless no header follows it."""
        if is_comment(row):
            return self._width > 1 or not self._request.symbolic or not self._request.header
        is_full = len(row.cells) > max(self._used, default=0) and not any(row.cells[self._width :])
        is_padded = len(self._used) > 1 and not any(row.cells[1:])
        is_data = self._is_value(row.cells[0], 0) and all(
            self._is_value(cell, n) for n, cell in enumerate(row.cells)
        )
        is_date_line = len(row.cells) == 1 < self._width and is_date(row.cells[0])
        return (is_padded or not is_full) and (is_date_line or not is_data)

    def _is_header(self, row: Row, below: list[Row]) -> bool:
        labels = row.cells if row.cells[0] else row.cells[1:]
        if below and labels and labels == [str(n) for n in range(len(labels))]:
            # This is what pandas writes above unnamed columns.
            cells = [cell for each in below for cell in each.cells]
            are_fractions = len(cells) >= 6 and all("." in cell for cell in cells)
            if row.cells[0] and (are_fractions or (labels[1:] and not {*cells} <= {"0", "1"})):
                raise self._doubt(row, "could be data, or the numbers of the columns")
            return not row.cells[0]

        name = row.cells[0]
        is_label = is_id_name(name) or is_time_name(name)
        if is_label and len(self._used) > 1 and name not in self._samples[0]:
            return True
        kinds = self._kinds(row)
        if kinds == {True, False}:
            raise self._doubt(row, "has both words and values, so it could be the header or data")
        is_named = True not in kinds and any(map(_NAME.match, row.cells))
        if is_named and not kinds:
            raise self._doubt(row, "could be the header, or data whose values are missing")
        return is_named

    def _kinds(self, row: Row) -> set[bool]:
        """Whether the row has values, words or both, in the columns that hold values below."""
        columns = [n for n in self._telling or range(self._width) if n < len(row.cells)]
        return {self._is_value(row.cells[n], n) for n in columns if row.cells[n]}

    def _is_value(self, cell: str, column: int) -> bool:
        if is_number_like(cell) or is_date(cell) or self._request.is_missing(cell):
            return True
        return column not in self._numeric and self._is_symbol(cell)  # `t` above 1, 2 is no base

    def _recurrence_test(self) -> Callable[[str], bool]:
        """With no model to ask, a word is a symbol if it recurs: a column's name does not."""
        rows = self._rows if self._request.symbolic or self._request.symbolic is None else []
        counts = Counter(cell for row in rows for cell in set(map(fold, row.cells)))
        return lambda cell: counts[fold(cell)] > 1

    def _doubt(self, row: Row, cause: str) -> DoubtfulHeaderError:
        return DoubtfulHeaderError(
            f"line {row.line} {cause}. Pass --header or --no-header, or "
            f"{self._request.skip.option_with(1, row.line)} if it is a title."
        )


def _uncommented(row: Row) -> Row:
    """A header without the `# ` that NumPy puts before it."""
    first, *others = row.cells
    if is_comment(row) and first.strip("# "):
        return Row(row.line, [first.lstrip("# "), *others])
    return row


def _lower_half(rows: list[Row]) -> list[Row]:
    """Rows that are almost surely data, whatever stands above them."""
    return rows[len(rows) // 2 :]


def _column(rows: list[Row], column: int) -> list[str]:
    return [cell for row in rows for cell in row.cells[column : column + 1] if not is_missing(cell)]


def _samples(rows: list[Row]) -> list[list[str]]:
    """Some of the values in each column."""
    return [_column(_lower_half(rows), n) for n in range(usual_width(rows))]


def _commas_are_in_numbers(lines: Sequence[Line]) -> bool:
    filled = [
        line.strip() for _, line in lines if not (is_missing(line.strip('"\n')) or FENCE in line)
    ]
    numbers = [line for line in filled if NUMBER.fullmatch(line)]
    if 2 * len(numbers) < len(filled) - 2 or not numbers:
        return False
    first = filled.index(numbers[0])
    return first > 0 and "," not in filled[first - 1]  # only a header can tell
