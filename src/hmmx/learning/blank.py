"""The model that a fit from nothing begins with: its states and shapes, but no real values."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from hmmx import limits
from hmmx.data.alphabet import Alphabet, Name
from hmmx.emissions.categorical import in_order
from hmmx.emissions.columns import as_spec
from hmmx.emissions.sums import total
from hmmx.errors import HMMError
from hmmx.inference.problem import whole_number
from hmmx.learning.data.examples import survey, wordy
from hmmx.learning.data.partitions import Partitions
from hmmx.learning.estimate import Estimate

_BLANK_END = 0.01


def blank_model(
    examples: Partitions, family: Any, n_states: Any, names: Iterable[object] | None, has_end: bool
) -> tuple[Estimate, Alphabet]:
    spec = as_spec(family)
    if not (in_words := examples.collect(wordy)):
        raise HMMError("there are no observations to fit: the data is empty.")
    found = total(examples.collect(partial(survey, spec, total(in_words))))
    states = _states(n_states, names, in_order(found["labels"]))
    size = len(states)
    if size > limits.MAX_STATES_FROM_NOTHING:
        raise HMMError(
            f"a fit from nothing takes up to {limits.MAX_STATES_FROM_NOTHING:,} states, "
            f"not {size:,}. Give a starting model, which may be sparse."
        )
    end = np.full(size, _BLANK_END) if has_end else None
    transitions = np.full((size, size), (1 - _BLANK_END * has_end) / size)
    emissions = spec.blank(found["x"], size)
    return Estimate(np.full(size, 1 / size), transitions, end, emissions), states


def _states(n_states: Any, names: Iterable[object] | None, labels: list[Name]) -> Alphabet:
    """The names given; or else the labels, and numbers for any further states."""
    size = None if n_states is None else whole_number("n_states", n_states, 1)
    if names is not None:
        states = Alphabet(names, "state")
        if size not in (None, len(states)):
            raise HMMError(f"n_states is {size}, but states has {len(states)} names.")
        return states
    if not (size := size or len(labels)):
        raise HMMError("give n_states to fit from nothing, or compare several with hmmx.select.")
    if size < len(labels):
        raise HMMError(
            f"n_states is {size}, but the labels name {len(labels)}: {labels!r:.200}. "
            "Use None where the state is unknown."
        )
    numbered = Alphabet.numbered(size, "state")
    if all(numbered.find(label) is not None for label in labels):
        return numbered
    taken = set(map(str, labels))
    spare = [n for n in range(len(labels), size + len(labels)) if str(n) not in taken]
    return Alphabet([*labels, *spare][:size], "state")
