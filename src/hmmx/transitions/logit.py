"""`Logit`: probabilities that depend on covariates. Here is what the start and the moves share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from hmmx.arrays import Booleans, Floats, Integers
from hmmx.data.alphabet import Alphabet, Name
from hmmx.data.formulas import Formula, Survey, TermMoments
from hmmx.data.formulas.covariates import Covariates
from hmmx.data.sequences import Sequences
from hmmx.display import Table
from hmmx.errors import HMMError
from hmmx.limits import MAX_LOGIT_CURVATURES, check_size
from hmmx.parameters import coefficients as shared
from hmmx.parameters.constraints import Constraint, Real
from hmmx.parameters.derivatives import Derivatives
from hmmx.parameters.reading import read_numbers, require, with_labels
from hmmx.parameters.rules import PseudoData, Rules
from hmmx.sums import Statistics
from hmmx.transitions import logit_update
from hmmx.transitions.base import ChainPart
from hmmx.transitions.softmax import Softmax

_LEAST_PROBABILITY = 1e-300


@dataclass(frozen=True, eq=False)
class _Coefficients(Real):
    """Those of a reference, or of an outcome that is ruled out, are 0 and stay so."""

    is_estimated: Booleans

    def is_structural(self, values: Floats) -> Booleans:
        return np.broadcast_to(~self.is_estimated[..., None], values.shape)


class Logit(ChainPart):
    """Transitions, or a start, whose probabilities are a softmax of terms times coefficients.

    Row t of the data drives the move into step t, and a sequence's first row drives its start.

    Args:
        formula: the terms, such as "~ water + C(habitat, levels=['field', 'wood'])".
        coefficients: K×K×terms for transitions, as [from][to][term]; or K×terms for a start. By
            name, an outcome that is left out is ruled out, unless it is the reference.
        reference: the state whose coefficients are 0, against which the others are log odds. By
            default it is the state being left or, for a start, the first.
        allowed: K×K, or K for a start, with 0 for each outcome that is ruled out.
    """

    kind = "logit"
    varies = True
    priors = {"coefficients": PseudoData}
    n_state_axes: ClassVar[int]
    _reference_index: int | None = None

    def __new__(
        cls,
        formula: Any = None,
        coefficients: Any = None,
        reference: Any = None,
        allowed: Any = None,
    ) -> Self:
        """The shape of the coefficients says whether this is a start or transitions."""
        from hmmx.transitions.logit_start import LogitStart
        from hmmx.transitions.logit_transitions import LogitTransitions

        kind: Any = LogitStart if _depth(coefficients) == 2 else LogitTransitions
        return super().__new__(kind if cls is Logit else cls)

    def __init__(
        self, formula: str | Formula, coefficients: Any, reference: Any = None, allowed: Any = None
    ) -> None:
        self.formula, self.reference = _without_offset(Formula.of(formula)), reference
        given = with_labels(coefficients)
        if isinstance(given, Mapping):
            self.states = Alphabet(self._names_in(given), "state")
        axes = self.axes("coefficients", self.states)
        values = read_numbers("coefficients", given, axes).values
        self.n_states = size = len(values)
        if values.shape != (size,) * self.n_state_axes + (len(self.terms),) or not size:
            n_terms = len(self.terms)
            raise HMMError(
                f"coefficients has shape {values.shape}, but needs (K, K, {n_terms}) for "
                f"transitions or (K, {n_terms}) for a start: the terms are {self.terms!r:.300}."
            )
        if allowed is None:
            self.allowed = self._listed(given)
        else:
            self.allowed = _read_allowed(allowed, axes[:-1], values.shape[:-1])
        self.coefficients: Floats = np.where(self.allowed[..., None], values, 0.0)
        self._typed = {"coefficients": None}

    @classmethod
    def spec(cls, formula: str | Formula, reference: Any = None, allowed: Any = None) -> LogitSpec:
        """The form alone, to give to `fit` as `transitions=` or `start=`."""
        return LogitSpec(_without_offset(Formula.of(formula)), reference, allowed)

    def _names_in(self, given: Mapping[Any, Any]) -> list[Any]:
        rows = [row for row in given.values() if isinstance(row, Mapping)] * (self.n_state_axes - 1)
        names = [*given, *(name for row in rows for name in row)]
        if self.reference is not None and self.n_state_axes == 1:
            names.append(self.reference)
        return list({str(name): name for name in names}.values())

    def _listed(self, given: Any) -> Booleans:
        """The outcomes that have coefficients, and the reference."""
        allowed = np.ones((self.n_states,) * self.n_state_axes, bool)
        if (states := self.states) is None or self.n_state_axes == 1:
            return allowed
        for origin, name in enumerate(states.names):
            if isinstance(row := given.get(name, {}), Mapping):
                listed = [*row, name if self.reference is None else self.reference]
                places = [states.index(each, "coefficients") for each in listed]
                allowed[origin] = np.isin(np.arange(self.n_states), places)
        return allowed

    # What users ask of it

    @property
    def terms(self) -> tuple[str, ...]:
        return self.formula.terms

    def at(self, frame: Any) -> Any:
        """The probabilities at each row: rows × K × K for transitions, and rows × K for a start.

        In a dict, one value serves for every row. A sequence's first row may lack its covariates
        or their lags, and then gives NaN.
        """
        frame = _with_rows(frame)
        data = Covariates(frame, self.formula.columns)
        needed = data.has_lag(1) | data.complete_rows(self.formula.reads)
        design = self.formula.design(frame, needed)
        check_size("the result", data.n_rows, self.allowed.size, remedy="Give fewer rows.")
        result = self.given_terms(design.matrix)
        result[~(needed & design.has_lags)] = np.nan
        return frame.with_values(result) if isinstance(frame, Sequences) else result

    def given_terms(self, matrix: Floats) -> Floats:
        """As `at`, from the values of the terms."""
        found = self.softmax.probabilities(matrix.T).transpose(2, 0, 1)
        return np.ascontiguousarray(found).reshape(len(matrix), *self.allowed.shape)

    # Its structure

    @cached_property
    def softmax(self) -> Softmax:
        rows = self.coefficients.reshape(-1, self.n_states, len(self.terms))
        return Softmax(rows, self.allowed.reshape(-1, self.n_states), self._references)

    @property
    def _references(self) -> Integers:
        """For each row; where the usual reference is ruled out, the first outcome that is not."""
        allowed = self.allowed.reshape(-1, self.n_states)
        rows = np.arange(len(allowed))
        usual = rows if self._reference_index is None else self._reference_index
        return np.where(allowed[rows, usual], usual, allowed.argmax(axis=1))

    @cached_property
    def is_estimated(self) -> Booleans:
        """The outcomes that have coefficients of their own."""
        is_other = np.arange(self.n_states) != self._references[:, None]
        estimated: Booleans = self.allowed & is_other.reshape(self.allowed.shape)
        return estimated

    @property
    def has_one_reference(self) -> bool:
        return self.reference is not None or self.n_state_axes == 1

    def constraint(self, name: str) -> Constraint:
        return _Coefficients(self.is_estimated)

    def axes(self, name: str, states: Alphabet | None) -> tuple[Alphabet | None, ...]:
        return *[states] * self.n_state_axes, shared.term_names(self.formula)

    def across_states(self, where: Booleans) -> Integers:
        """Moves to the same state share a term; or all do, if staying is the reference."""
        shape = self.coefficients.shape
        shared_shape = shape[1:] if self.reference is not None else shape[-1:]
        marks = np.arange(np.prod(shared_shape)).reshape(shared_shape)
        return np.where(where & self.is_estimated[..., None], marks, -1)

    def treats_states_alike(self) -> bool:
        return bool(self.allowed.all())

    @property
    def reads(self) -> tuple[str, ...]:
        return self.formula.columns

    def parameters(self) -> dict[str, Any]:
        return {
            "formula": self.formula,
            "coefficients": self.coefficients,
            "reference": self.reference,
            "allowed": None if self.allowed.all() else self.allowed,
        }

    def tables(self, states: Sequence[Name]) -> list[Table]:
        places = np.argwhere(self.is_estimated)
        labels = [" → ".join(str(states[state]) for state in place) for place in places]
        against = "staying"
        if self.has_one_reference:
            against = repr(states[self._reference_index or int(self._references[0])])
        title = f"{self.prefix.rstrip('.')}: log odds against {against}"
        return [Table(title, labels, self.terms, self.coefficients[self.is_estimated])]

    def __repr__(self) -> str:
        return super().__repr__().replace(type(self).__name__, "Logit", 1)

    # Copies

    def for_states(self, states: Alphabet, role: str = "transitions") -> Self:
        part, index = super().for_states(states, role), self._reference_index
        if self.reference is not None and index is None:
            is_place = isinstance(self.reference, int) and 0 <= self.reference < len(states)
            is_place = is_place and states.find(self.reference) is None
            index = self.reference if is_place else states.index(self.reference, "reference")
        twin = part._twin()
        name = None if index is None else states.names[index]
        vars(twin).update(_reference_index=index, reference=name)
        return twin._against_reference(twin.coefficients)

    def take(self, order: Sequence[int]) -> Self:
        """The reference keeps its place, as the names of the states do."""
        places = np.ix_(*[list(order)] * self.n_state_axes)
        twin = self._twin()
        vars(twin).update(allowed=self.allowed[places], states=None)
        if self.reference is not None and self._reference_index is None:
            return twin.unchecked(coefficients=self.coefficients[places])
        return twin._against_reference(self.coefficients[places])

    def _against_reference(self, values: Floats) -> Self:
        """Adding the same to every outcome of a row changes nothing, so put the reference at 0."""
        rows = values.reshape(-1, self.n_states, len(self.terms))
        shifted = rows - rows[np.arange(len(rows)), self._references][:, None]
        values = np.where(self.allowed[..., None], shifted.reshape(values.shape), 0.0)
        values.flags.writeable = False
        return self.unchecked(coefficients=values)

    def near(self, shares: Floats) -> Self:
        """A copy whose probabilities are in proportion to these, whatever the covariates."""
        logs = np.log(np.maximum(shares, _LEAST_PROBABILITY))
        return self._against_reference(logs[..., None] * self.formula.constant)

    # Fitting

    @classmethod
    def rows_used(cls, is_first: Booleans) -> Booleans:
        """The rows whose covariates are read, given those that begin a sequence."""
        raise NotImplementedError

    def term_moments(self, rows: Floats, offsets: Integers) -> dict[str, TermMoments]:
        shape = self.allowed.size, self.n_states, len(self.terms), len(self.terms)
        remedy = "Use fewer terms or states."
        check_size("the second derivatives", *shape, limit=MAX_LOGIT_CURVATURES, remedy=remedy)
        is_first = np.zeros(len(rows) + 1, bool)
        is_first[offsets] = True
        used = self.rows_used(is_first[:-1])
        return {"coefficients": TermMoments.of(rows.T.compress(used, axis=1).T)}

    def derivatives(self, statistics: Statistics) -> Derivatives:
        return {("coefficients",): self.softmax.derivatives(statistics)}

    def update(self, statistics: Statistics, rules: Rules) -> Self:
        blocks = logit_update.braked_derivatives(self, statistics, rules)
        return super().update({("coefficients",): blocks}, rules)

    def log_prior(self, rules: Rules) -> float:
        return shared.log_prior(rules, self.coefficients)

    def runaway(self, statistics: Statistics, rules: Rules) -> dict[str, Booleans]:
        return {"coefficients": logit_update.runaway(self, statistics, rules)}


@dataclass(frozen=True)
class LogitSpec:
    """A `Logit` without coefficients. A fit says which `role` it plays."""

    formula: Formula
    reference: Any = None
    allowed: Any = None
    role: type[Logit] = Logit
    is_stationary: bool = False

    @property
    def reads(self) -> tuple[str, ...]:
        return self.formula.columns

    def survey(self, x: Any) -> Survey:
        used = self.role.rows_used(~Covariates(x, self.reads).has_lag(1))
        return self.formula.survey(x, None if self.is_stationary else used)

    def blank(self, survey: Survey, states: Alphabet) -> Logit:
        formula, shape = self.formula.settled(survey), (len(states),) * self.role.n_state_axes
        allowed = self.allowed
        if allowed is not None:
            allowed = _read_allowed(allowed, (states,) * len(shape), shape)
        zeros = np.zeros((*shape, len(formula.terms)))
        return self.role(formula, zeros, self.reference, allowed).for_states(states)


def terms_at(formula: Formula, x: Any, role: type[Logit]) -> tuple[Floats, Booleans]:
    """The design of one sequence or many, and the rows of it that are used."""
    data = Covariates(x, formula.columns)
    used = role.rows_used(~data.has_lag(1))
    design = formula.design(data, used)
    if (lacking := used & ~design.has_lags).any():
        name, lag = max(formula.reads, key=lambda read: read[1])
        raise data.error(
            f"the covariate {name!r}",
            int(lacking.argmax()),
            f"has no value {lag} before it in its sequence, which {formula.text!r} needs. Put the "
            "lagged values in a column of their own, with the first of them filled in.",
        )
    return design.matrix, used


def _without_offset(formula: Formula) -> Formula:
    if formula.has_offset:
        raise HMMError(
            f"{formula.text!r} has an offset, which a Logit cannot take. Give it as a term, and "
            "fix its coefficients at 1."
        )
    return formula


def _read_allowed(given: Any, axes: Sequence[Alphabet | None], shape: tuple[int, ...]) -> Booleans:
    numbers = read_numbers("allowed", with_labels(given), axes)
    require("allowed", numbers, lambda each: each >= 0, "is negative", axes)
    if numbers.shape != shape:
        raise HMMError(f"allowed has shape {numbers.shape}, but needs {shape}.")
    if not numbers.values.any(axis=-1).all():
        raise HMMError("allowed rules out every outcome of a row. A state may move to itself.")
    allowed: Booleans = numbers.values > 0
    return allowed


def _depth(given: Any, most: int = 3) -> int:
    """How deeply lists or mappings are nested, as far as tells a start from transitions."""
    given = with_labels(given)
    if isinstance(given, Mapping | list | tuple):
        items = given.values() if isinstance(given, Mapping) else given
        return most and 1 + max((_depth(each, most - 1) for each in items), default=0)
    return len(getattr(given, "shape", ()))


def _with_rows(frame: Any) -> Any:
    if not isinstance(frame, Mapping):
        return frame
    n_rows = max((len(each) for each in frame.values() if not np.isscalar(each)), default=1)
    return {name: [each] * n_rows if np.isscalar(each) else each for name, each in frame.items()}
