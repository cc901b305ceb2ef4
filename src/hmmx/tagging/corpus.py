"""Sentences in files: CoNLL-U, or tokenised text with a sentence on each line."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Literal, TypeAlias, get_args

from conllu.exceptions import ParseException
from conllu.parser import DEFAULT_FIELDS, parse_id_value

from hmmx.errors import HMMError, suggestion
from hmmx.io.streams import PathLike, display_name, open_text

Column: TypeAlias = Literal["upos", "xpos", "upos+feats"]

_ID, _FORM, _MISC = map(DEFAULT_FIELDS.index, ["id", "form", "misc"])
# An ID and a tab; or ten cells whose tabs became spaces, which must not pass for a sentence.
_CONLLU_ROW = re.compile(r"\s*\d+([-.]\d+)?(\t|(?=.* _ )( +\S+){9}\s*$)")
_CONFIDENCE = "TagConfidence="
_parse_id = lru_cache(maxsize=1024)(parse_id_value)


@dataclass
class TextSentence:
    """Words between spaces. A tagged word is `word/TAG`."""

    source: str
    line: int
    words: list[str]

    def tagged(self, column: Column) -> list[tuple[str, str]]:
        parts = [token.rpartition("/") for token in self.words]
        for word, slash, tag in parts:
            if not (word and tag):
                problem = f"{word + slash + tag!r} has no tag. Write word/TAG, or give CoNLL-U."
                raise _malformed(self.source, self.line, problem)
        return [(word, tag) for word, _, tag in parts]

    def render(self, column: Column, tags: Sequence[str], confidences: Sequence[float]) -> str:
        notes = [[f"{each:.3f}" for each in confidences]] if confidences else []
        return " ".join(map("/".join, zip(self.words, tags, *notes, strict=True))) + "\n"


@dataclass
class ConlluSentence:
    """Every line as its cells, kept as typed: the library's own writer drops plain comments."""

    source: str
    line: int
    rows: list[list[str]] = field(default_factory=list)
    word_rows: list[int] = field(default_factory=list)  # not multiword tokens or empty nodes

    @property
    def words(self) -> list[str]:
        return [self.rows[row][_FORM] for row in self.word_rows]

    def tagged(self, column: Column) -> list[tuple[str, str]]:
        pairs, places = [], _places(column)
        for row in self.word_rows:
            cells = self.rows[row]
            parts = [cells[place].strip() for place in places]
            if parts[0] in ("_", ""):
                missing = DEFAULT_FIELDS[places[0]].upper()
                problem = f"{cells[_FORM]!r} has no {missing}. Tag it, or use another column."
                raise _malformed(self.source, self.line + row, problem)
            pairs.append((cells[_FORM], "|".join(parts).removesuffix("|_")))
        return pairs

    def render(self, column: Column, tags: Sequence[str], confidences: Sequence[float]) -> str:
        rows, places = [cells.copy() for cells in self.rows], _places(column)
        for row, tag in zip(self.word_rows, tags, strict=True):
            for place, part in zip(places, [*tag.split("|", len(places) - 1), "_"], strict=False):
                rows[row][place] = part
        for row, confidence in zip(self.word_rows, confidences, strict=False):
            notes = rows[row][_MISC].split("|")
            kept = [note for note in notes if note != "_" and not note.startswith(_CONFIDENCE)]
            rows[row][_MISC] = "|".join([*kept, f"{_CONFIDENCE}{confidence:.3f}"])
        return "\n".join(map("\t".join, rows)) + "\n\n"


Sentence: TypeAlias = TextSentence | ConlluSentence


def read_tagged(path: PathLike, column: Column = "upos") -> list[list[tuple[str, str]]]:
    """A file's sentences as (word, tag) pairs, ready for `Tagger.train` or `Tagger.evaluate`."""
    check_column(column)
    return [pairs for sentence in read_sentences(path) if (pairs := sentence.tagged(column))]


def read_sentences(path: PathLike) -> Iterator[Sentence]:
    """A file is CoNLL-U if it is named so, or if its first row looks like it."""
    source = display_name(path)
    with open_text(path) as stream:
        opening = []
        for line in stream:
            opening.append(line)
            if line.strip() and not line.lstrip().startswith("#"):
                break
        lines = enumerate(chain(opening, stream), 1)
        if ".conllu" in Path(path).suffixes or any(map(_CONLLU_ROW.match, opening[-1:])):
            yield from _read_conllu(source, lines)
        else:
            yield from (TextSentence(source, number, line.split()) for number, line in lines)


def check_column(column: Column) -> Column:
    if column not in get_args(Column):
        raise HMMError(f"There is no column {column!r}. {suggestion(column, get_args(Column))}")
    return column


def _read_conllu(source: str, lines: Iterable[tuple[int, str]]) -> Iterator[ConlluSentence]:
    sentence = ConlluSentence(source, 1)
    for number, line in lines:
        if line.isspace():
            if sentence.rows:
                yield sentence
            sentence = ConlluSentence(source, number + 1)
            continue
        cells = line.removesuffix("\n").split("\t")
        try:
            if not line.lstrip().startswith("#") and _is_word(cells, len(sentence.word_rows) + 1):
                sentence.word_rows.append(len(sentence.rows))
        except ParseException as error:
            raise _malformed(source, number, str(error)) from None
        sentence.rows.append(cells)
    if sentence.rows:
        yield sentence


def _is_word(cells: list[str], expected_id: int) -> bool:
    if len(cells) != len(DEFAULT_FIELDS):
        raise ParseException(
            f"CoNLL-U has 10 columns, and this line has {len(cells)}. "
            "Put one tab between columns, _ in empty ones, and # before a comment."
        )
    if isinstance(found := _parse_id(cells[_ID].strip()), tuple):
        return False
    if found != expected_id:
        raise ParseException(
            f"the ID is {cells[_ID]!r}, not {expected_id}. "
            "Number each sentence's words from 1, and leave a blank line between sentences."
        )
    return True


def _places(column: Column) -> list[int]:
    return [DEFAULT_FIELDS.index(name) for name in column.split("+")]


def _malformed(source: str, line: int, problem: str) -> HMMError:
    return HMMError(f"{source}, line {line}: {problem}")
