"""A two-state example of every family, with what is needed to check it independently."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

import hmmx
from hmmx import (
    Bernoulli,
    Beta,
    Binomial,
    Categorical,
    Columns,
    Gamma,
    Gaussian,
    LogNormal,
    Mixture,
    Multinomial,
    NegativeBinomial,
    Poisson,
    StudentT,
    VonMises,
    Weibull,
    WrappedCauchy,
)


class Example(NamedTuple):
    family: hmmx.Emissions
    spec: Any
    n_free: int
    reference: Callable  # The log density of samples in one state, by SciPy.

    def model(self, **changes):
        return hmmx.HMM([0.6, 0.4], [[0.9, 0.1], [0.2, 0.8]], self.family).replace(**changes)

    @property
    def is_differenced(self):
        """Second differences keep about half of a float's digits, and so does such an update."""
        return not all(each.part.has_closed_form for each in self.family.declared().values())

    def data(self, length, seed=0):
        return self.model().sample(length, rng=seed).observations


TABLE = np.array([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]])
MEANS = np.array([[0.0, 1.0], [4.0, -2.0]])
VARIANCES = np.array([[1.0, 2.0], [0.5, 1.5]])
MATRICES = np.array([[[1.0, 0.6], [0.6, 2.0]], [[0.5, -0.3], [-0.3, 1.5]]])
WEIGHTS = np.array([[0.3, 0.7], [0.6, 0.4]])


def normal(means, covariances):
    return lambda x, k: stats.multivariate_normal(means[k], covariances[k]).logpdf(x)


def mixed(*components):
    return lambda x, k: special.logsumexp(
        [each(x, k) for each in components], 0, WEIGHTS[k, :, None]
    )


def poisson(rates):
    return lambda x, k: stats.poisson(rates[k]).logpmf(x)


def with_zeros(distribution):
    def reference(x, k):
        mass = (0.2, 0.05)[k]
        amounts = distribution(k).logpdf(np.where(x == 0, 1, x))
        return np.where(x == 0, np.log(mass), np.log1p(-mass) + amounts)

    return reference


gamma_with_zeros = with_zeros(lambda k: stats.gamma((0.8, 6)[k], scale=(1, 2)[k]))


def von_mises(x, k):
    return stats.vonmises((1, 6)[k], (3, 0.2)[k]).logpdf(x)


