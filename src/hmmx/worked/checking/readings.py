"""The ways in which a user's own table might be meant.

Its states may be rows or columns, labelled or not, and it may stop early. Labels settle what they
can; the checker takes whichever of the remaining readings agrees best with the working.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from hmmx.errors import HMMError, suggestion
from hmmx.io.cells import NameFinder
from hmmx.worked.checking.grids import (
    MOST_LABEL_LINES,
    Grid,
    as_number,
    is_blank,
    is_value,
    transposed,
)
from hmmx.worked.checking.totals import Line, Total, take_totals
from hmmx.worked.tables import WorkedTable

_STEP = re.compile(r"\D*(\d{1,9})\D*")
# α(Sunny), alpha_Sunny, state 1, a′(i→Sunny), b′(Play|i)
_DECORATED = re.compile(r".*?[(\[_ ](?:i→)?(.+?)(?:\s*\|.*?)?[)\]]?")
_LETTER = re.compile(r"([^(\[_]+?)ₜ?[(\[_]")


class PlacedTotal(NamedTuple):
    """A total, with the row or the column of the worked table that it lies beside."""

    total: Total
    row: int | None
    column: int | None


@dataclass(frozen=True)
class TableReading:
    """The numbers of a table as typed, by their row and column in the worked table."""

    table: WorkedTable
    cells: dict[tuple[int, int], str]
    totals: Sequence[PlacedTotal] = ()
    line: Line = "row"  # what a row of the worked table is, in the user's


class _Body(NamedTuple):
    """Where a grid's values begin, and which of its columns is each one of the worked table."""

    top: int
    columns: list[int]


def readings(grid: Grid, table: WorkedTable, observations: Sequence[str]) -> list[TableReading]:
    """Every way to read a grid as this table, the likeliest first."""
    if len(table.rows) == len(table.columns) == 1 and table.row_names:
        return [_lone_number(grid, table)]
    typed = grid
    grid, totals = take_totals(grid, [*table.columns, *table.row_names], observations)
    grids: dict[Line, Grid] = {"row": grid, "column": transposed(grid)}
    if list(table.row_names[: len(table.columns)]) == list(table.columns):
        del grids["column"]  # Transposed, a matrix of moves would be a different answer.
    names = table.columns
    found = [(line, body) for line, each in grids.items() for body in _by_name(each, names)]
    # Names such as 1, 2, 3 could as well be steps, or values.
    if not found or all(map(as_number, names)):
        found += [(line, body) for line, each in grids.items() for body in _in_order(each, names)]

    possible, strays = [], []
    for line, (top, columns) in found:
        rows = grids[line][top:]
        labels = [each for n, each in enumerate(transposed(rows)) if n not in columns]
        if stray := _stray_number([*grids[line][:top], *labels], [*observations, *names]):
            strays.append(stray)
            continue
        for numbers in _row_numbers(labels, len(rows), table):
            cells = {
                (number, n): as_number(row[column])
                for number, row in zip(numbers, rows, strict=True)
                for n, column in enumerate(columns)
                if not is_blank(row[column])
            }
            beside = dict(enumerate(numbers, top)), {at: n for n, at in enumerate(columns)}
            placed = [
                PlacedTotal(each, None, beside[1].get(each.position))
                if each.line == line
                else PlacedTotal(each, beside[0].get(each.position), None)
                for each in totals
            ]
            if cells and all(cells.values()):
                possible.append(TableReading(table, cells, placed, line))
    if not possible and strays:
        raise HMMError(
            f"The number {strays[0]} is in no row or column that can be marked. Head its line "
            "with a state, Sum or P(O), or leave it out."
        )
    if not possible:
        raise HMMError(_why_unreadable(typed, table))
    meant = [(each.cells, each.totals) for each in possible]
    return [each for n, each in enumerate(possible) if meant[n] not in meant[:n]]


def by_letter(grid: Grid, tables: Sequence[WorkedTable]) -> dict[str, Grid]:
    """The tables that a header such as α(Sunny), α(Rainy), β(Sunny), β(Rainy) names, by name."""
    names = {table.name: table.name for table in tables}
    letters = [(table.pattern.partition("(")[0], table.name) for table in tables]
    names |= {letter: name for letter, name in letters if letter not in ("N", "{}")}
    for lines in (grid, transposed(grid)):
        for header in lines[: MOST_LABEL_LINES + 1]:
            found = (_LETTER.match(cell.replace("'", "′")) for cell in header)
            owners = [names.get(each[1]) if each else None for each in found]
            if len(set(filter(None, owners))) == 1:
                return {next(filter(None, owners)): grid}
            if any(owners):
                # Labels come before the first table, and a total belongs to the table before it.
                for n in range(1, len(owners)):
                    owners[n] = owners[n] or owners[n - 1]
                columns = list(zip(owners, transposed(lines), strict=True))
                return {
                    name: transposed([line for owner, line in columns if owner in (None, name)])
                    for name in filter(None, owners)
                }
    return {}


def _lone_number(grid: Grid, table: WorkedTable) -> TableReading:
    cells = [part for row in grid for cell in row for part in cell.split("=") if not is_blank(part)]
    if not cells or not as_number(cells[-1]) or any(map(as_number, cells[:-1])):
        raise HMMError(f"{table.title} is one number, such as 0.062, 6.2e-2 or 31/500.")
    return TableReading(table, {(1, 0): as_number(cells[-1])})


