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

_PLUS_COLUMNS = re.compile(r"#\s*global\.columns\s*=(.*)")  # how CoNLL-U Plus opens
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
    fields: Sequence[str] = DEFAULT_FIELDS
    rows: list[list[str]] = field(default_factory=list)
    word_rows: list[int] = field(default_factory=list)  # not multiword tokens or empty nodes

    @property
    def words(self) -> list[str]:
        form = self._place("form")
        return [self.rows[row][form] for row in self.word_rows]

    def tagged(self, column: Column) -> list[tuple[str, str]]:
        pairs, places = [], list(map(self._place, column.split("+")))
        for row, word in zip(self.word_rows, self.words, strict=True):
            tag, *features = (self.rows[row][place].strip() for place in places)
            if tag in ("_", ""):
                missing = self.fields[places[0]].upper()
                problem = f"{word!r} has no {missing}. Tag it, or use another column."
                raise _malformed(self.source, self.line + row, problem)
            pairs.append((word, "|".join([tag, *(each for each in features if each != "_")])))
        return pairs

    def render(self, column: Column, tags: Sequence[str], confidences: Sequence[float]) -> str:
        rows, places = (
            [cells.copy() for cells in self.rows],
            list(map(self._place, column.split("+"))),
        )
        for row, tag in zip(self.word_rows, tags, strict=True):
            for place, part in zip(places, [*tag.split("|", len(places) - 1), "_"], strict=False):
                rows[row][place] = part
        for row, confidence in zip(self.word_rows, confidences, strict=False):
            misc = self._place("misc")
            notes = rows[row][misc].split("|")
            kept = [note for note in notes if note != "_" and not note.startswith(_CONFIDENCE)]
            rows[row][misc] = "|".join([*kept, f"{_CONFIDENCE}{confidence:.3f}"])
        return "\n".join(map("\t".join, rows)) + "\n\n"

    def _place(self, name: str) -> int:
        if name not in self.fields:
            problem = f"global.columns has no {name.upper()}. Add it, or use another column."
            raise _malformed(self.source, 1, problem)
        return self.fields.index(name)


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
        if plus := next(filter(None, map(_PLUS_COLUMNS.match, opening)), None):
            yield from _read_conllu(source, lines, plus[1].lower().split())
        elif ".conllu" in Path(path).suffixes or any(map(_CONLLU_ROW.match, opening[-1:])):
            yield from _read_conllu(source, lines, DEFAULT_FIELDS)
        else:
            yield from (TextSentence(source, number, line.split()) for number, line in lines)


def check_column(column: Column) -> Column:
    if column not in get_args(Column):
        raise HMMError(f"There is no column {column!r}. {suggestion(column, get_args(Column))}")
    return column


def _read_conllu(
    source: str, lines: Iterable[tuple[int, str]], fields: Sequence[str]
) -> Iterator[ConlluSentence]:
    sentence = ConlluSentence(source, 1, fields)
    for number, line in lines:
        if line.isspace():
            if sentence.rows:
                yield sentence
            sentence = ConlluSentence(source, number + 1, fields)
            continue
        cells = line.removesuffix("\n").split("\t")
        try:
            # Where the first column is no ID, a row may begin with the word "#".
            is_row = not line.lstrip().startswith("#") or (
                "id" not in fields[:1] and len(cells) == len(fields) > 1
            )
            if is_row and _is_word(cells, fields, len(sentence.word_rows) + 1):
                sentence.word_rows.append(len(sentence.rows))
        except ParseException as error:
            raise _malformed(source, number, str(error)) from None
        sentence.rows.append(cells)
    if sentence.rows:
        yield sentence


def _is_word(cells: list[str], fields: Sequence[str], expected_id: int) -> bool:
    if len(cells) != len(fields):
        raise ParseException(
            f"CoNLL-U has {len(fields)} columns, and this line has {len(cells)}. "
            "Put one tab between columns, _ in empty ones, and # before a comment."
        )
    if "id" not in fields:
        return True
    typed = cells[fields.index("id")]
    if isinstance(found := _parse_id(typed.strip()), tuple):
        return False
    if found != expected_id:
        raise ParseException(
            f"the ID is {typed!r}, not {expected_id}. "
            "Number each sentence's words from 1, and leave a blank line between sentences."
        )
    return True


def _malformed(source: str, line: int, problem: str) -> HMMError:
    return HMMError(f"{source}, line {line}: {problem}")
