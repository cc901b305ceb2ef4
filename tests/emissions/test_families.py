"""What is particular to one family: extreme values, gaps within a step, and bad input."""

import mpmath
import numpy as np
import pandas as pd
import pytest
from families import MATRICES, MEANS
from numpy.testing import assert_allclose
from scipy import stats

import hmmx
from hmmx.emissions.kernels.sums import sums_by_code


def density(family, value):
    return family.log_density(family.encode([value]))[0, 0]


def alone(family):
    return hmmx.HMM([1], [[1]], family)


@pytest.mark.parametrize(
    "truth",
    [
        hmmx.Poisson([5e6, 5.02e6]),
        hmmx.NegativeBinomial([5e6, 6e6], [1e3, 1e4]),
        hmmx.Gaussian([1e9, 1e9 + 5], [1, 1]),
        hmmx.Gaussian([0, 1e9], [1, 1e-4]),
        hmmx.StudentT([1e9, 1e9 + 9], [1, 1], 4 * np.ones(2)),
        hmmx.Gamma([1e14, 1e14], [1e-5, 1.000001e-5]),
        hmmx.VonMises([1, 1.001], [1e8, 1e8]),
    ],
    ids=repr,
)
def test_narrow_states_far_from_zero_are_found(truth):
    model = hmmx.HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], truth)
    x = model.sample(500, rng=0).observations
    fit = hmmx.fit(x, type(truth), 2)
    assert fit.log_likelihood >= model.log_likelihood(x)
    assert all("one sequence" in note for note in fit.notes)


@pytest.mark.parametrize("shape", [0.05, 3, 30, 11_000])
def test_one_gamma_update_is_the_maximum(shape):
    x = np.random.default_rng(0).gamma(shape, 2, 500)
    start = alone(hmmx.Gamma([shape * 2], [3]))
    free = hmmx.fit(x, start, max_iter=1).model.emissions
    assert_allclose([*free.shapes, 0, *free.scales], stats.gamma.fit(x, floc=0), rtol=1e-7)
    held = hmmx.fit(x, start, max_iter=1, fixed="scales").model.emissions
    assert_allclose(float(mpmath.digamma(held.shapes[0])), np.log(x / 3).mean(), rtol=1e-10)


@pytest.mark.parametrize("concentration", [0.05, 2, 9_000, 11_000])
def test_one_von_mises_update_is_the_maximum(concentration):
    x = np.random.default_rng(0).vonmises(3.1, concentration, 500)
    fitted = hmmx.fit(x, alone(hmmx.VonMises([-1], [1])), max_iter=1).model.emissions
    assert_allclose([*fitted.concentrations, *fitted.means, 1], stats.vonmises.fit(x), rtol=1e-7)


def test_light_tails_reach_the_limits_of_t_and_negative_binomial():
    rng = np.random.default_rng(0)
    for x, wide, plain in [
        (rng.random(300), hmmx.StudentT, hmmx.Gaussian),
        (rng.binomial(10, 0.5, 300), hmmx.NegativeBinomial, hmmx.Poisson),
    ]:
        fit = hmmx.fit(x, wide, 1)
        assert fit.converged
        assert fit.log_likelihood == pytest.approx(hmmx.fit(x, plain, 1).log_likelihood, abs=1e-3)


def test_correlated_gaps_give_the_factored_maximum():
    """With only y missing, the maximum is x's own moments and the regression of y on x."""
    data = np.random.default_rng(0).multivariate_normal(MEANS[0], MATRICES[0], 200)
    x, (slope, intercept) = data[:, 0], np.polyfit(*data[:120].T, 1)
    data[120:, 1] = np.nan
    fitted = hmmx.fit(data, hmmx.Gaussian.spec("full"), 1, tol=1e-13).model.emissions
    assert_allclose(fitted.means[0], [x.mean(), intercept + slope * x.mean()], rtol=1e-6)
    assert_allclose(fitted.covariances[0, 0], [x.var(), slope * x.var()], rtol=1e-6)


