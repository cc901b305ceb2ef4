"""The model that a fit sets out from: the user's own, or a blank one of the form asked for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hmmx.emissions import Columns, Emissions
from hmmx.errors import HMMError
from hmmx.learning.blank import Form, blank_model, column_names_in, with_columns
from hmmx.learning.data.partitions import Partitions
from hmmx.learning.formulas import read_formulas, with_formulas
from hmmx.learning.options import NamedParameters
from hmmx.model import HMM
from hmmx.parameters.reading import is_sparse
from hmmx.transitions import Matrix
from hmmx.transitions.base import ChainSpec
from hmmx.transitions.logit import LogitSpec
from hmmx.transitions.semi_markov.spec import read_durations


class Origin(NamedTuple):
    """A starting model, and how much of it the user chose.

    Attributes:
        is_given: whether the user gave the whole model.
        given: the parameters whose values every start must have.
        holds_start: whether `start=` named probabilities for the fit to keep.
        ends_in_numbers: whether the start is stationary for this fit alone, so that the fitted
            model is to hold it as plain numbers.
    """

    model: HMM
    is_given: bool
    given: frozenset[str]
    holds_start: bool
    ends_in_numbers: bool


def read_origin(examples: Partitions, model: Any, form: Form) -> Origin:
    for name, switch in {"stationary": form.stationary, "end": form.end}.items():
        if not isinstance(switch, bool | np.bool_):
            raise HMMError(f"{name} is {switch!r:.60}. Give True or False.")
    start, transitions = read_formulas(form.start, form.transitions, form.stationary)
    form, is_given = form._replace(start=start, transitions=transitions), isinstance(model, HMM)
    model, given = (_from_model if is_given else _from_nothing)(examples, model, form)
    if isinstance(start, LogitSpec) or (not is_given and isinstance(start, ChainSpec)):
        start = None  # It is in the model already.

    ends_in_numbers = False
    if form.stationary:
        if start is not None and not (isinstance(start, str) and start == "stationary"):
            raise HMMError("give either start or stationary=True, and not both.")
        is_plain = isinstance(model.transition_part, Matrix) and not has_stationary_start(model)
        start, ends_in_numbers = "stationary", is_plain and start is None
    if start is not None:
        model = model.replace(start=start)
        given |= set() if isinstance(start, str) else {"start"}
    if is_sparse(model.transitions):
        given.add("transitions")
    holds_start = start is not None and not has_stationary_start(model)
    return Origin(model, is_given, frozenset(given), holds_start, ends_in_numbers)


def has_stationary_start(model: HMM) -> bool:
    return isinstance(model.start_part.as_argument(), str)


def _from_model(examples: Partitions, model: HMM, form: Form) -> tuple[HMM, set[str]]:
    if form.n_states not in (None, model.n_states):
        raise HMMError(f"n_states is {form.n_states}, but the starting model has {model.n_states}.")
    for name in "states", "end", "initial", "transitions", "durations":
        value = getattr(form, name)
        if value is not None and value is not False and not isinstance(value, LogitSpec):
            raise HMMError(f"{name} is for a fit from nothing. Set it in the starting model.")
    model = with_formulas(model, examples, form.start, form.transitions)
    if form.columns is not None:
        model = model.replace(columns=form.columns)
    if not (model.columns or model.emissions.names_its_columns):
        model = with_columns(model, column_names_in(examples, model.reads))
    return model, set()


def _from_nothing(examples: Partitions, family: Any, form: Form) -> tuple[HMM, set[str]]:
    by_column = family.values() if isinstance(family, Mapping) else ()
    if by_column and all(isinstance(each, Emissions) for each in by_column):
        family = Columns(family)
    if form.durations is not None:
        form = form._replace(transitions=read_durations(form.durations, form.transitions))
    model = blank_model(examples, family, form)
    given = set(family.arrays()) if isinstance(family, Emissions) else set()
    if form.initial is not None:
        model, named = NamedParameters(model).with_initial(form.initial)
        given |= named | {"transitions" for path in named if path.startswith("transitions.")}
    return model, given
