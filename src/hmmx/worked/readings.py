"""The ways in which a user's own table of α, β or δ might be meant.

Its states may be rows or columns, labelled or not, and it may stop early. Labels settle what they
can; the checker takes whichever of the remaining readings agrees best with the working.
"""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, product, zip_longest
from typing import Any, TypeAlias

from hmmx.errors import HMMError, suggestion
from hmmx.io.cells import NameFinder, is_missing
from hmmx.worked.expressions import Node

Grid: TypeAlias = list[list[str]]

_NUMBER = re.compile(r"-?(\d{1,99}/[1-9]\d{0,99}|(\d{1,99}\.?|\d{0,99}\.\d{1,99})(e[-+]?\d{1,5})?)")
_TIMES_TEN = re.compile(r"[×x*·]10\^?")
_STEP = re.compile(r"\D*(\d{1,9})\D*")
_TOTAL = re.compile(r"(sum|total|p\s*\(.*\)|σ)", re.IGNORECASE)
_DECORATED = re.compile(r".*?[(\[_ ](.+?)[)\]]?")  # α(Sunny), alpha_Sunny, state 1
_MARKDOWN_RULE = re.compile(r":?-{3,}:?")
_LABEL_LINES = range(3)  # none, or the step, or the step and its observation


@dataclass(frozen=True)
class Reading:
    """The numbers of a table as typed, by their place in the trellis."""

    cells: dict[Node, str]
    layout: str


def readings(grid: Grid, states: Sequence[str], order: Sequence[int]) -> list[Reading]:
    """Every way to read a table, likeliest first. `order` is the steps as they are worked out."""
    grids = {"row": grid, "column": _transposed(grid)}
    grids = {line: _without_totals(each, states) for line, each in grids.items()}
    found = [
        (line, *split) for line, each in grids.items() for split in _split_by_name(each, states)
    ]
    # Names such as 1, 2, 3 could as well be steps, or values.
    if not found or all(map(_number, states)):
        found += [
            (line, *split) for line, each in grids.items() for split in _split_plain(each, states)
        ]
    possible = [
        Reading(cells, f"a {line} for each step")
        for line, labels, body in found
        if len(body) <= len(order)
        for steps in _steps(labels, len(body), order)
        if (cells := _cells(body, steps))
    ]
    if not possible:
        raise HMMError(_why_unreadable(grid, states, len(order)))
    return [each for n, each in enumerate(possible) if each not in possible[:n]]


def as_grid(table: Any) -> Grid:
    """Any accepted form of table, as rows of text of one length."""
    table = getattr(table, "probabilities", table)  # a Trellis
    if isinstance(table, str) and "\n" in table:
        raise HMMError("a string is taken for a file's path. Give the table as a list of rows.")
    if isinstance(table, str | os.PathLike):
        from hmmx.io.readers.tables import read_cells

        table = [cells for _, cells in read_cells(table)]
    elif hasattr(table, "itertuples"):  # a pandas frame, whose labels may repeat
        table = [["", *table.columns], *table.itertuples()]
    elif hasattr(table, "to_dict"):  # any other frame, or a series
        table = table.to_dict()
    if isinstance(table, Mapping):
        rows = _labelled_rows(list(table), list(table.values()))
    else:
        lines = _listed(table)
        rows = _labelled_rows(None, lines if any(map(_is_line, lines)) else [lines])
    rows = [["" if cell is None else str(cell).strip() for cell in row] for row in rows]
    if rule := next((row for row in rows if any(map(_MARKDOWN_RULE.fullmatch, row))), None):
        rows = [list(compress(row, rule)) for row in rows if row is not rule]
    if len(rows) > 1 and len(rows[0]) == len(rows[1]) - 1 and not any(map(_is_value, rows[0])):
        rows[0].insert(0, "")  # a header with nothing above the row labels, as R writes it
    return _transposed(_transposed(rows))  # which pads the short rows


def _labelled_rows(labels: list[Any] | None, lines: list[Any]) -> list[list[Any]]:
    if lines and all(isinstance(line, Mapping) for line in lines):
        header = list(dict.fromkeys(key for line in lines for key in line))
        lines = [header, *([line.get(key) for key in header] for line in lines)]
        labels = labels and ["", *labels]
    rows = [_listed(line) for line in lines]
    return [[label, *row] for label, row in zip(labels, rows, strict=True)] if labels else rows


