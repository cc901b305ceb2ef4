"""The tagger's states and transitions: a second-order chain of labels, written as first-order.

A state is a label together with the tag before it. Only the commonest such pairs get a state; the
rest share one state for each label, which is numbered as that label. So a tagging is exactly one
path, and the chain stays small for any tag set.
"""

from itertools import pairwise

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.engine.best_paths import Candidates
from hmmx.engine.chain import Chain
from hmmx.engine.simd.compiler import kernel
from hmmx.tagging.counts import Counts
from hmmx.tagging.lexicon import Choices
from hmmx.tagging.smoothing import UNSEEN_COUNT, witten_bell

_MOST_PAIRS = 1500
_PAIR_FROM = 2  # occurrences
_CAUTION = 5.0  # see witten_bell


class States:
    """P(next label | state) is P(next tag | state) × P(next label | next tag, this label)."""

    def __init__(self, counts: Counts) -> None:
        earlier, groups, tags, next_groups, next_tags, weights = counts.trigrams.T
        labels, next_labels = counts.labels[groups, tags], counts.labels[next_groups, next_tags]
        label_tags = counts.label_tags
        n_tags, n_labels = len(counts.tags) + 1, len(label_tags)

        def tally(rows: Integers, n_rows: int, columns: Integers, n_columns: int) -> Floats:
            cells = np.bincount(rows * n_columns + columns, weights, n_rows * n_columns)
            return cells.astype(float, copy=False).reshape(n_rows, n_columns)

        pair_counts = tally(earlier, n_tags, labels, n_labels).ravel()
        pairs = np.flatnonzero(pair_counts >= _PAIR_FROM)
        pairs = pairs[np.argsort(-pair_counts[pairs], kind="stable")[:_MOST_PAIRS]]
        pair_labels = pairs % n_labels
        # The state that a label leads to, by the tag before it.
        self._entered = np.tile(np.arange(n_labels, dtype=np.int32), (n_tags, 1))
        self._entered.flat[pairs] = n_labels + np.arange(len(pairs))
        self._labels = np.concatenate([np.arange(n_labels), pair_labels])
        self._boundary = n_labels - 1
        self.tags = label_tags[self._labels]

        # The next tag: after a pair, falling back on its label, its tag, and then any word.
        overall = np.bincount(next_tags, weights, n_tags) + UNSEEN_COUNT
        by_tag = tally(tags, n_tags, next_tags, n_tags)
        by_label = tally(labels, n_labels, next_tags, n_tags)
        by_pair = tally(self._entered[earlier, labels], len(self.tags), next_tags, n_tags)
        after_tag = witten_bell(by_tag, overall / overall.sum(), _CAUTION)
        after_label = witten_bell(by_label, after_tag[label_tags], _CAUTION)
        after_pair = witten_bell(by_pair[n_labels:], after_label[pair_labels], _CAUTION)
        self._next_tag = np.vstack([after_label, after_pair])

        # Which of that tag's labels: likewise, but the tag before last no longer counts.
        overall = np.bincount(next_labels, weights, n_labels) + UNSEEN_COUNT
        by_tag = tally(tags, n_tags, next_labels, n_labels)
        by_label = tally(labels, n_labels, next_labels, n_labels)
        self._next_label = np.empty((n_labels, n_labels))
        for first, stop in pairwise([*counts.labels[0], n_labels]):
            rivals = slice(first, stop)  # the labels of one tag
            shares = overall[rivals] / overall[rivals].sum()
            after_tag = witten_bell(by_tag[:, rivals], shares, _CAUTION)
            after_label = witten_bell(by_label[:, rivals], after_tag[label_tags], _CAUTION)
            self._next_label[:, rivals] = after_label

    def chain(self, states: Integers) -> Chain:
        """The part of the chain that runs among `states`."""
        start = self._transitions(np.array([self._boundary]), states)[0]
        start /= 1 - self._next_tag[self._boundary, -1]  # no sentence is empty
        return Chain(start, self._transitions(states, states), self._next_tag[states, -1])

    def candidates(self, choices: Choices, words: Integers, offsets: Integers) -> Candidates:
        """The states that each word of a text allows. `words` are rows of `choices`."""
        widths = choices.widths[words]
        room = widths @ (widths + 1)  # no fewer than neighbours can form
        rows = np.zeros(len(words) + 1, np.int64)
        found = Candidates(rows, np.empty(room, np.int32), np.empty(room))
        _pair_up(choices, words, widths, offsets, self._entered, self.tags, found)
        return Candidates(rows, found.states[: rows[-1]], found.log_scores[: rows[-1]])

    def _transitions(self, sources: Integers, targets: Integers) -> Floats:
        table = np.zeros((len(sources), len(targets)))
        factors = self._next_tag, self._next_label
        _multiply_out(*factors, self._entered, self._labels, self.tags, sources, targets, table)
        return table


@kernel
def _multiply_out(
    next_tag: Floats,
    next_label: Floats,
    entered: Integers,
    labels: Integers,
    tags: Integers,
    sources: Integers,
    targets: Integers,
    table: Floats,
) -> None:
    """Fill in the transitions to those targets that agree with the source about its tag."""
    for row in range(len(sources)):
        source = sources[row]
        for column in range(len(targets)):
            target = targets[column]
            if entered[tags[source], labels[target]] == target:
                share = next_label[labels[source], labels[target]]
                table[row, column] = next_tag[source, tags[target]] * share


@kernel
def _pair_up(
    choices: Choices,
    words: Integers,
    widths: Integers,
    offsets: Integers,
    entered: Integers,
    tags: Integers,
    found: Candidates,
) -> None:
    """List each label of each word, alone and paired with each tag that the word before allows."""
    size, boundary = 0, len(entered) - 1
    for sentence in range(len(offsets) - 1):
        for step in range(offsets[sentence], offsets[sentence + 1]):
            opens = step == offsets[sentence]
            for choice in range(widths[step]):
                label, first = choices.labels[words[step], choice], size
                found.states[size] = label
                size += 1
                for before in range(1 if opens else widths[step - 1]):
                    tag = boundary if opens else tags[choices.labels[words[step - 1], before]]
                    if entered[tag, label] != label:
                        found.states[size] = entered[tag, label]
                        size += 1
                for entry in range(first, size):
                    found.log_scores[entry] = choices.log_scores[words[step], choice]
            found.rows[step + 1] = size
