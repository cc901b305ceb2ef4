"""Each density is written once and run in several ways. Every way is held to an outside value."""

import mpmath
import numpy as np
import pytest
from families import EXAMPLES
from mpmath import log, loggamma, mpf
from numpy.testing import assert_allclose
from scipy import special, stats

import hmmx
from hmmx import engine
from hmmx.emissions.expressions import Expression
from hmmx.emissions.independent import time_last
from hmmx.emissions.kernels import expressions
from hmmx.emissions.special import digamma_gap, log_peak


def by_every_way(family, x):
    """From NumPy, which takes short data; from the family's kernel; and as the engine has it."""
    encoded = family.encode(x)
    by_numpy = [family.log_density(encoded[start : start + 500]) for start in range(0, len(x), 500)]
    by_engine = engine.log_table(family.scores(encoded), len(x), family.n_states)
    return np.concatenate(by_numpy), family.log_table(encoded), by_engine


@pytest.mark.parametrize("length", [1, 37, 2500])
@pytest.mark.parametrize("name", EXAMPLES)
def test_every_way_matches_scipy(name, length):
    example = EXAMPLES[name]
    x = example.data(max(length, 2))
    expected = np.column_stack([example.reference(x, state) for state in (0, 1)])
    for found in by_every_way(example.family, x[:length]):
        assert_allclose(found, expected[:length], rtol=1e-11, atol=1e-13)


# Each gives a family and its distribution in SciPy, from two tables of numbers between 0.1 and 1.
WIDE = {
    "gaussian": lambda a, b: (hmmx.Gaussian(a, b), stats.norm(a, b**0.5)),
    "poisson": lambda a, _: (hmmx.Poisson(9 * a), stats.poisson(9 * a)),
    "large poisson": lambda a, _: (hmmx.Poisson(5e3 * a), stats.poisson(5e3 * a)),
    "bernoulli": lambda a, _: (hmmx.Bernoulli(a), stats.bernoulli(a)),
    "binomial": lambda a, _: (hmmx.Binomial(a, 12), stats.binom(12, a)),
    "large binomial": lambda a, _: (hmmx.Binomial(a, 5000), stats.binom(5000, a)),
    "negative binomial": lambda a, b: (
        hmmx.NegativeBinomial(9 * a, 9 * b),
        stats.nbinom(9 * b, b / (a + b)),
    ),
    "large negative binomial": lambda a, b: (
        hmmx.NegativeBinomial(900 * a, 3 * b),
        stats.nbinom(3 * b, b / (300 * a + b)),
    ),
    "student t": lambda a, b: (hmmx.StudentT(a, b, 9 * a), stats.t(9 * a, a, b)),
    "gamma": lambda a, b: (hmmx.Gamma(300 * a, b), stats.gamma(300 * a, scale=b)),
    "beta": lambda a, b: (hmmx.Beta(300 * a, 9 * b), stats.beta(300 * a, 9 * b)),
    "von mises": lambda a, b: (hmmx.VonMises(30 * a, 9 * b), stats.vonmises(9 * b, 30 * a)),
}


@pytest.mark.parametrize(
    ("n_states", "n_features", "length"), [(1, 2, 3), (7, 5, 2101), (17, 3, 301), (8, 40, 700)]
)
@pytest.mark.parametrize("name", WIDE)
def test_many_states_and_features_with_gaps(name, n_states, n_features, length):
    rng = np.random.default_rng(0)
    family, distribution = WIDE[name](*rng.uniform(0.1, 1, (2, n_states, n_features)))
    x = family.sample(rng.integers(n_states, size=length), rng).astype(float)
    logs = (getattr(distribution, "logpmf", None) or distribution.logpdf)(x[:, None])
    x[gaps := rng.random(x.shape) < 0.1] = np.nan
    for found in by_every_way(family, x):
        assert_allclose(found, np.where(gaps[:, None], 0, logs).sum(axis=2), rtol=1e-11, atol=1e-11)

    if family.has_closed_form:  # Here the check is of the sums, on terms from NumPy.
        posteriors = rng.dirichlet(np.ones(n_states), length)
        expected = family.summed_terms(time_last(x)[0], posteriors.T[:, None] * ~gaps.T)
        for term, sums in family.statistics(x, posteriors).items():
            assert_allclose(sums, expected[term], rtol=1e-9, atol=1e-11, err_msg=term)


