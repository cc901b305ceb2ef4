"""Reading what comes with the observations: their labels and weights, and what they hold."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set, Sized
from typing import Any

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.data.alphabet import Alphabet
from hmmx.data.frames import as_array
from hmmx.data.sequences import Sequences, StepError, encode, is_one_word
from hmmx.emissions import Spec
from hmmx.emissions.categorical import names_in
from hmmx.errors import HMMError
from hmmx.learning.data.partitions import Examples
from hmmx.limits import MAX_WEIGHT
from hmmx.parameters.reading import read_numbers, require, with_labels


def rereadable(given: Any) -> Any:
    """An iterator as a list, since a fit reads its data more than once."""
    return list(given) if isinstance(given, Iterator) else given


def wordy(_: int, examples: Examples) -> frozenset[str]:
    """Which of "x" and "labels" have a sequence that is a string of several words."""
    return frozenset(name for name, given in _contents(examples).items() if _has_words(given))


def survey(spec: Spec, in_words: Set[str], _: int, examples: Examples) -> dict[str, Any]:
    """What a fit from nothing must know before it can encode: symbols, ranges and labels."""
    readers: dict[str, Callable[[Any], Any]] = {"x": spec.survey, "labels": names_in}
    return {"labels": frozenset()} | {
        name: _on_values(readers[name], given, name in in_words)
        for name, given in _contents(examples).items()
    }


def read_labels(examples: Examples, data: Sequences, states: Alphabet) -> Integers | None:
    """The code of each step's state, and K where it is unknown."""
    if examples.labels is None:
        return None
    try:
        labels = encode(_shaped_like(examples.labels, examples.x), states)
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
    codes: Integers = labels.values
    return codes


def read_weights(given: Any, n_sequences: int, ids: Sequence[Any] | None = None) -> Floats | None:
    """Weights come in order, or by id. A series goes by id if it is indexed by the ids."""
    if given is None:
        return None
    if ids is not None and hasattr(given, "iloc") and set(given.index) == set(ids):
        given = with_labels(given)
    if isinstance(given, Mapping):
        given = _by_id("weights", given, range(n_sequences) if ids is None else ids)
    numbers = read_numbers("weights", as_array([given] if np.isscalar(given) else given))
    if numbers.shape != (n_sequences,):
        raise HMMError(
            f"weights has shape {numbers.shape}, but needs ({n_sequences},): "
            "one for each sequence, not for each step."
        )
    require("weights", numbers, lambda weights: weights >= 0, "is negative")
    complaint = f"is above {MAX_WEIGHT:g}, so divide them all by the largest"
    require("weights", numbers, lambda weights: weights <= float(MAX_WEIGHT), complaint)
    weights: Floats = numbers.values
    return weights


def labels_in_order(labels: Any, ids: Sequence[Any]) -> Any:
    """Labels go by id if they are a mapping, or Sequences with the same ids in another order."""
    if isinstance(labels, Mapping):
        return _by_id("labels", labels, ids)
    if not isinstance(labels, Sequences) or labels.ids is None:
        return labels
    if list(labels.ids) == list(ids) or set(labels.ids) != set(ids):
        return labels
    return Sequences(_by_id("labels", dict(zip(labels.ids, labels, strict=True)), ids))


def _by_id(name: str, given: Mapping[Any, Any], ids: Sequence[Any]) -> list[Any]:
    """The entry for each sequence, in their order."""
    if absent := [each for each in ids if each not in given]:
        raise HMMError(f"{name} has no entry for sequence {absent[0]!r}. Give one for each.")
    return [given[each] for each in ids]


def _shaped_like(labels: Any, x: Any) -> Any:
    """Labels for many sequences may be Sequences, a list for each, or flat in the data's order."""
    if not isinstance(x, Sequences):
        return labels
    labels = labels_in_order(labels, range(len(x)) if x.ids is None else x.ids)
    if isinstance(labels, Sequences):
        return labels
    n_steps = int(x.offsets[-1])
    if isinstance(labels, list | tuple | np.ndarray) and len(labels) == len(x):
        has_lists = any(isinstance(each, Sized) and not isinstance(each, str) for each in labels)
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


class _Words:
    """Among strings of several words, a string of one is that word, and not its letters."""

    encode, is_value = staticmethod(as_array), staticmethod(is_one_word)


def _contents(examples: Examples) -> dict[str, Any]:
    if examples.labels is None:
        return {"x": examples.x}
    return {"x": examples.x, "labels": _shaped_like(examples.labels, examples.x)}


def _has_texts(x: Any) -> bool:
    return isinstance(x, Sequences) and x.has_texts


def _has_words(x: Any) -> bool:
    texts = (each.strip() for each in x if isinstance(each, str)) if _has_texts(x) else ()
    return not all(is_one_word(text) for text in texts if text)


def _on_values(function: Callable[[Any], Any], x: Any, in_words: bool) -> Any:
    """`function` of the flat values, with any error placed in its own sequence."""
    if not isinstance(x, Sequences):
        return function(x)
    if in_words and _has_texts(x):
        x = encode(x, _Words())
    try:
        return function(x.values)
    except StepError as error:
        sequence, index = x.locate(error.index)
        raise StepError(error.subject, index, error.complaint, sequence) from None
