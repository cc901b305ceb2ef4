"""Writing result tables, a block of rows at a time and with no Python statement for each row."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from itertools import repeat
from typing import Any, Literal, TextIO, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from hmmx.errors import HMMError
from hmmx.io.readers.records import Coded

Format: TypeAlias = Literal["table", "csv", "tsv", "json", "bed"]
Column: TypeAlias = NDArray[Any] | list[str] | Coded
Block: TypeAlias = Mapping[str, Column]

_CELLS_AT_ONCE = 100_000
_ROWS_ALIGNED_TOGETHER = 1_000
_FORMULA = re.compile(r"\s*(?:[=@]|[-+](?![\d.,]*(?:[eE][-+]?\d+)?$))")


def write_table(stream: TextIO, blocks: Iterable[Block], format: Format) -> None:
    """Write blocks that all have the same columns as one table."""
    writer = _Writer(stream, format)
    try:
        for block in blocks:
            writer.write(block)
    finally:
        writer.close()


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)[1:-1]


def _spreadsheet_text(text: str) -> str:
    """A spreadsheet would run `=1+1`; an apostrophe in front keeps it text."""
    text = "'" + text if _FORMULA.match(text) else text
    return '"' + text.replace('"', '""') + '"' if re.search('[",;\t\r\n]', text) else text


# For each format: a test that a whole column, joined with NULs, may need escapes; and the escape.
_SPREADSHEET = (re.compile(r'[",;\t\r\n]|\0\s*[-+=@]'), _spreadsheet_text)
_ESCAPES: dict[Format, tuple[re.Pattern[str], Callable[[str], str]]] = {
    "csv": _SPREADSHEET,
    "tsv": _SPREADSHEET,
    "json": (re.compile(r'["\\\x01-\x1f]'), lambda text: json.dumps(text)[1:-1]),
    "bed": (re.compile(r"\s"), lambda text: re.sub(r"\s", "_", text)),
    "table": (re.compile(r"[\x01-\x1f\x7f-\x9f]"), _printable),
}


class _Writer:
    def __init__(self, stream: TextIO, format: Format) -> None:
        self._stream, self._format = stream, format
        self._names: list[str] = []
        self._widths: list[int] = []
        self._held: list[list[str]] = []
        self._is_text: list[bool] = []
        self._is_open = self._has_rows = False

    def write(self, block: Block) -> None:
        self._names = self._names or list(block)
        if list(block) != self._names:
            raise HMMError(
                f"one input gives the columns {self._names} and another {list(block)}. "
                "Run the command on each separately."
            )
        columns = [self._escaped(column) for column in block.values()]
        names = self._texts(list(block))
        self._is_text = [_is_text(column) for column in block.values()]
        n_rows = len(columns[0].codes if isinstance(columns[0], Coded) else columns[0])
        step = max(_CELLS_AT_ONCE // len(columns), 1)
        for start in range(0, max(n_rows, 1), step):
            cells = [self._cells(column, slice(start, start + step)) for column in columns]
            if not self._is_open and self._format not in ("json", "bed"):
                cells = [[name, *column] for name, column in zip(names, cells, strict=True)]
            if self._format == "json":
                self._write_objects(cells, names)
            elif self._format == "table":
                self._hold(cells)
            else:
                self._stream.write(_join(cells, "," if self._format == "csv" else "\t"))
            self._is_open = True

    def close(self) -> None:
        self._release()
        if self._format == "json" and self._is_open:
            self._stream.write("\n]\n" if self._has_rows else "[]\n")

    def _texts(self, texts: list[str]) -> list[str]:
        needs_escape, escape = _ESCAPES[self._format]
        joined = "\0" + "\0".join(texts)
        is_plain = not needs_escape.search(joined) and joined.count("\0") == len(texts)
        return texts if is_plain else list(map(escape, texts))

    def _escaped(self, column: Column) -> Column:
        """Escape each distinct text once."""
        if not isinstance(column, Coded):
            return column
        texts = self._texts([text or "" for text in column.texts])
        return Coded(column.codes, np.array(texts, dtype=object))  # type: ignore[arg-type]

    def _cells(self, column: Column, rows: slice) -> list[str]:
        if isinstance(column, Coded):
            return list(np.take(column.texts, column.codes[rows]).tolist())  # type: ignore[arg-type]
        part = column[rows]
        if isinstance(part, list) or _is_text(part):
            return self._texts(part if isinstance(part, list) else list(map(str, part.tolist())))
        if self._format == "table" and part.dtype.kind == "f":
            return list(map("{:.10g}".format, part.tolist()))
        # msgspec prints the shortest exact digits many times as fast as `repr`.
        text = msgspec.json.encode(part.tolist())[1:-1].decode() + "," * bool(len(part))
        if self._format == "json":  # which has only null for NaN and infinity
            return text.split(",")[:-1]
        cells = text.replace(".0,", ",").replace("null", "").split(",")[:-1]
        for index in np.flatnonzero(np.isinf(part)):
            cells[index] = str(part[index])
        return cells

    def _hold(self, cells: list[list[str]]) -> None:
        """Keep rows back until there are enough to judge the columns' widths by."""
        self._held = list(map(list.__add__, self._held, cells)) if self._held else cells
        if len(self._held[0]) >= _ROWS_ALIGNED_TOGETHER:
            self._release()

    def _release(self) -> None:
        cells, self._held = self._held, []
        if not cells:
            return
        widths = [max(map(len, column), default=0) for column in cells]
        if self._is_text[-1]:
            widths[-1] = 0
        self._widths = list(map(max, widths, self._widths or widths))
        aligned = [
            list(map(str.ljust if is_text else str.rjust, column, repeat(width)))
            for column, is_text, width in zip(cells, self._is_text, self._widths, strict=True)
        ]
        self._stream.write(_join(aligned, "  "))

    def _write_objects(self, cells: list[list[str]], names: list[str]) -> None:
        quotes = ['"' if is_text else "" for is_text in self._is_text]
        closers = [",\n  {", *(f"{quote}, " for quote in quotes[:-1])]
        gaps = [f'{a}"{name}": {b}' for a, name, b in zip(closers, names, quotes, strict=True)]
        if text := _interleave(cells, [*gaps, quotes[-1] + "}"]):
            self._stream.write(text if self._has_rows else "[" + text[1:])
            self._has_rows = True


def _is_text(column: Column) -> bool:
    return not isinstance(column, np.ndarray) or column.dtype.kind not in "iuf"


def _join(cells: list[list[str]], separator: str) -> str:
    return _interleave(cells, ["", *[separator] * (len(cells) - 1), "\n"])


def _interleave(cells: list[list[str]], gaps: list[str]) -> str:
    """Rows of text, from columns of cells and what goes before, between and after them."""
    row = [part for gap in gaps for part in (gap, "")][:-1]
    parts = row * len(cells[0])
    for position, column in enumerate(cells):
        parts[2 * position + 1 :: len(row)] = column
    return "".join(parts)