GAMMA, ANGLES = Gamma([0.8, 6], [1, 2], [0.2, 0.05]), VonMises([3, 0.2], [1, 6])
EXAMPLES = {
    "categorical": Example(Categorical(TABLE), Categorical, 4, lambda x, k: np.log(TABLE[k, x])),
    "gaussian": Example(Gaussian([0, 4], [1, 2]), Gaussian, 4, normal([0, 4], [1, 2])),
    "diagonal": Example(Gaussian(MEANS, VARIANCES), Gaussian, 8, normal(MEANS, VARIANCES)),
    "spherical": Example(
        Gaussian(MEANS, [1, 2]), Gaussian.spec(covariance="spherical"), 6, normal(MEANS, [1, 2])
    ),
    "full": Example(
        Gaussian(MEANS, covariances=MATRICES),
        Gaussian.spec(covariance="full"),
        10,
        normal(MEANS, MATRICES),
    ),
    "tied": Example(
        Gaussian(MEANS, covariances=MATRICES[[0, 0]], tied=True),
        Gaussian.spec(covariance="tied"),
        7,
        normal(MEANS, MATRICES[[0, 0]]),
    ),
    "tied diagonal": Example(
        Gaussian(MEANS, VARIANCES[[0, 0]], tied=True),
        Gaussian.spec(tied=True),
        6,
        normal(MEANS, VARIANCES[[0, 0]]),
    ),
    "poisson": Example(Poisson([3, 12]), Poisson, 2, poisson([3, 12])),
    "poisson pairs": Example(
        Poisson([[3, 400], [12, 300]]),
        Poisson,
        4,
        lambda x, k: poisson([[3, 400], [12, 300]])(x, k).sum(axis=1),
    ),
    "bernoulli": Example(
        Bernoulli(TABLE), Bernoulli, 6, lambda x, k: stats.bernoulli(TABLE[k]).logpmf(x).sum(axis=1)
    ),
    "multinomial": Example(
        Multinomial(TABLE, 7), Multinomial, 4, lambda x, k: stats.multinomial(7, TABLE[k]).logpmf(x)
    ),
    "negative binomial": Example(
        NegativeBinomial([3, 30], [2, 8]),
        NegativeBinomial,
        4,
        lambda x, k: stats.nbinom((2, 8)[k], (2 / 5, 8 / 38)[k]).logpmf(x),
    ),
    "student t": Example(
        StudentT([0, 6], [1, 2], [5, 9]),
        StudentT,
        6,
        lambda x, k: stats.t((5, 9)[k], (0, 6)[k], (1, 2)[k]).logpdf(x),
    ),
    "gamma": Example(GAMMA, Gamma, 6, gamma_with_zeros),
    "von mises": Example(ANGLES, VonMises, 4, von_mises),
    "log-normal": Example(
        LogNormal([0, 3], [1, 0.3]),
        LogNormal,
        4,
        lambda x, k: stats.lognorm((1, 0.3)[k], scale=np.exp((0, 3)[k])).logpdf(x),
    ),
    "weibull": Example(
        Weibull([0.8, 4], [1, 9], [0.2, 0.05]),
        Weibull,
        6,
        with_zeros(lambda k: stats.weibull_min((0.8, 4)[k], scale=(1, 9)[k])),
    ),
    "beta": Example(
        Beta([0.7, 20], [4, 6]), Beta, 4, lambda x, k: stats.beta((0.7, 20)[k], (4, 6)[k]).logpdf(x)
    ),
    "binomial": Example(
        Binomial([0.2, 0.7], 12),
        Binomial.spec(n_trials=12),
        2,
        lambda x, k: stats.binom(12, (0.2, 0.7)[k]).logpmf(x),
    ),
    "wrapped cauchy": Example(
        WrappedCauchy([3, 0.2], [0.5, 0.9]),
        WrappedCauchy,
        4,
        lambda x, k: stats.wrapcauchy((0.5, 0.9)[k]).logpdf((x - (3, 0.2)[k]) % (2 * np.pi)),
    ),
    "mixed supports": Example(
        Mixture(WEIGHTS, [Weibull([3, 5], [4, 20]), Gaussian([-3, 9], [1, 2])]),
        Mixture.spec([Weibull, Gaussian]),
        10,
        mixed(
            lambda x, k: stats.weibull_min((3, 5)[k], scale=(4, 20)[k]).logpdf(x),
            normal([-3, 9], [1, 2]),
        ),
    ),
    "mixture": Example(
        Mixture(WEIGHTS, [Gaussian([0, 8], [1, 1]), Gaussian([4, 13], [0.5, 2])]),
        Mixture.spec(Gaussian, 2),
        10,
        mixed(normal([0, 8], [1, 1]), normal([4, 13], [0.5, 2])),
    ),
    "tied mixture": Example(
        Mixture(
            WEIGHTS, [Gaussian(MEANS + gap, covariances=MATRICES) for gap in (0, 5)], tied=True
        ),
        Mixture.spec(Gaussian.spec(covariance="full"), 2, tied=True),
        16,
        mixed(normal(MEANS, MATRICES), normal(MEANS + 5, MATRICES)),
    ),
    "poisson mixture": Example(
        Mixture(WEIGHTS, [Poisson([1, 30]), Poisson([10, 60])]),
        Mixture.spec(Poisson, 2),
        6,
        mixed(poisson([1, 30]), poisson([10, 60])),
    ),
    "columns": Example(
        Columns({"step": GAMMA, "angle": ANGLES, "kind": Categorical(TABLE)}),
        {"step": Gamma, "angle": VonMises, "kind": Categorical},
        14,
        lambda x, k: (
            gamma_with_zeros(x["step"], k) + von_mises(x["angle"], k) + np.log(TABLE[k, x["kind"]])
        ),
    ),
}


def with_gaps(x, steps):
    """The observations as a list, with None at these steps."""
    return [None if step in steps else value for step, value in enumerate(x.tolist())]
