"""The estimator with one normal distribution for each state."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from hmmx.arrays import Floats
from hmmx.compat.hmmlearn.arguments import (
    UNSET_MIN_COVAR,
    broadcast,
    floats,
    for_all_features,
    shaped,
    without_empty,
)
from hmmx.compat.hmmlearn.attributes import CHAIN, Parameter
from hmmx.compat.hmmlearn.base import BaseHMM
from hmmx.compat.hmmlearn.covariances import Kind, kind_named
from hmmx.emissions import Gaussian, PseudoData
from hmmx.errors import HMMError


class GaussianHMM(BaseHMM):
    """Normal emissions. Its letters are "m" for `means_` and "c" for `covars_`.

    Args:
        covariance_type: "spherical", "diag", "full", or "tied" for one full matrix in all states.
        min_covar: if given, the least variance. Otherwise the floor follows the data's units.
        means_prior, means_weight: so many imaginary observations at this mean.
        covars_prior: added to each sum of squares. By default nothing is.
        covars_weight: imaginary observations for that, plus 1; or for matrices, plus `n_features`.
    """

    _settings = ("n_components", "covariance_type")

    def __init__(
        self,
        n_components: int = 1,
        covariance_type: str = "diag",
        min_covar: float = UNSET_MIN_COVAR,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        means_prior: Any = 0,
        means_weight: Any = 0,
        covars_prior: Any = 0.0,
        covars_weight: Any = 1,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int = 1000,
        tol: float = 0.01,
        verbose: bool = False,
        params: str = "stmc",
        init_params: str = "stmc",
        implementation: str = "log",
    ) -> None:
        self._keep_arguments(locals())

    @property
    def covars_(self) -> Floats:
        """A matrix for each state. It takes those, or the short form of its `covariance_type`."""
        stored = self._assigned_covars()
        with suppress(HMMError):  # If the settings no longer suit it, that is said when it is used.
            spreads = self._kind.by_state(stored, self.n_components)
            if spreads.ndim < 3:
                size = spreads.shape[1] if spreads.ndim == 2 else self._width()
                spreads = spreads.reshape(len(spreads), 1, -1) * np.eye(size)
            if spreads.shape != stored.shape:  # Keep the matrices, so that edits to them count.
                stored = self.__dict__["covars_"] = spreads
        return stored

    @covars_.setter
    def covars_(self, values: Any) -> None:
        array, kind = floats("covars_", values).copy(), self._kind
        spreads = kind.by_state(array, self.n_components)
        means = np.zeros((len(spreads), spreads.shape[-1] if kind.n_axes else 1))
        kind.gaussian(means, spreads)  # Programs expect invalid values to be refused at once.
        self.__dict__["covars_"] = array

    @property
    def _covars_(self) -> Floats:
        """The short form. Many programs use this private name to copy a model."""
        stored = self._assigned_covars()
        with suppress(HMMError):
            spreads = self._kind.by_state(stored, self.n_components)
            short: Floats = spreads[0] if self._kind.is_tied else spreads
            return stored if short.shape == stored.shape else short
        return stored

    @_covars_.setter
    def _covars_(self, values: Any) -> None:
        self.covars_ = values

    def _assigned_covars(self) -> Floats:
        if "covars_" not in vars(self):
            raise AttributeError("covars_")
        return np.asarray(vars(self)["covars_"])

    def _width(self) -> int:
        """The number of features, which spherical variances do not show."""
        return int(np.shape(self.means_)[-1] if hasattr(self, "means_") else self.n_features)

    @property
    def _kind(self) -> Kind:
        return kind_named(self.covariance_type)

    @property
    def _letters(self) -> Mapping[str, Parameter]:
        return CHAIN | {
            "m": Parameter("means_", "means"),
            "c": Parameter("covars_", self._kind.native),
        }

    def _read_emission(self, letter: str, n_features: int | None) -> dict[str, Floats]:
        if letter == "c":
            kind, covars = self._kind, self._assigned_covars()
            return {kind.native: kind.by_state(covars, self.n_components, n_features)}
        axes = {"n_components": self.n_components, "n_features": n_features}
        return {"means": shaped("means_", self.means_, axes)}

    def _emissions(self, arrays: Mapping[str, Floats]) -> Gaussian:
        return self._kind.gaussian(arrays["means"], arrays[self._kind.native], self._kind.is_tied)

    def _values_in(self, emissions: Gaussian) -> dict[str, Floats]:
        shape = (emissions.n_states, *[emissions.n_features] * self._kind.n_axes)
        return {"m": emissions.table(emissions.means), "c": emissions.spreads.reshape(shape)}

    def _spec(self, kept: str) -> Any:
        return Gaussian.spec(covariance=self.covariance_type)

    def _emission_priors(self, n_features: int) -> dict[str, Any]:
        kind, shape = self._kind, (self.n_components, n_features)
        weights = for_all_features("means_weight", self.means_weight, shape)
        totals = broadcast("means_prior", self.means_prior, shape) * weights[:, None]

        offset = n_features if kind.n_axes == 2 else 1
        counts = np.maximum(broadcast("covars_weight", self.covars_weight, shape[:1]) - offset, 0)
        if kind.n_axes == 2:
            squares = broadcast("covars_prior", self.covars_prior, (*shape, n_features))
        else:
            squares = broadcast("covars_prior", self.covars_prior, shape)
            squares = squares if kind.n_axes else squares.mean(axis=1)
        if kind.is_tied:  # The states pool their priors, and this one must count once.
            squares, counts = squares / self.n_components, counts / self.n_components

        priors = {"means": PseudoData(totals, weights), kind.native: PseudoData(squares, counts)}
        return without_empty(priors)

    def _n_emission_parameters(self) -> int:
        n_covariances = 1 if self._kind.is_tied else self.n_components
        n_means = self.n_components * self.n_features
        return int(n_means + n_covariances * self._kind.n_parameters(self.n_features))
