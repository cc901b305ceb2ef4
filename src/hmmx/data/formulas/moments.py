"""The means and covariances of a design's columns, which show their units and any collinearity."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hmmx.arrays import Floats

_CONSTANT = 1e-13  # A column that varies by less than this share of its size varies by rounding.
_UNEXPLAINED = 1e-11  # The share of a column's variance that must be its own.


@dataclass(frozen=True)
class TermMoments:
    """Sums over rows, taken about the means so that a raw year keeps its digits. They add."""

    count: int
    means: Floats
    products: Floats

    @classmethod
    def of(cls, matrix: Floats) -> TermMoments:
        columns = np.ascontiguousarray(matrix.T)  # NumPy sums accurately only along rows.
        means = columns.sum(axis=1) / max(len(matrix), 1)
        centred = columns - means[:, None]
        return cls(len(matrix), means, centred @ centred.T)

    def __add__(self, other: TermMoments) -> TermMoments:
        count, gap = self.count + other.count, other.means - self.means
        share = other.count / max(count, 1)
        products = self.products + other.products + self.count * share * np.outer(gap, gap)
        return TermMoments(count, self.means + share * gap, products)

    @property
    def covariance(self) -> Floats:
        return self.products / max(self.count, 1)

    def _root(self) -> Floats:
        """A short matrix whose columns have the same mean products as the design's."""
        deviations = np.sqrt(self.covariance.diagonal())
        deviations = np.where(deviations > _CONSTANT * abs(self.means), deviations, 0)
        units = np.divide(1, deviations, out=np.zeros(len(deviations)), where=deviations > 0)
        variances, directions = np.linalg.eigh(self.covariance * np.outer(units, units))
        kept = np.sqrt(np.where(variances > _UNEXPLAINED, variances, 0))
        return np.vstack([self.means, kept[:, None] * directions.T * deviations])

    def collinear(self) -> list[int]:
        """The first column that is a weighted sum of earlier ones, after those; or no columns."""
        root = self._root()
        sizes = np.linalg.norm(root, axis=0)
        triangle = np.linalg.qr(root / np.where(sizes > 0, sizes, 1)).R
        # What is left of a column is weighed against its spread, and rounding against its size.
        spreads = np.linalg.norm(root[1:], axis=0) / np.where(sizes > 0, sizes, 1)
        is_explained = abs(triangle.diagonal()) <= np.sqrt(_UNEXPLAINED) * spreads + _CONSTANT
        if not is_explained.any():
            return []
        last = int(is_explained.argmax())
        weights = abs(np.linalg.solve(triangle[:last, :last], triangle[:last, last]))
        return [*np.flatnonzero(weights > 1e-6 * weights.max(initial=0)).tolist(), last]

    def whitening(self) -> Floats:
        """An upper triangular W under which `matrix @ W` has columns orthonormal on average."""
        triangle = np.linalg.qr(self._root()).R
        return np.linalg.inv(triangle * np.sign(triangle.diagonal())[:, None])
