"""Normal emissions, with independent or correlated features."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from hmmx.arrays import Booleans, Floats, Integers
from hmmx.emissions.base import Emissions
from hmmx.errors import HMMError

if TYPE_CHECKING:
    from hmmx import engine

_LOG_2PI = math.log(2 * math.pi)


class Gaussian(Emissions):
    """A normal distribution for each state. Missing coordinates are summed out.

    Args:
        means: K, or K×D.
        variances: shaped like `means`, or one for each state, for independent features.
        covariances: K×D×D, in place of `variances`.
    """

    family = "gaussian"

    def __init__(self, means: Any, variances: Any = None, covariances: Any = None) -> None:
        if (variances is None) == (covariances is None):
            raise HMMError("Gaussian takes either variances or covariances, and not both.")
        self.means = self.per_state("means", means)
        self._centres = self.means.reshape(self.n_states, -1)
        self.n_features = self._centres.shape[1]
        self.variances = None if variances is None else self._read_variances(variances)
        self.covariances = None if covariances is None else self._read_covariances(covariances)

    def _read_variances(self, given: Any) -> Floats:
        variances = self.per_state("variances", given)
        if variances.shape[1:] not in ((), (self.n_features,)):
            raise HMMError(f"variances has shape {variances.shape}, but means {self.means.shape}.")
        self.require("variance", variances, variances > 0, "is not positive")
        self._diagonals = variances.reshape(self.n_states, -1) * np.ones(self.n_features)
        return variances

    def _read_covariances(self, given: Any) -> Floats:
        covariances = self.per_state("covariances", given, (1, 3) if self.n_features == 1 else (3,))
        shape = (self.n_states, self.n_features, self.n_features)
        if covariances.shape not in (shape, shape[:1]):
            raise HMMError(f"covariances has shape {covariances.shape}, but needs {shape}.")
        self._matrices = covariances.reshape(shape)
        self._diagonals = np.einsum("kdd->kd", self._matrices).copy()
        self.require("variance", self._diagonals, self._diagonals > 0, "is not positive")
        spreads = np.sqrt(self._diagonals)
        asymmetry = abs(self._matrices - self._matrices.mT) / spreads[:, None] / spreads[..., None]
        self.require("covariance", self._matrices, asymmetry < 1e-6, "is not symmetric at an entry")
        for state, matrix in enumerate(self._matrices):
            try:
                np.linalg.cholesky(matrix)
            except np.linalg.LinAlgError:
                raise HMMError(
                    f"covariance of state {self.state_name(state)} is not positive definite: its "
                    f"smallest eigenvalue is {np.linalg.eigvalsh(matrix)[0]:.3g}. "
                    "Drop a feature that depends on the others, or add to the diagonal."
                ) from None
        return covariances

    def log_density(self, encoded: Floats) -> Floats:
        if self.covariances is None:
            with np.errstate(over="ignore"):
                squares = (encoded[:, None] - self._centres) ** 2 / self._diagonals
            result: Floats = -0.5 * np.nansum(squares + np.log(self._diagonals) + _LOG_2PI, axis=2)
            return result
        seen = ~np.isnan(encoded)
        if seen.all():
            return self._marginal_log_density(encoded, np.ones(self.n_features, bool))
        result = np.empty((len(encoded), self.n_states))
        patterns, which = np.unique(seen, axis=0, return_inverse=True)
        for number, pattern in enumerate(patterns):
            steps = which == number
            result[steps] = self._marginal_log_density(encoded[steps][:, pattern], pattern)
        return result

    def _marginal_log_density(self, x: Floats, seen: Booleans) -> Floats:
        """The density of the features seen: a normal with the others' rows and columns dropped."""
        factors = np.linalg.cholesky(self._matrices[:, seen][:, :, seen])
        # Centring comes first, so that a large common offset costs no digits.
        whitened = (x - self._centres[:, None, seen]) @ np.linalg.inv(factors).mT
        log_determinants = 2 * np.log(np.einsum("kdd->kd", factors)).sum(axis=1)
        squares = np.einsum("ktd,ktd->tk", whitened, whitened, order="C")
        result: Floats = -0.5 * (squares + log_determinants + x.shape[1] * _LOG_2PI)
        return result

    def scores(self, encoded: Floats) -> engine.Scores:
        from hmmx import engine

        if self.covariances is not None and self.n_features > 1:
            return super().scores(encoded)
        return engine.NormalScores(encoded, self._centres, self._diagonals)

    def sample(self, states: Integers, rng: np.random.Generator) -> Floats:
        noise = rng.standard_normal((len(states), self.n_features))
        if self.covariances is None:
            noise *= np.sqrt(self._diagonals)[states]
        else:
            for state, factor in enumerate(np.linalg.cholesky(self._matrices)):
                steps = states == state
                noise[steps] = noise[steps] @ factor.T
        return self.means[states] + noise.reshape(len(states), *self.means.shape[1:])

    def moments(self) -> tuple[Floats, Floats]:
        return self.means, self._diagonals.reshape(self.means.shape)
