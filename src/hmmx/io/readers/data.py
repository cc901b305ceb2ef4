"""Data files as sequences that a model can take, or that one can be fitted to."""

from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Floats, Integers
from hmmx.data.frames import from_columns
from hmmx.data.sequences import Indices, Sequences, StepError
from hmmx.emissions import Categorical, Columns, Emissions, Mixture, Precomputed
from hmmx.errors import HMMError
from hmmx.io.cells import NameFinder, fold
from hmmx.io.readers.lines import read_typed
from hmmx.io.readers.records import Coded, Records, Request, recode
from hmmx.io.readers.spelling import KnownSymbols, NewSymbols
from hmmx.io.streams import PathLike, about, display_name
from hmmx.model import HMM


class Options(TypedDict, total=False):
    """How to read a file. See `Request`; a model's family says which columns are symbols."""

    columns: Sequence[str] | None
    by: str | None
    symbolic: bool | Collection[str]
    decimal: Literal[".", ","] | None
    case: Literal["keep", "lower"] | None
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

    @property
    def offsets(self) -> NDArray[np.int64]:
        return np.cumulative_sum(self.lengths, dtype=np.int64, include_initial=True)

    @cached_property
    def sequences(self) -> Sequences:
        return Sequences.from_offsets(self._values(), self.offsets, self.names)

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
    from hmmx.io.readers.kinds import read_records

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


def check_column_order(names: Sequence[str], first_names: Sequence[str], first: str) -> None:
    """Where a model's columns have no names, only their order says which is which."""
    places = {fold(name): place for place, name in enumerate(first_names)}
    if any(places.get(fold(name), place) != place for place, name in enumerate(names)):
        raise HMMError(
            f"its columns come as {', '.join(names)}, but those of {first} as "
            f"{', '.join(first_names)}. Name each with --column, in the model's order."
        )


class _Reader:
    """Asks the readers for what a model needs, and checks what they bring against it."""

    def __init__(self, model: HMM | None, options: Options) -> None:
        self._emissions = model.emissions if model else None
        self._states = model.states if model else ()
        self._first: tuple[list[str], str] | None = None  # the first file's columns, and its name
        self._titles: dict[str, str] = {}
        self._spellers: Mapping[int, KnownSymbols | NewSymbols]
        columns, symbolic = options.get("columns") or [], options.get("symbolic", False)
        settings: dict[str, Any] = {**options, "columns": columns, "n_columns": len(columns) or 1}
        case = settings.pop("case", None)
        if model:
            settings |= self._needs(model, columns)
        else:
            self._spellers = defaultdict(lambda: NewSymbols(case))
            if not isinstance(symbolic, bool):
                settings["symbolic"] = [n for n, name in enumerate(columns) if name in symbolic]
        self.request = Request(**settings)

    def _needs(self, model: HMM, columns: Sequence[str]) -> dict[str, Any]:
        parts = columns_of(model.emissions)
        if columns and len(columns) != len(parts):
            raise HMMError(
                f"--column is given {len(columns)} time{'s' * (len(columns) > 1)}, "
                f"but the model takes {len(parts)}."
            )
        families = {n: part for n, (_, part) in enumerate(parts) if isinstance(part, Categorical)}
        self._spellers = spellers = {n: KnownSymbols(family) for n, family in families.items()}

        def is_symbol(text: str) -> bool:
            return any(each.finder.matches(text) for each in spellers.values())

        return {
            "columns": _in_model_order(columns, [name for name, _ in parts if name is not None]),
            "n_columns": len(parts),
            "n_states": model.n_states,
            "symbolic": list(families),
            "symbols": [str(name) for family in families.values() for name in family.symbols],
            "is_symbol": is_symbol if families else None,
        }

    def prepare(
        self, records: Records, source: str, check: Callable[[Data], object] | None = None
    ) -> Data:
        if records.is_fasta and self._emissions and not self.request.symbolic:
            raise HMMError("FASTA holds letters, but the model takes numbers.")
        try:
            data = Data(source, self._respelt(records), self._emissions)
            self._first = self._first or (list(data.records.columns), source)
            if not self.request.columns:
                check_column_order(list(data.records.columns), *self._first)
            if self._emissions and not isinstance(self._emissions, Categorical):
                self._emissions.encode(data.sequences.values)
            if check:
                check(data)
        except StepError as error:
            raise HMMError(f"{records.locate(error.index)}: {error.worded()}") from None
        return data

    def _respelt(self, records: Records) -> Records:
        """With one spelling for each symbol, and the first file's for each column's name."""
        columns = {
            name: self._spellers[n].respell(column) if isinstance(column, Coded) else column
            for n, (name, column) in enumerate(records.columns.items())
        }
        if isinstance(self._emissions, Precomputed):
            columns = _named_as_states(columns, self._states)
        titles = {name: name for name in [*columns, *records.kept]}
        if len(set(map(fold, titles))) == len(titles):
            titles = {name: self._titles.setdefault(fold(name), name) for name in titles}
        return replace(
            records,
            columns={titles[name]: column for name, column in columns.items()},
            kept={titles[name]: column for name, column in records.kept.items()},
            by=records.by and titles[records.by],
        )


def _in_model_order(asked: Sequence[str], names: Sequence[str]) -> Sequence[str]:
    """A column with one of the model's names goes in that place; the others fill the rest."""
    if not asked or not names:
        return asked or names
    finder = NameFinder(names)
    placed = {found[0]: each for each in asked if len(found := finder.matches(each)) == 1}
    others = iter([each for each in asked if each not in placed.values()] + list(asked))
    return [placed[n] if n in placed else next(others) for n in range(len(names))]


def _named_as_states(columns: dict[str, Any], states: Sequence[object]) -> dict[str, Any]:
    """Columns in the order and spelling of the states, if that is what they are named after."""
    finder = NameFinder(states)
    by_state = {tuple(finder.matches(name)): column for name, column in columns.items()}
    if by_state.keys() != {(n,) for n in range(len(states))}:
        return columns
    return {str(state): by_state[n,] for n, state in enumerate(states)}


def _spelt_out(column: Floats | Coded) -> NDArray[Any]:
    if not isinstance(column, Coded):
        return column
    are_letters = all(text and len(text) == 1 for text in column.texts)  # far quicker than objects
    return np.array(column.texts, "U1" if are_letters else object)[column.codes]


def _joined(parts: Sequence[Any]) -> Floats | Coded:
    if len({isinstance(part, Coded) for part in parts}) > 1:
        raise HMMError("some of the files hold symbols and others numbers. Give files of one kind.")
    if not isinstance(parts[0], Coded):
        return np.concatenate(parts)
    texts = list(dict.fromkeys(text for part in parts for text in part.texts))
    codes = {text: code for code, text in enumerate(texts)}
    recoded = [recode(part, codes.__getitem__, len(texts)) for part in parts]
    return Coded(np.concatenate(recoded), texts)
