"""Reading `tied`: the entries that a fit is to hold equal."""

import ast
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hmmx.arrays import Booleans, Integers
from hmmx.errors import HMMError
from hmmx.learning.options import NamedParameters
from hmmx.parameters.constraints import Covariance, Simplex
from hmmx.parameters.ties import Tie, across_states
from hmmx.transitions.logit import Logit

_PLACE = re.compile(r"([^\[\]]+)((?:\[[^\[\]]{1,200}\])+)")
_FORMS = (
    'Give names, such as "variances", to tie across states; a dict of masks, to tie only some '
    'entries so; or lists of places, such as [("means", 0), ("means", 1)].'
)


def read_tied(parameters: NamedParameters, tied: Any) -> tuple[list[Tie], bool]:
    """The ties, and whether they treat all the states alike."""
    if isinstance(tied, Mapping):
        ties = [
            _across_states(parameters, path, name, given)
            for name, given in parameters.entries(tied)
            for path in parameters.find(name, "tied")
        ]
        return ties, all(_is_even(parameters, *each) for tie in ties for each in tie.items())
    items = [tied] if isinstance(tied, str) else tied
    if not isinstance(items, list | tuple):
        raise HMMError(f"tied is {tied!r:.60}. {_FORMS}")
    names = [each for each in items if isinstance(each, str) and not _PLACE.fullmatch(each)]
    others = [each for each in items if not (isinstance(each, str) and each in names)]
    groups = [others] if others and all(map(_is_place, others)) else others
    ties, are_even = read_tied(parameters, dict.fromkeys(names, True))
    return ties + [_of_places(parameters, group) for group in groups], are_even and not groups


def _is_even(parameters: NamedParameters, path: str, marks: Integers) -> bool:
    part = parameters.declared[path].part
    if isinstance(part, Logit):  # Its own zeros are never tied, so those say nothing.
        marks = marks[part.is_estimated]
        return not part.has_one_reference and bool((marks == marks[:1]).all())
    return bool((marks == marks[0]).all())


def _is_place(given: Any) -> bool:
    """A place is ("means", 0), or "means[0]" as messages and summaries write it."""
    if isinstance(given, str):
        return bool(_PLACE.fullmatch(given))
    is_list = isinstance(given, list | tuple) and len(given) > 1
    return is_list and isinstance(given[0], str) and not _PLACE.fullmatch(given[0])


def _across_states(parameters: NamedParameters, path: str, name: str, given: Any) -> Tie:
    part, own_name, values, constraint = parameters.declared[path]
    shape = part.table_shape(own_name)
    if part.axes(own_name, parameters.states)[0] is not parameters.states:
        raise HMMError(f"tied names {path}, which the states share already.")
    if values.shape != shape:
        raise HMMError(f"the rows of sparse {path} cannot be tied whole. Give a list of places.")
    is_flat = np.ndim(given) == 1 and np.asarray(given).dtype.kind in "biuf"
    if is_flat and len(shape) > 1 and len(given) == shape[-1]:
        given = np.broadcast_to(given, shape)  # A flat mask picks among one state's entries.
    mask: Booleans = parameters.read(f"tied[{name!r}]", given, path, "mask")
    if isinstance(part, Logit):
        return {path: part.across_states(mask)}
    return {path: across_states(shape, constraint.held_with(mask))}


def _of_places(parameters: NamedParameters, group: Any) -> Tie:
    if not isinstance(group, list | tuple) or len(group) < 2 or not all(map(_is_place, group)):
        raise HMMError(f"tied has {group!r:.60}, which is not two places or more. {_FORMS}")
    located = [_located(parameters, place) for place in group]
    declared = [parameters.declared[path] for path, _ in located]
    kinds = [Simplex if isinstance(d.constraint, Simplex) else type(d.constraint) for d in declared]
    if len(set(kinds)) > 1 or len({len(entries) for _, entries in located}) > 1:
        raise HMMError(f"tied joins {group!r:.200}, which are not all of one kind and size.")
    tie = {
        path: np.full(each.values.shape, -1)
        for (path, _), each in zip(located, declared, strict=True)
    }
    for path, entries in located:
        tie[path].flat[entries] = np.arange(len(entries))
    return tie


def _located(parameters: NamedParameters, place: Any) -> tuple[str, Integers]:
    """The parameter at a place, and the flat positions of the entry or the row that it names."""
    name, *keys = _parsed(place) if isinstance(place, str) else place
    paths = parameters.find(name, "tied")
    if len(paths) != 1:
        raise HMMError(f"in tied, {name!r} must be one parameter. Choose from {paths}.")
    part, own_name, values, constraint = parameters.declared[paths[0]]
    shape, axes = part.table_shape(own_name), part.axes(own_name, parameters.states)
    if len(keys) > (1 if isinstance(constraint, Covariance) else len(shape)):
        whole = " A covariance matrix is tied whole." * isinstance(constraint, Covariance)
        raise HMMError(f"tied has the place {place!r:.100}, with too many indices.{whole}")

    is_chosen = np.ones(values.shape, bool)
    for depth, key in enumerate(keys):
        axis = axes[depth] if depth < len(axes) else None
        index = None if axis is None else axis.find(key)
        if index is None and isinstance(key, int | np.integer) and 0 <= key < shape[depth]:
            index = int(key)
        if index is None and axis is not None:
            axis.index(key, f"the tied place {place!r:.100}")
        along = np.arange(shape[depth]).reshape(-1, *[1] * (len(shape) - depth - 1))
        is_chosen &= part.entries(own_name, np.broadcast_to(along, shape)) == index
    if not is_chosen.any():
        raise HMMError(f"tied has the place {place!r:.100}, but {name} has no such entry.")
    return paths[0], np.flatnonzero(is_chosen)


def _parsed(place: str) -> Sequence[Any]:
    name, _, rest = place.partition("[")
    return [name.strip(), *map(_key, rest.removesuffix("]").split("]["))]


def _key(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return text.strip()
