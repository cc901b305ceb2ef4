"""A text file as numbered lines, and its lines as rows of cells."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Literal, NamedTuple, TextIO, TypeAlias

from hmmx.errors import HMMError
from hmmx.io.readers.options import SkippedLines

NO_SEPARATOR = "\x1f"  # stands in for a separator in a table of one column
SAMPLE_ROWS = 200
LONGEST_ROW = 100_000  # characters; the csv module stops a little past this
CHUNK = 1 << 19  # characters

Line: TypeAlias = tuple[int, str]


class Row(NamedTuple):
    line: int  # the one on which the row begins
    cells: list[str]


class Text:
    """The lines of a stream, less any that are skipped. The first few can be seen in advance."""

    def __init__(self, stream: TextIO, skipped: SkippedLines) -> None:
        self.stream, self.skipped = stream, skipped
        self.head: list[Line] = []
        self._n_read = n_filled = 0
        for number, line in self.unread_lines():
            self.head.append((number, line))
            n_filled += not line.isspace()
            if n_filled == SAMPLE_ROWS or len(line) > LONGEST_ROW:
                break

    def lines(self) -> Iterator[Line]:
        return chain(self.head, self.unread_lines())

    def unread_lines(self) -> Iterator[Line]:
        is_whole = not self.skipped.ranges
        for line in self.stream:
            self._n_read += 1
            if is_whole or self._n_read not in self.skipped:
                yield self._n_read, line

    def read_chunk(self) -> tuple[range, str]:
        """The next whole lines, skipped or not, with their numbers. No text means the end."""
        chunk = self.stream.read(CHUNK) + self.stream.readline()
        chunk += "\n" if chunk and chunk[-1] != "\n" else ""
        first = self._n_read + 1
        self._n_read += chunk.count("\n")
        return range(first, self._n_read + 1), chunk


def split_rows(
    lines: Iterable[Line], separator: str, quotes: bool | None = True, width: int = 0
) -> Iterator[Row]:
    """Every row, with its cells trimmed. A space as separator means any run of them.

    A stray quotation mark can join whole rows into one cell. If `quotes` is None, and the lines
    of a row each have `width` cells by themselves, only the user can say what was meant.
    """
    taken: list[Line] = []

    def texts() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line[1].strip(" \n") + "\n" if separator == " " else line[1]

    quoting: Literal[0, 3] = csv.QUOTE_NONE if quotes is False else csv.QUOTE_MINIMAL
    try:
        for cells in csv.reader(
            texts(), delimiter=separator, skipinitialspace=True, quoting=quoting
        ):
            if len(taken) > 1 and quotes is None:
                _check_joined_lines(taken, separator, width)
            yield Row(taken[0][0], [cell.strip() for cell in cells])
            taken.clear()
    except csv.Error:
        raise HMMError(
            f"line {taken[0][0]} has a cell too long for a table. Pass --no-quotes if a quotation "
            "mark there is only text, or --lines if each line is a sequence."
        ) from None


def _check_joined_lines(lines: list[Line], separator: str, width: int) -> None:
    first, *others = (
        bool(text.strip()) and text.count(separator) >= width - 1 for _, text in lines
    )
    if first and any(others):
        raise HMMError(
            f"line {lines[0][0]} opens a quotation mark that takes in whole rows, down to line "
            f"{lines[-1][0]}. Pass --no-quotes if the mark is only text, or --quotes if those "
            "lines are one row."
        )
