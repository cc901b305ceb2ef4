"""Autoregressions that are linear in their own past, which can be run without their formula.

A Gaussian or t series of this kind is a known sum of earlier values plus noise. So a long sample
is one compiled loop, and the mean and variance of a forecast follow from an exact recursion.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.emissions import Regression
from hmmx.emissions.base import Reader
from hmmx.emissions.variables import Variable
from hmmx.engine.simd.compiler import kernel

_TRIAL_SIZES = (0.37, -2.9, 1e4, -1e4, 1e12, -1e12)  # Any bend or kink shows at one of these.
_ROUNDING = 1e-9


class Linear(NamedTuple):
    """For n rows: mean = constants + slopes · (the response 1 row back, then 2 rows back, …).

    Attributes:
        constants: n×D.
        slopes: n × D × (lags · D).
    """

    constants: Floats
    slopes: Floats

    @classmethod
    def of(
        cls, variable: Variable, observed: list[str], read: Reader, states: Integers
    ) -> Linear | None:
        """For these states at some rows. None unless the variable is linear in its own past."""
        family, columns = variable
        others = [name for name in observed if name not in columns]
        if not isinstance(family, Regression) or not family.plain.is_shifted_by_its_mean:
            return None
        if variable.lags_of(others) or len(columns) != family.n_features:
            return None
        pasts = [(name, lag) for lag in range(1, family.lookback + 1) for name in columns]

        def terms_at(values: Floats) -> Floats:
            """The terms, and then the offset, were the past to have these values."""
            given = dict(zip(pasts, values, strict=True))
            rows = family.rows_at(
                lambda *key: np.full(len(states), given[key]) if key in given else read(*key),
                len(states),
            )
            return rows[:, family.n_features : -1]

        try:
            origin = terms_at(np.zeros(len(pasts)))
            units = np.stack([terms_at(unit) - origin for unit in np.eye(len(pasts))], axis=2)
            for size in _TRIAL_SIZES:
                values = size * np.cos(np.arange(len(pasts)))
                margins = _ROUNDING * (abs(origin) + abs(units) @ abs(values))
                if not (abs(terms_at(values) - origin - units @ values) <= margins).all():
                    return None
        except ValueError:  # The past is a factor, which has no such level.
            return None
        table = family.coefficients.reshape(family.n_states, family.n_features, -1)
        weights = np.concatenate([table, np.ones((*table.shape[:2], 1))], axis=2)[states]
        return cls((weights @ origin[..., None])[..., 0], weights @ units)

    def run(self, noise: Floats, rows: Integers, series: Floats) -> None:
        """Fill these ascending rows of a T×D series, each from the rows before it."""
        width = series.shape[1]
        shocks = np.ascontiguousarray(self.constants + noise.reshape(-1, width))
        _run(shocks, np.ascontiguousarray(self.slopes), rows.astype(np.int64), series)

    def advanced(self, products: Floats, centres: Floats, variances: Floats) -> Floats:
        """E[z zᵀ] one step on, for z = (1, the latest values less `centres`), in each of n rows."""
        n_rows, width, size = self.slopes.shape
        step = np.zeros((n_rows, size + 1, size + 1))
        step[:, 0, 0] = 1
        at_centres = self.slopes @ np.tile(centres, size // width)[..., None]
        step[:, 1 : 1 + width, 0] = self.constants + at_centres[..., 0] - centres
        step[:, 1 : 1 + width, 1:] = self.slopes
        step[:, 1 + width :, 1 : 1 + size - width] = np.eye(size - width)
        moved: Floats = step @ products @ step.mT
        moved[:, 1 : 1 + width, 1 : 1 + width] += products[:, :1, :1] * variances
        return moved


@kernel
def _run(shocks: Floats, slopes: Floats, rows: Integers, series: Floats) -> None:
    width = series.shape[1]
    for n in range(len(rows)):
        for feature in range(width):
            value = shocks[n, feature]
            for past in range(slopes.shape[2]):
                earlier = series[rows[n] - 1 - past // width, past % width]
                value += slopes[n, feature, past] * earlier
            series[rows[n], feature] = value
