"""Switching regressions that statsmodels and depmixS4 have fitted."""

import pytest
from statistical_cases import REGRESSIONS, case, fit_regression, regression_model

import hmmx


@pytest.mark.parametrize("name", REGRESSIONS)
def test_the_likelihood_is_the_peers(name):
    found = regression_model(case(name)).log_likelihood(case(name).data)
    assert found == pytest.approx(case(name).peer_fit["loglik"], abs=1e-8, rel=1e-12)


def test_a_lag_is_the_peers_lagged_column():
    whole = case("fedfunds_level").frame
    found = regression_model(case("fedfunds_lag"), "~ lag(rate)").log_likelihood(whole)
    assert found == pytest.approx(case("fedfunds_lag").peer_fit["loglik"], abs=1e-8)


@pytest.mark.parametrize(
    "name", ["fedfunds_level", "fedfunds_lag", "fedfunds_taylor_2", "earthquakes_trend_2"]
)
def test_a_fit_from_nothing_is_the_best_known(name):
    fit, best = fit_regression(case(name), 0), case(name).best_fit
    assert fit.log_likelihood == pytest.approx(best["loglik"], abs=0.01)
    assert fit.n_parameters == best["free_parameters"]


@pytest.mark.parametrize("name", ["fedfunds_taylor_3", "seatbelts_exposure"])
def test_a_hard_fit_is_as_good_as_the_peers_default(name):
    peer = case(name).peer_fit
    assert (
        fit_regression(case(name), 0).log_likelihood
        > peer.get("loglik_of_default_call", peer["loglik"]) - 0.01
    )


def test_frozen_coefficients_keep_their_values():
    returns = case("kns_variance_3")
    fit = hmmx.fit(returns.data, regression_model(returns), fixed="coefficients")
    assert not fit.model.emissions.columns["excess"].coefficients.any()
    assert fit.log_likelihood > returns.best_fit["loglik"] - 0.01
    assert fit.n_parameters == returns.best_fit["free_parameters"]


def test_a_stationary_poisson_model_is_the_peers():
    quakes = case("earthquakes_stationary_3")
    values, counts = quakes.peer_fit["parameters"], quakes.frame["count"]
    rates = hmmx.Poisson(values["emissions"]["count"]["rate"])
    found = hmmx.HMM("stationary", values["transitions"], rates).log_likelihood(counts)
    assert found == pytest.approx(quakes.peer_fit["loglik"], abs=1e-8)
    assert fit_regression(quakes, 0).log_likelihood > quakes.best_fit["loglik"] - 0.01