def _named(labels: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """For each label, the position of the name that it stands for, if there is one."""
    finder, found = NameFinder(names), []
    for label in labels:
        plain = re.sub(r"\s*(->|→)\s*", "→", label)
        inner = _DECORATED.fullmatch(plain)
        meant = finder.matches(label) or finder.matches(plain)
        meant = meant or finder.matches(inner[1] if inner else "")
        found.append(meant[0] if len(meant) == 1 else None)
    return found


def _by_name(grid: Grid, names: Sequence[str]) -> Iterator[_Body]:
    """The values under a header that has every name once."""
    for top, header in enumerate(grid[: MOST_LABEL_LINES + 1], 1):
        found = _named(header, names)
        if all(found.count(n) == 1 for n in range(len(names))):
            yield _Body(top, [found.index(n) for n in range(len(names))])


def _in_order(grid: Grid, names: Sequence[str]) -> Iterator[_Body]:
    """The values of a table whose last columns are in the model's order."""
    left = len(grid[0]) - len(names) if grid else -1
    for top in range(MOST_LABEL_LINES + 1) if 0 <= left <= MOST_LABEL_LINES else ():
        labels = transposed([row[:left] for row in grid[top:]])
        if all(map(_are_labels, [*grid[:top], *labels])):
            for header in grid[:top]:
                _refuse_half_named(header[left:], names)
            yield _Body(top, list(range(left, left + len(names))))


def _refuse_half_named(labels: list[str], names: Sequence[str]) -> None:
    """With one name misspelt, taking the model's order could swap two states."""
    found = _named(labels, names)
    if None in found and set(found) != {None} and not any(map(as_number, names)):
        strange = labels[found.index(None)]
        raise HMMError(f"The table's label {strange!r} is no state. {suggestion(strange, names)}")


def _stray_number(labels: Grid, allowed: Sequence[str]) -> str | None:
    """A number among the labels that is no step, name or observation, and would go unmarked."""
    spelt = {_size(name) for name in allowed if as_number(name)}
    values = (cell for line in labels for cell in line if is_value(cell))
    strays = (cell for cell in values if _size(cell) not in spelt and not _size(cell).is_integer())
    return next(strays, None)


def _size(cell: str) -> float:
    top, _, bottom = as_number(cell).partition("/")
    return float(top) / float(bottom or 1)


def _are_labels(line: list[str]) -> bool:
    has_words = any(not is_blank(cell) and not as_number(cell) for cell in line)
    return not any(map(is_value, line)) and (has_words or bool(_counted(list(filter(None, line)))))


def _counted(labels: list[str]) -> list[int]:
    """The numbers in labels such as t=1, t=2, if they count up or down by one; otherwise none."""
    found = [_STEP.fullmatch(unicodedata.normalize("NFKC", label)) for label in labels]
    numbers = [int(each[1]) for each in found if each]
    rising = list(range(min(numbers, default=0), min(numbers, default=0) + len(labels)))
    return numbers if numbers in (rising, rising[::-1]) else []


def _row_numbers(labels: Grid, count: int, table: WorkedTable) -> Iterator[Sequence[int]]:
    """The rows of `table` that so many could stand for: as labelled, or the first worked out."""
    order = list(table.rows)
    if count > len(order):
        return
    names = list(dict.fromkeys(filter(None, table.row_names)))
    for line in labels if names else ():
        _refuse_half_named(line, names)
        seen, numbers = Counter[int](), []
        for n in (n for n in _named(line, names) if n is not None):
            numbers.append(1 + n + seen[n] * len(names))  # ξ has each name once for every step.
            seen[n] += 1
        if len(numbers) == count and set(numbers) <= set(order):
            yield numbers
            return
    for numbers, offset in product(filter(None, map(_counted, labels)), (0, 1)):
        steps = [number + offset for number in numbers]
        if set(steps) <= set(order) and (not offset or 0 in numbers):
            yield steps
    yield sorted(order[:count])
    yield order[:count]


def _why_unreadable(grid: Grid, table: WorkedTable) -> str:
    with_values = [n for n, cells in enumerate(transposed(grid)) if any(map(is_value, cells))]
    for (row, cells), column in product(enumerate(grid), range(len(grid[0]) if grid else 0)):
        cell = cells[column]
        is_in_body = column in with_values and any(map(is_value, cells))
        is_number_like = is_in_body or re.match(r"-?\d*[.,/]", cell)
        if is_number_like and not (as_number(cell) or is_blank(cell)):
            return (
                f"Row {row + 1}, column {column + 1} of the table is {cell!r}, which is "
                "not a number. Write one such as 0.062, 6.2e-2 or 31/500, or leave the cell empty."
            )
    shape = f"{len(grid)} × {len(grid[0])} cells" if grid else "no cells"
    lines, across = f"{len(table.rows)} rows", "columns"
    if not table.row_names:
        lines = f"a row (or a column) for each of up to {len(table.rows)} steps"
        across = "moves" if table.name == "xi" else "states"
    return (
        f"The table has {shape}. For {table.title}, give it {lines}, with a number for each of "
        f"the {len(table.columns)} {across}: {', '.join(table.columns)}."
    )
