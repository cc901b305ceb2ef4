"""Models and results as short labelled tables, in a terminal and in a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

_AT_EACH_END = 5
_LONGEST_NAME = 40
_GAP = "…"


class Table(NamedTuple):
    """Values with named rows and columns. Only the cells that are shown are ever read."""

    title: str
    rows: Any
    columns: Any  # None numbers them, unless there is only one.
    values: Any
    show: Callable[[Any], str] = "{:.6g}".format

    def cells(self) -> list[list[str]]:
        """The text of the header and of each row, with the middle of a large table left out."""
        values = self.values
        if values.ndim != 2:
            values = values.reshape(len(values), int(np.prod(values.shape[1:])))
        width = values.shape[1]
        names = self.columns or (range(width) if width > 1 else [""])
        columns = _kept(width)
        lines = [[self.title, *(_GAP if j is None else _label(names[j]) for j in columns)]]
        for i in _kept(values.shape[0]):
            shown = (_GAP if i is None or j is None else self.show(values[i, j]) for j in columns)
            lines.append([_GAP if i is None else _label(self.rows[i]), *shown])
        return lines

    def to_text(self) -> str:
        return text_table(self.cells())

    def to_html(self) -> str:
        return html_table(self.cells())


def text_table(lines: list[list[str]], left: tuple[int, ...] = (0,)) -> str:
    """Cells in columns. Those at the positions in `left` are aligned left, and the rest right."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    sides = [str.rjust] * len(widths)
    for position in left:
        sides[position] = str.ljust
    rows = (zip(sides, line, widths, strict=True) for line in lines)
    return "\n".join("  ".join(side(cell, n) for side, cell, n in row).rstrip() for row in rows)


def html_table(lines: list[list[str]]) -> str:
    """The first line is the header, and the first cell of each other line is its label."""
    from html import escape

    header, *body = ([escape(cell) for cell in line] for line in lines)
    rows = (f"<tr><th>{label}</th>{_tags('td', cells)}</tr>" for label, *cells in body)
    head = f"<thead><tr>{_tags('th', header)}</tr></thead>"
    return f"<table>{head}<tbody>{''.join(rows)}</tbody></table>"


class Displayed(ABC):
    """Something that shows itself as a headline over tables."""

    @abstractmethod
    def _headline(self) -> str: ...

    @abstractmethod
    def _tables(self) -> list[Table]: ...

    def __repr__(self) -> str:
        return "\n\n".join([self._headline(), *(table.to_text() for table in self._tables())])

    def _repr_html_(self) -> str:
        from html import escape

        tables = "".join(table.to_html() for table in self._tables())
        # The classes keep MathJax from typesetting what lies between two names with a $.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(self._headline())}</p>'
            '<div style="display:flex;flex-wrap:wrap;gap:0 2em;align-items:start">'
            f"{tables}</div></div>"
        )


def abridged(values: Any) -> str:
    """A list's repr, with the middle of a long one left out."""
    return f"[{', '.join(_GAP if i is None else _item(values[i]) for i in _kept(len(values)))}]"


def _item(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return abridged(value)
    return f"{value:.6g}" if isinstance(value, float) else repr(value)


def _kept(count: int) -> list[int | None]:
    if count <= 2 * _AT_EACH_END + 2:
        return list(range(count))
    return [*range(_AT_EACH_END), None, *range(count - _AT_EACH_END, count)]


def printable(name: object) -> str:
    return str(name) if str(name).isprintable() else repr(name)


def _label(name: object) -> str:
    text = printable(name)
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + _GAP


def _tags(tag: str, cells: list[str]) -> str:
    return "".join(f"<{tag}>{cell}</{tag}>" for cell in cells)
