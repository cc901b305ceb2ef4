"""How people round: their results, and the numbers that they start from."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from fractions import Fraction
from math import floor
from typing import NamedTuple, TypeAlias

from hmmx.worked.expressions import Node, Quantity
from hmmx.worked.numerals import round_to
from hmmx.worked.problem import Problem

Range: TypeAlias = tuple[Fraction, Fraction]

_FLOAT_ERROR = Fraction(1, 10**10)  # for a table that a program made
_USUAL_PRECISIONS = (6, 5, 4, 3, 2)


class Habit(NamedTuple):
    """A way of taking the model's numbers before working with them, such as 0.167 for a sixth."""

    description: str
    take: Callable[[Quantity], Fraction]


def habits(problem: Problem) -> Iterator[Habit]:
    """Taking the numbers exactly, and then each other habit that changes them in a new way."""
    candidates = [
        Habit("", lambda quantity: quantity.value),
        Habit("as typed, without rescaling", lambda quantity: quantity.typed or quantity.value),
        *(habit for count in _USUAL_PRECISIONS for habit in _rounding_to(count)),
    ]
    rows = (problem.start, problem.end, *problem.transitions, *problem.emissions)
    given = {quantity for row in rows for quantity in row}
    seen = set()
    for habit in candidates:
        if (taken := tuple(map(habit.take, given))) not in seen:
            seen.add(taken)
            yield habit


def units(cells: dict[Node, str]) -> dict[Node, Fraction]:
    """The unit to which each typed number was rounded: 0.001 for 0.062, and 0 for a fraction."""
    decimals = {node: Decimal(text) for node, text in cells.items() if "/" not in text}
    digits = {node: len(each.as_tuple().digits) for node, each in decimals.items()}
    last_place = {node: each.adjusted() + 1 - digits[node] for node, each in decimals.items()}
    most_digits, finest = max(digits.values(), default=0), min([-2, *last_place.values()])
    found = dict.fromkeys(cells, Fraction(0))
    for node, value in decimals.items():
        place = last_place[node]
        if digits[node] == 1 or value in (0, 1):
            # Among cells of four digits, 0.1 is 0.1000 and not anything from 0.05 to 0.15.
            place = min(-1, max(finest, value.adjusted() + 1 - most_digits)) if value else finest
        found[node] = Fraction(10) ** place
    return found


def rounds_to(possible: Range, given: Fraction, unit: Fraction) -> bool:
    """Whether some value in the range is `given` when rounded, or when cut short."""
    low, high = possible
    slack = unit / 2 + high * _FLOAT_ERROR
    return low - slack <= given <= high + slack or given < low < given + unit


def _rounding_to(count: int) -> tuple[Habit, Habit]:
    def to_digits(quantity: Quantity) -> Fraction:
        return Fraction(round_to(quantity.value, count)[0])

    def to_places(quantity: Quantity) -> Fraction:
        return Fraction(floor(quantity.value * 10**count + Fraction(1, 2)), 10**count)

    return (
        Habit(f"rounded to {count} significant digits", to_digits),
        Habit(f"rounded to {count} decimal places", to_places),
    )
