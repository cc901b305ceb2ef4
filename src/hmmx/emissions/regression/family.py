"""A family whose mean at each step is a linear function of a formula's terms, through a link."""

from __future__ import annotations

import inspect
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from hmmx.arrays import Booleans, Floats, Integers
from hmmx.data.alphabet import Alphabet
from hmmx.data.formulas import Formula, TermMoments
from hmmx.data.sequences import Sequences, StepError
from hmmx.emissions.base import Emissions, Reader
from hmmx.emissions.independent import Independent, time_last
from hmmx.emissions.numeric import standardise
from hmmx.emissions.regression.centring import Centre, is_intercept_free
from hmmx.emissions.regression.response import any_seen, observations, read_formula
from hmmx.errors import HMMError, suggestion
from hmmx.parameters import coefficients as shared
from hmmx.parameters.constraints import Bounds, Constraint, Real
from hmmx.parameters.derivatives import Derivatives, differences
from hmmx.parameters.newton import inverse_root, newton_update
from hmmx.parameters.rules import PseudoData, Rules
from hmmx.parameters.ties import Tie
from hmmx.sums import Statistics, by_blocks, total

COEFFICIENTS = ("coefficients",)
_REAL = Real()
_TEMPORARIES = 4
_PERFECT_FIT = 1e-6  # Residuals under this share of the response are rounding.


