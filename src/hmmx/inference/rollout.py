"""Observations for the steps to come, when they depend on covariates or on one another."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Floats, Integers, slices
from hmmx.data.formulas.covariates import Covariates, is_missing
from hmmx.data.frames import from_columns
from hmmx.data.sequences import Sequences, StepError, ranges
from hmmx.emissions import Autoregressive, Categorical, Columns
from hmmx.emissions.base import Reader
from hmmx.emissions.regression.nesting import in_causal_order, regression_in
from hmmx.emissions.variables import Variable
from hmmx.engine.memory import read_only
from hmmx.engine.moves import log_of
from hmmx.engine.sampling import draw_from_rows
from hmmx.engine.simd.compiler import kernel
from hmmx.errors import HMMError
from hmmx.inference.ahead import Ahead
from hmmx.inference.deviations import Deviations
from hmmx.inference.linear import Linear
from hmmx.inference.problem import Model

_ROWS_AT_ONCE = 1 << 14


class Rollout:
    """Draws the observations of the steps to come, and feeds each to the formulas that read it.

    With no data to follow, the first rows lack their lags. They keep any values that the
    covariates give them. Otherwise they are drawn as if the past had had a predictor of 0.
    """

    def __init__(
        self,
        model: Model,
        ahead: Ahead,
        rng: np.random.Generator,
        last_states: Integers | None = None,
    ) -> None:
        """`last_states` come before each sequence's steps, if an autoregression follows data."""
        self._model, self._ahead, self._rng = model, ahead, rng
        self._variables = variables = ahead.variables
        if isinstance(model.emissions, Columns):
            by_name = {each.columns[0]: each for each in variables}
            self._variables = [by_name[name] for name in in_causal_order(model.emissions.columns)]
        self._drawn: dict[tuple[str, ...], NDArray[Any]] = {}
        self._firsts = ahead.table.offsets[:-1].repeat(ahead.lengths)
        self._owners = np.arange(len(ahead.lengths)).repeat(ahead.lengths)
        names = dict.fromkeys(name for each in variables for name, _ in each.reads)
        names |= dict.fromkeys(name for name in model.reads if name in ahead.observed)
        typed = Covariates(ahead.table, list(names)).columns
        self._columns = {name: values.copy() for name, values in typed.items()}
        self._is_given = {
            name: ~is_missing(self._columns[name][ahead.steps])
            for name in names
            if name in ahead.observed
        }
        self._in_context: dict[tuple[str, ...], _Symbols | Deviations] = {
            each.columns: _Symbols(each.family, ahead.contexts[each.columns], ahead.lengths, rng)
            for each in variables
            if isinstance(each.family, Categorical) and each.family.order
        }
        if last_states is None:
            last_states = np.zeros((len(ahead.lengths), model.emissions.n_earlier_states), int)
        for each in variables:
            if isinstance(each.family, Autoregressive):
                past = ahead.contexts[each.columns], last_states
                self._in_context[each.columns] = Deviations(each.family, *past, ahead.lengths, rng)
            self._fill_lead_in(each)
            self._require_covariates(each)

    def reader(self, steps: Integers) -> Reader:
        """The columns at some of the steps to come. Before a first row, that row is repeated."""
        rows, firsts = self._ahead.steps[steps], self._firsts[steps]
        return lambda name, lag: self._columns[name][np.maximum(rows - lag, firsts)]

    def observations(self, states: Integers) -> NDArray[Any]:
        """For states that are drawn already, as they are unless the chain reads observations."""
        observed = self._ahead.observed
        fed = [each for each in self._variables if each.lags_of(observed)]
        looks_back = any(each.lags_of(observed) - {0} for each in fed)
        for variable in self._variables:
            if variable not in fed or not looks_back:
                for part in slices(len(states), _ROWS_AT_ONCE) or [slice(0, 0)]:
                    self._draw(variable, np.arange(part.start, part.stop), states)
        if looks_back and not (len(fed) == 1 and self._ran_linear(fed[0], states)):
            for steps in self._by_time():
                for variable in fed:
                    self._draw(variable, steps, states)
        return self._result()

    def states_and_observations(self, firsts: Integers) -> tuple[Integers, NDArray[Any]]:
        """For a chain that reads observations, given each occupied sequence's first state."""
        states = np.zeros(len(self._ahead.steps), np.int32)
        for time, steps in enumerate(self._by_time()):
            states[steps] = self._moved(steps, states[steps - 1]) if time else firsts
            for variable in self._variables:
                self._draw(variable, steps, states)
        return states, self._result()

    def _by_time(self) -> Iterator[Integers]:
        """The first step of every sequence, then the second, and so on."""
        starts, lengths = self._ahead.offsets[:-1], self._ahead.lengths
        return (starts[lengths > time] + time for time in range(lengths.max(initial=1)))

    def _moved(self, steps: Integers, origins: Integers) -> Integers:
        model, rows = self._model, self._ahead.steps[steps]
        sizes = np.minimum(rows - self._firsts[steps], max(model.lookback, 1)) + 1
        window, bounds = (
            ranges(rows + 1 - sizes, sizes),
            np.cumulative_sum(sizes, include_initial=True),
        )
        table = self._ahead.table.values
        columns = {name: self._columns.get(name, table[name])[window] for name in model.reads}
        places = np.arange(len(steps) + 1)
        recent = Sequences.from_offsets(from_columns(columns), bounds)
        chain = self._ahead._replace(table=recent, steps=bounds[1:] - 1, offsets=places).chain(
            model
        )
        following, _ = chain.following(log_of(np.eye(chain.n_states)[origins]), places[:-1])
        return draw_from_rows(np.atleast_2d(following.start), places[:-1], self._rng)

    def _draw(self, variable: Variable, steps: Integers, states: Integers) -> None:
        family, own = variable.family, states[steps]
        if variable.columns in self._in_context:
            drawn = self._in_context[variable.columns].draw(steps, self._owners[steps], own)
        elif family.has_formula and len(steps):
            try:
                drawn = family.given(self.reader(steps), own).sample(np.arange(len(own)), self._rng)
            except StepError as error:
                raise self._at(steps[error.index], error.subject, error.complaint) from None
            except HMMError:
                raise
            except ValueError:  # NumPy refuses a count whose mean is past 1e19.
                raise HMMError("the sample has exploded: its means grow without limit.") from None
        else:
            drawn = (
                np.empty((0, family.n_features)[: min(family.n_features, 2)])
                if family.has_formula
                else family.sample(own, self._rng)
            )
        self._keep(variable, steps, drawn)

    def _keep(self, variable: Variable, steps: Integers, drawn: NDArray[Any]) -> None:
        rows = self._ahead.steps[steps]
        for name, values in _by_column(variable, drawn).items():
            if name in self._columns:
                if values.dtype.kind in "OU":
                    self._columns[name] = self._columns[name].astype(object, copy=False)
                is_lead_in = rows - self._firsts[steps] < variable.family.lookback
                if (is_kept := is_lead_in & self._is_given[name][steps]).any():
                    values[is_kept] = self._columns[name][rows[is_kept]]
                self._columns[name][rows] = values
        if variable.columns not in self._drawn:
            shape = len(self._ahead.steps), *drawn.shape[1:]
            self._drawn[variable.columns] = np.empty(shape, drawn.dtype)
        self._drawn[variable.columns][steps] = drawn

    def _ran_linear(self, variable: Variable, states: Integers) -> bool:
        """Draw a linear autoregression whole. Say whether it was one."""
        places, lookback = self._ahead.steps - self._firsts, variable.family.lookback
        later, regression = np.flatnonzero(places >= lookback), regression_in(variable.family)
        linear = Linear.of(variable, self._ahead.observed, self.reader(later), states[later])
        if linear is None or regression is None or not len(later):
            return False
        for place in range(lookback):
            if len(steps := np.flatnonzero(places == place)):
                self._draw(variable, steps, states)
        blank = np.zeros(len(self._ahead.table.values))
        series = np.column_stack([self._columns.get(name, blank) for name in variable.columns])
        noise, rows = regression.plain.sample(states[later], self._rng), self._ahead.steps[later]
        linear.run(noise, rows, series)
        if not np.isfinite(series[rows]).all():
            raise HMMError("the sample has exploded: its means grow without limit.")
        self._keep(variable, later, series[rows].reshape(noise.shape))
        return True

    def _fill_lead_in(self, variable: Variable) -> None:
        """A first row reads itself for want of a past, so it needs some value to begin with."""
        ahead, family = self._ahead, variable.family
        rows = ahead.steps[ahead.steps == self._firsts]
        if not len(rows) or not any(name in self._columns for name in variable.columns):
            return
        if isinstance(family, Categorical):
            drawn = family.alphabet.decode(self._rng.integers(len(family.alphabet), size=len(rows)))
        else:
            regression = regression_in(family)
            plain = family if regression is None else regression.plain
            drawn = plain.sample(np.zeros(len(rows), np.int32), self._rng)
        for name, values in _by_column(variable, drawn).items():
            if name in self._columns:
                column = self._columns[name]
                self._columns[name] = column = (
                    column.astype(object) if values.dtype.kind in "OU" else column
                )
                column[rows] = np.where(is_missing(column[rows]), values, column[rows])

    def _require_covariates(self, variable: Variable) -> None:
        ahead, steps = self._ahead, np.arange(len(self._ahead.steps))
        for name, lag in variable.reads:
            is_absent = is_missing(self.reader(steps)(name, lag))
            is_past = steps - lag < ahead.offsets[self._owners]
            if (is_absent & is_past & (ahead.steps - self._firsts >= lag)).any():
                raise HMMError(
                    f"the next step depends on the last {lag} value{'s' * (lag > 1)} of {name!r} "
                    "in the data, and one is missing. Cut the data short, or fill it in."
                )
            is_absent &= ahead.steps - self._firsts >= variable.family.lookback
            if name not in ahead.observed and is_absent.any():
                raise self._at(is_absent.argmax() - lag, f"the covariate {name!r}", "is missing.")
            if name not in ahead.observed:
                self._bridge_lead_in(name, variable.family.lookback)

    def _bridge_lead_in(self, name: str, lookback: int) -> None:
        """A covariate may be missing in rows that are never scored. They borrow a later value."""
        column, table = self._columns[name], self._ahead.table
        for place in reversed(range(lookback)):
            rows = table.offsets[:-1][table.lengths > place + 1] + place
            rows = rows[is_missing(column[rows])]
            column[rows] = column[rows + 1]

    def _at(self, step: Any, subject: str, complaint: str) -> StepError:
        ahead = self._ahead
        name, index = Sequences.from_offsets(
            ahead.steps, ahead.offsets.astype(np.int64), ahead.table.ids
        ).locate(step)
        sequence = name if len(ahead.table) > 1 else None
        return StepError(f"in the steps to come, {subject}", index, complaint, sequence)

    def _result(self) -> NDArray[Any]:
        drawn = {each.columns[0]: self._drawn[each.columns] for each in self._ahead.variables}
        is_table = isinstance(self._model.emissions, Columns)
        return from_columns(drawn) if is_table else next(iter(drawn.values()))


