"""Twin estimators, ours and hmmlearn's, with the same parameters, and data to give them."""

from dataclasses import dataclass

import numpy as np
import pytest
from hmmlearn import hmm as peer

from hmmx.compat.hmmlearn import hmm

K, C, D = 3, 2, 2
KINDS = ("spherical", "diag", "full", "tied")
CASES = [
    *("CategoricalHMM", "MultinomialHMM", "PoissonHMM"),
    *(f"{name} {kind}" for name in ("GaussianHMM", "GMMHMM") for kind in KINDS),
]


@dataclass
class Case:
    name: str
    options: dict
    values: dict
    lengths = (120, 1, 79)

    def __post_init__(self):
        self.x, _ = self.theirs().sample(sum(self.lengths), random_state=0)

    def blank(self, module=hmm, **options):
        return getattr(module, self.name)(**{"n_components": K} | self.options | options)

    def ours(self, module=hmm, **options):
        estimator = self.blank(module, **{"init_params": ""} | options)
        for name, values in self.values.items():
            setattr(estimator, name, values.copy())
        return estimator

    def theirs(self, **options):
        no_prior = {"covars_prior": 0.0} if self.name == "GaussianHMM" else {}
        return self.ours(peer, **no_prior | options)


def make_case(label):
    name, _, kind = label.partition(" ")
    rng = np.random.default_rng(3)

    def rows(*shape):
        return rng.dirichlet(np.full(shape[-1], 3), shape[:-1])

    def covariances(*each):
        if kind in ("spherical", "diag"):
            return rng.uniform(0.5, 2, each + (D,) * (kind == "diag"))
        roots = rng.normal(size=(*(each[:-1] if kind == "tied" else each), D, D))
        return roots @ roots.mT + np.eye(D)

    values = {"startprob_": rows(K), "transmat_": (rows(K, K) + np.eye(K)) / 2}
    options = {"covariance_type": kind} if kind else {}
    if name == "GaussianHMM":
        values |= {"means_": rng.normal(0, 3, (K, D)), "covars_": covariances(K)}
    elif name == "GMMHMM":
        options["n_mix"] = C
        values |= {"means_": rng.normal(0, 3, (K, C, D)), "covars_": covariances(K, C)}
        values["weights_"] = rows(K, C)
    elif name == "PoissonHMM":
        values["lambdas_"] = rng.uniform(1, 12, (K, D))
    else:
        options |= {"n_trials": 6} if name == "MultinomialHMM" else {}
        values["emissionprob_"] = rows(K, 4)
    return Case(name, options, values)


@pytest.fixture(params=CASES)
def case(request):
    """Every class and covariance type, unless a test names some by indirect parameters."""
    return make_case(request.param)


@pytest.fixture
def gaussian():
    return make_case("GaussianHMM diag")


@pytest.fixture
def categorical():
    return make_case("CategoricalHMM")
