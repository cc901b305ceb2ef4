"""FASTA, record by record."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from hmmx.arrays import Integers
from hmmx.errors import HMMError
from hmmx.io.readers.records import ASCII, Coded, Records, Request, batched, find_step
from hmmx.io.streams import fraction_read

_UNSURE_BASES = "NXRYSWKMBDHV"
_UNSURE_RESIDUES = "XBZJ"


def read_fasta(stream: BinaryIO, request: Request) -> Iterator[Records]:
    import dnaio

    # dnaio's own records refuse a description that is not ASCII.
    pairs: Any = dnaio.FastaReader(stream, sequence_class=lambda name, letters, _: (name, letters))
    texts = None
    try:
        for batch in batched(pairs, lambda pair: len(pair[1]), request.batch_steps):
            names = [(header.split(maxsplit=1) or [""])[0] for header, _ in batch]
            records = [letters.replace(" ", "") for _, letters in batch]
            lengths = np.fromiter(map(len, records), np.int64)
            codes = np.frombuffer("".join(records).encode("ascii", "replace"), np.uint8)
            del records, batch[:]  # a chromosome is large
            texts = texts or _letters(request.is_symbol, codes)
            locate = partial(_locate, names, lengths)
            column = {"observation": Coded(codes, texts)}
            yield Records(
                names, lengths, column, locate, fraction_read=fraction_read(stream), is_fasta=True
            )
    except dnaio.FileFormatError as error:
        raise HMMError(str(error)) from None


def _letters(is_symbol: Callable[[str], bool] | None, codes: Integers) -> list[str | None]:
    """What each byte means. An ambiguity code is missing, unless the model has it as a symbol."""
    letters = list(ASCII)
    if is_symbol is None:
        letters = [letter.upper() for letter in letters]
        is_protein = bool(np.isin(codes[:10_000], list(b"EFILPQefilpq")).any())
    else:
        is_protein = is_symbol("L")
    unsure = _UNSURE_RESIDUES if is_protein else _UNSURE_BASES
    return [
        None if letter.upper() in unsure and not (is_symbol and is_symbol(letter)) else letter
        for letter in letters
    ]


def _locate(names: list[str], lengths: Integers, step: int) -> str:
    sequence, index = find_step(lengths, step)
    return f"record {names[sequence]!r}, letter {index + 1}"
