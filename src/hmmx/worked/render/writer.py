"""What the formats share: the order of a document, and the reading of an expression."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import ClassVar

from hmmx.worked.document import (
    Document,
    GeneralFormula,
    Heading,
    Paragraph,
    TableBlock,
    TableCell,
    WrongCell,
)
from hmmx.worked.expressions import (
    Equation,
    Expression,
    Formula,
    Operation,
    Quantity,
    Verbatim,
    quantities,
)
from hmmx.worked.numerals import Numeral

_SUBSCRIPTS = re.compile("[₀-₉₊₋ₜᵢⱼ]+")
_SUPERSCRIPTS = re.compile("[⁰¹²³⁴-⁹]+")


def replace_scripts(text: str, below: str, above: str) -> str:
    """Put each run of subscript or superscript characters into a template, as ordinary ones."""

    def into(template: str) -> Callable[[re.Match[str]], str]:
        return lambda run: template % unicodedata.normalize("NFKC", run[0])

    return _SUPERSCRIPTS.sub(into(above), _SUBSCRIPTS.sub(into(below), text))


class Writer(ABC):
    """Writes one document. A format supplies its escaping and the layout of each kind of block."""

    gap: ClassVar[str] = " "  # a space inside an expression at which a line may break
    joint: ClassVar[str] = ""  # the same, where there is no space

    def __init__(self, document: Document) -> None:
        self.document = document

    @abstractmethod
    def text(self, text: str) -> str:
        """Words, or a user's name, with nothing left that the format would act on."""

    @abstractmethod
    def heading(self, heading: Heading) -> str: ...

    @abstractmethod
    def paragraph(self, text: str) -> str: ...

    @abstractmethod
    def rule(self, formula: str) -> str: ...

    @abstractmethod
    def equation(self, equation: Equation) -> str: ...

    @abstractmethod
    def table(self, rows: list[list[str]]) -> str:
        """A table of cells that are already written, the header first."""

    def maths(self, text: str) -> str:
        return self.text(text)

    def name(self, name: str) -> str:
        return self.text(name)

    def numeral(self, text: str) -> str:
        return text

    def quantity(self, written: str, quantity: Quantity) -> str:
        return written

    def term(self, written: str, index: int, operation: Operation) -> str:
        """One of the terms of a sum, or of the candidates for a maximum."""
        return written

    def cell(self, cell: TableCell) -> str:
        if isinstance(cell, WrongCell):
            return self.wrong_cell(cell)
        if isinstance(cell, Quantity):
            return self.number_cell(cell)
        return self.text(cell)

    def number_cell(self, quantity: Quantity) -> str:
        return self.text(str(self.document.style.write(quantity.value)))

    def wrong_cell(self, cell: WrongCell) -> str:
        return self.text(f"{cell.text} {'SLIP' if cell.kind == 'slip' else cell.kind}")

    def blocks(self) -> Iterator[str]:
        """Each block of the document, written; the answer comes last."""
        for block in (*self.document.blocks, Heading("Answer"), Paragraph(self.document.answer)):
            match block:
                case Heading():
                    yield self.heading(block)
                case Paragraph():
                    yield self.paragraph(block.text)
                case GeneralFormula():
                    yield self.rule(block.formula)
                case Equation():
                    yield self.equation(block)
                case TableBlock():
                    rows = (block.header, *block.rows)
                    yield self.table([[self.cell(cell) for cell in row] for row in rows])

    def lines(self, equation: Equation) -> list[str]:
        """A cell's formula, and then the same with the numbers put in and the result."""
        style, expression = self.document.style, equation.expression
        left = self.formula(equation.result.symbol)
        spelled = self.expression(expression, lambda quantity: self.formula(quantity.symbol))
        formula = f"{left} = {spelled}"
        result = self.result(style.write(equation.value))
        numerals = {id(each): style.write(each.value) for each in quantities(expression)}
        if len(numerals) == 1:
            return [f"{formula if spelled and not equation.brief else left} {result}"]
        is_divided = isinstance(expression, Operation) and expression.operator == "quotient"
        relation = self.maths("=" if all(each.exact for each in numerals.values()) else "≈")
        numbers = self.expression(
            expression, lambda each: self.operand(numerals[id(each)].text, is_divided)
        )
        worked = f"{left} {relation} {numbers}{self.gap}{result}"
        return [worked] if equation.brief else [formula, worked]

    def operand(self, text: str, is_divided: bool) -> str:
        """A number that is put in. It is bracketed where its sign or its bar could be misread."""
        is_ambiguous = text.startswith("-") or (is_divided and "/" in text)
        return f"({self.numeral(text)})" if is_ambiguous else self.numeral(text)

    def formula(self, formula: Formula) -> str:
        return "".join(
            self.name(piece) if isinstance(piece, Verbatim) else self.maths(piece)
            for piece in formula
        )

    def expression(
        self, expression: Expression, write: Callable[[Quantity], str], within: str = ""
    ) -> str:
        """An expression, with `write` giving each quantity as a symbol or as a number."""
        if isinstance(expression, Quantity):
            return self.quantity(write(expression), expression)
        operator = expression.operator
        parts = [self.expression(operand, write, operator) for operand in expression.operands]
        if operator == "product":
            times = self.maths("×")
            if within in ("", "quotient"):
                return f"{self.gap}{times} ".join(parts)
            return f"{self.joint}{times}".join(parts)
        if operator == "quotient":
            return f"{self.gap}/ ".join(parts)
        if operator == "squared gap":
            return f"({parts[0]} {self.maths('−')} {parts[1]}){self.maths('²')}"
        terms = [self.term(part, index, expression) for index, part in enumerate(parts)]
        if operator == "max":
            return f"{self.maths('max')}({f',{self.gap}'.join(terms)})"
        added = f"{self.gap}+ ".join(terms)
        return f"({added})" if within else added

    def result(self, numeral: Numeral) -> str:
        return f"{self.maths(numeral.relation)} {self.numeral(numeral.text)}"
