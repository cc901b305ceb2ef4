"""A text table or Parquet file, as DuckDB sees it: a view `source` with columns c0, c1, …

The file's name and its columns' names never become query text.
"""

import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TextIO

from hmmx.io.cells import FENCE, MARKDOWN_RULE
from hmmx.io.readers.database import Database
from hmmx.io.readers.layout import NO_SEPARATOR, SAMPLE_ROWS, Layout, Row, split_rows

_CHUNK = 1 << 20


@dataclass(frozen=True)
class Source:
    layout: Layout
    row: Callable[[int], tuple[str, list[str]]]  # the place and the cells of a row of the view
    is_text: bool = True
    is_skipped: str = "false"  # these three are conditions on a row, in SQL
    is_blank_line: str = "false"
    is_ragged: str = "false"


def text_source(database: Database, head: list[str], rest: TextIO, layout: Layout) -> Source:
    """`head` holds the lines that were read to choose the layout, and `rest` those that follow."""
    copy, above, separator = database.folder / "table", layout.lines_above_data, layout.separator
    has_quotes = _copy_text("#\n" * above + "".join(head[above:]), rest, copy, separator)
    width = len(layout.names)

    def row(index: int) -> tuple[str, list[str]]:
        with copy.open(encoding="utf-8") as lines:
            rows = (row for row in split_rows(lines, separator) if row.cells or width == 1)
            line, cells = next(islice(rows, above + index, None))
        return f"line {line}", cells

    # One column to spare catches a row that is too long. DuckDB skips blank lines, unless there
    # is only one column.
    is_single = separator == NO_SEPARATOR
    n_columns = 1 if is_single else max([width, *(len(row.cells) for row in layout.rows)]) + 1
    cells = [f"c{n}" for n in range(n_columns)]
    database.connection.read_csv(
        _literally(copy),
        columns=dict.fromkeys(cells, "VARCHAR"),
        auto_detect=False,
        header=False,
        sep=separator,
        quotechar='"',
        escapechar='"',
        na_values="" if is_single else "\n",  # so NULL is no cell at all, and '' an empty one
        allow_quoted_nulls=False,
        null_padding=not is_single,
        strict_mode=has_quotes,  # otherwise `is_ragged` finds every fault, and words it better
        skiprows=above,
        parallel=not has_quotes,
        buffer_size=4 * _CHUNK,
    ).create_view("source")
    is_fence, joined = f"c0 ^@ '{FENCE}'", f"concat({', '.join(cells)})"
    if is_single:
        return Source(
            layout,
            row,
            is_skipped=f"{is_fence} OR (c0 < '<' AND c0 <> '' AND trim(c0, ',; ') = '')",
            is_blank_line="coalesce(c0 ^@ ' ' AND trim(c0) = '', true)",
        )
    is_rule = f"regexp_full_match({joined}, '{MARKDOWN_RULE}')" if separator == "|" else "false"
    return Source(
        layout,
        row,
        is_skipped=f"{is_fence} OR {is_rule} OR (c0 < '!' AND trim({joined}, ' \t') = '')",
        is_ragged=f"c{width - 1} IS NULL OR concat({', '.join(cells[width:])}) <> ''",
    )


def parquet_source(database: Database, path: Path, stream: BinaryIO) -> Source:
    if path.suffix != ".parquet" or not path.is_file():  # DuckDB needs to seek
        path = database.folder / "table"
        with path.open("wb") as copy:
            shutil.copyfileobj(stream, copy, _CHUNK)
    table = database.connection.read_parquet(_literally(path.resolve()), hive_partitioning=False)
    names = table.columns
    table.project(", ".join(f"#{n + 1} AS c{n}" for n in range(len(names)))).create_view("source")

    def read_rows(first: int, count: int) -> list[Row]:
        query = f"SELECT coalesce(COLUMNS(*)::VARCHAR, '') FROM source LIMIT {count} OFFSET {first}"
        rows = database.execute(query).fetchall()
        return [Row(first + n + 1, list(cells)) for n, cells in enumerate(rows)]

    layout = Layout(NO_SEPARATOR, Row(0, names), read_rows(0, SAMPLE_ROWS))
    return Source(
        layout, lambda index: (f"row {index + 1}", read_rows(index, 1)[0].cells), is_text=False
    )


def _copy_text(head: str, rest: TextIO, path: Path, separator: str) -> bool:
    """Save the data rows as plain UTF-8, and tell whether they hold any quotation mark."""
    has_quotes = False
    chunk = head + rest.read(_CHUNK) + rest.readline()
    with path.open("w", encoding="utf-8", newline="") as copy:
        while chunk:
            if separator == " ":
                chunk = re.sub(r"(?m)^ +| +(?= |$)", "", chunk)
            has_quotes |= '"' in chunk
            copy.write(chunk)
            chunk = rest.read(_CHUNK) + rest.readline()
        if has_quotes and separator == NO_SEPARATOR:
            # DuckDB drops the rest of a file after a quote left open. This row, which is skipped,
            # closes it wrongly, and so makes that an error.
            copy.write('\n","\n')
    return has_quotes


def _literally(path: Path) -> str:
    """DuckDB reads a file name as a pattern."""
    return re.sub(r"[*?[]", r"[\g<0>]", str(path))
