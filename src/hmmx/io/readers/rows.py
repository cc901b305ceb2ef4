"""The rows of a table that are steps, checked and with their numbers parsed."""

from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmmx.arrays import Booleans
from hmmx.data import arrow
from hmmx.data.arrow import Array
from hmmx.data.sequences import StepError
from hmmx.errors import HMMError
from hmmx.io.cells import is_figure, is_id_name
from hmmx.io.readers.blocks import Block, as_text
from hmmx.io.readers.columns import Choice
from hmmx.io.readers.layout import Layout
from hmmx.io.readers.notes import Notes
from hmmx.io.readers.numbers import NumberParser, share_style
from hmmx.io.readers.records import Request, without_markers

_TOTAL = r"(?i)^((.+ |sub-?)?totals?|sum|summe|gesamt|mean|average):?$"
_WORD = r"^[^-+.0-9−]"


class Rows:
    """Turns blocks of cells into batches with the fields `line`, `value{n}` and `label{n}`."""

    def __init__(
        self, layout: Layout, choice: Choice, request: Request, notes: Notes, is_text: bool
    ) -> None:
        self._layout, self._choice, self._request, self._notes = layout, choice, request, notes
        self._is_text, self.unit = is_text, "line" if is_text else "row"
        self._parsers = {
            n: NumberParser(request, layout.separator, layout.sample(n)) for n in choice.numeric
        }
        self._values = [*choice.observed, *choice.covariates]
        checked = choice.times if request.order != "file" else []
        self._by = [] if choice.by is None else [choice.by]
        self._labels = {*checked, *(choice.kept if request.keep else []), *self._by}

    @property
    def columns(self) -> set[int]:
        """The positions of the columns that are read."""
        return {*self._values, *self._labels}

    def convert(self, block: Block) -> pa.RecordBatch:
        if self._is_text:
            block = self._without_totals(self._without_empty_rows(block))
            share_style({parser: block.cells[n] for n, parser in self._parsers.items()})
        fields = {"line": arrow.from_numpy(block.lines)}
        for n in self._values:
            fields[f"value{n}"] = (
                self._parse(block, n) if n in self._parsers else self._text(block, n)
            )
        for n in self._labels:
            fields[f"label{n}"] = self._text(block, n)
        if (by := self._choice.by) is not None:
            is_empty = arrow.is_among(fields[f"label{by}"], [""])
            if is_empty.any():
                raise HMMError(
                    f"{self.unit} {block.lines[is_empty.argmax()]} has no "
                    f"{self._layout.names[by]!r}. Give every row its sequence's id."
                )
        return pa.RecordBatch.from_arrays(list(fields.values()), list(fields))

    def _text(self, block: Block, column: int) -> Array:
        return block.cells[column] if self._is_text else as_text(block.cells[column])

    def _without_empty_rows(self, block: Block) -> Block:
        """Bare separators are no step if other rows have a time or id. If not, they may be one."""
        said = self._request.empty_rows
        if said == "missing" or (len(block.cells) == 1 and said is None):
            return block
        is_empty = np.ones(len(block.lines), bool)
        for cells in block.cells.values():
            is_empty &= arrow.to_numpy(pc.binary_length(cells)) == 0
            if not is_empty.any():
                return block
        if said is None and not self._choice.labels:
            raise HMMError(
                f"line {block.lines[is_empty.argmax()]} has only separators, so it could be an "
                "empty row or a missing step. Pass --empty-rows skip or --empty-rows missing."
            )
        if said is None:
            self._notes.pass_over(block.lines[is_empty].tolist())
        return block.only(~is_empty)

    def _without_totals(self, block: Block) -> Block:
        """Refuse a row that is labelled as a total, or that lacks the time that others have."""
        choice = self._choice
        if self._request.totals == "keep" or not len(block.lines):
            return block
        is_total = np.zeros(len(block.lines), bool)
        for n in {*choice.kept[:1], *choice.times[:1], *self._by}:
            is_total |= self._strangers(block.cells[n], n)
        if not is_total.any():
            return block
        if self._request.totals == "skip":
            self._notes.pass_over(block.lines[is_total].tolist())
            return block.only(~is_total)
        index = int(is_total.argmax())
        line = int(block.lines[index])
        cells = " | ".join(column[index].as_py() for column in block.cells.values())
        remedy = self._remedy_for_headers(line) or (
            "Pass --totals skip to leave out such rows, or --totals keep if they are data."
        )
        raise HMMError(f"line {line} looks like a row of totals or a note: {cells!r:.60}. {remedy}")

    def _strangers(self, cells: Array, column: int) -> Booleans:
        sample, choice = self._layout.sample(column), self._choice
        # Ids may run 1, 2, X; times may not.
        is_time = column in choice.times or (
            column in choice.labels
            and column != choice.by
            and not is_id_name(self._layout.names[column])
        )
        pattern = _WORD if is_time and 2 * sum(map(is_figure, sample)) > len(sample) else _TOTAL
        found: list[str] = []
        if (pc.max(cells).as_py() or "") >= "A":  # Columns of figures are thus soon passed.
            distinct = pc.unique(cells)
            found = distinct.filter(pc.match_substring_regex(distinct, pattern)).to_pylist()
        found = [cell for cell in found if not self._request.is_missing(cell)]
        # A row of units, or a bare total, is the only one to have no time.
        is_always_timed = len(sample) >= max(len(self._layout.rows) - 1, 4)
        if column in choice.times and is_always_timed and self._request.empty_rows != "missing":
            found.append("")
        return arrow.is_among(cells, found) if found else np.zeros(len(cells), bool)

    def _parse(self, block: Block, column: int) -> Array:
        cells = block.cells[column]
        is_typed = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)
        if any(test(cells.type) for test in is_typed):
            numbers = arrow.without_nulls(cells.cast(pa.float64(), safe=False), np.nan)
            return arrow.from_numpy(without_markers(numbers, self._request.missing))
        try:
            return arrow.from_numpy(self._parsers[column].parse(self._text(block, column)))
        except StepError as error:
            self._refuse_cell(int(block.lines[error.index]), column, error)

    def _refuse_cell(self, line: int, column: int, error: StepError) -> NoReturn:
        message = f"{self.unit} {line}, column {self._layout.names[column]!r}: {error.worded()}"
        if remedy := self._remedy_for_headers(line):
            is_surely_header = len(self._layout.rows_of_words(self._parsers)) > 1
            complaint = message.partition(" Correct it")[0] if is_surely_header else message
            message = f"{complaint} {remedy}"
        elif (
            self._request.header is None
            and not self._layout.header
            and line == self._layout.rows[0].line
        ):
            message += " Pass --header if that line is the header."
        elif column in self._choice.covariates:
            message += f" If the values are levels, pass --factor {self._layout.names[column]!r}."
        raise HMMError(message) from None

    def _remedy_for_headers(self, line: int) -> str:
        """What to do if this line, and any like it, are more of the header."""
        worded = self._layout.rows_of_words(self._parsers) if self._is_text else []
        if not self._parsers or not worded or worded[0].line != line:
            return ""
        skip, last = self._request.skip, worded[-1].line
        if last > line:
            option = skip.option_with(line, last)
            return f"If lines {line} to {last} are more of the header, pass {option}."
        return (
            f"If line {line} is the header, pass {skip.option_with(1, line - 1)}; "
            f"if it is not data, {skip.option_with(line, line)}."
        )
