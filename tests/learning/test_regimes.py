"""Regimes that are plainly in the data, but constant, rare, or on very unequal scales."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hmmx
from hmmx.compat.hmmlearn import hmm
from hmmx.learning.data import dataset
from hmmx.learning.data.partitions import Examples, InMemory


def regimes(means, deviations, n_steps=1200, stay=40, seed=0):
    """Data that visits the states in turn, and the state at each step."""
    path = np.arange(n_steps) // stay % len(means)
    return np.random.default_rng(seed).normal(np.take(means, path), np.take(deviations, path)), path


METER = [0, 60, 1600], [0, 5, 30]
RIGHT_METER = hmmx.HMM(
    "uniform", 0.9 * np.eye(3) + 0.1 / 3, hmmx.Gaussian([0, 60, 1600], [1, 25, 900])
)


@pytest.mark.parametrize(
    "fitted",
    [
        lambda x: hmmx.fit(x, hmmx.Gaussian, 3).model,
        lambda x: hmmx.fit(x.round(), hmmx.Gaussian, 3).model,
        lambda x: hmmx.fit(x, hmmx.Gaussian, 3, initial={"means": [0, 60, 1600]}).model,
        lambda x: hmmx.fit(x, RIGHT_METER, restarts=10).model,
        lambda x: hmmx.fit(x, hmmx.StudentT, 3).model,
        lambda x: hmm.GaussianHMM(3, random_state=0).fit(x[:, None]).to_native(),
    ],
)
def test_a_meter_that_reads_zero_when_off(fitted):
    x, path = regimes(*METER)
    assert_array_equal(fitted(x).viterbi(x).indices, path)


@pytest.mark.parametrize(
    ("means", "deviations", "stay"),
    [([0, 120], [0, 6], 40), ([0, 120], [0, 6], 1), ([0.25, 0], [0, 1], 40), ([0, 5], [0, 0], 40)],
)
def test_selection_counts_a_constant_state(means, deviations, stay):
    x, _ = regimes(means, deviations, 400, stay)
    best = hmmx.select(x, hmmx.Gaussian, range(1, 4)).best
    assert (best.model.n_states, best.collapsed_states) == (2, ())
    assert "The state is constant" in best.notes[0] or "constant in every state" in best.notes[0]


def test_rounded_values_are_no_constant_states():
    x, _ = regimes([0, 5], [0.45, 0.45], 600)
    best = hmmx.select(x.round(), hmmx.Gaussian, range(1, 4)).best
    assert best.model.n_states == 2
    assert not best.floored


def test_a_slow_signal_in_coarse_steps_has_no_constant_state():
    x = (7 * np.sin(np.arange(2000) / 60)).round()
    assert not hmmx.fit(x, hmmx.Gaussian, 2).floored


def test_a_state_that_picks_off_ties_is_called_collapsed():
    x = np.random.default_rng(0).normal(0, 2, 500).round()
    picker = hmmx.HMM("uniform", np.full((2, 2), 0.5), hmmx.Gaussian([0, 0], [0.01, 4]))
    assert hmmx.fit(x, picker).collapsed_states == (0,)


@pytest.mark.parametrize(
    ("means", "deviations"),
    [([0, 5, 1500], [0.2, 0.5, 100]), ([0, 0, 0], [0.01, 1, 100]), ([0] * 3, [1e-4, 1e-2, 1e3])],
)
@pytest.mark.parametrize("seed", range(3))
def test_scales_far_apart(means, deviations, seed):
    x, _ = regimes(means, deviations, seed=seed)
    variances = hmmx.fit(x, hmmx.Gaussian, 3, rng=seed).model.emissions.variances
    assert_allclose(np.sqrt(variances), deviations, rtol=0.2)


@pytest.mark.parametrize(("mean", "deviation"), [(7, 1), (0, 1e-5), (0.5, 0)])
def test_a_burst_that_the_sample_misses(monkeypatch, mean, deviation):
    monkeypatch.setattr(dataset, "_SEARCH_STEPS", 3200)
    x = np.random.default_rng(0).standard_normal(40_000)
    burst = slice(1000, 1200)
    x[burst] = mean + deviation * x[burst]
    fit = hmmx.fit(x, hmmx.Gaussian, 2)
    path = fit.model.viterbi(x).indices
    assert_array_equal(np.flatnonzero(path != path[0]), np.arange(40_000)[burst])
    assert bool(fit.floored) == (deviation == 0)


def test_partitions_find_the_same_burst(monkeypatch):
    monkeypatch.setattr(dataset, "_SEARCH_STEPS", 3200)
    x = np.random.default_rng(0).standard_normal((4, 8000))
    x[2, 500:600] += 7
    x[1, :5000] = np.nan
    whole = hmmx.fit(hmmx.Sequences(list(x)), hmmx.Gaussian, 2)
    parts = InMemory([Examples(hmmx.Sequences(list(each))) for each in (x[:1], x[1:3], x[3:])])
    assert_allclose(hmmx.fit(parts, hmmx.Gaussian, 2).history, whole.history, rtol=1e-9)
    assert_allclose(whole.model.emissions.means, [0, 7], atol=0.3)


def test_a_short_observed_stretch_in_long_data():
    x = np.full(200_000, np.nan)
    x[7000:9000] = regimes([0, 5], [1, 1], 2000)[0]
    assert_allclose(hmmx.fit(x, hmmx.Gaussian, 2).model.emissions.means, [0, 5], atol=0.1)


@pytest.mark.parametrize("options", [{}, {"max_iter": 6, "tol": 0}])
def test_the_floor_is_below_a_rare_narrow_state_of_a_given_model(options):
    x = np.random.default_rng(0).standard_normal(20_000)
    x[400:800] *= 1e-5
    guess = hmmx.HMM("uniform", [[0.99, 0.01], [0.01, 0.99]], hmmx.Gaussian([0, 0], [1e-4, 1]))
    fit = hmmx.fit(x, guess, **options)
    assert fit.model.emissions.variances[0] == pytest.approx(x[400:800].var(), rel=1e-3, abs=0)


@pytest.mark.parametrize("floor", [4, {"variances": 4}])
def test_a_user_sets_the_floor(floor):
    x, _ = regimes(*METER)
    for fit in hmmx.fit(x, hmmx.Gaussian, 3, floor=floor), hmmx.fit(x, RIGHT_METER, floor=floor):
        assert fit.model.emissions.variances[0] == 4
        assert "the floor that you set" in fit.notes[0]
        assert np.diff(fit.objectives).min() > -1e-9


def test_a_floor_for_each_feature_holds_in_every_direction():
    x = regimes([0, 9], [1, 1])[0][:, None] * [1, 2]
    fit = hmmx.fit(x, hmmx.Gaussian.spec(covariance="full"), 2, floor=[0.01, 0.04])
    in_floors = fit.model.emissions.covariances / np.outer([0.1, 0.2], [0.1, 0.2])
    assert_allclose(np.linalg.eigvalsh(in_floors)[:, 0], 1)


@pytest.mark.parametrize("estimator", [hmm.GaussianHMM, hmm.GMMHMM])
def test_min_covar_is_a_floor_only_if_given(estimator):
    x = regimes([0, 0], [0.005, 0.02], 400)[0][:, None]
    assert estimator(2, random_state=0).fit(x).covars_.max() < 0.001
    assert estimator(2, min_covar=0.001, random_state=0).fit(x).covars_.min() == 0.001


@pytest.mark.parametrize(
    ("x", "family", "options", "complaint"),
    [
        (np.eye(4, 1000), hmmx.Gaussian.spec(covariance="full"), {}, "at least 2,002"),
        (np.eye(4, 30_000), hmmx.Gaussian.spec(covariance="tied"), {}, "the limit is"),
        ([1, 2], hmmx.Poisson, {"restarts": 10**9}, "the limit is 10,000"),
        ([1, 2], hmmx.Poisson, {"floor": 1}, "This model has none"),
        ([1, 2], hmmx.Gaussian, {"floor": {"means": 1}}, "Choose from"),
        ([1, 2], hmmx.Gaussian, {"floor": -1}, "must be positive"),
        ([1, 2], hmmx.Gaussian, {"floor": [1, 2, 3]}, "one for each feature"),
        ([1, 2], hmmx.Gaussian, {"order_by": "sprad"}, "spread"),
        ([1, 2], hmmx.Gaussian, {"order_by": "level", "labels": [0, 1]}, "call reorder"),
        ({"a": ["x", "y"], "b": ["u", "v"]}, hmmx.Categorical, {}, "'b': hmmx.Categorical"),
        (np.eye(5, 2, dtype=int), hmmx.Categorical, {}, "dict of families"),
    ],
)
def test_refusals(x, family, options, complaint):
    with pytest.raises(hmmx.HMMError, match=complaint):
        hmmx.fit(x, family, 2, **options)


def test_a_transposed_matrix_is_recognised():
    with pytest.raises(hmmx.HMMError, match="transposed"):
        hmmx.HMM("uniform", [[0.9, 0.2], [0.1, 0.8]], hmmx.Poisson([1, 2]))
    with pytest.raises(hmmx.HMMError, match="transposed"):
        hmmx.Categorical([[0.5, 0.1], [0.4, 0.2], [0.1, 0.7]])
    with pytest.raises(hmmx.HMMError, match="transposed"):
        RIGHT_METER.log_likelihood(np.zeros((1, 50)))
