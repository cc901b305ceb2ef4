"""Emissions that read covariates or earlier symbols, on every path that a plain model has."""

import json

import numpy as np
import pandas as pd
import pytest

import hmmx
from hmmx import HMM, Bernoulli, Categorical, Columns, Gaussian, HMMError, Poisson, Sequences
from hmmx.io.models import dumps, loads

MOVES = [[0.95, 0.05], [0.1, 0.9]]
FORMULA = "~ lag(y) + x"
TRUTH = HMM(
    [0.5, 0.5],
    MOVES,
    Gaussian(formula=f"y {FORMULA}", coefficients=[[0, 0.5, 1], [2, 0.5, -1]], variances=[1, 1]),
)
FAMILY = {"y": Gaussian.spec(formula=FORMULA)}


@pytest.fixture(scope="module")
def drawn():
    return TRUTH.sample(covariates={"x": np.random.default_rng(0).normal(size=400)}, rng=0)


@pytest.fixture(scope="module")
def frame(drawn):
    return pd.DataFrame(drawn.observations)


def coefficients(fit):
    return fit.model.emissions.columns["y"].coefficients


def test_a_stream_gives_the_same_however_the_data_is_cut(frame):
    table = np.random.default_rng(0).dirichlet(np.ones(2), (2, 4))
    symbols = HMM([0.5, 0.5], MOVES, Categorical(table, "ab", order=2))
    rows = [frame[:1], frame.iloc[1], frame.iloc[2].to_dict(), frame[3:20]]
    for model, x, chunks in (TRUTH, frame[:20], rows), (symbols, "abbab", ["a", "b", "bab"]):
        stream = model.stream()
        beliefs = np.vstack([stream.update(chunk) for chunk in chunks])
        assert beliefs == pytest.approx(model.filter(x))
        assert stream.log_likelihood == pytest.approx(model.log_likelihood(x))


def test_labelled_states_are_fitted_by_least_squares(drawn, frame):
    fit = hmmx.fit(frame, FAMILY, labels=drawn.states)
    terms = np.column_stack([np.ones(400), frame["y"].shift(), frame["x"]])[1:]
    for state in 0, 1:
        own = drawn.indices[1:] == state
        wanted = np.linalg.lstsq(terms[own], frame["y"][1:][own])[0]
        assert coefficients(fit)[state] == pytest.approx(wanted)


def test_a_weight_is_a_repeat_and_unscored_steps_are_counted(frame):
    first, second = frame[:150], frame[150:].assign(y=frame["y"].where(frame.index != 200))
    weighted = hmmx.fit(Sequences([first, second]), TRUTH, weights=[2, 1])
    repeated = hmmx.fit(Sequences([first, first, second]), TRUTH)
    assert weighted.log_likelihood == pytest.approx(repeated.log_likelihood)
    assert (repeated.n_unscored, repeated.n_observations) == (4, 545)
    assert any(note.startswith("4 observations are unscored") for note in repeated.notes)


def test_columns_may_name_the_response(frame):
    data, family = frame.assign(spare=1.0), TRUTH.emissions.replace(response=None)
    named = TRUTH.replace(emissions=family, columns="y")
    assert named.log_likelihood(data) == TRUTH.log_likelihood(data)
    assert hmmx.fit(data, FAMILY["y"], 1, columns="y").model.reads == ("y", "x")


def test_select_finds_the_number_of_states(frame):
    assert hmmx.select(frame, FAMILY, [1, 2, 3]).best.model.n_states == 2


def test_a_term_is_tied_frozen_or_shrunk_by_its_name(frame):
    free = hmmx.fit(frame, FAMILY, 2)
    tied = hmmx.fit(frame, FAMILY, 2, tied={"y.coefficients": "lag(y)"})
    assert coefficients(tied)[0, 1] == coefficients(tied)[1, 1] == pytest.approx(0.5, abs=0.06)
    assert tied.n_parameters == free.n_parameters - 1
    assert 0 < free.log_likelihood - tied.log_likelihood < 3
    frozen = hmmx.fit(frame, TRUTH, fixed={"coefficients": ["Intercept", "x"]})
    assert frozen.model.emissions.coefficients[:, ::2].tolist() == [[0, 1], [2, -1]]

    ridge = hmmx.fit(frame, FAMILY, 1, prior={"coefficients": hmmx.PseudoData(0, {"x": 500})})
    terms = np.column_stack([np.ones(400), frame["y"].shift(), frame["x"]])[1:]
    penalty = np.diag([0, 0, 500]) * ridge.model.emissions.columns["y"].variances[0]
    wanted = np.linalg.solve(terms.T @ terms + penalty, terms.T @ frame["y"][1:])
    assert coefficients(ridge)[0] == pytest.approx(wanted, abs=1e-4)