def negative_binomial(x, mean, size):
    ways = loggamma(x + size) - loggamma(size) - loggamma(x + 1)
    return ways + size * log(size / (size + mean)) + x * log(mean / (size + mean))


def student(x, location, scale, degrees):
    height = loggamma((degrees + 1) / 2) - loggamma(degrees / 2) - log(degrees * mpmath.pi) / 2
    return (
        height - log(scale) - (degrees + 1) / 2 * log(1 + ((x - location) / scale) ** 2 / degrees)
    )


def normal(x, mean, variance):
    return -((x - mean) ** 2 / variance + log(2 * mpmath.pi * variance)) / 2


EXACT = {
    hmmx.Gaussian: normal,
    hmmx.Poisson: lambda x, rate: x * log(rate) - rate - loggamma(x + 1),
    hmmx.Binomial: lambda x, p, n: log(mpmath.binomial(n, x)) + x * log(p) + (n - x) * log(1 - p),
    hmmx.NegativeBinomial: negative_binomial,
    hmmx.StudentT: student,
    hmmx.Gamma: lambda x, k, scale: (k - 1) * log(x) - x / scale - loggamma(k) - k * log(scale),
    hmmx.LogNormal: lambda x, location, scale: normal(log(x), location, scale**2) - log(x),
    hmmx.Weibull: lambda x, k, scale: log(k / x) + k * log(x / scale) - (x / scale) ** k,
    hmmx.Beta: lambda x, a, b: (a - 1) * log(x) + (b - 1) * log(1 - x) - log(mpmath.beta(a, b)),
    hmmx.VonMises: lambda x, mean, k: (
        k * mpmath.cos(x - mean) - log(2 * mpmath.pi * mpmath.besseli(0, k))
    ),
    hmmx.WrappedCauchy: lambda x, mean, rho: log(
        (1 - rho**2) / (1 + rho**2 - 2 * rho * mpmath.cos(x - mean)) / (2 * mpmath.pi)
    ),
}


