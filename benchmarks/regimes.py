"""Kinds of problem for `fitting.py`. Each draws a true model, and data from it."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import hmmx

CONSTANT = 1e-60  # A variance so small that rounding to 20 decimals leaves one value.


class Problem(NamedTuple):
    truth: hmmx.HMM
    x: Any
    path: np.ndarray
    family: Any
    has_constant: bool = False


class Kind(NamedTuple):
    draw: Callable[[np.random.Generator, int, int], Problem]
    sizes: tuple[int, int]
    n_steps: int


def sticky(rng, size):
    stays = rng.uniform(0.9, 0.98, (size, 1))
    jumps = rng.uniform(0.2, 1, (size, size)) * (1 - np.eye(size))
    return stays * np.eye(size) + (1 - stays) * jumps / jumps.sum(axis=1, keepdims=True)


def cyclic(rng, size):
    return 0.85 * np.roll(np.eye(size), 1, axis=1) + 0.15 * rng.dirichlet(np.ones(size), size)


def sampled(rng, emissions, n_steps, family=None, chain=sticky):
    """Data in which every state has at least a third of an equal share of the steps."""
    size = emissions.n_states
    while True:
        truth = hmmx.HMM(np.full(size, 1 / size), chain(rng, size), emissions)
        sample = truth.sample(n_steps, rng=rng)
        if np.bincount(sample.indices, minlength=size).min() >= n_steps / (3 * size):
            return Problem(truth, sample.observations, sample.indices, family or type(emissions))


def ladder(rng, size, least, most):
    """Numbers from 0 up, in any order, with gaps from `least` to `most`."""
    return rng.permutation(np.append(0, rng.uniform(least, most, size - 1).cumsum()))


def orders_of_magnitude(rng, size):
    """Numbers whose largest is 10⁷ times the least, and of which no two are within a factor 4."""
    gaps = 0.6 + (7 - 0.6 * (size - 1)) * rng.dirichlet(np.ones(size - 1))
    return 10 ** rng.permutation(np.append(0, gaps.cumsum()))


def normals(rng, size):
    return hmmx.Gaussian(ladder(rng, size, 3, 6), rng.uniform(0.5, 1.3, size) ** 2)


def plain(rng, size, n_steps, chain=sticky):
    return sampled(rng, normals(rng, size), n_steps, chain=chain)


def levels(rng, size, n_steps):
    means = orders_of_magnitude(rng, size) / 100
    return sampled(rng, hmmx.Gaussian(means, (means * rng.uniform(0.02, 0.15, size)) ** 2), n_steps)


def levels_beside_noise(rng, size, n_steps):
    telling = levels(rng, size, n_steps).truth.emissions
    means, variances = np.c_[np.zeros(size), telling.means], np.c_[np.ones(size), telling.variances]
    return sampled(rng, hmmx.Gaussian(means, variances), n_steps)


def spreads(rng, size, n_steps):
    emissions = hmmx.Gaussian(np.full(size, 10), (orders_of_magnitude(rng, size) / 1000) ** 2)
    return sampled(rng, emissions, n_steps)


def constant(rng, size, n_steps, chain=sticky):
    """A meter that reads exactly 0 when it is off. Half of such meters round their readings."""
    means = np.append(0, 60 * 10 ** np.append(0, rng.uniform(0.3, 1.5, size - 2).cumsum()))
    variances = np.append(CONSTANT, (means[1:] * rng.uniform(0.03, 0.1, size - 1)) ** 2)
    problem = sampled(rng, hmmx.Gaussian(means, variances), n_steps, chain=chain)
    return problem._replace(x=problem.x.round(rng.choice([0, 20])), has_constant=True)


def stuck(rng, size, n_steps):
    """A sensor that sticks at a value in the midst of one state's readings."""
    means = ladder(rng, size - 1, 4, 6)
    emissions = hmmx.Gaussian([0.25, *means], [CONSTANT, *np.ones(size - 1)])
    return sampled(rng, emissions, n_steps)._replace(has_constant=True)


