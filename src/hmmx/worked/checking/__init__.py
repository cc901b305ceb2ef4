"""Checking work that was done by hand.

`grids`, `totals` and `readings` find what each number of a table stands for. `marking` works each
one again, `lookalikes` supplies the tables that it might be instead, and `report` sums up.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from hmmx.emissions import Categorical
from hmmx.errors import HMMError, suggestion
from hmmx.model import HMM
from hmmx.worked import recursions
from hmmx.worked.checking.grids import Grid, as_grid
from hmmx.worked.checking.lookalikes import lookalikes
from hmmx.worked.checking.marking import Entry, Marking, TableAttempt, attempt, best_marking
from hmmx.worked.checking.readings import TableReading, by_letter, readings
from hmmx.worked.checking.report import report, title_of
from hmmx.worked.checking.rounding import DIGITS, LOGS, PLAIN
from hmmx.worked.exercise import Exercise, printable
from hmmx.worked.expressions import Equation, Formula
from hmmx.worked.filtering import filter_states
from hmmx.worked.numerals import decimal_context
from hmmx.worked.render import Rendered
from hmmx.worked.tables import WorkedTable, single, stacked

_NEAR = Decimal("0.05")  # A table is tried as another quantity if half its numbers are this close.


@dataclass(frozen=True)
class Mistake:
    """A wrong number. It is `carried` if it follows correctly from earlier wrong numbers.

    Attributes:
        t: its step, in a table with a row for each step.
        state: its column in such a table, or its row in a table with a row for each state.
        symbol: what it stands for, such as "α₂(Sunny)" or "P(O)".
    """

    t: int | None
    state: str | None
    given: Fraction
    expected: Fraction
    carried: bool
    symbol: str


@dataclass(frozen=True, repr=False)
class Check(Rendered):
    """The verdict on some working: true if it is right, finished, and what was asked for.

    Attributes:
        mistakes: in the order of working.
        finished: whether each table that was given has all its cells.
        instead: the quantity that was given in place of the one asked for, such as "γ"; or None.
    """

    mistakes: tuple[Mistake, ...]
    finished: bool
    instead: str | None

    @property
    def ok(self) -> bool:
        return self.finished and not self.mistakes and not self.instead

    def __bool__(self) -> bool:
        return self.ok

    @property
    def first(self) -> Mistake | None:
        return next(iter(self.mistakes), None)

    @property
    def slips(self) -> tuple[Mistake, ...]:
        """The mistakes that were made afresh."""
        return tuple(each for each in self.mistakes if not each.carried)

    @property
    def carried(self) -> tuple[Mistake, ...]:
        return tuple(each for each in self.mistakes if each.carried)


class Checker:
    """Marks work against the `tables` of a method, which come from the equations of `working`."""

    def __init__(
        self,
        exercises: Sequence[Exercise],
        tables: Sequence[WorkedTable],
        working: Iterable[Equation],
    ) -> None:
        self.exercises = exercises
        self.tables = {table.name: table for table in tables if table.rows}
        self.observations = [label for each in exercises for label in each.observations]
        self.definitions: dict[Formula, Equation] = {}
        self._define(self.tables.values(), working)

    def check(self, unnamed: Any, named: Mapping[str, Any]) -> Check:
        with localcontext(decimal_context(DIGITS)):
            found = [self._identify(*each) for each in self._grids(unnamed, dict(named))]
            marking = found[0][0]
            if len(found) > 1:
                attempts = [each for alone, _ in found for each in alone.attempts]
                marking = best_marking([attempts], self.definitions)
            swapped = {asked: alone.attempts[0] for alone, asked in found if asked}
            document = report(marking, swapped, self.exercises[0].style)
            mistakes = tuple(_mistake(entry, marking) for entry in marking.wrong)
        instead = next(map(title_of, swapped.values()), None)
        return Check(document, mistakes, not marking.blanks, instead)

    def _grids(self, unnamed: Any, named: dict[str, Any]) -> list[tuple[Grid, list[WorkedTable]]]:
        """Each of the user's tables, with the worked tables that it may be meant as."""
        if isinstance(unnamed, HMM):
            unnamed = self._parameters(unnamed)
        states = self.exercises[0].states
        if isinstance(unnamed, Mapping) and (unnamed.keys() - states) & self.tables.keys():
            unnamed, named = None, {**unnamed, **named}
        for name in named:
            if name not in self.tables:
                hint = suggestion(name, self.tables)
                raise HMMError(f"this method has no table {name!r} to check. {hint}")
        grids = [(as_grid(named[name]), [t]) for name, t in self.tables.items() if name in named]
        if unnamed is None and grids:
            return grids
        grid, tables = as_grid(unnamed), list(self.tables.values())
        parts = [(part, [self.tables[name]]) for name, part in by_letter(grid, tables).items()]
        return (parts or [(grid, tables)]) + grids

    def _parameters(self, model: HMM) -> dict[str, Any]:
        """The user's own updated model as tables, with its numbers as typed."""
        if "transitions" not in self.tables:
            raise HMMError("only the method 'baum-welch' checks a model. Give a table.")
        states, family = list(map(printable, model.states)), model.emissions
        found = {}
        for name, numbers in {**model.numbers, **family.numbers}.items():
            name = "variances" if name == "covariances" else name
            header = [["", *states]] if name == "transitions" else []
            if isinstance(family, Categorical) and name == "probabilities":
                name, header = "emissions", [["", *map(printable, family.symbols)]]
            typed = np.array(numbers.as_typed(), object).reshape(len(states), -1)
            rows = zip(states, typed, strict=True)
            found[name] = [*header, *([state, *row] for state, row in rows)]
        return found

    def _identify(self, grid: Grid, tables: Sequence[WorkedTable]) -> tuple[Marking, str]:
        """The best marking of one grid and, if that is as another quantity, what was asked for."""
        asked, errors = self._readings(grid, tables)
        if not asked:
            raise errors[0]
        best = best_marking([[attempt(each, self._known)] for each in asked], self.definitions)
        is_mostly_right = 4 * len(best.wrong) <= len(best.attempts[0].entries)
        if is_mostly_right or all(table.row_names for table in tables):
            return best, ""

        names = {table.name for table in tables}
        others, _ = self._readings(grid, [t for t in self._lookalikes if t.name not in names])
        tried = [(each, PLAIN) for each in others]
        tried += [(each, scale) for scale in LOGS for each in asked + others]
        attempts = (attempt(each, self._known, scale) for each, scale in tried)
        swapped = ""
        for each in filter(_is_near, attempts):
            own = {cell.result.symbol: cell for cell in each.reading.table.cells()}
            other = best_marking([[each]], self.definitions | own)
            is_convincing = 4 * other.slips <= len(each.entries)
            if is_convincing and other.agreement > max(best.agreement, 0):
                best, swapped = other, asked[0].table.title
        return best, swapped

    def _readings(
        self, grid: Grid, tables: Sequence[WorkedTable]
    ) -> tuple[list[TableReading], list[HMMError]]:
        found, errors = [], []
        for table in (layout for each in tables for layout in self._layouts(each)):
            try:
                found += readings(grid, table, self.observations)
            except HMMError as error:
                errors.append(error)
        return found, errors

    def _layouts(self, table: WorkedTable) -> list[WorkedTable]:
        """ξ may be written as a row for each step, or as a matrix for each."""
        if table.name != "xi":
            return [table]
        states, cells = self.exercises[0].states, list(table.cells())
        rows = [cells[n : n + len(states)] for n in range(0, len(cells), len(states))]
        numbered, names = dict(enumerate(rows, 1)), list(states) * len(table.rows)
        matrices = replace(table, pattern="ξ(i→{})", columns=states, rows=numbered, row_names=names)
        return [table, matrices]

    @cached_property
    def _known(self) -> dict[str, WorkedTable]:
        """The tables that a total may refer to, whatever the method."""
        filterings = [filter_states(each) for each in self.exercises]
        self._define(table for each in filterings for table in each[:4])
        known = {"normalisers": stacked(each.normalisers for each in filterings)} | self.tables
        if "likelihood" not in known:
            known["likelihood"] = single("likelihood", recursions.forward(self.exercises[0]).result)
        return known

    @cached_property
    def _lookalikes(self) -> list[WorkedTable]:
        tables = lookalikes(self.exercises)
        self._define(tables)
        return tables

    def _define(self, tables: Iterable[WorkedTable], working: Iterable[Equation] = ()) -> None:
        for equation in (*working, *(cell for table in tables for cell in table.cells())):
            self.definitions.setdefault(equation.result.symbol, equation)


def _is_near(attempt: TableAttempt) -> bool:
    return 2 * sum(entry.error() < _NEAR for entry in attempt.entries) >= len(attempt.entries)


def _mistake(entry: Entry, marking: Marking) -> Mistake:
    table = next(each.reading.table for each in marking.attempts if entry in each.entries)
    t, state = entry.row, None if entry.column is None else table.columns[entry.column]
    if table.row_names:
        t, state = None, table.row_name(entry.row) or state if entry.row else state
    if entry.equation is table.termination or table.name.endswith("likelihood"):
        t, state = None, None
    is_exact = entry.scale == PLAIN and "/" in entry.text
    given, result = Fraction(entry.text if is_exact else entry.value), entry.equation.result
    symbol = "".join(result.symbol)
    return Mistake(t, state and str(state), given, result.value, marking.wrong[entry], symbol)
