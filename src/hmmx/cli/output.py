"""Where a command's table goes, and in which format."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from hmmx.errors import HMMError
from hmmx.io.streams import open_output

if TYPE_CHECKING:
    from hmmx.io.writers.tables import Block, Format


def choose_format(
    format: str | None, output: Path | None, known: Iterable[str], default: str
) -> Any:
    """The format asked for, or else the one in the output file's name, or else the default."""
    suffixes = [suffix[1:].lower() for suffix in output.suffixes[-2:]] if output else []
    if not format and {"parquet", "xlsx"} & set(suffixes):
        raise HMMError(f"{output}: results are written as text. Use a name that ends in .csv.")
    return format or next((name for name in known if name in suffixes), default)


def write_blocks(blocks: Iterable[Block], format: Format, output: Path | None) -> None:
    from hmmx.io.writers.tables import write_table

    with open_output(output) as file:
        write_table(file, blocks, format)


def protect_inputs(output: Path | None, *inputs: Path) -> None:
    """Refuse to replace a file that the command reads."""
    if output and output.is_file() and any(p.exists() and output.samefile(p) for p in inputs):
        raise HMMError(f"{output} is also an input, and would be lost. Choose another --output.")


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], file: TextIO | None = None
) -> None:
    """Print a small table in aligned columns: numbers to the right, and text to the left."""
    import numpy as np

    from hmmx.io.writers.tables import write_table

    columns = list(zip(*rows, strict=True)) or [()] * len(header)
    block = {}
    for name, cells in zip(header, columns, strict=True):
        while name in block:  # a state may be called what another column is
            name += " "
        is_numeric = all(isinstance(cell, int | float | np.number) for cell in cells)
        block[name] = np.array(
            cells if is_numeric else list(map(str, cells)), None if is_numeric else object
        )
    write_table(file or sys.stdout, [block], "table")
