"""A formula: its text, what it has kept of the data first seen, and the terms that it makes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import cached_property, lru_cache, partial, reduce
from itertools import product
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np

from hmmx.arrays import Booleans, Floats
from hmmx.data.formulas import expressions, terms
from hmmx.data.formulas.codings import CODINGS, Coding, Factor
from hmmx.data.formulas.covariates import Covariates, is_text
from hmmx.data.formulas.expressions import Coded, Column, Expression, Lag, Offset, Reader
from hmmx.data.formulas.moments import TermMoments
from hmmx.data.formulas.survey import Finding, Spread, Survey
from hmmx.data.sequences import StepError
from hmmx.errors import HMMError
from hmmx.frozen import Frozen
from hmmx.limits import MAX_TERMS, check_size

_Item = TypeVar("_Item")


class Design(NamedTuple):
    """A formula's values at each row. Rows that were not needed, or lack a lag, hold zeros.

    Attributes:
        matrix: T × terms.
        offset: T, the sum of the formula's offsets; or None if it has none.
        has_lags: T, whether every lag of the row exists within its own sequence.
    """

    matrix: Floats
    offset: Floats | None
    has_lags: Booleans


class Formula(Frozen):
    """Terms made from the columns of a table, such as "~ water + C(habitat)". It runs no code.

    Args:
        text: the formula.
        coding: the levels, centres and knots that `settled_on` has found, as `.coding` gives them.

    Attributes:
        columns: the names of the columns that it reads.
        reads: each of them with each lag at which it is read.
    """

    def __init__(self, text: str, coding: Mapping[str, Mapping[str, Any]] | None = None) -> None:
        if not isinstance(text, str):
            raise HMMError(f'a formula is text, such as "~ water", not {text!r:.60}.')
        self.text = text
        with self._explaining():
            self._terms, self._variables, self._offsets = _parsed(text)
            self._coding = msgspec.convert(coding or {}, dict[str, dict[str, Any]])
        everything = [*self._variables.values(), *self._offsets]
        self.reads = tuple(dict.fromkeys(r for each in everything for r in expressions.reads(each)))
        self.columns = tuple(dict.fromkeys(name for name, _ in self.reads))
        self.longest_lag = max((lag for _, lag in self.reads), default=0)
        self.has_intercept, self.has_offset = () in self._terms, bool(self._offsets)

        inner = (each for whole in everything for each in expressions.walk(whole))
        self._calls = {each.text: each for each in inner if isinstance(each, Coded)}
        # A bare column is a number, unless it has been seen to hold text.
        for name, variable in self._variables.items():
            if _is_bare(variable) and name not in self._calls:
                self._calls[name] = Coded(name, "", variable, {})
        if unknown := [name for name in self._coding if name not in self._calls]:
            raise HMMError(f"the formula {text!r} has a coding for {unknown[0]!r}, which it lacks.")
        self._codings: dict[str, Coding] = {}
        for name, call in self._calls.items():
            if call.function or name in self._coding:
                with self._explaining(name):
                    options = {**call.options, **self._coding.get(name, {})}
                    self._codings[name] = msgspec.convert(options, CODINGS[call.function or "C"])

    @classmethod
    def of(cls, given: str | Formula | Mapping[str, Any]) -> Formula:
        """A formula from its text, or from what `as_plain` gives."""
        if isinstance(given, Mapping) and given.keys() == {"text", "coding"}:
            return cls(**given)
        return given if isinstance(given, Formula) else cls(given)  # type: ignore[arg-type]

    def as_plain(self) -> str | dict[str, Any]:
        return {"text": self.text, "coding": self.coding} if self._coding else self.text

    @property
    def coding(self) -> dict[str, dict[str, Any]]:
        """What it has kept of the data, as plain lists and numbers for a model file."""
        return deepcopy(self._coding)

    @property
    def factors(self) -> set[str]:
        """The columns that are themselves factors, and so can take only their levels."""
        calls = (self._calls[name] for name, c in self._codings.items() if isinstance(c, Factor))
        return {expressions.reads(each)[0][0] for each in calls if _is_bare(each.argument)}

    # Fixing levels, centres and knots

    def survey(self, x: Any, needed: Booleans | None = None) -> Survey:
        """What `settled` must know of one sequence or many. Levels count only where `needed`."""
        data = Covariates(x, self.columns)
        used = data.has_lag(self.longest_lag) & (True if needed is None else needed)
        findings: dict[str, Finding] = {}
        for name, call in self._calls.items():
            if name in self._codings and not self._codings[name].lacking():
                continue
            is_factor = call.function in ("C", "")
            rows = data.complete_rows(expressions.reads(call)) & (used if is_factor else True)
            read, findings[name] = partial(data.at, np.flatnonzero(rows)), None
            if not rows.any():
                continue
            with np.errstate(all="ignore"):
                if not is_factor:
                    findings[name] = Spread.of(expressions.numbers(call.argument, read, {}))
                elif is_text(values := expressions.evaluate(call.argument, read, {})):
                    findings[name] = frozenset(values)
                elif call.function:
                    findings[name] = frozenset(np.unique(values[np.isfinite(values)]).tolist())
        return Survey(findings)

    def settled(self, survey: Survey) -> Formula:
        """A copy that codes all data as it would code the data surveyed."""
        coding = self.coding
        for name, finding in survey.findings.items():
            with self._explaining(name):
                if finding:
                    lacking = (known := self._codings.get(name, Factor())).lacking()
                    found = known.learnt(finding)
                    coding[name] = coding.get(name, {}) | {each: found[each] for each in lacking}
                elif name in self._codings:
                    raise ValueError("the data has no value for it")
        return Formula(self.text, coding)

    def settled_on(self, x: Any, needed: Booleans | None = None) -> Formula:
        """A copy that keeps the levels, centres and knots of this data."""
        return self.settled(self.survey(x, needed))

    # The terms

    @cached_property
    def _products(self) -> tuple[terms.CodedTerm, ...]:
        for name, coding in self._codings.items():
            if lacking := coding.lacking():
                raise HMMError(
                    f"in the formula {self.text!r}, {name} depends on data, and none has been "
                    f"seen. Give its {' and '.join(lacking)}, or use "
                    f"hmmx.Formula({self.text!r}).settled_on(data)."
                )
        summing = frozenset(name for name, each in self._codings.items() if each.sums_to_one)
        products = terms.coded(self._terms, summing)
        count = sum(math.prod(len(self._labels(*each)) for each in term) for term in products)
        if count > MAX_TERMS:
            raise HMMError(f"{self.text!r} has {count:,} terms; the limit is {MAX_TERMS:,}.")
        return products

    def _labels(self, name: str, is_reduced: bool) -> list[str]:
        coding = self._codings.get(name)
        if coding is None or not coding.is_wide:
            return [name]
        mark = "T." if is_reduced and isinstance(coding, Factor) else ""
        return [f"{name}[{mark}{label}]" for label in coding.labels()[is_reduced:]]

    @cached_property
    def terms(self) -> tuple[str, ...]:
        """A name for each column of the design, such as "Intercept" or "habitat[T.wood]:water"."""
        return tuple(
            ":".join(labels) or "Intercept"
            for term in self._products
            for labels in _crossed([self._labels(*each) for each in term])
        )

    @cached_property
    def constant(self) -> Floats:
        """The weights by which the terms sum to 1 in every row, or zeros if they cannot."""
        weights: list[bool] = []
        for term in self._products:
            is_whole = all(
                not is_reduced and name in self._codings and self._codings[name].sums_to_one
                for name, is_reduced in term
            )
            weights += [is_whole] * math.prod(len(self._labels(*each)) for each in term)
        return np.array(weights, float)

    def evaluate(self, read: Reader, n_rows: int) -> tuple[Floats, Floats | None]:
        """The matrix and offset, given `read(column, lag)`. Values may be NaN or infinite."""
        check_size("the terms", n_rows, len(self.terms), remedy="Use fewer terms.")
        matrix, place = np.empty((len(self.terms), n_rows)), 0
        with np.errstate(all="ignore"):
            values = {name: self._columns(name, read) for name in self._variables}
            for term in self._products:
                for factors in _crossed([values[name][is_reduced:] for name, is_reduced in term]):
                    matrix[place] = reduce(np.multiply, factors) if factors else 1
                    place += 1
            offsets = [expressions.evaluate(each, read, self._codings) for each in self._offsets]
            return matrix.T, reduce(np.add, offsets) if offsets else None

    def _columns(self, name: str, read: Reader) -> Sequence[Floats]:
        coding = self._codings.get(name)
        if coding is None or not coding.is_wide:
            return [expressions.numbers(self._variables[name], read, self._codings)]
        find = expressions.evaluate if isinstance(coding, Factor) else expressions.numbers
        values = find(self._calls[name].argument, read, self._codings)
        try:
            return coding.columns(values)
        except StepError as error:
            raise StepError(f"the covariate {name!r}", error.index, error.complaint) from None

    def design(self, x: Any, needed: Booleans | None = None) -> Design:
        """The terms at each row of one sequence or many, or only at the rows that are `needed`."""
        data = x if isinstance(x, Covariates) else Covariates(x, self.columns)
        has_lags = data.has_lag(self.longest_lag)
        used = has_lags if needed is None else has_lags & needed
        rows = None if not self.longest_lag and used.all() else np.flatnonzero(used)
        n_rows = data.n_rows if rows is None else len(rows)
        if not n_rows:
            zeros = np.zeros((data.n_rows, len(self.terms)))
            return Design(zeros, np.zeros(data.n_rows) if self.has_offset else None, has_lags)
        columns = {read: data.at(rows, *read) for read in self.reads}
        try:
            matrix, offset = self.evaluate(lambda name, lag: columns[name, lag], n_rows)
            _require_finite(matrix, self.terms)
            if offset is not None:
                _require_finite(offset[:, None], ["offset"])
        except StepError as error:
            row = error.index if rows is None else rows[error.index]
            raise data.error(error.subject, row, error.complaint) from None
        return Design(
            _among(matrix, used), None if offset is None else _among(offset, used), has_lags
        )

    def check_independent(self, moments: TermMoments) -> None:
        """Refuse terms whose coefficients the data cannot tell apart."""
        if not (places := moments.collinear()):
            return
        *others, last = (repr(self.terms[place]) for place in places)
        if moments.count < len(self.terms):
            rows = f"{moments.count} row{'s' * (moments.count != 1)}"
            problem = f"it has {len(self.terms)} terms, but only {rows} to fit them"
        elif not others:
            problem = f"the term {last} is 0 in every row that is used"
        elif others == ["'Intercept'"]:
            problem = f"the term {last} never varies, so it is collinear with the intercept"
        else:
            problem = f"the terms {', '.join(others)} and {last} are collinear"
        raise HMMError(f"the formula {self.text!r} cannot be fitted: {problem}. Leave one out.")

    @contextmanager
    def _explaining(self, variable: str | None = None) -> Iterator[None]:
        try:
            yield
        except (ValueError, msgspec.ValidationError) as error:
            reason = str(error).replace("Object contains unknown field", "there is no option")
            where = "" if variable is None else f" at {variable}"
            shown = f"the formula {self.text!r:.200} is refused{where}: {reason.rstrip('.')}"
            raise HMMError(shown if shown.endswith("?") else shown + ".") from None

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Formula):
            return NotImplemented
        return (self.text, self._coding) == (other.text, other._coding)

    def __hash__(self) -> int:
        return hash(self.text)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Formula({self.text!r}{f', {self._coding}' if self._coding else ''})"


@lru_cache(maxsize=256)
def _parsed(text: str) -> tuple[tuple[terms.Term, ...], dict[str, Expression], tuple[Offset, ...]]:
    """The terms, their variables by name, and the offsets."""
    kept, offsets = [], []
    variables: dict[str, Expression] = {}
    for term in terms.expand(text):
        parsed = [expressions.parse(each) for each in term]
        if found := [each for each in parsed if isinstance(each, Offset)]:
            if len(term) > 1:
                raise HMMError("an offset cannot be part of an interaction.")
            offsets += found
            continue
        names = [
            each.name if isinstance(each, Column) and source.startswith("Q(") else source
            for source, each in zip(term, parsed, strict=True)
        ]
        for name, each in zip(names, parsed, strict=True):
            if variables.setdefault(name, each) != each or name == "Intercept":
                raise HMMError(f"two terms would be called {name!r}. Rename the column.")
        kept.append(tuple(names))
    if not kept:
        raise HMMError('it has no terms. "~ 1" is an intercept alone.')
    return tuple(dict.fromkeys(kept)), variables, tuple(offsets)


def _is_bare(expression: Expression) -> bool:
    return all(isinstance(each, Column | Lag) for each in expressions.walk(expression))


def _crossed(choices: Sequence[Sequence[_Item]]) -> Iterator[tuple[_Item, ...]]:
    """Every way to choose one of each, with the first changing fastest, as in R."""
    return (each[::-1] for each in product(*reversed(choices)))


def _require_finite(matrix: Floats, names: Sequence[str]) -> None:
    if not (is_finite := np.isfinite(matrix)).all():
        row, place = np.argwhere(~is_finite)[0]
        complaint = f"is {matrix[row, place]}. It must be a finite number."
        raise StepError(f"the term {names[place]!r}", row, complaint)


def _among(values: Floats, used: Booleans) -> Floats:
    """The values of the rows used, with rows of zeros for the others."""
    if len(values) == len(used):
        return values
    whole = np.zeros((len(used), *values.shape[1:]), order="F")
    whole[used] = values
    return whole
