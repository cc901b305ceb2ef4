"""A document as LaTeX."""

import re

from hmmx.worked.document import Heading, WrongCell
from hmmx.worked.expressions import Equation, Quantity
from hmmx.worked.render.writer import Writer, replace_scripts

_PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{amsmath,booktabs,iftex,longtable}
\ifPDFTeX
  \usepackage[T1]{fontenc}
  \usepackage{lmodern}
\else
  \usepackage{fontspec} % for names in other scripts, add \setmainfont{a font that has them}
\fi
\begin{document}"""

_LAYOUT = r"\raggedright\parindent=0pt \parskip=1.5ex \lineskiplimit=3pt \lineskip=3pt"
_MOST_COLUMNS = 5  # of numbers in a table; more would run off the page

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma "
    "sigma tau upsilon phi chi psi omega"
)
_SYMBOLS = {
    **{chr(ord("α") + n): f"\\{name}" for n, name in enumerate(_GREEK.split()) if name != "o"},
    "×": r"\times",
    "→": r"\to",
    "≈": r"\approx",
    "≤": r"\le",
    "≥": r"\ge",
    "−": "-",
    "Σ": r"\sum",
    "Π": r"\prod",
    "…": r"\ldots",
}
_MATHS = str.maketrans(
    {symbol: f"{command} " for symbol, command in _SYMBOLS.items()}
    | {"|": r"\mid ", "*": "^*", "′": "'"}
)
_TEXT = str.maketrans(
    {symbol: rf"\ensuremath{{{command}}}" for symbol, command in _SYMBOLS.items()}
    | {special: f"\\{special}" for special in "#$%&_{}"}
    # Braces stop ligatures, such as -- and ?`, and keep [ and * from being read as options.
    | {special: f"{{{special}}}" for special in "[]*-'"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"′": r"\ensuremath{'}"}
    | {"`": r"\textasciigrave{}", '"': r"\textquotedbl{}"}
)


class LatexWriter(Writer):
    gap = r"\allowbreak "

    def write(self, standalone: bool) -> str:
        title = rf"\section*{{{self.text(self.document.title)}}}"
        body = "\n\n".join([rf"\begingroup{_LAYOUT}", title, *self.blocks(), r"\endgroup"])
        return f"{_PREAMBLE}\n{body}\n\\end{{document}}\n" if standalone else f"{body}\n"

    def text(self, text: str) -> str:
        # A subscript's minus comes out as −, which pdfLaTeX does not know.
        scripted = replace_scripts(
            text.translate(_TEXT), r"\ensuremath{_{%s}}", r"\ensuremath{^{%s}}"
        )
        return scripted.replace("−", "-")

    def maths(self, text: str) -> str:
        words = re.sub(r"[a-z]{3,}", _word, text)
        return replace_scripts(words, "_{%s}", "^{%s}").translate(_MATHS)

    def name(self, name: str) -> str:
        return rf"\text{{{self.text(name)}}}"

    def numeral(self, text: str) -> str:
        powered = re.sub(r"e(.+)", r"{\\cdot}10^{\1}", text)
        return re.sub(r"(.+)/(.+)", r"\\tfrac{\1}{\2}", powered)

    def wrong_cell(self, cell: WrongCell) -> str:
        written = super().wrong_cell(cell)
        return rf"\fbox{{\textbf{{{written}}}}}" if cell.kind == "slip" else written

    def number_cell(self, quantity: Quantity) -> str:
        numeral = self.document.style.write(quantity.value)
        written = numeral.text if "/" in numeral.text else self.numeral(numeral.text)
        return f"${written}$" if numeral.exact else rf"$\approx {written}$"

    def heading(self, heading: Heading) -> str:
        return rf"\{'sub' * heading.level}section*{{{self.text(heading.text)}}}"

    def paragraph(self, text: str) -> str:
        return self.text(text)

    def rule(self, formula: str) -> str:
        return rf"\[ {self.maths(formula)} \]"

    def equation(self, equation: Equation) -> str:
        # Mathematics in a paragraph, unlike a display, breaks into lines by itself.
        lines = [f"${line}$" for line in self.lines(equation)]
        note = [self.text(equation.note)] if equation.note else []
        return "\\\\*\n".join([*lines, *note])

    def table(self, rows: list[list[str]]) -> str:
        starts = range(1, len(rows[0]), _MOST_COLUMNS)
        return "\n".join(
            _longtable([[row[0], *row[start : start + _MOST_COLUMNS]] for row in rows])
            for start in starts
        )


def _word(found: re.Match[str]) -> str:
    return r"\max " if found[0] == "max" else rf"\mathrm{{{found[0]}}}"


def _longtable(rows: list[list[str]]) -> str:
    header, *body = (" & ".join(row) + r" \\" for row in rows)
    opening = rf"{{\small\begin{{longtable}}[l]{{{'l' * len(rows[0])}}}"
    return "\n".join([opening, header, r"\midrule", *body, r"\end{longtable}}"])
