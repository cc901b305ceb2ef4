"""Data files as a bag, to be read by the workers."""

# mypy: allow-untyped-calls

import glob
import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from dask.bag.core import Bag, from_sequence
from dask.delayed import delayed

from hmmx.data.names import fold
from hmmx.data.sequences import Sequences, StepError
from hmmx.errors import HMMError
from hmmx.inference.problem import whole_number
from hmmx.io.readers.data import (
    check_column_order,
    columns_of,
    observed_names,
    read_batches,
    read_data,
)
from hmmx.io.readers.options import Options, checked
from hmmx.io.readers.records import Coded
from hmmx.io.readers.spelling import NewSymbols
from hmmx.io.streams import PathLike, about
from hmmx.model import HMM


def read(
    files: PathLike | Iterable[PathLike],
    *,
    model: HMM | None = None,
    npartitions: int | None = None,
    **options: Unpack[Options],
) -> Bag:
    """A lazy bag with a `Sequences` for each file. Their ids are (file, name) pairs.

    The options are those of `hmmx.read`. Without a model, columns hold numbers unless `symbolic`
    says otherwise, since no file can speak for the others.

    Args:
        files: a folder or a pattern, whose files are taken in sorted order; or a list of files.
        model: if given, it says which columns hold symbols, and bad values are reported by line.
        npartitions: about how many partitions to share the files between.
    """
    if not (names := _listed(files)):
        raise HMMError(f"there are no files in {files!s:.200}. Give a folder, pattern or list.")
    if npartitions is not None:
        npartitions = whole_number("npartitions", npartitions, 1)
    options = {"symbolic": False, **checked(options)}
    # Workers may have been started in another folder.
    setting = Path.cwd(), model, options
    parts = columns_of(model.emissions) if model else []
    goes_by_order = (
        model and not options.get("columns") and len(parts) > 1 and not observed_names(model)
    )
    first = delayed(partial(_column_names, *setting))(names[0]) if goes_by_order else None
    listed, compared = from_sequence(names, npartitions=npartitions), None
    if options["symbolic"] and not model and not options.get("case") and len(names) > 1:
        compared = delayed(_check_spellings)(listed.map(partial(_symbols, *setting)).to_delayed())
    bag: Bag = listed.map(partial(_read_file, *setting), first=first, _after=compared)
    return bag


def _listed(files: PathLike | Iterable[PathLike]) -> list[str]:
    if not isinstance(files, str | os.PathLike):
        return [str(file) for file in files]
    path = Path(files).expanduser()
    if path.is_file():
        return [str(path)]
    pattern = Path(glob.escape(str(path)), "*") if path.is_dir() else path
    found = glob.glob(str(pattern), recursive=True)  # noqa: PTH207 (Path.glob takes hidden files)
    return sorted(name for name in found if Path(name).is_file())


def _column_names(
    folder: Path, model: HMM | None, options: Options, file: str
) -> tuple[list[str], str]:
    with closing(read_batches([folder / file], model=model, **options)) as batches:
        return list(next(batches).records.columns), file


def _symbols(folder: Path, model: HMM | None, options: Options, file: str) -> tuple[str, list[Any]]:
    """The distinct symbols of each column that has symbols."""
    columns = read_data([folder / file], model=model, **options).records.columns.values()
    return file, [column.texts for column in columns if isinstance(column, Coded)]


def _check_spellings(partitions: Iterable[Iterable[tuple[str, list[Any]]]]) -> None:
    """Files are read apart, so none can see that its `work` is another's `Work`."""
    spellers: dict[int, NewSymbols] = defaultdict(lambda: NewSymbols(None))
    for file, columns in chain.from_iterable(partitions):
        for n, texts in enumerate(columns):
            try:
                spellers[n].respell(Coded(np.arange(len(texts)), texts))
            except StepError as error:
                raise HMMError(f"{file}: {error.worded()}") from None


def _read_file(
    folder: Path,
    model: HMM | None,
    options: Options,
    file: str,
    first: tuple[list[str], str] | None,
    _after: None,
) -> Sequences:
    data = read_data([folder / file], model=model, **options)
    if first:
        with about(file):
            check_column_order(list(data.records.columns), *first)
    values = data.sequences.values
    if model is None and len(data.columns) == 1 and not data.records.covariates:
        [values] = data.columns.values()  # The files need not agree on a lone column's name.
    elif model is None and values.dtype.names:  # They may differ in a header's letter case.
        asked = {fold(name): name for name in options.get("columns") or ()}
        values.dtype.names = [asked.get(fold(name), name) for name in values.dtype.names]
    ids = [(file, name) for name in data.names]
    return Sequences.from_offsets(values, data.sequences.offsets, ids)
