"""Forecast quantiles, simulation onward from data, and both where observations feed on others."""

import itertools
import pickle

import numpy as np
import pytest
from scipy import stats

import hmmx
from hmmx import HMM, Categorical, Columns, Gaussian, HMMError, Poisson, Sequences

START, MOVES = np.array([0.3, 0.7]), np.array([[0.9, 0.1], [0.3, 0.7]])
LEVELS = [1e-9, 0.05, 0.5, 0.9, 1 - 1e-9]
AR = np.array([[1.0, 0.5, 0.2, 2.0], [-1.0, -0.4, 0.1, 0.5]])
VARIANCES = np.array([0.5, 2.0])
PAST = {"y": np.array([0.3, 1.0, 2.5, 1.5]), "x": np.array([0.0, 1, 0, 1])}
COMING = {"x": np.array([1.0, -1, 0.5])}


def autoregression(formula="y ~ lag(y) + lag(y, 2) + x"):
    return HMM(START, MOVES, Gaussian(formula=formula, coefficients=AR, variances=VARIANCES))


def test_quantiles_are_those_of_the_mixture():
    model = HMM(START, MOVES, Gaussian([0, 10], [1, 4]))
    forecast = model.forecast([0.5, 9], 3)
    for level, found in zip(LEVELS, forecast.quantile(LEVELS), strict=True):
        for weights, value in zip(forecast.state_probabilities, found, strict=True):
            assert weights @ stats.norm([0, 10], [1, 2]).cdf(value) == pytest.approx(
                level, rel=1e-9
            )
    assert np.array(forecast.interval(0.9)) == pytest.approx(forecast.quantile([0.05, 0.95]))
    assert pickle.loads(pickle.dumps(forecast)).quantile(0.5).shape == (3,)
    many = model.forecast(Sequences([[1.0], [0.5, 9]]), 3)
    assert many.quantile(0.9)[1] == pytest.approx(forecast.quantile(0.9))
    assert many[1].quantile(0.9) == pytest.approx(forecast.quantile(0.9))


@pytest.mark.parametrize(
    ("family", "law"),
    [
        (Poisson([0.5, 20]), stats.poisson([0.5, 20])),
        (hmmx.NegativeBinomial([3, 20], [3, 5]), stats.nbinom([3, 5], [0.5, 0.2])),
        (hmmx.Binomial([0.1, 0.8], 12), stats.binom(12, [0.1, 0.8])),
    ],
)
def test_a_quantile_of_counts_is_a_count(family, law):
    forecast = HMM(START, MOVES, family).forecast([1, 0])
    reached = law.cdf(np.arange(400)[:, None]) @ forecast.state_probabilities[0]
    assert forecast.quantile(LEVELS)[:, 0].tolist() == reached.searchsorted(LEVELS).tolist()


def test_columns_without_an_order_have_no_quantiles():
    step = hmmx.Gamma([2, 3], [1, 5], zero_masses=[0.3, 0.3])
    angle = hmmx.VonMises([0, 3], [1, 1])
    forecast = HMM(START, MOVES, Columns({"step": step, "angle": angle})).forecast([], 2)
    lower, upper = forecast.interval(0.5)
    assert lower[:, 0].tolist() == [0, 0]
    assert (upper[:, 0] > 1).all()
    assert np.isnan(upper[:, 1]).all()
    with pytest.raises(HMMError, match="no quantiles"):
        HMM(START, MOVES, angle).forecast([0.0]).quantile(0.5)
    with pytest.raises(HMMError, match="between 0 and 1"):
        forecast.interval(95)


def test_a_simulation_goes_on_from_the_data():
    model, x = HMM(START, MOVES, Gaussian([0, 10], [1, 4])), [0.5, 0.2]
    paths = model.sample(3, rng=0, after=x, n_sequences=20_000).observations.values.reshape(-1, 3)
    assert paths.mean(axis=0) == pytest.approx(model.forecast(x, 3).mean, abs=0.12)
    each = model.sample(2, rng=0, after=Sequences({"a": x, "b": []}))
    assert (each.observations.ids, each["b"].observations.shape) == (["a", "b"], (2,))


