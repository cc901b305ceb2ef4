"""A document as text for a terminal."""

import textwrap
import unicodedata

from hmmx.worked.document import Heading
from hmmx.worked.expressions import Equation
from hmmx.worked.render.writer import Writer

_WIDTH = 100


class TextWriter(Writer):
    gap = "\n"

    def write(self) -> str:
        return "\n\n".join([_underlined(self.document.title, "="), *self.blocks()])

    def text(self, text: str) -> str:
        return text

    def heading(self, heading: Heading) -> str:
        return _underlined(heading.text, "-") if heading.level == 1 else heading.text

    def paragraph(self, text: str) -> str:
        return textwrap.fill(text, _WIDTH, break_long_words=False, break_on_hyphens=False)

    def rule(self, formula: str) -> str:
        return f"    {formula}"

    def equation(self, equation: Equation) -> str:
        lines = [_wrapped(line.split(self.gap)) for line in self.lines(equation)]
        if equation.note:
            lines.append(textwrap.indent(self.paragraph(equation.note), "  "))
        return "\n".join(lines)

    def table(self, rows: list[list[str]]) -> str:
        widths = [max(map(_columns, column)) for column in zip(*rows, strict=True)]
        padded = (
            (cell + " " * (width - _columns(cell)) for cell, width in zip(row, widths, strict=True))
            for row in rows
        )
        return "\n".join(f"  {'   '.join(row)}".rstrip() for row in padded)


def _underlined(text: str, mark: str) -> str:
    return f"{text}\n{mark * _columns(text)}"


def _wrapped(pieces: list[str]) -> str:
    lines = [f"  {pieces[0]}"]
    for piece in pieces[1:]:
        if len(lines[-1]) + len(piece) < _WIDTH:
            lines[-1] += f" {piece}"
        else:
            lines.append(f"        {piece}")
    return "\n".join(lines)


def _columns(text: str) -> int:
    """The width on a terminal, where a Chinese character takes two places and an accent none."""
    return sum(
        2 if unicodedata.east_asian_width(each) in "WF" else 1
        for each in text
        if not unicodedata.combining(each)
    )
