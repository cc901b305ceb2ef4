"""The M step of `Gaussian`, in two halves so that states or components can pool in between.

The prior is normal-inverse-Wishart: imaginary observations at the prior mean, which have the
state's own covariance, and imaginary squared deviations.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from hmmx.arrays import Floats
from hmmx.emissions import correlated
from hmmx.emissions.rules import NEGLIGIBLE, Rules, ratio
from hmmx.emissions.sums import Statistics

if TYPE_CHECKING:
    from hmmx.emissions.gaussian import Gaussian

_NOISE = 1e-13


def recentre(old: Gaussian, statistics: Statistics, rules: Rules) -> tuple[Floats, Floats, Floats]:
    """The new means, the sums of squares about them, and the counts to divide those by."""
    counts, totals, squares = statistics["count"], statistics["total"], statistics["squares"]
    centres, weights = old.table(old.means), counts
    product = _outer if old.is_correlated else np.multiply
    if (prior := rules.pseudo_data("means")) is not None:
        pull = old.table(prior.total) - prior.count * centres
        weights, totals = counts + prior.count, totals + pull
        squares = squares + product(pull, np.nan_to_num(ratio(pull, prior.count)))

    shifts = ratio(totals, weights)
    if old.is_correlated and (mask := rules.mask("means")) is not None:
        # The free coordinates make up for what the frozen ones, correlated with them, miss.
        for shift, matrix, frozen in zip(shifts, old.spreads, mask, strict=True):
            shift -= correlated.regression(matrix, frozen) @ shift[frozen]
    means = rules.choose("means", centres + shifts, old.means)

    shifts = old.table(means) - centres
    about_means = squares - product(shifts, totals - weights * shifts) - product(totals, shifts)
    # After a leap of millions of standard deviations that difference is noise, perhaps negative.
    # Erring on the wide side is safe, and the next update is accurate.
    margins = _NOISE * squares
    if old.is_correlated:
        margins *= np.eye(old.n_features)
    about_means = about_means + (about_means < margins) * margins
    if (prior := rules.pseudo_data(old.spread_name)) is not None:
        about_means = about_means + (prior.total if old.is_correlated else old.table(prior.total))
        counts = counts + prior.count
    return means, about_means, counts


def spreads(old: Gaussian, squares: Floats, counts: Floats, rules: Rules) -> Floats:
    """The new variances or covariances."""
    name, values = old.spread_name, old.spreads
    if values.size < old.means.size:  # One variance for all features.
        squares, counts = squares.sum(axis=1), counts.sum(axis=1)
    if old.tied:
        squares, counts = (np.full_like(each, each.sum(axis=0)) for each in (squares, counts))
    mask = rules.mask(name)
    if not old.is_correlated:
        new = rules.choose(name, ratio(squares, counts), values)
        return np.where(mask.any(axis=0), values, new) if old.tied and mask is not None else new

    kept = counts[:, 0] <= NEGLIGIBLE
    if mask is not None:  # Part of a matrix cannot be held while the rest stays a covariance.
        kept |= mask.any(axis=None if old.tied else (1, 2))
    new = np.where(kept[:, None, None], values, ratio(squares, counts[..., None]))
    new, raised = correlated.at_least(new, rules.bounds[rules.prefix + name].low)
    rules.report_bounded(name, raised & ~kept)
    if raised.any():  # The result is nearly singular, and rounding may undo the gain.
        new = rules.towards(name, new, values)
    return np.where(kept[:, None, None], values, new[0] if old.tied else new)


def log_prior(family: Gaussian, matrices: Floats, rules: Rules) -> float:
    """Given the covariances as K×D×D matrices."""
    precisions, result = np.linalg.inv(matrices), 0.0
    if (prior := rules.pseudo_data("means")) is not None:
        pull = family.table(prior.total) - prior.count * family.table(family.means)
        squares = _outer(pull, np.nan_to_num(ratio(pull, prior.count)))
        result -= 0.5 * (precisions * squares).sum()
    if (prior := rules.pseudo_data(family.spread_name)) is not None:
        squares = prior.total
        if not family.is_correlated:
            squares = family.over_time(squares) * np.eye(family.n_features)
        log_determinants = np.linalg.slogdet(matrices).logabsdet
        result -= 0.5 * ((precisions * squares).sum() + prior.count[:, 0] @ log_determinants)
    return float(result)


def _outer(left: Floats, right: Floats) -> Floats:
    return left[:, :, None] * right[:, None, :]
