"""Telling what kind of data a file holds, and passing it to the reader for that kind."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from hmmx.errors import HMMError
from hmmx.io.cells import NUMBER, is_figure, is_number_like
from hmmx.io.readers.fasta import read_fasta, read_fastq
from hmmx.io.readers.layout import DoubtfulHeaderError, Layout, find_layout
from hmmx.io.readers.lines import filled_lines, line_splitter, read_lines
from hmmx.io.readers.notes import Notes
from hmmx.io.readers.records import Records, Request
from hmmx.io.readers.text import LONGEST_ROW, NO_SEPARATOR, Text
from hmmx.io.streams import PathLike, about, open_bytes

_FASTA = re.compile(rb"(\s*[#;].*\n)*\s*>")
_FASTQ = re.compile(rb"@.*\n[A-Za-z.*-]*\r?(\n\+|\Z)")
_FASTA_SUFFIXES = {".fa", ".fasta", ".fna", ".faa"}
_FASTQ_SUFFIXES = {".fq", ".fastq"}
_TABLE_SUFFIXES = {".csv", ".tsv", ".tab"}
_BED_SUFFIXES = {".bed", ".bedgraph", ".bdg", ".bg"}
_BED_PREAMBLE = re.compile(r"(track|browser)\s")
_BED_NAMES = ("chrom", "start", "end", "name", "score", "strand")


def read_records(path: PathLike, request: Request, notes: Notes) -> Iterator[Records]:
    """The sequences of one file, in batches."""
    path = Path(path)
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    name = "stdin" if str(path) == "-" else re.sub(r"(\.\w+)?(\.(gz|bz2|xz|zst))?$", "", path.name)
    with open_bytes(path) as stream, about(path):
        opening = stream.peek()

        def is_kind(its_suffixes: set[str], its_opening: re.Pattern[bytes], mark: str) -> bool:
            is_data = request.lines or bool(request.is_symbol and request.is_symbol(mark))
            is_table = suffixes & _TABLE_SUFFIXES and b"\n" + mark.encode() not in opening
            looks_so = its_opening.match(opening) and not (is_data or is_table)
            return bool(suffixes & its_suffixes or looks_so)

        if opening.startswith(b"PAR1"):
            from hmmx.io.readers.tables import read_parquet

            yield from read_parquet(path, stream, name, request, notes)
        elif opening.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise HMMError("it is a workbook or a zip archive. Save the table as CSV.")
        elif b"\0" in opening:
            raise HMMError("it is not UTF-8 text. Save it as UTF-8.")
        elif is_kind(_FASTQ_SUFFIXES, _FASTQ, "@"):
            _refuse_table_options(request, "FASTQ")
            yield from read_fastq(stream, request)
        elif is_kind(_FASTA_SUFFIXES, _FASTA, ">"):
            _refuse_table_options(request, "FASTA")
            yield from read_fasta(io.TextIOWrapper(stream, encoding="utf-8"), request)
        else:
            text = Text(io.TextIOWrapper(stream, encoding="utf-8"), request.skip)
            yield from _read_text(text, name, request, suffixes, notes)


def _refuse_table_options(request: Request, kind: str) -> None:
    given = {"--column": request.columns or request.covariates, "--by": request.by}
    given |= {"--order reverse": "yes" if request.order == "reverse" else None}
    for option in filter(given.get, given):
        raise HMMError(f"{kind} has no columns or rows. Leave out {option}.")
    if request.skip.ranges and kind != "--lines":
        raise HMMError(f"{kind} is read whole. Leave out --skip.")


def _read_text(
    text: Text, name: str, request: Request, suffixes: set[str], notes: Notes
) -> Iterator[Records]:
    if request.symbolic is None and not request.columns:
        last_lines = " ".join(line[:1000] for _, line in text.head[len(text.head) // 2 :])
        has_numbers = any(map(is_number_like, re.split(r"[\s,;|]+", last_lines)))
        request = replace(request, symbolic=not has_numbers)
    if layout := _choose_layout(text, request, suffixes):
        from hmmx.io.readers.tables import read_text_table

        yield from read_text_table(text, layout, name, request, notes)
    else:
        if request.lines:
            _refuse_table_options(request, "--lines")
        yield from read_lines(text, request, notes)


def _choose_layout(text: Text, request: Request, suffixes: set[str]) -> Layout | None:
    """The layout of a table, or None if each line is a sequence."""
    head = text.head
    if request.lines or not head:
        return None
    if suffixes & _BED_SUFFIXES or head[0][1].startswith("track type=bed"):
        layout = find_layout(
            [line for line in head if not _BED_PREAMBLE.match(line[1])], request, "\t "
        )
        names = (*_BED_NAMES[:3], "value") if len(layout.names) == 4 else _BED_NAMES
        return replace(layout, standard_names=names)

    is_named_table = bool(suffixes & _TABLE_SUFFIXES)
    separators = "\t;,|" if is_named_table else "\t;,| "
    table_options = (request.columns, request.covariates, request.by, request.order)
    if any(table_options) or request.header is not None or request.n_columns > 1:
        return find_layout(head, request, separators)
    lines = [line for _, line in filled_lines(head, request, Notes())]
    if _are_plainly_sequences(lines, request, is_named_table):
        return None
    if is_named_table:
        return find_layout(head, request, separators)
    if len(lines) < 2 or len(head[-1][1]) > LONGEST_ROW:
        return None
    return _layout_if_regular(text, lines, request, separators)


def _are_plainly_sequences(lines: list[str], request: Request, is_named_table: bool) -> bool:
    """Whether the text is one row of numbers, or rows of nothing but the model's symbols."""
    rows = list(map(line_splitter(request), lines))
    steps = {step for row in rows for step in set(row) if not request.is_missing(step)}
    if not steps or all(len(row) < 2 for row in rows):
        return False
    if not request.symbolic:
        return len(rows) == 1 and len(rows[0]) > 2 and all(map(NUMBER.fullmatch, steps))
    # In a table, a column may count in symbols, and a header may be spelt in them.
    could_be_table = len(rows) > 1 and (any(map(is_figure, steps)) or isinstance(rows[0], str))
    if request.is_symbol is None or (is_named_table and could_be_table):
        return False
    return all(map(request.is_symbol, steps))


