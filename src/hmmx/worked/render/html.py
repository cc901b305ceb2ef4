"""A document as one HTML page that needs no other file.

Each number in the working carries the name of its node or edge (`data-at`), which is all that the
page's script needs to light up the trellis.
"""

import re
from collections import defaultdict
from fractions import Fraction
from html import escape
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined

from hmmx.formatting import shorten_apart
from hmmx.worked.document import Diagram, Document, Heading, WrongCell
from hmmx.worked.expressions import (
    Edge,
    Equation,
    Formula,
    Node,
    Operation,
    Quantity,
    winning_terms,
)
from hmmx.worked.numerals import Numeral, NumeralStyle
from hmmx.worked.render.writer import Writer, replace_scripts

_COLOURS = 6
_NODE_DIGITS = 4
_LONGEST_STATE, _LONGEST_OBSERVATION = 34, 14
_BREAKABLE_NUMBER = re.compile(r"\d[\d.]*(e-|/)\d+")


class _NodeValue(NamedTuple):
    """A number in a node of the trellis, and the equation that a click on it opens, if any."""

    letter: str
    text: str
    opens: int | None


class _DrawnEdge(NamedTuple):
    """An edge across the gap between two columns. Its ends are in percent of the gap's height."""

    id: str
    heights: tuple[float, float]
    label: str
    kinds: str


class _DrawnStep(NamedTuple):
    """A column of the trellis with the edges that lead into it. One for the end has no nodes."""

    time: str
    observation: str
    terminal: str  # "start" or "end", where the edges meet in one
    edges: list[_DrawnEdge]
    nodes: list[tuple[str, list[_NodeValue]]]


