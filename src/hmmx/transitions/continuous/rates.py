"""`Rates`: transitions in continuous time, for steps that are not evenly spaced."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from hmmx import limits
from hmmx.arrays import Booleans, Floats, Integers
from hmmx.data.alphabet import Alphabet, Name, as_name
from hmmx.data.columns import table_with
from hmmx.data.formulas import Formula, TermMoments
from hmmx.display import Table
from hmmx.errors import HMMError, suggestion
from hmmx.parameters.coefficients import TERM
from hmmx.parameters.coefficients import log_prior as log_normal_prior
from hmmx.parameters.constraints import Constraint, NonNegative
from hmmx.parameters.derivatives import Derivatives
from hmmx.parameters.reading import Numbers, read_numbers, require, with_labels
from hmmx.parameters.rules import PseudoData, Rules
from hmmx.sums import Statistics, total
from hmmx.transitions.base import Transitions
from hmmx.transitions.continuous import matrices, update
from hmmx.transitions.continuous.exponential import Exponentials
from hmmx.transitions.continuous.gaps import (
    ENTERED,
    FIRST_TERM,
    LENGTH,
    OFFSET,
    SECONDS_IN,
    Gaps,
    gap_lengths,
)
from hmmx.transitions.equilibrium import Equilibrium
from hmmx.transitions.longrun import unique_stationary_distribution

if TYPE_CHECKING:
    from hmmx import engine
    from hmmx.transitions.base import PairStatistics

_MOST_LOG_RATE = 700  # Such a move is over at once, and a higher rate would overflow.
_BLANK_MOVES = 0.3  # In a typical gap.


class Rates(Transitions):
    """The chain leaves state i for state j at `rates[i][j]` a unit of time, and may at any moment.

    A gap of length u moves by the matrix exp(Qu), where Q is `generator`.

    Args:
        rates: K×K, or named rows. The diagonal is ignored, and a zero rules that move out.
        time: the column that holds each step's time, as numbers or dates.
        exact: states, such as death, whose entry is dated exactly on a row that is known to be
            that state. As a mapping, it also gives the observed value that marks such a row, for
            a state that emits nothing else.
        formula: covariates, read at the start of each gap. Each rate is multiplied by the
            exponential of its coefficients times the terms.
        coefficients: K×K×terms, without an intercept; 0 unless given.
        unit: the unit of the rates if the times are dates, from "seconds" to "years".
    """

    kind = "rates"
    prefix = "transitions."
    varies = True
    priors = {"rates": PseudoData, "coefficients": PseudoData}
    coefficients: Floats | None = None

    def __init__(
        self,
        rates: Any,
        time: str = "time",
        exact: Iterable[Any] | Mapping[Any, Any] = (),
        formula: str | Formula | None = None,
        coefficients: Any = None,
        unit: str = "days",
    ) -> None:
        if not isinstance(unit, str) or unit not in SECONDS_IN:
            raise HMMError(f"unit={unit!r:.60} is unknown. {suggestion(unit, SECONDS_IN)}")
        self.time, self.unit = str(time), unit
        self.formula = None if formula is None else Formula.of(formula)
        self._exact_names = _read_exact(exact)
        self._bound_states: Alphabet | None = None
        self.rates = self._read_rates(with_labels(rates))
        if coefficients is not None:
            self.coefficients = self._read_coefficients(coefficients)

    def _read_rates(self, given: Any) -> Floats:
        if isinstance(given, Mapping):
            targets = (name for row in given.values() if isinstance(row, Mapping) for name in row)
            self.states = Alphabet(
                {str(name): name for name in [*given, *targets]}.values(), "state"
            )
        axes = self.states, self.states
        numbers = read_numbers("rates", given, axes)
        size = numbers.shape[0]
        if numbers.shape != (size, size) or not size:
            raise HMMError(
                f"rates has shape {numbers.shape}, but needs a row and a column for each state."
            )
        if size > limits.MAX_CONTINUOUS_STATES:
            raise HMMError(
                f"Rates takes up to {limits.MAX_CONTINUOUS_STATES} states, not {size:,}."
            )
        rates = np.where(np.eye(size, dtype=bool), 0.0, numbers.values)
        require("rates", Numbers(rates), lambda each: each >= 0, "is negative", axes)
        self.n_states, self._typed = size, {"rates": None}
        return rates

    def _read_coefficients(self, given: Any) -> Floats:
        if not self.terms:
            raise HMMError("coefficients need a formula with terms, such as formula='~ age'.")
        values = read_numbers("coefficients", given, self.axes("coefficients", self.states)).values
        shape = (*self.rates.shape, len(self.terms))
        if values.shape not in (shape, shape[: 2 + (len(self.terms) > 1)]):
            raise HMMError(
                f"coefficients has shape {values.shape}, but needs {shape}: one for each move and "
                f"each of the terms {self.terms}. The rates take the place of an intercept."
            )
        vars(self)["_typed"] = {"rates": None, "coefficients": None}
        return np.where(self.rates[..., None] > 0, values.reshape(shape), 0.0)

    # What users ask of it

    @property
    def terms(self) -> tuple[str, ...]:
        return () if self.formula is None else self.formula.terms[self.formula.has_intercept :]

    @property
    def exact(self) -> dict[Name, Any]:
        """The exactly dated states, each with the value that marks it, or None."""
        return dict(self._exact_names)

    @property
    def hazard_ratios(self) -> Floats:
        """K×K×terms: the factor by which one unit of each term multiplies each rate."""
        if self.coefficients is None:
            raise HMMError("these rates have no covariates, and so no hazard ratios.")
        return np.exp(self.coefficients)

    def generator(self, covariates: Mapping[str, Any] | None = None) -> Floats:
        """Q: the rates at one value of each covariate, with a diagonal that makes rows sum to 0."""
        rates = np.exp(self._log_rates_at(covariates)[0])
        generator: Floats = rates - np.diag(rates.sum(axis=1))
        return generator

    def mean_stays(self, covariates: Mapping[str, Any] | None = None) -> Floats:
        """K: the mean time from entering each state to leaving it. Infinite if it is never left."""
        with np.errstate(divide="ignore"):
            return 1 / abs(self.generator(covariates).diagonal())

    def over(self, time: Any, covariates: Mapping[str, Any] | None = None) -> Floats:
        """P(t): K×K probabilities of each state after this much time, or such a matrix for each."""
        lengths = read_numbers("time", np.ravel(time))
        require("time", lengths, lambda each: each >= 0, "is negative")
        zeros = np.zeros(lengths.shape, np.int64)
        found = Exponentials(self._log_rates_at(covariates), zeros, lengths.values, zeros - 1)
        moves = np.exp(found.weights) if found.in_logs else found.weights
        return moves.reshape(*np.shape(time), *self.rates.shape)

    def at(self, frame: Any) -> Floats:
        """Rows × K × K: the probabilities of the move into each row. The first does not move."""
        return np.exp(self._matrices.logs_by_row(self.encode(frame)))

    def long_run_matrix(self) -> Floats:
        if self.formula is not None:
            raise HMMError("Rates with a formula have no one stationary distribution.")
        generator = self.generator()
        matrix: Floats = np.eye(self.n_states) + generator / (abs(generator).max() or 1)
        return matrix

    def stationary_start(self, states: Alphabet) -> Equilibrium:
        if self._exact_names:
            raise HMMError("Rates with exact states cannot have a stationary start.")
        shares = unique_stationary_distribution(self.long_run_matrix(), None, states)
        return Equilibrium(Numbers(shares))

    def _log_rates_at(self, covariates: Mapping[str, Any] | None) -> Floats:
        if self.formula is None:
            return self._log_rates(np.zeros(1), np.zeros((1, 0)))
        if not isinstance(covariates, Mapping) or any(map(np.ndim, covariates.values())):
            example = dict.fromkeys(self.formula.columns, 0)
            raise HMMError(f"these rates depend on covariates. Give one value of each: {example}.")
        rows = self._covariates({name: [value] for name, value in covariates.items()}, None)
        return self._log_rates(rows[:, 0], rows[:, 1:])

    # As a part of a model

    @property
    def reads(self) -> tuple[str, ...]:
        return self.time, *(() if self.formula is None else self.formula.columns)

    @property
    def lookback(self) -> int:
        return 1 + (0 if self.formula is None else self.formula.longest_lag)

    @property
    def dated_states(self) -> list[int]:
        return [] if self._bound_states is None else list(self._places())

    @property
    def markers(self) -> dict[int, Any]:
        if self._bound_states is None:
            return {}
        return {state: value for state, value in self._places().items() if value is not None}

    def _places(self) -> dict[int, Any]:
        states = self._bound_states or self.states or Alphabet.numbered(self.n_states, "state")
        return {states.index(name, "exact"): value for name, value in self._exact_names.items()}

    def constraint(self, name: str) -> Constraint:
        if name == "coefficients":
            return update.OnMoves(self.rates > 0)
        return NonNegative() if self.coefficients is None else update.BaselineRates()

    def axes(self, name: str, states: Alphabet | None) -> tuple[Alphabet | None, ...]:
        return (
            states,
            states,
            Alphabet(self.terms, TERM) if name in ("coefficients", "hazard_ratios") else None,
        )

    def parameters(self) -> dict[str, Any]:
        names = self._exact_names
        has_markers = any(value is not None for value in names.values())
        exact = (
            {n: [] if v is None else v for n, v in names.items()} if has_markers else list(names)
        )
        options = {
            "time": self.time,
            "exact": exact or (),
            "formula": self.formula,
            "unit": self.unit,
        }
        return super().parameters() | options

    def for_states(self, states: Alphabet, role: str = "transitions") -> Self:
        """A part that is in a model already goes by position, so new names rename the old."""
        named = self._twin()
        vars(named)["_bound_states"] = self._bound_states or self.states or states
        return super(Rates, named).for_states(states, role)._bound(states, range(len(states)))

    def take(self, order: Sequence[int]) -> Self:
        states = self._bound_states or self.states or Alphabet.numbered(self.n_states, "state")
        return self._bound(states, order)

    def _bound(self, states: Alphabet, order: Sequence[int]) -> Self:
        """A copy whose state i is this one's `order[i]`, and is called `states.names[i]`."""
        moves, places = np.ix_(order, order), self._places()
        exact = {states.names[new]: places[old] for new, old in enumerate(order) if old in places}
        coefficients = self.coefficients
        if coefficients is None and self.terms:
            coefficients = np.zeros((*self.rates.shape, len(self.terms)))
        coefficients = None if coefficients is None else coefficients[moves]
        bound = type(self)(
            self.rates[moves], self.time, exact, self.formula, coefficients, self.unit
        )
        vars(bound)["_bound_states"] = states
        return bound

    def treats_states_alike(self) -> bool:
        return not self._exact_names and super().treats_states_alike()

    def reported(self) -> dict[str, Floats]:
        """With covariates, the stays are those where every term is 0."""
        with np.errstate(divide="ignore"):
            stays = {"mean_stays": 1 / self.rates.sum(axis=1)} | super().reported()
        return stays if self.coefficients is None else stays | {"hazard_ratios": self.hazard_ratios}

    def tables(self, states: Sequence[Name]) -> list[Table]:
        tables = [Table(f"rates by {self.time}", states, states, self.rates)]
        for n, term in enumerate(self.terms if self.coefficients is not None else ()):
            tables.append(
                Table(f"hazard ratios: {term}", states, states, self.hazard_ratios[..., n])
            )
        return tables

    # The data

    def encode(self, x: Any) -> Floats:
        table = table_with(x, self.reads)
        rows = np.zeros((len(table.values), FIRST_TERM + len(self.terms)))
        rows[:, LENGTH], rows[:, ENTERED] = gap_lengths(table, self.time, self.unit), -1
        if self.formula is not None:
            is_followed = np.ones(len(rows), bool)
            is_followed[table.offsets[1:][table.lengths > 0] - 1] = False
            rows[1:, OFFSET:] = self._covariates(x, is_followed)[:-1]
        return rows

    def _covariates(self, x: Any, needed: Any) -> Floats:
        """For each row, the offset and then the terms."""
        assert self.formula is not None
        matrix, offset, has_lags = self.formula.design(x, needed)
        if not has_lags[slice(None) if needed is None else needed].all():
            raise HMMError(
                "the formula of Rates is read at the start of each gap, where a lag would reach "
                "before the first row. Put the lagged value in a column of its own."
            )
        offset = np.zeros(len(matrix)) if offset is None else offset
        return np.column_stack([offset, matrix[:, self.formula.has_intercept :]])

    def given_states(self, rows: Floats, known: Integers) -> Floats:
        """A row of a dated state is its entry, unless the row before is known to be there too."""
        is_entry = np.isin(known, self.dated_states) & (known != np.roll(known, 1))
        rows[is_entry, ENTERED] = known[is_entry]
        return rows

    def prepare(self, rows: Floats, offsets: Integers) -> Gaps | Floats:
        return matrices.prepared(rows, self.n_states)

    def weights(self, prepared: Gaps | Floats) -> engine.Stack | engine.Blocks:
        return self._matrices.for_engine(prepared)

    @property
    def _matrices(self) -> matrices.Matrices:
        return matrices.Matrices(self.n_states, self._log_rates)

    def _log_rates(self, offsets: Floats, terms: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            logs: Floats = np.log(self.rates) + offsets[:, None, None]
        if self.coefficients is not None:
            logs += np.einsum("gp,ijp->gij", terms, self.coefficients)
        return np.minimum(logs, _MOST_LOG_RATE)

    # Fitting

    def pair_statistics(self, prepared: Gaps | Floats) -> PairStatistics | None:
        is_stacked = isinstance(prepared, Gaps)
        return None if is_stacked else partial(self._matrices.sums_of_block, np.asarray(prepared))

    def statistics(self, found: engine.Expectations, prepared: Gaps | Floats) -> Statistics:
        if isinstance(prepared, Gaps):
            return self._matrices.sums(prepared, found.transitions)
        statistics: Statistics = total(found.pair_statistics)
        return statistics

    def derivatives(self, statistics: Statistics) -> Derivatives:
        return {tuple(self._typed): update.derivatives(self, statistics)}

    def update(self, statistics: Statistics, rules: Rules) -> Self:
        return self.unchecked(**update.updated(self, statistics, rules))

    def log_prior(self, rules: Rules) -> float:
        """A prior is `total` imaginary jumps, in `count` units of time spent in the state."""
        slopes = 0.0 if self.coefficients is None else log_normal_prior(rules, self.coefficients)
        return rules.log_gamma("rates", self.rates) + slopes

    def term_moments(self, rows: Floats, offsets: Integers) -> dict[str, TermMoments]:
        if self.formula is None or self.coefficients is None:
            return {}
        terms = rows[rows[:, LENGTH] > 0, FIRST_TERM:]
        intercept = np.ones((len(terms), int(self.formula.has_intercept)))
        return {"coefficients": TermMoments.of(np.hstack([intercept, terms]))}

    def runaway(self, statistics: Statistics, rules: Rules) -> dict[str, Booleans]:
        return {} if self.coefficients is None else update.runaway(self, statistics, rules)

    def survey(self, x: Any) -> Statistics:
        lengths = gap_lengths(table_with(x, self.reads), self.time, self.unit)
        logs = np.log(lengths[lengths > 0])
        coding = None if self.formula is None else self.formula.survey(x)
        return {"log gaps": logs.sum(), "n gaps": len(logs), "coding": coding}

    def blank(self, survey: Statistics, states: Alphabet) -> Self:
        """The same moves are allowed, at a rate that suits the gaps in the data."""
        typical_gap = np.exp(survey["log gaps"] / max(survey["n gaps"], 1))
        is_move = self.rates > 0
        rates = is_move * (_BLANK_MOVES / typical_gap / max(is_move.sum(axis=1).max(), 1))
        formula = None if self.formula is None else self.formula.settled(survey["coding"])
        blank = type(self)(rates, self.time, self._exact_names, formula, None, self.unit)
        vars(blank)["states"] = self.states
        return blank

    def started(self, counts: Floats, rules: Rules) -> Self:
        pace = self.rates.sum(axis=1).max() / _BLANK_MOVES
        shares = counts / counts.sum(axis=1, keepdims=True)
        return self.unchecked(
            rates=rules.choose("rates", (self.rates > 0) * shares * pace, self.rates)
        )


def _read_exact(given: Any) -> dict[Name, Any]:
    """In a mapping, None or an empty list stands for a state that has no marker."""
    if not isinstance(given, Mapping):
        is_one = isinstance(given, str) or not isinstance(given, Iterable)
        given = dict.fromkeys([given] if is_one else given)
    exact = {as_name(state): np.asarray(value).tolist() for state, value in given.items()}
    exact = {state: None if value == [] else value for state, value in exact.items()}
    markers = [value for value in exact.values() if value is not None]
    are_values = all(isinstance(value, str | int | float) and value == value for value in markers)
    if not are_values or len(set(markers)) < len(markers):
        raise HMMError(f"exact is {given!r:.100}. Each state needs a number or a text of its own.")
    return exact
