"""Marking each number that the user wrote against the user's own earlier numbers.

If it follows from them it is right, or wrong only because they are; if it does not, it is a fresh
slip. To allow for rounding, the arithmetic is done on ranges: the least and most that each number
could be.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import product
from statistics import mean
from typing import NamedTuple, TypeAlias

from hmmx.worked.checking import totals
from hmmx.worked.checking.readings import TableReading
from hmmx.worked.checking.rounding import (
    LOGS,
    PLAIN,
    Habit,
    Range,
    Scale,
    as_decimal,
    habits,
    rounds_to,
    units,
)
from hmmx.worked.expressions import Equation, Expression, Formula, Quantity, quantities
from hmmx.worked.tables import WorkedTable

Definitions: TypeAlias = Mapping[Formula, Equation]


@dataclass(frozen=True, eq=False)
class Entry:
    """A number that the user wrote, and the result that it stands for. A total has a `label`."""

    equation: Equation
    text: str
    unit: Decimal
    scale: Scale
    row: int | None
    column: int | None
    label: str = ""

    @property
    def value(self) -> Decimal:
        return self.scale.read(as_decimal(self.text))

    def agrees(self, possible: Range) -> bool:
        low, high = map(self.scale.write, possible)
        return rounds_to((low, high), as_decimal(self.text), self.unit)

    def range(self) -> Range:
        """What it could have been before it was rounded."""
        ends = (as_decimal(self.text) + side * self.unit / 2 for side in (-1, 1))
        low, high = sorted(map(self.scale.read, ends))
        return low, high

    def error(self) -> Decimal:
        """How far it is from the truth: 0 if equal, and 1 if of quite another size."""
        truth = as_decimal(self.equation.value)
        if self.agrees((truth, truth)):
            return Decimal(0)
        return abs(self.value - truth) / (abs(self.value) + abs(truth) or 1)


class TableAttempt(NamedTuple):
    """One reading of one of the user's tables, on one scale."""

    reading: TableReading
    scale: Scale
    entries: list[Entry]

    @property
    def blanks(self) -> int:
        return sum(map(len, self.reading.table.rows.values())) - len(self.reading.cells)


class Marking(NamedTuple):
    """`wrong` holds the wrong entries in the order of working, and whether each is only carried."""

    attempts: Sequence[TableAttempt]
    habit: Habit
    wrong: dict[Entry, bool]

    @property
    def slips(self) -> int:
        return sum(not is_carried for is_carried in self.wrong.values())

    @property
    def agreement(self) -> int:
        """Right numbers count for a reading, and slips against it."""
        return sum(len(each.entries) for each in self.attempts) - len(self.wrong) - self.slips

    @property
    def blanks(self) -> int:
        return sum(each.blanks for each in self.attempts)


def attempt(
    reading: TableReading, known: Mapping[str, WorkedTable], scale: Scale = PLAIN
) -> TableAttempt:
    """Match each number of a reading, its totals included, with the result that it stands for."""
    table, cells = reading.table, reading.cells
    texts = [*cells.values(), *(each.total.text for each in reading.totals)]
    unit_of = dict(zip(texts, units(texts), strict=True))
    entries = [
        Entry(table.rows[row][column], text, unit_of[text], scale, row, column)
        for row, column in product(table.rows, range(len(table.columns)))
        if (text := cells.get((row, column)))
    ]
    for total, row, column in reading.totals:
        unit, is_log = unit_of[total.text], total.label.lower().startswith(("log", "ln"))
        scales = LOGS[:3] if is_log else dict.fromkeys([scale, PLAIN])
        meant = (
            Entry(equation, total.text, unit, each, row, column, total.label)
            for each in scales
            for equation in totals.meanings(total, table, row, column, known)
        )
        entries.append(min(meant, key=Entry.error))
    return TableAttempt(reading, scale, entries)


