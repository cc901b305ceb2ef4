import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import AllPaths, random_model

import hmmx


@pytest.mark.parametrize("with_end", [False, True])
@pytest.mark.parametrize("zeros", [0.0, 0.3])
def test_samples_have_their_joint_frequencies(with_end, zeros):
    model, n = random_model(np.random.default_rng(5), zeros=zeros, with_end=with_end), 100_000
    batch = model.sample(None if with_end else 2, rng=0, n_sequences=n)
    firsts = batch.indices.offsets[:-1][batch.indices.lengths == 2]
    steps = np.column_stack([firsts, firsts + 1])
    for x in itertools.product(range(3), repeat=2):
        paths = batch.indices.values[steps][(batch.observations.values[steps] == x).all(axis=1)]
        for path, p in AllPaths.of(model, x).joints.items():
            assert abs((paths == path).all(axis=1).sum() / n - p) <= 5 * np.sqrt(p / n)


def test_one_long_sample_follows_the_transitions():
    model = random_model(np.random.default_rng(0), n_states=7, zeros=0.3, sparse=True)
    states = model.sample(300_000, rng=1).indices
    counts = np.zeros((7, 7))
    np.add.at(counts, (states[:-1], states[1:]), 1)
    expected = counts.sum(axis=1, keepdims=True) * model.transitions.toarray()
    assert (abs(counts - expected) <= 5 * np.sqrt(expected)).all()


def test_a_seed_repeats_its_draws(weather):
    (x, states), again = weather.sample(50, rng=3), weather.sample(50, np.random.default_rng(3))
    assert_array_equal(x, again.observations)
    assert_array_equal(states, again.states)
    assert np.isfinite(weather.log_joint(x, states))
    assert list(x) != list(weather.sample(50, rng=4).observations)
    assert weather.sample_paths(x, 2, rng=1)[1] == weather.sample_paths(x, 2, rng=1)[1]


def test_empty_samples(weather):
    assert weather.log_likelihood(weather.sample(0).observations) == 0
    assert len(weather.sample(3, n_sequences=0)) == 0


def test_length_cuts_short_a_model_that_may_never_end():
    model = hmmx.HMM([1, 0], [[0, 0.5], [0, 1]], hmmx.Poisson([1, 2]), end=[0.5, 0])
    assert set(model.sample(4, rng=0, n_sequences=50).indices.lengths) == {1, 4}
    with pytest.raises(hmmx.HMMError, match="never ends"):
        model.sample()
    unreachable_trap = model.replace(transitions=[[0.5, 0], [0, 1]])
    assert set(unreachable_trap.sample(rng=0).states) == {0}


def test_long_sampled_paths_average_to_the_posterior(weather):
    x = weather.sample(9_000, rng=0).observations
    paths = weather.sample_paths(x, 400, rng=0)
    assert_allclose(paths.indices.mean(axis=0), weather.smooth(x)[:, 1], atol=0.13)
    switches = (np.diff(paths.indices) == 1).sum(axis=1).mean()
    assert switches == pytest.approx(weather.expected_transitions(x)[0, 1], rel=0.005)
    assert_allclose(weather.log_joint(x, paths[3]), paths.log_joint[3])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "needs a length"),
        ({"length": -1}, "length is -1"),
        ({"length": 2.5}, "length is 2.5"),
        ({"length": 10**12}, "the limit is"),
        ({"length": 1, "rng": "seed"}, "rng is 'seed'"),
    ],
)
def test_bad_arguments(weather, arguments, message):
    with pytest.raises(hmmx.HMMError, match=message):
        weather.sample(**arguments)
