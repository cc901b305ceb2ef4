"""What every data reader is asked for, and what it hands back."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Floats, Integers
from hmmx.data.names import Case
from hmmx.io.cells import is_missing, is_number_like
from hmmx.io.readers.options import Decimal, EmptyRows, Order, SkippedLines, Totals

# A batch is large enough to keep the engine busy, and small enough not to show in memory.
BATCH_STEPS = 500_000
BATCH_CELLS = 4_000_000  # steps × states
BATCH_SEQUENCES = 50_000

ASCII = tuple(map(chr, range(128)))

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Request:
    """The observations to look for in a file: the user's `Options`, and what a model needs."""

    columns: Sequence[str] = ()  # by name or by number from 1; if empty, the reader chooses
    covariates: Sequence[str] = ()
    factors: Sequence[str] = ()  # covariates that are text, however they look
    by: str | None = None
    # Whether all columns hold symbols, or which do. With None, each column's cells say.
    symbolic: bool | Collection[int] | None = False
    lines: bool = False
    header: bool | None = None
    skip: SkippedLines = field(default_factory=SkippedLines)
    missing: Sequence[str] = ()
    decimal: Decimal | None = None
    quotes: bool | None = None
    empty_rows: EmptyRows | None = None
    totals: Totals | None = None
    order: Order | None = None
    case: Case = None

    n_columns: int = 1
    n_states: int = 1
    model_columns: Sequence[str] = ()  # looked for in any header, unless `columns` are given
    symbols: Sequence[str] = ()
    is_symbol: Callable[[str], bool] | None = None
    keep: bool = False  # also read a table's id and time columns, and the order of its rows
    exact_end: bool = False  # missing steps at the end would change the result
    in_pieces: bool = False  # a table's long sequence may run on through several batches

    @property
    def batch_steps(self) -> int:
        return max(min(BATCH_STEPS, BATCH_CELLS // max(self.n_states, self.n_columns)), 1)

    def holds_symbols(self, position: int, sample: Sequence[str] = ()) -> bool:
        if self.symbolic is None:
            cells = [cell for cell in sample if not self.is_missing(cell)]
            return 2 * sum(map(is_number_like, cells)) < len(cells)
        return self.symbolic if isinstance(self.symbolic, bool) else position in self.symbolic

    def is_missing(self, cell: str) -> bool:
        return is_missing(cell) or cell in self.missing


class Coordinates(NamedTuple, Generic[_Item]):
    """The columns that place each row of a table on a genome."""

    chromosome: _Item | None
    start: _Item
    end: _Item

    def mapped(self, name: Callable[[_Item], str]) -> "Coordinates[str]":
        chromosome = None if self.chromosome is None else name(self.chromosome)
        return Coordinates(chromosome, name(self.start), name(self.end))


class Coded(NamedTuple):
    """A column of few distinct texts: step t reads `texts[codes[t]]`. None is missing."""

    codes: Integers
    texts: Sequence[str | None]


@dataclass(frozen=True)
class Records:
    """A batch of sequences, end to end, as the file spells them."""

    names: list[str]
    lengths: Integers
    columns: Mapping[str, Floats | Coded]
    locate: Callable[[int], str]  # where in the file a step of this batch is, such as "line 7"
    kind: Literal["fasta", "lines", "table"]  # FASTQ counts as FASTA
    has_header: bool = False  # whether the columns' names are the user's own
    covariates: dict[str, NDArray[Any]] = field(default_factory=dict)  # numbers, dates or text
    kept: dict[str, NDArray[Any]] = field(default_factory=dict)
    coordinates: Coordinates[str] | None = None  # among the kept columns
    by: str | None = None  # the kept column that holds the names
    file_order: Integers | None = None  # with `keep`: the steps, as the file has them
    unfinished: bool = False  # the batch is a piece of one sequence, and more of it follows
    fraction_read: float | None = None


def batched(
    items: Iterable[_Item], length: Callable[[_Item], int], size: int
) -> Iterator[list[_Item]]:
    """Gather short sequences into batches of about `size` steps. A long one ends its batch."""
    batch: list[_Item] = []
    steps = 0
    for item in items:
        batch.append(item)
        steps += length(item)
        if steps >= size or len(batch) >= BATCH_SEQUENCES:
            yield batch
            batch, steps = [], 0
    if batch:
        yield batch


def recode(column: Coded, code: Callable[[str | None], int], largest: int) -> Integers:
    """The code of each step's text: in bytes if they will do, since genomes are long."""
    table: Any = np.fromiter(map(code, column.texts), np.uint8 if largest < 256 else np.int64)
    if table.dtype == column.codes.dtype == np.uint8:  # Indexing would widen each code first.
        translated = bytearray(column.codes.data).translate(table.tobytes().ljust(256))
        return np.frombuffer(translated, np.uint8)
    codes: Integers = table[column.codes]
    return codes


def find_step(lengths: Integers, step: int) -> tuple[int, int]:
    """The sequence that holds a step of flat data, and the step's index within it."""
    ends = lengths.cumsum()
    sequence = int(ends.searchsorted(step, side="right"))
    return sequence, int(step - ends[sequence] + lengths[sequence])


def without_markers(numbers: Floats, markers: Sequence[str]) -> Floats:
    """With NaN for any number that marks a missing value, so that -999 also matches -999.0."""
    for marker in markers:
        with suppress(ValueError):
            numbers = np.where(numbers == float(marker), np.nan, numbers)
    return numbers