@pytest.mark.parametrize("is_correlated", [False, True])
@pytest.mark.parametrize("length", [40, 30_000])
def test_gaussian_densities_are_those_of_the_features_seen(length, is_correlated):
    rng = np.random.default_rng(0)
    means, variances = rng.normal(0, 3, (5, 3)), rng.uniform(0.5, 2, (5, 3))
    matrices = variances[:, None] * np.eye(3) + 0.4 * is_correlated
    spreads = {"covariances": matrices} if is_correlated else {"variances": variances}
    x = rng.normal(0, 3, (length, 3))
    x[rng.random(x.shape) < 0.2] = np.nan
    expected = np.zeros((length, 5))
    for seen in filter(any, np.unique(x == x, axis=0)):
        steps = ((x == x) == seen).all(axis=1)
        for state in range(5):
            normal = stats.multivariate_normal(means[state, seen], matrices[state][seen][:, seen])
            expected[steps, state] = normal.logpdf(x[steps][:, seen])
    assert_allclose(hmmx.Gaussian(means, **spreads).log_density(x), expected, rtol=1e-12)


@pytest.mark.parametrize("n_states", [1, 2, 3, 7, 16, 17])
@pytest.mark.parametrize("length", [0, 1, 300])
def test_sums_by_code_match_numpy(n_states, length):
    rng = np.random.default_rng(0)
    posteriors, codes = rng.random((length, n_states)), rng.integers(5, size=length)
    assert_allclose(sums_by_code(codes, posteriors, 5), np.eye(5)[codes].T @ posteriors)


def test_columns_take_frames_mappings_and_rows():
    family = hmmx.Columns({"n": hmmx.Poisson([2]), "s": hmmx.Categorical([[0.25, 0.75]], "ab")})
    expected = stats.poisson(2).logpmf(3) + np.log(0.25 * 0.75)
    forms = [
        pd.DataFrame({"other": [0, 0], "s": ["a", "b"], "n": [3, None]}),
        {"s": "ab", "n": [3, None]},
        [(3, "a"), (None, "b")],
        [{"n": 3, "s": "a"}, None, {"n": None, "s": "b"}],
    ]
    for x in forms:
        assert alone(family).log_likelihood(x) == pytest.approx(expected)


def test_parts_named_in_different_orders_are_lined_up():
    rates = hmmx.Poisson({"b": 2, "a": 1})
    parts = {"x": rates, "y": hmmx.Mixture({"a": [1], "b": [1]}, [rates])}
    model = hmmx.HMM({"a": 1, "b": 0}, {"a": {"a": 1}, "b": {"b": 1}}, hmmx.Columns(parts))
    assert_allclose(model.emissions.moments()[0], [[1, 1], [2, 2]])


COUNTS = hmmx.Columns({"count": hmmx.Poisson([1])})


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: hmmx.Gamma([1, -1], [1, 1]), "shape of state 1 is not positive: -1"),
        (lambda: hmmx.Gamma([1], [1], [-1e-20]), "zero mass of state 0 is not between 0 and 1"),
        (lambda: hmmx.Gamma([[1, 1]], [[1, 1, 1]]), r"scales has shape \(1, 3\)"),
        (lambda: density(hmmx.Gamma([1], [1]), 0), "0 at index 0 .* zero_masses"),
        (lambda: density(hmmx.Bernoulli([0.5]), 2), "2 at index 0 is neither 0 nor 1"),
        (lambda: density(hmmx.Multinomial([[0.5, 0.5]]), [1, None]), "total unknown"),
        (lambda: hmmx.Gaussian([0, 1], [1, 2], tied=True), "variance of state 1 is tied"),
        (lambda: hmmx.Mixture([[1], [1]], [hmmx.Poisson([1])]), "'0' has 1 states, not 2"),
        (lambda: hmmx.Mixture([[0.5, 0.5]], [hmmx.Poisson([1])]), "2 columns"),
        (lambda: hmmx.Mixture([[0.5, 0.5]], [hmmx.Poisson([1]), COUNTS]), "the same features"),
        (lambda: hmmx.Columns({"x": hmmx.Poisson}), "column 'x' must be a family with its values"),
        (lambda: COUNTS.encode({"counts": [1]}), "no column 'count'. Did you mean 'counts'"),
        (lambda: COUNTS.encode({"count": [1, -2]}), "-2 in column 'count' at index 1"),
        (lambda: hmmx.Gaussian.spec(covariances="full"), "Did you mean 'covariance'"),
        (lambda: hmmx.fit([10, 350, 90], hmmx.VonMises, 1), "looks like degrees"),
    ],
)
def test_bad_input_is_named(action, message):
    with pytest.raises(hmmx.HMMError, match=message):
        action()
