"""Terms taken about a centre, so that a raw timestamp costs the sums of a fit no digits.

Moving the terms changes only what the intercept means. So a fit may find its step about the centre,
and then give the intercept back its usual meaning.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hmmx.arrays import Floats
from hmmx.parameters.coefficients import NAME, tied_entries
from hmmx.parameters.derivatives import BlockDerivatives
from hmmx.parameters.rules import Rules


class Centre(NamedTuple):
    """A value for each term. It is 0 for the intercept, and for all if there is no intercept."""

    values: Floats

    def subtracted(self, terms: Floats) -> Floats:
        """T×P terms about the centre. Time lies along memory, which is where NumPy is quick."""
        centred: Floats = np.subtract(terms.T, self.values[:, None], order="C").T
        return centred

    def undone(self, blocks: BlockDerivatives) -> BlockDerivatives:
        """Derivatives by the coefficients, from those by the coefficients about the centre."""
        size = len(self.values)
        change = np.eye(size) + np.outer(self.values, np.arange(size) == 0)
        if (n_rows := blocks.gradient.shape[1] // size) > 1:
            change = np.kron(np.eye(n_rows), change)
        information = None if blocks.information is None else change @ blocks.information @ change.T
        return BlockDerivatives(blocks.gradient @ change.T, information)

    def seen_from(self, steps: Floats) -> Floats:
        """A change in the coefficients, as it is about the centre."""
        moved = steps.copy()
        moved[..., 0] += steps @ self.values
        return moved


def is_intercept_free(rules: Rules, coefficients: Floats) -> bool:
    """Whether no rule speaks of it, as one would of the intercept about 0."""
    mask, prior = rules.mask(NAME), rules.pseudo_data(NAME)
    is_frozen = mask is not None and mask[..., 0].any()
    is_shrunk = prior is not None and prior.count[..., 0].any()
    return not (is_frozen or is_shrunk or tied_entries(rules, coefficients)[..., 0].any())
