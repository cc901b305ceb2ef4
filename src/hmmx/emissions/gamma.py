"""Emissions that are positive amounts, such as step lengths or rainfall."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.emissions.independent import Independent
from hmmx.emissions.numeric import Extent, encode_numbers, least_spreads, refuse, standardise
from hmmx.emissions.rules import Bounds, Rules, ratio
from hmmx.emissions.special import deviance, digamma_gap, log_peak
from hmmx.emissions.sums import Statistics

_NEWTON_STEPS = 5


class Gamma(Independent):
    """A gamma density with mean shape × scale. All parameters are K or K×D.

    `zero_masses` is each state's probability of exactly 0; the density shares the rest.
    """

    family = "gamma"
    magnitudes = ("shapes", "scales")
    keeps_zeros = ("zero_masses",)

    def __init__(self, shapes: Any, scales: Any, zero_masses: Any = None) -> None:
        self.shapes = self.per_feature("shapes", shapes)
        self.scales = self.per_feature("scales", scales)
        self.require("shape", self.shapes, self.shapes > 0, "is not positive")
        self.require("scale", self.scales, self.scales > 0, "is not positive")
        masses = None if zero_masses is None else self.per_feature("zero_masses", zero_masses)
        if masses is not None:
            self.require(
                "zero mass", masses, (masses >= 0) & (masses <= 1), "is not between 0 and 1"
            )
        self.zero_masses = masses

    @property
    def _masses(self) -> Floats:
        return np.zeros(self.shapes.shape) if self.zero_masses is None else self.zero_masses

    def encode(self, values: Any) -> Floats:
        x = encode_numbers(values, self.n_features)
        refuse(x, x < 0, "is negative, and Gamma is for amounts from 0 up.")
        if self.zero_masses is None:
            refuse(x, x == 0, "has no gamma density. Give the family zero_masses.")
        return x

    def log_densities(self, x: Floats) -> Floats:
        shapes, masses = self.over_time(self.shapes), self.over_time(self._masses)
        amounts = np.where(x > 0, x, 1.0)
        with np.errstate(divide="ignore"):
            heights = log_peak(shapes) + np.log(shapes) + np.log1p(-masses)
            falls = deviance(shapes, amounts / self.over_time(self.scales)) + np.log(amounts)
            return np.where(x > 0, heights - falls, np.log(masses))

    def sample(self, states: Integers, rng: np.random.Generator) -> Floats:
        # A small shape can give an amount that underflows, and only the mass may give a zero.
        amounts = np.maximum(rng.gamma(self.shapes[states], self.scales[states]), 1e-300)
        return np.where(rng.random(amounts.shape) < self._masses[states], 0.0, amounts)

    def moments(self) -> tuple[Floats, Floats]:
        means = (1 - self._masses) * self.shapes * self.scales
        return means, means * self.scales * (1 + self._masses * self.shapes)

    def tails(self, encoded: Floats) -> Floats:
        from scipy.special import gammainc, gammaincc

        shapes, masses = self.table(self.shapes), self.table(self._masses)
        x = encoded[:, None] / self.table(self.scales)
        half = np.where(x == 0, masses / 2, 0)
        below = masses - half + (1 - masses) * gammainc(shapes, x)
        return np.stack([below, half + (1 - masses) * gammaincc(shapes, x)])

    def terms(self, x: Floats) -> dict[str, Floats]:
        # Relative to the present mean, so that a narrow state far from 0 keeps its digits.
        relative = np.where(x > 0, x / self.over_time(self.shapes * self.scales), 1.0)
        return {
            "zeros": 1.0 * (x == 0),
            "amounts": 1.0 * (x > 0),
            "total": relative * (x > 0),
            "deviance": deviance(1.0, relative),
        }

    def update(self, statistics: Statistics, rules: Rules) -> Self:
        zeros, amounts = statistics["zeros"], statistics["amounts"]
        growth = ratio(statistics["total"], amounts)
        means = growth * self.table(self.shapes * self.scales)
        gaps = ratio(statistics["deviance"], amounts) - deviance(1.0, growth)
        wanted = _shapes_for(gaps)
        if (is_frozen := rules.mask("scales")) is not None:
            mean_logs = np.log(means / self.table(self.scales)) - gaps
            wanted = np.where(is_frozen.reshape(wanted.shape), _inverse_digamma(mean_logs), wanted)
        shapes = rules.attempt("shapes", wanted, self.shapes)
        scales = rules.choose("scales", means / self.table(shapes), self.scales)
        if self.zero_masses is None:
            return self.unchecked(shapes=shapes, scales=scales)
        masses = rules.mean("zero_masses", zeros, zeros + amounts, self.zero_masses)
        return self.unchecked(shapes=shapes, scales=scales, zero_masses=masses)

    def bounds(self, sample: Floats) -> dict[str, Bounds]:
        # The log of an amount has variance 1 / shape. Its rounding error is about 1e-16.
        spreads = np.maximum(least_spreads(np.log(np.where(sample > 0, sample, np.nan))), 1e-12)
        return {"shapes": Bounds(high=np.maximum(spreads**-2, self.shapes))}

    @classmethod
    def blank(cls, survey: Extent, n_states: int) -> Self:
        """There is a mass at zero for each feature that has zeros."""
        scales = np.where(survey.middle > 0, survey.middle, 1)
        has_zeros = survey.low == 0
        masses = survey.for_each(n_states, 0.1 * has_zeros) if has_zeros.any() else None
        return cls(survey.for_each(n_states, 1), survey.for_each(n_states, scales), masses)

    def features(self, encoded: Floats) -> Floats:
        return standardise(np.cbrt(encoded))  # Cube roots of gamma amounts are nearly normal.


def _shapes_for(gaps: Floats) -> Floats:
    """The k for which log k − ψ(k) is the gap between the log of the mean and the mean log."""
    gaps = np.maximum(gaps, 1e-100)
    k: Floats = (3 - gaps + np.sqrt((gaps - 3) ** 2 + 24 * gaps)) / (12 * gaps)  # Within 2%.
    for _ in range(_NEWTON_STEPS - 2):
        reached, slopes = digamma_gap(k)
        k = 1 / (1 / k + (reached - gaps) / (k**2 * slopes))
    return k


def _inverse_digamma(y: Floats) -> Floats:
    from scipy.special import digamma, zeta

    k = np.where(y > -2.22, np.exp(y) + 0.5, -1 / (np.minimum(y, -2.22) + np.euler_gamma))
    for _ in range(_NEWTON_STEPS):
        k -= (digamma(k) - y) / zeta(2, k)
    return k
