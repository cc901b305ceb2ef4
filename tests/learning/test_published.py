"""Published and independently computed fits."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hmmx
from hmmx.io.models import loads


@pytest.fixture(scope="module")
def cases(shared):
    files = (shared / "cases" / name for name in ("numerics.json", "textbook.json"))
    return {case["id"]: case for file in files for case in json.loads(file.read_text())["cases"]}


@pytest.fixture(scope="module")
def series(shared):
    def table(name):
        return pd.read_csv(shared / "data" / f"{name}.csv")

    return {
        "earthquakes": table("earthquakes")["count"],
        "geyser": table("geyser")["waiting"],
        "durations": table("geyser")["duration"],
        "nile": table("nile")["volume"],
        "elk": hmmx.Sequences.from_frame(table("elk_steps"), by="ID"),
        "lambda": "".join((shared / "data" / "lambda.fa").read_text().splitlines()[1:]),
    }


def model_of(case):
    return loads(json.dumps(case["model"]))


def arrays_of(model):
    chain = {"start": model.start, "transitions": model.transitions, "end": model.end}
    return chain | model.emissions.arrays()


def test_single_updates(cases):
    updates = [case for case in cases.values() if case.get("kind") == "em_step"]
    assert len(updates) == 9
    for case in updates:
        model, expected = model_of(case), case["expected"]
        fit = hmmx.fit(hmmx.Sequences(case["sequences"]), model, max_iter=1, tol=0)
        assert fit.history[0] == pytest.approx(expected["loglik_before"], rel=1e-10)
        old, new = arrays_of(model), arrays_of(fit.model)
        for name in new.keys() & expected.keys():
            for state, wanted in enumerate(expected[name]):
                if wanted is None:
                    assert_allclose(new[name][state], old[name][state], rtol=0)
                    assert any(f"state {state}" in note for note in fit.notes)
                elif name == "variances" and wanted == 0:
                    assert 0 < new[name][state] < 1e-6
                    assert fit.floored[name].tolist() == [True, False]
                else:
                    assert_allclose(new[name][state], wanted, rtol=1e-10, atol=1e-18)


@pytest.mark.parametrize("n", [1, 10])
def test_eisner(cases, n):
    case = cases["eisner_ice_cream"]
    expected = case["expected"][f"after_{n}_iterations"]
    fit = hmmx.fit(case["observations"], model_of(case), max_iter=n, tol=0)
    for name, values in arrays_of(fit.model).items():
        assert_allclose(values, expected[name], rtol=1e-9)
    assert np.exp(fit.log_likelihood) == pytest.approx(expected["likelihood"], rel=1e-10, abs=0)


def test_impossible_data_is_named(cases):
    case = cases["fit_impossible"]
    with pytest.raises(hmmx.HMMError, match="index 1 of sequence 1 has probability 0"):
        hmmx.fit(hmmx.Sequences(case["sequences"]), model_of(case))


def test_free_parameters(cases):
    case = cases["free_parameters"]
    assert hmmx.fit([0, 0, 0], model_of(case)).n_parameters == case["expected"]["n_free"]


def test_unknown_word(cases):
    case = cases["unknown_word"]
    words, tags = ([[pair[n] for pair in each] for each in case["training"]] for n in (0, 1))
    model = hmmx.fit(hmmx.Sequences(words), hmmx.Categorical, labels=tags).model
    with pytest.raises(hmmx.HMMError, match=case["expected_error"]):
        model.viterbi(case["observations"])
    lenient = model.replace(emissions=model.emissions.replace(unknown="missing"))
    assert list(lenient.viterbi(case["observations"]).states) == ["ADJ", "N", "V"]


def test_two_regimes_in_any_units(cases):
    case = cases["fit_two_regimes"]
    y, expected = np.array(case["observations"]), case["expected"]
    for seed, (scale, shift) in enumerate(case["transforms"]):
        fit = hmmx.fit(scale * y + shift, hmmx.Gaussian, 2, rng=seed)
        family, log_likelihood = fit.model.emissions, fit.log_likelihood + len(y) * np.log(scale)
        assert_allclose((family.means - shift) / scale, expected["means_about"], atol=1e-4)
        assert_allclose(family.variances / scale**2, expected["variances_about"], rtol=1e-3)
        assert log_likelihood == pytest.approx(expected["loglik_untransformed"], abs=1e-4)
        assert fit.model.viterbi(scale * y + shift).indices.tolist() == case["true_states"]
    capped = hmmx.fit(y, hmmx.Gaussian, 2, max_iter=1)
    assert (capped.converged, capped.stop_reason, capped.n_iterations) == (False, "max_iter", 1)


@pytest.mark.parametrize("scale", [1, 1e7])
def test_degenerate_columns_are_floored_and_reported(cases, scale):
    case = cases["fit_two_regimes"]
    y = scale * np.array(case["observations"])
    for other, spec, note in [
        (np.ones(len(y)), hmmx.Gaussian, "Column 1 is constant"),
        (2 * y, hmmx.Gaussian.spec(covariance="full"), "depends on others"),
    ]:
        x = np.column_stack([y, other])
        fit = hmmx.fit(x, spec, 2)
        assert fit.converged
        assert note in fit.notes[0]
        assert fit.model.viterbi(x).indices.tolist() == case["true_states"]


def test_earthquake_trace(series):
    model = hmmx.HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], hmmx.Poisson([10, 30]))
    fit = hmmx.fit(series["earthquakes"], model)
    assert_allclose(fit.history[:3], [-413.27542, -343.76023, -343.13618], atol=1e-5, rtol=0)
    assert fit.log_likelihood == pytest.approx(-341.8787, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "family", "n_states", "stationary", "best"),
    [
        ("earthquakes", hmmx.Poisson, 1, False, -391.9189),
        ("earthquakes", hmmx.Poisson, 2, True, -342.3183),
        ("earthquakes", hmmx.Poisson, 3, False, -328.5275),
        ("earthquakes", hmmx.Poisson, 4, True, -327.8316),
        ("geyser", hmmx.Gaussian, 2, True, -1092.794),
        ("geyser", hmmx.Gaussian, 3, False, -1050.3263),
        ("geyser", hmmx.Gaussian, 4, True, -1038.600),
        ("nile", hmmx.Gaussian, 2, False, -629.8045),
        ("elk", {"step": hmmx.Gamma, "angle": hmmx.VonMises}, 2, False, -1892.9745),
        ("lambda", hmmx.Categorical, 2, False, -66678.0713),
    ],
)
def test_default_fits_reach_the_best_known(series, name, family, n_states, stationary, best):
    for seed in range(2):
        fit = hmmx.fit(series[name], family, n_states, stationary=stationary, rng=seed)
        assert fit.log_likelihood == pytest.approx(best, abs=0.002)


@pytest.mark.parametrize(
    ("stationary", "aic", "bic"), [(False, 679.055, 708.456), (True, 676.921, 700.976)]
)
def test_selection_on_the_earthquakes(series, stationary, aic, bic):
    counts = series["earthquakes"]
    selection = hmmx.select(counts, hmmx.Poisson, range(1, 5), "aic", stationary=stationary)
    assert selection.best is selection[3]
    assert_allclose([selection.best.aic, selection.best.bic], [aic, bic], atol=1e-3, rtol=0)
    assert "best by AIC" in repr(selection).splitlines()[3]


def test_the_nile_is_the_same_in_any_units(series):
    plain = hmmx.fit(series["nile"], hmmx.Gaussian, 2).model
    for scale in (1e-8, 1e8):
        scaled = hmmx.fit(series["nile"] * scale, hmmx.Gaussian, 2).model
        assert_allclose(scaled.emissions.variances / scale**2, plain.emissions.variances, rtol=1e-9)
        assert_allclose(scaled.transitions, plain.transitions, atol=1e-9)


@pytest.mark.parametrize("n_states", [3, 4, 5])
def test_repeated_values_do_not_win_by_collapse(series, n_states):
    fit = hmmx.fit(series["durations"], hmmx.Gaussian, n_states)
    assert not fit.floored
    assert fit.log_likelihood > -240  # The best with two states.
    assert fit.model.emissions.variances.min() > 1e-4
