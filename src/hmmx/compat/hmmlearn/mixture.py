"""The estimator with a mixture of normal distributions for each state."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hmmx.arrays import Floats
from hmmx.compat.hmmlearn.arguments import (
    UNSET_MIN_COVAR,
    broadcast,
    dirichlet,
    for_all_features,
    shaped,
    without_empty,
)
from hmmx.compat.hmmlearn.attributes import CHAIN, Parameter
from hmmx.compat.hmmlearn.base import BaseHMM
from hmmx.compat.hmmlearn.covariances import Kind, kind_named
from hmmx.emissions import Gaussian, Mixture, PseudoData
from hmmx.inference.problem import whole_number


class GMMHMM(BaseHMM):
    """Normal mixtures. Its letters are "w" for `weights_`, "m" for `means_` and "c" for `covars_`.

    Args:
        n_mix: the components in each state.
        covariance_type: "spherical", "diag", "full", or "tied" for one full matrix in each state.
        min_covar: if given, the least variance. Otherwise the floor follows the data's units.
        weights_prior: Dirichlet concentrations; 1 is no prior.
        means_prior, means_weight: so many imaginary observations at this mean.
        covars_prior, covars_weight: the shape and scale of an inverse gamma prior; or for matrices,
            the scale and degrees of freedom of an inverse Wishart. None adds nothing.
    """

    _settings = ("n_components", "n_mix", "covariance_type")

    def __init__(
        self,
        n_components: int = 1,
        n_mix: int = 1,
        min_covar: float = UNSET_MIN_COVAR,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        weights_prior: Any = 1.0,
        means_prior: Any = 0.0,
        means_weight: Any = 0.0,
        covars_prior: Any = None,
        covars_weight: Any = None,
        algorithm: str = "viterbi",
        covariance_type: str = "diag",
        random_state: Any = None,
        n_iter: int = 1000,
        tol: float = 0.01,
        verbose: bool = False,
        params: str = "stmcw",
        init_params: str = "stmcw",
        implementation: str = "log",
    ) -> None:
        self._keep_arguments(locals())

    @property
    def _kind(self) -> Kind:
        return kind_named(self.covariance_type)

    @property
    def _letters(self) -> Mapping[str, Parameter]:
        return CHAIN | {
            "w": Parameter("weights_", "weights"),
            "m": Parameter("means_", "means"),
            "c": Parameter("covars_", self._kind.native),
        }

    def _read_emission(self, letter: str, n_features: int | None) -> dict[str, Floats]:
        kind, n_mix = self._kind, whole_number("n_mix", self.n_mix, 1)
        states = {"n_components": self.n_components}
        axes = states | {"n_mix": n_mix}
        if letter == "w":
            return {"weights": shaped("weights_", self.weights_, axes)}
        if letter == "m":
            values = shaped("means_", self.means_, axes | {"n_features": n_features})
        elif kind.is_tied:
            values = shaped("covars_", self.covars_, states | kind.axes(n_features))
            values = values[:, None].repeat(n_mix, axis=1)
        else:
            values = shaped("covars_", self.covars_, axes | kind.axes(n_features))
        return {f"{c}.{self._letters[letter].native}": values[:, c] for c in range(n_mix)}

    def _emissions(self, arrays: Mapping[str, Floats]) -> Mixture:
        kind = self._kind
        components = [
            kind.gaussian(arrays[f"{c}.means"], arrays[f"{c}.{kind.native}"])
            for c in range(self.n_mix)
        ]
        return Mixture(arrays["weights"], components, kind.is_tied)

    def _values_in(self, emissions: Any) -> dict[str, Floats]:
        kind, shape, n_features = self._kind, emissions.weights.shape, emissions.n_features
        means = np.stack([each.means for each in emissions.components], axis=1)
        spreads = np.stack([each.spreads for each in emissions.components], axis=1)
        spreads = spreads.reshape(*shape, *[n_features] * kind.n_axes)
        return {
            "w": emissions.weights,
            "m": means.reshape(*shape, n_features),
            "c": spreads[:, 0] if kind.is_tied else spreads,
        }

    def _spec(self, kept: str) -> Any:
        kind = self._kind
        component = Gaussian.spec(covariance="full" if kind.is_tied else self.covariance_type)
        return Mixture.spec(component, whole_number("n_mix", self.n_mix, 1), tied=kind.is_tied)

    def _emission_priors(self, n_features: int) -> dict[str, Any]:
        shape = (self.n_components, whole_number("n_mix", self.n_mix, 1), n_features)
        weights = broadcast("means_weight", self.means_weight, shape[:2])
        totals = broadcast("means_prior", self.means_prior, shape) * weights[..., None]
        read = self._wishart_prior if self._kind.n_axes == 2 else self._gamma_prior
        squares, counts = read(*shape)
        priors = {}
        for c in range(self.n_mix):
            priors[f"{c}.means"] = PseudoData(totals[:, c], weights[:, c])
            priors[f"{c}.{self._kind.native}"] = PseudoData(squares[:, c], counts[:, c])
        return without_empty(priors) | dirichlet("weights", "weights_prior", self.weights_prior)

    # These give the imaginary sums of squares and observations that hmmlearn's updates add.

    def _gamma_prior(self, n_states: int, n_mix: int, n_features: int) -> tuple[Floats, Floats]:
        each, is_spherical = (n_states, n_mix), self._kind.n_axes == 0
        shape, sharing = (each, n_features) if is_spherical else ((*each, n_features), 1)
        scales = 0 if self.covars_weight is None else self.covars_weight
        squares = 2 * broadcast("covars_weight", scales, shape) / sharing
        if self.covars_prior is None:
            return squares, np.zeros(each)
        read = broadcast if is_spherical else for_all_features
        return squares, 1 + 2 * (read("covars_prior", self.covars_prior, shape) + 1) / sharing

    def _wishart_prior(self, n_states: int, n_mix: int, n_features: int) -> tuple[Floats, Floats]:
        each, sharing = ((n_states,), n_mix) if self._kind.is_tied else ((n_states, n_mix), 1)
        scales = 0 if self.covars_prior is None else self.covars_prior
        squares = broadcast("covars_prior", scales, (*each, n_features, n_features))
        counts = np.zeros(each)
        if self.covars_weight is not None:
            counts = broadcast("covars_weight", self.covars_weight, each) + n_features + 1 + sharing
        if self._kind.is_tied:  # The components pool their priors, and this one must count once.
            squares, counts = (a[:, None].repeat(n_mix, axis=1) / n_mix for a in (squares, counts))
        return squares, counts

    def _n_emission_parameters(self) -> int:
        n_covariances = 1 if self._kind.is_tied else self.n_mix
        n_spreads = n_covariances * self._kind.n_parameters(self.n_features)
        return int(self.n_components * (self.n_mix - 1 + self.n_mix * self.n_features + n_spreads))
