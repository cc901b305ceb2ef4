"""Telling what kind of data a file holds, and passing it to the reader for that kind."""

import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import TextIO

from hmmx.errors import HMMError
from hmmx.io.cells import is_figure, is_missing
from hmmx.io.readers.fasta import read_fasta
from hmmx.io.readers.layout import NO_SEPARATOR, NUMBER, SAMPLE_ROWS, DoubtfulHeaderError, Layout
from hmmx.io.readers.lines import filled_lines, line_splitter, read_lines
from hmmx.io.readers.records import Records, Request
from hmmx.io.readers.tables import find_layout, read_parquet, read_text_table
from hmmx.io.streams import PathLike, about, open_bytes

_LONGEST_ROW = 100_000  # characters; the csv module stops a little past this
_FASTA = re.compile(rb"(\s*#.*\n)*\s*>")
_FASTA_SUFFIXES = {".fa", ".fasta", ".fna", ".faa"}
_TABLE_SUFFIXES = {".csv", ".tsv", ".tab"}


def read_records(path: PathLike, request: Request) -> Iterator[Records]:
    """The sequences of one file, in batches."""
    path = Path(path)
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    name = "stdin" if str(path) == "-" else re.sub(r"(\.\w+)?(\.(gz|bz2|xz|zst))?$", "", path.name)
    with open_bytes(path) as stream, about(path):
        opening = stream.peek()
        if opening.startswith(b"PAR1"):
            yield from read_parquet(path, stream, name, request)
        elif opening.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise HMMError("it is a workbook or a zip archive. Save the table as CSV.")
        elif b"\0" in opening:
            raise HMMError("it is not UTF-8 text. Save it as UTF-8.")
        elif suffixes & _FASTA_SUFFIXES or (
            _FASTA.match(opening) and not _starts_with_symbol(request)
        ):
            if request.columns or request.by:
                raise HMMError("FASTA has no columns. Leave out --column and --by.")
            yield from read_fasta(stream, request)
        else:
            text = io.TextIOWrapper(stream, encoding="utf-8")
            yield from _read_text(text, name, request, bool(suffixes & _TABLE_SUFFIXES))


def _starts_with_symbol(request: Request) -> bool:
    return request.lines or bool(request.is_symbol and request.is_symbol(">"))


def _read_text(
    text: TextIO, name: str, request: Request, is_named_table: bool
) -> Iterator[Records]:
    head: list[str] = []
    for line in text:
        head.append(line)
        if len(head) == SAMPLE_ROWS or len(line) > _LONGEST_ROW:
            break
    separators = "\t;,|" if is_named_table else "\t;,| "
    if request.lines:
        layout = None
    elif request.columns or request.by or request.n_columns > 1:
        layout = find_layout(head, request, separators)
    elif _are_sequences(head, request):
        layout = None
    elif is_named_table:
        layout = find_layout(head, request, separators)
    else:
        layout = _layout_if_table(head, request, separators)
    if layout:
        yield from read_text_table(head, text, layout, name, request)
    else:
        yield from read_lines(chain(head, text), text, request)


def _are_sequences(head: list[str], request: Request) -> bool:
    """Whether the text is plainly no table: one row of numbers, or rows of the model's words."""
    lines = [text for _, text in filled_lines(head, request)]
    rows = list(map(line_splitter(request), lines))
    steps = {step for row in rows for step in set(row) if not is_missing(step)}
    if not steps or 2 * sum(len(row) > 1 for row in rows) <= len(rows):
        return False
    if not request.symbolic:
        return len(rows) == 1 and len(rows[0]) > 2 and all(map(NUMBER.fullmatch, steps))
    is_symbol = request.is_symbol
    # A column may count in symbols, and a header may be spelt in them.
    could_be_table = len(rows) > 1 and (any(map(is_figure, steps)) or isinstance(rows[0], str))
    return is_symbol is not None and not could_be_table and all(map(is_symbol, steps))


def _layout_if_table(head: list[str], request: Request, separators: str) -> Layout | None:
    """The layout of text of no known kind, unless it looks like one sequence a line."""
    if not head or len(head[-1]) > _LONGEST_ROW:
        return None
    try:
        layout = find_layout(head, request, separators)
    except DoubtfulHeaderError:
        return None

    cells = [cell for row in layout.rows for cell in row.cells if not is_missing(cell)]
    split, is_step = line_splitter(request), _step_test(request, cells)

    def is_sequence(line: str) -> bool:
        steps = split(line)
        if isinstance(steps, str) and not request.is_symbol:
            return False  # with no model, any header could be spelt out in letters
        present = (step for step in steps if not is_missing(step))
        return not (is_step(line) or is_missing(line)) and all(map(is_step, present))

    if layout.separator == NO_SEPARATOR:
        # Nobody means many sequences that are each one step long.
        is_table = 2 * sum(map(is_step, cells)) > len(cells)
        is_table &= not any(is_sequence(line.strip()) for _, line in filled_lines(head, request))
    elif layout.header:
        is_table = not any(map(is_step, layout.header.cells)) or any(map(is_figure, cells))
        if request.is_symbol and layout.separator == " ":  # or is it a title, above sequences?
            is_table &= any(is_figure(cell) or not is_step(cell) for cell in cells)
    else:
        # 1900,13 on many lines is more likely a table, or decimal commas: the reader will ask.
        is_tall = len(layout.rows) > len(layout.names)
        is_even = len({max(len(row.cells), 2) for row in layout.rows}) == 1
        are_symbols = request.symbolic and all(map(is_step, cells))
        is_table = is_tall and is_even and layout.separator != " " and not are_symbols
    return layout if is_table else None


def _step_test(request: Request, cells: list[str]) -> Callable[[str], bool]:
    """Whether a text is one observation. With no model to ask, sun, 12 and a recurring UP are,
    while HTTH and acgt are sequences: they spell many words with few letters."""
    if request.is_symbol:
        return request.is_symbol
    if not request.symbolic:
        return lambda text: NUMBER.fullmatch(text) is not None
    counts, letters = Counter(cells), set("".join(cells))
    are_few, are_bases = len(counts) <= len(letters), letters <= set("acgtunACGTUN")

    def is_step(text: str) -> bool:
        is_word = text.isalpha() and not text.isupper() and not are_bases
        is_short = len(text) <= (2 if text.isdecimal() else 1)
        return is_word or is_short or (are_few and counts[text] > 1)

    return is_step
