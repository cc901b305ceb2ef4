"""A small table as it was typed, such as a student's trellis."""

import re

from hmmx.errors import HMMError
from hmmx.io.cells import is_figure
from hmmx.io.readers.layout import choose_separator, filled_rows
from hmmx.io.readers.text import Row
from hmmx.io.streams import PathLike, about, open_text
from hmmx.limits import MAX_CHECK_TABLE_CHARACTERS


def read_cells(path: PathLike) -> list[Row]:
    """The rows of a small table with their line numbers, without titles or empty rows.
    Digits stay as typed, except that a decimal comma becomes a point."""
    with open_text(path) as text, about(path):
        lines = list(enumerate(text.readlines(MAX_CHECK_TABLE_CHARACTERS), 1))
        if text.read(1):
            raise HMMError(f"it is longer than {MAX_CHECK_TABLE_CHARACTERS:,} characters.")
        spaced = any(re.search(r"\d,\d+ +\d+,\d", line) for _, line in lines)
        separator = choose_separator(lines, "\t;| " if spaced else "\t;|, ", one_column=False)
        rows = filled_rows(lines, separator)
    is_wide = any(any(row.cells[1:]) for row in rows)
    while is_wide and not any(rows[0].cells[1:]) and not _states_a_value(rows[0].cells[0]):
        del rows[0]
    return [
        Row(line, [cell.replace(",", ".") if is_figure(cell) else cell for cell in cells])
        for line, cells in rows
    ]


def _states_a_value(text: str) -> bool:
    """Whether this is a number, or an answer such as `P(O) = 0.9`, and so no title."""
    return is_figure(text.rpartition("=")[2].strip())
