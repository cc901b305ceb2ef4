"""The normal distribution with a full covariance matrix, for rows that may have gaps.

Centres are K×D and matrices K×D×D. Centring always comes first, so that a large common offset
costs no digits.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from hmmx import limits
from hmmx.arrays import Booleans, Floats, Integers
from hmmx.emissions.numeric import has_gaps, steps_without_values
from hmmx.errors import HMMError
from hmmx.normal import normal_constants
from hmmx.sums import Statistics, blocks, total

if TYPE_CHECKING:
    from hmmx.emissions.kernels.gaps import Gaps

_LEAST_EIGENVALUE = 1e-12  # Of a correlation matrix. Much less, and it has no Cholesky factor.
_CLEAR_MARGIN = 1e-9  # A least eigenvalue that rounding cannot have made.
_MOST_INFLATION = 1e5  # Of a feature's variance, over what the other features leave of it.
_NANOSECONDS_A_CELL = 0.04  # Of a matrix, for one step.


def whitening(matrices: Floats) -> tuple[Floats, Floats]:
    """Lower triangles W, and peaks, such that the log density is peak − |W (x − centre)|².

    Each feature, given those before it, is normal about their regression.
    """
    factors = np.linalg.cholesky(matrices)
    deviations: Floats = np.einsum("kdd->kd", factors)
    _, sharpness, peaks = normal_constants(deviations, deviations)
    residuals = np.tril(np.linalg.inv(factors / deviations[:, None]))
    return sharpness[..., None] * residuals, peaks.sum(axis=1)


class Normals:
    """One for each state.

    Kernels fill each gap with its expectation, which goes through the inverse of the whole matrix.
    Where that would cost digits, and for short data, NumPy takes each pattern of gaps in turn.
    """

    def __init__(self, centres: Floats, matrices: Floats) -> None:
        self.centres, self.matrices = centres, matrices
        self._nanoseconds_a_step = (centres.shape[1] + 16) * centres.size * _NANOSECONDS_A_CELL

    def log_density(self, x: Floats) -> Floats:
        """T×K. The features seen are normal, with the others' rows and columns dropped."""
        is_long = len(x) > limits.MAX_WORKED_STEPS  # A worked solution does without Numba.
        return self.log_table(x) if is_long else self._log_density_by_patterns(x)

    def log_table(self, x: Floats) -> Floats:
        """The same, by kernels at any length."""
        from hmmx.emissions.kernels import correlated, sharing

        if (is_gapped := has_gaps(x)) and self._for_gaps is None:
            return self._log_density_by_patterns(x)
        result, parameters = np.empty((len(x), len(self.centres))), self._laid_out

        def part(start: int, stop: int) -> None:
            rows, gaps, empty, _ = self._filled(x[start:stop], is_gapped)
            correlated.write_log_densities(rows, gaps, parameters, result[start:stop])
            if is_gapped:
                result[start + empty] = 0

        sharing.in_parts(part, len(x), self._nanoseconds_a_step)
        return result

    def statistics(self, x: Floats, posteriors: Floats) -> Statistics:
        """Weighted moments about the centres, with each gap at its expectation given the rest."""
        from hmmx.emissions.kernels import correlated, sharing

        if (is_gapped := has_gaps(x)) and self._for_gaps is None:
            return self._statistics_by_patterns(x, posteriors)

        def part(start: int, stop: int) -> Floats:
            weights = np.array(posteriors[start:stop], order="C")
            rows, gaps, empty, unexplained = self._filled(x[start:stop], is_gapped, weights)
            weights[empty] = 0
            sums = correlated.weighted_products(rows, gaps, self.centres, weights)
            sums[:, :-1, :-1] += unexplained
            return sums

        sums = total(sharing.in_parts(part, len(x), self._nanoseconds_a_step, self.matrices.size))
        lower = sums[:, :-1, :-1]
        squares = np.where(np.tri(x.shape[1], dtype=bool), lower, lower.mT)
        return {"count": sums[:, -1, -1:], "total": sums[:, -1, :-1], "squares": squares}

    def _filled(
        self, x: Floats, is_gapped: bool, posteriors: Floats | None = None
    ) -> tuple[Floats, Gaps, Integers, Floats | float]:
        """The rows, their gaps, the steps with no value, and the gaps' weighted covariances."""
        from hmmx.emissions.kernels import gaps
        from hmmx.engine.memory import read_only

        x = x.reshape(len(x), self.centres.shape[1])
        if not is_gapped:
            return read_only(x), gaps.NO_GAPS, np.zeros(0, np.intp), 0.0
        if len(empty := steps_without_values(x)):  # They are left out, so any values will do.
            x = x.copy()
            x[empty] = self.centres[0]
        assert self._for_gaps is not None
        found, unexplained = gaps.fill(x := read_only(x), self._for_gaps, posteriors)
        return x, found, empty, unexplained

    @cached_property
    def _whitening(self) -> tuple[Floats, Floats]:
        return whitening(self.matrices)

    @cached_property
    def _laid_out(self) -> Floats:
        from hmmx.emissions.kernels import correlated

        return correlated.lay_out(self.centres, *self._whitening)

    @cached_property
    def _for_gaps(self) -> Floats | None:
        """None if some feature nearly follows from the others."""
        from hmmx.emissions.kernels import gaps

        whiteners, _ = self._whitening
        precisions = 2 * whiteners.mT @ whiteners
        if not np.einsum("kdd,kdd->kd", precisions, self.matrices).max() < _MOST_INFLATION:
            return None
        return gaps.lay_out(self.centres, precisions)

    def _log_density_by_patterns(self, x: Floats) -> Floats:
        result = np.zeros((len(x), len(self.centres)))
        for steps, seen in _patterns(x, self.centres.size):
            whiteners, peaks = whitening(self.matrices[:, seen][:, :, seen])
            whitened = whiteners @ (x[steps].T[seen] - self.centres[:, seen, None])
            result[steps] = peaks - np.einsum("kdt,kdt->tk", whitened, whitened)
        return result

    def _statistics_by_patterns(self, x: Floats, posteriors: Floats) -> Statistics:
        centres, matrices = self.centres, self.matrices
        sums = {"count": 0 * centres[:, :1], "total": 0 * centres, "squares": 0 * matrices}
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
            sums = total([sums, {"count": counts, "total": totals, "squares": squares}])
        return sums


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
    with suppress(np.linalg.LinAlgError):  # The usual case is quick to tell.
        np.linalg.cholesky(matrices - (floors[..., None] + _CLEAR_MARGIN * matrices) * identity)
        return matrices, np.zeros(len(matrices), bool)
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
