"""The one structure that every format is written from."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

from hmmx.worked.expressions import Edge, Equation, Node, Quantity
from hmmx.worked.numerals import NumberStyle


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 1


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Rule:
    """A formula in general, for any t, i and j."""

    formula: str


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str | Fraction]]


Block: TypeAlias = Heading | Paragraph | Rule | Equation | Table


@dataclass(frozen=True)
class Diagram:
    """The trellis: a row for each state and a column for each observation."""

    states: Sequence[str]
    observations: Sequence[str]
    emissions: Sequence[Sequence[Quantity]]
    edges: dict[Edge, Fraction]
    kept: set[Edge]  # the moves that Viterbi's algorithm remembers

    def nodes(self) -> list[Node]:
        steps = range(1, len(self.observations) + 1)
        return [Node(step, state) for step in steps for state in range(len(self.states))]


@dataclass(frozen=True)
class Document:
    """A title, the working, and the answer that it comes to."""

    title: str
    blocks: Sequence[Block]
    answer: str
    style: NumberStyle
    diagram: Diagram | None = None
