"""Counting a tagged text. The counts are all that a tagger learns, and all that its file holds.

Words fall into groups: 0 is lower case, 1 is capitalised, and each of the commonest and most
ambiguous words has a group of its own. A *label* is a tag within a group, so that "that" as a
pronoun can have other neighbours than pronouns at large.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count
from unicodedata import normalize

import numpy as np
from scipy.sparse import csr_array

from hmmx.arrays import Integers

SHARED_GROUPS = 2
MOST_OWN_LABELS = 800
_OWN_GROUP_FROM = 15  # occurrences
_FREQUENCY_WEIGHT = 0.1  # what any occurrence adds to a word's claim; one with a minor tag adds 1

# "é" is one character or two, depending on the keyboard.
composed = partial(normalize, "NFC")


@dataclass(frozen=True)
class Counts:
    """The tag numbered `len(tags)`, in group 0, is the boundary between sentences."""

    tags: list[str]
    words: list[str]
    own_words: list[str]  # in lower case; the first has group 2
    lexicon: Integers  # rows of word, tag, count
    trigrams: Integers  # rows of tag, then group and tag, then group and tag, count

    def groups(self, words: Iterable[str]) -> Integers:
        return _groups(words, self._own_groups)

    @cached_property
    def labels(self) -> Integers:
        """Each label's number by group and tag, or -1. The boundary's comes last."""
        _, _, _, groups, tags, _ = self.trigrams.T
        exists = np.zeros((SHARED_GROUPS + len(self.own_words), len(self.tags) + 1), bool)
        exists[groups, tags] = exists[0] = True
        labels = np.full(exists.shape, -1)
        labels.T[exists.T] = np.arange(exists.sum())
        # A word may have any tag, even one that was never seen with a capital.
        labels[1] = np.where(exists[1], labels[1], labels[0])
        return labels

    @cached_property
    def label_tags(self) -> Integers:
        return np.searchsorted(self.labels[0], np.arange(self.labels.max() + 1), side="right") - 1

    @cached_property
    def _own_groups(self) -> dict[str, int]:
        return dict(zip(self.own_words, count(SHARED_GROUPS)))


def count_text(words: Sequence[str], tags: Sequence[str], offsets: Integers) -> Counts:
    """Count sentences, none empty, that lie end to end between `offsets`."""
    spellings, spelling_codes = numbered(words)
    vocabulary, word_codes = numbered([composed(word) for word in spellings])
    word_codes = word_codes[spelling_codes]
    tag_set, tag_codes = numbered(tags)
    lexicon = _tally(word_codes, tag_codes)
    own_words = _choose_own_words(vocabulary, lexicon)
    word_groups = _groups(vocabulary, dict(zip(own_words, count(SHARED_GROUPS))))

    boundary = len(tag_set)
    text_groups = np.insert(word_groups[word_codes], offsets, 0)
    text_tags = np.insert(tag_codes, offsets, boundary)
    earlier = np.where(text_tags == boundary, boundary, np.roll(text_tags, 1))
    trigrams = _tally(
        earlier[:-1], text_groups[:-1], text_tags[:-1], text_groups[1:], text_tags[1:]
    )
    return Counts(tag_set, vocabulary, own_words, lexicon, trigrams)


def numbered(items: Sequence[str]) -> tuple[list[str], Integers]:
    """The distinct items in order of appearance, and each item's place among them."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(numbers.__getitem__, items), np.int64, len(items))
    return list(numbers), codes


def ignoring_case(words: Sequence[str], lexicon: Integers) -> tuple[list[str], csr_array]:
    """The distinct lower-case forms of `words`, and how often each had each tag."""
    forms, form_codes = numbered([word.lower() for word in words])
    word_codes, tags, counts = lexicon.T
    return forms, csr_array((counts, (form_codes[word_codes], tags)), dtype=float)


def _choose_own_words(words: Sequence[str], lexicon: Integers) -> list[str]:
    forms, table = ignoring_case(words, lexicon)
    totals = table.sum(axis=1)
    claims = (1 + _FREQUENCY_WEIGHT) * totals - table.max(axis=1).toarray()
    ranked = np.argsort(-claims, kind="stable")
    ranked = ranked[totals[ranked] >= _OWN_GROUP_FROM]
    labels_so_far = np.cumsum(np.diff(table.indptr)[ranked])
    return [forms[each] for each in ranked[labels_so_far <= MOST_OWN_LABELS]]


def _groups(words: Iterable[str], own_groups: Mapping[str, int]) -> Integers:
    return np.array([own_groups.get(word.lower()) or word[:1].isupper() for word in words], int)


def _tally(*columns: Integers) -> Integers:
    """The distinct rows that the columns form, each followed by how often it occurs."""
    shape = [column.max() + 1 for column in columns]
    keys, counts = np.unique(np.ravel_multi_index(columns, shape), return_counts=True)
    return np.column_stack([*np.unravel_index(keys, shape), counts])
