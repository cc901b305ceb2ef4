"""What every data reader is asked for, and what it hands back."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Floats, Integers

# A batch is large enough to keep the engine busy, and small enough not to show in memory.
BATCH_STEPS = 500_000
BATCH_CELLS = 4_000_000  # steps × states
BATCH_SEQUENCES = 50_000

ASCII = tuple(map(chr, range(128)))

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Request:
    """The observations to look for in a file."""

    columns: Sequence[str] = ()  # by name or by number from 1; if empty, the reader chooses
    n_columns: int = 1
    by: str | None = None
    symbolic: bool | Collection[int] = False  # whether all columns hold symbols, or which do
    symbols: Sequence[str] = ()  # these two are known only with a model
    is_symbol: Callable[[str], bool] | None = None
    decimal: Literal[".", ","] | None = None
    lines: bool = False  # one sequence a line, whatever the file looks like
    keep: bool = False  # also read a table's id and time columns, and the order of its rows
    in_pieces: bool = False  # a table's long sequence may run on through several batches
    n_states: int = 1

    @property
    def batch_steps(self) -> int:
        return max(min(BATCH_STEPS, BATCH_CELLS // max(self.n_states, self.n_columns)), 1)

    def holds_symbols(self, position: int) -> bool:
        return self.symbolic if isinstance(self.symbolic, bool) else position in self.symbolic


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
    kept: dict[str, NDArray[Any]] = field(default_factory=dict)
    by: str | None = None  # the kept column that holds the names
    file_order: Integers | None = None  # with `keep` and `by`: the steps, as the file has them
    unfinished: bool = False  # the batch is a piece of one sequence, and more of it follows
    fraction_read: float | None = None
    is_fasta: bool = False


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
    codes: Integers = table[column.codes]
    return codes


def find_step(lengths: Integers, step: int) -> tuple[int, int]:
    """The sequence that holds a step of flat data, and the step's index within it."""
    ends = lengths.cumsum()
    sequence = int(ends.searchsorted(step, side="right"))
    return sequence, int(step - ends[sequence] + lengths[sequence])
