"""What is known of the states: at each step one state, a set of possible ones, or nothing."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence, Set, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np

from hmmx.arrays import Booleans, Floats, Integers
from hmmx.data.alphabet import Alphabet
from hmmx.data.frames import as_array
from hmmx.data.sequences import Indices, Sequences, StepError, encode
from hmmx.errors import HMMError


@dataclass(frozen=True)
class Labels:
    """A code for each step: a state's index; K where nothing is known; or K + 1 + n for a set.

    Attributes:
        sets: a row for each such n, true at the states in that set.
    """

    codes: Integers
    sets: Booleans

    @classmethod
    def unknown(cls, n_steps: int, n_states: int) -> Labels:
        return cls(np.full(n_steps, n_states), np.zeros((0, n_states), bool))

    @classmethod
    def joined(cls, parts: Sequence[Labels]) -> Labels:
        codes, n_sets = [], 0
        for each in parts:
            codes.append(each.codes + n_sets * (each.codes > each.n_states))
            n_sets += len(each.sets)
        return cls(np.concatenate(codes), np.concatenate([each.sets for each in parts]))

    @property
    def n_states(self) -> int:
        return int(self.sets.shape[1])

    def __getitem__(self, steps: slice | Integers) -> Labels:
        return Labels(self.codes[steps], self.sets)

    def __and__(self, other: Labels) -> Labels:
        """What is known when both hold."""
        pairs = self.codes.astype(np.int64) * (other.n_states + 1 + len(other.sets)) + other.codes
        _, firsts, kinds = np.unique(pairs, return_index=True, return_inverse=True)
        sets = self[firsts].allowed() & other[firsts].allowed()
        codes = np.where(
            sets.sum(axis=1) == 1, sets.argmax(axis=1), self.n_states + 1 + np.arange(len(sets))
        )
        return Labels(np.where(sets.all(axis=1), self.n_states, codes)[kinds], sets)

    def allowed(self) -> Booleans:
        """T×K: the states that each step may be in."""
        codes, n_states = self.codes, self.n_states
        allowed: Booleans = (codes[:, None] == np.arange(n_states)) | (codes[:, None] == n_states)
        steps = np.flatnonzero(codes > n_states)
        allowed[steps] = self.sets[codes[steps] - (n_states + 1)]
        return allowed

    def log_masks(self, n_copies: int = 1) -> Floats:
        """T×K: 0 where a state is allowed and -inf elsewhere, with so many copies of each state."""
        n_codes = self.n_states + 1 + len(self.sets)
        if n_codes < len(self.codes):  # Then a row for each code is less work.
            masks = Labels(np.arange(n_codes), self.sets).log_masks(n_copies)
            return masks.take(self.codes, axis=0)
        return np.where(self.allowed(), 0.0, -np.inf).repeat(n_copies, axis=1)


def read_labels(given: Any, x: Any, data: Sequences, states: Alphabet) -> Labels:
    """The labels for `x`, of which `data` is the encoded form."""
    encoder = _LabelEncoder(states)
    try:
        labels = encode(shaped_like(given, x), encoder)
    except StepError as error:
        raise HMMError(f"labels: {error}") from None
    if len(labels) != len(data):
        raise HMMError(f"there are labels for {len(labels)} sequences, but {len(data)} sequences.")
    if (unequal := labels.lengths != data.lengths).any():
        n = int(unequal.argmax())
        subject = f"sequence {data.name(n)!r}" if len(data) > 1 else "the sequence"
        raise HMMError(
            f"{subject} has {data.lengths[n]} steps, but {labels.lengths[n]} labels. "
            "Give a label for each step, with None where the state is unknown."
        )
    return Labels(labels.values, encoder.sets)


class _LabelEncoder:
    """Encodes the names of states, and keeps the distinct sets that it meets."""

    def __init__(self, states: Alphabet) -> None:
        self.states, self.is_value = states, states.is_value
        self.sets = np.zeros((0, len(states)), bool)

    def encode(self, values: Any) -> Integers:
        singles, sets_by_step = split_off_sets(values)
        codes = self.states.encode(singles)
        if not sets_by_step:
            return codes
        numbers = {each: n for n, each in enumerate(dict.fromkeys(sets_by_step.values()))}
        self.sets = np.zeros((len(numbers), len(self.states)), bool)
        for members, n in numbers.items():
            self.sets[n, [self.states.index(name, "labels") for name in members]] = True
        codes = codes.astype(np.int64)
        for step, members in sets_by_step.items():
            if not members:
                raise StepError("the set", step, "is empty. Use None where the state is unknown.")
            codes[step] = len(self.states) + 1 + numbers[members]
        return codes


def split_off_sets(values: Any) -> tuple[Any, dict[int, frozenset[Any]]]:
    """One sequence's labels with None in place of each set, and those sets by step."""
    holds_objects = str(getattr(values, "dtype", "object")).lower() == "object"
    if isinstance(values, str | Indices | Iterator) or not holds_objects:
        return values, {}
    steps = values if isinstance(values, list | tuple) else as_array(values).tolist()
    if not any(issubclass(kind, Set) for kind in set(map(type, steps))):
        return values, {}
    sets = {step: frozenset(each) for step, each in enumerate(steps) if isinstance(each, Set)}
    return [None if step in sets else each for step, each in enumerate(steps)], sets


def labels_in_order(labels: Any, ids: Sequence[Any]) -> Any:
    """Labels go by id if they are a mapping, or Sequences with the same ids in another order."""
    if isinstance(labels, Mapping):
        return by_id("labels", labels, ids)
    if not isinstance(labels, Sequences) or labels.ids is None:
        return labels
    if list(labels.ids) == list(ids) or set(labels.ids) != set(ids):
        return labels
    return Sequences(by_id("labels", dict(zip(labels.ids, labels, strict=True)), ids))


def by_id(name: str, given: Mapping[Any, Any], ids: Sequence[Any]) -> list[Any]:
    """The entry for each sequence, in their order."""
    if absent := [each for each in ids if each not in given]:
        raise HMMError(f"{name} has no entry for sequence {absent[0]!r}. Give one for each.")
    return [given[each] for each in ids]


def shaped_like(labels: Any, x: Any) -> Any:
    """Labels for many sequences may be Sequences, a list for each, or flat in the data's order."""
    if not isinstance(x, Sequences):
        return labels
    labels = labels_in_order(labels, range(len(x)) if x.ids is None else x.ids)
    if isinstance(labels, Sequences):
        return labels
    n_steps = int(x.offsets[-1])
    if isinstance(labels, list | tuple | np.ndarray) and len(labels) == len(x):
        has_lists = any(
            isinstance(each, Sized) and not isinstance(each, str | Set) for each in labels
        )
        if has_lists or len(x) != n_steps:
            pairs = zip(labels, x.lengths, strict=True)
            return Sequences([[None] * n if each is None else each for each, n in pairs])
    try:
        flat = Sequences.from_lengths(labels, x.lengths)
    except HMMError:
        raise HMMError(
            f"labels needs a list for each of the {len(x)} sequences, "
            f"or one flat list for their {n_steps} steps."
        ) from None
    rows = x.with_values(np.arange(n_steps)).in_row_order().argsort()
    return x.with_values(flat.values[rows])
