"""What makes a fitted model safe to reuse: states in a steady order, and no false zeros."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hmmx
from hmmx.learning.order import order_of

STICKY = [[0.98, 0.02], [0.02, 0.98]]


@pytest.mark.parametrize("drift", [-0.002, 0.002])
def test_returns_are_ordered_by_spread(drift):
    truth = hmmx.HMM("uniform", STICKY, hmmx.Gaussian([0, drift], [0.007**2, 0.02**2]))
    x = truth.sample(2000, rng=0).observations
    fit = hmmx.fit(x, hmmx.Gaussian, states=["calm", "wild"])
    assert np.diff(fit.model.emissions.variances) > 0
    assert "in order of spread" in repr(fit)
    for choice in "level", "means":
        assert np.diff(hmmx.fit(x, hmmx.Gaussian, 2, order_by=choice).model.emissions.means) > 0


@pytest.mark.parametrize(
    ("emissions", "states", "basis"),
    [
        (hmmx.Gaussian([5, 0], [1, 9]), [1, 0], "level"),
        (hmmx.Gaussian([0, 0.1, -9], [9, 1, 4]), [2, 1, 0], "level, then spread"),
        (hmmx.Gaussian([5, 2, 0], [1, 1e4, 1.1]), [2, 0, 1], "spread, then level"),
        (hmmx.Gaussian([[0, 5], [0.01, 0]], [1, 1]), [1, 0], "level in feature 1"),
        (hmmx.StudentT([0, 0.1], [3, 1], [1.5, 9]), [1, 0], "spread"),
        (hmmx.Bernoulli([0.98, 0.85]), [1, 0], "level"),
        (hmmx.Columns({"n": hmmx.Poisson([9, 1])}), [1, 0], "level of 'n'"),
    ],
)
def test_states_are_ordered_by_what_separates_them(emissions, states, basis):
    assert order_of(emissions) == (states, basis)


@pytest.mark.parametrize("gap", [8, 80])
def test_rolling_refits_keep_every_parameter(gap):
    model = hmmx.HMM("uniform", STICKY, hmmx.Gaussian([0, gap], [1, 1]))
    x = np.random.default_rng(0).normal(gap * (np.arange(700) // 50 % 2))
    for first in range(0, 300, 50):
        window = x[first : first + 400]
        fit = hmmx.fit(window, model)
        model = fit.model
        assert fit.n_parameters == 7
        assert model.start.min() > 0
        assert model.start.argmax() == first // 50 % 2
        assert fit.log_likelihood == pytest.approx(model.log_likelihood(window), rel=1e-12)
        assert np.diff(fit.history).min() > -1e-9


def test_underflow_leaves_no_zero_but_structure_does():
    chain = [[0.5, 0.25, 0.25], [0, 0.5, 0.5], [0.3, 0.3, 0.4]]
    guess = hmmx.HMM("uniform", chain, hmmx.Poisson([0.1, 1e4, 1e6]))
    fit = hmmx.fit(np.repeat([0, 1e4, 1e6], 20), guess, max_iter=3, tol=0)
    assert np.argwhere(fit.model.transitions == 0).tolist() == [[1, 0]]
    assert fit.model.emissions.rates.min() > 0
    assert not any("exactly 0" in note for note in fit.notes)


def test_zeros_that_the_data_implies_stay_and_are_reported():
    unseen = hmmx.fit("ABBA" * 9, hmmx.Categorical.spec(symbols="ABC"), 2)
    assert (unseen.model.emissions.probabilities == 0).tolist() == [[False, False, True]] * 2
    counted = hmmx.fit([0, 0, 3, 4], hmmx.Poisson, labels=list("aabb"))
    assert_allclose(counted.model.transitions, [[0.5, 0.5], [0, 1]], atol=0)
    assert counted.model.emissions.rates[0] == 0
    for fit in unseen, counted:
        assert any("will score -inf" in note for note in fit.notes)


def test_a_start_from_one_sequence_is_noted():
    def is_noted(x, **options):
        return any("one sequence" in note for note in hmmx.fit(x, hmmx.Poisson, 2, **options).notes)

    x = np.repeat([1, 9, 1], 10)
    assert is_noted(x)
    assert not is_noted(x, start="stationary")
    assert not is_noted(hmmx.Sequences([x, x[10:]]))