def _by_column(variable: Variable, drawn: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """Views of some draws. A column that holds a row of numbers at each step has no entry."""
    if drawn.dtype.names:
        return {name: drawn[name] for name in drawn.dtype.names}
    if drawn.ndim == 1:
        return {variable.columns[0]: drawn}
    is_split = drawn.shape[1] == len(variable.columns)
    return dict(zip(variable.columns, drawn.T, strict=True)) if is_split else {}


class _Symbols:
    """The codes of a `Categorical` with an order. Each sequence's follow its first context."""

    def __init__(
        self, family: Categorical, contexts: Integers, lengths: Integers, rng: np.random.Generator
    ) -> None:
        self._family, self._rng, size = family, rng, len(family.alphabet)
        self._codes = np.zeros(lengths.sum() + contexts.size, np.int64)
        starts = np.cumulative_sum(lengths + family.order, include_initial=True)[:-1]
        known = np.where(contexts < size, contexts, rng.integers(size, size=contexts.shape))
        self._codes[starts[:, None] + np.arange(family.order)] = known

    def draw(self, steps: Integers, owners: Integers, states: Integers) -> NDArray[Any]:
        family = self._family
        places = (steps + family.order * (owners + 1)).astype(np.int64)
        table, uniforms = read_only(family.probabilities), self._rng.random(len(steps))
        _draw_in_context(
            table, family.order, states.astype(np.int64), uniforms, places, self._codes
        )
        return family.alphabet.decode(self._codes[places])


@kernel
def _draw_in_context(
    table: Floats, order: int, states: Integers, uniforms: Floats, places: Integers, codes: Integers
) -> None:
    for n in range(len(places)):
        context, threshold = 0, uniforms[n]
        for place in range(places[n] - order, places[n]):
            context = context * table.shape[2] + codes[place]
        for symbol in range(table.shape[2]):
            probability = table[states[n], context, symbol]
            if probability > 0 and threshold >= 0:
                codes[places[n]] = symbol
            threshold -= probability
