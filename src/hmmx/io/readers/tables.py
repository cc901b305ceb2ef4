"""Text tables and Parquet files: from blocks of cells to batches of sequences."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from difflib import get_close_matches
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hmmx.arrays import Floats, Integers
from hmmx.data import arrow
from hmmx.data.dates import COMPACT_DATE, date_readings
from hmmx.data.names import fold
from hmmx.data.sequences import StepError
from hmmx.data.times import find_backward_step
from hmmx.errors import HMMError
from hmmx.io.readers import grouping
from hmmx.io.readers.blocks import Block, TextBlocks, parquet_blocks, parquet_layout
from hmmx.io.readers.columns import Choice, choose_columns
from hmmx.io.readers.layout import Layout
from hmmx.io.readers.notes import Notes
from hmmx.io.readers.records import Coded, Records, Request
from hmmx.io.readers.rows import Rows
from hmmx.io.readers.spelling import NewSymbols
from hmmx.io.readers.text import NO_SEPARATOR, Row, Text
from hmmx.io.streams import fraction_read

_MOST_COMPARED = 1_000


def read_text_table(
    text: Text, layout: Layout, name: str, request: Request, notes: Notes
) -> Iterator[Records]:
    table = _Table(layout, request, notes, is_text=True)
    is_single, header = layout.separator == NO_SEPARATOR, layout.header
    if is_single and not request.empty_rows and _is_double_spaced(text, layout):
        raise HMMError(
            "every other line is blank, and in one column a blank line is a missing step. "
            "Pass --empty-rows skip or --empty-rows missing."
        )
    is_guess = is_single and table.choice.symbolic and not (table.choice.is_told or request.header)
    if is_guess and header:
        _check_header_of_symbols(header, layout.rows, request)
    blocks = TextBlocks(text, layout, request, bool(table.choice.symbolic), notes)
    for records in table.read(blocks, name):
        [column, *_] = records.columns.values()
        if is_guess and header and not request.symbols and isinstance(column, Coded):
            _check_header_is_no_symbol(header, column)
        yield replace(records, fraction_read=records.fraction_read or fraction_read(text.stream))


def read_parquet(
    path: Path, stream: BinaryIO, name: str, request: Request, notes: Notes
) -> Iterator[Records]:
    from pyarrow.parquet import ParquetFile

    with ExitStack() as stack:
        source: BinaryIO
        if path.suffix == ".parquet" and path.is_file():
            source = stack.enter_context(path.open("rb"))
        else:  # Parquet is read from its end, which a pipe or a compressed file does not allow.
            source = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, source)
        try:
            file = ParquetFile(source)
            table = _Table(parquet_layout(file), request, notes, is_text=False)
            yield from table.read(parquet_blocks(file, table.rows.columns), name)
        except (pa.ArrowException, OSError) as error:
            if isinstance(error, MemoryError) or getattr(error, "errno", None):
                raise
            raise HMMError(f"it cannot be read as Parquet: {str(error).splitlines()[0]}") from None


class _Table:
    def __init__(self, layout: Layout, request: Request, notes: Notes, is_text: bool) -> None:
        if request.order == "reverse":  # The last row must be in hand before the first step.
            request = replace(request, in_pieces=False)
        self._layout, self._request = layout, request
        self.choice: Choice = choose_columns(layout, request)
        self.rows = Rows(layout, self.choice, request, notes, is_text)
        self._levels = {
            n: NewSymbols(request.case, request.missing) for n in self.choice.covariates
        }
        if not self.choice.is_told and (layout.header or len(layout.names) > 1):
            quoted = repr if layout.header else str
            notes.chosen_columns = [quoted(layout.names[n]) for n in self.choice.observed]

    def read(self, blocks: Iterable[Block], name: str) -> Iterator[Records]:
        """`name` is what to call the sequence of a table that has only one."""
        batches = (self.rows.convert(block) for block in blocks if len(block.lines))
        if (by := self.choice.by) is None:
            groups = grouping.one_sequence(batches, name, self._request)
        else:
            groups = grouping.by_id(batches, f"label{by}", self._request, self.rows.unit)
        return map(self._records, groups)

    def _records(self, group: grouping.Group) -> Records:
        choice, request, rows = self.choice, self._request, group.rows
        offsets = np.cumulative_sum(group.lengths, include_initial=True)
        if request.order == "reverse":
            mirrors = np.repeat(offsets[:-1] + offsets[1:] - 1, group.lengths)
            rows = rows.take(arrow.from_numpy(mirrors - np.arange(len(rows))))
        fields = {name: rows[name].chunk(0) for name in rows.column_names}
        lines, unit = arrow.to_numpy(fields["line"]), self.rows.unit
        if request.order != "file":
            self._check_times(
                {self._title(n): fields[f"label{n}"] for n in choice.times}, offsets, lines
            )

        is_shuffled = request.keep and (choice.by is not None or request.order == "reverse")
        places = choice.coordinates if request.keep else None
        return Records(
            names=group.names,
            lengths=group.lengths,
            columns={self._title(n): _observations(fields[f"value{n}"]) for n in choice.observed},
            locate=lambda step: f"{unit} {lines[step]}",
            kind="table",
            has_header=self._layout.header is not None
            and all(self._title(n) == self._layout.names[n] for n in choice.observed),
            covariates={
                self._title(n): self._covariate(n, fields[f"value{n}"], lines)
                for n in choice.covariates
            },
            kept={self._title(n): _texts(fields[f"label{n}"]) for n in choice.kept if request.keep},
            coordinates=places and places.mapped(self._title),
            by=self._title(choice.by) if request.keep and choice.by is not None else None,
            file_order=lines.argsort(kind="stable") if is_shuffled else None,
            unfinished=group.unfinished,
            fraction_read=group.fraction_read,
        )

    def _title(self, column: int) -> str:
        layout = self._layout
        name = layout.names[column]
        is_named = layout.header or column < len(layout.standard_names)
        return (
            name if is_named and name and layout.names.count(name) == 1 else f"column{column + 1}"
        )

    def _check_times(
        self, times: dict[str, arrow.Array], offsets: Integers, lines: Integers
    ) -> None:
        if not (found := find_backward_step(times, offsets)):
            return
        earlier = times[found.column][found.step].as_py()
        remedy = "Pass --order reverse if the newest row comes first, or"
        if self._request.order == "reverse":
            remedy = "That is with --order reverse. Sort the rows by time, or pass"
        remedy += " --order file to take the rows as they stand."
        if self.choice.by is None:
            remedy += " If the table holds several sequences, name their ids with --by."
        place = f"{self.rows.unit} {lines[found.step]}"
        raise HMMError(f"{place}: {found.column!r} runs backwards, to {earlier!r}. {remedy}")

    def _covariate(self, column: int, values: arrow.Array, lines: Integers) -> NDArray[Any]:
        """Floats with NaN, dates with NaT, or text with None, for what is missing."""
        if values.type == pa.float64():
            return arrow.to_numpy(values)
        if not (readings := self._date_readings(column, values)):
            try:
                levels = self._levels[column].respell(_coded(values))
            except StepError as error:
                raise HMMError(f"{self.rows.unit} {lines[error.index]}: {error.worded()}") from None
            return np.array(levels.texts, object)[levels.codes]
        dates = readings[0]
        markers = [text for text in values.unique().to_pylist() if self._request.is_missing(text)]
        is_missing = arrow.is_among(values, markers)
        is_unread = np.isnat(dates) & ~is_missing
        for other in readings[1:]:
            is_unread |= (other != dates) & ~is_missing
        if is_unread.any():
            index = is_unread.argmax()
            raise HMMError(
                f"{self.rows.unit} {lines[index]}, column {self._title(column)!r}: "
                f"{values[index].as_py()!r} is not a date that can be read in only one way. "
                "Write dates as 2024-03-08."
            )
        return dates

    def _date_readings(self, column: int, texts: arrow.Array) -> list[NDArray[np.datetime64]]:
        if column in self.choice.factors:
            return []
        if all(map(COMPACT_DATE.fullmatch, self._layout.sample(column))):
            texts = pc.replace_substring_regex(texts, r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
        return date_readings(texts)


def _observations(values: arrow.Array) -> Floats | Coded:
    return arrow.to_numpy(values) if values.type == pa.float64() else _coded(values)


def _coded(texts: arrow.Array) -> Coded:
    coded = texts.dictionary_encode()
    return Coded(arrow.to_numpy(coded.indices), coded.dictionary.to_pylist())


def _texts(texts: arrow.Array) -> NDArray[Any]:
    codes, distinct = _coded(texts)
    return np.array(distinct, object)[codes]


def _is_double_spaced(text: Text, layout: Layout) -> bool:
    lines, n_blank = [row.line for row in layout.rows], sum(line.isspace() for _, line in text.head)
    are_apart = len(lines) > 3 and all(b - a == 2 for a, b in pairwise(lines))
    return are_apart and 2 * n_blank >= len(text.head) - 2


def _check_header_of_symbols(header: Row, rows: list[Row], request: Request) -> None:
    """In one column of symbols, a mistyped first step must not pass for the header, nor a header
    under a title for a step."""
    name = header.cells[0]
    symbols = {fold(symbol): symbol for symbol in request.symbols[:_MOST_COMPARED]}
    if nearest := get_close_matches(fold(name), symbols, n=1, cutoff=0.75):
        raise HMMError(
            f"line {header.line}: {name!r} could be the header, or a slip for "
            f"{symbols[nearest[0]]!r}. Correct it, or pass --header."
        )
    if symbols:
        return
    counts = Counter(fold(row.cells[0]) for row in rows)
    lone = [row for row in rows if counts[fold(row.cells[0])] == 1]
    if len(rows) > 3 and lone == rows:
        raise HMMError(
            "no line is like another, so each could be a symbol or a whole sequence. "
            "Pass --lines for sequences; for symbols, --header or --no-header."
        )
    if lone[:1] == rows[:1] and ((len(rows) > 5 and len(lone) == 1) or " " in name):
        raise HMMError(
            f"line {rows[0].line}: {rows[0].cells[0]!r} could be the header, or a rare symbol. "
            f"Pass {request.skip.option_with(1, header.line)} if it is the header, or --header "
            f"if {name!r} is."
        )


def _check_header_is_no_symbol(header: Row, column: Coded) -> None:
    """A rare first symbol passes for the header, unless the whole column is searched for it."""
    name = header.cells[0]
    if fold(name) in map(fold, filter(None, column.texts)):
        raise HMMError(
            f"line {header.line}: {name!r} could be the header, but it is also a symbol further "
            "down. Pass --header or --no-header."
        )
