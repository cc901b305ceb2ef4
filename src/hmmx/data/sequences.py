"""Many sequences as one flat array with offsets, and the rules for what counts as a step."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmmx.arrays import Integers
from hmmx.data.chronology import UNDATED, check_time_order
from hmmx.data.frames import as_array, column_names, from_columns, group_rows
from hmmx.data.names import Case, difference, fold, respellings
from hmmx.errors import HMMError, suggestion


class StepError(HMMError):
    """An error at one step of the data, with the place kept apart so that callers can refine it."""

    def __init__(self, subject: str, index: int, complaint: str, sequence: object = None) -> None:
        super().__init__(subject, index, complaint, sequence)
        self.subject, self.index, self.complaint = subject, int(index), complaint
        self.sequence = sequence

    def __str__(self) -> str:
        within = "" if self.sequence is None else f" of sequence {self.sequence!r}"
        return self.worded(f" at index {self.index}{within}")

    def worded(self, place: str = "") -> str:
        gap = "" if self.complaint[0] in ".:" else " "
        return f"{self.subject}{place}{gap}{self.complaint}"


class Indices:
    """Symbols or states given by position, 0 to M − 1, rather than by name.

    `missing` is a code that stands for a missing step, such as the −1 of a pandas categorical.
    """

    def __init__(self, codes: ArrayLike, missing: int | None = None) -> None:
        self.codes = as_array(codes)
        self.missing = missing

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, steps: int | slice) -> Indices:
        """Some steps, or one, still wrapped so that they are never taken for names."""
        return Indices(np.atleast_1d(self.codes[steps]), self.missing)

    def __repr__(self) -> str:
        return f"Indices({np.array2string(self.codes, separator=', ', threshold=20)})"


class Encoder(Protocol):
    """What turns users' values into an array: a family of emissions, or an alphabet."""

    def encode(self, values: Any, /) -> NDArray[Any]: ...

    def is_value(self, text: str, /) -> bool: ...


def is_one_word(text: str) -> bool:
    return "," not in text and text.split(maxsplit=1) == [text]


def split_text(text: str, is_value: Callable[[str], bool]) -> Sequence[str]:
    """The steps in a string: between commas, else between spaces, else its characters.

    Text that is itself a value is one step, and a comma or space that is a value separates nothing.
    """
    if is_value(text):
        return [text]
    if "," in text and not is_value(","):
        return [word.strip() for word in text.split(",")]
    if is_value(" "):
        return text
    words = text.split()
    return words if len(words) != 1 or is_value(words[0]) else words[0]