def best_marking(choices: Sequence[Sequence[TableAttempt]], definitions: Definitions) -> Marking:
    """Of these ways to take the user's work, under every habit of rounding, what agrees best."""
    runs = [_markings(attempts, definitions) for attempts in choices]
    markings: list[Marking] = []
    while found := [marking for run in runs if (marking := next(run, None))]:
        markings += found
        most = max(each.agreement for each in markings)
        tied = [each for each in markings if each.agreement == most]
        if clean := [each for each in tied if not each.wrong]:
            return min(clean, key=lambda each: each.blanks > 0)
    return min(tied, key=lambda each: mean(entry.error() for entry in each.wrong))


def _markings(attempts: Sequence[TableAttempt], definitions: Definitions) -> Iterator[Marking]:
    written: dict[Formula, list[Entry]] = {}
    for entry in (entry for each in attempts for entry in each.entries):
        written.setdefault(entry.equation.result.symbol, []).append(entry)
    working = _in_order([entries[0].equation for entries in written.values()], definitions)
    operands = (each for equation in working.values() for each in quantities(equation.expression))
    given = {each.symbol: each for each in operands if each.symbol not in working}
    texts = [entry.text for entries in written.values() for entry in entries]
    for habit in habits(given.values(), texts, has_unwritten=len(working) > len(written)):
        yield Marking(attempts, habit, _wrong_entries(working, written, habit))


def _in_order(wanted: Sequence[Equation], definitions: Definitions) -> Definitions:
    """These equations and all that they draw on, each after those that it needs."""
    known = {**definitions, **{each.result.symbol: each for each in wanted}}
    done: dict[Formula, Equation] = {}
    pending = list(reversed(wanted))
    while pending:
        symbols = (each.symbol for each in quantities(pending[-1].expression))
        if needed := [known[each] for each in symbols if each in known and each not in done]:
            pending += reversed(needed)
        else:
            equation = pending.pop()
            done[equation.result.symbol] = equation
    return done


def _wrong_entries(
    working: Definitions, written: Mapping[Formula, list[Entry]], habit: Habit
) -> dict[Entry, bool]:
    ideal: dict[Formula, Range] = {}  # each result, if none is ever rounded
    sound: dict[Formula, Range] = {}  # what a faultless worker could be holding for it
    held: dict[Formula, Range] = {}  # what this one could be
    wrong: dict[Entry, bool] = {}
    for symbol, equation in working.items():
        exact, allowed, following = (
            _reworked(equation.expression, earlier, habit.take) for earlier in (ideal, sound, held)
        )
        ideal[symbol], sound[symbol], held[symbol] = exact, allowed, following
        if habit.keep and symbol not in written:
            for earlier in (sound, held):
                earlier[symbol] = habit.keep(earlier[symbol][0]), habit.keep(earlier[symbol][1])
        for entry in written.get(symbol, ()):
            if entry.agrees(allowed) or entry.agrees(exact):
                ends = (entry.value, *exact)
                held[symbol] = sound[symbol] = min(ends), max(ends)
            else:
                wrong[entry], held[symbol] = entry.agrees(following), entry.range()
    return wrong


def _reworked(
    expression: Expression, earlier: Mapping[Formula, Range], take: Callable[[Quantity], Decimal]
) -> Range:
    """The least and most that an expression could come to, from results in these ranges."""
    if isinstance(expression, Quantity):
        return earlier.get(expression.symbol) or (value := take(expression), value)
    (low, high), *others = (_reworked(each, earlier, take) for each in expression.operands)
    for least, most in others:
        match expression.operator:
            case "sum":
                ends = [low + least, high + most]
            case "max":
                ends = [max(low, least), max(high, most)]
            case "product":
                ends = [low * least, low * most, high * least, high * most]
            case "quotient":  # A divisor that was rounded to 0 says nothing of the result.
                ends = [a / b for a in (low, high) for b in (least, most) if b] or [Decimal(0)]
            case "squared gap":
                ends = [(low - most) ** 2, (high - least) ** 2]
                ends += [Decimal(0)] if low <= most and least <= high else []
        low, high = min(ends), max(ends)
    return low, high
