"""A table's rows gathered into sequences, and handed over in batches of bounded size.

The rows of different ids may lie anywhere in the file. They are sorted by id in runs that fit in
memory, which wait in a temporary file and are then merged: a stable external merge sort.
"""

import errno
import tempfile
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hmmx.arrays import Integers
from hmmx.data import arrow
from hmmx.data.names import difference, fold
from hmmx.errors import HMMError
from hmmx.io.readers import records
from hmmx.io.readers.records import Request

_PAGE_ROWS = 4_096  # one page of each run is in memory during the merge
_SPOOLED_BYTES = 1 << 20


class Group(NamedTuple):
    """The rows of some sequences, end to end; or of a piece of one."""

    names: list[str]
    lengths: Integers
    rows: pa.Table
    unfinished: bool = False
    fraction_read: float | None = None


def one_sequence(blocks: Iterable[pa.RecordBatch], name: str, request: Request) -> Iterator[Group]:
    """All the rows as one sequence, in pieces if the request allows."""
    size = request.batch_steps if request.in_pieces else None
    held = None
    for rows in _regrouped(blocks, size):
        if held is not None:
            yield Group([name], np.array([len(held)]), held, unfinished=True)
        held = rows
    if held is not None:
        yield Group([name], np.array([len(held)]), held)


def by_id(
    blocks: Iterable[pa.RecordBatch], field: str, request: Request, unit: str
) -> Iterator[Group]:
    """A sequence for each text in `field`, in order of first appearance."""
    ids = _Ids(request, unit)
    with tempfile.SpooledTemporaryFile(_SPOOLED_BYTES) as spool:
        try:
            page_counts = _write_runs(spool, _regrouped(blocks, request.batch_steps), field, ids)
        except OSError as error:
            if error.errno == errno.ENOSPC:
                error.filename = f"the temporary folder {tempfile.gettempdir()} (TMPDIR)"
            raise
        if not page_counts:
            return
        pages = pa.ipc.open_file(spool)
        edges = np.cumulative_sum(page_counts, include_initial=True).tolist()
        runs = [_Run(map(pages.get_batch, range(*span))) for span in pairwise(edges)]
        fractions = ids.lengths.cumsum() / ids.lengths.sum()
        for first, stop in pairwise(ids.batch_edges()):
            parts = (page for run in runs for page in run.take(stop))
            if stop - first == 1:
                groups = one_sequence(parts, ids.names[first], request)
            else:
                rows = pa.Table.from_batches(list(parts)).combine_chunks()
                rows = _sorted_by_id(rows, arrow.to_numpy(rows["id"].chunk(0)))
                groups = iter([Group(ids.names[first:stop], ids.lengths[first:stop], rows)])
            for group in groups:
                yield group._replace(fraction_read=float(fractions[stop - 1]))