class Sequences:
    """Many sequences, or a result for each: `values[offsets[n]:offsets[n + 1]]` is the nth.

    Attributes:
        values: the steps of all the sequences, end to end.
        offsets: N + 1 positions in `values`. Until a model's symbols say how to split it, a
            string of one word counts as its characters.
        ids: a name for each sequence, or None.
    """

    __slots__ = ("_rows", "_texts", "ids", "offsets", "values")
    values: Any
    offsets: NDArray[np.int64]
    ids: Sequence[Any] | None
    _rows: Integers | None
    _texts: list[Any] | None

    def __init__(self, sequences: Iterable[Any] | Mapping[Any, Any]) -> None:
        """Gather sequences of any form, or the rows of an array. A mapping's keys are the ids."""
        if isinstance(sequences, str) or not isinstance(sequences, Iterable):
            raise HMMError(f"Sequences takes a list of sequences, not {sequences!r:.60}.")
        if hasattr(sequences, "columns") or type(sequences).__name__.endswith("GroupBy"):
            raise HMMError("Sequences takes a list. For a data frame, use Sequences.from_frame.")
        self.ids = list(sequences) if isinstance(sequences, Mapping) else None
        self._rows = self._texts = None
        if isinstance(sequences, np.ndarray) and sequences.ndim > 1:
            count, length, *step = sequences.shape
            self.values = as_array(sequences).reshape(count * length, *step)
            self.offsets = _offsets(np.full(count, length))
            return
        parts = list(sequences.values() if isinstance(sequences, Mapping) else sequences)
        # How a string splits depends on the model's symbols, so `encode` splits it again.
        kinds = set(map(type, parts))
        if any(issubclass(kind, str) for kind in kinds):
            self._texts = parts
        if not all(issubclass(kind, UNDATED) for kind in kinds):
            for position, part in enumerate(parts):
                check_time_order(part, name=self.name(position))
        self.values, self.offsets = _join(parts, lambda text: False)

    @classmethod
    def from_lengths(cls, values: Any, lengths: ArrayLike) -> Sequences:
        """Cut one flat sequence into pieces of the given lengths, without copying an array."""
        given = values
        values = _steps(split_text(values, lambda _: False) if isinstance(values, str) else values)
        sizes = as_array(lengths)
        if sizes.ndim != 1 or (sizes.size and sizes.dtype.kind not in "iu"):
            raise HMMError(f"lengths must be a list of whole numbers, not {lengths!r:.60}.")
        if (sizes < 0).any():
            raise HMMError(f"lengths[{sizes.argmin()}] is negative: {sizes.min()}.")
        if (total := sizes.sum(dtype=float)) != len(values):  # An integer sum could wrap round.
            raise HMMError(f"lengths sum to {total:.0f}, but there are {len(values)} steps.")
        check_time_order(given, offsets := _offsets(sizes))
        return cls.from_offsets(values, offsets)

    @classmethod
    def from_frame(
        cls, frame: Any, by: Any, columns: Any = None, *, case: Case = None
    ) -> Sequences:
        """A sequence for each value of the column or columns `by`, in order of first appearance.

        The observations are `columns`, by default all the others. Rows keep their order. For
        ids such as `Ann` and `ANN`, `case` is "keep" if they are two, or "lower" if they are one.
        """
        table = as_array(frame)
        if table.dtype.names is None:
            raise HMMError(f"from_frame takes a data frame, not a {type(frame).__name__}.")
        keys = column_names(table, by)
        others = [name for name in table.dtype.names if name not in keys]
        chosen = others if columns is None else column_names(table, columns)
        ids, groups = _with_one_spelling(*group_rows(table, keys), case)
        rows = np.argsort(groups, kind="stable")
        values = from_columns({name: table[name][rows] for name in chosen})
        result = cls.from_offsets(values, _offsets(np.bincount(groups)), ids)
        check_time_order(frame, result.offsets, rows)
        result._rows = rows
        return result

    @classmethod
    def from_offsets(
        cls, values: Any, offsets: NDArray[np.int64], ids: Sequence[Any] | None = None
    ) -> Sequences:
        """Wrap flat values and their offsets as they are. `encode` checks that they agree."""
        self = object.__new__(cls)
        self.values, self.offsets, self.ids = values, offsets, ids
        self._rows = self._texts = None
        return self

    def with_values(self, values: Any) -> Sequences:
        """The same sequences, holding other values for their steps."""
        result = self.from_offsets(values, self.offsets, self.ids)
        result._rows = self._rows
        return result

    def in_row_order(self) -> NDArray[Any]:
        """The flat values, in the row order of the frame that the sequences came from."""
        values = np.asarray(self.values)
        return values if self._rows is None else values[np.argsort(self._rows)]

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.subtract(self.offsets[1:], self.offsets[:-1])

    @property
    def has_texts(self) -> bool:
        """Whether any sequence was given as a string, which is split anew for each alphabet."""
        return self._texts is not None

    def name(self, sequence: int) -> object:
        """What messages call a sequence: its id, or else its position."""
        return int(sequence) if self.ids is None else self.ids[sequence]

    def position(self, key: int | str) -> int:
        """Where a sequence is, given its position or, if that is a string, its id."""
        if not isinstance(key, str):
            if not -len(self) <= operator.index(key) < len(self):
                raise IndexError(f"there is no sequence {key}: there are {len(self)}, from 0.")
            return range(len(self))[key]
        if self.ids is None:
            raise HMMError(f"these sequences have no ids such as {key!r}. Give a position.")
        if key not in self.ids:
            raise HMMError(f"there is no sequence {key!r}. {suggestion(key, self.ids)}")
        return self.ids.index(key)

    def locate(self, step: int) -> tuple[object, int]:
        """The name of the sequence that holds a flat step, and the step's index within it."""
        sequence = int(np.searchsorted(self.offsets, step, side="right")) - 1
        return self.name(sequence), int(step - self.offsets[sequence])

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int | str | slice) -> Any:
        if isinstance(index, slice):
            part = Sequences([self[n] for n in range(len(self))[index]])
            part.ids = None if self.ids is None else self.ids[index]
            return part
        n = self.position(index)
        if self._texts is not None:
            return self._texts[n]
        return self.values[self.offsets[n] : self.offsets[n + 1]]

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"<Sequences: {len(self):,} sequences, {self.offsets[-1]:,} steps>"


