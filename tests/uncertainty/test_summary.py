"""The summary, and what it says where an error would be false precision."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hmmx
from hmmx import HMM

MOVES = [[0.9, 0.1], [0.2, 0.8]]
COUNTS = HMM([0.5, 0.5], MOVES, hmmx.Poisson([2.0, 8.0]), states=["calm", "<b>usy"])
X = COUNTS.sample(300, rng=0).observations


def marked(fit, remark):
    rows = [row for row in fit.summary().rows if row.remark == remark]
    assert np.isnan([(row.standard_error, row.lower, row.upper) for row in rows]).all()
    return {row.parameter for row in rows}


def test_the_table_has_the_user_s_names_and_plain_numbers():
    summary = hmmx.fit(X, COUNTS).summary(0.9)
    text = repr(summary)
    assert re.search(r"estimate +std err +\[0\.05 +0\.95\]", text)
    assert re.search(r"rates\[calm\]( +\d\.\d{4}){4}\n", text)
    assert "mean_stays[calm]" in text
    assert not re.search(r"\de-\d|nan", text)
    assert "&lt;b&gt;usy" in summary._repr_html_()
    assert "<b>" not in summary._repr_html_()


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_the_table_is_also_a_frame(library):
    pytest.importorskip(library)
    fit = hmmx.fit(X, COUNTS)
    errors = np.array(fit.summary().to_frame(library)["standard_error"])
    assert_allclose(errors[6:8], fit.standard_errors["rates"])


def test_features_go_by_their_columns_and_small_units_keep_their_digits():
    noise = np.random.default_rng(0).normal(size=(2, 200))
    fit = hmmx.fit({"tiny": noise[0] * 1e-5, "huge": noise[1] * 1e7}, hmmx.Gaussian, 1)
    text = repr(fit.summary())
    assert re.search(r"means\[0\]\[tiny\] +-?0\.00000\d{3} +0\.000000\d\d ", text)
    assert re.search(r"standard_deviations\[0\]\[huge\] +\d{7,8} +\d{6} ", text)


def test_a_boundary_is_held_and_the_rest_still_have_errors():
    fit = hmmx.fit(X, COUNTS)
    assert marked(fit, "on a boundary") == {"start[calm]", "start[<b>usy]"}
    held = hmmx.fit(X, fit.model, fixed="start")
    assert_allclose(fit.standard_errors["rates"], held.standard_errors["rates"], rtol=1e-3)
    assert np.isnan(fit.estimate(lambda model: model.start[0]).standard_error)


def test_a_zero_from_the_data_is_a_boundary_and_a_structural_one_is_left_out():
    model = HMM([1, 0], [[0.5, 0.5], [0, 1]], hmmx.Categorical(np.full((2, 3), 1 / 3), "abc"))
    fit = hmmx.fit("aabacbcb", model, labels=[0] * 4 + [1] * 4)
    assert marked(fit, "on a boundary") == {"probabilities[0][c]", "probabilities[1][a]"}
    assert "transitions[1][0]" not in repr(fit.summary())
    assert fit.standard_errors["transitions"][1, 0] == 0


@pytest.mark.parametrize(
    ("family", "x", "name"),
    [
        (hmmx.NegativeBinomial, np.random.default_rng(0).binomial(12, 0.5, 300), "sizes[0]"),
        (hmmx.StudentT, np.random.default_rng(0).uniform(size=300), "degrees_of_freedom[0]"),
    ],
)
def test_infinity_is_a_boundary_too(family, x, name):
    fit = hmmx.fit(x, family, 1)
    assert marked(fit, "on a boundary") == {name}
    assert_allclose(fit.summary().rows[0].standard_error, x.std() / 300**0.5, rtol=0.5)


def test_a_spread_on_a_floor_is_held():
    x = np.append(np.zeros(40), np.random.default_rng(0).normal(5, 1, 60))
    fit = hmmx.fit(x, hmmx.Gaussian, 2)
    assert marked(fit, "on a floor") >= {"variances[0]", "standard_deviations[0]"}
    assert_allclose(fit.standard_errors["means"][1], x[40:].std() / 60**0.5, rtol=1e-3)


def test_twin_states_get_no_number_but_what_they_share_does():
    moves = [[0.8, 0.1, 0.1], [0.1, 0.6, 0.3], [0.1, 0.3, 0.6]]
    twins = hmmx.fit(X, HMM([0.4, 0.3, 0.3], moves, hmmx.Poisson([2, 8, 8])))
    assert marked(twins, "not identified") >= {"rates[1]", "rates[2]", "transitions[1][2]"}
    assert "cannot separate" in repr(twins.summary())
    two = hmmx.fit(X, COUNTS).standard_errors
    assert_allclose(twins.standard_errors["rates"][0], two["rates"][0], rtol=5e-3)
    leaving = twins.estimate(lambda model: model.transitions[0, 1:].sum())
    assert_allclose(leaving.standard_error, two["transitions"][0, 1], rtol=5e-3)
    assert np.isnan(twins.bootstrap(5).standard_errors["transitions"][1, 2])


@pytest.mark.parametrize("seed", range(3))
def test_a_curved_ridge_is_found(seed):
    """Pairs of coin tosses have three free probabilities, and this model has five parameters."""
    model = HMM([0.6, 0.4], MOVES, hmmx.Bernoulli([0.2, 0.8]))
    fit = hmmx.fit(model.sample(2, rng=seed, n_sequences=400).observations, model)
    assert marked(fit, "not identified") >= {"start[0]", "probabilities[0]", "probabilities[1]"}
    heads = fit.estimate(lambda m: m.start @ m.emissions.probabilities)
    assert_allclose(heads.standard_error, np.sqrt(heads.value * (1 - heads.value) / 400), 0.01)


def test_an_unused_state_has_no_errors():
    model = HMM("uniform", np.full((3, 3), 1 / 3), hmmx.Gaussian([2, 8, 1e4], [2, 8, 1]))
    fit = hmmx.fit(X, model)
    assert marked(fit, "not identified") >= {"means[2]", "variances[2]", "transitions[2][0]"}
    assert np.isfinite(fit.standard_errors["means"][:2]).all()


def test_a_fit_that_stopped_early_says_so():
    far = COUNTS.replace(emissions=hmmx.Poisson([3.0, 4.0]))
    assert "has not converged, so none" in repr(hmmx.fit(X, far, max_iter=2).summary())
    assert "short of a maximum" in repr(hmmx.fit(X, far, tol=20).summary())
