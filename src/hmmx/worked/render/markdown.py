"""A document as Markdown. Its mathematics is Unicode, so that any viewer can show it."""

import re

from hmmx.worked.document import Heading, WrongCell
from hmmx.worked.expressions import Equation
from hmmx.worked.render.writer import Writer

# The last two cases would become a link or an emoji.
_SPECIAL = re.compile(r"[\\`*_#|\[\]{}<>&~$^@]|:(?=\S)|(?<=www)\.")
# Every dialect knows these escapes. For the rest, only a character reference holds in all.
_ESCAPES = {each: f"\\{each}" for each in "*_#|"} | {"<": "&lt;", ">": "&gt;", "&": "&amp;"}


class MarkdownWriter(Writer):
    def write(self) -> str:
        return "\n\n".join([f"# {self.text(self.document.title)}", *self.blocks()]) + "\n"

    def text(self, text: str) -> str:
        return _SPECIAL.sub(lambda found: _ESCAPES.get(found[0], f"&#{ord(found[0])};"), text)

    def maths(self, text: str) -> str:
        return text.replace("*", r"\*")

    def wrong_cell(self, cell: WrongCell) -> str:
        written = super().wrong_cell(cell)
        return f"**{written}**" if cell.kind == "slip" else written

    def heading(self, heading: Heading) -> str:
        return f"{'#' * (heading.level + 1)} {self.text(heading.text)}"

    def paragraph(self, text: str) -> str:
        return self.text(text)

    def rule(self, formula: str) -> str:
        return f"> {self.maths(formula)}"

    def equation(self, equation: Equation) -> str:
        note = [self.text(equation.note)] if equation.note else []
        return "  \n".join([*self.lines(equation), *note])

    def table(self, rows: list[list[str]]) -> str:
        header, *body = rows
        ruled = [header, ["---"] * len(header), *body]
        return "\n".join(f"| {' | '.join(row)} |" for row in ruled)