def encode(x: Any, encoder: Encoder) -> Sequences:
    """One sequence or many, validated and encoded. An error names the sequence and the index."""
    if not isinstance(x, Sequences):
        values = encoder.encode(x)
        return Sequences.from_offsets(values, np.array((0, len(values)), np.int64))
    if x._texts is not None:
        x = Sequences.from_offsets(*_join(x._texts, encoder.is_value), x.ids)
    offsets = np.ascontiguousarray(x.offsets, np.int64)
    try:
        across: Any = getattr(encoder, "encode_sequences", None)  # A lag stops at a boundary.
        values = across(x.values, offsets) if across else encoder.encode(x.values)
    except StepError as error:
        sequence, index = x.locate(error.index)
        raise StepError(error.subject, index, error.complaint, sequence) from None
    encoded: Sequences = x.with_values(values)
    encoded.offsets = offsets
    if offsets[0] != 0 or offsets[-1] != len(encoded.values) or (encoded.lengths < 0).any():
        raise HMMError(f"offsets must rise from 0 to the number of steps, {len(encoded.values)}.")
    return encoded


def steps_of(parts: list[Any], is_value: Callable[[str], bool]) -> Any:
    """The steps of some sequences of any form, end to end, as they were given."""
    for part in parts:
        if not isinstance(part, UNDATED):
            check_time_order(part)
    return _join(parts, is_value)[0]


def ranges(firsts: Integers, lengths: Integers) -> Integers:
    """The positions in each of these ranges of steps, end to end."""
    starts = _offsets(lengths)
    positions: Integers = np.arange(starts[-1]) + (firsts - starts[:-1]).repeat(lengths)
    return positions


def flat(result: Any) -> Any:
    """A result's values for every step, whether of one sequence or of many."""
    return result.values if isinstance(result, Sequences) else result


def _with_one_spelling(ids: list[Any], groups: Integers, case: Case) -> tuple[list[Any], Integers]:
    """The ids and each row's group, once it is settled whether `Ann` and `ANN` are one."""
    if case not in (None, "keep", "lower"):
        raise HMMError(f"case is {case!r:.60}. Choose 'keep' or 'lower'.")
    by_column = zip(*ids, strict=True) if ids and isinstance(ids[0], tuple) else [ids]
    pairs = (pair for column in by_column for pair in respellings(dict.fromkeys(column)))
    if case == "keep" or not (pair := next(pairs, None)):
        return ids, groups
    if case is None:
        raise HMMError(
            f"the id {pair[1]!r} {difference(*pair)}. "
            "Pass case='lower' if they are one id, or case='keep' if they are two."
        )

    def folded(name: Any) -> Any:
        if isinstance(name, tuple):
            return tuple(map(folded, name))
        return fold(name) if isinstance(name, str) else name

    positions: dict[Any, int] = {}
    merged = np.array([positions.setdefault(folded(name), len(positions)) for name in ids])
    return [ids[n] for n in np.unique(merged, return_index=True)[1]], merged[groups]


def _offsets(lengths: ArrayLike) -> NDArray[np.int64]:
    return np.cumulative_sum(np.asarray(lengths, np.int64), include_initial=True)


def _steps(part: Any) -> Any:
    """A sequence whose strings are already split, as an array or as Indices."""
    if isinstance(part, str):
        return np.frombuffer(part.encode("utf-32-le", "surrogatepass"), "<U1")
    return part if isinstance(part, Indices) else as_array(part)


def _join(parts: list[Any], is_value: Callable[[str], bool]) -> tuple[Any, NDArray[np.int64]]:
    parts = [split_text(part, is_value) if isinstance(part, str) else part for part in parts]
    kinds = set(map(type, parts))
    if kinds == {str}:
        values = _steps("".join(parts))
    elif kinds <= {str, list, tuple}:
        values = as_array(list(chain.from_iterable(parts)))
    else:
        parts = list(map(_steps, parts))
        values = _concatenate([part for part in parts if len(part)] or parts[:1])
    return values, _offsets(list(map(len, parts)))


def _concatenate(parts: list[Any]) -> Any:
    forms = {(Indices, part.missing) if isinstance(part, Indices) else None for part in parts}
    if len(forms) > 1:
        raise HMMError("give all the sequences as Indices, with one missing code, or none of them.")
    if isinstance(parts[0], Indices):
        return Indices(_concatenate([part.codes for part in parts]), parts[0].missing)
    if columns := next((part.dtype.names for part in parts if part.dtype.names), None):
        if all(set(part.dtype.names or ()) == set(columns) for part in parts):
            return from_columns({c: _concatenate([part[c] for part in parts]) for c in columns})
        raise HMMError(f"give all the sequences as frames with the columns {columns}, or none.")
    if len(shapes := {part.shape[1:] for part in parts}) > 1:
        if shapes == {(), (1,)}:
            return _concatenate([part.ravel() for part in parts])
        # Such as missing steps beside rows. The family reads these, or names the odd one out.
        return np.fromiter(chain.from_iterable(part.tolist() for part in parts), object)
    # NumPy would turn the numbers and NaNs among strings into text.
    mixed = len({dtype.kind in "biuf" for dtype in {part.dtype for part in parts}}) > 1
    return np.concatenate(parts, dtype=object if mixed else None)
