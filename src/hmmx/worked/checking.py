"""Checking a table worked out by hand.

Each cell is worked again from the user's own earlier numbers. If it follows from them it is right,
or wrong only because they are; if it does not, it is a fresh slip. Every recursion rises with each
of its inputs, so to allow for rounding it is worked on the lowest and highest that each could be.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, NamedTuple

from hmmx.worked import recursions
from hmmx.worked.document import Block, Document, Heading, Paragraph, Table
from hmmx.worked.expressions import (
    Equation,
    Expression,
    Node,
    Operation,
    Quantity,
    define,
    evaluate,
)
from hmmx.worked.problem import Problem
from hmmx.worked.readings import Grid, Reading, as_grid, readings
from hmmx.worked.recursions import Recursion
from hmmx.worked.render import Rendered
from hmmx.worked.rounding import Habit, Range, habits, rounds_to, units

_MOST_EXPLAINED = 10
_USUAL = {"forward": recursions.forward, "backward": recursions.backward}


@dataclass(frozen=True)
class Mistake:
    """A wrong cell. It is `carried` if it follows correctly from earlier wrong cells."""

    t: int
    state: str
    given: Fraction
    expected: Fraction
    carried: bool


@dataclass(frozen=True, repr=False)
class Check(Rendered):
    """The verdict on a table: true if it is right. `mistakes` are in the order of working."""

    mistakes: tuple[Mistake, ...]

    @property
    def ok(self) -> bool:
        return not self.mistakes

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


class _Marking(NamedTuple):
    table: Recursion
    reading: Reading
    habit: Habit
    mistakes: dict[Node, Mistake]

    @property
    def agreement(self) -> int:
        """Right cells count for a reading, and slips against it."""
        slips = sum(not each.carried for each in self.mistakes.values())
        return len(self.reading.cells) - len(self.mistakes) - slips


def check(problem: Problem, tables: Sequence[Recursion], typed: Any) -> Check:
    """Mark `typed` as whichever of `tables` it is nearest to; if there are none, of α and β."""
    grid = as_grid(typed)
    best = _best_marking(problem, tables or [each(problem) for each in _USUAL.values()], grid)
    verdict = _verdict(problem, best)
    if best.agreement < 0 and (method := _method_that_fits(problem, grid)):
        verdict += f" Your table is right for the method {method!r}: did you mean that?"
    title = f"A check of your {best.table.letter} table"
    document = Document(title, list(_report(problem, best)), verdict, problem.style)
    return Check(document, tuple(best.mistakes.values()))


def _method_that_fits(problem: Problem, grid: Grid) -> str | None:
    for method, recursion in _USUAL.items():
        if not _best_marking(problem, [recursion(problem)], grid).mistakes:
            return method
    return None


def _best_marking(problem: Problem, tables: Sequence[Recursion], grid: Grid) -> _Marking:
    meanings = [
        (table, reading)
        for table in tables
        for reading in readings(grid, problem.states, list(table.rows))
    ]
    markings = []
    for habit in habits(problem):
        markings += [_mark(problem, table, reading, habit) for table, reading in meanings]
        best = max(markings, key=lambda marking: marking.agreement)
        if not best.mistakes:
            break
    return best


def _mark(problem: Problem, table: Recursion, reading: Reading, habit: Habit) -> _Marking:
    unit = units(reading.cells)
    ideal: dict[Node, Range] = {}  # each cell, if no result is ever rounded
    sound: dict[Node, Range] = {}  # what a faultless worker could be holding for it
    held: dict[Node, Range] = {}  # what this one could be
    mistakes: dict[Node, Mistake] = {}
    for t, row in table.rows.items():
        for state, cell in enumerate(row):
            node = Node(t, state)
            for earlier in (ideal, sound, held):
                earlier[node] = _reworked(cell, earlier, habit)
            if node not in reading.cells:
                continue
            given = Fraction(reading.cells[node])
            if rounds_to(sound[node], given, unit[node]):
                held[node] = sound[node] = (min(given, *ideal[node]), max(given, *ideal[node]))
            else:
                carried = rounds_to(held[node], given, unit[node])
                mistakes[node] = Mistake(t, str(problem.states[state]), given, cell.value, carried)
                held[node] = (given - unit[node] / 2, given + unit[node] / 2)
    return _Marking(table, reading, habit, mistakes)


def _reworked(cell: Equation, earlier: dict[Node, Range], habit: Habit) -> Range:
    """The lowest and highest that a cell could come to, from earlier cells in these ranges."""

    def bound(side: int) -> Fraction:
        def value_of(each: Quantity) -> Fraction:
            return earlier[each.place][side] if isinstance(each.place, Node) else habit.take(each)

        return evaluate(cell.expression, value_of)

    return bound(0), bound(1)


def _report(problem: Problem, marking: _Marking) -> Iterator[Block]:
    table, reading, _, mistakes = marking

    def as_given(quantity: Quantity) -> Quantity:
        if isinstance(quantity.place, Node) and quantity.place in mistakes:
            return replace(quantity, value=mistakes[quantity.place].given)
        return quantity

    def marked(node: Node) -> str:
        mark = "" if node not in mistakes else "carried" if mistakes[node].carried else "SLIP"
        return f"{reading.cells.get(node, '')} {mark}".strip()

    yield Paragraph(f"Your table, read with {reading.layout}:")
    yield Table(
        ["t", *(f"{table.letter}({state})" for state in problem.states)],
        [
            [str(t), *(marked(Node(t, state)) for state in problem.indices)]
            for t in sorted({node.step for node in reading.cells})
        ],
    )
    slips = [node for node, mistake in mistakes.items() if not mistake.carried]
    for node in slips[:_MOST_EXPLAINED]:
        cell = table.rows[node.step][node.state]
        yield Heading(f"A slip at t = {node.step}, {problem.states[node.state]}")
        yield Paragraph(f"You have {reading.cells[node]}. It should be:")
        yield cell
        own = define(cell.result.symbol, _substituted(cell.expression, as_given))
        if own.value != cell.value:
            yield Paragraph("Nor does it follow from your own earlier numbers, which give:")
            yield replace(own, brief=True)


def _substituted(expression: Expression, change: Callable[[Quantity], Quantity]) -> Expression:
    if isinstance(expression, Quantity):
        return change(expression)
    operands = tuple(_substituted(operand, change) for operand in expression.operands)
    return Operation(expression.operator, operands)


def _verdict(problem: Problem, marking: _Marking) -> str:
    table, reading, habit, mistakes = marking
    scope = f"Cells checked: {len(reading.cells)} of {problem.length * len(problem.states)}."
    if habit.description:
        scope += f" You seem to have taken the model's numbers {habit.description}."
    if not mistakes:
        return f"Every cell is right, allowing for rounding. {scope}"
    node, first = next(iter(mistakes.items()))
    symbol = "".join(table.rows[node.step][node.state].result.symbol)
    right = problem.style.equate(symbol, first.expected)
    carried = sum(each.carried for each in mistakes.values())
    return (
        f"The first wrong cell is at t = {first.t}: {right}, not {reading.cells[node]}. "
        f"Fresh slips: {len(mistakes) - carried}. Errors only carried forward: {carried}. {scope}"
    )
