"""Emissions with a formula, against SciPy's densities, least squares and the peers' cases."""

import itertools
import pickle

import numpy as np
import pytest
from scipy import special, stats
from statistical_cases import case

import hmmx
from hmmx import HMM, Gaussian, HMMError, Poisson, Sequences

START, MOVES = np.array([0.3, 0.7]), np.array([[0.9, 0.1], [0.2, 0.8]])
BETA = np.array([[0.2, 0.5], [1.0, -0.4]])
SPREAD = np.array([2.0, 5.0])

# Each family's other arguments, and its distribution at a predictor and a spread.
FAMILIES = {
    "Gaussian": ({"variances": SPREAD}, lambda e, s: stats.norm(e, np.sqrt(s))),
    "StudentT": (
        {"scales": SPREAD / 4, "degrees_of_freedom": [4, 4]},
        lambda e, s: stats.t(4, e, s / 4),
    ),
    "Poisson": ({}, lambda e, s: stats.poisson(np.exp(e))),
    "NegativeBinomial": ({"sizes": SPREAD}, lambda e, s: stats.nbinom(s, s / (s + np.exp(e)))),
    "Bernoulli": ({}, lambda e, s: stats.bernoulli(special.expit(e))),
    "Binomial": ({"n_trials": 9}, lambda e, s: stats.binom(9, special.expit(e))),
    "Gamma": ({"shapes": SPREAD}, lambda e, s: stats.gamma(s, 0, np.exp(e) / s)),
    "Weibull": (
        {"shapes": SPREAD},
        lambda e, s: stats.weibull_min(s, 0, np.exp(e) / special.gamma(1 + 1 / s)),
    ),
    "LogNormal": ({"scales": SPREAD / 8}, lambda e, s: stats.lognorm(s / 8, 0, np.exp(e))),
    "Beta": (
        {"precisions": 4 * SPREAD},
        lambda e, s: stats.beta(4 * s * special.expit(e), 4 * s * special.expit(-e)),
    ),
    "VonMises": ({"concentrations": SPREAD}, lambda e, s: stats.vonmises(s, e)),
    "WrappedCauchy": (
        {"concentrations": SPREAD / 8},
        lambda e, s: _WrappedCauchy(s / 8, e),
    ),
}


class _WrappedCauchy:
    def __init__(self, rho, mean):
        self.about_zero, self.mean = stats.wrapcauchy(rho), mean

    def logpdf(self, x):
        return self.about_zero.logpdf((x - self.mean) % (2 * np.pi))

    def rvs(self, random_state):
        return (self.about_zero.rvs(random_state=random_state) + self.mean) % (2 * np.pi)


def log_densities(distribution, y):
    return (distribution.logpmf if hasattr(distribution, "pmf") else distribution.logpdf)(y)


def over_all_paths(logs, start=START, moves=MOVES):
    paths = np.array(list(itertools.product(range(len(start)), repeat=len(logs))))
    chain = np.log(start)[paths[:, 0]] + np.log(moves)[paths[:, :-1], paths[:, 1:]].sum(axis=1)
    return special.logsumexp(chain + logs[np.arange(len(logs)), paths].sum(axis=1))


def regimes(n_steps, rng):
    return np.cumsum(rng.random(n_steps) < 0.05) % 2


def simulated(name, n_steps):
    rng, (others, law) = np.random.default_rng(1), FAMILIES[name]
    x, w, states = rng.normal(size=n_steps), rng.normal(size=n_steps) / 3, regimes(n_steps, rng)
    y = law(BETA[states, 0] + BETA[states, 1] * x + w, SPREAD[states]).rvs(random_state=rng)
    family = getattr(hmmx, name)(formula="y ~ x + offset(w)", coefficients=BETA, **others)
    return HMM(START, MOVES, family), {"y": y.astype(float), "x": x, "w": w}


@pytest.mark.parametrize("name", FAMILIES)
def test_each_family_scores_as_scipy_does(name):
    model, data = simulated(name, 8)
    at_each_step = FAMILIES[name][1](
        BETA[:, 0] + np.outer(data["x"], BETA[:, 1]) + data["w"][:, None], SPREAD
    )
    logs = log_densities(at_each_step, data["y"][:, None])
    data["y"][3], data["x"][3], logs[3] = np.nan, np.nan, 0
    assert model.log_likelihood(data) == pytest.approx(over_all_paths(logs), abs=1e-11)
    assert pickle.loads(pickle.dumps(model)).log_likelihood(data) == model.log_likelihood(data)


