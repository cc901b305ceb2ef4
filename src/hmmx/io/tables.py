"""CSV, TSV and Parquet: from a file to batches of sequences, or to its cells as typed."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, BinaryIO, TextIO

from hmmx.errors import HMMError
from hmmx.io.cells import is_figure
from hmmx.io.columns import choose_columns
from hmmx.io.layout import Layout, Row, choose_layout, choose_separator, split_rows
from hmmx.io.records import Records, Request
from hmmx.io.streams import PathLike, about, open_text
from hmmx.limits import MAX_CHECK_TABLE_CHARACTERS

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from hmmx.io.sources import Source


def find_layout(head: list[str], request: Request, separators: str) -> Layout:
    """The layout of the table that begins with these lines."""
    numbered = any(name.isdecimal() and int(name) > 1 for name in request.columns)
    one_column = request.n_columns == 1 and request.by is None and not numbered
    if one_column and request.decimal == "," and is_figure("".join(head[:1]).strip()):
        separators = separators.replace(",", "")  # no header says whether 1,5 is one cell or two
    separator = choose_separator(head, separators, one_column)
    wanted = [*request.columns, *filter(None, [request.by])]
    return choose_layout(
        head, separator, _symbol_test(request, list(split_rows(head, separator))), wanted
    )


def read_text_table(
    head: list[str], rest: TextIO, layout: Layout, name: str, request: Request
) -> Iterator[Records]:
    from hmmx.io.sources import text_source

    with _database(request) as (database, folder):
        yield from _read(database, text_source(database, head, rest, layout, folder), name, request)


def read_parquet(path: Path, stream: BinaryIO, name: str, request: Request) -> Iterator[Records]:
    from hmmx.io.sources import parquet_source

    with _database(request) as (database, folder):
        yield from _read(database, parquet_source(database, path, stream, folder), name, request)


def read_cells(path: PathLike) -> list[Row]:
    """The rows of a small table with their line numbers, without titles or empty rows.
    Digits stay as typed, except that a decimal comma becomes a point."""
    with open_text(path) as text, about(path):
        lines = text.readlines(MAX_CHECK_TABLE_CHARACTERS)
        if text.read(1):
            raise HMMError(f"it is longer than {MAX_CHECK_TABLE_CHARACTERS:,} characters.")
        spaced = any(re.search(r"\d,\d+ +\d+,\d", line) for line in lines)
        separator = choose_separator(lines, "\t;| " if spaced else "\t;|, ", one_column=False)
        rows = [row for row in split_rows(lines, separator) if any(row.cells)]
    is_wide = any(any(row.cells[1:]) for row in rows)
    while is_wide and not any(rows[0].cells[1:]) and not is_figure(rows[0].cells[0]):
        del rows[0]
    return [
        Row(line, [cell.replace(",", ".") if is_figure(cell) else cell for cell in cells])
        for line, cells in rows
    ]


def _read(
    database: "DuckDBPyConnection", source: "Source", name: str, request: Request
) -> Iterator[Records]:
    from hmmx.io.batches import Batches
    from hmmx.io.staging import stage

    choice = choose_columns(source.layout, request, request.is_symbol or bool)
    stage(database, source, choice, request)
    yield from Batches(database, source, choice, request).read(name)


def _symbol_test(request: Request, rows: list[Row]) -> Callable[[str], bool]:
    """With no model to ask, a word is a symbol if it recurs: a column's name does not."""
    if request.is_symbol:
        return request.is_symbol
    counts = Counter(cell for row in rows for cell in set(row.cells) if request.symbolic)
    return lambda cell: counts[cell] > 1


@contextmanager
def _database(request: Request) -> Iterator[tuple["DuckDBPyConnection", Path]]:
    import duckdb

    with TemporaryDirectory(prefix="hmmx-") as folder:
        settings = {
            "memory_limit": f"{56 + 8 * request.n_columns}MB",
            "threads": 2,  # each takes its share of the memory
            "temp_directory": folder,
            "autoinstall_known_extensions": False,
        }
        try:
            with duckdb.connect(config=settings) as database:  # type: ignore[arg-type]
                database.execute("SET enable_progress_bar = false")
                yield database, Path(folder)
        except duckdb.OutOfMemoryException:
            raise MemoryError from None
        except (duckdb.InvalidInputException, duckdb.IOException) as error:
            raise HMMError(_reworded(str(error))) from None
        except RuntimeError as error:
            if "interrupted" in str(error):  # how DuckDB passes on Ctrl-C
                raise KeyboardInterrupt from None
            raise


def _reworded(message: str) -> str:
    """DuckDB's complaint, without its advice on options that the user cannot set."""
    if found := re.search(r"CSV Error on Line: (\d+)", message):
        return (
            f"line {found[1]} does not split into the table's cells. "
            "Check its separators and quotation marks."
        )
    return message.split(": ", 1)[-1].partition("\n")[0]
