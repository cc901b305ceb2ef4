"""hmmlearn's four kinds of covariance: their shapes, and what each is in native terms."""

from typing import Any, NamedTuple

import numpy as np

from hmmx.arrays import Floats
from hmmx.compat.hmmlearn.arguments import choice, shaped
from hmmx.emissions import Gaussian
from hmmx.errors import HMMError


class Kind(NamedTuple):
    """A `covariance_type`, whose `n_axes` says if one covariance is a number, vector or matrix."""

    name: str
    n_axes: int

    @property
    def is_tied(self) -> bool:
        return self.name == "tied"

    @property
    def native(self) -> str:
        """The argument of `Gaussian` that takes it."""
        return "covariances" if self.n_axes == 2 else "variances"

    def gaussian(self, means: Floats, spreads: Floats, tied: bool = False) -> Gaussian:
        if self.n_axes == 2:
            return Gaussian(means, covariances=spreads, tied=tied)
        return Gaussian(means, variances=spreads)

    def axes(self, n_features: int | None) -> dict[str, int | None]:
        names = ((), ("n_features",), ("rows", "columns"))[self.n_axes]
        return dict.fromkeys(names, n_features)

    def n_parameters(self, n_features: int) -> int:
        return (1, n_features, n_features * (n_features + 1) // 2)[self.n_axes]

    def by_state(self, covars: Floats, n_states: int, n_features: int | None = None) -> Floats:
        """One covariance for each state, from any form that `GaussianHMM.covars_` takes."""
        spreads = covars
        if self.is_tied and covars.ndim == 2:
            spreads = np.tile(covars, (n_states, 1, 1))
        elif self.n_axes == 0 and covars.size == n_states:
            spreads = covars.reshape(n_states)
        elif self.n_axes < 2 and covars.ndim == 3 and covars.shape[1] == covars.shape[2]:
            spreads = covars.diagonal(axis1=1, axis2=2)
            self._require_equal(covars, spreads[:, None] * np.eye(covars.shape[2]))
        if self.n_axes == 0 and spreads.ndim == 2 and spreads.size:
            self._require_equal(spreads, spreads[:, :1])
            spreads = spreads[:, 0]
        if self.is_tied and spreads.ndim == 3:
            self._require_equal(spreads, spreads[:1])
        return shaped("covars_", spreads, {"n_components": n_states} | self.axes(n_features))

    def _require_equal(self, given: Floats, expected: Floats) -> None:
        if not np.allclose(given, expected, rtol=1e-12, atol=0, equal_nan=True):
            raise HMMError(
                f"covars_ is not of the form {self.name!r}. "
                "Correct it, or set covariance_type='full'."
            )


_KINDS = {
    each.name: each
    for each in (Kind("spherical", 0), Kind("diag", 1), Kind("full", 2), Kind("tied", 2))
}


def kind_named(covariance_type: Any) -> Kind:
    return _KINDS[choice("covariance_type", covariance_type, _KINDS)]