def test_a_regression_is_forecast_at_the_covariates_to_come():
    family = Poisson(formula="~ x + offset(log(n))", coefficients=[[0, 1], [2, -1]])
    model, coming = HMM(START, MOVES, Columns({"y": family})), {"x": [1.0, 0], "n": [2.0, 5]}
    forecast = model.forecast({"y": [3], "x": [0], "n": [1]}, covariates=coming)
    rates = np.array([[2 * np.e, 2 * np.e], [5, 5 * np.e**2]])
    assert forecast.mean[:, 0] == pytest.approx((forecast.state_probabilities * rates).sum(axis=1))
    assert forecast.quantile(0.8)[0, 0] == stats.poisson(2 * np.e).ppf(0.8)


def over_all_paths(model, n_steps):
    """Given the states, the last observation is normal: each path's chance, mean and variance."""
    first = model.filter(PAST)[-1] @ MOVES
    for path in map(np.array, itertools.product(range(2), repeat=n_steps)):
        means, loads = list(PAST["y"][-2:]), [np.zeros(n_steps)] * 2
        for step, state in enumerate(path):
            constant, one, two, slope = AR[state]
            means.append(constant + one * means[-1] + two * means[-2] + slope * COMING["x"][step])
            shock = np.eye(n_steps)[step] * np.sqrt(VARIANCES[state])
            loads.append(one * loads[-1] + two * loads[-2] + shock)
        yield first[path[0]] * MOVES[path[:-1], path[1:]].prod(), means[-1], loads[-1] @ loads[-1]


@pytest.mark.parametrize("is_linear", [True, False])
def test_an_autoregression_is_forecast_from_its_own_draws(is_linear):
    # The bend in the second formula lies beyond any value that is drawn.
    bent = "y ~ lag(y) + I(lag(y, 2) * (lag(y, 2) < 100)) + x"
    model = autoregression() if is_linear else autoregression(bent)
    forecast = model.forecast(PAST, covariates=COMING | {"y": [1e6] * 3})
    for step in range(3):
        weights, means, variances = np.array(list(over_all_paths(model, step + 1))).T
        mean, error = weights @ means, 1e-10 if is_linear or not step else 0.1
        assert forecast.mean[step] == pytest.approx(mean, abs=error)
        variance = weights @ (variances + (means - mean) ** 2)
        assert forecast.variance[step] == pytest.approx(variance, rel=error)
        reached = weights @ stats.norm(means, np.sqrt(variances)).cdf(forecast.quantile(0.9)[step])
        assert reached == pytest.approx(0.9, abs=0.01 if step else 1e-12)


def test_a_vector_autoregression_is_forecast_as_it_is_simulated():
    coefficients = [[[1, 0.5, 0.2], [0, -0.3, 0.6]], [[0, 0.1, 0], [2, 0.4, 0.4]]]
    covariances = [[[1, 0.8], [0.8, 1]], [[2, -1], [-1, 1]]]
    family = Gaussian(
        formula="~ lag(a) + lag(b)", coefficients=coefficients, covariances=covariances
    )
    model, x = HMM(START, MOVES, family), {"b": [1.0, 3], "a": [0.0, -2]}
    drawn = model.sample(4, rng=1, after=x, n_sequences=40_000).observations.values
    paths, forecast = np.stack([drawn["a"], drawn["b"]], 1).reshape(-1, 4, 2), model.forecast(x, 4)
    assert forecast.mean == pytest.approx(paths.mean(axis=0), abs=0.03)
    assert forecast.variance == pytest.approx(paths.var(axis=0), rel=0.04)


