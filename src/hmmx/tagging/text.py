"""Checking the sentences that callers pass, and laying them end to end."""

from collections.abc import Iterable
from itertools import chain
from reprlib import repr as abridged
from typing import Any, NoReturn

import numpy as np

from hmmx.arrays import Integers
from hmmx.errors import HMMError


def flatten_words(sentences: Iterable[Iterable[str]]) -> tuple[list[str], Integers]:
    """All the words, and the offsets between sentences."""
    words, offsets = _flatten(sentences, "words, such as text.split()")
    if not _are_all(words, str):
        place = next(i for i, word in enumerate(words) if not isinstance(word, str))
        _reject(words, offsets, place, "Give each word as a string.")
    return words, offsets


def flatten_tagged(
    sentences: Iterable[Iterable[tuple[str, str]]],
) -> tuple[list[str], list[str], Integers]:
    """All the words, their tags, and the offsets between sentences. Empty ones are left out."""
    pairs, offsets = _flatten(sentences, "(word, tag) pairs")
    if not pairs:
        raise HMMError("There are no tagged words. Give at least one sentence.")
    if not _are_pairs(pairs):
        place = next(i for i, pair in enumerate(pairs) if not _are_pairs([pair]))
        remedy = "Give a list of sentences, each a list of (word, tag) pairs of strings."
        _reject(pairs, offsets, place, remedy)
    return [word for word, _ in pairs], [tag for _, tag in pairs], np.unique(offsets)


def _flatten(sentences: Iterable[Iterable[Any]], wanted: str) -> tuple[list[Any], Integers]:
    if not _is_collection(sentences):
        raise HMMError(f"The sentences are {abridged(sentences)}. Give lists of {wanted}.")
    lists = []
    for index, sentence in enumerate(sentences):
        if not _is_collection(sentence):
            raise HMMError(f"Sentence {index} is {abridged(sentence)}. Give a list of {wanted}.")
        lists.append(sentence if isinstance(sentence, list) else list(sentence))
    return list(chain.from_iterable(lists)), np.cumsum([0, *map(len, lists)])


def _is_collection(value: object) -> bool:
    return type(value) is list or (
        isinstance(value, Iterable) and not isinstance(value, str | bytes)
    )


def _are_pairs(items: list[Any]) -> bool:
    return (
        _are_all(items, tuple, list)
        and set(map(len, items)) == {2}
        and _are_all(chain.from_iterable(items), str)
    )


def _are_all(items: Iterable[object], *kinds: type) -> bool:
    return all(issubclass(kind, kinds) for kind in set(map(type, items)))


def _reject(items: list[Any], offsets: Integers, place: int, remedy: str) -> NoReturn:
    sentence = np.searchsorted(offsets, place, side="right") - 1
    raise HMMError(
        f"Item {place - offsets[sentence]} of sentence {sentence} is {abridged(items[place])}. "
        + remedy
    )
