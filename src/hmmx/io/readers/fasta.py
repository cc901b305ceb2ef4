"""FASTA and FASTQ, record by record."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import BinaryIO, TextIO

import numpy as np

from hmmx.arrays import Integers
from hmmx.errors import HMMError
from hmmx.io.readers.records import ASCII, Coded, Records, Request, batched, find_step
from hmmx.io.streams import fraction_read

CHUNK = 1 << 16  # characters
_UNSURE_BASES = "NXRYSWKMBDHV"
_UNSURE_RESIDUES = "XBZJ"
_COMMENT = re.compile(r"(?m)^[ \t]*[#;].*")


def read_fasta(text: TextIO, request: Request) -> Iterator[Records]:
    return _batches(_fasta_records(text), text, request)


def read_fastq(stream: BinaryIO, request: Request) -> Iterator[Records]:
    """The bases of each read. Qualities are not observations."""
    import dnaio

    try:
        reads = ((read.name, read.sequence) for read in dnaio.FastqReader(stream))
        yield from _batches(reads, stream, request)
    except dnaio.FileFormatError as error:
        raise HMMError(" ".join(str(error).split())) from None


def _fasta_records(text: TextIO) -> Iterator[tuple[str, str]]:
    """Each record's header and letters. dnaio's reader would decode the text by the locale, and
    take a `;` comment for letters."""
    header: str | None = None
    parts: list[str] = []
    while chunk := text.read(CHUNK) + text.readline():
        if "#" in chunk or ";" in chunk:
            chunk = _COMMENT.sub("", chunk)
        start = 0
        while start < len(chunk):
            # A search for one character is many times as fast as one for "\n>".
            mark = chunk.find(">", start)
            letters = _without_spaces(chunk[start : mark if mark >= 0 else None])
            if header is None and letters:
                raise HMMError(f"FASTA begins with a '>' line, not {letters!r:.60}.")
            if letters:
                parts.append(letters)
            if mark < 0:
                break
            if header is not None:
                yield header, _joined(parts)
            start = chunk.find("\n", mark) + 1 or len(chunk)
            header = chunk[mark + 1 : start]
    if header is not None:
        yield header, _joined(parts)


def _without_spaces(letters: str) -> str:
    letters = letters.strip()
    for space in "\n \t":
        if space in letters:
            letters = letters.replace(space, "")
    return letters


def _joined(parts: list[str]) -> str:
    """Empties the list, since a chromosome is large."""
    letters = "".join(parts)
    parts.clear()
    return letters


def _batches(
    records: Iterable[tuple[str, str]], stream: BinaryIO | TextIO, request: Request
) -> Iterator[Records]:
    texts = None
    for batch in batched(records, lambda record: len(record[1]), request.batch_steps):
        names = [(header.split(maxsplit=1) or [""])[0] for header, _ in batch]
        sequences = [letters for _, letters in batch]
        lengths = np.fromiter(map(len, sequences), np.int64)
        codes = np.frombuffer(_joined(sequences).encode("ascii", "replace"), np.uint8)
        batch.clear()
        texts = texts or _letters(request.is_symbol, codes)
        locate = partial(_locate, names, lengths)
        column = {"observation": Coded(codes, texts)}
        yield Records(names, lengths, column, locate, "fasta", fraction_read=fraction_read(stream))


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
