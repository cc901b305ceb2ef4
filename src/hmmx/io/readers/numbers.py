"""Cells of text as numbers, with either decimal mark."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import filterfalse
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmmx.arrays import Floats
from hmmx.data import arrow
from hmmx.data.arrow import Array
from hmmx.data.sequences import StepError
from hmmx.io.cells import MISSING, NUMBER, is_figure
from hmmx.io.readers.records import Request, without_markers

_PERHAPS_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_WITH_BOTH_MARKS = re.compile(r"[-+−]?\d{1,3}([.,])(\d{3}\1)*\d{3}(?!\1)(?P<decimal>[.,])\d+")
_PLAIN = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)$"
_CURRENCY = re.compile("[$€£¥]")
_MOST_JUDGED = 1_000


class _Style(NamedTuple):
    decimal_mark: str
    is_grouped: bool  # whether to take out thousands separators, rather than refuse them


class NumberParser:
    """Reads the numbers of one column. Its first cells with a point or comma say how they are
    written, and all the others must agree."""

    def __init__(self, request: Request, separator: str, sample: Sequence[str]) -> None:
        self._request, self._separator = request, separator
        self.style = _Style(request.decimal, is_grouped=True) if request.decimal else None
        self._currency = "".join(_CURRENCY.findall("".join(sample))[:1])
        self._sample = [cell.replace(self._currency, "").strip() for cell in sample]

    def parse(self, cells: Array) -> Floats:
        """NaN for what is missing. A cell that is no number is a `StepError`."""
        self.learn_style(cells)
        text = self._without_currency(cells)
        # Each repair is slower and rarer than the last, so the quick cast is tried before each.
        repairs: list[Callable[[Array], Array]] = [self._null_if_missing, self._tidy]
        if self._request.missing:
            text = repairs.pop(0)(text)
        for repair in [*repairs, None]:
            with suppress(pa.ArrowInvalid):
                self._with_points(text[:100]).cast(pa.float64())  # A long cast fails slowly.
                numbers = self._with_points(text).cast(pa.float64())
                return without_markers(arrow.without_nulls(numbers, np.nan), self._request.missing)
            text = repair(text) if repair else text
        is_plain = pc.match_substring_regex(self._with_points(text), _PLAIN).cast(pa.uint8())
        index = int(arrow.without_nulls(is_plain, 1).argmin())
        raise _not_a_number(cells[index].as_py(), index)

    def learn_style(self, cells: Array) -> None:
        self.style = self.style or self._find_style(self._without_currency(cells))

    def _without_currency(self, cells: Array) -> Array:
        if not self._currency:
            return cells
        return pc.utf8_trim_whitespace(pc.replace_substring(cells, self._currency, ""))

    def _null_if_missing(self, text: Array) -> Array:
        markers = [*MISSING, *map(str.lower, self._request.missing)]
        is_missing = pc.is_in(pc.utf8_lower(text), value_set=arrow.from_texts(markers))
        return pc.if_else(is_missing, pa.nulls(1, text.type)[0], text)

    def _tidy(self, text: Array) -> Array:
        """With plain minus signs, truth values as digits, and no thousands separators."""
        text = pc.replace_substring(text, "−", "-")
        text = pc.replace_substring_regex(text, "(?i)^true$", "1")
        text = pc.replace_substring_regex(text, "(?i)^false$", "0")
        if self.style and self.style.is_grouped:
            mark = self.style.decimal_mark
            group = f"[{'.' if mark == ',' else ','}'’ \u00a0\u202f]"
            grouped = rf"^[-+]?\d{{1,3}}({group}\d{{3}})+([{mark}]\d*)?$"
            ungrouped = pc.replace_substring_regex(text, group, "")
            text = pc.if_else(pc.match_substring_regex(text, grouped), ungrouped, text)
        return text

    def _with_points(self, text: Array) -> Array:
        if self.style and self.style.decimal_mark == ",":
            return pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
        return text

    def _find_style(self, text: Array) -> _Style | None:
        """None as long as no number has had a point or a comma."""
        has_mark = pc.or_(pc.match_substring(text, "."), pc.match_substring(text, ","))
        places = np.flatnonzero(arrow.to_numpy(has_mark))[:_MOST_JUDGED]
        marked = text.take(arrow.from_numpy(places)).to_pylist()
        for both in filter(None, map(_WITH_BOTH_MARKS.fullmatch, marked)):
            return _Style(both["decimal"], is_grouped=True)
        if not (numbers := list(filter(NUMBER.fullmatch, marked))):
            return None
        for cell in filterfalse(_PERHAPS_THOUSANDS.fullmatch, numbers):
            return _Style("," if cell.count(",") == 1 else ".", is_grouped=False)
        # Semicolons go with decimal commas, and other separators with points. Even so, 1.120
        # beside 963 is in doubt, unless commas part the cells.
        mark = "," if "," in numbers[0] else "."
        whole = re.compile(r"-?\d{1,3}" if mark == "," else r"-?\d{3}")
        is_usual = (mark == ",") == (self._separator == ";")
        if is_usual and (self._separator == "," or not any(map(whole.fullmatch, self._sample))):
            return _Style(mark, is_grouped=False)
        raise StepError(
            f"the mark in {numbers[0]!r}",
            places[marked.index(numbers[0])],
            "could be a decimal mark or a thousands separator. "
            "Name the decimal mark: --decimal . or --decimal ,",
        )


def share_style(columns: Mapping[NumberParser, Array]) -> None:
    """A column of numbers like 1,234 goes by the mark that any other column shows."""
    doubtful = []
    for parser, cells in columns.items():
        try:
            parser.learn_style(cells)
        except StepError:
            doubtful.append(parser)
    for parser in doubtful:
        parser.style = next((each.style for each in columns if each.style), None)


def _not_a_number(cell: str, index: int) -> StepError:
    remedy = f"Correct it, or pass --missing {cell!r:.60} if it marks a missing value."
    if len(cell.split()) > 2 and all(map(is_figure, cell.split())):
        remedy = "Pass --lines if each line is a sequence."
    elif is_figure(cell) and not set(cell[1:]) & set("-/:"):
        remedy = "Remove any thousands separators, or name the decimal mark with --decimal."
    return StepError(f"{cell!r:.60}", index, f"is not a number. {remedy}")
