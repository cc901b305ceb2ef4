"""Data files as sequences that a model can take, or that one can be fitted to."""

from collections.abc import Callable, Collection, Generator, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Literal, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Floats, Integers
from hmmx.emissions import Categorical, Columns, Emissions, Mixture, Precomputed
from hmmx.errors import HMMError
from hmmx.frames import from_columns
from hmmx.io.cells import NameFinder, is_missing
from hmmx.io.lines import read_typed
from hmmx.io.records import Coded, Records, Request
from hmmx.io.streams import PathLike, about, display_name
from hmmx.model import HMM
from hmmx.sequences import Indices, Sequences, StepError


class Options(TypedDict, total=False):
    """How to read a file. See `Request`; a model's family says which columns are symbols."""

    columns: Sequence[str] | None
    by: str | None
    symbolic: bool | Collection[str]
    decimal: Literal[".", ","] | None
    lines: bool
    keep: bool
    in_pieces: bool


@dataclass(frozen=True)
class Data:
    """Sequences from a file, with their symbols spelt as the model spells them."""

    source: str
    records: Records
    emissions: Emissions | None

    @property
    def names(self) -> list[str]:
        return self.records.names

    @property
    def lengths(self) -> Integers:
        return self.records.lengths

    @property
    def kept(self) -> dict[str, NDArray[Any]]:
        """A table's id and time columns, as text."""
        return self.records.kept

    @cached_property
    def columns(self) -> dict[str, NDArray[Any]]:
        """Floats with NaN, or symbols with None, for what is missing."""
        return {name: _spelt_out(column) for name, column in self.records.columns.items()}

    @cached_property
    def sequences(self) -> Sequences:
        offsets = np.cumulative_sum(self.lengths, dtype=np.int64, include_initial=True)
        return Sequences.from_offsets(self._values(), offsets, self.names)

    def _values(self) -> Any:
        first, *others = self.records.columns.values()
        if self.emissions is None or isinstance(self.emissions, Precomputed):
            return from_columns(self.columns) if others else _spelt_out(first)
        if isinstance(self.emissions, Categorical) and isinstance(first, Coded):
            return Indices(first.codes, missing=len(self.emissions.symbols))
        arrays = list(self.columns.values())
        if names := [name for name, _ in columns_of(self.emissions) if name is not None]:
            return from_columns(dict(zip(names, arrays, strict=True)))
        return np.column_stack(arrays) if others else arrays[0]


def columns_of(emissions: Emissions) -> list[tuple[str | None, Emissions]]:
    """For each column of an observation: its name, if the family has one, and what reads it."""
    if isinstance(emissions, Columns):
        return [(name, columns_of(part)[0][1]) for name, part in emissions.columns.items()]
    if isinstance(emissions, Mixture):
        return columns_of(emissions.components[0])
    width = emissions.n_states if isinstance(emissions, Precomputed) else emissions.n_features
    return [(None, emissions)] * width


def read_batches(
    paths: Iterable[PathLike],
    *,
    model: HMM | None = None,
    check: Callable[[Data], object] | None = None,
    **options: Unpack[Options],
) -> Generator[Data]:
    """The sequences of some files, a bounded batch at a time, checked against any model.

    A `StepError` that `check` raises for a batch is reported with its line.
    """
    from hmmx.io.readers import read_records

    reader = _Reader(model, options)
    for path in paths:
        is_empty = True
        for records in read_records(path, reader.request):
            is_empty = False
            with about(path):
                data = reader.prepare(records, display_name(path), check)
            yield data
        if is_empty:
            raise HMMError(f"{display_name(path)}: it has no observations.")


def read_data(
    paths: Iterable[PathLike],
    *,
    model: HMM | None = None,
    check: Callable[[Data], object] | None = None,
    **options: Unpack[Options],
) -> Data:
    """All the sequences of some files at once."""
    first, *others = batches = list(read_batches(paths, model=model, check=check, **options))
    if not others:
        return first
    parts = [batch.records for batch in batches]
    by_position = zip(*(part.columns.values() for part in parts), strict=True)
    shared = [name for name in first.kept if all(name in part.kept for part in parts)]
    records = replace(
        first.records,
        names=[name for part in parts for name in part.names],
        lengths=np.concatenate([part.lengths for part in parts]),
        columns=dict(zip(first.records.columns, map(_joined, by_position), strict=True)),
        locate="step {}".format,
        kept={name: np.concatenate([part.kept[name] for part in parts]) for name in shared},
    )
    return replace(first, records=records)


def parse_sequence(text: str, model: HMM, decimal: Literal[".", ","] | None = None) -> Data:
    """One sequence as typed, such as "red white red"."""
    reader = _Reader(model, {"decimal": decimal})
    with about("--sequence"):
        return reader.prepare(read_typed(text, reader.request), "--sequence")


