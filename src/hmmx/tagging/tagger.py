"""`Tagger`: words in, tags out. It prepares arrays, and the engine does the inference."""

from collections.abc import Iterable
from itertools import islice, pairwise
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from hmmx import limits
from hmmx.arrays import Floats, Integers
from hmmx.engine.best_paths import Candidates, LogChain, best_paths
from hmmx.errors import HMMError
from hmmx.inference.problem import whole_number
from hmmx.io.streams import PathLike
from hmmx.tagging import storage
from hmmx.tagging.corpus import Column, check_column
from hmmx.tagging.counts import Counts, count_text, numbered
from hmmx.tagging.evaluation import Evaluation
from hmmx.tagging.lattice import Lattice
from hmmx.tagging.lexicon import Lexicon
from hmmx.tagging.states import States
from hmmx.tagging.text import flatten_tagged, flatten_words

Tagged: TypeAlias = list[tuple[str, str]]

_WORDS_PER_PART = 100


class Tagging(NamedTuple):
    """One way to tag a sentence, and log P(words, tags)."""

    tagged: Tagged
    log_joint: float


class Tagger:
    """A part-of-speech tagger for any language and tag set. Make one with `train` or `load`.

    `tags` is the tag set, and `column` is where the tags go in a CoNLL-U file.
    """

    def __init__(self, counts: Counts, column: Column = "upos") -> None:
        if len(counts.tags) > limits.MAX_TAGS:
            raise HMMError(
                f"There are {len(counts.tags):,} different tags, and the limit is "
                f"{limits.MAX_TAGS:,}. Check that each word comes before its tag."
            )
        self.tags = tuple(counts.tags)
        self.column = check_column(column)
        self._counts = counts
        self._lexicon = Lexicon(counts)
        self._states = States(counts)
        self._chain = LogChain(self._states.chain(np.arange(len(self._states.tags))))
        self._tag_names = np.array(self.tags, object)

    @classmethod
    def train(cls, sentences: Iterable[Iterable[tuple[str, str]]], column: Column = "upos") -> Self:
        """Learn from sentences, each a list of (word, tag) pairs."""
        return cls(count_text(*flatten_tagged(sentences)), column)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file that `save` wrote. It holds only counts, and cannot run code."""
        return cls(*storage.read(path))

    def save(self, path: PathLike) -> None:
        """Write the tagger as JSON, gzipped if the name ends in `.gz`."""
        storage.write(path, self._counts, self.column)

    def tag(self, words: Iterable[str]) -> Tagged:
        """The most probable tagging of one sentence, as (word, tag) pairs."""
        return self.tag_sents([words])[0]

    def tag_sents(self, sentences: Iterable[Iterable[str]]) -> list[Tagged]:
        """`tag` for each sentence, and much faster than a loop."""
        words, offsets = flatten_words(sentences)
        pairs = zip(words, self._names(self._best_tags(words, offsets)), strict=True)
        return [list(islice(pairs, length)) for length in np.diff(offsets).tolist()]

    def best_taggings(self, words: Iterable[str], n: int) -> list[Tagging]:
        """The `n` most probable taggings, best first; fewer if fewer are possible."""
        words, offsets = flatten_words([words])
        n = whole_number("n", n, least=1)
        candidates = self._candidates(words, offsets)
        with np.errstate(over="ignore"):
            n = int(min(n, np.diff(candidates.rows).prod(dtype=float)))  # no more can exist
        size = n, len(candidates.states)
        limits.check_size("The search", *size, limit=limits.MAX_RANKED_CELLS, remedy="Lower n.")
        paths, (log_joints,) = best_paths(self._chain, candidates, offsets, n)
        return [
            Tagging(list(zip(words, self._names(self._states.tags[path]), strict=True)), log_joint)
            for path, log_joint in zip(
                paths, log_joints[log_joints > -np.inf].tolist(), strict=False
            )
        ]

    def tag_with_confidence(self, words: Iterable[str]) -> list[tuple[str, str, float]]:
        """The words and tags of `tag`, each with P(this tag here | the whole sentence)."""
        words, offsets = flatten_words([words])
        tags = self._best_tags(words, offsets)
        confidences = self.smooth(words)[np.arange(len(words)), tags].tolist()
        return list(zip(words, self._names(tags), confidences, strict=True))

    def smooth(self, words: Iterable[str]) -> Floats:
        """P(tag | the whole sentence): a row for each word, a column for each of `tags`."""
        words, _ = flatten_words([words])
        by_tag = np.empty((len(words), len(self.tags)))
        for part in self._parts(words):
            by_tag[part] = self._lattice(words[part]).tag_posteriors(len(self.tags))
        return by_tag

    def log_likelihood(self, words: Iterable[str]) -> float:
        """log P(words), summed over all taggings. No sentence is empty, so `[]` scores -inf.

        An unknown word counts as the event "some new word". Its spelling shifts weight between
        tags, but the probability of that very spelling is not included.
        """
        words, _ = flatten_words([words])
        parts = [words[part] for part in self._parts(words)]
        total = sum(self._lattice(part).log_likelihood() for part in parts)
        overlaps = sum(self._lattice(part[:2]).log_likelihood() for part in parts[1:])
        return total - overlaps if words else -np.inf

    def evaluate(self, sentences: Iterable[Iterable[tuple[str, str]]]) -> Evaluation:
        """Tag sentences whose right tags are given, and compare."""
        words, tags, offsets = flatten_tagged(sentences)
        given = self._names(self._best_tags(words, offsets))
        return Evaluation.compare(tags, given, self._lexicon.knows(words))

    def __repr__(self) -> str:
        return f"<Tagger: {len(self.tags):,} tags, {len(self._counts.words):,} known words>"

    def __reduce__(self) -> tuple[type[Self], tuple[Counts, Column]]:
        return type(self), (self._counts, self.column)  # the tables are far larger than the counts

    def _candidates(self, words: list[str], offsets: Integers) -> Candidates:
        vocabulary, codes = numbered(words)
        return self._states.candidates(self._lexicon.choices(vocabulary), codes, offsets)

    def _best_tags(self, words: list[str], offsets: Integers) -> Integers:
        paths, _ = best_paths(self._chain, self._candidates(words, offsets), offsets, 1)
        tags: Integers = self._states.tags[paths[0]]
        return tags

    def _names(self, tags: Integers) -> list[str]:
        names: list[str] = self._tag_names[tags].tolist()
        return names

    def _lattice(self, words: list[str]) -> Lattice:
        return Lattice(self._states, self._candidates(words, np.array([0, len(words)])))

    def _parts(self, words: list[str]) -> list[slice]:
        """Stretches of a sentence that can be summed over as sentences of their own.

        Two words in a row that each allow one tag fix the state, so the two sides are independent.
        Neighbouring parts share those words. Uncut, a long sentence would need most of the states.
        """
        if len(words) <= _WORDS_PER_PART:
            return [slice(None)] if words else []
        is_sure = self._lexicon.choices(words).widths == 1
        cuts = np.flatnonzero(is_sure[:-1] & is_sure[1:])
        _, firsts = np.unique(cuts // _WORDS_PER_PART, return_index=True)
        return [slice(start, stop + 2) for start, stop in pairwise([0, *cuts[firsts], len(words)])]
