"""Emissions that are angles."""

from __future__ import annotations

import math
from typing import Self

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.emissions.angles import Angles, versine
from hmmx.emissions.expressions import Expression, Values
from hmmx.emissions.numeric import least_spreads
from hmmx.parameters.constraints import Angle, Bounds, NonNegative, wrapped
from hmmx.parameters.rules import Rules, ratio
from hmmx.sums import Statistics

_NEWTON_STEPS = 4
_LARGE_CONCENTRATION = 1e4


def _log_density(values: Values, constants: Values) -> Floats:
    (x,), (mean, concentration, peak) = values, constants
    return peak - concentration * versine(x - mean)


def _terms(values: Values, constants: Values) -> Values:
    (x,), (mean, _, _) = values, constants
    return np.sin(x - mean), versine(x - mean)


class VonMises(Angles):
    """Angles in radians about `means`. A concentration of 0 is uniform. Both are K or K×D."""

    family = "von_mises"
    constraints = {"means": Angle(), "concentrations": NonNegative(keeps_zeros=False)}
    density = Expression(_log_density)
    summands = Expression(_terms, names=("sines", "versines"))

    def constants(self) -> Values:
        from scipy.special import i0e

        concentrations = self.over_time(self.concentrations)
        peaks = -np.log(2 * math.pi * i0e(concentrations))
        return self.over_time(self.means), concentrations, peaks

    def sample(self, states: Integers, rng: np.random.Generator) -> Floats:
        return rng.vonmises(wrapped(self.means)[states], self.concentrations[states])

    def winding(self, angles: Floats) -> Floats:
        from scipy import stats

        concentrations = np.maximum(self.table(self.concentrations), 1e-300)
        reached: Floats = stats.vonmises(concentrations, self.means_by_step).cdf(angles)
        return reached

    def update(self, statistics: Statistics, rules: Rules) -> Self:
        sine, spread = (ratio(statistics[n], statistics["count"]) for n in ("sines", "versines"))
        means, spread = self.recentred(sine, spread, rules)
        count = statistics["count"]
        wanted = _concentrations_for(ratio(*rules.pooled("concentrations", spread * count, count)))
        concentrations = rules.attempt("concentrations", wanted, self.concentrations)
        return self.unchecked(means=means, concentrations=concentrations)

    def bounds(self, sample: Floats) -> dict[str, Bounds]:
        highest = np.maximum(least_spreads(sample), 1e-12) ** -2
        return {"concentrations": Bounds(high=np.maximum(highest, self.concentrations))}


def _concentrations_for(spreads: Floats) -> Floats:
    """The κ at which the expected versine, 1 − I₁(κ) / I₀(κ), equals the spread."""
    from scipy.special import i0e, i1e

    spreads = np.maximum(spreads, 1e-300)
    asymptotes = 0.5 / spreads + 0.25
    lengths = np.clip(1 - spreads, 1e-12, 1 - 0.4 / _LARGE_CONCENTRATION)
    kappa = lengths * (2 - lengths**2) / (1 - lengths**2)
    for _ in range(_NEWTON_STEPS):
        reached = i1e(kappa) / i0e(kappa)
        kappa -= (reached - lengths) / (1 - reached / kappa - reached**2)
    return np.where(asymptotes < _LARGE_CONCENTRATION, kappa, asymptotes)
