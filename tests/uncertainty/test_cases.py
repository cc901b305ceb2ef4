"""Errors and intervals against those of moveHMM, msm and the other cases in ../shared."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statistical_cases import case, chain_formulas, families, peer_emissions
from transitions.test_rates import data_of, model_of

import hmmx

# By a case's name for a parameter, its name here.
NAMES = {
    "start_coefficients": "start",
    "transition_coefficients": "transitions",
    "sd": "standard_deviations",
    "mean": "means",
    "rate": "rates",
    "zero_mass": "zero_masses",
    "concentration": "concentrations",
}
DISCRETE = [
    "speed_pacc",
    "elk_water_2",
    "balance_age",
    "fedfunds_level",
    "fedfunds_lag",
    "fedfunds_taylor_2",
    "fedfunds_taylor_3",
    "kns_variance_3",
    "earthquakes_trend_2",
    "seatbelts_exposure",
    "earthquakes_stationary_3",
    "speed_fixed",
    "speed_tied_slopes",
    "speed_tied_rows",
]


def emissions_of(example, parameters):
    column = example.model["emissions"][0]
    name, given = column["column"], parameters["emissions"][column["column"]]
    if "rate" in given:
        return hmmx.Columns({name: hmmx.Poisson(given["rate"])})
    if len(example.model["emissions"]) > 1:
        return peer_emissions(example, parameters)
    terms = ["1", *column["covariates"]]
    if "exposure" in column:
        terms.append(f"offset(log({column['exposure']}))")
    arguments = {"formula": "~ " + " + ".join(terms), "coefficients": given["coefficients"]}
    if column["family"] == "poisson":
        return hmmx.Columns({name: hmmx.Poisson(**arguments)})
    variances, is_tied = np.square(given["sd"]), "tied" in example.model
    return hmmx.Columns({name: hmmx.Gaussian(**arguments, variances=variances, tied=is_tied)})


def from_best_fit(name):
    example = case(name)
    given, formulas, form = example.best_fit["parameters"], chain_formulas(example), example.model
    start = given.get("start", "uniform")
    transitions = given.get("transitions", np.eye(form["states"]))
    if "start" in formulas:
        start = hmmx.Logit(formulas["start"], given["start_coefficients"])
    options = {"stationary": form["start"] == "stationary"}
    if "transitions" in formulas:
        reference = 0 if form["reference"] == "first state" else None
        coefficients = given["transition_coefficients"]
        transitions = hmmx.Logit(formulas["transitions"], coefficients, reference)
        ties = [[place.split("/")[1:] for place in tie] for tie in form.get("tied", [])]
        options["tied"] = [[("transitions", *map(int, place)) for place in tie] for tie in ties]
    if "fixed" in form:
        first_row = {"start": True, "probabilities": [[True, True], [False, False]]}
        options["fixed"] = first_row if "start" in form["fixed"] else "coefficients"
    model = hmmx.HMM(start, transitions, emissions_of(example, given))
    return hmmx.fit(example.data, model, **options)


def entries(errors, prefix=""):
    """Each parameter of a case's errors, under its name here."""
    for name, each in errors.items():
        if isinstance(each, dict):
            yield from entries(each, "" if name == "emissions" else f"{name}.")
        else:
            yield prefix + NAMES.get(name, name), np.array(each, float)


@pytest.mark.parametrize("name", DISCRETE)
def test_errors_agree_within_one_percent(name):
    fit, best = from_best_fit(name), case(name).best_fit
    assert fit.log_likelihood == pytest.approx(best["loglik"], abs=1e-4)
    for path, expected in entries(best["standard_errors"]):
        is_plain_mean = path == "rt.coefficients"
        found = fit.standard_errors["rt.means" if is_plain_mean else path].reshape(expected.shape)
        # The cases give an entry that is held on a boundary an error of about 0.
        is_held = np.isnan(found)
        assert (expected[is_held] < 1e-6).all(), path
        assert_allclose(found[~is_held], expected[~is_held], rtol=0.01, atol=1e-9, err_msg=path)


