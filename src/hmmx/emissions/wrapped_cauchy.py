"""Angles with a sharper peak and heavier tails than `VonMises` has."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from hmmx.arrays import Booleans, Floats, Integers
from hmmx.emissions.angles import Angles, versine
from hmmx.emissions.expressions import Expression, Values
from hmmx.emissions.numeric import least_spreads
from hmmx.parameters.constraints import Angle, Bounds, UnitInterval, wrapped
from hmmx.parameters.rules import Rules, ratio
from hmmx.sums import Statistics


@dataclass(frozen=True)
class _BelowOne(UnitInterval):
    def violations(self, values: Floats) -> tuple[Booleans, str]:
        return (values < 0) | (values >= 1), "is not from 0 up to, and short of, 1"

    def is_structural(self, values: Floats) -> Booleans:
        return np.zeros(values.shape, bool)


def _squared_distance(versines: Floats, rho: Floats) -> Floats:
    """From an angle, as a point on the unit circle, to the state's mean of such points."""
    return (1.0 - rho) * (1.0 - rho) + 2.0 * rho * versines


def _log_density(values: Values, constants: Values) -> Floats:
    (x,), (mean, rho, height) = values, constants
    densities: Floats = height - np.log(_squared_distance(versine(x - mean), rho))
    return densities


def _terms(values: Values, constants: Values) -> Values:
    (x,), (mean, rho, _) = values, constants
    versines = versine(x - mean)
    weight = 1.0 / _squared_distance(versines, rho)
    return weight, weight * np.sin(x - mean), weight * versines


class WrappedCauchy(Angles):
    """Angles in radians about `means`. A concentration, below 1, is their mean cosine from it."""

    family = "wrapped_cauchy"
    constraints = {"means": Angle(), "concentrations": _BelowOne()}
    density = Expression(_log_density)
    summands = Expression(_terms, names=("weight", "sines", "versines"))

    def constants(self) -> Values:
        rho = self.over_time(self.concentrations)
        return self.over_time(self.means), rho, np.log((1 - rho) * (1 + rho) / (2 * math.pi))

    def sample(self, states: Integers, rng: np.random.Generator) -> Floats:
        rho = self.concentrations[states]
        tangents = (1 - rho) / (1 + rho) * rng.standard_cauchy(rho.shape)
        return wrapped(self.means[states] + 2 * np.arctan(tangents))

    def winding(self, angles: Floats) -> Floats:
        turns, rho = angles - self.means_by_step, self.table(self.concentrations)
        lead = np.arctan2(rho * np.sin(turns), 1 - rho + rho * versine(turns))
        reached: Floats = (turns + 2 * lead) / (2 * math.pi)
        return reached

    def update(self, statistics: Statistics, rules: Rules) -> Self:
        """Reweighting (Kent and Tyler, 1988). Newton's method sticks at a concentration of 0."""
        sine, spread = (ratio(statistics[n], statistics["weight"]) for n in ("sines", "versines"))
        means, spread = self.recentred(sine, spread, rules)
        spread = spread.clip(0, 1)
        wanted = (1 - spread) / (1 + np.sqrt(spread * (2 - spread)))
        concentrations = rules.attempt("concentrations", wanted, self.concentrations)
        return self.unchecked(means=means, concentrations=concentrations)

    def bounds(self, sample: Floats) -> dict[str, Bounds]:
        highest = 1 - np.maximum(least_spreads(sample), 1e-12)  # 1 − ρ is the peak's half width.
        return {"concentrations": Bounds(high=np.maximum(highest, self.concentrations))}
