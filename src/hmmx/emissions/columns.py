"""Emissions in named columns of different kinds, which are independent given the state."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Floats, Integers
from hmmx.data.alphabet import is_missing
from hmmx.data.frames import as_array, from_columns
from hmmx.data.sequences import StepError
from hmmx.emissions.base import Emissions, Spec
from hmmx.emissions.composite import Composite
from hmmx.emissions.regression.nesting import in_causal_order
from hmmx.errors import HMMError, suggestion
from hmmx.parameters.constraints import Bounds
from hmmx.parameters.derivatives import Derivatives, prefixed
from hmmx.parameters.rules import Rules
from hmmx.sums import Statistics, total

_Reading = TypeVar("_Reading", Emissions, Spec)


class Columns(Composite):
    """A family for each column: `Columns({"step": Gamma(...), "angle": VonMises(...)})`.

    Observations are a data frame or a mapping, whose other columns are ignored, or else rows
    with one value for each column in order.
    """

    family = "columns"
    names_its_columns = True

    def __init__(self, columns: Mapping[str, Emissions]) -> None:
        if not isinstance(columns, Mapping) or not columns:
            raise HMMError(f"Columns takes a dict of families by column, not {columns!r:.60}.")
        parts = self._read_parts({str(name): each for name, each in columns.items()}, "column")
        self.parts = {name: part.in_column(name, list(parts)) for name, part in parts.items()}
        in_causal_order(self.parts)
        self.n_features = sum(part.n_features for part in self.parts.values())

    @property
    def columns(self) -> dict[str, Emissions]:
        return dict(self.parts)

    def _argument(self, parts: Mapping[str, Emissions]) -> dict[str, Any]:
        return {"columns": dict(parts)}

    def _each(self, method: str, encoded: NDArray[Any], *arguments: Any) -> dict[str, Any]:
        """What a method of each column's family gives for that column."""
        return {
            name: getattr(part, method)(np.ascontiguousarray(encoded[name]), *arguments)
            for name, part in self.parts.items()
        }

    def encode(self, values: Any) -> NDArray[Any]:
        """A structured array, with a field for each column."""
        return from_columns(_by_column(values, self.parts, lambda part, x: part.encode(x)))

    def encode_sequences(self, values: Any, offsets: Integers) -> NDArray[Any]:
        return from_columns(
            _by_column(values, self.parts, lambda part, x: part.encode_sequences(x, offsets))
        )

    def unscored_steps(self, encoded: NDArray[Any]) -> Integers:
        steps: Integers = reduce(np.union1d, self._each("unscored_steps", encoded).values())
        return steps

    def log_density(self, encoded: NDArray[Any]) -> Floats:
        densities: Floats = total(list(self._each("log_density", encoded).values()))
        return densities

    def compiled_table(self, encoded: NDArray[Any]) -> Floats:
        table: Floats = reduce(operator.iadd, self._each("log_table", encoded).values())
        return table

    def sample(self, states: Integers, rng: np.random.Generator) -> NDArray[Any]:
        return from_columns({name: part.sample(states, rng) for name, part in self.parts.items()})

    def redrawn(
        self, encoded: NDArray[Any], states: Integers, rng: np.random.Generator
    ) -> NDArray[Any]:
        return from_columns(self._each("redrawn", encoded, states, rng))

    def moments(self) -> tuple[Floats, Floats] | None:
        """NaN for a column, such as of symbols or angles, that has none."""
        found = [(part.moments(), part.n_features) for part in self.parts.values()]
        if not any(moments for moments, _ in found):
            return None
        tables = [
            np.reshape(moments or np.full(2 * self.n_states * n, np.nan), (2, self.n_states, n))
            for moments, n in found
        ]
        means, variances = np.concatenate(tables, axis=2)
        return means, variances

    def tails(self, encoded: NDArray[Any]) -> Floats:
        """NaN for a column that has no order."""
        tables = []
        for name, part in self.parts.items():
            tables.append(np.full((2, len(encoded), self.n_states, part.n_features), np.nan))
            with suppress(HMMError):
                tables[-1] = part.tails(encoded[name])
        return np.concatenate(tables, axis=3)

    def missing_steps(self, encoded: NDArray[Any]) -> Integers:
        steps: Integers = reduce(np.intersect1d, self._each("missing_steps", encoded).values())
        return steps

    def statistics(self, encoded: NDArray[Any], posteriors: Floats) -> Statistics:
        return self._each("statistics", encoded, posteriors)

    def update(self, statistics: Statistics, rules: Rules) -> Self:
        return self._changed(lambda n, part: part.update(statistics[n], rules.within(n)))

    def derivatives(
        self, encoded: NDArray[Any], posteriors: Floats, with_information: bool
    ) -> Derivatives:
        by_column = self._each("derivatives", encoded, posteriors, with_information)
        return {
            k: v for name, own in by_column.items() for k, v in prefixed(f"{name}.", own).items()
        }

    def bounds(self, sample: NDArray[Any]) -> dict[str, Bounds]:
        return self._dotted(lambda name, part: part.bounds(sample[name]))

    @classmethod
    def survey(cls, values: Any, options: Mapping[str, Any]) -> dict[str, Any]:
        return _by_column(values, _specs(options.get("columns")), lambda spec, x: spec.survey(x))

    @classmethod
    def blank(cls, survey: dict[str, Any], n_states: int, columns: Mapping[str, Any] = {}) -> Self:
        blanks = {}
        for name, spec in _specs(columns).items():
            try:
                blanks[name] = spec.blank(survey[name], n_states)
            except HMMError as error:
                raise _in_column(name, error) from None
        return cls(blanks)

    def features(self, encoded: NDArray[Any]) -> Floats:
        return np.hstack(list(self._each("features", encoded).values()))

    def started(
        self, encoded: NDArray[Any], posteriors: Floats, rules: Rules, rng: np.random.Generator
    ) -> Self:
        return self._changed(
            lambda name, part: part.started(encoded[name], posteriors, rules.within(name), rng)
        )

    def positions(self) -> Floats:
        return np.hstack([part.positions() for part in self.parts.values()])