def _is_line(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _listed(value: Any) -> list[Any]:
    return list(value) if _is_line(value) else [value]


def _transposed(grid: Grid) -> Grid:
    return [list(column) for column in zip_longest(*grid, fillvalue="")]


def _without_totals(grid: Grid, states: Sequence[str]) -> Grid:
    return [row for row in grid if row[0] in states or not _TOTAL.fullmatch(row[0])]


def _named_columns(header: list[str], states: Sequence[str]) -> dict[int, list[int]]:
    """For each state that the header names, the columns that name it."""
    finder, columns = NameFinder(states), dict[int, list[int]]()
    for column, cell in enumerate(header):
        inner = _DECORATED.fullmatch(cell)
        if len(meant := finder.matches(cell) or finder.matches(inner[1] if inner else "")) == 1:
            columns.setdefault(meant[0], []).append(column)
    return columns


def _split_by_name(grid: Grid, states: Sequence[str]) -> Iterator[tuple[Grid, Grid]]:
    """The columns of labels, and the rows of values, under a header that names every state."""
    for top, header in enumerate(grid[: len(_LABEL_LINES)], 1):
        named = _named_columns(header, states)
        if len(named) == len(states) and all(len(each) == 1 for each in named.values()):
            used = [named[state][0] for state in range(len(states))]
            labels = [each for n, each in enumerate(_transposed(grid[top:])) if n not in used]
            yield labels, [[row[column] for column in used] for row in grid[top:]]


def _split_plain(grid: Grid, states: Sequence[str]) -> Iterator[tuple[Grid, Grid]]:
    """The same, for a table whose last columns are the states in the model's order."""
    left = len(grid[0]) - len(states) if grid else -1
    for top in _LABEL_LINES if left in _LABEL_LINES else ():
        labels = _transposed([row[:left] for row in grid[top:]])
        if all(map(_are_labels, [*grid[:top], *labels])):
            for header in grid[:top]:
                _refuse_half_named(header[left:], states)
            yield labels, [row[left:] for row in grid[top:]]


def _refuse_half_named(header: list[str], states: Sequence[str]) -> None:
    """With one name misspelt, taking the columns in the model's order could swap two states."""
    named = {column for each in _named_columns(header, states).values() for column in each}
    strange = [cell for column, cell in enumerate(header) if column not in named]
    if named and strange and not any(map(_number, states)):
        raise HMMError(
            f"The table's label {strange[0]!r} is no state. {suggestion(strange[0], states)}"
        )


def _are_labels(line: list[str]) -> bool:
    has_words = any(not _is_blank(cell) and not _number(cell) for cell in line)
    return not any(map(_is_value, line)) and (has_words or bool(_counted(list(filter(None, line)))))


def _counted(labels: list[str]) -> list[int]:
    """The numbers in labels such as t=1, t=2, if they count up or down by one; otherwise none."""
    found = [_STEP.fullmatch(unicodedata.normalize("NFKC", label)) for label in labels]
    numbers = [int(each[1]) for each in found if each]
    rising = list(range(min(numbers, default=0), min(numbers, default=0) + len(labels)))
    return numbers if numbers in (rising, rising[::-1]) else []


def _steps(labels: Grid, count: int, order: Sequence[int]) -> Iterator[Sequence[int]]:
    """The steps that `count` rows could stand for: as labelled, or else the first worked out."""
    for numbers, offset in product(filter(None, map(_counted, labels)), (0, 1)):
        steps = [number + offset for number in numbers]
        if set(steps) <= set(order) and (not offset or 0 in numbers):
            yield steps
    yield sorted(order[:count])
    yield order[:count]


def _cells(body: Grid, steps: Sequence[int]) -> dict[Node, str]:
    """The filled cells; none, if any of them is not a number."""
    cells = {
        Node(step, state): _number(cell)
        for step, row in zip(steps, body, strict=True)
        for state, cell in enumerate(row)
        if not _is_blank(cell)
    }
    return cells if all(cells.values()) else {}


def _number(cell: str) -> str:
    """The cell in a spelling that `Fraction` reads, or "" if it is not a number."""
    plain = re.sub(r"[\s≈~…]", "", cell).lower()
    plain = unicodedata.normalize("NFKC", plain).replace("−", "-").replace(",", ".")
    plain = _TIMES_TEN.sub("e", plain)
    return plain if _NUMBER.fullmatch(plain) else ""


def _is_value(cell: str) -> bool:
    """Whether this is a number that could not be a label."""
    return bool(_number(cell)) and not cell.isdigit()


def _is_blank(cell: str) -> bool:
    return is_missing(cell) or cell in ("?", "-", "–")


def _why_unreadable(grid: Grid, states: Sequence[str], steps: int) -> str:
    with_values = [n for n, cells in enumerate(_transposed(grid)) if any(map(_is_value, cells))]
    for (row, cells), column in product(enumerate(grid), range(len(grid[0]) if grid else 0)):
        cell = cells[column]
        is_in_body = column in with_values and any(map(_is_value, cells))
        if (is_in_body or re.match(r"-?\d*[.,/]", cell)) and not (_number(cell) or _is_blank(cell)):
            return (
                f"Row {row + 1}, column {column + 1} of the table is {cell!r}, which is "
                "not a number. Write one such as 0.062, 6.2e-2 or 31/500, or leave the cell empty."
            )
    shape = f"{len(grid)} × {len(grid[0])} cells" if grid else "no cells"
    return (
        f"The table has {shape}. Give it a row (or a column) for each of up to {steps} steps, with "
        f"a number for each of the {len(states)} states: {', '.join(states)}."
    )
