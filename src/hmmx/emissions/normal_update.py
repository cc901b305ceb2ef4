"""The M step of `Gaussian`, and its derivatives, from moments about the present means.

The prior is normal-inverse-Wishart: imaginary observations at the prior mean, which have the
state's own covariance, and imaginary squared deviations.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from hmmx.arrays import Floats
from hmmx.emissions import correlated
from hmmx.parameters.derivatives import BlockDerivatives, Derivatives
from hmmx.parameters.rules import NEGLIGIBLE, Rules, ratio
from hmmx.sums import Statistics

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
    if rules.is_tied("means"):  # A narrow state knows a shared mean better than a wide one does.
        precisions = old.diagonals.min(axis=0) / old.diagonals
        shifts = ratio(*rules.pooled("means", precisions * totals, precisions * weights))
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
    if not old.is_correlated:
        return rules.choose(name, ratio(*rules.pooled(name, squares, counts)), values)

    squares, counts = rules.pooled(name, squares, counts[..., None])
    kept = counts[:, 0, 0] <= NEGLIGIBLE
    if (mask := rules.mask(name)) is not None:
        kept |= mask[:, 0, 0]
    new = np.where(kept[:, None, None], values, ratio(squares, counts))
    new, raised = correlated.at_least(new, rules.bounds[rules.prefix + name].low)
    rules.report_bounded(name, raised & ~kept)
    if raised.any():  # The result is nearly singular, and rounding may undo the gain.
        new = rules.towards(name, new, values)
    return np.where(kept[:, None, None], values, new)


def derivatives(family: Gaussian, statistics: Statistics) -> Derivatives:
    counts, totals, squares = statistics["count"], statistics["total"], statistics["squares"]
    if not family.is_correlated:
        variances = family.diagonals
        slopes, information = (squares / variances - counts) / 2, counts / 2
        if family.spreads.size < family.means.size:  # One variance for all features.
            slopes, information = slopes.sum(axis=1), information.sum(axis=1)
        return {
            ("means",): BlockDerivatives.apart(totals / variances, counts / variances),
            (family.spread_name,): BlockDerivatives.apart(slopes, information),
        }

    counts, identity = counts[..., None], np.eye(family.n_features)
    factors = np.linalg.cholesky(family.spreads)
    whiteners = np.linalg.inv(factors)
    precisions = whiteners.mT @ whiteners
    slopes = whiteners.mT @ (whiteners @ squares @ whiteners.mT - counts * identity)
    units = np.where(identity, factors, 1)  # The diagonal of a factor is in logs.
    information = counts * (np.einsum("kdd->kd", precisions)[..., None] * units**2 + identity)
    return {
        ("means",): BlockDerivatives((precisions @ totals[..., None])[..., 0], counts * precisions),
        ("covariances",): BlockDerivatives.apart(slopes * units, information),
    }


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
