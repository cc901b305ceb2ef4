"""The cells of a text table or a Parquet file, a block of rows at a time and in the file's order.

The csv module defines how text is split. PyArrow does the same many times as fast, and is used for
each chunk in which every line is one whole row. Either way the chunks are cut here and read one
after another, so the order of rows does not rest on how a library shares out its work.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import chain
from operator import length_hint
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from hmmx.arrays import Booleans, Integers
from hmmx.data import arrow
from hmmx.data.arrow import Array
from hmmx.errors import HMMError
from hmmx.io.cells import FENCE
from hmmx.io.readers.layout import Layout, is_comment, is_decoration, usual_width
from hmmx.io.readers.notes import Notes
from hmmx.io.readers.records import Request
from hmmx.io.readers.text import NO_SEPARATOR, SAMPLE_ROWS, Line, Row, Text, split_rows

_PARQUET_ROWS = 65_536


class Block(NamedTuple):
    lines: Integers  # the number of each row's line, or of the row itself in Parquet
    cells: Mapping[int, Array]  # by the column's position

    def only(self, wanted: Booleans) -> "Block":
        mask = arrow.from_numpy(wanted)
        return Block(self.lines[wanted], {n: each.filter(mask) for n, each in self.cells.items()})


class TextBlocks:
    """The rows below a text table's header, with their cells trimmed.

    In a table of one column a blank line is a missing step, unless only blank lines follow it.
    In any other, it is no row at all.
    """

    def __init__(
        self, text: Text, layout: Layout, request: Request, has_symbols: bool, notes: Notes
    ) -> None:
        self._text, self._layout, self._request, self._notes = text, layout, request, notes
        self._separator, self._width = layout.separator, len(layout.names)
        self._is_single = self._separator == NO_SEPARATOR
        self._has_comments = not (self._is_single and has_symbols)  # where `# a` can be a value
        self._blanks: list[int] = []  # the blank lines since the last row of a single column

    def __iter__(self) -> Iterator[Block]:
        yield self._split_slowly(self._lines_below_header())
        numbers, chunk = self._text.read_chunk()
        while chunk:
            if block := self._split_quickly(numbers, chunk):
                yield block
            else:
                lines = zip(numbers, chunk.split("\n"), strict=False)
                kept = [(number, line + "\n") for number, line in lines]
                if self._text.skipped.overlaps(numbers[0], numbers[-1]):
                    kept = [line for line in kept if line[0] not in self._text.skipped]
                yield self._split_slowly(kept)
            numbers, chunk = self._text.read_chunk()
        yield from self._last_blank_lines()

    def _lines_below_header(self) -> list[Line]:
        head, header = self._text.head, self._layout.header
        first = header.line if header else self._layout.rows[0].line
        above = [(number, line) for number, line in head if number < first]
        if not header:  # Empty rows that open the data are judged as any others are.
            empty = f'{self._separator}" \n'
            is_wanted = self._request.empty_rows == "missing"
            while above and not above[-1][1].strip(empty) and (above[-1][1].strip() or is_wanted):
                above.pop()
        self._notes.pass_over(number for number, _ in above)
        lines = iter(head[len(above) :])
        if header:
            next(split_rows(lines, self._separator, self._request.quotes, self._width))
        return list(lines)

    def _split_slowly(self, lines: list[Line]) -> Block:
        """The rows that begin on these lines. A quoted cell may run on past the last of them."""
        rows: list[Row] = []
        passed: list[int] = []
        unread = iter(lines)
        source = chain(unread, self._text.unread_lines())
        found = split_rows(source, self._separator, self._request.quotes, self._width)
        texts = dict(lines) if self._is_single else {}
        while length_hint(unread):
            row = next(found)
            if self._is_single and not texts[row.line].strip():
                self._blanks.append(row.line)
            elif self._is_aside(row):
                passed.append(row.line)
            else:
                if self._blanks:
                    rows += self._take_blanks()
                rows.append(self._checked(row))
        self._notes.pass_over(passed)
        return self._block(rows)

    def _is_aside(self, row: Row) -> bool:
        """Whether the row cannot be data: it is blank, a comment or Markdown's decoration."""
        if len(row.cells) == self._width > 1 and self._separator != "|":
            return False
        if not any(row.cells):
            return len(row.cells) < self._width
        is_full = len(row.cells) == self._width > 1
        is_remark = self._has_comments and not is_full and is_comment(row)
        return is_remark or is_decoration(row, self._separator)

    def _checked(self, row: Row) -> Row:
        count = len(row.cells)
        if count >= self._width and not any(row.cells[self._width :]):
            return row
        skip, header = self._request.skip, self._layout.header
        remedy = f"{skip.option_with(row.line, row.line)} if it is not data"
        if header and count == usual_width(self._layout.rows) == self._width + 1:
            option = skip.option_with(1, header.line)  # R's write.table does this.
            remedy = f"{option} and give columns by number if the header lacks the first name"
        raise HMMError(
            f"line {row.line} has {count} cell{'s' * (count != 1)} where the table has "
            f"{self._width}. Give it a cell for each column, close any open quotation mark, "
            f"and quote a value that holds the separator; or pass {remedy}."
        )

    def _take_blanks(self) -> list[Row]:
        blanks, self._blanks = self._blanks, []
        if self._request.empty_rows == "skip":
            return []
        self._notes.blank_steps += len(blanks) * (self._request.empty_rows is None)
        return [Row(line, [""]) for line in blanks]

    def _last_blank_lines(self) -> Iterator[Block]:
        """Editors leave blank lines at the end, and Polars writes its last nulls as such."""
        is_in_doubt = self._request.exact_end or self._notes.blank_steps
        if self._request.empty_rows == "missing":
            yield self._block(self._take_blanks())
        elif self._blanks and self._request.empty_rows is None and is_in_doubt:
            raise HMMError(
                f"line {self._blanks[0]} is blank, and could be the end of the file or a missing "
                "step. Pass --empty-rows skip or --empty-rows missing."
            )
        else:
            self._notes.pass_over(self._blanks)

    def _block(self, rows: list[Row]) -> Block:
        columns = list(zip(*(row.cells for row in rows), strict=False)) or [()] * self._width
        lines = np.array([row.line for row in rows], np.int64)
        return Block(lines, dict(enumerate(map(arrow.from_texts, columns[: self._width]))))

    def _split_quickly(self, numbers: range, chunk: str) -> Block | None:
        """None unless each filled line is one row that PyArrow splits as `csv` does."""
        separator = self._separator
        if separator == " ":
            chunk = re.sub(r"(?m)^ +| +(?= |$)", "", chunk)
        if self._needs_care(chunk) or self._text.skipped.overlaps(numbers[0], numbers[-1]):
            return None
        width = max(self._width, usual_width(self._layout.rows))  # with trailing separators
        names = list(map(str, range(width)))
        # A quotation mark left open on the last line swallows this row, and so is noticed.
        content = (chunk + separator.join(names) + "\n").encode()
        try:
            table = csv.read_csv(
                pa.py_buffer(content),
                csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
                csv.ParseOptions(
                    delimiter=separator,
                    quote_char=self._request.quotes is not False and '"',
                    ignore_empty_lines=not self._is_single,
                ),
                csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            return None
        lines, blanks = np.arange(numbers.start, numbers.stop), []
        if len(table) != len(lines) + 1 and not self._is_single:
            ends = np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n"))[:-1]
            is_blank = np.diff(ends, prepend=-1) == 1
            lines, blanks = lines[~is_blank], lines[is_blank].tolist()
        if len(table) != len(lines) + 1:
            return None
        columns = [column.combine_chunks()[:-1] for column in table.columns]
        spaces = " \t\v\f\x1c\x1d\x1e\x1f".replace(separator, "")
        if not chunk.isascii() or '"' in chunk or any(space in chunk for space in spaces):
            columns = list(map(pc.utf8_trim_whitespace, columns))
        if not all(arrow.is_among(column, [""]).all() for column in columns[self._width :]):
            return None
        if self._is_single and arrow.is_among(columns[0], [""]).any():
            # Whether a blank line is a step can depend on what follows it, or on the user.
            is_settled = self._request.empty_rows != "skip" and self._notes.blank_steps
            if not (is_settled and columns[0][-1].as_py()):
                return None
        self._notes.pass_over(blanks)
        return Block(lines, dict(enumerate(columns[: self._width])))

    def _needs_care(self, chunk: str) -> bool:
        # PyArrow sees no quotation mark that comes after a space, and drops a byte-order mark.
        openings = (f'{self._separator} "', '\n "', '  "') if '"' in chunk else ()
        has_spaced_quotes = any(opening in chunk for opening in openings)
        if self._blanks or has_spaced_quotes or chunk.startswith(("\ufeff", ' "')):
            return True
        if self._is_single:
            return FENCE in chunk or (self._has_comments and "#" in chunk)
        return self._separator == "|" and "---" in chunk


def parquet_layout(file: Any) -> Layout:
    """The names of a Parquet file's columns, and its first rows as text."""
    first = next(file.iter_batches(SAMPLE_ROWS, use_threads=False), None)
    columns = [as_text(column).to_pylist() for column in (first.columns if first else ())]
    rows = [Row(n, list(cells)) for n, cells in enumerate(zip(*columns, strict=True), 1)]
    return Layout(NO_SEPARATOR, Row(0, file.schema_arrow.names), rows)


def parquet_blocks(file: Any, wanted: Collection[int]) -> Iterator[Block]:
    """The wanted columns, each with its own type."""
    names = file.schema_arrow.names
    # PyArrow selects by name, and takes a dot for the path to a nested field.
    can_select = len(set(names)) == len(names) and not any("." in name for name in names)
    selected = [names[n] for n in sorted(wanted)] if can_select else None
    first = 1
    for group in range(file.num_row_groups):
        for batch in file.iter_batches(_PARQUET_ROWS, [group], selected, use_threads=False):
            cells = {n: batch.column(names[n] if can_select else n) for n in wanted}
            yield Block(np.arange(first, first + len(batch)), cells)
            first += len(batch)


def as_text(column: Array) -> Array:
    """A Parquet column as a text table would have it. A time keeps its own zone."""
    try:
        text = column.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, records and raw bytes
        text = arrow.from_texts("" if each is None else str(each) for each in column.to_pylist())
    if pa.types.is_timestamp(column.type) or pa.types.is_time(column.type):
        text = pc.replace_substring_regex(text, r"\.0+([-+Z]|$)", r"\1")
    return pc.utf8_trim_whitespace(text.fill_null(arrow.scalar("")))
