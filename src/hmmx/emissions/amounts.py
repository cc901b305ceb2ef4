"""The common part of families for positive amounts, which may also have a mass at exactly 0."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.emissions.expressions import Expressed, Values
from hmmx.emissions.numeric import Extent, Range, least_spreads
from hmmx.parameters.constraints import Constraint, UnitInterval
from hmmx.parameters.derivatives import BlockDerivatives, Derivatives
from hmmx.parameters.rules import Rules
from hmmx.sums import Statistics

_MASSES = UnitInterval()
_BLANK_MASS = 0.1


def with_log(x: Floats, _: Values) -> Values:
    """Each amount and its log. An amount of 0 has the mass instead, so its log does not matter."""
    return x, np.log(np.where(x > 0, x, 1.0))


def zeros_and_amounts(x: Floats) -> tuple[Floats, Floats]:
    """The terms that count them."""
    return np.where(x > 0, 0.0, 1.0), np.where(x > 0, 1.0, 0.0)


class Amounts(Expressed):
    """A family describes the amounts above 0. They share what `zero_masses` leaves.

    Attributes:
        zero_masses: each state's probability of exactly 0, or None if 0 cannot be observed.
    """

    zero_masses: Floats | None

    @abstractmethod
    def sample_above_zero(self, states: Integers, rng: np.random.Generator) -> Floats: ...

    @abstractmethod
    def moments_above_zero(self) -> tuple[Floats, Floats]: ...

    def read_zero_masses(self, given: Any) -> None:
        self.zero_masses = None if given is None else self.per_feature("zero_masses", given)

    def constraint(self, name: str) -> Constraint:
        return _MASSES if name == "zero_masses" else super().constraint(name)

    @property
    def support_ranges(self) -> Sequence[Range]:
        return _ranges(type(self).__name__, self.family)[: 2 if self.zero_masses is None else 1]

    def log_shares(self) -> tuple[Floats, Floats]:
        """As constants: the log probabilities of a zero, and of an amount above it."""
        masses = np.zeros(()) if self.zero_masses is None else self.over_time(self.zero_masses)
        return np.log(masses), np.log1p(-masses)

    def sample(self, states: Integers, rng: np.random.Generator) -> Floats:
        # An amount can underflow, and only the mass may give a zero.
        amounts = np.maximum(self.sample_above_zero(states, rng), 1e-300)
        masses = 0 if self.zero_masses is None else self.zero_masses[states]
        return np.where(rng.random(amounts.shape) < masses, 0.0, amounts)

    def moments(self) -> tuple[Floats, Floats]:
        means, variances = self.moments_above_zero()
        if (masses := self.zero_masses) is None:
            return means, variances
        return (1 - masses) * means, (1 - masses) * (variances + masses * means**2)

    def reported(self) -> dict[str, Floats]:
        """Those of the amounts above 0."""
        means, variances = self.moments_above_zero()
        return {"means": means, "standard_deviations": np.sqrt(variances)}

    def tails(self, encoded: Floats) -> Floats:
        """`distribution` is that of the amounts above 0."""
        below, above = super().tails(encoded)
        masses = 0.0 if self.zero_masses is None else self.table(self.zero_masses)
        x = encoded[:, None]
        below_zero = masses * (np.sign(x) + 1) / 2
        return np.stack(
            [below_zero + (1 - masses) * below, masses - below_zero + (1 - masses) * above]
        )

    def mass_derivatives(self, statistics: Statistics) -> Derivatives:
        """For sums that count the "zeros" and the "amounts"."""
        if self.zero_masses is None:
            return {}
        zeros, amounts = statistics["zeros"], statistics["amounts"]
        masses = self.table(self.zero_masses)
        slopes, variances = zeros * (1 - masses) - amounts * masses, masses * (1 - masses)
        return {("zero_masses",): BlockDerivatives.apart(slopes, (zeros + amounts) * variances)}

    def updated_masses(self, statistics: Statistics, rules: Rules) -> dict[str, Floats]:
        """For a closed-form update whose terms count the "zeros" and the "amounts"."""
        if self.zero_masses is None:
            return {}
        zeros, amounts = statistics["zeros"], statistics["amounts"]
        return {"zero_masses": rules.mean("zero_masses", zeros, zeros + amounts, self.zero_masses)}

    @staticmethod
    def least_log_spreads(sample: Floats) -> Floats:
        """The floor on the standard deviation of log amounts, which round at about 1e-16."""
        return np.maximum(least_spreads(np.log(np.where(sample > 0, sample, np.nan))), 1e-12)

    @staticmethod
    def blank_scales_and_masses(survey: Extent, n_states: int) -> tuple[Floats, Floats | None]:
        """There is a mass at zero for each feature that has zeros."""
        scales = survey.for_each(n_states, np.where(survey.middle > 0, survey.middle, 1))
        has_zeros = survey.low == 0
        return scales, survey.for_each(
            n_states, _BLANK_MASS * has_zeros
        ) if has_zeros.any() else None


@cache
def _ranges(name: str, family: str) -> tuple[Range, Range]:
    """From 0 up; and above 0."""
    without_mass = f"has no {family.replace('_', '-')} density. Give it zero_masses."
    from_zero = Range(0, math.inf, f"is negative, and {name} is for amounts from 0 up.")
    return from_zero, Range(math.ulp(0), math.inf, without_mass)
