"""Arithmetic that remembers how it was done.

A cell's formula, the numbers put into it and its result are three readings of one tree, so they
cannot disagree.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from math import prod
from operator import attrgetter
from typing import Literal, NamedTuple, TypeAlias


class Name(str):
    """The user's own text inside a formula: never mathematics, never markup."""

    __slots__ = ()


Formula: TypeAlias = tuple[str, ...]
"""Pieces of mathematics in Unicode, such as "α₂(", with each `Name` a piece of its own."""


class Node(NamedTuple):
    """A state at a step of the trellis. Steps count from 1."""

    step: int
    state: int


class Edge(NamedTuple):
    """A move in the trellis. `None` is the start as a source, and the end as a target."""

    source: Node | None
    target: Node | None


@dataclass(frozen=True)
class Quantity:
    """A number with its symbol, and with its place if the trellis shows it."""

    symbol: Formula
    value: Fraction
    place: Node | Edge | None = None
    typed: Fraction | None = None  # what the user wrote, where its row was then rescaled


@dataclass(frozen=True)
class Operation:
    operator: Literal["product", "sum", "max"]
    operands: tuple["Expression", ...]


Expression: TypeAlias = Quantity | Operation


@dataclass(frozen=True)
class Equation:
    """One cell of the working. A `brief` one is shown without its formula."""

    result: Quantity
    expression: Expression
    note: str = ""
    brief: bool = False

    @property
    def value(self) -> Fraction:
        return self.result.value


def product(*factors: Expression) -> Expression:
    if not factors:
        return Quantity((), Fraction(1))
    return Operation("product", factors) if len(factors) > 1 else factors[0]


def total(terms: Iterable[Expression]) -> Expression:
    return Operation("sum", tuple(terms))


def largest(terms: Iterable[Expression]) -> Expression:
    return Operation("max", tuple(terms))


def define(symbol: Formula, expression: Expression, place: Node | None = None) -> Equation:
    """Work an expression out, and give its result a name."""
    return Equation(Quantity(symbol, evaluate(expression), place), expression)


def evaluate(
    expression: Expression, value_of: Callable[[Quantity], Fraction] = attrgetter("value")
) -> Fraction:
    """The expression's value; with `value_of`, what it would be for other numbers put in."""
    if isinstance(expression, Quantity):
        return value_of(expression)
    first, *rest = (evaluate(operand, value_of) for operand in expression.operands)
    if expression.operator == "product":
        return prod(rest, start=first)
    return sum(rest, start=first) if expression.operator == "sum" else max([first, *rest])


def quantities(expression: Expression) -> Iterator[Quantity]:
    """The numbers put into an expression, from left to right."""
    if isinstance(expression, Quantity):
        yield expression
    else:
        for operand in expression.operands:
            yield from quantities(operand)


_DIGITS, _SUBSCRIPTS = "0123456789", "₀₁₂₃₄₅₆₇₈₉"


def subscript(number: int) -> str:
    return str(number).translate(str.maketrans(_DIGITS, _SUBSCRIPTS))


def superscript(number: int) -> str:
    return str(number).translate(str.maketrans(_DIGITS, "⁰¹²³⁴⁵⁶⁷⁸⁹"))