class HtmlWriter(Writer):
    joint = "<wbr>"

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._equations = [block for block in document.blocks if isinstance(block, Equation)]
        # By identity, since P(O) may be found in several ways.
        self._sources = {id(each.result): n for n, each in enumerate(self._equations)}
        self._values: dict[Node | Edge | None, list[_NodeValue]] = defaultdict(list)
        for index, each in enumerate(self._equations):
            value = _NodeValue(each.result.symbol[0][0], self._label(each.value), index)
            self._values[each.result.place].append(value)

    def write(self) -> str:
        folder = files(__package__)
        template, style, script = (
            folder.joinpath(name).read_text(encoding="utf-8")
            for name in ("page.html", "page.css", "page.js")
        )
        jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
        diagrams = self.document.diagrams
        states = diagrams[0].states if diagrams else ()
        return jinja.from_string(template).render(
            document=self.document,
            blocks=self.blocks(),
            steps=[step for diagram in diagrams for step in self._drawn(diagram)],
            states=list(zip(states, shorten_apart(states, _LONGEST_STATE), strict=True)),
            has_pointers=any(diagram.pointers for diagram in diagrams),
            unbroken=self.text,
            style=style,
            script=script,
        )

    def text(self, text: str) -> str:
        return _BREAKABLE_NUMBER.sub(lambda found: self.numeral(found[0]), escape(text))

    def numeral(self, text: str) -> str:
        return f'<span class="number">{text}</span>'

    def result(self, numeral: Numeral) -> str:
        return f'<span class="result">{super().result(numeral)}</span>'

    def maths(self, text: str) -> str:
        return replace_scripts(escape(text), "<sub>%s</sub>", "<sup>%s</sup>")

    def name(self, name: str) -> str:
        return f"<bdi>{escape(name)}</bdi>"  # or a right-to-left name would reorder the formula

    def formula(self, formula: Formula) -> str:
        return f'<span class="name">{super().formula(formula)}</span>' if formula else ""

    def quantity(self, written: str, quantity: Quantity) -> str:
        links = f' data-at="{_identifier(quantity.place)}"' if quantity.place else ""
        if id(quantity) in self._sources:
            links += f' data-opens="{self._sources[id(quantity)]}"'
        return f"<span{links}>{written}</span>" if links else written

    def term(self, written: str, index: int, operation: Operation) -> str:
        kind = ""
        if operation.operator == "max":
            kind = " winner" if index in winning_terms(operation) else " loser"
        return f'<span class="term{kind}" data-colour="{index % _COLOURS}">{written}</span>'

    def number_cell(self, quantity: Quantity) -> str:
        return self.quantity(super().number_cell(quantity), quantity)

    def wrong_cell(self, cell: WrongCell) -> str:
        return f'<mark class="{cell.kind}">{super().wrong_cell(cell)}</mark>'

    def heading(self, heading: Heading) -> str:
        return f"<h{heading.level + 1}>{escape(heading.text)}</h{heading.level + 1}>"

    def paragraph(self, text: str) -> str:
        return f"<p>{self.text(text)}</p>"

    def rule(self, formula: str) -> str:
        return f'<p class="rule">{self.maths(formula)}</p>'

    def equation(self, equation: Equation) -> str:
        *formula, worked = self.lines(equation)
        parts = [*(("formula", line) for line in formula), ("worked", worked)]
        if equation.note:
            parts.append(("note", escape(equation.note)))
        body = "".join(f'<div class="{kind}">{line}</div>' for kind, line in parts)
        name = f'<span class="symbol" hidden>{self.formula(equation.result.symbol)}</span>'
        return f'<div class="equation{" path" * equation.is_path}">{name}{body}</div>'

    def table(self, rows: list[list[str]]) -> str:
        header, *body = rows
        head = "".join(f"<th>{cell}</th>" for cell in header)
        lines = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in body)
        return f'<div class="scroll"><table><tr>{head}</tr>{lines}</table></div>'

    def _drawn(self, diagram: Diagram) -> list[_DrawnStep]:
        """The columns of a trellis, and what is written on them. The style sheet lays them out."""

        def height(node: Node | None) -> float:
            return round(100 * (node.state + 0.5) / len(diagram.states), 2) if node else 50

        into: dict[int | None, list[_DrawnEdge]] = defaultdict(list)
        for edge, probability in diagram.edges.items():
            kinds = {"zero": not probability, "pointer": edge in diagram.pointers}
            kinds["best"] = edge in diagram.best
            ends, label = (height(edge.source), height(edge.target)), self._label(probability)
            drawn = _DrawnEdge(_identifier(edge), ends, label, " ".join(filter(kinds.get, kinds)))
            into[edge.target.step if edge.target else None].append(drawn)

        steps, labels = [], shorten_apart(diagram.observations, _LONGEST_OBSERVATION)
        for t, (label, emitted) in enumerate(zip(labels, diagram.emissions, strict=True), 1):
            nodes = []
            for state, each in enumerate(emitted):
                node = Node(t, state, diagram.sequence)
                # A method without a table shows what each state emits.
                values = self._values[node] or [_NodeValue("b", self._label(each.value), None)]
                nodes.append((_identifier(node), values))
            time = f"#{diagram.sequence}, t = {t}" if diagram.sequence else f"t = {t}"
            steps.append(_DrawnStep(time, label, "start" if t == 1 else "", into[t], nodes))
        return [*steps, _DrawnStep("", "", "end", into[None], [])] if into[None] else steps

    def _label(self, value: Fraction) -> str:
        """A number that is short enough for the trellis."""
        style = self.document.style
        if len(full := str(style.write(value))) <= 8:
            return full
        short = NumeralStyle("decimals", min(style.digits, _NODE_DIGITS))
        return str(short.write(value)).replace(" ", "")


def notebook_frame(page: str) -> str:
    """A page inside a frame, which keeps its style, script and keys apart from a notebook's."""
    size = "width: 100%; height: 44em; border: 0"
    return f'<iframe title="Worked solution" style="{size}" srcdoc="{escape(page)}"></iframe>'


def _identifier(place: Node | Edge | None) -> str:
    if isinstance(place, Edge):
        return f"{_identifier(place.source)}-{_identifier(place.target)}"
    if place is None:
        return "none"
    return f"{f'q{place.sequence}' if place.sequence else ''}t{place.step}s{place.state}"
