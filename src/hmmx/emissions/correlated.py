"""The normal distribution with a full covariance matrix, for rows that may have gaps.

Centres are K×D and matrices K×D×D. Centring always comes first, so that a large common offset
costs no digits.
"""

import math
from collections.abc import Iterator

import numpy as np

from hmmx import limits
from hmmx.arrays import Booleans, Floats, Integers
from hmmx.errors import HMMError
from hmmx.sums import Statistics, blocks, total

_LOG_2PI = math.log(2 * math.pi)
_LEAST_EIGENVALUE = 1e-12  # Of a correlation matrix. Much less, and it has no Cholesky factor.


def log_density(x: Floats, centres: Floats, matrices: Floats) -> Floats:
    """T×K. The features seen are normal, with the others' rows and columns dropped."""
    result = np.zeros((len(x), len(centres)))
    for steps, seen in _patterns(x, centres.size):
        factors = np.linalg.cholesky(matrices[:, seen][:, :, seen])
        whitened = np.linalg.inv(factors) @ (x[steps].T[seen] - centres[:, seen, None])
        constants = 2 * np.log(np.einsum("kdd->kd", factors)).sum(axis=1) + seen.sum() * _LOG_2PI
        result[steps] = -0.5 * (np.einsum("kdt,kdt->kt", whitened, whitened).T + constants)
    return result


def statistics(x: Floats, posteriors: Floats, centres: Floats, matrices: Floats) -> Statistics:
    """Weighted moments about the centres, with each gap at its expectation given the rest."""
    n_states = len(centres)
    parts = [
        {"count": np.zeros((n_states, 1)), "total": 0 * centres, "squares": 0 * matrices},
    ]
    for steps, seen in _patterns(x, centres.size):
        weights = np.ascontiguousarray(posteriors[steps].T)[:, None]
        deviations = x[steps].T[seen] - centres[:, seen, None]
        weighted, counts = deviations * weights, weights.sum(axis=2)
        totals, squares = weighted.sum(axis=2), weighted @ deviations.mT
        if not seen.all():
            slopes = regression(matrices, seen)
            unexplained = matrices - slopes @ matrices[:, seen]
            totals = (slopes @ totals[..., None])[..., 0]
            squares = slopes @ squares @ slopes.mT + counts[..., None] * unexplained
        parts.append({"count": counts, "total": totals, "squares": squares})
    result: Statistics = total(parts)
    return result


def regression(matrices: Floats, known: Booleans) -> Floats:
    """…×D×known: the expected deviation of each feature, for a unit deviation of each known."""
    rows = matrices[..., known, :]
    return np.asarray(np.linalg.solve(rows[..., known], rows).mT, float)


def require_estimable(n_states: int, n_features: int, n_steps: int, is_tied: bool) -> None:
    """Refuse large covariance matrices that cannot be held, or that would all be singular."""
    remedy = 'Use covariance="diagonal", or fewer features.'
    shape, limit = (n_states, n_features, n_features), limits.MAX_PARAMETER_CELLS
    limits.check_size("the covariances", *shape, limit=limit, remedy=remedy)
    needed = n_features + n_states if is_tied else (n_features + 1) * n_states
    if n_steps < needed and n_features > limits.MAX_FEATURES_FROM_FEW_STEPS:
        raise HMMError(
            f"covariances of {n_features:,} features cannot be estimated from {n_steps:,} steps: "
            f"they need at least {needed:,}. {remedy} If each row is a feature, transpose the data."
        )


def at_least(matrices: Floats, floors: Floats) -> tuple[Floats, Booleans]:
    """The likeliest matrices that exceed diag(floors) in all directions, and which were raised.

    In units of the floors, eigenvalues below 1 become 1. They are found through an inverse, where
    they are the largest, and so are not lost beside the others.
    """
    matrices, identity = (matrices + matrices.mT) / 2, np.eye(matrices.shape[1])
    padded = matrices + floors[..., None] * identity
    variances = padded.diagonal(axis1=1, axis2=2)
    scales = _products_of_roots(variances)
    least = np.linalg.eigvalsh(padded / scales)[:, 0]  # Rounding can make it negative.
    is_flat = least < _LEAST_EIGENVALUE
    margins = (is_flat * (_LEAST_EIGENVALUE + 2 * abs(least)))[:, None, None] * identity * scales

    units = _products_of_roots(floors)
    values, vectors = np.linalg.eigh(np.linalg.inv((padded + margins) / scales) * (units / scales))
    lifts = 2 - 1 / np.maximum(values, 0.5)
    raised = matrices + margins + units * ((vectors * lifts[:, None]) @ vectors.mT)
    return (raised + raised.mT) / 2, is_flat | lifts.any(axis=1)


def _products_of_roots(variances: Floats) -> Floats:
    roots: Floats = np.sqrt(variances)
    return roots[:, None] * roots[..., None]


def _patterns(x: Floats, cells_a_step: int) -> Iterator[tuple[slice | Integers, Booleans]]:
    """Blocks of steps that have the same features, and those features. None is empty."""
    seen = x == x
    if seen.all():
        yield from ((steps, np.ones(x.shape[1], bool)) for steps in blocks(len(x), cells_a_step))
        return
    packed = np.packbits(seen, axis=1)
    order = np.lexsort(packed.T)
    changes = np.flatnonzero(np.diff(packed[order], axis=0).any(axis=1)) + 1
    for steps in np.split(order, changes):
        if (features := seen[steps[0]]).any():
            yield from ((steps[block], features) for block in blocks(len(steps), cells_a_step))
