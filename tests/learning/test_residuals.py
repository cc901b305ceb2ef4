import numpy as np
import pytest
from families import EXAMPLES
from numpy.testing import assert_allclose
from oracles import AllPaths
from scipy import stats

import hmmx


@pytest.mark.parametrize("given", ["past", "others"])
def test_residuals_match_enumeration(given):
    model, x = EXAMPLES["poisson"].model(), np.array([2, 9, np.nan, 14, 0])
    counts = stats.poisson(model.emissions.rates)
    expected = []
    for t, value in enumerate(x):
        densities = np.nan_to_num(counts.pmf(x[:, None]), nan=1)
        densities[t : None if given == "past" else t + 1] = 1
        weights = AllPaths(model.start, model.transitions, densities).smoothed()[t]
        expected.append(stats.norm.ppf(weights @ (counts.cdf(value) - counts.pmf(value) / 2)))
    assert_allclose(hmmx.pseudo_residuals(model, x, given), expected)
    many = hmmx.pseudo_residuals(model, hmmx.Sequences([x[::-1], [], x]), given)
    assert_allclose(many[2], expected)


@pytest.mark.parametrize("name", ["full", "student t", "von mises", "mixture"])
def test_residuals_of_the_true_model_are_standard_normal(name):
    residuals = hmmx.pseudo_residuals(EXAMPLES[name].model(), EXAMPLES[name].data(3000))
    assert np.min(stats.kstest(residuals, "norm").pvalue) > 0.01


def test_far_tails_keep_their_digits():
    model = hmmx.HMM([1], [[1]], hmmx.Gaussian([0], [1]))
    assert_allclose(hmmx.pseudo_residuals(model, [-30, 30]), [-30, 30])


def test_symbols_have_no_residuals():
    with pytest.raises(hmmx.HMMError, match="no order"):
        hmmx.pseudo_residuals(EXAMPLES["categorical"].model(), [0, 1])


def test_an_angle_on_the_cut_has_no_residual():
    model = hmmx.HMM([1], [[1]], hmmx.VonMises([0], [0]))
    residuals = hmmx.pseudo_residuals(model, [np.pi, 0, -np.pi])
    assert_allclose(residuals, [np.nan, 0, np.nan], atol=1e-12)