class _Reader:
    """Asks the readers for what a model needs, and checks what they bring against it."""

    def __init__(self, model: HMM | None, options: Options) -> None:
        columns, symbolic = options.get("columns") or [], options.get("symbolic", False)
        self._emissions = model.emissions if model else None
        self._states = model.states if model else ()
        self._spellers: dict[int, _Speller] = {}
        settings: dict[str, Any] = {**options, "columns": columns, "n_columns": len(columns) or 1}
        if model:
            settings |= self._needs(columns_of(model.emissions), columns)
            settings["n_states"] = model.n_states
        elif not isinstance(symbolic, bool):
            settings["symbolic"] = [n for n, name in enumerate(columns) if name in symbolic]
        self.request = Request(**settings)

    def _needs(
        self, parts: list[tuple[str | None, Emissions]], columns: Sequence[str]
    ) -> dict[str, Any]:
        if columns and len(columns) != len(parts):
            raise HMMError(
                f"--column is given {len(columns)} time{'s' * (len(columns) > 1)}, "
                f"but the model takes {len(parts)}."
            )
        named = [name for name, _ in parts if name is not None]
        for n, (_, part) in enumerate(parts):
            if isinstance(part, Categorical):
                self._spellers[n] = _Speller(part)
        spellers = list(self._spellers.values())

        def is_symbol(text: str) -> bool:
            return any(each.finder.matches(text) for each in spellers)

        return {
            "columns": named if set(columns) <= set(named) else columns,
            "n_columns": len(parts),
            "symbolic": list(self._spellers),
            "is_symbol": is_symbol if spellers else None,
            "has_letters": any(len(str(name)) == 1 for each in spellers for name in each.names),
        }

    def prepare(
        self, records: Records, source: str, check: Callable[[Data], object] | None = None
    ) -> Data:
        if (
            records.is_fasta
            and self._emissions
            and len(self._spellers) != self.request.n_columns == 1
        ):
            raise HMMError("FASTA holds letters, but the model takes numbers.")
        try:
            columns = {
                name: self._respell(n, column, records) if isinstance(column, Coded) else column
                for n, (name, column) in enumerate(records.columns.items())
            }
            if isinstance(self._emissions, Precomputed):
                columns = _named_as_states(columns, self._states)
            data = Data(source, replace(records, columns=columns), self._emissions)
            if self._emissions and not isinstance(self._emissions, Categorical):
                self._emissions.encode(data.sequences.values)
            if check:
                check(data)
        except StepError as error:
            gap = "" if error.complaint[0] in ".:" else " "
            place = records.locate(error.index)
            raise HMMError(f"{place}: {error.subject}{gap}{error.complaint}") from None
        return data

    def _respell(self, position: int, column: Coded, records: Records) -> Coded:
        if position in self._spellers:
            return self._spellers[position].respell(column)
        texts = [None if text is None or is_missing(text) else text for text in column.texts]
        return Coded(column.codes, texts)


class _Speller:
    """Turns a file's spellings into one family's symbols."""

    def __init__(self, family: Categorical) -> None:
        self.family, self.names = family, family.symbols
        self.finder = NameFinder(self.names)
        self._unknown = len(self.names) + 1
        self._texts = [*map(str, self.names), None]
        self._code = cache(self._find)

    def respell(self, column: Coded) -> Coded:
        codes = _recoded(column, self._code, self._unknown)
        if codes.max(initial=0) == self._unknown:
            step = int(codes.argmax())
            try:
                self.family.encode([column.texts[column.codes[step]]])
            except StepError as error:
                raise StepError(error.subject, step, error.complaint) from None
        return Coded(codes, self._texts)

    def _find(self, text: str | None) -> int:
        matches = [] if text is None else self.finder.matches(text)
        if len(matches) == 1:
            return matches[0]
        is_gap = text is None or is_missing(text) or self.family.unknown == "missing"
        return len(self.names) if is_gap else self._unknown


def _named_as_states(columns: dict[str, Any], states: Sequence[object]) -> dict[str, Any]:
    """Columns under the model's spelling of its states, if that is what they are named after."""
    finder = NameFinder(states)
    matches = [finder.matches(name) for name in columns]
    if sorted(matches) != [[state] for state in range(len(states))]:
        return columns
    return {str(states[n]): each for [n], each in zip(matches, columns.values(), strict=True)}


def _spelt_out(column: Floats | Coded) -> NDArray[Any]:
    return np.array(column.texts, object)[column.codes] if isinstance(column, Coded) else column


def _joined(parts: Sequence[Any]) -> Floats | Coded:
    if len({isinstance(part, Coded) for part in parts}) > 1:
        raise HMMError("some of the files hold symbols and others numbers. Give files of one kind.")
    if not isinstance(parts[0], Coded):
        return np.concatenate(parts)
    texts = list(dict.fromkeys(text for part in parts for text in part.texts))
    codes = {text: code for code, text in enumerate(texts)}
    recoded = [_recoded(part, codes.__getitem__, len(texts)) for part in parts]
    return Coded(np.concatenate(recoded), texts)


def _recoded(column: Coded, code: Callable[[str | None], int], largest: int) -> Integers:
    """The code of each step's text: in bytes if they will do, since genomes are long."""
    table: Any = np.fromiter(map(code, column.texts), np.uint8 if largest < 256 else np.int64)
    codes: Integers = table[column.codes]
    return codes
