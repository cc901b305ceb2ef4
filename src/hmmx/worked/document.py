"""The one structure that every format is written from."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple, TypeAlias

from hmmx.worked.expressions import Edge, Equation, Quantity
from hmmx.worked.numerals import NumeralStyle


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 1


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class GeneralFormula:
    """A formula in general, for any t, i and j."""

    formula: str


class WrongCell(NamedTuple):
    """A number in the user's own table, and the way in which it is wrong."""

    text: str
    kind: Literal["slip", "carried"]


TableCell: TypeAlias = str | Quantity | WrongCell


@dataclass(frozen=True)
class TableBlock:
    header: Sequence[str]
    rows: Sequence[Sequence[TableCell]]


Block: TypeAlias = Heading | Paragraph | GeneralFormula | Equation | TableBlock


@dataclass(frozen=True)
class Diagram:
    """The trellis of one sequence: a row for each state and a column for each observation."""

    sequence: int
    states: Sequence[str]
    observations: Sequence[str]
    emissions: Sequence[Sequence[Quantity]]
    edges: dict[Edge, Fraction]
    pointers: frozenset[Edge]  # the moves that Viterbi's algorithm remembers
    best: frozenset[Edge]  # those of its best path


@dataclass(frozen=True)
class Document:
    """A title, the working, and the answer that it comes to."""

    title: str
    blocks: Sequence[Block]
    answer: str
    style: NumeralStyle
    diagrams: Sequence[Diagram] = ()
