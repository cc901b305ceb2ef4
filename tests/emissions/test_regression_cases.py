"""Switching regressions that statsmodels and depmixS4 have fitted."""

import numpy as np
import pytest
from statistical_cases import case

import hmmx

FORMULAS = {
    "fedfunds_level": "~ 1",
    "fedfunds_lag": "~ rate_before",
    "fedfunds_taylor_2": "~ rate_before + output_gap + inflation",
    "fedfunds_taylor_3": "~ rate_before + output_gap + inflation",
    "kns_variance_3": "~ 1",
    "earthquakes_trend_2": "~ trend",
    "seatbelts_exposure": "~ law + offset(log(kms))",
    "large_regression": "~ x1 + x2",
}


def family_and_options(name):
    model = case(name).model
    if model["emissions"][0]["family"] == "poisson":
        return hmmx.Poisson, {}
    return hmmx.Gaussian, {"tied": "tied" in model}


def peer_model(name, formula=None):
    (family, options), values = family_and_options(name), case(name).peer_fit["parameters"]
    [(column, own)] = values["emissions"].items()
    if "sd" in own:
        options["variances"] = np.square(own["sd"])
    emissions = family(
        formula=formula or FORMULAS[name], coefficients=own["coefficients"], **options
    )
    start = values["start"] if case(name).model["start"] == "free" else "stationary"
    return hmmx.HMM(start, values["transitions"], hmmx.Columns({column: emissions}))


def fit_from_nothing(name, **settings):
    (family, options), model = family_and_options(name), case(name).model
    spec = {model["emissions"][0]["column"]: family.spec(formula=FORMULAS[name], **options)}
    is_stationary = model["start"] == "stationary"
    return hmmx.fit(case(name).data, spec, model["states"], stationary=is_stationary, **settings)


@pytest.mark.parametrize("name", FORMULAS)
def test_the_likelihood_is_the_peers(name):
    found = peer_model(name).log_likelihood(case(name).data)
    assert found == pytest.approx(case(name).peer_fit["loglik"], abs=1e-8, rel=1e-12)


def test_a_lag_is_the_peers_lagged_column():
    whole = case("fedfunds_level").frame
    found = peer_model("fedfunds_lag", "~ lag(rate)").log_likelihood(whole)
    assert found == pytest.approx(case("fedfunds_lag").peer_fit["loglik"], abs=1e-8)


@pytest.mark.parametrize(
    "name", ["fedfunds_level", "fedfunds_lag", "fedfunds_taylor_2", "earthquakes_trend_2"]
)
def test_a_fit_from_nothing_is_the_best_known(name):
    fit, best = fit_from_nothing(name), case(name).best_fit
    assert fit.log_likelihood == pytest.approx(best["loglik"], abs=0.01)
    assert fit.n_parameters == best["free_parameters"]


@pytest.mark.parametrize("name", ["fedfunds_taylor_3", "seatbelts_exposure"])
def test_a_hard_fit_is_as_good_as_the_peers_default(name):
    peer = case(name).peer_fit
    assert (
        fit_from_nothing(name).log_likelihood
        > peer.get("loglik_of_default_call", peer["loglik"]) - 0.01
    )


def test_frozen_coefficients_keep_their_values():
    returns = case("kns_variance_3")
    fit = hmmx.fit(returns.data, peer_model("kns_variance_3"), fixed="coefficients")
    assert not fit.model.emissions.columns["excess"].coefficients.any()
    assert fit.log_likelihood > returns.best_fit["loglik"] - 0.01
    assert fit.n_parameters == returns.best_fit["free_parameters"]
