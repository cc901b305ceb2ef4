"""Text with one sequence a line, and a sequence typed on the command line."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, count

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.data.sequences import is_one_word, split_text
from hmmx.errors import HMMError
from hmmx.io.cells import FENCE
from hmmx.io.readers.notes import Notes
from hmmx.io.readers.records import (
    ASCII,
    Coded,
    Records,
    Request,
    batched,
    find_step,
    without_markers,
)
from hmmx.io.readers.text import Line, Text
from hmmx.io.streams import fraction_read

# The commas in `1,5; 2,5` and `1,120, 963` do not part steps.
_COMMA_IN_NUMBER = re.compile(r";|\d,\d{3}, |, \d{1,3},\d{3}")


def read_lines(text: Text, request: Request, notes: Notes) -> Iterator[Records]:
    """Each line that holds any steps is a sequence, named by its line number."""
    filled = filled_lines(text.lines(), request, notes)
    for batch in batched(filled, lambda pair: len(pair[1]), request.batch_steps):
        names, texts = map(list, zip(*batch, strict=True))
        yield _read(names, texts, request, "line {name}, step {step}", fraction_read(text.stream))


def filled_lines(
    lines: Iterable[Line], request: Request, notes: Notes
) -> Iterator[tuple[str, str]]:
    """Numbered lines, without comments or the separators with which spreadsheets pad short rows."""
    is_symbol = request.is_symbol or (lambda text: False)
    padding = "".join(mark for mark in "\n\t ,;" if not is_symbol(mark))
    asides = FENCE if is_symbol("#") else (FENCE, "# ")
    for number, line in lines:
        text = line.removesuffix("\n").rstrip(padding)
        if text.startswith(asides):
            notes.pass_over([number])
        elif text.strip():
            yield str(number), text


def read_typed(text: str, request: Request) -> Records:
    return _read(["1"], [text], request, "step {step}", None)


def _read(
    names: list[str], texts: list[str], request: Request, place: str, fraction: float | None
) -> Records:
    width = request.n_columns
    split = line_splitter(request) if width == 1 else partial(_split_rows, width=width)
    parts = list(map(split, texts))
    lengths = np.fromiter(map(len, parts), np.int64) // width
    locate = partial(_locate, place, names, lengths)
    codes, words = _code(parts)
    columns: dict[str, Floats | Coded] = {}
    for n in range(width):
        column, name = Coded(codes[n::width], words), "observation" + str(n + 1) * (width > 1)
        columns[name] = column if request.holds_symbols(n) else _numbers(column, locate, request)
    return Records(names, lengths, columns, locate, "lines", fraction_read=fraction)


def line_splitter(request: Request) -> Callable[[str], Sequence[str]]:
    """The rule for strings, with semicolons as separators too, and symbols in any spelling."""
    if request.decimal == ",":
        return re.compile(r"[^;\s]+").findall
    is_symbol = request.is_symbol or (lambda text: False)
    separators = {mark: is_symbol(mark) for mark in ",; "}
    splits_words = request.symbolic and min(map(len, request.symbols), default=1) == 1

    def is_value(text: str) -> bool:
        if text in separators:
            return separators[text]
        return is_symbol(text) or (not splits_words and is_one_word(text))

    def split(text: str) -> Sequence[str]:
        if not request.symbolic and "," in text and _COMMA_IN_NUMBER.search(text):
            return re.split(r"\s*;\s*|,\s+", text.strip())
        if ";" in text and not is_value(";") and not is_symbol(text):
            text = text.replace(";", ",")
        return split_text(text, is_value)

    return split


def _split_rows(text: str, width: int) -> list[str]:
    """The cells of steps that are written as `1,2 3,4` or as `1 2; 3 4`."""
    steps = filter(str.strip, text.split(";")) if ";" in text else text.split()
    rows = [split_text(step.strip(), is_one_word) for step in steps]
    for step, row in enumerate(rows, 1):
        if len(row) != width:
            raise HMMError(
                f"step {step} has {len(row)} of the {width} values that the model takes. "
                "Put commas between a step's values, and semicolons between steps."
            )
    return list(chain.from_iterable(rows))


def _code(parts: list[Sequence[str]]) -> tuple[Integers, Sequence[str]]:
    if all(isinstance(part, str) and part.isascii() for part in parts):
        return np.frombuffer("".join(parts).encode(), np.uint8), ASCII  # type: ignore[arg-type]
    codes: dict[str, int] = defaultdict(count().__next__)
    return np.fromiter(map(codes.__getitem__, chain.from_iterable(parts)), np.int32), list(codes)


def _numbers(column: Coded, locate: partial[str], request: Request) -> Floats:
    def parse(text: str) -> float:
        if request.is_missing(text):
            return np.nan
        try:  # Python would read 2020_01 as 202001.
            return float(
                text.replace("−", "-").replace(request.decimal or ".", ".").replace("_", "?")
            )
        except ValueError:
            return np.inf

    numbers: Floats = np.array([parse(text or "") for text in column.texts])[column.codes]
    if (unread := np.isinf(numbers)).any():
        step = int(unread.argmax())
        text = column.texts[column.codes[step]] or ""
        remedy = f"Correct it, or pass --missing {text!r:.60} if it marks a missing value."
        if "," in text:
            remedy = "Remove any thousands separators, or pass --decimal , for decimal commas."
        raise HMMError(f"{locate(step)}: {text!r:.60} is not a finite number. {remedy}")
    return without_markers(numbers, request.missing)


def _locate(place: str, names: list[str], lengths: Integers, step: int) -> str:
    sequence, index = find_step(lengths, step)
    return place.format(name=names[sequence], step=index + 1)
