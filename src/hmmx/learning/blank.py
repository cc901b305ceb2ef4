"""The model that a fit from nothing begins with: its states and shapes, but no real values."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from hmmx import limits
from hmmx.data.alphabet import Alphabet, Name
from hmmx.emissions.categorical import in_order
from hmmx.emissions.columns import as_spec
from hmmx.errors import HMMError
from hmmx.inference.problem import whole_number
from hmmx.learning.data.examples import columns_in, survey, wordy
from hmmx.learning.data.partitions import Partitions
from hmmx.model import HMM
from hmmx.sums import total

_BLANK_END = 0.01


def blank_model(
    examples: Partitions,
    family: Any,
    n_states: Any,
    names: Iterable[object] | None,
    has_end: bool,
) -> HMM:
    spec = as_spec(family)
    if not (in_words := examples.collect(wordy)):
        raise HMMError("there are no observations to fit: the data is empty.")
    columns = None if spec.names_its_columns else column_names_in(examples)
    found = total(examples.collect(partial(survey, spec, total(in_words), columns)))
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
    return with_columns(HMM(np.full(size, 1 / size), transitions, emissions, states, end), columns)


def column_names_in(examples: Partitions) -> tuple[str, ...] | None:
    """Those of the first partition that has any. The others are matched to them."""
    return next(filter(None, examples.collect(columns_in)), None)


def with_columns(model: HMM, columns: tuple[str, ...] | None) -> HMM:
    """The model, keeping the names of the columns that it is fitted on if it has none yet."""
    emissions = model.emissions
    if model.columns or emissions.names_its_columns or len(columns or ()) != emissions.n_features:
        return model
    return model.replace(columns=columns)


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
