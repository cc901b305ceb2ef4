"""Random emissions of every family, and the same densities as the peers are given them.

`table` is what a practised NumPy user would write for deeptime: the T×K log densities, by a matrix
product wherever they are linear in a few statistics. Work on the parameters alone is done first,
and is not timed.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, gammaln, i0e, logsumexp

import hmmx

N_TRIALS = 40


class Family(NamedTuple):
    random: Callable  # (rng, K×D shape) -> emissions
    table: Callable  # emissions -> a function of T×D observations
    libhmm: Callable | None = None  # (pylibhmm, emissions, state) -> its distribution, if D is 1


def linear(statistics, coefficients, constants, base=None):
    """statistics(x) @ coefficients.T + constants + base(x), summed over the features."""
    coefficients, constants = np.hstack(coefficients).T.copy(), constants.sum(axis=1)

    def table(x):
        parts = statistics(x)
        logs = (parts[0] if len(parts) == 1 else np.hstack(parts)) @ coefficients
        logs += constants
        if base:
            logs += base(x).sum(axis=1, keepdims=True)
        return logs

    return table


def log_factorials(x):
    return gammaln(np.arange(x.max() + 1) + 1.0)[x.astype(np.intp)]


def normal(means, variances, statistics=lambda x: (x * x, x), base=None):
    constants = -0.5 * (means**2 / variances + np.log(2 * np.pi * variances))
    return linear(statistics, [-0.5 / variances, means / variances], constants, base)


def correlated(e):
    whiteners = np.linalg.inv(np.linalg.cholesky(e.covariances))
    n_states, n_features = e.means.shape
    peaks = np.log(whiteners.diagonal(axis1=1, axis2=2) / np.sqrt(2 * np.pi)).sum(axis=1)
    matrix, centres = np.vstack(whiteners).T.copy(), (whiteners @ e.means[..., None]).ravel()

    def table(x):
        white = (x @ matrix - centres).reshape(len(x), n_states, n_features)
        return peaks - 0.5 * np.einsum("tkd,tkd->tk", white, white)

    return table


def poisson(e):
    return linear(lambda x: [x], [np.log(e.rates)], -e.rates, lambda x: -log_factorials(x))


def binomial(e, n_trials=N_TRIALS):
    chances = e.probabilities
    counts = np.arange(n_trials + 1.0)
    ways = gammaln(n_trials + 1) - gammaln(counts + 1) - gammaln(n_trials - counts + 1)
    base = None if n_trials == 1 else lambda x: ways[x.astype(np.intp)]
    odds = np.log(chances / (1 - chances))
    return linear(lambda x: [x], [odds], n_trials * np.log1p(-chances), base)


def multinomial(e):
    constants = np.full((e.n_states, 1), gammaln(N_TRIALS + 1))
    return linear(lambda x: [x], [np.log(e.probabilities)], constants, lambda x: -log_factorials(x))


def negative_binomial(e):
    sizes, chances = e.sizes.ravel(), (e.sizes / (e.sizes + e.means)).ravel()
    constants = sizes * np.log(chances) - gammaln(sizes)

    def table(x):
        n = np.arange(x.max() + 1)[:, None]
        logs = gammaln(n + sizes) - gammaln(n + 1) + n * np.log1p(-chances) + constants
        return logs[x[:, 0].astype(np.intp)]

    return table


def gamma(e):
    constants = -gammaln(e.shapes) - e.shapes * np.log(e.scales)
    return linear(lambda x: (np.log(x), x), [e.shapes - 1, -1 / e.scales], constants)


def von_mises(e):
    kappa = e.concentrations
    coefficients = [kappa * np.cos(e.means), kappa * np.sin(e.means)]
    constants = -np.log(2 * np.pi * i0e(kappa)) - kappa
    return linear(lambda x: (np.cos(x), np.sin(x)), coefficients, constants)


def wrapped_cauchy(e):
    rho = e.concentrations
    coefficients = [-2 * rho * np.cos(e.means), -2 * rho * np.sin(e.means)]
    below = linear(lambda x: (np.cos(x), np.sin(x)), coefficients, 1 + rho**2)
    constants = np.log((1 - rho.ravel() ** 2) / (2 * np.pi))
    return lambda x: constants - np.log(below(x))


def beta(e):
    constants = -betaln(e.alphas, e.betas)
    return linear(lambda x: (np.log(x), np.log1p(-x)), [e.alphas - 1, e.betas - 1], constants)


def log_normal(e):
    of_logs = normal(e.locations, e.scales**2, base=np.negative)
    return lambda x: of_logs(np.log(x))


def weibull(e):
    shapes, log_scales = e.shapes.ravel(), np.log(e.scales.ravel())

    def table(x):
        powers = ((logs := np.log(x)) - log_scales) * shapes
        return np.log(shapes) - logs + powers - np.exp(powers)

    return table


def student_t(e):
    centres, scales, nu = e.locations.ravel(), e.scales.ravel(), e.degrees_of_freedom.ravel()
    constants = -betaln(nu / 2, 0.5) - np.log(scales * np.sqrt(nu))
    return lambda x: constants - (nu + 1) / 2 * np.log1p(((x - centres) / scales) ** 2 / nu)


def mixture(e):
    tables = [normal(each.means, each.variances) for each in e.components]
    log_weights = np.log(e.weights).T[:, None]
    return lambda x: logsumexp(np.array([table(x) for table in tables]) + log_weights, axis=0)


def movement(e):
    steps, angles = gamma(e.parts["step"]), von_mises(e.parts["angle"])
    return lambda x: steps(x[:, :1]) + angles(x[:, 1:])


def random_gaussian(rng, shape):
    return hmmx.Gaussian(rng.normal(0, 2, shape), rng.uniform(0.5, 2, shape))


def random_correlated(rng, shape):
    factors = rng.normal(size=(*shape, 2 * shape[1]))
    return hmmx.Gaussian(rng.normal(size=shape), covariances=factors @ factors.mT / shape[1])


def uniform(family, *ranges, **options):
    return lambda rng, shape: family(*(rng.uniform(*each, shape) for each in ranges), **options)


def libhmm(name, arguments):
    """Its distribution of that name, given the arguments for all the states."""
    return lambda module, e, state: getattr(module, name)(
        *(values if np.isscalar(values) else values[state].item() for values in arguments(e))
    )


def libhmm_discrete(module, e, state):
    distribution = module.Discrete(e.probabilities.shape[1])
    for symbol, probability in enumerate(e.probabilities[state]):
        distribution.set_probability(symbol, probability)
    return distribution


random_gamma = uniform(hmmx.Gamma, (1, 5), (0.5, 4))
random_von_mises = uniform(hmmx.VonMises, (-3, 3), (0.5, 5))

FAMILIES = {
    "Categorical": Family(
        lambda rng, shape: hmmx.Categorical(rng.dirichlet(np.ones(shape[1]), shape[0])),
        lambda e: np.log(e.probabilities.T).__getitem__,
        libhmm_discrete,
    ),
    "Gaussian": Family(
        random_gaussian,
        lambda e: normal(e.means, e.variances),
        libhmm("Gaussian", lambda e: (e.means, np.sqrt(e.variances))),
    ),
    "Full covariance": Family(random_correlated, correlated),
    "Poisson": Family(
        uniform(hmmx.Poisson, (1, 20)), poisson, libhmm("Poisson", lambda e: [e.rates])
    ),
    "Bernoulli": Family(uniform(hmmx.Bernoulli, (0.05, 0.95)), lambda e: binomial(e, 1)),
    "Binomial": Family(
        uniform(hmmx.Binomial, (0.1, 0.9), n_trials=N_TRIALS),
        binomial,
        libhmm("Binomial", lambda e: (N_TRIALS, e.probabilities)),
    ),
    "Multinomial": Family(
        lambda rng, shape: hmmx.Multinomial(rng.dirichlet(np.ones(shape[1]), shape[0]), N_TRIALS),
        multinomial,
    ),
    "Negative binomial": Family(
        uniform(hmmx.NegativeBinomial, (1, 30), (2, 9)),
        negative_binomial,
        libhmm("NegativeBinomial", lambda e: (e.sizes, e.sizes / (e.sizes + e.means))),
    ),
    "Gamma": Family(random_gamma, gamma, libhmm("Gamma", lambda e: (e.shapes, e.scales))),
    "Log-normal": Family(
        uniform(hmmx.LogNormal, (-1, 3), (0.3, 1)),
        log_normal,
        libhmm("LogNormal", lambda e: (e.locations, e.scales)),
    ),
    "Weibull": Family(
        uniform(hmmx.Weibull, (1, 3), (1, 6)),
        weibull,
        libhmm("Weibull", lambda e: (e.shapes, e.scales)),
    ),
    "Beta": Family(
        uniform(hmmx.Beta, (1, 9), (1, 9)), beta, libhmm("Beta", lambda e: (e.alphas, e.betas))
    ),
    "Student t": Family(
        uniform(hmmx.StudentT, (-3, 3), (0.5, 2), (3, 9)),
        student_t,
        libhmm("StudentT", lambda e: (e.degrees_of_freedom, e.locations, e.scales)),
    ),
    "Von Mises": Family(
        random_von_mises, von_mises, libhmm("VonMises", lambda e: (e.means, e.concentrations))
    ),
    "Wrapped Cauchy": Family(uniform(hmmx.WrappedCauchy, (-3, 3), (0.2, 0.8)), wrapped_cauchy),
    "Gaussian mixture": Family(
        lambda rng, shape: hmmx.Mixture(
            rng.dirichlet([3, 3], shape[0]), [random_gaussian(rng, shape) for _ in range(2)]
        ),
        mixture,
    ),
    "Gamma with von Mises": Family(
        lambda rng, shape: hmmx.Columns(
            {
                "step": random_gamma(rng, (shape[0], 1)),
                "angle": random_von_mises(rng, (shape[0], 1)),
            }
        ),
        movement,
    ),
}
