"""A document as one HTML page that needs no other file.

Each number in the working carries the name of its node or edge (`data-at`), which is all that the
page's script needs to light up the trellis.
"""

from collections import defaultdict
from fractions import Fraction
from html import escape
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined

from hmmx.worked.document import Diagram, Heading
from hmmx.worked.expressions import Edge, Equation, Node, Quantity
from hmmx.worked.numerals import NumberStyle
from hmmx.worked.render.writer import Writer, replace_scripts

_COLOURS = 6
_NODE_DIGITS = 4

# The drawing's measures, in pixels.
_NODE_WIDTH, _NODE_HEIGHT = 104, 44
_COLUMN, _ROW = 196, 70
_TOP, _SIDE = 52, 84


class HtmlWriter(Writer):
    def write(self) -> str:
        folder = files(__package__)
        template, style, script = (
            folder.joinpath(name).read_text(encoding="utf-8")
            for name in ("page.html", "page.css", "page.js")
        )
        jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
        diagram = self.document.diagram
        return jinja.from_string(template).render(
            document=self.document,
            blocks=self.blocks(),
            drawing=self._drawing(diagram) if diagram else None,
            style=style,
            script=script,
        )

    def text(self, text: str) -> str:
        return escape(text)

    def maths(self, text: str) -> str:
        return replace_scripts(escape(text), "<sub>%s</sub>", "<sup>%s</sup>")

    def name(self, name: str) -> str:
        return f"<bdi>{escape(name)}</bdi>"  # or a right-to-left name would reorder the formula

    def quantity(self, written: str, quantity: Quantity) -> str:
        if quantity.place is None:
            return written
        return f'<span data-at="{_identifier(quantity.place)}">{written}</span>'

    def term(self, written: str, index: int) -> str:
        return f'<span class="term" data-colour="{index % _COLOURS}">{written}</span>'

    def heading(self, heading: Heading) -> str:
        return f"<h{heading.level + 1}>{escape(heading.text)}</h{heading.level + 1}>"

    def paragraph(self, text: str) -> str:
        return f"<p>{escape(text)}</p>"

    def rule(self, formula: str) -> str:
        return f'<p class="rule">{self.maths(formula)}</p>'

    def equation(self, equation: Equation) -> str:
        *formula, worked = self.lines(equation)
        parts = [*(("formula", line) for line in formula), ("worked", worked)]
        if equation.note:
            parts.append(("note", escape(equation.note)))
        body = "".join(f'<div class="{kind}">{line}</div>' for kind, line in parts)
        place = equation.result.place
        target = f' data-node="{_identifier(place)}"' if place else ""
        return f'<div class="equation"{target}>{body}</div>'

    def table(self, rows: list[list[str]]) -> str:
        header, *body = rows
        head = "".join(f"<th>{cell}</th>" for cell in header)
        lines = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in body)
        return f'<div class="scroll"><table><tr>{head}</tr>{lines}</table></div>'

    def _drawing(self, diagram: Diagram) -> dict[str, Any]:
        """Where everything in the trellis goes, and what is written on it."""
        style = self.document.style
        short = NumberStyle("decimals", min(style.digits, _NODE_DIGITS))

        def label(value: Fraction) -> str:
            full = str(style.write(value))
            return full if len(full) <= 10 else str(short.write(value)).replace(" ", "")

        values = defaultdict(list)
        equations = (block for block in self.document.blocks if isinstance(block, Equation))
        for index, equation in enumerate(equations):
            letter = equation.result.symbol[0][0]
            values[equation.result.place].append((index, letter, label(equation.value)))
        for node in diagram.nodes():
            if node not in values:  # a method without a table shows what each state emits
                emitted = diagram.emissions[node.step - 1][node.state]
                values[node].append((0, "b", label(emitted.value)))

        steps, states = len(diagram.observations), len(diagram.states)
        has_end = any(edge.target is None for edge in diagram.edges)
        right = _centre(Node(steps, 0))[0] + _NODE_WIDTH / 2
        start = (10, _TOP + states * _ROW / 2)
        end = (right + _SIDE - 10, start[1])
        return {
            "width": right + (_SIDE if has_end else 10),
            "height": _TOP + states * _ROW,
            "top": _TOP,
            "row": _ROW,
            "node": (_NODE_WIDTH, _NODE_HEIGHT),
            "states": diagram.states,
            "terminals": [start, end] if has_end else [start],
            "columns": [
                (step, _centre(Node(step, 0))[0], observation)
                for step, observation in enumerate(diagram.observations, 1)
            ],
            "nodes": [(_identifier(node), _centre(node), values[node]) for node in diagram.nodes()],
            "edges": [
                {
                    "id": _identifier(edge),
                    "source": _centre(edge.source, +1) if edge.source else start,
                    "target": _centre(edge.target, -1) if edge.target else end,
                    "label": label(probability),
                    "kind": "kept" if edge in diagram.kept else "" if probability else "zero",
                }
                for edge, probability in diagram.edges.items()
            ],
        }


def notebook_frame(page: str) -> str:
    """A page inside a frame, which keeps its style, script and keys apart from a notebook's."""
    size = "width: 100%; height: 40em; border: 0"
    return f'<iframe title="Worked solution" style="{size}" srcdoc="{escape(page)}"></iframe>'


def _centre(node: Node, side: int = 0) -> tuple[float, float]:
    """The middle of a node's box; with `side` −1 or +1, the middle of its left or right edge."""
    x = _SIDE + (node.step - 1) * _COLUMN + (1 + side) * _NODE_WIDTH / 2
    return x, _TOP + (node.state + 0.5) * _ROW


def _identifier(place: Node | Edge | None) -> str:
    if isinstance(place, Edge):
        return f"{_identifier(place.source)}-{_identifier(place.target)}"
    return f"t{place.step}s{place.state}" if place else "none"
