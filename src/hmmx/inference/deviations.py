"""Carrying an autoregression on from its last deviations from the means.

Those deviations depend on the last states, and so do the states to come. So a simulation draws the
last states too, and a forecast keeps the moments of the deviations for each state apart.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.emissions import Autoregressive


def forecast_moments(
    family: Autoregressive,
    last_values: Floats,
    firsts: Floats,
    carried: Callable[[Floats, int], Floats],
    n_steps: int,
) -> Floats:
    """2 × N × steps: the mean and the variance of each observation to come.

    Args:
        last_values: N×p, the latest first; NaN for a sequence that has not begun.
        firsts: N × histories, at the first step to come. They may be longer than the family's own.
        carried: passes sums that are shared out among the states through the move into a step.
    """
    (count, order), n_states = last_values.shape, family.n_states
    # Each vector is a 1 and then the last deviations, so its products hold the lower moments too.
    vectors = np.ones((count, len(family.histories), 1 + order))
    vectors[..., 1:] = np.nan_to_num(last_values[:, None] - family.means[family.histories[:, 1:]])
    weights = firsts.reshape(*vectors.shape[:2], firsts.shape[1] // vectors.shape[1]).sum(axis=2)
    shape = count, n_states, n_states**order, 1 + order
    products = (vectors * weights[..., None]).reshape(shape).mT @ vectors.reshape(shape)

    onward = np.eye(1 + order, k=-1)
    onward[0, 0], onward[1] = 1, np.append(0, family.ar)
    moments = np.empty((2, count, n_steps))
    for step in range(n_steps if count else 0):
        products = onward @ carried(products, step) @ onward.T
        chances, sums = products[..., 0, 0], products[..., 0, 1]
        products[..., 1, 1] += chances * family.variances
        means = (chances * family.means + sums).sum(axis=1)
        gaps = family.means - means[:, None]
        variances = (products[..., 1, 1] + gaps * (2 * sums + gaps * chances)).sum(axis=1)
        moments[:, :, step] = means, variances
    return moments


class Deviations:
    """Draws an autoregression's steps in order. Each sequence's follow its last p deviations."""

    def __init__(
        self,
        family: Autoregressive,
        last_values: Floats,
        last_states: Integers,
        lengths: Integers,
        rng: np.random.Generator,
    ) -> None:
        self._family, self._rng, order = family, rng, len(family.ar)
        self._series = np.zeros(lengths.sum() + last_values.size)
        firsts = np.cumulative_sum(lengths + order, include_initial=True)[:-1] + order
        deviations = np.nan_to_num(last_values - family.means[last_states[:, :order]])
        self._series[firsts[:, None] - 1 - np.arange(order)] = deviations

    def draw(self, steps: Integers, owners: Integers, states: Integers) -> Floats:
        places = steps + len(self._family.ar) * (owners + 1)
        return self._family.drawn_at(places, states, self._series, self._rng)
