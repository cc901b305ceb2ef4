"""The observations that a command is given: typed with --sequence, or in files."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Unpack

from hmmx.cli.progress import progress
from hmmx.errors import HMMError

if TYPE_CHECKING:
    from hmmx.io.readers.data import Data, Options
    from hmmx.model import HMM


def read_input(
    model: HMM,
    paths: list[Path] | None,
    sequence: str | None,
    columns: list[str] | None,
    by: str | None,
    keep: bool = False,
    decimal: Literal[".", ","] | None = None,
    lines: bool = False,
) -> Data:
    """All the observations at once."""
    from hmmx.io.readers.data import Options, read_data

    options = Options(columns=columns, by=by, keep=keep, decimal=decimal, lines=lines)
    return _typed(model, paths, sequence, options) or read_data(paths or [], model=model, **options)


@contextmanager
def input_batches(
    model: HMM, paths: list[Path] | None, sequence: str | None, **options: Unpack[Options]
) -> Iterator[Iterator[Data]]:
    """The observations a batch at a time, under a progress bar."""
    from hmmx.io.readers.data import read_batches

    if typed := _typed(model, paths, sequence, options):
        yield iter([typed])
        return

    def tracked() -> Iterator[Data]:
        for data in batches:
            fraction = data.records.fraction_read  # None for a pipe, whose bar only pulses
            update(description=data.source, total=fraction and 1, completed=fraction)
            yield data

    # Closing the reader removes its temporary files, also after an error or Ctrl-C.
    with (
        progress("Reading") as update,
        closing(read_batches(paths or [], model=model, **options)) as batches,
    ):
        yield tracked()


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
    return parse_sequence(sequence, model, options.get("decimal"))
