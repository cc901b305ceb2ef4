"""Data files as sequences that a model can take, or that one can be fitted to."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Floats, Integers
from hmmx.data.frames import from_columns
from hmmx.data.names import fold
from hmmx.data.sequences import Indices, Sequences, StepError
from hmmx.emissions import Categorical, Columns, Emissions, Mixture, Precomputed, Regression
from hmmx.errors import HMMError
from hmmx.io.cells import NameFinder
from hmmx.io.readers.lines import read_typed
from hmmx.io.readers.notes import Notes
from hmmx.io.readers.options import Options, SkippedLines, checked
from hmmx.io.readers.records import Coded, Records, Request, recode
from hmmx.io.readers.spelling import KnownSymbols, NewSymbols
from hmmx.io.streams import PathLike, about, display_name
from hmmx.model import HMM

_LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class Data:
    """Sequences from a file, with their symbols spelt as the model spells them."""

    source: str
    records: Records
    model: HMM | None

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
        """A table if the columns have names, so that a fit keeps them and a model finds them."""
        records, model = self.records, self.model
        first, *others = records.columns.values()
        emissions = model.emissions if model else None
        if isinstance(emissions, Categorical) and not records.covariates:
            assert isinstance(first, Coded)
            return Indices(first.codes, missing=len(emissions.symbols))
        names = observed_names(model) if model else []
        goes_by_own_names = model is None or isinstance(emissions, Precomputed)
        if not names and (records.covariates or (goes_by_own_names and records.has_header)):
            names = list(records.columns)
        arrays = list(self.columns.values())
        if names:
            return from_columns(dict(zip(names, arrays, strict=True)) | records.covariates)
        if any(isinstance(column, Coded) for column in others):
            return from_columns(self.columns)
        return np.column_stack(arrays) if others else arrays[0]


def read(
    files: PathLike | Iterable[PathLike], model: HMM | None = None, **options: Unpack[Options]
) -> Sequences:
    """The sequences in one or more data files, read just as the command reads them.

    With a model, symbols are spelt as it spells them, and a bad value is reported with its line.
    Without one, a column of text holds symbols. A table's columns keep their names.

    Args:
        columns: the columns of observations, by name or by number from 1.
        covariates: other columns to bring along, each as numbers, dates or text.
        factors: those of the covariates that are text, though they look like numbers.
        symbolic: without a model, whether the columns hold symbols, or the names of those that do.
        by, lines, header, skip, missing, decimal, quotes, empty_rows, totals, order, case:
            the command's options of those names.
    """
    paths = [files] if isinstance(files, str | os.PathLike) else list(files)
    if not paths:
        raise HMMError("there are no files to read. Give a path, or a list of them.")
    if model is not None and not isinstance(model, HMM):
        raise HMMError(f"model must be an HMM, not {model!r:.60}. Give options by keyword.")
    return read_data(paths, model=model, exact_end=True, **options).sequences


def observed_names(model: HMM) -> list[str]:
    """The names of the model's columns of observations, if it has them."""
    own = [name for name, _ in columns_of(model.emissions) if name is not None]
    return own or list(model.columns or ())


def columns_of(emissions: Emissions) -> list[tuple[str | None, Emissions]]:
    """For each column of an observation: its name, if the family has one, and what reads it."""
    if isinstance(emissions, Columns):
        return [(name, columns_of(part)[0][1]) for name, part in emissions.columns.items()]
    if isinstance(emissions, Mixture):
        return columns_of(emissions.components[0])
    if isinstance(emissions, Regression):
        names = emissions.response.known_columns(emissions.formula, None)
        if len(names) == emissions.n_features:
            return [(name, emissions) for name in names]
    width = emissions.n_states if isinstance(emissions, Precomputed) else emissions.n_features
    return [(None, emissions)] * width


def read_batches(
    paths: Iterable[PathLike],
    *,
    model: HMM | None = None,
    check: Callable[[Data], object] | None = None,
    keep: bool = False,
    exact_end: bool = False,
    in_pieces: bool = False,
    **options: Unpack[Options],
) -> Generator[Data]:
    """The sequences of some files, a bounded batch at a time, checked against any model.

    A `StepError` that `check` raises for a batch is reported with its line. `keep`, `exact_end` and
    `in_pieces` are as in `Request`. What was chosen or passed over is logged after each file.
    """
    from hmmx.io.readers.kinds import read_records

    reader = _Reader(model, options)
    exact_end = exact_end or keep or (model is not None and model.end is not None)
    request = replace(reader.request, keep=keep, exact_end=exact_end, in_pieces=in_pieces)
    last_note = ""
    for path in paths:
        is_empty, notes = True, Notes()
        for records in read_records(path, request, notes):
            is_empty = False
            with about(path):
                data = reader.prepare(records, display_name(path), check)
            yield data
        if is_empty:
            raise HMMError(f"{display_name(path)}: it has no observations.")
        if (note := str(notes)) and (note != last_note or "passed over" in note):
            _LOG.info("%s: %s.", display_name(path), note)
        last_note = note


