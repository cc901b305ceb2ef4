"""Observations of any family, taken apart into variables that can each have a panel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Floats
from hmmx.data.columns import names_of_columns
from hmmx.data.sequences import Sequences
from hmmx.emissions import (
    Autoregressive,
    Categorical,
    Columns,
    Emissions,
    Mixture,
    Precomputed,
    Regression,
)
from hmmx.emissions.variables import variables_of
from hmmx.errors import HMMError, suggestion
from hmmx.model import HMM

_MOST_UNASKED = 6


@dataclass(frozen=True)
class Variable:
    """One number or symbol of each observation.

    Attributes:
        position: its place among all the variables of the model.
        parts: the simple families that it comes from, each with its weight in every state.
            There are several only in a mixture.
        feature: its place among the features of those families.
        values: the data: floats with NaN for missing, or the codes of symbols. May be empty.
    """

    name: str
    parts: Sequence[tuple[Floats, Emissions]]
    feature: int
    values: NDArray[Any]
    position: int = 0

    @property
    def family(self) -> Emissions:
        return self.parts[0][1]

    @property
    def symbols(self) -> Sequence[object]:
        """The alphabet; empty for a number."""
        return self.family.symbols if isinstance(self.family, Categorical) else ()

    def density(self, points: NDArray[Any]) -> Floats:
        """N×K: the probability or density of each point. The other features count as missing."""
        encoded = points
        if not self.symbols:
            encoded = np.full((len(points), self.family.n_features), np.nan)
            encoded[:, self.feature] = points
        return np.asarray(sum(w * np.exp(part.log_density(encoded)) for w, part in self.parts))


def variables(
    model: HMM, x: Any, encoded: NDArray[Any], names: Sequence[str] | None
) -> list[Variable]:
    """Every variable, under the name that the caller, the model or the data has for it."""
    found = list(_split(model.emissions, encoded, ""))
    if names and len(names) != len(found):
        raise HMMError(
            f"there are {len(names)} names, but each observation has {len(found)} values."
        )
    if not names and model.emissions.has_formula:
        names = variables_of(model.emissions, None, names_of_columns(x))[0].columns
    names = names or (() if found[0].name else model.columns or _column_names(x))
    if len(names) != len(found):
        unnamed = (f"feature {n}" if found[1:] else "observation" for n in range(len(found)))
        if isinstance(model.emissions, Precomputed):
            unnamed = (f"score of {state}" for state in model.states)
        names = [each.name or name for each, name in zip(found, unnamed, strict=True)]
    return [replace(each, name=names[n], position=n) for n, each in enumerate(found)]


def choose(found: Sequence[Variable], columns: Sequence[str | int] | None) -> list[Variable]:
    """The variables that the caller names or numbers, or else the first few."""
    if columns is None:
        return list(found[:_MOST_UNASKED])
    known = {key: each for each in found for key in (each.position, each.name)}
    wanted = [columns] if isinstance(columns, str | int) else list(columns)
    for column in wanted or [None]:
        if column not in known:
            hint = suggestion(column, (each.name for each in found))
            raise HMMError(f"there is no column {column!r} to plot. {hint}")
    return [known[column] for column in wanted]


def _split(family: Emissions, encoded: NDArray[Any], name: str) -> Iterator[Variable]:
    if isinstance(family, Columns):
        for column, part in family.columns.items():
            yield from _split(part, encoded[column], column)
    elif isinstance(family, Mixture):
        for alike in zip(*(_split(each, encoded, name) for each in family.components), strict=True):
            shares = zip(family.weights.T, alike, strict=True)
            parts = [(share * w, part) for share, each in shares for w, part in each.parts]
            yield replace(alike[0], parts=parts)
    else:
        whole = [(np.ones(family.n_states), family)]
        if isinstance(family, Regression):
            encoded = family.observed(encoded)
        elif isinstance(family, Autoregressive):
            encoded = encoded[:, :1]
        elif isinstance(family, Categorical) and family.order:
            size = len(family.symbols)
            encoded = np.where(encoded < family.probabilities[0].size, encoded % size, size)
        features = list(encoded.T) if encoded.ndim > 1 else [encoded]
        for n, values in enumerate(features):
            yield Variable(f"{name} {n}" if name and features[1:] else name, whole, n, values)


def _column_names(x: Any) -> list[str]:
    """What a data frame, a series or a mapping calls its columns."""
    values = x.values if isinstance(x, Sequences) else x
    if isinstance(values, np.ndarray):
        return list(values.dtype.names or ())
    if hasattr(values, "columns") or isinstance(values, dict):
        return [name for name in getattr(values, "columns", values) if isinstance(name, str)]
    return [values.name] if isinstance(getattr(values, "name", None), str) and values.name else []