@pytest.mark.parametrize("name", FAMILIES)
def test_each_family_is_fitted_from_nothing_to_a_maximum(name):
    model, data = simulated(name, 600)
    options = {"n_trials": 9} if name == "Binomial" else {}
    fit = hmmx.fit(data, {"y": getattr(hmmx, name).spec(formula="~ x + offset(w)", **options)}, 2)
    assert fit.converged
    assert fit.log_likelihood >= hmmx.fit(data, model).log_likelihood - 0.01
    found = fit.model.emissions.columns["y"]
    for parameter, values in found.arrays().items():
        for place, factor in itertools.product(np.ndindex(values.shape), (0.99, 1.01)):
            moved = values.copy()
            moved[place] *= factor
            nearby = fit.model.replace(emissions=found.replace(**{parameter: moved}))
            assert nearby.log_likelihood(data) < fit.log_likelihood + 1e-4
    residuals = hmmx.pseudo_residuals(fit.model, data)
    assert abs(residuals.mean()) < 0.15
    assert 0.6 < residuals.std() < 1.15


def test_a_logistic_tail_keeps_its_digits():
    model = HMM([1], [[1]], hmmx.Bernoulli(formula="y ~ x", coefficients=[[0, 1]]))
    assert model.log_likelihood({"y": [0, 1], "x": [80, -90]}) == pytest.approx(-170, abs=1e-12)


def test_a_lag_stops_at_the_start_of_a_sequence_and_at_a_gap():
    model = HMM(START, MOVES, Gaussian(formula="~ lag(y)", coefficients=BETA, variances=SPREAD))
    sequences = [np.array([1.0, 2, 0.5, np.nan, 1, 3]), np.array([4.0]), np.array([2.0, 1, 0])]
    wanted = []
    for y in sequences:
        means = BETA[:, 0] + np.outer(np.r_[np.nan, y[:-1]], BETA[:, 1])
        logs = stats.norm(means, np.sqrt(SPREAD)).logpdf(y[:, None])
        wanted.append(over_all_paths(np.nan_to_num(logs)))
    assert model.log_likelihood(Sequences(sequences)) == pytest.approx(wanted, abs=1e-12)
    assert model.smooth({"y": sequences[0]}).shape == (6, 2)


def vector_series(n_steps, rng):
    states, y = regimes(n_steps, rng), np.zeros((n_steps, 2))
    weights = np.array([[[0.8, 0.1], [0, 0.5]], [[-0.4, 0], [0.6, 0.1]]])
    for t in range(1, n_steps):
        y[t] = weights[states[t]] @ y[t - 1] + [[1, 0], [0.7, 0.5]] @ rng.normal(size=2)
    return {"a": y[:, 0], "b": y[:, 1]}, weights


def test_one_state_of_a_vector_autoregression_is_least_squares():
    data, _ = vector_series(200, np.random.default_rng(0))
    fit = hmmx.fit(data, Gaussian.spec(formula="a + b ~ lag(a) + lag(b)", covariance="full"), 1)
    y = np.column_stack(list(data.values()))
    terms = np.column_stack([np.ones(199), y[:-1]])
    solution = np.linalg.lstsq(terms, y[1:])[0]
    residuals = y[1:] - terms @ solution
    assert fit.model.emissions.coefficients[0] == pytest.approx(solution.T)
    covariance = residuals.T @ residuals / 199
    assert fit.log_likelihood == pytest.approx(
        stats.multivariate_normal(cov=covariance).logpdf(residuals).sum()
    )
    assert (fit.n_parameters, fit.n_observations) == (9, 199)


@pytest.mark.parametrize("covariance", ["full", "diagonal", "spherical", "tied"])
def test_a_switching_vector_autoregression_with_gaps_is_recovered(covariance):
    data, weights = vector_series(1500, np.random.default_rng(0))
    data["a"][50::40] = np.nan
    fit = hmmx.fit(data, Gaussian.spec(formula="~ lag(a) + lag(b)", covariance=covariance), 2)
    found = fit.model.emissions.coefficients[:, :, 1:]
    assert found[np.argsort(-found[:, 0, 0])] == pytest.approx(weights, abs=0.13)
    assert np.diff(fit.history).min() > -1e-8
    family = fit.model.emissions
    for step in 1e-2 * np.eye(12).reshape(12, 2, 2, 3):
        moved = family.replace(coefficients=family.coefficients + step)
        assert fit.model.replace(emissions=moved).log_likelihood(data) < fit.log_likelihood