def _layout_if_regular(
    text: Text, lines: list[str], request: Request, separators: str
) -> Layout | None:
    """Text of no known kind is a table if most of its lines have the same number of cells. Where
    those could as well be sequences, the user is asked, here or for the choice of columns."""
    widths = Counter(len(re.split(r"\s*[,;|]\s*|\s+", line.strip())) for line in lines)
    [(width, count)] = widths.most_common(1)
    is_regular = 2 * count > len(lines)
    try:
        layout = find_layout(text.head, request, separators)
    except DoubtfulHeaderError as error:
        if is_regular and not request.is_symbol:
            raise HMMError(f"{error} Pass --lines if each line is a sequence.") from None
        return None
    cells = [cell for row in layout.rows for cell in row.cells if not request.is_missing(cell)]

    if layout.separator == NO_SEPARATOR:
        is_step = request.is_symbol or (_is_character if request.symbolic else is_number_like)
        is_single = [is_step(cell) and bool(request.symbolic or " " not in cell) for cell in cells]
        if all(is_single) or (is_regular and width == 1 and 2 * sum(is_single) > len(cells)):
            return layout
        if request.is_symbol or not is_regular or not (request.symbolic or width > 1):
            return None
        if width > 1:
            raise HMMError(
                f"most of its lines have {width} cells, as a table's would, but not all. Pass "
                "--lines if each line is a sequence; or give each a cell for every column."
            )
        raise HMMError(
            f"a line such as {max(cells, key=len)!r:.60} could be one symbol, or a sequence of "
            "letters. Pass --lines if each line is a sequence; if each is a symbol, pass "
            "--header or --no-header."
        )
    if layout.header and any(map(is_figure, cells)):
        return layout
    if not is_regular and layout.separator == " ":
        return None
    if not request.symbolic:
        return layout if is_regular else None
    if request.is_symbol:  # A header may be a title, or a line of mistyped symbols.
        has_other_columns = 2 * sum(map(request.is_symbol, cells)) <= len(cells)
        return layout if has_other_columns else None
    return layout if is_regular else None


def _is_character(text: str) -> bool:
    return len(text) == 1
