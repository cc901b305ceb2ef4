"""CSV, TSV and Parquet: from a file to batches of sequences, or to its cells as typed."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, TextIO

from hmmx.errors import HMMError
from hmmx.io.cells import fold, is_figure
from hmmx.io.readers.columns import choose_columns
from hmmx.io.readers.layout import (
    NO_SEPARATOR,
    Layout,
    Row,
    choose_layout,
    choose_separator,
    filled_rows,
)
from hmmx.io.readers.records import Coded, Records, Request
from hmmx.io.streams import PathLike, about, open_text
from hmmx.limits import MAX_CHECK_TABLE_CHARACTERS

if TYPE_CHECKING:
    from hmmx.io.readers.database import Database
    from hmmx.io.readers.sources import Source

_MOST_COMPARED = 1_000


def find_layout(head: list[str], request: Request, separators: str) -> Layout:
    """The layout of the table that begins with these lines."""
    numbered = any(name.isdecimal() and int(name) > 1 for name in request.columns)
    one_column = request.n_columns == 1 and request.by is None and not numbered
    if one_column and request.decimal == "," and is_figure("".join(head[:1]).strip()):
        separators = separators.replace(",", "")  # no header says whether 1,5 is one cell or two
    separator = choose_separator(head, separators, one_column)
    wanted = [*request.columns, *filter(None, [request.by])]
    return choose_layout(head, separator, _symbol_test(request, head, separator), wanted)


def read_text_table(
    head: list[str], rest: TextIO, layout: Layout, name: str, request: Request
) -> Iterator[Records]:
    from hmmx.io.readers.database import temporary_database
    from hmmx.io.readers.sources import text_source

    if layout.separator == NO_SEPARATOR and layout.is_double_spaced:
        raise HMMError(
            "every other line is blank, and in one column a blank line is a missing step. "
            "Delete the blank lines, or write NA on them."
        )
    is_guess = layout.separator == NO_SEPARATOR and not request.columns
    if is_guess and layout.header:
        _check_lone_header(layout.header, layout.rows, request)
    with temporary_database(request.n_columns) as database:
        for records in _read(database, text_source(database, head, rest, layout), name, request):
            if is_guess and layout.header and not request.symbols:
                _check_header_is_no_symbol(layout.header, records)
            yield records


def read_parquet(path: Path, stream: BinaryIO, name: str, request: Request) -> Iterator[Records]:
    from hmmx.io.readers.database import temporary_database
    from hmmx.io.readers.sources import parquet_source

    with temporary_database(request.n_columns) as database:
        yield from _read(database, parquet_source(database, path, stream), name, request)


def read_cells(path: PathLike) -> list[Row]:
    """The rows of a small table with their line numbers, without titles or empty rows.
    Digits stay as typed, except that a decimal comma becomes a point."""
    with open_text(path) as text, about(path):
        lines = text.readlines(MAX_CHECK_TABLE_CHARACTERS)
        if text.read(1):
            raise HMMError(f"it is longer than {MAX_CHECK_TABLE_CHARACTERS:,} characters.")
        spaced = any(re.search(r"\d,\d+ +\d+,\d", line) for line in lines)
        separator = choose_separator(lines, "\t;| " if spaced else "\t;|, ", one_column=False)
        rows = filled_rows(lines, separator)
    is_wide = any(any(row.cells[1:]) for row in rows)
    while is_wide and not any(rows[0].cells[1:]) and not is_figure(rows[0].cells[0]):
        del rows[0]
    return [
        Row(line, [cell.replace(",", ".") if is_figure(cell) else cell for cell in cells])
        for line, cells in rows
    ]


def _read(database: "Database", source: "Source", name: str, request: Request) -> Iterator[Records]:
    from hmmx.io.readers.batches import Batches
    from hmmx.io.readers.staging import stage

    choice = choose_columns(source.layout, request, request.is_symbol or bool)
    stage(database, source, choice, request)
    yield from Batches(database, source, choice, request).read(name)


def _check_lone_header(header: Row, rows: list[Row], request: Request) -> None:
    """In one column of symbols, a mistyped first step must not pass for the header, nor a header
    under a title for a step."""
    name = header.cells[0]
    symbols = {fold(symbol): symbol for symbol in request.symbols[:_MOST_COMPARED]}
    if nearest := get_close_matches(fold(name), symbols, n=1, cutoff=0.75):
        raise HMMError(
            f"line {header.line}: {name!r} could be the header, or a slip for "
            f"{symbols[nearest[0]]!r}. Correct it, or name the column with --column."
        )
    counts = Counter(fold(row.cells[0]) for row in rows)
    lone = [row for row in rows if counts[fold(row.cells[0])] == 1]
    if request.symbolic and not symbols and len(rows) > 5 and lone == rows[:1]:
        raise HMMError(
            f"line {rows[0].line}: {rows[0].cells[0]!r} could be the header, or a rare symbol. "
            "Name the column with --column."
        )


def _check_header_is_no_symbol(header: Row, records: Records) -> None:
    """A rare first symbol passes for the header, unless the whole column is searched for it."""
    [column], name = records.columns.values(), header.cells[0]
    if isinstance(column, Coded) and fold(name) in map(fold, filter(None, column.texts)):
        raise HMMError(
            f"line {header.line}: {name!r} could be the header, but it is also a symbol further "
            "down. Put a header above it unless it is one, and name the column with --column."
        )


def _symbol_test(request: Request, head: list[str], separator: str) -> Callable[[str], bool]:
    """With no model to ask, a word is a symbol if it recurs: a column's name does not."""
    if request.is_symbol:
        return request.is_symbol
    rows = filled_rows(head, separator) if request.symbolic else []
    counts = Counter(cell for row in rows for cell in set(map(fold, row.cells)))
    return lambda cell: counts[fold(cell)] > 1
