"""A model's observations as separate variables: one for each column of `Columns`, or else one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from hmmx.emissions.base import Emissions
from hmmx.emissions.columns import Columns
from hmmx.emissions.mixture import Mixture
from hmmx.emissions.regression.nesting import formula_reads, regression_in, regressions_in


class Variable(NamedTuple):
    """A family, and the names of the columns that it explains."""

    family: Emissions
    columns: tuple[str, ...]

    @property
    def reads(self) -> tuple[tuple[str, int], ...]:
        return formula_reads(self.family)

    def lags_of(self, columns: Sequence[str]) -> set[int]:
        return {lag for name, lag in self.reads if name in columns}


def variables_of(
    emissions: Emissions, columns: tuple[str, ...] | None, found: tuple[str, ...] | None = None
) -> list[Variable]:
    """Given the model's own `columns`, and any that were `found` in the data."""
    if isinstance(emissions, Columns):
        return [Variable(part, (name,)) for name, part in emissions.columns.items()]
    if isinstance(emissions, Mixture) and emissions.names_its_columns:
        within = variables_of(emissions.components[0], columns, found)
        columns = tuple(name for each in within for name in each.columns)
    elif (regression := regression_in(emissions)) is not None:
        columns = regression.response.known_columns(regression.formula, found)
    unnamed = tuple(f"observation_{n}" for n in range(emissions.n_features))
    return [Variable(emissions, columns or (unnamed if len(unnamed) > 1 else ("observation",)))]


def has_any_formula(emissions: Emissions) -> bool:
    return any(regressions_in(emissions))
