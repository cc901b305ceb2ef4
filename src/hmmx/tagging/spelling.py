"""Guessing a word's tag from its shape, ending and beginning, as rare words taught them."""

from collections.abc import Sequence
from typing import NamedTuple, Self
from unicodedata import category

import numpy as np
from scipy.sparse import csr_array, vstack

from hmmx.arrays import Floats, Integers
from hmmx.engine.simd.compiler import kernel

_SUFFIX_LETTERS = 6
_PREFIX_LETTERS = 4
_PREFIX_POWER = 0.5  # a prefix repeats some of what the suffix has said
_CAUTION = 3.0  # Witten-Bell: the pseudo-counts that each distinct tag grants the shorter affix
_PRIOR_COUNT = 0.01  # leaves every tag possible
_CODE_POINTS = 0x110000


class Guesser:
    """P(tag | spelling), learnt from `words` and each one's shares of the tags."""

    def __init__(self, words: Sequence[str], shares: csr_array) -> None:
        prior = shares.sum(axis=0) + _PRIOR_COUNT
        self._prior = prior / prior.sum()
        endings, beginnings = _paths(words)
        self._endings = _Trie.grow(endings, shares)
        self._beginnings = _Trie.grow(beginnings, shares)

    def guess(self, words: Sequence[str]) -> Floats:
        """A distribution over the tags for each word."""
        endings, beginnings = _paths(words)
        by_ending, by_beginning = np.full((2, len(words), len(self._prior)), self._prior)
        _descend(self._endings, endings, by_ending)
        _descend(self._beginnings, beginnings, by_beginning)
        guesses: Floats = by_ending * (by_beginning / self._prior) ** _PREFIX_POWER
        guesses /= guesses.sum(axis=1, keepdims=True)
        return guesses


class _Trie(NamedTuple):
    """Tag counts for each affix, in compressed rows. The root is node -1."""

    keys: Integers  # ascending: the parent node × _CODE_POINTS + the letter that leads here
    rows: Integers
    tags: Integers
    counts: Floats

    @classmethod
    def grow(cls, paths: Integers, shares: csr_array) -> Self:
        keys, counts = [], []
        words, nodes, size = np.arange(len(paths)), np.full(len(paths), -1), 0
        for letters in paths.T:
            goes_on = letters[words] > 0
            words, parents = words[goes_on], nodes[goes_on]
            level, places = np.unique(parents * _CODE_POINTS + letters[words], return_inverse=True)
            members = csr_array((np.ones(len(words)), (places, words)), (len(level), len(paths)))
            keys.append(level)
            counts.append(members @ shares)
            nodes, size = size + places, size + len(level)
        table = vstack(counts, format="csr")
        rows, tags = table.indptr.astype(np.int64), table.indices.astype(np.int64)
        return cls(np.concatenate(keys), rows, tags, table.data)


@kernel
def _descend(trie: _Trie, paths: Integers, guesses: Floats) -> None:
    """Refine each word's guess with the counts of ever longer affixes, while any are known."""
    keys, rows, tags, counts = trie
    for word in range(len(paths)):
        node = -1
        for depth in range(paths.shape[1]):
            key = node * _CODE_POINTS + paths[word, depth]
            node = np.searchsorted(keys, key)
            if node == len(keys) or keys[node] != key:
                break
            total = doubt = _CAUTION * (rows[node + 1] - rows[node])
            for entry in range(rows[node], rows[node + 1]):
                total += counts[entry]
            for tag in range(guesses.shape[1]):
                guesses[word, tag] *= doubt / total
            for entry in range(rows[node], rows[node + 1]):
                guesses[word, tags[entry]] += counts[entry] / total


def _paths(words: Sequence[str]) -> tuple[Integers, Integers]:
    """Rows of code points, padded with 0: each word's shape and last letters, and its first."""
    forms = [word.lower() for word in words]
    endings = [chr(_shape(word)) + form[::-1] for word, form in zip(words, forms, strict=True)]
    return _code_points(endings, 1 + _SUFFIX_LETTERS), _code_points(forms, _PREFIX_LETTERS)


def _code_points(texts: list[str], width: int) -> Integers:
    return np.array(texts, f"U{width}").view(np.int32).reshape(-1, width)


def _shape(word: str) -> int:
    """A number for the word's case and for the kinds of character in it."""
    case = 3 if word.isupper() and len(word) > 1 else 2 if word[:1].isupper() else 1
    if word.isalpha():
        return case
    kinds = {category(character)[0] for character in word if character != "-"}
    has_sign = "P" in kinds or "S" in kinds
    return case + 4 * ("N" in kinds) + 8 * ("-" in word) + 16 * ("L" not in kinds) + 32 * has_sign