class Regression(Emissions):
    """What a family's constructor gives when it has a `formula` in place of its means.

    The family's other parameters, such as `variances`, are attributes here under the same names.
    An encoded row holds the response, the terms, the offset, and a 1 if it has gone unscored.

    Args:
        kind: the family, such as `Gaussian`.
        formula: such as "~ lag(rate) + inflation", with the response on the left if need be.
        coefficients: K × terms, or K × D × terms for a response of D features. They may be named.
        response: the observed columns, as another way to give the left of the formula.
    """

    names_its_columns = has_formula = True

    def __init__(
        self,
        kind: type[Independent],
        /,
        formula: str | Formula | None = None,
        coefficients: Any = None,
        response: str | Sequence[str] | None = None,
        **others: Any,
    ) -> None:
        if formula is None or coefficients is None:
            raise HMMError(f"{kind.__name__} takes a formula and its coefficients together.")
        self.kind, vars(self)["family"] = kind, kind.family
        self.formula, self.response = read_formula(formula, response)
        named = self.response.named
        self.coefficients = self.per_state("coefficients", coefficients, (2, 3), *self._labels)
        shape, terms = self.coefficients.shape, self.formula.terms
        self.n_features = self.coefficients[0].size // shape[-1]
        if shape[-1] != len(terms) or (len(named) > 1 and self.n_features != len(named)):
            rows = f" for each of {len(named)} responses" if len(named) > 1 else ""
            raise HMMError(
                f"coefficients has shape {shape}, but each state needs {len(terms)}{rows}: "
                f"one for each of the terms {', '.join(terms):.300}."
            )
        plain = _at_origin(kind, shape[:-1], others)
        if plain.states is not None and self.states is None:
            self.states = plain.states
        self._template = plain if self.states is None else plain.for_states(self.states)
        self._others = [name for name in plain.numbers if name != plain.mean_parameter]
        for name in self._others:
            setattr(self, name, getattr(self._template, name))
            vars(self)["_typed"][name] = self._template.numbers[name]
        self._typical: Floats | None = None  # The mean terms and offset in a fit's data.

    # What the parameters are

    @property
    def terms(self) -> tuple[str, ...]:
        """The name of each of a state's coefficients."""
        return self.formula.terms

    @property
    def reads(self) -> tuple[str, ...]:
        return self.formula.columns

    @property
    def lookback(self) -> int:
        return self.formula.longest_lag

    @property
    def _labels(self) -> tuple[Alphabet, ...]:
        named, terms = self.response.named, shared.term_names(self.formula)
        return (Alphabet(named, "response"), terms) if len(named) > 1 else (terms,)

    def axes(self, name: str, states: Alphabet) -> tuple[Alphabet | None, ...]:
        *responses, terms = self._labels
        features = responses[0] if responses else None
        if name != "coefficients":
            return states, features, features
        return (states, terms) if self.coefficients.ndim == 2 else (states, features, terms)

    def reported(self) -> dict[str, Floats]:
        return self.plain.reported() if self.plain.is_shifted_by_its_mean else {}

    def constraint(self, name: str) -> Constraint:
        return _REAL if name == "coefficients" else self._template.constraint(name)

    def ties(self) -> list[Tie]:
        return self._template.ties()

    def parameters(self) -> dict[str, Any]:
        options = self._template.parameters()
        del options[self._template.mean_parameter]
        response = {"response": self.response.named} if self.response.named else {}
        own = super().parameters()
        return response | {"formula": self.formula} | own | (options | own)

    def replace(self, **changes: Any) -> Self:
        changed = type(self)(self.kind, **{**self.parameters(), **self.numbers, **changes})
        column = self.response.column
        return changed if column is None else changed.in_column(column, self.response.observed)

    def take(self, order: Sequence[int]) -> Self:
        taken = super().take(order)
        vars(taken)["_typical"] = self._typical
        return taken

    def repeated(self, states: Integers) -> Self:
        twin = super().repeated(states)
        vars(twin)["_template"] = self._template.repeated(states)
        return twin

    def in_column(self, name: str, observed: Sequence[str]) -> Self:
        twin = self._twin()
        vars(twin)["response"] = self.response.in_column(name, tuple(observed), self.formula)
        return twin

    # Observations

    def encode(self, values: Any) -> Floats:
        return self.encode_sequences(values, None)

    def encode_sequences(self, values: Any, offsets: Integers | None) -> Floats:
        table, columns = self.response.split(self.formula, values)
        y, width = self._template.encode(observations(table, columns)), self.n_features
        is_seen = any_seen(y)
        needed = is_seen & self.response.lags_are_observed(self.formula, table, columns)
        try:
            x = (
                table
                if offsets is None
                else Sequences.from_offsets(table, offsets.astype(np.int64))
            )
            design = self.formula.design(x, needed)
        except StepError as error:  # The caller knows the sequences by name.
            first = 0 if offsets is None else offsets[cast(int, error.sequence)]
            raise StepError(error.subject, first + error.index, error.complaint) from None
        rows = self._rows(y, design.matrix, design.offset)
        unscored = np.flatnonzero(is_seen & ~(needed & design.has_lags))
        rows[unscored, :width], rows[unscored, -1] = np.nan, 1
        return rows

    def rows_at(self, read: Reader, n_rows: int) -> Floats:
        """Encoded rows for some covariates, unchecked, with the response missing."""
        return self._rows(np.nan, *self.formula.evaluate(read, n_rows))

    def _rows(self, y: Floats | float, terms: Floats, offset: Floats | None) -> Floats:
        rows = np.zeros((len(terms), self.n_features + terms.shape[1] + 2))
        rows[:, : self.n_features], rows[:, self.n_features : -2] = y, terms
        if offset is not None:
            rows[:, -2] = offset
        return rows

    def observed(self, encoded: Floats) -> Floats:
        """T×D: the response, which is NaN where it is missing or unscored."""
        return encoded[:, : self.n_features]

    def design(self, encoded: Floats) -> Floats:
        """T × terms."""
        return encoded[:, self.n_features : -2]

    def missing_steps(self, encoded: Floats) -> Integers:
        return np.flatnonzero(~any_seen(self.observed(encoded)))

    def unscored_steps(self, encoded: Floats) -> Integers:
        return np.flatnonzero(encoded[:, -1])

    # The distribution

    @cached_property
    def plain(self) -> Independent:
        """The family with these other parameters, at a predictor of 0."""
        return self._template.unchecked(**{name: getattr(self, name) for name in self._others})

    @cached_property
    def _over_time(self) -> Independent:
        """The same, ready to take a predictor for each step."""
        plain = self._template
        return plain.unchecked(**{n: plain.over_time(getattr(self, n)) for n in self._others})

    @property
    def _cells_a_step(self) -> int:
        """Blocks with larger temporaries get fresh pages, which cost more than the work."""
        return _TEMPORARIES * self.n_states * self.n_features

    def predictors(self, encoded: Floats) -> Floats:
        """K×D×T: the terms times their coefficients, plus the offset."""
        sums = self.coefficients.reshape(-1, len(self.terms)) @ self.design(encoded).T
        if self.formula.has_offset:
            sums += encoded[:, -2]
        return sums.reshape(self.n_states, self.n_features, len(encoded))

    def log_density(self, encoded: Floats) -> Floats:
        result = np.empty((len(encoded), self.n_states))

        def fill(steps: slice) -> None:
            y, gaps = time_last(self.observed(encoded[steps]))
            densities = self._over_time.log_densities_at(self.predictors(encoded[steps]), y)
            if gaps is not None:
                densities[:, gaps] = 0
            result[steps] = (densities.sum(axis=1) if len(y) > 1 else densities[:, 0]).T

        by_blocks(fill, len(encoded), self._cells_a_step)
        return result

    def tails(self, encoded: Floats) -> Floats:
        return self._over_time.at_predictors(self.predictors(encoded)).tails(self.observed(encoded))

    def given(self, read: Reader, states: Integers) -> Independent:
        rows = self.rows_at(read, len(states))
        sums = np.einsum("n...p,np->...n", self.coefficients[states], self.design(rows))
        predictors = (sums + rows[:, -2]).T
        if not np.isfinite(predictors).all():
            raise HMMError(
                f"the formula {self.formula.text!r} has no finite value at some step. A covariate "
                "is missing or out of its range, or an autoregression has exploded."
            )
        return self.plain.repeated(states).at_predictors(predictors)

    def sample(self, states: Integers, rng: np.random.Generator) -> Floats:
        raise HMMError("emissions with a formula need covariates. Use the model's own sample.")

    # Fitting from given values

    def _by_predictors(
        self, predictors: Floats, y: Floats, weights: Floats
    ) -> tuple[Floats, Floats]:
        """Each log density's slope by its predictor, and the information about that."""
        family = self._over_time
        with np.errstate(over="ignore", invalid="ignore"):
            if (exact := family.at_predictors(predictors).predictor_derivatives(y)) is not None:
                slopes, information = (np.broadcast_to(each, predictors.shape) for each in exact)
                return slopes, information

        def shifted(shifts: Floats) -> Floats:
            moved = predictors + shifts.reshape(*predictors.shape[:2], 1)
            return family.log_densities_at(moved, y).reshape(weights.shape)

        sizes = np.full((len(weights), 1), 1.0 if self._has_units else np.nan)
        slopes, curvatures = differences(shifted, weights, sizes, with_curvatures=True)
        assert curvatures is not None
        return slopes, abs(curvatures)  # Far from a mean, a log density may curve upward.

    @property
    def _has_units(self) -> bool:
        return self._template.constraint(self._template.mean_parameter).has_units

    def _summed(
        self,
        sums: Callable[[Floats, Floats, Floats], Statistics],
        encoded: Floats,
        posteriors: Floats,
    ) -> Statistics:
        """The total over blocks of `sums(rows, D×T values, KD×T weights)`. A gap has no weight."""

        def block(steps: slice) -> Statistics:
            y, gaps = time_last(self.observed(encoded[steps]))
            weights = np.repeat(posteriors[steps].T[:, None], self.n_features, axis=1)
            if gaps is not None:
                weights[:, gaps] = 0
            return sums(encoded[steps], y, weights.reshape(self.n_states * len(y), -1))

        found: Statistics = total(by_blocks(block, len(encoded), self._cells_a_step))
        return found

    @cached_property
    def centre(self) -> Centre:
        """What the sums of a fit are taken about: the typical row, if the fit has found it."""
        values = np.zeros(len(self.terms))
        if self._typical is not None and self.formula.has_intercept:
            values[1:] = self._typical[1:-1]
        return Centre(values)

    def newton_step(self, centred: Derivatives, rules: Rules) -> tuple[dict[str, Floats], Floats]:
        """New values, and the coefficients' step about the centre, from derivatives about it."""
        if not is_intercept_free(rules, self.coefficients):
            updated = newton_update(self, self.with_prior(self.uncentred(centred), rules), rules)
            return updated, self.centre.seen_from(updated["coefficients"] - self.coefficients)
        updated = newton_update(self, self.with_prior(centred, rules), rules)
        steps = updated["coefficients"] - self.coefficients
        updated["coefficients"][..., 0] -= steps @ self.centre.values
        return updated, steps

    def uncentred(self, derivatives: Derivatives) -> Derivatives:
        return derivatives | {COEFFICIENTS: self.centre.undone(derivatives[COEFFICIENTS])}

    def with_prior(self, derivatives: Derivatives, rules: Rules) -> Derivatives:
        blocks = shared.with_prior(rules, self.coefficients, derivatives[COEFFICIENTS])
        return derivatives | {COEFFICIENTS: blocks}

    def prior_kind(self, name: str) -> type | None:
        return PseudoData if name == "coefficients" else self._template.prior_kind(name)

    def log_prior(self, rules: Rules) -> float:
        return shared.log_prior(rules, self.coefficients) + self.plain.log_prior(rules)

    def term_moments(self, encoded: Floats) -> TermMoments:
        """Those of the terms at the steps that are scored."""
        return TermMoments.of(self.design(encoded)[any_seen(self.observed(encoded))])

    def runaway(self, statistics: Statistics, rules: Rules) -> Booleans:
        """The coefficients that could go on growing at no cost to the fit."""
        return np.zeros(self.coefficients.shape, bool)

    def bounds(self, sample: Floats) -> dict[str, Bounds]:
        """A spread is about the fitted mean, so its floor goes by the residuals where it can."""
        plain, y = self.plain, self.observed(sample)
        if plain.is_shifted_by_its_mean and len(y) > 2 * len(self.terms):
            terms, about_offset = self.design(sample), y - sample[:, -2:-1]
            if self.formula.has_intercept:
                terms = terms - self.term_moments(sample).means * (np.arange(len(self.terms)) > 0)
                terms[~any_seen(y)] = 0
            root = inverse_root(terms.T @ terms)
            fitted = terms @ root @ (root.T @ (terms.T @ np.nan_to_num(about_offset)))
            y = about_offset - fitted + _PERFECT_FIT * y
        return {name: each for name, each in plain.bounds(y).items() if name in self._others}

    # Fitting from nothing

    def features(self, encoded: Floats) -> Floats:
        """Steps are alike if they would pull the coefficients of one regression the same way.

        The terms count too, since a state may prevail in one range of a covariate.
        """
        y, gaps = time_last(self.observed(encoded))
        first = self.repeated(np.zeros(1, np.intp))
        slopes, _ = first._by_predictors(first.predictors(encoded), y, np.ones(y.shape))
        pulls = standardise(
            np.where(False if gaps is None else gaps, np.nan, slopes.reshape(y.shape)).T
        )
        terms, moments = self.design(encoded), self.term_moments(encoded)
        varying = moments.covariance.diagonal() > 0
        root = inverse_root(moments.covariance[np.ix_(varying, varying)])
        whitened = (terms - moments.means)[:, varying] @ root
        by_term = (pulls[:, :, None] * whitened[:, None]).reshape(len(pulls), -1)
        return np.hstack([pulls, standardise(by_term), whitened])

    def started(
        self, encoded: Floats, posteriors: Floats, rules: Rules, rng: np.random.Generator
    ) -> Self:
        family = self if self._typical is not None else self._centred_on(encoded, rules)
        return family._settled(encoded, posteriors, rules)

    @abstractmethod
    def _settled(self, encoded: Floats, posteriors: Floats, rules: Rules) -> Self:
        """The values that best explain steps which are shared out in this way."""

    def _centred_on(self, encoded: Floats, rules: Rules) -> Self:
        """A copy that knows the typical row, and whose intercept makes up for its offset."""
        rows = encoded[any_seen(self.observed(encoded)), self.n_features : -1]
        typical, moved = rows.sum(axis=0) / max(len(rows), 1), self.coefficients.copy()
        if self.formula.has_intercept and not moved[..., 1:].any():
            moved[..., 0] -= typical[-1]
        coefficients = rules.choose("coefficients", moved, self.coefficients)
        return self.unchecked(coefficients=coefficients).around(typical[:-1], typical[-1])

    def around(self, terms: Floats, offset: float = 0.0) -> Self:
        """A copy that knows the terms and the offset of a typical row."""
        twin = self._twin()
        vars(twin)["_typical"] = np.append(terms, offset)
        return twin

    @property
    def _typical_predictors(self) -> Floats:
        """States are put in order by these, so that the covariates' units do not matter."""
        if self._typical is None:
            return self.coefficients[..., 0]
        predictors: Floats = self.coefficients @ self._typical[:-1] + self._typical[-1]
        return predictors

    def levels_and_spreads(self) -> tuple[Floats, Floats] | None:
        return self.plain.at_predictors(self._typical_predictors).levels_and_spreads()

    def positions(self) -> Floats:
        tables = self._typical_predictors, *self.arrays().values()
        return np.hstack([each.reshape(self.n_states, -1) for each in tables])

    def __repr__(self) -> str:
        return self.kind.__name__ + super().__repr__().removeprefix(type(self).__name__)


def products(terms: Floats, weights: Floats) -> Floats:
    """B×P×P: the products of T×P terms, summed with each row of B×T weights."""
    columns = np.ascontiguousarray(terms.T)
    return np.array([(columns * row) @ columns.T for row in weights])


def _at_origin(kind: type[Independent], shape: tuple[int, ...], others: Any) -> Independent:
    """The family with its other parameters, which its own constructor reads and checks."""
    family = kind.by_mean()
    arguments = dict(inspect.signature(family.__init__).parameters)
    del arguments["self"], arguments[family.mean_parameter]
    for name in others.keys() - arguments.keys():
        hint = suggestion(name, [*arguments, "formula", "coefficients", "response"])
        raise HMMError(f"with a formula, {kind.__name__} takes no {name!r:.60}. {hint}")
    for name, argument in arguments.items():
        if argument.default is argument.empty and name not in others:
            raise HMMError(f"with a formula, {kind.__name__} also needs {name}.")
    assert family.link is not None
    return family(**{family.mean_parameter: family.link.mean(np.zeros(shape))}, **others)