def test_the_elk_have_the_bands_and_intervals_of_move_hmm():
    example = case("elk_water_2")
    fit = hmmx.fit(example.data, families(example), 2, transitions="~ water")
    peer, water = example.peer_fit["predictions"], {"water": [-1, 0, 1, 2]}
    functions = {
        "transitions": lambda model: model.transitions.at(water),
        "stationary": lambda model: model.transitions.stationary_at(water),
    }
    for name, function in functions.items():
        band = fit.estimate(function)
        assert_allclose([band.lower, band.upper], [peer[name]["lower"], peer[name]["upper"]], 0.01)
    ends = example.peer_fit["interval_95"]
    for name in "mean", "sd":
        expected = [ends[side]["step"][name] for side in ("lower", "upper")]
        assert_allclose(fit.intervals()[f"step.{NAMES[name]}"], expected, rtol=0.01)


def test_coefficients_that_run_off_get_no_error_and_the_rest_do():
    rows = from_best_fit("elk_water_3").summary().rows
    lost = {row.parameter for row in rows if row.remark == "runs off"}
    assert lost == {f"transitions.coefficients[0][1][{term}]" for term in ("Intercept", "water")}
    assert all(row.standard_error > 0 for row in rows if not row.remark)


@pytest.mark.parametrize("name", ["cav", "cav_misclassified", "fev_acute"])
def test_rates_have_the_errors_of_their_cases(name):
    best = case(name).best_fit
    tied = {"coefficients": [0, 1]} if name == "fev_acute" else None
    fit = hmmx.fit(data_of(name), model_of(name, best["parameters"]), tied=tied)
    for path, expected in entries(best["standard_errors"]):
        assert_allclose(fit.standard_errors[path][: len(expected)], expected, rtol=0.01)
    assert not any(row.remark == "fixed" for row in fit.summary().rows)


def test_stays_and_hazard_ratios_have_the_intervals_of_msm():
    plain, by_sex = (
        hmmx.fit(data_of(name), model_of(name, case(name).best_fit["parameters"]))
        for name in ("cav", "cav_sex")
    )
    stays = case("cav").peer_fit["predictions"]["mean_stay"]
    expected = [[each[end] for each in stays] for end in "LU"]
    assert_allclose(np.array(plain.intervals()["mean_stays"])[:, :3], expected, rtol=0.01)

    peer = case("cav_sex").peer_fit
    margins = 1.96 * np.array(peer["standard_errors"]["rate_coefficients"])
    expected = np.exp(peer["parameters"]["rate_coefficients"] + margins * [[[[-1]]], [[[1]]]])
    expected[:, 1, 3] = np.nan  # It runs off, and msm gives it an error of 71.
    assert_allclose(by_sex.intervals()["hazard_ratios"], expected, rtol=0.01)
    assert hmmx.compare(plain, by_sex).p_value == pytest.approx(0.0508, abs=1e-4)


def test_stays_of_any_law_have_the_errors_of_their_case():
    example = case("muskox_dwell_negbin")
    given, expected = example.best_fit["parameters"], example.best_fit["standard_errors"]
    stays = hmmx.NegativeBinomial(given["dwell"]["mean"], given["dwell"]["size"])
    mean, spread = (np.array(given["emissions"]["step"][name]) for name in ("mean", "sd"))
    steps = hmmx.Columns({"step": hmmx.Gamma((mean / spread) ** 2, spread**2 / mean)})
    durations = hmmx.Durations(given["jumps"], stays, example.model["longest"])
    fit = hmmx.fit(example.frame, hmmx.HMM("stationary", durations, steps))
    errors = fit.standard_errors
    assert_allclose(errors["stays.means"], expected["dwell"]["mean"], rtol=0.01)
    assert_allclose(errors["sizes"], [np.nan, expected["dwell"]["size"][1], np.nan], rtol=0.01)
    assert_allclose(np.nan_to_num(errors["jumps"]), expected["jumps"], rtol=0.01)
    assert_allclose(errors["step.means"], expected["emissions"]["step"]["mean"], rtol=0.01)
    assert_allclose(errors["mean_stays"], errors["stays.means"], rtol=0.05)


def test_an_autoregression_with_covariates_has_the_errors_of_its_case():
    example = case("filardo")
    given = example.best_fit["parameters"]
    family = hmmx.Autoregressive(given["mean"], [given["sd"] ** 2] * 2, given["ar"], tied=True)
    moves = hmmx.Logit("~ leading_before", given["transition_coefficients"], reference=1)
    fit = hmmx.fit(example.frame, hmmx.HMM("stationary", moves, family, columns="growth"))
    for path, expected in entries(example.best_fit["standard_errors"]):
        assert_allclose(fit.standard_errors[path], expected, rtol=0.01, err_msg=path)