def rounded(rng, size, n_steps):
    """Whole numbers, with standard deviations from 0.6 to 2."""
    emissions = hmmx.Gaussian(ladder(rng, size, 5, 9), rng.uniform(0.6, 2, size) ** 2)
    problem = sampled(rng, emissions, n_steps)
    return problem._replace(x=problem.x.round())


def gaps(rng, size, n_steps):
    """A third of the steps are missing at random, and another fifth in one block."""
    problem = plain(rng, size, n_steps)
    x = np.where(rng.random(n_steps) < 1 / 3, np.nan, problem.x)
    x[rng.integers(n_steps) :][: n_steps // 5] = np.nan
    return problem._replace(x=x)


def mostly_missing(rng, size, n_steps):
    """Only 5,000 steps in a row are observed."""
    problem = plain(rng, size, 5000)
    before = rng.integers(n_steps - 5000)
    x = np.pad(problem.x, (before, n_steps - 5000 - before), constant_values=np.nan)
    return problem._replace(x=x)


def with_burst(rng, size, n_steps, share, mean, variance):
    """One stay in a last state, among the others, whose means are 0 or less."""
    usual = hmmx.Gaussian(-ladder(rng, size - 1, 3, 6), np.ones(size - 1))
    chain = sticky(rng, size - 1) if size > 2 else np.ones((1, 1))
    sample = hmmx.HMM(np.full(size - 1, 1 / (size - 1)), chain, usual).sample(n_steps, rng=rng)
    x, path, length = sample.observations.copy(), sample.indices.copy(), round(share * n_steps)
    burst = slice(first := rng.integers(n_steps - length), first + length)
    x[burst], path[burst] = mean + variance**0.5 * rng.standard_normal(length), size - 1
    counts = np.ones((size, size))
    np.add.at(counts, (path[:-1], path[1:]), 100)
    emissions = hmmx.Gaussian([*usual.means, mean], [*usual.variances, variance])
    truth = hmmx.HMM(np.full(size, 1 / size), counts / counts.sum(axis=1)[:, None], emissions)
    return Problem(truth, x, path, hmmx.Gaussian)


def correlated(rng, size, n_steps):
    factors = rng.standard_normal((size, 3, 6)) / 6**0.5
    emissions = hmmx.Gaussian(2 * rng.standard_normal((size, 3)), covariances=factors @ factors.mT)
    return sampled(rng, emissions, n_steps, hmmx.Gaussian.spec(covariance="full"))


def mixture(rng, size, n_steps):
    means, weights = ladder(rng, size, 6, 9), rng.dirichlet([8, 8], size)
    components = [hmmx.Gaussian(means + shift, np.full(size, 0.5)) for shift in (0, 3.5)]
    family = hmmx.Mixture.spec(hmmx.Gaussian, 2)
    return sampled(rng, hmmx.Mixture(weights, components), n_steps, family)


def track(rng, size, n_steps):
    families = {"step": hmmx.Gamma, "angle": hmmx.VonMises}
    parts = {name: FAMILIES[family.__name__](rng, size) for name, family in families.items()}
    return sampled(rng, hmmx.Columns(parts), n_steps, families)


def _scales(rng, size):
    return np.exp(ladder(rng, size, 1.5, 3))


def _angles(rng, size):
    return rng.uniform(-np.pi, np.pi) + 2 * np.pi * rng.permutation(size) / size


def _shares(rng, size):
    return (rng.permutation(size) + rng.uniform(0.4, 0.6, size)) / size


def _favourites(rng, size, n_outcomes):
    """Rows of probabilities, in each of which a different outcome has two thirds or more."""
    favourites = np.eye(n_outcomes)[rng.permutation(n_outcomes)[:size]]
    return (2 * favourites + rng.dirichlet(np.ones(n_outcomes), size)) / 3


FAMILIES = {
    "Categorical": lambda rng, k: hmmx.Categorical(_favourites(rng, k, 8)),
    "Bernoulli": lambda rng, k: hmmx.Bernoulli(0.15 + 0.7 * np.eye(k).repeat(2, axis=1)),
    "Multinomial": lambda rng, k: hmmx.Multinomial(_favourites(rng, k, 5), 6),
    "Poisson": lambda rng, k: hmmx.Poisson(_scales(rng, k)),
    "NegativeBinomial": lambda rng, k: hmmx.NegativeBinomial(2 * _scales(rng, k), np.full(k, 5)),
    "Gamma": lambda rng, k: hmmx.Gamma(rng.uniform(2, 5, k), _scales(rng, k)),
    "LogNormal": lambda rng, k: hmmx.LogNormal(ladder(rng, k, 1.5, 3), rng.uniform(0.3, 0.6, k)),
    "Weibull": lambda rng, k: hmmx.Weibull(rng.uniform(1.5, 3, k), _scales(rng, k)),
    "StudentT": lambda rng, k: hmmx.StudentT(ladder(rng, k, 4, 7), np.ones(k), np.full(k, 4)),
    "VonMises": lambda rng, k: hmmx.VonMises(_angles(rng, k), rng.uniform(3, 10, k)),
    "WrappedCauchy": lambda rng, k: hmmx.WrappedCauchy(_angles(rng, k), rng.uniform(0.6, 0.9, k)),
    "Beta": lambda rng, k: hmmx.Beta(30 * (shares := _shares(rng, k)), 30 * (1 - shares)),
    "Binomial": lambda rng, k: hmmx.Binomial(_shares(rng, k), 30),
}


def of_family(name, rng, size, n_steps):
    emissions = FAMILIES[name](rng, size)
    family = hmmx.Binomial.spec(n_trials=30) if name == "Binomial" else None
    return sampled(rng, emissions, n_steps, family)


def counts_of_all_sizes(rng, size, n_steps):
    return sampled(rng, hmmx.Poisson(orders_of_magnitude(rng, size)), n_steps)


def burst(share, mean=7, variance=1):
    return partial(with_burst, share=share, mean=mean, variance=variance)


KINDS = {
    "Short": Kind(plain, (2, 3), 200),
    "Many states": Kind(plain, (5, 8), 1500),
    "States in a cycle": Kind(partial(plain, chain=cyclic), (2, 5), 600),
    "Levels over seven orders": Kind(levels, (3, 6), 1000),
    "Those beside a column of noise": Kind(levels_beside_noise, (3, 5), 600),
    "Spreads over seven orders": Kind(spreads, (3, 5), 1000),
    "Counts over seven orders": Kind(counts_of_all_sizes, (3, 5), 600),
    "A constant state": Kind(constant, (2, 4), 1000),
    "A constant state in a cycle": Kind(partial(constant, chain=cyclic), (2, 3), 400),
    "A stuck sensor": Kind(stuck, (2, 3), 600),
    "Rounded": Kind(rounded, (2, 4), 600),
    "Gaps": Kind(gaps, (2, 4), 1000),
    "One burst of 1%": Kind(burst(0.01), (2, 4), 2000),
    "Full covariance": Kind(correlated, (2, 4), 600),
    "Mixture": Kind(mixture, (2, 2), 400),
    "Columns": Kind(track, (2, 3), 400),
    **{name: Kind(partial(of_family, name), (2, 3), 400) for name in FAMILIES},
    # In 400 steps, a rare state's row of symbols does not always pay for its parameters by BIC.
    "Categorical": Kind(partial(of_family, "Categorical"), (2, 3), 1000),
    "Variance 1e-10 in 2%": Kind(burst(0.02, 0, 1e-10), (2, 2), 20_000),
    "5,000 steps observed": Kind(mostly_missing, (2, 3), 200_000),
    "One burst of 0.1%": Kind(burst(0.001), (2, 2), 1_000_000),
}