class _Ids:
    """The ids met so far, numbered in order of first appearance."""

    def __init__(self, request: Request, unit: str) -> None:
        self.request, self._unit = request, unit
        self.names: list[str] = []
        self.lengths = self._first_lines = self._last_lines = np.zeros(0, np.int64)
        self._numbers: dict[str, int] = {}  # by the folded name, unless the case is to be kept

    def number(self, texts: arrow.Array, lines: Integers) -> Integers:
        """The number of each row's id."""
        coded = texts.dictionary_encode()  # whose dictionary is in order of first appearance
        codes, distinct = arrow.to_numpy(coded.indices), coded.dictionary.to_pylist()
        numbers = np.empty(len(distinct), np.int32)
        for code, name in enumerate(distinct):
            key = name if self.request.case == "keep" else fold(name)
            number = numbers[code] = self._numbers.setdefault(
                name if key == name else key, len(self.names)
            )
            if number == len(self.names):
                self.names.append(name)
            elif (first := self.names[number]) != name and self.request.case is None:
                raise HMMError(
                    f"{self._unit} {lines[(codes == code).argmax()]}: the id {name!r} "
                    f"{difference(first, name)}. Pass --case lower if they are one id, "
                    "or --case keep if they are two."
                )
        found: Integers = numbers[codes]
        self._record(found, lines)
        return found

    def _record(self, numbers: Integers, lines: Integers) -> None:
        new = len(self.names) - len(self.lengths)
        self.lengths = np.pad(self.lengths, (0, new)) + np.bincount(numbers, None, len(self.names))
        if self.request.keep:
            self._first_lines = np.pad(self._first_lines, (0, new), constant_values=lines[-1])
            self._last_lines = np.pad(self._last_lines, (0, new))
            np.minimum.at(self._first_lines, numbers, lines)
            np.maximum.at(self._last_lines, numbers, lines)

    def batch_edges(self) -> list[int]:
        """The id with which each batch begins, and lastly the number of ids. A long sequence is a
        batch by itself. To keep the order of rows, no batch parts ids whose rows mingle."""
        count, size = len(self.names), self.request.batch_steps
        allowed = np.arange(1, count + 1)
        if self.request.keep:
            is_clear = np.maximum.accumulate(self._last_lines)[:-1] < self._first_lines[1:]
            allowed = allowed[np.append(is_clear, True)]
        offsets = np.cumulative_sum(self.lengths, include_initial=True)
        edges = [0]
        while (first := edges[-1]) < count:
            fitting = int(offsets.searchsorted(offsets[first] + size, side="right")) - 1
            wanted = min(max(fitting, first + 1), first + records.BATCH_SEQUENCES)
            edges.append(int(allowed[allowed.searchsorted(wanted)]))
        return edges


class _Run:
    """Rows that are sorted by id, read a page at a time."""

    def __init__(self, pages: Iterator[pa.RecordBatch]) -> None:
        self._pages = pages
        self._page = next(pages, None)

    def take(self, stop: int) -> Iterator[pa.RecordBatch]:
        """The rows not yet taken whose ids are numbered below `stop`."""
        while (page := self._page) is not None:
            count = int(arrow.to_numpy(page["id"]).searchsorted(stop))
            is_used_up = count == len(page)
            self._page = next(self._pages, None) if is_used_up else page[count:]
            if count:
                yield page[:count]
            if not is_used_up:
                return


def _write_runs(spool: object, runs: Iterable[pa.Table], field: str, ids: _Ids) -> list[int]:
    """Save each run in order of id, and return how many pages each has."""
    writer, page_counts = None, []
    for rows in runs:
        numbers = ids.number(rows[field].chunk(0), arrow.to_numpy(rows["line"].chunk(0)))
        rows = rows if ids.request.keep else rows.drop_columns(field)
        rows = _sorted_by_id(rows.append_column("id", arrow.from_numpy(numbers)), numbers)
        writer = writer or pa.ipc.new_file(spool, rows.schema)
        pages = rows.to_batches(_PAGE_ROWS)
        for page in pages:
            writer.write_batch(page)
        page_counts.append(len(pages))
    if writer:
        writer.close()
    return page_counts


def _sorted_by_id(rows: pa.Table, numbers: Integers) -> pa.Table:
    if (numbers[1:] >= numbers[:-1]).all():
        return rows
    # With the row's position in the key, NumPy's quickest sort is a stable one.
    keys = numbers.astype(np.int64) * len(numbers) + np.arange(len(numbers))
    keys.sort()
    return rows.take(arrow.from_numpy(keys % len(numbers)))


def _regrouped(blocks: Iterable[pa.RecordBatch], size: int | None) -> Iterator[pa.Table]:
    """The same rows in tables of `size`, or else in one. Each column is a single array."""
    held, count = [], 0
    for block in blocks:
        held.append(block)
        count += len(block)
        while size and count >= size:
            rows = pa.Table.from_batches(held)
            held, count = rows[size:].to_batches(), count - size
            rows = rows[:size].combine_chunks()
            yield rows
    if count:
        rows, held = pa.Table.from_batches(held).combine_chunks(), []
        yield rows
