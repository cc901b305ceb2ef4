"""A regression without values, to be fitted from nothing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from hmmx.data.formulas import Formula
from hmmx.emissions.base import Emissions, Spec
from hmmx.emissions.gaussian import Gaussian
from hmmx.emissions.independent import Independent
from hmmx.emissions.numeric import encode_numbers
from hmmx.emissions.regression.family import Regression
from hmmx.emissions.regression.generalised import GeneralisedRegression
from hmmx.emissions.regression.normal import NormalRegression
from hmmx.emissions.regression.response import Response, any_seen, observations, read_formula
from hmmx.errors import HMMError


def regression_of(kind: type[Emissions], /, **arguments: Any) -> Regression:
    """What `kind(formula=..., coefficients=..., ...)` builds."""
    family = _with_link(kind)
    return (NormalRegression if kind is Gaussian else GeneralisedRegression)(family, **arguments)


@dataclass(frozen=True)
class RegressionSpec(Spec[Any]):
    """What a family's `spec(formula=...)` returns."""

    formula: Formula = field(kw_only=True)
    response: Response = field(kw_only=True)

    @classmethod
    def of(cls, spec: Spec[Any], given: Any) -> Self:
        formula, response = read_formula(given)
        return cls(_with_link(spec.family), spec.options, formula=formula, response=response)

    @property
    def has_formula(self) -> bool:
        return True

    def with_response(self, columns: Any) -> Self:
        return replace(self, response=read_formula(self.formula, columns)[1])

    def in_column(self, name: str, observed: Sequence[str]) -> Self:
        return replace(self, response=self.response.in_column(name, tuple(observed), self.formula))

    def survey(self, values: Any) -> dict[str, Any]:
        table, columns = self.response.split(self.formula, values)
        y = encode_numbers(observations(table, columns))
        needed = any_seen(y) & self.response.lags_are_observed(self.formula, table, columns)
        return {
            "response": self.family.survey(y, self.options),
            "formula": self.formula.survey(table, needed),
            "columns": frozenset([columns]),
        }

    def blank(self, survey: dict[str, Any], n_states: int) -> Regression:
        """The family's own blank, with its mean as the intercept."""
        plain = self.family.by_mean().blank(survey["response"], n_states, **self.options)
        formula, arguments = self.formula.settled(survey["formula"]), plain.parameters()
        means = arguments.pop(plain.mean_parameter)
        coefficients = np.zeros((*means.shape, len(formula.terms)))
        if formula.has_intercept and plain.link is not None:
            coefficients[..., 0] = plain.link.predictor(means)
        response = None if self.response.column else min(survey["columns"])
        return regression_of(
            self.family, formula=formula, coefficients=coefficients, response=response, **arguments
        )


def _with_link(kind: type[Emissions]) -> type[Independent]:
    if issubclass(kind, Independent) and kind.by_mean().link is not None:
        return kind
    hint = {
        "Categorical": "For two outcomes use Bernoulli, and for earlier symbols give an order.",
        "Mixture": "Give the formula to its components.",
        "Columns": "Give the formula to the family of a column.",
    }
    raise HMMError(
        f"{kind.__name__} has no mean for a formula to move. {hint.get(kind.__name__, '')}".strip()
    )