@pytest.mark.parametrize(
    "emissions",
    [
        autoregression().emissions,
        Poisson(formula="y ~ log(1 + lag(y)) + x", coefficients=[[0.5, 0.6, 0.3], [2, -0.3, 0]]),
        Columns(
            {
                "z": Gaussian(formula="~ y + lag(z)", coefficients=AR[:, :3], variances=VARIANCES),
                "y": hmmx.Bernoulli(formula="~ lag(z) + x", coefficients=AR[:, :3]),
            }
        ),
        Categorical(np.random.default_rng(0).dirichlet(np.ones(3), (2, 9)), "abc", order=2),
    ],
)
def test_a_sample_is_best_explained_by_the_model_that_drew_it(emissions):
    model, rng = HMM(START, MOVES, emissions), np.random.default_rng(0)
    covariates = Sequences([{"x": rng.normal(size=size)} for size in [0, 1, 2, *[150] * 30]])
    data = model.sample(rng=0, covariates=covariates).observations
    assert data.lengths.tolist() == covariates.lengths.tolist()
    fit = hmmx.fit(data, model)
    gain = fit.log_likelihood - model.log_likelihood(data).sum()
    assert 2 * gain < stats.chi2(fit.n_parameters).isf(0.001)


def test_a_sample_keeps_the_first_rows_that_it_is_given():
    drawn = autoregression().sample(covariates=PAST, rng=0).observations
    assert drawn["y"][:2].tolist() == [0.3, 1.0]
    assert (drawn["y"][2:] != PAST["y"][2:]).all()
    model = HMM(
        START, MOVES, Gaussian(formula="~ lag(y)", coefficients=AR[:, :2], variances=[1, 1])
    )
    assert np.isfinite(model.log_likelihood(model.sample(5).observations))
    assert model.forecast([1.0, 2], 2).mean == pytest.approx(model.forecast({"y": [1, 2]}, 2).mean)


@pytest.mark.parametrize("in_a_column", [False, True])
def test_symbols_are_forecast_from_their_context(in_a_column):
    family = Categorical(np.random.default_rng(0).dirichlet(np.ones(2), (2, 4)), "ab", order=2)
    model = HMM(START, MOVES, family)
    wanted = np.zeros((3, 2))
    for ending in itertools.product("ab", repeat=3):
        chance = model.likelihood("abba" + "".join(ending)) / model.likelihood("abba")
        wanted[np.arange(3), ["ab".index(each) for each in ending]] += chance
    assert model.forecast("abba", 3).symbol_probabilities == pytest.approx(wanted)
    if in_a_column:
        model = model.replace(emissions=Columns({"s": family}))
    drawn = model.sample(3, rng=0, after=list("abba"), n_sequences=20_000).observations.values
    is_a = (drawn["s"] if in_a_column else drawn).reshape(-1, 3) == "a"
    assert is_a.mean(axis=0) == pytest.approx(wanted[:, 0], abs=0.012)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.forecast(PAST, 2), r"reads the columns \('x',\)"),
        (lambda model: model.forecast(PAST, covariates={"x": [1, None]}), "'x' at index 1 is miss"),
        (lambda model: model.forecast(PAST, 5, covariates=COMING), "has 3 rows"),
        (
            lambda model: model.forecast({"y": [1, 2, None], "x": [0] * 3}, covariates=COMING),
            "depends on the last 1 value of 'y'",
        ),
    ],
)
def test_what_is_lacking_is_named(call, message):
    with pytest.raises(HMMError, match=message):
        call(autoregression())


@pytest.mark.parametrize("family", [Gaussian, Poisson])
def test_a_sample_that_explodes_says_so(family):
    others = {"variances": [1]} if family is Gaussian else {}
    model = HMM([1], [[1]], family(formula="~ lag(y)", coefficients=[[3, 3]], **others))
    with pytest.raises(HMMError, match="exploded"):
        model.sample(2000, rng=0)
