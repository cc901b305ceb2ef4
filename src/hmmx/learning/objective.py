"""What a fit maximises, and over which parameters."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from hmmx.model import HMM
from hmmx.parameters.constraints import Bounds
from hmmx.parameters.rules import Rules
from hmmx.parameters.space import ParameterSpace


class Objective:
    """The log-likelihood plus the log of any priors, over a parameter space.

    Attributes:
        structure: the model whose zeros and frozen values every model of the fit shares.
    """

    def __init__(
        self, space: ParameterSpace[HMM], prior: Mapping[str, Any], bounds: Mapping[str, Bounds]
    ) -> None:
        self.space, self.structure = space, space.origin
        self.rules = Rules.of(space.fixed, prior, bounds, space.ties.by_parameter)
        self.learns_emissions = any(
            path not in space.fixed or not space.fixed[path].all()
            for path in self.structure.emissions.arrays()
        )

    def value(self, model: HMM, log_likelihood: float) -> float:
        return log_likelihood + self.log_prior(model)

    def log_prior(self, model: HMM) -> float:
        return model.log_prior(self.rules) if self.rules.prior else 0.0

    def constrained(self, model: HMM) -> HMM:
        return self.space.constrained(model)

    def is_within_bounds(self, model: HMM) -> bool:
        """Whether no spread is under its floor."""
        arrays, declared = model.arrays(), self.space.declared
        return all(
            declared[path].constraint.is_within(arrays[path], bounds)
            for path, bounds in self.rules.bounds.items()
        )
