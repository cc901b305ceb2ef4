"""Reading what comes with the observations: their labels and weights, and what they hold."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np

from hmmx.arrays import Floats
from hmmx.data.alphabet import Name
from hmmx.data.columns import columns_besides, named_columns
from hmmx.data.frames import as_array
from hmmx.data.labels import by_id, shaped_like, split_off_sets
from hmmx.data.sequences import Sequences, StepError, encode, is_one_word
from hmmx.emissions import Spec
from hmmx.emissions.categorical import names_in
from hmmx.errors import HMMError
from hmmx.learning.data.partitions import Examples
from hmmx.limits import MAX_WEIGHT
from hmmx.parameters.reading import read_numbers, require, with_labels
from hmmx.transitions.base import ChainSpec


def rereadable(given: Any) -> Any:
    """An iterator as a list, since a fit reads its data more than once."""
    return list(given) if isinstance(given, Iterator) else given


def wordy(_: int, examples: Examples) -> frozenset[str]:
    """Which of "x" and "labels" have a sequence that is a string of several words."""
    return frozenset(name for name, given in _contents(examples).items() if _has_words(given))


def columns_in(covariates: Sequence[str], _: int, examples: Examples) -> tuple[str, ...] | None:
    return columns_besides(examples.x, covariates)


def survey(
    spec: Spec | None,
    chain: Mapping[str, ChainSpec],
    in_words: Set[str],
    columns: Sequence[str] | None,
    _: int,
    examples: Examples,
) -> dict[str, Any]:
    """What a fit from nothing must know before it can encode: symbols, ranges and labels."""
    readers: dict[str, Callable[[Any], Any]] = {"labels": _names_in_labels}
    readers |= {} if spec is None else {"x": spec.survey}
    of_chain = {name: each.survey(examples.x) for name, each in chain.items()}
    if columns is not None:
        examples = examples._replace(x=named_columns(examples.x, columns))
    return {"labels": frozenset(), **of_chain} | {
        name: _on_values(readers[name], given, name in in_words)
        for name, given in _contents(examples).items()
        if name in readers
    }


def read_weights(given: Any, n_sequences: int, ids: Sequence[Any] | None = None) -> Floats | None:
    """Weights come in order, or by id. A series goes by its labels, if it has any."""
    if given is None:
        return None
    if hasattr(given, "iloc") and given.ndim == 1 and given.index.is_unique:
        is_by_id = ids is not None and set(given.index) == set(ids)
        given = dict(given.items()) if is_by_id else with_labels(given)
    if isinstance(given, Mapping):
        given = by_id("weights", given, range(n_sequences) if ids is None else ids)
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


def _names_in_labels(values: Any) -> frozenset[Name]:
    singles, sets = split_off_sets(values)
    return names_in(singles) | names_in([name for each in set(sets.values()) for name in each])


class _Words:
    """Among strings of several words, a string of one is that word, and not its letters."""

    encode, is_value = staticmethod(as_array), staticmethod(is_one_word)


def _contents(examples: Examples) -> dict[str, Any]:
    if examples.labels is None:
        return {"x": examples.x}
    return {"x": examples.x, "labels": shaped_like(examples.labels, examples.x)}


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
