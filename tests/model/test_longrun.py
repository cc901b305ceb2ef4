"""Forecasts, stationary distributions, and chains too large for a K×K array."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import random_rows
from scipy import sparse

import hmmx


def chain(transitions):
    size = np.shape(transitions)[0]
    return hmmx.HMM(np.full(size, 1 / size), transitions, hmmx.Precomputed())


@pytest.mark.parametrize(
    ("transitions", "expected"),
    [
        ([[0.7, 0.3], [0.4, 0.6]], [4 / 7, 3 / 7]),
        ([[1]], [1]),
        ([[0, 1], [1, 0]], [0.5, 0.5]),
        ([[0.5, 0.5, 0], [0, 0, 1], [0, 0.5, 0.5]], [0, 1 / 3, 2 / 3]),
        ([[1, 1e-200], [3e-200, 1]], [0.75, 0.25]),
    ],
)
def test_stationary(transitions, expected):
    assert_allclose(chain(transitions).stationary(), expected, rtol=1e-14)


@pytest.mark.parametrize("size", [400, 20_000])
@pytest.mark.parametrize("ratio", [1.0, 0.999, 9.0])
def test_stationary_of_a_birth_and_death_chain_is_geometric(size, ratio):
    up, down = np.full(size - 1, 0.05 * ratio), np.full(size - 1, 0.05)
    stay = 1 - np.append(up, 0) - np.append(0, down)
    expected = np.exp((np.arange(size) - size) * np.log(ratio))
    found = chain(sparse.diags_array([down, stay, up], offsets=[-1, 0, 1])).stationary()
    assert_allclose(found, expected / expected.sum(), rtol=1e-6, atol=1e-14)


def test_stationary_of_a_large_chain_that_mixes_fast():
    transitions = random_rows(np.random.default_rng(0), 1_200, 1_200, zeros=0.99)
    found = chain(transitions).stationary()
    assert_allclose(found @ transitions, found, rtol=1e-10)
    assert found.sum() == pytest.approx(1)


def test_stationary_that_is_not_unique_names_two_states(weather):
    with pytest.raises(hmmx.HMMError, match=r"not unique.*'Sunny' and 'Rainy'"):
        weather.replace(transitions=np.eye(2)).stationary()


def test_a_model_that_ends_has_no_long_run(weather):
    model = weather.replace(transitions=np.full((2, 2), 0.25), end=[0.5, 0.5])
    for question in (model.stationary, lambda: model.forecast("Play", 1)):
        with pytest.raises(hmmx.HMMError, match="end probabilities"):
            question()


@pytest.mark.parametrize("offset", [0, 1e9])
def test_forecast_moments(weather, offset):
    model = weather.replace(emissions=hmmx.Gaussian([offset, offset + 3], [1, 4]))
    forecast = model.forecast([], 50)
    assert_allclose(forecast.state_probabilities[[0, -1]], [[0.6, 0.4], [4 / 7, 3 / 7]])
    assert forecast.mean[0] - offset == pytest.approx(1.2)
    assert forecast.variance[0] == pytest.approx(0.6 * 1 + 0.4 * 4 + 0.6 * 0.4 * 9)
    assert forecast.symbol_probabilities is None


def test_forecast_has_a_column_for_each_feature(plane):
    forecast = plane.forecast([], 3)
    assert forecast.mean.shape == forecast.variance.shape == (3, 2)
    assert_allclose(forecast.mean[0], [1.2, 0.2])


def test_forecast_after_a_long_sequence(weather):
    x = weather.sample(600_000, rng=0).observations
    expected = weather.filter(x)[-1] @ weather.transitions
    assert_allclose(weather.forecast(x).state_probabilities[0], expected)


@pytest.mark.parametrize("named", [False, True])
def test_twenty_thousand_states_need_no_square_array(named):
    size, x = 20_000, np.arange(12.0) // 2
    ring = sparse.diags_array([0.5, 0.5, 0.5], offsets=[0, 1, 1 - size], shape=(size, size))
    rows = {f"s{i}": {f"s{i}": "1/2", f"s{(i + 1) % size}": 0.5} for i in range(size)}
    small = hmmx.HMM(
        np.eye(20)[0],
        (np.eye(20) + np.roll(np.eye(20), 1, axis=1)) / 2,
        hmmx.Gaussian(np.arange(20), np.ones(20)),
    )
    model = hmmx.HMM(
        {"s0": 1} if named else {0: 1},
        rows if named else ring,
        hmmx.Gaussian(np.arange(size), np.ones(size)),
    )
    assert sparse.issparse(model.transitions)

    def answers(model):
        stream = model.stream(lag=2)
        return [
            model.log_likelihood(x),
            model.smooth(x)[:, :20],
            model.viterbi(x).log_joint,
            model.posterior_path(x).log_joint,
            [path.log_joint for path in model.best_paths(x, 3)],
            model.expected_transitions(x).diagonal()[:20],
            model.expected_transitions(hmmx.Sequences([x]))[0].diagonal(1)[:19],
            model.forecast(x, 2).mean,
            model.sample_paths(x, 2, rng=0).indices,
            model.sample(15, rng=0).indices.max() < 15,
            stream.update(x)[:, :20],
            stream.finish()[:, :20],
        ]

    expected = answers(small)
    tracemalloc.start()
    found = answers(model)
    repr(model.replace(start=model.start))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < size * size  # An eighth of one array.
    for actual, desired in zip(found, expected, strict=True):
        assert_allclose(actual, desired, atol=1e-12)
    with pytest.raises(hmmx.HMMError, match="expected_transitions"):
        model.smooth_pairs(x)