def read_data(
    paths: Iterable[PathLike],
    *,
    model: HMM | None = None,
    check: Callable[[Data], object] | None = None,
    keep: bool = False,
    exact_end: bool = False,
    **options: Unpack[Options],
) -> Data:
    """All the sequences of some files at once."""
    batches = list(
        read_batches(paths, model=model, check=check, keep=keep, exact_end=exact_end, **options)
    )
    first, *others = batches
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
        has_header=all(part.has_header for part in parts),
        covariates={
            name: np.concatenate([part.covariates[name] for part in parts])
            for name in first.records.covariates
        },
        file_order=None,
        kept={name: np.concatenate([part.kept[name] for part in parts]) for name in shared},
    )
    return replace(first, records=records)


def parse_sequence(text: str, model: HMM, **options: Unpack[Options]) -> Data:
    """One sequence as typed, such as "red white red"."""
    reader = _Reader(model, options)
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
        self._model = model
        self._emissions = model.emissions if model else None
        self._first: tuple[list[str], str] | None = None  # the first file's columns, and its name
        self._titles: dict[str, str] = {}
        self._spellers: Mapping[int, KnownSymbols | NewSymbols]
        settings: dict[str, Any] = dict(checked(options))
        columns, symbolic = settings.get("columns", []), settings.setdefault("symbolic", None)
        self._markers = settings.get("missing", ())
        settings["n_columns"] = len(columns) or 1
        if "skip" in settings:
            settings["skip"] = SkippedLines.parse(settings["skip"])
        if model:
            settings |= self._needs(model, columns, settings.get("covariates", ()))
        else:
            self._spellers = defaultdict(lambda: NewSymbols(options.get("case"), self._markers))
            if isinstance(symbolic, list):
                settings["symbolic"] = [n for n, name in enumerate(columns) if name in symbolic]
        self.request = Request(**settings)
        # A formula finds a column by its exact name, however the header spells it.
        self._titles |= {fold(name): name for name in self.request.covariates}

    def _needs(self, model: HMM, columns: Sequence[str], more: Sequence[str]) -> dict[str, Any]:
        parts = columns_of(model.emissions)
        if columns and len(columns) != len(parts):
            raise HMMError(
                f"--column is given {len(columns)} time{'s' * (len(columns) > 1)}, "
                f"but the model takes {len(parts)}."
            )
        families = {n: part for n, (_, part) in enumerate(parts) if isinstance(part, Categorical)}
        if markers := model.transition_part.markers.values():
            families = {n: _with_symbols(family, markers) for n, family in families.items()}
        spellers = {n: KnownSymbols(family, self._markers) for n, family in families.items()}
        self._spellers = spellers

        def is_symbol(text: str) -> bool:
            return any(each.finder.matches(text) for each in spellers.values())

        return {
            "columns": _in_model_order(columns, observed_names(model)),
            "model_columns": observed_names(model),
            "covariates": [
                name
                for name in dict.fromkeys([*model.reads, *more])
                if name not in (observed_names(model) or ())
            ],
            "n_columns": len(parts),
            "n_states": model.n_states,
            "symbolic": list(families),
            "symbols": [str(name) for family in families.values() for name in family.symbols],
            "is_symbol": is_symbol if families else None,
        }

    def prepare(
        self, records: Records, source: str, check: Callable[[Data], object] | None = None
    ) -> Data:
        if records.kind == "fasta" and self._emissions and not self.request.symbolic:
            raise HMMError("FASTA holds letters, but the model takes numbers.")
        try:
            data = Data(source, self._respelt(records), self._model)
            self._first = self._first or (list(data.records.columns), source)
            if not self.request.columns and not self.request.model_columns:
                check_column_order(list(data.records.columns), *self._first)
            if self._model and self._model.transition_part.markers:
                self._model.encode(data.sequences)  # The family alone would refuse a marker.
            elif self._emissions and self._emissions.reads:
                self._emissions.encode_sequences(data.sequences.values, data.offsets)
            elif self._emissions and not isinstance(self._emissions, Categorical):
                observed = replace(data, records=replace(data.records, covariates={}))
                self._emissions.encode((observed if records.covariates else data).sequences.values)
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
        if self._model and isinstance(self._emissions, Precomputed):
            columns = _named_as_states(columns, self._model.states)
        titles = {name: name for name in [*columns, *records.covariates, *records.kept]}
        if len(set(map(fold, titles))) == len(titles):
            titles = {name: self._titles.setdefault(fold(name), name) for name in titles}
        return replace(
            records,
            columns={titles[name]: column for name, column in columns.items()},
            kept={titles[name]: column for name, column in records.kept.items()},
            covariates={titles[name]: column for name, column in records.covariates.items()},
            coordinates=records.coordinates and records.coordinates.mapped(titles.__getitem__),
            by=records.by and titles[records.by],
        )


def _with_symbols(family: Categorical, more: Iterable[object]) -> Categorical:
    """A family that serves only to spell this one's symbols, and some more."""
    symbols = list(dict.fromkeys(map(str, [*family.symbols, *more])))
    return Categorical([[1 / len(symbols)] * len(symbols)], symbols, unknown=family.unknown)


def _in_model_order(asked: Sequence[str], names: Sequence[str]) -> Sequence[str]:
    """A column with one of the model's names goes in that place; the others fill the rest."""
    if not asked or not names:
        return asked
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