@pytest.mark.parametrize(
    ("kind", "x", "parameters"),
    [
        (hmmx.Gaussian, 1e9 + 2e-3, [1e9, 1e-6]),
        (hmmx.Poisson, 255, [255.5]),
        (hmmx.Poisson, 1023, [1000.5]),
        (hmmx.Poisson, 10**9, [3]),
        (hmmx.Poisson, 0, [5e7]),
        (hmmx.Poisson, 50_003_000, [5e7]),
        (hmmx.Poisson, 70_100_000, [5e7]),
        (hmmx.Binomial, 25_003_000, [0.25, 10**8]),
        (hmmx.NegativeBinomial, 50_003_000, [5e7, 1e12]),
        (hmmx.NegativeBinomial, 50_003_000, [5e7, 0.3]),
        (hmmx.NegativeBinomial, 0, [2, 1e9]),
        (hmmx.StudentT, 1e9 + 2, [1e9, 0.5, 3]),
        (hmmx.StudentT, 2, [0, 1, 3e5]),
        (hmmx.StudentT, 1e100, [0, 1, 3]),
        (hmmx.Gamma, 1e9 + 40_000, [1e9, 1]),
        (hmmx.Gamma, 1e-200, [0.01, 3]),
        (hmmx.Gamma, 1e-320, [2, 1e10]),
        (hmmx.LogNormal, 1.7e308, [700, 3]),
        (hmmx.Weibull, 1e100, [3, 1]),
        (hmmx.Weibull, 1e-300, [3, 1]),
        (hmmx.Beta, 0.25001, [1e8, 3e8]),
        (hmmx.Beta, 1e-300, [0.01, 2]),
        (hmmx.VonMises, 1 + 1e-5, [1, 1e10]),
        (hmmx.VonMises, 1e6, [1, 3]),
        (hmmx.WrappedCauchy, 1 + 1e-9, [1, 1 - 1e-9]),
    ],
)
def test_extreme_values_keep_their_digits(kind, x, parameters):
    with mpmath.workdps(50):
        expected = float(EXACT[kind](mpf(x), *map(mpf, parameters)))
    first, *others = parameters
    family = kind([first], *(others if kind is hmmx.Binomial else ([each] for each in others)))
    assert_allclose(by_every_way(family, [x]), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("family", "x", "expected"),
    [
        (hmmx.Poisson([0, 300]), [0, 1, 10**6], [0, -np.inf, -np.inf]),
        (hmmx.Poisson([0]), [0, 1, 10**6], [0, -np.inf, -np.inf]),
        (hmmx.NegativeBinomial([0], [2]), [0, 1], [0, -np.inf]),
        (hmmx.Binomial([1], 5000), [5000, 0], [0, -np.inf]),
        (hmmx.Bernoulli([[0, 1]]), [[0, 1], [1, 1], [0, 0]], [0, -np.inf, -np.inf]),
        (hmmx.Gamma([2], [1e-10], [1]), [0, 1, 1e300], [0, -np.inf, -np.inf]),
        (hmmx.Gamma([2], [1e-10], [0]), [0, 1e300], [-np.inf, -np.inf]),
        (hmmx.Weibull([5], [1]), [1e300], [-np.inf]),
        (hmmx.Gaussian([[0, 0]], covariances=[[[1, 0.9], [0.9, 1]]]), [[1e308] * 2], [-np.inf]),
        (hmmx.Mixture([[1, 0]], [hmmx.Poisson([0]), hmmx.Poisson([2])]), [0, 1], [0, -np.inf]),
    ],
)
def test_what_is_certain_or_impossible(family, x, expected):
    for found in by_every_way(family, x):
        assert_allclose(found[:, 0], expected, atol=1e-13)


def test_multinomial_counts_in_the_millions_beside_small_ones():
    rows, p = [[25_001_000, 74_999_000, 0], [1, 2, 0]], [0.25, 0.75, 0]
    with mpmath.workdps(50):
        exact = [
            float(log(mpmath.binomial(a + b, a)) + a * log(p[0]) + b * log(p[1]))
            for a, b, _ in rows
        ]
    x = [*rows, [1, 1, 1], [10**6, 1, 1], [0, 0, 0], None]
    for found in by_every_way(hmmx.Multinomial([p]), x):
        assert_allclose(found[:, 0], [*exact, -np.inf, -np.inf, 0, 0], rtol=1e-12)


def correlated_case(n_states, n_features, length, share_missing, noise=1.0):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(n_states, n_features, n_features - 1))
    matrices = factors @ factors.mT + noise * np.eye(n_features)
    family = hmmx.Gaussian(rng.normal(1e6, 1, (n_states, n_features)), covariances=matrices)
    x = family.sample(rng.integers(n_states, size=length), rng)
    x[rng.random(x.shape) < share_missing] = np.nan
    if share_missing:
        x[5:9, 1:], x[9] = np.nan, np.nan
    return family, x, rng.dirichlet(np.ones(n_states), length)


