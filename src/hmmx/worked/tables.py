"""A table of results, each with the arithmetic that gave it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TypeAlias

from hmmx.worked.expressions import Equation

Row: TypeAlias = list[Equation]


@dataclass(frozen=True)
class WorkedTable:
    """The values of one quantity, such as α or the new transitions.

    Attributes:
        name: what `Solution.check` calls it, such as "alpha".
        title: what a sentence calls it, such as "α".
        pattern: the heading of a column, with {} in place of the column's name.
        rows: in the order of working. They are numbered from 1, by step unless they have names.
        termination: the probability that a recursion ends with.
    """

    name: str
    title: str
    pattern: str
    columns: Sequence[str]
    rows: dict[int, Row]
    termination: Equation | None = None
    row_names: Sequence[str] = ()

    @property
    def result(self) -> Equation:
        """The termination of a table that is known to have one."""
        assert self.termination is not None
        return self.termination

    @property
    def headings(self) -> list[str]:
        return [self.pattern.format(column) for column in self.columns]

    def cells(self) -> Iterator[Equation]:
        return (cell for row in self.rows.values() for cell in row)

    def values(self) -> list[list[Fraction]]:
        return [[cell.value for cell in self.rows[number]] for number in sorted(self.rows)]

    def row_name(self, number: int) -> str:
        return self.row_names[number - 1] if self.row_names else str(number)


def single(name: str, equation: Equation) -> WorkedTable:
    """One result as a table of one cell."""
    symbol = "".join(equation.result.symbol)
    return WorkedTable(name, symbol, "{}", [symbol], {1: [equation]}, row_names=[""])


def stacked(tables: Iterable[WorkedTable]) -> WorkedTable:
    """The same table of several sequences, one under another."""
    first, *others = tables
    rows = dict(first.rows)
    for table in others:
        above = len(rows)
        rows |= {above + number: row for number, row in table.rows.items()}
    return replace(first, rows=rows, termination=None) if others else first
