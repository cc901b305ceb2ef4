"""The model that a fit from nothing begins with: its states and shapes, but no real values."""

from collections.abc import Iterable, Mapping, Sequence, Sized
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hmmx import limits
from hmmx.arrays import Floats
from hmmx.data.alphabet import Alphabet, Name
from hmmx.data.columns import read_column_names
from hmmx.emissions import Emissions, Spec
from hmmx.emissions.categorical import in_order
from hmmx.emissions.columns import as_spec
from hmmx.emissions.regression import RegressionSpec
from hmmx.errors import HMMError
from hmmx.inference.problem import whole_number
from hmmx.learning.data.examples import columns_in, survey, wordy
from hmmx.learning.data.partitions import Partitions
from hmmx.model import HMM
from hmmx.parameters.part import Part
from hmmx.parameters.reading import read_numbers, with_labels
from hmmx.sums import total
from hmmx.transitions.base import ChainSpec, Transitions

_BLANK_END = 0.01


class Form(NamedTuple):
    """The arguments of `fit` that say what kind of model is wanted."""

    n_states: int | None
    states: Iterable[object] | None
    start: Any
    stationary: bool
    transitions: Any
    durations: Any
    end: bool
    columns: Any
    initial: Mapping[str, Any] | None


def blank_model(examples: Partitions, family: Any, form: Form) -> HMM:
    """The form's `start` and `transitions` are each a `ChainSpec`, or else get plain probabilities.

    For those, `transitions` may be a table that is zero where a move is not allowed. With
    `transitions`, the family may come with its values.
    """
    is_valued = isinstance(family, Emissions) and form.transitions is not None
    spec = None if is_valued else as_spec(family)
    if isinstance(spec, RegressionSpec) and form.columns is not None:
        spec, form = spec.with_response(form.columns), form._replace(columns=None)
    if not (in_words := examples.collect(wordy)):
        raise HMMError("there are no observations to fit: the data is empty.")
    chain = {"start": form.start, "transitions": form.transitions}
    chain = {name: each for name, each in chain.items() if isinstance(each, ChainSpec)}
    columns = _observed_columns(examples, spec or family, chain, form.columns)
    found = total(examples.collect(partial(survey, spec, chain, total(in_words), columns)))

    states = _states(*_size_and_names(form, family), in_order(found["labels"]))
    size = len(states)
    if size > limits.MAX_STATES_FROM_NOTHING:
        raise HMMError(
            f"a fit from nothing takes up to {limits.MAX_STATES_FROM_NOTHING:,} states, "
            f"not {size:,}. Give a starting model, which may be sparse."
        )
    blanks = {name: each.blank(found[name], states) for name, each in chain.items()}
    start = blanks.get("start") or np.full(size, 1 / size)
    row_sum, end = (1 - _BLANK_END, np.full(size, _BLANK_END)) if form.end else (1, None)
    moves = blanks.get("transitions") or _even_moves(form.transitions, states, row_sum)
    if spec is not None and isinstance(moves, Transitions) and not found["labels"]:
        _require_dated_states_can_be_known(moves.for_states(states), states)
    emissions = family if spec is None else spec.blank(found["x"], size)
    return with_columns(HMM(start, moves, emissions, states, end), columns)


def _observed_columns(
    examples: Partitions, family: Spec | Emissions, chain: Mapping[str, ChainSpec], named: Any
) -> tuple[str, ...] | None:
    if family.names_its_columns:
        if named is not None:
            raise HMMError("columns is for one family. These emissions name their own.")
        return None
    if named is not None:
        return read_column_names(named)
    covariates = [name for each in chain.values() for name in each.reads]
    columns = column_names_in(examples, covariates)
    if covariates and isinstance(family, Spec) and len(columns or ()) > 1:
        raise HMMError(
            f"no formula reads the columns {columns!r:.200}, and any of them could be a spare "
            "covariate. Say which hold the observations, with columns= or a dict of families."
        )
    return columns


def _size_and_names(form: Form, family: Any) -> tuple[Any, Iterable[object] | None]:
    """As they were given; or else as the transitions, or a family with its values, imply."""
    valued = [each for each in (form.transitions, family) if isinstance(each, Part)]
    names = form.states
    if names is None:
        names = next((each.states.names for each in valued if each.states), None)
    if form.n_states is not None or names is not None:
        return form.n_states, names
    if valued:
        return valued[0].n_states, None
    return len(form.transitions) if isinstance(form.transitions, Sized) else None, None


def _require_dated_states_can_be_known(transitions: Transitions, states: Alphabet) -> None:
    for state in set(transitions.dated_states) - transitions.markers.keys():
        raise HMMError(
            f"nothing says which rows are in the exact state {states.names[state]!r}. Give its "
            "marker, as in exact={state: 999}; or labels; or a family with its values."
        )


def _even_moves(allowed: Any, states: Alphabet, row_sum: float) -> Floats:
    size = len(states)
    if allowed is None:
        return np.full((size, size), row_sum / size)
    table = read_numbers("transitions", with_labels(allowed), (states, states)).values
    if table.shape != (size, size) or table.min() < 0 or not table.any(axis=1).all():
        raise HMMError(
            f"transitions must be {size}×{size}, with 0 where a move is not allowed, and with "
            "some move allowed from every state."
        )
    moves: Floats = row_sum * (table > 0) / (table > 0).sum(axis=1, keepdims=True)
    return moves


def column_names_in(examples: Partitions, covariates: Sequence[str]) -> tuple[str, ...] | None:
    """Those of the observations in the first partition that has any. Others are matched to them."""
    return next(filter(None, examples.collect(partial(columns_in, covariates))), None)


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