@pytest.mark.parametrize("share_missing", [0, 0.3])
@pytest.mark.parametrize(
    ("n_states", "n_features", "length"), [(1, 2, 17), (9, 3, 70), (2, 16, 45), (3, 33, 40)]
)
def test_correlated_features_row_by_row(n_states, n_features, length, share_missing):
    family, x, posteriors = correlated_case(n_states, n_features, length, share_missing)
    logs, count = np.zeros((length, n_states)), np.zeros((n_states, 1))
    total, squares = np.zeros_like(family.means), np.zeros_like(family.covariances)
    for (step, state), weight in np.ndenumerate(posteriors):
        if not (seen := x[step] == x[step]).any():
            continue
        matrix, deviation = family.covariances[state], (x[step] - family.means[state])[seen]
        logs[step, state] = stats.multivariate_normal(cov=matrix[seen][:, seen]).logpdf(deviation)
        slopes = np.linalg.solve(matrix[seen][:, seen], matrix[seen]).T
        filled = slopes @ deviation
        count[state] += weight
        total[state] += weight * filled
        squares[state] += weight * (np.outer(filled, filled) + matrix - slopes @ matrix[seen])
    for found in by_every_way(family, x):
        assert_allclose(found, logs, rtol=1e-12)
    sums = family.statistics(x, posteriors)
    for name, expected in {"count": count, "total": total, "squares": squares}.items():
        assert_allclose(sums[name], expected, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("noise", [1e-3, 1e-12])
def test_a_gap_in_a_nearly_singular_normal_costs_no_digits(noise):
    family, x, _ = correlated_case(1, 3, 20, 0, noise)
    x[:, 1:] = np.nan
    expected = stats.norm(family.means[0, 0], family.covariances[0, 0, 0] ** 0.5).logpdf(x[:, :1])
    for found in by_every_way(family, x):
        assert_allclose(found, expected, rtol=1e-11)


def test_threads_change_no_bit():
    family, x, posteriors = correlated_case(4, 30, 3000, 0.1)
    found = []
    for n_threads in (1, 3):
        hmmx.set_threads(n_threads)
        try:
            found.append([family.log_table(x), family.statistics(x, posteriors)["squares"]])
        finally:
            hmmx.set_threads(None)
    assert all(map(np.array_equal, *found))
    assert_allclose(found[0][0][-40:], family.log_density(x[-40:]), rtol=1e-11)


def _several_functions(values, _):
    (x,) = values
    logs = np.log(x), np.log1p(x), np.log1p(0.0 - 0.5 / (1.0 + x))
    return *logs, np.exp(x), np.sin(x), log_peak(x), *digamma_gap(x)


def test_functions_on_lanes_match_those_of_numpy_and_scipy():
    x = np.geomspace(1e-20, 700, 4000)
    names, nothing = tuple("abcdefgh"), np.zeros((1, len(x), 1))
    found = expressions.sums(
        Expression(_several_functions, names=names), x[None], np.ones((1, 1)), nothing
    )[1:, 0]
    exact = np.log(x), np.log1p(x), np.log1p(-0.5 / (1 + x)), np.exp(x), np.sin(x)
    assert_allclose(found[:3], exact[:3], rtol=1e-15)
    assert_allclose(found[3:5], exact[3:], rtol=700 * 2**-52)  # As if x had been rounded.
    assert_allclose(found[5], x * np.log(x) - x - special.gammaln(x + 1), atol=3e-12, rtol=0)
    assert_allclose(found[6], np.log(x) - special.digamma(x), rtol=1e-11)
    assert_allclose(found[7], 1 / x - special.polygamma(1, x), rtol=1e-11)


@pytest.mark.parametrize("method", ["log_densities", "log_density"])
@pytest.mark.parametrize(
    "parent", [hmmx.Poisson([2, 9]), hmmx.Poisson([2, 9e5]), hmmx.Gamma([2, 3], [1, 2])]
)
def test_a_subclass_with_a_density_of_its_own_is_scored_by_it(parent, method):
    kind = type(parent)
    child = type("Halved", (kind,), {method: lambda self, x: getattr(kind, method)(self, x) - 1})
    x = parent.sample(np.arange(3000) % 2, np.random.default_rng(0))
    for found in by_every_way(child(**parent.parameters()), x):
        assert_allclose(found, parent.log_density(parent.encode(x)) - 1, rtol=1e-12)