@pytest.mark.parametrize("family", [Gaussian, Poisson, hmmx.NegativeBinomial, hmmx.Gamma])
@pytest.mark.parametrize(("origin", "unit"), [(1950, 30), (0, 1e-9), (1.7e9, 100)])
def test_units_do_not_matter(family, origin, unit):
    frame = case("earthquakes_trend_2").frame
    fits = [
        hmmx.fit(frame.assign(z=z), {"count": family.spec(formula="~ z")}, 2)
        for z in (frame["trend"], origin + unit * frame["trend"])
    ]
    assert fits[1].log_likelihood == pytest.approx(fits[0].log_likelihood, abs=1e-3)


def test_a_given_model_is_fitted_on_raw_timestamps():
    frame = case("earthquakes_trend_2").frame
    flat = HMM(START, MOVES, Poisson(formula="count ~ z", coefficients=[[2.7, 0], [3.2, 0]]))
    near, far = (hmmx.fit(frame.assign(z=frame["year"] + each), flat) for each in (0, 1.7e9))
    assert far.log_likelihood == pytest.approx(near.log_likelihood, abs=1e-3)


def test_noise_far_smaller_than_the_trend_is_not_taken_for_a_collapse():
    rng = np.random.default_rng(0)
    data = {"t": np.arange(500.0), "y": 1e4 * np.arange(500.0) + rng.normal(size=500)}
    fit = hmmx.fit(data, Gaussian.spec(formula="y ~ t"), 1)
    assert not fit.floored
    assert fit.model.emissions.variances[0] == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("exposure", [1e-12, 1e12])
@pytest.mark.parametrize("family", [Poisson, hmmx.NegativeBinomial])
def test_the_size_of_an_exposure_only_moves_the_intercept(family, exposure):
    frame = case("seatbelts_exposure").frame
    spec = {"killed": family.spec(formula="~ law + offset(log(kms))")}
    fits = [hmmx.fit(frame.assign(kms=frame["kms"] * each), spec, 2) for each in (1, exposure)]
    assert fits[1].log_likelihood == pytest.approx(fits[0].log_likelihood, abs=1e-3)


def test_a_mixture_of_regressions_is_fitted_in_a_column():
    _, data = simulated("StudentT", 400)
    spec = Gaussian.spec(formula="~ x + offset(w)")
    mixed = hmmx.fit(data, {"y": hmmx.Mixture.spec(spec, 2)}, 2, restarts=4)
    assert mixed.log_likelihood > hmmx.fit(data, {"y": spec}, 2).log_likelihood


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Gaussian(formula="~ x", coefficients=[[1, 2, 3]], variances=[1]), "Intercept, x"),
        (lambda: Gaussian(formula="~ x", variances=[1]), "a formula and its coefficients"),
        (lambda: Gaussian(formula="~ x", coefficients=BETA, means=[0, 1]), "takes no 'means'"),
        (lambda: hmmx.Gamma(formula="~ x", coefficients=BETA), "also needs shapes"),
        (lambda: hmmx.Categorical.spec(formula="~ x"), "no mean"),
        (lambda: Gaussian.spec(formula="y ~ y + x"), r"write lag\(y\)"),
        (lambda: Gaussian.spec(formula="log(y) ~ x"), "must be a column"),
        (lambda: Gaussian.spec(formula="~ __import__('os')"), "refused"),
    ],
)
def test_a_wrong_family_gets_one_message(build, message):
    with pytest.raises(HMMError, match=message):
        build()


@pytest.mark.parametrize(
    ("family", "message"),
    [
        (Gaussian.spec(formula="~ lag(x)"), "say which column"),
        ({"y": Gaussian.spec(formula="~ xx")}, "Did you mean 'x'"),
        ({"y": Gaussian.spec(formula="~ gappy")}, "'gappy' at index 1 of sequence 'b' is missing"),
        ({"y": Gaussian.spec(formula="~ lag(gappy)")}, "index 1 of sequence 'b' is missing"),
        ({"y": Gaussian.spec(formula="~ x"), "x": Gaussian.spec(formula="~ y")}, "each other"),
        ({"y": Gaussian.spec(formula="x ~ 1")}, "has the response x"),
        ({"y": Poisson.spec(formula="~ x")}, "2.5 in column 'y' at index 2 of sequence 'b'"),
    ],
)
def test_wrong_data_gets_one_message(family, message):
    first = {"y": [1.0, 2, 4], "x": [0.0, 1, 3], "gappy": [1.0, 0, 2]}
    second = {"y": [3, 1, 2.5], "x": [2.0, 1, 5], "gappy": [1, np.nan, 2]}
    with pytest.raises(HMMError, match=message):
        hmmx.fit(Sequences({"a": first, "b": second}), family, 1)
