"""The tagger's emissions: the few labels that a word allows, and log P(word | label) for each.

By Bayes' rule, P(word | label) = P(label | word) P(word) / P(label). The first factor is the
word's own counts, smoothed towards its other capitalisations and then towards its spelling.
"""

from collections.abc import Mapping, Sequence
from itertools import count, repeat
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array

from hmmx.arrays import Booleans, Floats, Integers
from hmmx.tagging.counts import Counts, composed, ignoring_case
from hmmx.tagging.smoothing import UNSEEN_COUNT, witten_bell
from hmmx.tagging.spelling import Guesser

_RARE_UP_TO = 10  # occurrences; unknown words are taken to resemble these
_CAUTION = 0.35  # low: what a word was seen as outweighs what it looks like
_OTHER_CASE_SHARE = 0.8  # the most that "bill" can say about "Bill"
_OTHER_CASE_DOUBT = 0.5  # occurrences
_MOST_CHOICES = 24
_LEAST_ODDS = 0.005  # against the word's likeliest tag
_CELLS_AT_ONCE = 2**16  # words × tags: stays in the cache


class Choices(NamedTuple):
    """A row for each word: the labels it allows, and then -1s."""

    labels: Integers
    log_scores: Floats

    @property
    def widths(self) -> Integers:
        return np.asarray(np.count_nonzero(self.labels >= 0, axis=1))


class Lexicon:
    def __init__(self, counts: Counts) -> None:
        self._counts = counts
        words, tags, occurrences = counts.lexicon.T
        table = csr_array((occurrences, (words, tags)), dtype=float)
        totals = table.sum(axis=1)
        forms, self._form_table = ignoring_case(counts.words, counts.lexicon)
        self._form_rows = dict(zip(forms, count()))
        self._word_rows = dict(zip(counts.words, count()))

        # Each rare word has one vote, however often it occurred.
        rare = np.flatnonzero(totals <= max(_RARE_UP_TO, totals.min()))
        shares = csr_array(diags_array(1 / totals[rare]) @ table[rare])
        self._guesser = Guesser([counts.words[each] for each in rare], shares)

        labels, probabilities = self._likely_labels(counts.words, table)
        masses = probabilities * totals[:, None]
        allowed = labels >= 0
        sizes = np.bincount(labels[allowed], masses[allowed], len(counts.label_tags))
        # Good and Turing: new words are about as common as words seen once.
        unknown_share = (np.count_nonzero(totals == 1) + 1) / (totals.sum() + 2)
        self._log_sizes = np.log((sizes + UNSEEN_COUNT) / (1 - unknown_share))
        self._unknown_mass = totals.sum() * unknown_share / (1 - unknown_share)
        self._known = self._scored(labels, masses)

    def knows(self, words: Sequence[str]) -> Booleans:
        return _look_up(self._word_rows, [composed(word) for word in words]) >= 0

    def choices(self, words: Sequence[str]) -> Choices:
        words = [composed(word) for word in words]
        rows = _look_up(self._word_rows, words)
        found = Choices(self._known.labels[rows], self._known.log_scores[rows])
        if new := np.flatnonzero(rows < 0).tolist():
            labels, probabilities = self._likely_labels([words[each] for each in new], None)
            guessed = self._scored(labels, probabilities * self._unknown_mass)
            found.labels[new], found.log_scores[new] = guessed
        return found

    def _scored(self, labels: Integers, masses: Floats) -> Choices:
        with np.errstate(divide="ignore"):
            return Choices(labels, np.log(masses) - self._log_sizes[labels])

    def _likely_labels(
        self, words: Sequence[str], seen: csr_array | None
    ) -> tuple[Integers, Floats]:
        """Each word's likeliest labels, best first, and P(label | word)."""
        n_tags = len(self._counts.tags)
        shape = len(words), min(n_tags, _MOST_CHOICES)
        labels, probabilities = np.empty(shape, np.int32), np.empty(shape)
        stride = max(_CELLS_AT_ONCE // n_tags, 1)
        for start in range(0, len(words), stride):
            part = slice(start, start + stride)
            options = self._counts.labels[self._counts.groups(words[part]), :n_tags]
            own = np.zeros(options.shape) if seen is None else seen[part].toarray()
            by_tag = self._tag_probabilities(words[part], own) * (options >= 0)
            by_tag *= by_tag >= _LEAST_ODDS * by_tag.max(axis=1, keepdims=True)
            best = np.argsort(-by_tag, kind="stable")[:, :_MOST_CHOICES]
            rows = np.arange(len(best))[:, None]
            probabilities[part] = by_tag[rows, best]
            labels[part] = np.where(probabilities[part] > 0, options[rows, best], -1)
        return labels, probabilities / probabilities.sum(axis=1, keepdims=True)

    def _tag_probabilities(self, words: Sequence[str], own: Floats) -> Floats:
        guesses = self._guesser.guess(words)
        rows = _look_up(self._form_rows, [word.lower() for word in words])
        if (met := rows >= 0).any():
            others = self._form_table[rows[met]].toarray() - own[met]
            others *= _OTHER_CASE_SHARE / (others.sum(axis=1, keepdims=True) + _OTHER_CASE_DOUBT)
            guesses[met] = others + (1 - others.sum(axis=1, keepdims=True)) * guesses[met]
        return witten_bell(own, guesses, _CAUTION)


def _look_up(rows: Mapping[str, int], words: Sequence[str]) -> Integers:
    return np.fromiter(map(rows.get, words, repeat(-1)), np.int64, len(words))
