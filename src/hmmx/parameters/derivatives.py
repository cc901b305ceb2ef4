"""Derivatives of the log-likelihood on the free scale, and how to find them by differences.

The engine's posteriors are exact derivatives with respect to log densities. So the gradient for a
family is that of its log densities, weighted by the posteriors, and only the density itself is
ever differenced.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Floats

# A step should change a typical log density by about this. A longer one feels the third
# derivative, and a shorter one the rounding.
_CHANGE = 2e-4
_LEAST_CHANGE, _MOST_CHANGE = _CHANGE / 8, _CHANGE * 4
_MOST_TRIALS = 8
_LONGEST_STEP_WITHOUT_UNITS = 1e-3


@dataclass(frozen=True)
class BlockDerivatives:
    """Derivatives for B groups of P entries, where no group bears on another. They add.

    Attributes:
        gradient: B×P.
        information: B×P×P, or None if it was not wanted: minus the second derivatives, were the
            states known. It sets the length of steps, so a rough one costs only time.
    """

    gradient: Floats
    information: Floats | None

    @classmethod
    def apart(cls, gradient: Floats, information: Floats) -> BlockDerivatives:
        """For entries that are each a group of their own."""
        information = np.broadcast_to(information, gradient.shape)
        return cls(gradient.reshape(-1, 1), information.reshape(-1, 1, 1))

    @classmethod
    def of_pairs(
        cls, gradients: tuple[Floats, Floats], own: tuple[Floats, Floats], between: Floats
    ) -> BlockDerivatives:
        """For two parameters of one shape, given the information on each and between them."""
        information = np.reshape([own[0], between, between, own[1]], (2, 2, -1))
        return cls(np.reshape(gradients, (2, -1)).T, information.T)

    @classmethod
    def of_rows(cls, counts: Floats, probabilities: Floats) -> BlockDerivatives:
        """For Σ counts × log probabilities. On the scale of logs, the slopes are the counts."""
        return cls.apart(counts, counts.sum(axis=-1, keepdims=True) * probabilities)

    def __add__(self, other: BlockDerivatives) -> BlockDerivatives:
        if self.information is None or other.information is None:
            return BlockDerivatives(self.gradient + other.gradient, None)
        return BlockDerivatives(
            self.gradient + other.gradient, self.information + other.information
        )


Derivatives: TypeAlias = dict[tuple[str, ...], BlockDerivatives]
"""By the names of the parameters that, laid `side_by_side`, make up the groups."""


def side_by_side(arrays: Sequence[NDArray[Any]], n_groups: int) -> NDArray[Any]:
    """B×P: each array is cut into B equal parts, and a group has a part of each."""
    return np.hstack([each.reshape(n_groups, -1) for each in arrays])


def taken_apart(groups: Floats, like: Mapping[str, Floats]) -> dict[str, Floats]:
    """The arrays that were laid side by side."""
    arrays, first = {}, 0
    for name, values in like.items():
        stop = first + values.size // len(groups)
        arrays[name], first = groups[:, first:stop].reshape(values.shape), stop
    return arrays


def prefixed(prefix: str, derivatives: Derivatives) -> Derivatives:
    return {tuple(prefix + name for name in names): each for names, each in derivatives.items()}


def differences(
    log_densities: Callable[[Floats], Floats],
    weights: Floats,
    sizes: Floats,
    with_curvatures: bool,
) -> tuple[Floats, Floats | None]:
    """The slopes (P×B×T) and curvatures (P×P×B×T) of each step's log density.

    Args:
        log_densities: gives B×T values, when the free scale is shifted by B×P.
        weights: B×T. The steps are suited to the observations that have weight.
        sizes: B×P; a guess at the size of each entry if it has units, and NaN if it has none.
    """
    n_entries, counts = sizes.shape[1], weights.sum(axis=1)
    directions = np.eye(n_entries)

    def changes(shifts: Floats) -> tuple[Floats, Floats]:
        up, down = log_densities(shifts) - centre, log_densities(-shifts) - centre
        # An observation with no weight may be impossible, or so unlikely that its slope overflows.
        is_usable = np.isfinite(up + down) & (weights != 0)
        return np.where(is_usable, up, 0), np.where(is_usable, down, 0)

    with np.errstate(all="ignore"):
        centre = log_densities(np.zeros(sizes.shape))
        longest = np.where(np.isnan(sizes), _LONGEST_STEP_WITHOUT_UNITS, np.inf)
        steps = _CHANGE * np.where(sizes > 0, sizes, 1)
        slopes, bends = np.empty((2, n_entries, *centre.shape))
        for entry, direction in enumerate(directions):
            step = steps[:, entry]
            for trial in range(_MOST_TRIALS):
                up, down = changes(step[:, None] * direction)
                typical = np.sqrt(
                    np.vecdot(weights, np.fmin(up**2 + down**2, 1e200)) / (2 * counts)
                )
                is_short = (typical < _LEAST_CHANGE) & (step < longest[:, entry])
                is_unfit = is_short | (typical > _MOST_CHANGE)
                if trial == _MOST_TRIALS - 1 or not is_unfit.any():
                    break
                better = np.minimum(step * (_CHANGE / typical).clip(1e-4, 1e4), longest[:, entry])
                step[is_unfit] = better[is_unfit]
            slopes[entry], bends[entry] = (up - down) / (2 * step[:, None]), up + down
        if not with_curvatures:
            return slopes, None

        curvatures = np.empty((n_entries, *slopes.shape))
        for entry in range(n_entries):
            curvatures[entry, entry] = bends[entry] / steps[:, entry, None] ** 2
        for first, second in combinations(range(n_entries), 2):
            together = np.add(*changes(steps * (directions[first] + directions[second])))
            area = 2 * (steps[:, first] * steps[:, second])[:, None]
            mixed = (together - bends[first] - bends[second]) / area
            curvatures[first, second] = curvatures[second, first] = mixed
    return slopes, curvatures