def as_spec(family: Any) -> Spec:
    """A family class, what its `spec` returns, or a dict of those by column."""
    if isinstance(family, Spec):
        return family
    if isinstance(family, Mapping):
        return Columns.spec(_specs(family))
    if isinstance(family, type) and issubclass(family, Emissions):
        return family.spec()
    raise HMMError(
        "to fit from nothing, give a family such as hmmx.Poisson, its .spec(...), or a dict of "
        f"them by column. To fit from given values, give a hmmx.HMM. This is {family!r:.60}."
    )


def _specs(columns: Any) -> dict[str, Spec]:
    if not isinstance(columns, Mapping) or not columns:
        raise HMMError("give a family for each column, as in {'step': hmmx.Gamma}.")
    specs = {str(name): as_spec(family) for name, family in columns.items()}
    return {name: spec.in_column(name, list(specs)) for name, spec in specs.items()}


def _by_column(
    values: Any, families: Mapping[str, _Reading], read: Callable[[_Reading, Any], Any]
) -> dict[str, Any]:
    """What each family makes of its own column or, if it has a formula, of the whole table."""
    has_formulas = any(each.has_formula for each in families.values())
    if has_formulas:
        values = as_array(values)
    columns = dict(zip(families, _split(values, list(families)), strict=True))
    if has_formulas and not values.dtype.names:
        values = as_array(columns)
    results = {}
    for name, family in families.items():
        try:
            results[name] = read(family, values if family.has_formula else columns[name])
        except HMMError as error:
            raise _in_column(name, error) from None
    return results


def _in_column(name: str, error: HMMError) -> HMMError:
    if not isinstance(error, StepError):
        return HMMError(f"column {name!r}: {error}")
    is_of_a_formula = error.subject.startswith(("the covariate", "the term"))
    subject = error.subject if is_of_a_formula else f"{error.subject} in column {name!r}"
    return StepError(subject, error.index, error.complaint)


def _split(values: Any, names: Sequence[str]) -> list[Any]:
    """The named columns of a table, or the columns of some rows in order."""
    if isinstance(values, Mapping):
        table: Any = {str(name): column for name, column in values.items()}
        found = tuple(table)
    else:
        table = as_array(values)
        found = table.dtype.names
    if found is not None:
        for name in names:
            if name not in found:
                raise HMMError(f"the data has no column {name!r}. {suggestion(name, found)}")
        return [table[name] for name in names]
    if table.shape[1:] == (len(names),):
        return list(table.T)
    if table.ndim == len(names) == 1:
        return [table]
    rows = [_row(step, index, names) for index, step in enumerate(table.tolist())]
    return [[row[column] for row in rows] for column in range(len(names))]


def _row(step: Any, index: int, names: Sequence[str]) -> Sequence[Any]:
    if is_missing(step):
        return [None] * len(names)
    if isinstance(step, Mapping) and step.keys() >= set(names):
        return [step[name] for name in names]
    if isinstance(step, list | tuple | np.ndarray) and len(step) == len(names):
        return list(step)
    raise StepError(f"{step!r:.60}", index, f"needs a value for each of the columns {names}.")
