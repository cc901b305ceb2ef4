"""Hamilton's autoregression, whose mean switches."""

import numpy as np
import pytest
from listing import Listing, assert_as_listed
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from statistical_cases import case

import hmmx
from hmmx import HMM, Autoregressive, HMMError

MOVES = [[0.8, 0.2], [0.3, 0.7]]
FAMILY = Autoregressive([0.0, 2], [1, 0.4], [0.6, -0.3])
MODEL = HMM([0.3, 0.7], MOVES, FAMILY)
X = np.array([0.3, 1.9, 2.4, -0.2, 0.5, 2.2, 1.4])
LOGIT = hmmx.Logit("~ z", [[[0, 0], [-1, 0.8]], [[-0.5, -1], [0, 0]]])


def test_every_answer_is_that_of_listing_all_paths():
    assert_as_listed(MODEL, X)
    assert_as_listed(MODEL, np.where(np.arange(7) == 3, np.nan, X))
    moves = [[0.5, 0.5, 0], [0.1, 0.6, 0.3], [0.4, 0, 0.6]]
    assert_as_listed(HMM("stationary", moves, Autoregressive([0, 1, 2], [1, 2, 3], [0.5])), X[:5])


def test_so_it_is_with_covariates_on_the_transitions():
    model = HMM([0.3, 0.7], LOGIT, FAMILY, columns="y")
    data = {"y": X, "z": np.linspace(-1, 2, 7)}
    moves = np.log(model.transitions.at(data))

    def log_prior(path):
        return np.log(model.start[path[0]]) + moves[np.arange(1, 7), path[:-1], path[1:]].sum()

    assert_as_listed(model, X, Listing(model, X, log_prior), data)


def test_no_lag_reaches_across_sequences():
    parts = [X[:4], X[:0], X[4:5], X[2:]]
    expected = [MODEL.log_likelihood(each) for each in parts]
    assert_allclose(MODEL.log_likelihood(hmmx.Sequences(parts)), expected, atol=1e-12)
    assert_allclose(MODEL.step_log_likelihoods(X)[:2], 0, atol=1e-12)


def test_other_columns_may_stand_beside_it():
    counts, other = np.array([0, 3, 4, 1, 0, 2, 5]), Autoregressive([1.0, 0], [1, 1], [0.4])
    columns = {"y": FAMILY, "n": hmmx.Poisson([1, 4]), "w": other}
    listings = [
        Listing(MODEL.replace(emissions=family), x)
        for family, x in zip(columns.values(), (X, counts, -X), strict=True)
    ]
    joints = listings[0].log_priors + sum(each.steps.sum(axis=1) for each in listings)
    model, data = MODEL.replace(emissions=hmmx.Columns(columns)), {"y": X, "n": counts, "w": -X}
    assert_allclose(model.log_likelihood(data), np.logaddexp.reduce(joints))
    assert model.viterbi(data) == listings[0].paths[joints.argmax()].tolist()


def test_a_forecast_is_the_mixture_over_all_paths():
    n_seen, n_ahead = 4, 3
    listing = Listing(MODEL, np.append(X[:n_seen], [np.nan] * n_ahead))
    weights, paths = np.exp(listing.log_joints - listing.log_likelihood), listing.paths
    deviations = np.zeros(paths.shape)
    deviations[:, :n_seen] = X[:n_seen] - FAMILY.means[paths[:, :n_seen]]
    responses = np.zeros((n_seen + n_ahead,) * 2)  # Of each step, to the noise of each step.
    for t in range(n_seen, n_seen + n_ahead):
        deviations[:, t] = deviations[:, [t - 1, t - 2]] @ FAMILY.ar
        responses[t] = FAMILY.ar @ responses[[t - 1, t - 2]] + np.eye(len(responses))[t]
    means = (FAMILY.means[paths] + deviations)[:, n_seen:]
    variances = (FAMILY.variances[paths] @ responses.T**2)[:, n_seen:]

    forecast = MODEL.forecast(X[:n_seen], n_ahead)
    assert_allclose(forecast.mean, weights @ means)
    assert_allclose(forecast.variance, weights @ (variances + means**2) - forecast.mean**2)
    below = weights @ stats.norm(means, np.sqrt(variances)).cdf(forecast.quantile(0.8))
    assert_allclose(below, 0.8, atol=0.01)
    with pytest.raises(HMMError, match="last 2 values"):
        MODEL.forecast([1, 2, np.nan, 3])


def test_samples_have_standard_residuals_and_give_the_model_back():
    x = MODEL.sample(100, rng=0, n_sequences=60).observations
    residuals = hmmx.pseudo_residuals(MODEL, x).values
    assert_array_equal(np.isnan(residuals), np.arange(6000) % 100 < 2)
    assert stats.kstest(residuals[~np.isnan(residuals)], "norm").pvalue > 0.01
    fit = hmmx.fit(x, MODEL)
    assert fit.n_observations == 60 * 98
    for name, values in FAMILY.arrays().items():
        assert (
            abs(fit.model.emissions.arrays()[name] - values) < 4 * fit.standard_errors[name]
        ).all()


def peers_model(name):
    found = case(name).peer_fit["parameters"]
    family = Autoregressive(found["mean"], [found["sd"] ** 2] * 2, found["ar"], tied=True)
    moves = found.get("transitions") or hmmx.Logit(
        "~ leading_before", found["transition_coefficients"], reference=1
    )
    return HMM("stationary", moves, family, columns="growth")


@pytest.mark.parametrize(
    ("name", "moves"), [("hamilton_gnp", None), ("filardo", "~ leading_before")]
)
def test_the_published_models(name, moves):
    published, spec = case(name), hmmx.Gaussian.spec(ar=4, tied=True)
    scored = peers_model(name).log_likelihood(published.frame)
    assert scored == pytest.approx(published.peer_fit["loglik"], abs=1e-6)

    fit = hmmx.fit(published.frame, {"growth": spec}, 2, transitions=moves, stationary=True)
    best = published.best_fit
    assert fit.log_likelihood == pytest.approx(best["loglik"], abs=1e-3)
    assert fit.n_parameters == best["free_parameters"]
    for ours, theirs in ("growth.means", "mean"), ("growth.ar", "ar"):
        assert_allclose(fit.standard_errors[ours], best["standard_errors"][theirs], rtol=0.01)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: hmmx.fit(X, hmmx.Gaussian.spec(ar=30), 2), "100,000 histories"),
        (lambda: hmmx.fit(X, hmmx.Gaussian.spec(ar=1.5), 2), "number of lags"),
        (lambda: hmmx.fit(np.ones((9, 2)), hmmx.Gaussian.spec(ar=1), 2), "one column"),
        (lambda: hmmx.Gaussian.spec(ar=1, formula="~ z"), "joined with formula"),
        (lambda: hmmx.fit(X, hmmx.Gaussian.spec(ar=1), 2, durations=hmmx.Poisson), "one model"),
        (lambda: hmmx.Mixture([[1.0], [1.0]], [FAMILY]), "mixture"),
        (lambda: hmmx.pseudo_residuals(MODEL, X, "others"), "given the past"),
        (lambda: hmmx.fit(X, MODEL, tied="ar"), "share already"),
        (lambda: hmmx.fit(X, hmmx.Gaussian.spec(ar=3), 2, order_by="ar"), "unknown"),
        (lambda: hmmx.explain(MODEL, X), "autoregress"),
    ],
)
def test_what_is_refused(attempt, message):
    with pytest.raises(HMMError, match=message):
        attempt()
