"""How a tagger's tags compare with the right ones."""

import operator
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Self

import numpy as np

from hmmx.arrays import Booleans


@dataclass(frozen=True)
class Evaluation:
    """Accuracies are shares of words. An unknown word is one that the training text lacked."""

    n_words: int
    accuracy: float
    n_unknown: int
    unknown_accuracy: float | None  # None where every word is known
    confusions: Counter[tuple[str, str]] = field(repr=False)  # by (right tag, tag given)

    @classmethod
    def compare(cls, right: Sequence[str], given: Sequence[str], known: Booleans) -> Self:
        correct = np.fromiter(map(operator.eq, right, given), bool, len(right))
        unknown = correct[~known]
        return cls(
            n_words=len(correct),
            accuracy=float(correct.mean()),
            n_unknown=len(unknown),
            unknown_accuracy=float(unknown.mean()) if len(unknown) else None,
            confusions=Counter(compress(zip(right, given, strict=True), ~correct)),
        )
