"""The common part of families for angles in radians."""

from __future__ import annotations

import math
from abc import abstractmethod
from typing import Any, Self

import numpy as np

from hmmx.arrays import Floats
from hmmx.emissions.expressions import Expressed
from hmmx.emissions.links import IDENTITY
from hmmx.emissions.numeric import Extent
from hmmx.errors import HMMError
from hmmx.parameters.constraints import wrapped
from hmmx.parameters.rules import Rules

_ON_THE_CUT = 1e-12
_WIDEST_RADIANS = 8 * math.pi
_BLANK_CONCENTRATION = 0.5


class Angles(Expressed):
    """Angles about `means`. A concentration of 0 is uniform. Both are K or K×D."""

    link = IDENTITY

    def __init__(self, means: Any, concentrations: Any) -> None:
        self.means = self.per_feature("means", means)
        self.concentrations = self.per_feature("concentrations", concentrations)

    @abstractmethod
    def winding(self, angles: Floats) -> Floats:
        """T×K×D from T×1×D: a distribution function that keeps rising, by 1 for each turn."""

    @property
    def means_by_step(self) -> Floats:
        """1×K×D, or T×K×D under a formula."""
        return np.moveaxis(self.over_time(self.means), -1, 0)

    def tails(self, encoded: Floats) -> Floats:
        """With the circle cut at ±π. An angle on the cut is at both ends, so it gets NaN."""
        angles = wrapped(encoded)
        angles = np.where(abs(angles) < math.pi - _ON_THE_CUT, angles, np.nan)
        below = self.winding(angles[:, None]) - self.winding(np.full((1, 1, 1), -math.pi))
        tails: Floats = np.stack([below, 1 - below]).clip(0, 1)
        return tails

    def recentred(self, sine: Floats, spread: Floats, rules: Rules) -> tuple[Floats, Floats]:
        """From the mean sine and versine about the means: new means, and the versine about them."""
        centres = self.table(self.means)
        means = rules.choose("means", wrapped(centres + np.arctan2(sine, 1 - spread)), self.means)
        turns = self.table(means) - centres
        return means, versine(turns) + spread * np.cos(turns) - sine * np.sin(turns)

    @classmethod
    def blank(cls, survey: Extent, n_states: int) -> Self:
        if (widest := survey.width.max()) > _WIDEST_RADIANS:
            raise HMMError(
                f"the angles span {widest:.4g}, which looks like degrees. "
                "Give radians, within a few turns: numpy.radians converts."
            )
        return cls(survey.for_each(n_states, 0), survey.for_each(n_states, _BLANK_CONCENTRATION))

    def features(self, encoded: Floats) -> Floats:
        points: Floats = np.hstack([np.cos(encoded), np.sin(encoded)])
        return np.nan_to_num(points)


def versine(angles: Floats) -> Floats:
    """1 − cos, without its cancellation near 0."""
    half_sines: Floats = np.sin(0.5 * angles)
    return 2.0 * half_sines * half_sines
