"""The totals written around a table: where they are, and what each could be the total of."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

from hmmx.errors import HMMError
from hmmx.worked.checking.grids import Grid, as_number, is_blank, transposed
from hmmx.worked.expressions import Equation, Verbatim, define, total
from hmmx.worked.tables import WorkedTable

Line: TypeAlias = Literal["row", "column"]

_SUM = re.compile(r"(row |column )?(sums?|totals?|σ)", re.IGNORECASE)
_NORMALISER = re.compile(r"c(ₜ|_?t)?|normali[sz]ers?|scale", re.IGNORECASE)
_PROBABILITY = re.compile(
    r"((log|ln)[ -]?)?(p['′]?\s*\((?P<event>[^|]*).*\)|p\*|likelihood)", re.IGNORECASE
)
_STATEMENT = re.compile(r"(.+?)\s*[=≈:]\s*(.*)")


class Total(NamedTuple):
    """A number in a `line` of totals. `position` is its place along that line, in the table."""

    label: str
    text: str
    line: Line
    position: int
    is_alone: bool


def take_totals(
    grid: Grid, names: Sequence[str], observations: Sequence[str]
) -> tuple[Grid, list[Total]]:
    """A table without its rows and columns of totals, and the numbers that were in them.

    A line that is labelled by one of the table's `names` or `observations`, such as C, is none.
    """
    names = [*names, *observations]
    rows = {n: found for n, row in enumerate(grid) if (found := _total_line(row, names))}
    kept_rows = [n for n in range(len(grid)) if n not in rows]
    across = transposed([grid[n] for n in kept_rows])
    columns = {n: found for n, line in enumerate(across) if (found := _total_line(line, names))}
    overhang = {
        n for n, line in enumerate(across) if not any(line) and any(grid[r][n] for r in rows)
    }
    kept_columns = [n for n in range(len(across)) if n not in columns and n not in overhang]

    totals = []
    for label, numbers in rows.values():
        for n, text in numbers.items():
            position = kept_columns.index(n) if n in kept_columns else -1
            totals.append(Total(label, text, "row", position, len(numbers) == 1))
    for label, numbers in columns.values():
        totals += [
            Total(label, text, "column", n, len(numbers) == 1) for n, text in numbers.items()
        ]
    return transposed([across[n] for n in kept_columns]), totals


def meanings(
    found: Total,
    table: WorkedTable,
    row: int | None,
    column: int | None,
    known: Mapping[str, WorkedTable],
) -> list[Equation]:
    """What a total could stand for, given the row or column of `table` that it lies beside."""
    results = [table.termination] if table.termination else []
    likelihoods = [known[name].rows[1][0] for name in known if name.endswith("likelihood")]
    if table.name == "delta" and found.label.upper() == "P(O)":
        results = []
    results += [] if results else likelihoods

    sums = []
    if row is not None:
        whose = f"of row {table.row_name(row)}" if table.row_names else f"at t = {row}"
        sums.append(_sum(f"{table.title} {whose}", table.rows[row]))
    if column is not None:
        cells = [each[column] for each in table.rows.values()]
        sums.append(_sum(table.headings[column], cells))

    if _SUM.fullmatch(found.label):
        everything = [] if sums else [_sum(f"all {table.title}", list(table.cells()))]
        return sums + (results if found.is_alone or not sums else []) + everything
    if _NORMALISER.fullmatch(found.label):
        if row not in known["normalisers"].rows or table.row_names:
            raise HMMError(f"{found.label!r} needs a number beside each step that it belongs to.")
        return known["normalisers"].rows[row]
    # Beside each row of α, P(O) is that of the observations so far.
    return results + (sums if table.name == "alpha" and not found.is_alone else [])


def _sum(what: str, cells: Sequence[Equation]) -> Equation:
    return define((Verbatim(f"the sum of {what}"),), total(cell.result for cell in cells))


def _total_line(line: list[str], names: Sequence[str]) -> tuple[str, dict[int, str]] | None:
    """If a line is one of totals, its label and its numbers by position."""
    filled = {n: cell for n, cell in enumerate(line) if not is_blank(cell)}
    if not filled:
        return None
    start = min(filled)
    label = filled.pop(start)
    if stated := _STATEMENT.fullmatch(label):  # "P(O) = 0.107", all in one cell
        label = stated[1]
        filled |= {-1: stated[2]} if stated[2] else {}
    numbers = {n: as_number(cell) for n, cell in filled.items()}
    if not _is_total(label, names) or (start and not any(numbers.values())):
        return None
    if len(filled) > 1 and not any(numbers.values()):
        return None  # a header whose first column is the totals
    for n, number in numbers.items():
        if not number:
            raise HMMError(f"{label!r} is given as {filled[n]!r}, which is not a number.")
    return label, numbers


def _is_total(label: str, names: Sequence[str]) -> bool:
    folded = {name.casefold() for name in names}
    if probability := _PROBABILITY.fullmatch(label):  # but P(Sunny) heads a column of the table
        event = (probability["event"] or "").strip()
        return event == "O" or event.casefold() not in folded
    is_word = _SUM.fullmatch(label) or _NORMALISER.fullmatch(label)
    return bool(is_word) and label.casefold() not in folded
