"""What `fixed`, `tied` and `prior` make of a starting model: the space that a fit searches."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hmmx.arrays import Booleans
from hmmx.errors import HMMError
from hmmx.learning.formulas import logits_tell_states_apart
from hmmx.learning.options import NamedParameters
from hmmx.learning.origin import Origin, has_stationary_start
from hmmx.learning.tied import read_tied
from hmmx.model import HMM
from hmmx.parameters.space import ParameterSpace
from hmmx.transitions.base import telling_orders


class Restrictions(NamedTuple):
    """`are_even` says whether they, and the starting model, treat all the states alike."""

    space: ParameterSpace[HMM]
    priors: dict[str, Any]
    are_even: bool


def read_restrictions(origin: Origin, fixed: Any, tied: Any, prior: Any) -> Restrictions:
    model, parameters = origin.model, NamedParameters(origin.model)
    masks = {} if fixed is None else parameters.read_fixed(fixed)
    priors = {} if prior is None else parameters.read_prior(prior)
    ties, are_ties_even = ([], True) if tied is None else read_tied(parameters, tied)
    if not origin.is_given and (unset := sorted(masks.keys() - origin.given - {"start"})):
        raise HMMError(f"fixed names {unset[0]!r}, which has no value to keep. Give it in initial.")
    if "start" in masks and has_stationary_start(model):
        raise HMMError(
            "with stationary=True the start follows the transitions: it cannot be fixed."
        )
    if origin.holds_start:
        masks |= parameters.read_fixed("start")

    space = ParameterSpace(model, masks, ties)
    if model.transition_part.markers:
        space = space.at(model, _unused_entries(space))
    if ties:
        space.require_ties_can_hold()
        space = space.at(space.constrained(model))
    are_even = (
        are_ties_even
        and not (origin.is_given or origin.given)
        and all(_is_even(name, each) for name, each in priors.items())
        and model.transition_part.treats_states_alike()
        and not logits_tell_states_apart(model, priors)
    )
    return Restrictions(space, priors, are_even)


def _unused_entries(space: ParameterSpace[HMM]) -> Mapping[str, Booleans]:
    """A state that emits only a marker has no use for its row of each parameter."""
    model = space.origin
    is_marked = np.isin(np.arange(model.n_states), list(model.transition_part.markers))
    masks = {}
    for path, values in model.emissions.arrays().items():
        masks[path] = np.broadcast_to(is_marked, values.T.shape).T
        if (classes := space.ties.by_parameter.get(path)) is not None:  # Those go with their ties.
            masks[path] = masks[path] & ~np.isin(classes, classes[~is_marked])
    return masks


def _is_even(name: str, prior: Any) -> bool:
    """Whether a prior would be the same with the states in any other order."""
    for values in prior if isinstance(prior, tuple) else [prior]:
        is_square = name.startswith("transitions") and values.shape[1:2] == (len(values),)
        for order in telling_orders(len(values)):
            if (values != (values[order][:, order] if is_square else values[order])).any():
                return False
    return True
