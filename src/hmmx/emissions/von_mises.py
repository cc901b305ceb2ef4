"""Emissions that are angles."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.emissions.independent import Independent
from hmmx.emissions.numeric import Extent, least_spreads
from hmmx.emissions.rules import Bounds, Rules, ratio
from hmmx.emissions.sums import Statistics
from hmmx.errors import HMMError

_NEWTON_STEPS = 4
_LARGE_CONCENTRATION = 1e4
_ON_THE_CUT = 1e-12
_WIDEST_RADIANS = 8 * math.pi


class VonMises(Independent):
    """Angles in radians about `means`. A concentration of 0 is uniform. Both are K or K×D."""

    family = "von_mises"
    magnitudes = ("concentrations",)

    def __init__(self, means: Any, concentrations: Any) -> None:
        self.means = self.per_feature("means", means)
        self.concentrations = self.per_feature("concentrations", concentrations)
        self.require("concentration", self.concentrations, self.concentrations >= 0, "is negative")

    def log_densities(self, x: Floats) -> Floats:
        from scipy.special import i0e

        concentrations = self.over_time(self.concentrations)
        falls = concentrations * _versine(x - self.over_time(self.means))
        densities: Floats = -np.log(2 * math.pi * i0e(concentrations)) - falls
        return densities

    def sample(self, states: Integers, rng: np.random.Generator) -> Floats:
        return rng.vonmises(_wrapped(self.means)[states], self.concentrations[states])

    def tails(self, encoded: Floats) -> Floats:
        """With the circle cut at ±π. An angle on the cut is at both ends, so it gets NaN."""
        from scipy import stats

        # SciPy's distribution function keeps rising, by 1 for each turn.
        concentrations = np.maximum(self.table(self.concentrations), 1e-300)
        cdf = stats.vonmises(concentrations, self.table(self.means)).cdf
        angles = _wrapped(encoded)
        reached = cdf(np.where(abs(angles) < math.pi - _ON_THE_CUT, angles, np.nan)[:, None])
        tails: Floats = np.stack([reached - cdf(-math.pi), cdf(math.pi) - reached]).clip(0, 1)
        return tails

    def terms(self, x: Floats) -> dict[str, Floats]:
        turns = x - self.over_time(self.means)
        return {"sines": np.sin(turns), "versines": _versine(turns)}

    def update(self, statistics: Statistics, rules: Rules) -> Self:
        sine, versine = (ratio(statistics[n], statistics["count"]) for n in ("sines", "versines"))
        centres = self.table(self.means)
        means = rules.choose("means", _wrapped(centres + np.arctan2(sine, 1 - versine)), self.means)
        turns = self.table(means) - centres
        spreads = _versine(turns) + versine * np.cos(turns) - sine * np.sin(turns)
        wanted = _concentrations_for(spreads)
        concentrations = rules.attempt("concentrations", wanted, self.concentrations)
        return self.unchecked(means=means, concentrations=concentrations)

    def bounds(self, sample: Floats) -> dict[str, Bounds]:
        highest = np.maximum(least_spreads(sample), 1e-12) ** -2
        return {"concentrations": Bounds(high=np.maximum(highest, self.concentrations))}

    @classmethod
    def blank(cls, survey: Extent, n_states: int) -> Self:
        if (widest := survey.width.max()) > _WIDEST_RADIANS:
            raise HMMError(
                f"the angles span {widest:.4g}, which looks like degrees. "
                "Give radians, within a few turns: numpy.radians converts."
            )
        return cls(survey.for_each(n_states, 0), survey.for_each(n_states, 1))

    def features(self, encoded: Floats) -> Floats:
        points: Floats = np.hstack([np.cos(encoded), np.sin(encoded)])
        return np.nan_to_num(points)


def _versine(angles: Floats) -> Floats:
    """1 − cos, without its cancellation near 0."""
    versines: Floats = 2 * np.sin(angles / 2) ** 2
    return versines


def _wrapped(angles: Floats) -> Floats:
    turns: Floats = np.round(angles / (2 * math.pi))
    return angles - 2 * math.pi * turns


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
