"""Gaussian regression, whose M step is least squares, and whose features may be correlated."""

from __future__ import annotations

from typing import Self

import numpy as np

from hmmx.arrays import Floats
from hmmx.emissions import normal_update
from hmmx.emissions.correlated import Normals
from hmmx.emissions.gaussian import Gaussian
from hmmx.emissions.regression.family import COEFFICIENTS, Regression, products
from hmmx.emissions.regression.response import any_seen
from hmmx.parameters.derivatives import BlockDerivatives, Derivatives
from hmmx.parameters.rules import Rules
from hmmx.sums import Statistics, by_blocks, total

_NOISE = 1e-13


class NormalRegression(Regression):
    """The residuals are Gaussian about 0, so `plain` scores them and updates their spread."""

    plain: Gaussian

    def _residuals(self, encoded: Floats) -> Floats:
        """K×D×T, and NaN where the response is."""
        residuals = self.predictors(encoded)
        return np.subtract(self.observed(encoded).T, residuals, out=residuals)

    def log_density(self, encoded: Floats) -> Floats:
        if not self.plain.is_correlated:
            return super().log_density(encoded)
        origin = np.zeros((1, self.n_features))

        def block(steps: slice) -> Floats:
            pairs = zip(self._residuals(encoded[steps]), self.plain.spreads, strict=True)
            return np.hstack([Normals(origin, each[None]).log_density(r.T) for r, each in pairs])

        return np.vstack(by_blocks(block, len(encoded), self._cells_a_step))

    def statistics(self, encoded: Floats, posteriors: Floats) -> Statistics:
        """Weighted sums of 1, the squared residuals, residuals × terms, and terms × terms."""
        if self.plain.is_correlated:
            parts = by_blocks(
                lambda steps: self._correlated_sums(encoded[steps], posteriors[steps]),
                len(encoded),
                self.n_states * self.n_features,
            )
            found: Statistics = total(parts)
            return found
        shape = (self.n_states, self.n_features)

        def sums(rows: Floats, y: Floats, weights: Floats) -> Statistics:
            terms = self.centre.subtracted(self.design(rows))
            residuals = (y - self.predictors(rows)).reshape(weights.shape)
            weighted = residuals * weights
            return {
                "count": weights.sum(axis=1).reshape(shape),
                "squares": np.vecdot(weighted, residuals).reshape(shape),
                "pulls": (weighted @ terms).reshape(*shape, -1),
                "products": products(terms, weights),
            }

        return self._summed(sums, encoded, posteriors)

    def _correlated_sums(self, rows: Floats, posteriors: Floats) -> Statistics:
        """The terms join the residuals as further features, which tell nothing of a gap."""
        width, size = self.n_features, self.n_features + len(self.terms)
        weights, matrix = posteriors * any_seen(self.observed(rows))[:, None], np.eye(size)[None]
        squares = np.empty((self.n_states, size, size))
        for state, residuals in enumerate(self._residuals(rows)):
            matrix[0, :width, :width] = self.plain.spreads[state]
            joined = np.hstack([residuals.T, self.centre.subtracted(self.design(rows))])
            found = Normals(np.zeros((1, size)), matrix).statistics(joined, weights[:, [state]])
            squares[state] = found["squares"][0]
        return {
            "count": weights.sum(axis=0)[:, None],
            "squares": squares[:, :width, :width],
            "pulls": squares[:, :width, width:],
            "products": squares[:, width:, width:],
        }

    def _by_coefficients(self, statistics: Statistics) -> Derivatives:
        pulls, sums = statistics["pulls"], statistics["products"]
        if not self.plain.is_correlated:
            variances = self.plain.diagonals.reshape(-1, 1)
            gradient = pulls.reshape(len(variances), -1) / variances
            return {COEFFICIENTS: BlockDerivatives(gradient, sums / variances[..., None])}
        precisions, size = np.linalg.inv(self.plain.spreads), pulls[0].size
        information = np.einsum("kde,kpq->kdpeq", precisions, sums).reshape(-1, size, size)
        return {COEFFICIENTS: BlockDerivatives((precisions @ pulls).reshape(-1, size), information)}

    def _about_zero(self, statistics: Statistics, squares: Floats) -> Statistics:
        """The statistics of `plain`, whose mean has nothing left to explain."""
        nothing = np.zeros((self.n_states, self.n_features))
        return {"count": statistics["count"], "total": nothing, "squares": squares}

    def derivatives(
        self, encoded: Floats, posteriors: Floats, with_information: bool
    ) -> Derivatives:
        sums, spread = self.statistics(encoded, posteriors), (self.plain.spread_name,)
        by_spread = normal_update.derivatives(self.plain, self._about_zero(sums, sums["squares"]))
        return self.uncentred(self._by_coefficients(sums)) | {spread: by_spread[spread]}

    def update(self, statistics: Statistics, rules: Rules) -> Self:
        """The objective is quadratic in the coefficients, so Newton's step lands on its peak."""
        updated, steps = self.newton_step(self._by_coefficients(statistics), rules)
        pulls, sums, before = statistics["pulls"], statistics["products"], statistics["squares"]
        steps = steps.reshape(pulls.shape)
        # After a leap, the new squares are a small difference, so they are kept on the wide side.
        if self.plain.is_correlated:
            squares = before - steps @ (pulls - steps @ sums).mT - pulls @ steps.mT
            margins = _NOISE * before * np.eye(self.n_features)
        else:
            moved = (sums @ steps.reshape(len(sums), -1, 1)).reshape(pulls.shape)
            squares, margins = before - np.vecdot(steps, 2 * pulls - moved), _NOISE * before
        squares = np.where((squares < margins) & (margins > 0), abs(squares) + margins, squares)
        spread = self.plain.update(self._about_zero(statistics, squares), rules)
        return self.unchecked(**updated, **{spread.spread_name: spread.spreads})

    def _settled(self, encoded: Floats, posteriors: Floats, rules: Rules) -> Self:
        return self.update(self.statistics(encoded, posteriors), rules.for_update())