def test_collinear_terms_are_named(frame):
    with pytest.raises(HMMError, match="'x' and 'twice' are collinear"):
        hmmx.fit(frame.assign(twice=2 * frame["x"]), {"y": Gaussian.spec(formula="~ x + twice")}, 2)


def test_coefficients_that_run_off_are_reported(frame):
    data = frame.assign(y=frame["x"] > 0.3)
    separated = {"y": Bernoulli.spec(formula="~ x")}
    fit = hmmx.fit(data, separated, 1)
    assert fit.runaway["y.coefficients"][0, 1]
    assert any("run off to infinity" in note for note in fit.notes)
    assert not hmmx.fit(data, separated, 1, prior={"coefficients": hmmx.PseudoData(0, 1)}).runaway
    counts = {"y": [0, 0, 0, 3, 1, 2], "site": list("bbbaaa")}
    fit = hmmx.fit(counts, Poisson.spec(formula="y ~ site"), 1)
    assert fit.runaway["coefficients"].tolist() == [[False, True]]
    assert not hmmx.fit(
        counts | {"site": list("ababab")}, Poisson.spec(formula="y ~ site"), 1
    ).runaway


def test_a_saved_model_codes_new_data_as_it_did_the_old(frame):
    data = frame.assign(site=np.resize(["wood", "field", "marsh"], 400))
    spec = {"y": hmmx.StudentT.spec(formula="~ scale(lag(y)) + bs(x, df=4) + site")}
    model, new = hmmx.fit(data, spec, 2, restarts=1, max_iter=5).model, data[100:102]
    for form in "json", "toml":
        assert loads(dumps(model, form)).log_likelihood(new) == model.log_likelihood(new)
    document = json.loads(dumps(TRUTH))
    document["emissions"]["formula"] = "~ lag(y) + __import__('os').getcwd()"
    with pytest.raises(HMMError, match="refused"):
        loads(json.dumps(document))


def test_a_model_prints_its_terms_and_contexts():
    assert "coefficients of y  Intercept  lag(y)   x" in repr(TRUTH)
    symbols = HMM([1], [[1]], Categorical([[[0.9, 0.1], [0.3, 0.7]]], "HT", order=1))
    assert "0 after T      0.3  0.7" in repr(symbols)


def test_a_worked_solution_scores_as_the_model_does(frame):
    table = [[[0.9, 0.1], [0.3, 0.7]], [[0.5, 0.5], [0.2, 0.8]]]
    symbols = HMM([0.5, 0.5], MOVES, Categorical(table, "HT", order=1))
    for model, x in (symbols, "HTTH"), (TRUTH, frame[:4]):
        assert float(hmmx.explain(model, x).likelihood) == pytest.approx(model.likelihood(x))
        with pytest.raises(HMMError, match="Baum-Welch update is shown for"):
            hmmx.explain(model, x, method="baum-welch")


def test_a_chain_that_reads_the_observations_is_fed_its_draws():
    moves = hmmx.Logit("~ lag(y)", {0: {1: [-1, 2]}, 1: {0: [0, -1]}})
    model = HMM([0.5, 0.5], moves, Columns({"y": Bernoulli([0.2, 0.9])}))
    x = {"y": [0, 1]}
    forecast = model.forecast(x, 3)
    for step in range(3):
        endings = np.array(list(np.ndindex(*[2] * step)), int)
        chances = (model.likelihood({"y": [0, 1, *each, 1]}) for each in endings)
        wanted = sum(chances) / model.likelihood(x)
        assert forecast.mean[step, 0] == pytest.approx(wanted, abs=0.01 if step else 1e-12)
    drawn = model.sample(50, rng=0, n_sequences=200).observations
    fit = hmmx.fit(drawn, model)
    assert fit.log_likelihood - model.log_likelihood(drawn).sum() < 13


def test_plots_draw_the_response_or_refuse_by_name(frame):
    pytest.importorskip("matplotlib").use("agg")
    from matplotlib import pyplot

    fit = hmmx.fit(frame, TRUTH)
    [axes] = hmmx.plot.means(fit, frame, "x", at={"y": 2}).axes
    for line, (constant, lag, slope) in zip(
        axes.lines, fit.model.emissions.coefficients, strict=True
    ):
        assert line.get_ydata() == pytest.approx(constant + 2 * lag + slope * line.get_xdata())
    assert hmmx.plot.states(TRUTH, frame).axes[0].get_ylabel() == "y"
    assert len(hmmx.plot.residuals(TRUTH, frame).axes) == 3
    with pytest.raises(HMMError, match=r"plot\.means"):
        hmmx.plot.emissions(TRUTH, frame)
    pyplot.close("all")
