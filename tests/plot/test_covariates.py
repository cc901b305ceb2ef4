"""Plots of probabilities against a covariate."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.special import expit

import hmmx
from hmmx import plot

MOVES = [[[0, 0, 0], [-2, 1, 0.5]], [[-1, -1, 0], [0, 0, 0]]]
FORMULA = "~ lag(z) + C(site, levels=['a', 'b'])"
MODEL = hmmx.HMM("uniform", hmmx.Logit(FORMULA, MOVES), hmmx.Poisson([1, 9]), columns="y")
COVARIATES = {"z": np.sin(np.arange(300.0)), "site": list("abb") * 100}


def drawn(model, *arguments, **options):
    figure = Figure(layout="constrained")
    return plot.probabilities(model, COVARIATES, *arguments, figure=figure, **options).axes


def test_curves_are_the_probabilities_with_the_others_held():
    z, leaving = drawn(MODEL, "z")[0].lines[1].get_data()
    assert leaving == pytest.approx(expit(-2 + z + 0.5))
    [axes] = drawn(MODEL, "z", "stationary", at={"site": "a"})
    up, down = expit(-2 + z), expit(-1 - z)
    assert axes.lines[1].get_ydata() == pytest.approx(up / (up + down))
    assert axes.get_xlabel() == "z (with site = a)"
    by_level = drawn(MODEL, "site", at={"z": 0})[0].lines[1].get_ydata()
    assert by_level == pytest.approx(expit([-2, -1.5]))


def test_a_fit_has_bands_around_its_curves():
    fit = hmmx.fit(MODEL.sample(rng=0, covariates=COVARIATES).observations, MODEL)
    axes = drawn(fit, "z")[0]
    heights, curve = axes.collections[1].get_paths()[0].vertices[:, 1], axes.lines[1].get_ydata()
    assert 0 < heights.min() < curve.min() < curve.max() < heights.max() < 1


def test_what_cannot_be_drawn_is_explained():
    for arguments, message in [
        ((), "which covariate"),
        (("zz",), "'z'"),
        (("z", "start"), "no Logit"),
    ]:
        with pytest.raises(hmmx.HMMError, match=message):
            drawn(MODEL, *arguments)
    with pytest.raises(hmmx.HMMError, match=r"plot\.probabilities"):
        plot.transitions(MODEL)
