"""Arithmetic that remembers how it was done.

A cell's formula, the numbers put into it and its result are three readings of one tree, so they
cannot disagree.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from math import prod
from typing import Literal, NamedTuple, TypeAlias


class Verbatim(str):
    """The user's own text inside a formula: never mathematics, never markup."""

    __slots__ = ()


Formula: TypeAlias = tuple[str, ...]
"""Pieces of mathematics in Unicode, such as "α₂(", with each `Verbatim` a piece of its own."""


class Node(NamedTuple):
    """A state at a step of the trellis. Steps count from 1, and so do sequences, if several."""

    step: int
    state: int
    sequence: int = 0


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
    operator: Literal["product", "sum", "max", "quotient", "squared gap"]
    operands: tuple["Expression", ...]


Expression: TypeAlias = Quantity | Operation


@dataclass(frozen=True)
class Equation:
    """One cell of the working. A `brief` one is shown without its formula."""

    result: Quantity
    expression: Expression
    note: str = ""
    brief: bool = False
    is_path: bool = False  # whether it follows one path across the whole trellis

    @property
    def value(self) -> Fraction:
        return self.result.value


def product(*factors: Expression) -> Expression:
    if not factors:
        return Quantity((), Fraction(1))
    return Operation("product", factors) if len(factors) > 1 else factors[0]


def total(terms: Iterable[Expression]) -> Expression:
    first, *others = tuple(terms) or [Quantity((), Fraction(0))]
    return Operation("sum", (first, *others)) if others else first


def quotient(part: Expression, whole: Expression) -> Expression:
    return Operation("quotient", (part, whole))


def squared_gap(number: Expression, centre: Expression) -> Expression:
    return Operation("squared gap", (number, centre))


def largest(terms: Iterable[Expression]) -> Expression:
    return Operation("max", tuple(terms))


def define(symbol: Formula, expression: Expression, place: Node | Edge | None = None) -> Equation:
    """Work an expression out, and give its result a name."""
    return Equation(Quantity(symbol, evaluate(expression), place), expression)


def evaluate(expression: Expression) -> Fraction:
    if isinstance(expression, Quantity):
        return expression.value
    first, *rest = map(evaluate, expression.operands)
    match expression.operator:
        case "product":
            return prod(rest, start=first)
        case "sum":
            return sum(rest, start=first)
        case "max":
            return max([first, *rest])
        case "quotient":
            return first / rest[0]
        case "squared gap":
            return (first - rest[0]) ** 2


def winning_terms(maximum: Operation) -> list[int]:
    """The positions of the terms that attain a maximum; none, if they are all 0."""
    values = [evaluate(term) for term in maximum.operands]
    best = max(values)
    return [index for index, value in enumerate(values) if value == best != 0]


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
