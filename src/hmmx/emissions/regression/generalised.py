"""The fit of any family with a link: one step of Newton's method at each update."""

from __future__ import annotations

from typing import Self

import numpy as np

from hmmx.arrays import Booleans, Floats
from hmmx.emissions.links import IDENTITY
from hmmx.emissions.regression.family import COEFFICIENTS, Regression, products
from hmmx.parameters import coefficients as shared
from hmmx.parameters.derivatives import BlockDerivatives, Derivatives
from hmmx.parameters.rules import Rules, ratio
from hmmx.sums import Statistics

_LONGEST_STEP = 3.0  # Of a typical predictor that has no units, in one update.
_FEWEST_STEPS = 0.5


class GeneralisedRegression(Regression):
    """The coefficients take one step and the other parameters another, as they hardly interact."""

    def derivatives(
        self, encoded: Floats, posteriors: Floats, with_information: bool
    ) -> Derivatives:
        return self.uncentred(self._about_the_centre(encoded, posteriors, with_information))

    def _about_the_centre(
        self, encoded: Floats, posteriors: Floats, with_information: bool
    ) -> Derivatives:
        """The derivatives by each step's predictor pass to the coefficients by the chain rule."""

        def sums(rows: Floats, y: Floats, weights: Floats) -> Derivatives:
            predictors, terms = self.predictors(rows), self.centre.subtracted(self.design(rows))
            slopes, information = self._by_predictors(predictors, y, weights)
            found: Derivatives = {
                COEFFICIENTS: BlockDerivatives(
                    _weighted(slopes, weights) @ terms,
                    products(terms, _weighted(information, weights)) if with_information else None,
                )
            }
            if not self._others:
                return found
            return found | self.differenced(
                lambda moved: moved._over_time.log_densities_at(predictors, y).reshape(
                    weights.shape
                ),
                weights,
                with_information,
                self._others,
            )

        return self._summed(sums, encoded, posteriors)

    def statistics(self, encoded: Floats, posteriors: Floats) -> Statistics:
        def sums(rows: Floats, _: Floats, weights: Floats) -> Statistics:
            terms = self.centre.subtracted(self.design(rows))
            return {"count": weights.sum(axis=1), "products": products(terms, weights)}

        spread = self._summed(sums, encoded, posteriors)
        return spread | {"derivatives": self._about_the_centre(encoded, posteriors, True)}

    def update(self, statistics: Statistics, rules: Rules) -> Self:
        updated, steps = self.newton_step(statistics["derivatives"], rules)
        if not self._has_units:  # Newton's method overshoots where a mean is far too small.
            steps = steps.reshape(-1, len(self.terms))
            squares = np.einsum("bp,bpq,bq->b", steps, statistics["products"], steps)
            excess = np.sqrt(np.fmax(ratio(squares, statistics["count"]) / _LONGEST_STEP**2, 1))
            excess = excess.max() if rules.is_tied("coefficients") else excess[:, None]
            change = (updated["coefficients"] - self.coefficients).reshape(steps.shape) / excess
            updated["coefficients"] = self.coefficients + change.reshape(self.coefficients.shape)
        return self.unchecked(**updated)

    def runaway(self, statistics: Statistics, rules: Rules) -> Booleans:
        found = super().runaway(statistics, rules).reshape(-1, len(self.terms))
        derivatives = self.with_prior(self.uncentred(statistics["derivatives"]), rules)
        information = derivatives[COEFFICIENTS].information
        sums = self.centre.undone(
            BlockDerivatives(np.zeros(found.shape), statistics["products"])
        ).information
        assert information is not None
        assert sums is not None
        is_held = shared.tied_entries(rules, self.coefficients)
        if (mask := rules.mask("coefficients")) is not None:
            is_held |= mask
        # Only a mean with an end to its range, at 0 or 1, can draw a predictor out for ever.
        is_used = (statistics["count"] > _FEWEST_STEPS) & (self.plain.link is not IDENTITY)
        for row in np.flatnonzero(is_used):
            count, moving = statistics["count"][row], ~is_held.reshape(found.shape)[row]
            squares = sums[row] / count
            found[row] = shared.unbounded(information[[row]], squares, count, moving)
        return found.reshape(self.coefficients.shape)

    def _settled(self, encoded: Floats, posteriors: Floats, rules: Rules) -> Self:
        return self._climbed(encoded, posteriors, rules)


def _weighted(values: Floats, weights: Floats) -> Floats:
    """A step that a state cannot explain may have no finite slope, but it has no weight either."""
    has_weight: Booleans = weights > 0
    return np.where(has_weight, values.reshape(weights.shape), 0) * weights
