"""A marking put into words: the user's tables, each slip worked again, and the verdict."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from hmmx.worked.checking.lookalikes import METHODS
from hmmx.worked.checking.marking import Entry, Marking, TableAttempt
from hmmx.worked.checking.rounding import PLAIN, as_decimal
from hmmx.worked.document import (
    Block,
    Document,
    Heading,
    Paragraph,
    TableBlock,
    TableCell,
    WrongCell,
)
from hmmx.worked.expressions import Expression, Formula, Operation, Quantity, define
from hmmx.worked.numerals import NumeralStyle

_MOST_EXPLAINED = 10
_KEY = (
    "SLIP marks a number that does not follow from your earlier ones. A number marked “carried” "
    "is wrong too, but you worked it out correctly from an earlier wrong number, so it will come "
    "right when that is mended."
)


def title_of(attempt: TableAttempt) -> str:
    return attempt.scale.phrase.format(attempt.reading.table.title)


def report(marking: Marking, swapped: Mapping[str, TableAttempt], style: NumeralStyle) -> Document:
    """`swapped` holds the attempts at another quantity, by the title of what was asked for."""
    blocks = [block for attempt in marking.attempts for block in _marked(attempt, marking)]
    if marking.wrong:
        blocks += [Paragraph(_KEY), *_slips(marking)]
    title = f"A check of your working for {_listed([title_of(each) for each in marking.attempts])}"
    sentences = [
        *(_swap(*each, marking) for each in swapped.items()),
        *_verdict(marking, swapped, style),
    ]
    return Document(title, blocks, " ".join(sentences), style)


def _marked(attempt: TableAttempt, marking: Marking) -> Iterator[Block]:
    table = attempt.reading.table

    def marked(entry: Entry | None) -> TableCell:
        if entry is None or entry not in marking.wrong:
            return entry.text if entry else ""
        return WrongCell(entry.text, "carried" if marking.wrong[entry] else "slip")

    cells = {(each.row, each.column): each for each in attempt.entries if not each.label}
    layout = "" if table.row_names else f", with a {attempt.reading.line} for each step"
    yield Paragraph(f"Your table, read as {title_of(attempt)}{layout}:")
    yield TableBlock(
        ["" if table.row_names else "t", *table.headings],
        [
            [table.row_name(row), *(marked(cells.get((row, n))) for n in range(len(table.columns)))]
            for row in sorted({row for row, _ in attempt.reading.cells})
        ],
    )
    if totals := [each for each in attempt.entries if each.label]:
        rows = [[each.label, marked(each), _name(each)] for each in totals]
        yield TableBlock(["Your total", "Value", "Read as"], rows)


def _slips(marking: Marking) -> Iterator[Block]:
    given = {each.equation.result.symbol: Fraction(each.value) for each in marking.wrong}
    slips = [entry for entry, is_carried in marking.wrong.items() if not is_carried]
    for entry in slips[:_MOST_EXPLAINED]:
        cell, meaning = entry.equation, ""
        if entry.scale != PLAIN:
            meaning = f", which is {entry.scale.phrase.format(f'{entry.value:.4g}')}"
        yield Heading(f"A slip in {''.join(cell.result.symbol)}")
        yield Paragraph(f"You have {entry.text}{meaning}. It should be:")
        yield cell
        with suppress(ZeroDivisionError):  # The user may have 0 for a divisor.
            own = define(cell.result.symbol, _substituted(cell.expression, given))
            if own.value != cell.value:
                yield Paragraph("Nor does it follow from your own earlier numbers, which give:")
                yield replace(own, brief=True)


def _substituted(expression: Expression, given: Mapping[Formula, Fraction]) -> Expression:
    if isinstance(expression, Quantity):
        return replace(expression, value=given.get(expression.symbol, expression.value))
    operands = tuple(_substituted(operand, given) for operand in expression.operands)
    return Operation(expression.operator, operands)


def _swap(asked: str, attempt: TableAttempt, marking: Marking) -> str:
    method = METHODS.get(attempt.reading.table.name) if attempt.scale == PLAIN else None
    verb = "meant" if marking.wrong else "right"
    hint = f" That is {verb} for the method {method!r}: did you mean it?" if method else ""
    return f"Your table is not {asked} but {title_of(attempt)}, and is marked as that.{hint}"


def _verdict(
    marking: Marking, swapped: Mapping[str, TableAttempt], style: NumeralStyle
) -> Iterator[str]:
    if marking.wrong:
        first, carried = next(iter(marking.wrong)), sum(marking.wrong.values())
        truth = first.scale.write(as_decimal(first.equation.value))
        right = f"{_name(first)} ≈ {truth:.{style.digits}g}"
        if first.scale == PLAIN:
            right = style.equate(_name(first), first.equation.value)
        yield f"The first wrong number: {right}, not {first.text}."
        yield f"Fresh slips: {len(marking.wrong) - carried}."
        yield f"Errors only carried forward: {carried}."
    elif marking.blanks:
        yield "It is right so far, allowing for rounding, but it is not finished."
    else:
        yield f"{'As such, every' if swapped else 'Every'} cell is right, allowing for rounding."
    cells = sum(len(each.reading.cells) for each in marking.attempts)
    yield f"Cells checked: {cells} of {cells + marking.blanks}."
    if totals := sum(len(each.reading.totals) for each in marking.attempts):
        yield f"Totals checked: {totals}."
    if marking.habit.description:
        yield f"You seem to have {marking.habit.description}."


def _name(entry: Entry) -> str:
    return entry.scale.phrase.format("".join(entry.equation.result.symbol))


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
