"""The observations that a command is given: typed with --sequence, or in files."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hmmx.errors import HMMError
from hmmx.progress import progress

if TYPE_CHECKING:
    from hmmx.io.readers.data import Data
    from hmmx.io.readers.options import Options
    from hmmx.model import HMM


def read_input(
    model: HMM,
    paths: list[Path] | None,
    sequence: str | None,
    options: Options,
    keep: bool = False,
) -> Data:
    """All the observations at once."""
    from hmmx.io.readers.data import read_data

    typed = _typed(model, paths, sequence, options)
    return typed or read_data(paths or [], model=model, keep=keep, **options)


@contextmanager
def input_batches(
    model: HMM,
    paths: list[Path] | None,
    sequence: str | None,
    options: Options,
    *,
    keep: bool = False,
    exact_end: bool = False,
    in_pieces: bool = False,
) -> Iterator[Iterator[Data]]:
    """The observations a batch at a time, under a progress bar."""
    from hmmx.io.readers.data import read_batches

    if typed := _typed(model, paths, sequence, options):
        yield iter([typed])
        return

    batches = read_batches(
        paths or [], model=model, keep=keep, exact_end=exact_end, in_pieces=in_pieces, **options
    )

    def tracked() -> Iterator[Data]:
        for data in batches:
            fraction = data.records.fraction_read  # None for a pipe, whose bar only pulses
            update(description=data.source, total=fraction and 1, completed=fraction)
            yield data

    # Closing the reader removes its temporary files, also after an error or Ctrl-C.
    with progress("Reading") as update, closing(batches):
        yield tracked()


def read_coming(model: HMM, path: Path | None, options: Options) -> Any:
    """The covariates of the steps to come: one table or, with --by, a table for each sequence."""
    from hmmx.io.readers.data import observed_names, read_data

    names = [name for name in model.reads if name not in observed_names(model)]
    if names and path is None:
        raise HMMError(
            f"This model reads {', '.join(map(repr, names))}. Give a table of their values at the "
            "steps to come, with --covariates FILE."
        )
    if path is None:
        return None
    if not names:
        raise HMMError("This model reads no covariates. Leave out --covariates.")
    options = {**options, "columns": names[:1], "covariates": names}
    sequences = read_data([path], **options).sequences
    return sequences if options.get("by") else sequences[0]


def _typed(
    model: HMM, paths: list[Path] | None, sequence: str | None, options: Options
) -> Data | None:
    from hmmx.io.readers.data import parse_sequence

    if bool(paths) == (sequence is not None):
        raise HMMError(
            "Give the observations either in data files (- is standard input) or with --sequence."
        )
    if sequence is None:
        return None
    if options.get("columns") or options.get("by"):
        raise HMMError("--column and --by are for tables. Leave them out with --sequence.")
    if unused := sorted(options.keys() - {"decimal", "missing", "lines", "case"}):
        raise HMMError(
            f"--{unused[0].replace('_', '-')} is for files. Leave it out with --sequence."
        )
    return parse_sequence(sequence, model, **options)
