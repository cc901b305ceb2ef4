"""Every answer against a list of all paths, for one sequence and for many."""

import pickle

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracles import AllPaths, dense, short_sequences, small_models

import hmmx


def close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-10, atol=1e-14)


@given(small_models(), short_sequences())
def test_likelihoods_and_tables(model, x):
    truth = AllPaths.of(model, x)
    for method in ("auto", "forward", "backward"):
        close(model.likelihood(x, method), truth.likelihood)
    for trellis, table in [(model.forward(x), truth.alpha()), (model.backward(x), truth.beta())]:
        close(trellis.probabilities, table)
        assert ((trellis.log == -np.inf) == (table == 0)).all()
    prefixes = [truth.prefix(t).likelihood for t in range(1, len(x))] + [truth.likelihood]
    close(np.exp(model.step_log_likelihoods(x).cumsum()), prefixes[: len(x)])


@given(small_models(), short_sequences(3))
def test_probability_of_every_path(model, x):
    truth = AllPaths.of(model, x)
    for path, joint in truth.joints.items():
        close(np.exp(model.log_joint(x, path)), joint)
        close(np.exp(model.log_path_probability(path)), truth.path_probability(path))
    close(np.exp(model.log_joint(x, hmmx.Sequences(list(truth.joints)))), [*truth.joints.values()])


@given(small_models(), short_sequences())
def test_posteriors(model, x):
    truth = AllPaths.of(model, x)
    assume(truth.likelihood > 0)
    close(model.filter(x), truth.filtered())
    close(model.smooth(x), truth.smoothed())
    close(model.smooth_pairs(x), truth.pairs())
    close(dense(model.expected_transitions(x)), truth.pairs().sum(axis=0))
    path = model.posterior_path(x)
    close(truth.smoothed()[range(len(x)), path.indices], truth.smoothed().max(axis=1))
    close(np.exp(path.log_joint), truth.joints[tuple(path.indices)])


@given(small_models(), short_sequences(), st.sampled_from([1, 3, 10**12]))
def test_best_paths(model, x, n):
    truth = AllPaths.of(model, x)
    assume(truth.likelihood > 0)
    best = sorted(filter(None, truth.joints.values()), reverse=True)[:n]
    paths = model.best_paths(x, n)
    assert len({tuple(path) for path in paths}) == len(best)
    for path, joint in zip([model.viterbi(x), *paths], [best[0], *best], strict=True):
        close([np.exp(path.log_joint), truth.joints[tuple(path.indices)]], joint)


@given(small_models(), short_sequences(4))
def test_sampled_paths_have_their_posterior_frequencies(model, x):
    truth, n = AllPaths.of(model, x), 20_000
    assume(truth.likelihood > 0)
    paths = model.sample_paths(x, n, rng=0)
    for path, joint in truth.joints.items():
        drawn, p = (paths.indices == path).all(axis=1), joint / truth.likelihood
        assert abs(drawn.mean() - p) <= 5 * np.sqrt(p / n) + 2 / n * (p > 0)
        close(np.exp(paths.log_joint[drawn]), joint)


@given(small_models(with_end=False), short_sequences(3), st.integers(0, 3))
def test_forecast_is_the_posterior_of_unseen_steps(model, x, steps):
    truth = AllPaths.of(model, x + [None] * steps)
    assume(truth.likelihood > 0)
    forecast = model.forecast(x, steps)
    close(forecast.state_probabilities, truth.smoothed()[len(x) :])
    for ahead, symbol in np.ndindex(steps, 3):
        longer = AllPaths.of(model, x + [None] * ahead + [symbol])
        close(forecast.symbol_probabilities[ahead, symbol], longer.likelihood / truth.likelihood)


@given(small_models().filter(lambda model: not model.emissions.probabilities.all()), st.data())
def test_impossible_data_is_an_error_with_its_place(model, data):
    x = data.draw(short_sequences().filter(len))
    truth = AllPaths.of(model, x)
    assume(truth.likelihood == 0)
    place = f"index {truth.first_impossible_index()}"
    questions = [
        *(model.smooth, model.smooth_pairs, model.expected_transitions),
        *(model.viterbi, model.posterior_path, model.sample_paths),
        lambda x: model.best_paths(x, 2),
    ]
    if model.end is None:
        questions += [model.filter, model.forecast]
    assert model.log_likelihood(x) == -np.inf
    for question in questions:
        with pytest.raises(hmmx.HMMError, match=f"{place} has probability 0"):
            question(x)
        with pytest.raises(hmmx.HMMError, match=f"{place} of sequence 'b' has probability 0"):
            question(hmmx.Sequences({"b": x}))


@given(small_models(), st.lists(short_sequences(), max_size=4))
def test_many_sequences_answer_as_each_would_alone(model, sequences):
    sequences = [x for x in sequences if AllPaths.of(model, x).likelihood > 0]
    questions = [
        *(model.log_likelihood, model.likelihood, model.step_log_likelihoods),
        *(model.filter, model.smooth, model.smooth_pairs, model.expected_transitions),
        lambda x: model.log_joint(x, model.viterbi(x)),
        lambda x: model.log_path_probability(model.posterior_path(x)),
    ]
    readers = [(question, dense) for question in questions] + [
        (model.forward, lambda trellis: [*trellis.log.ravel(), trellis.log_likelihood]),
        (model.backward, lambda trellis: [*trellis.log.ravel(), trellis.log_likelihood]),
        (model.viterbi, lambda path: [path.log_joint, len(path)]),
        (lambda x: model.best_paths(x, 3), lambda paths: [path.log_joint for path in paths]),
    ]
    if model.end is None:
        readers.append((lambda x: model.forecast(x, 2), lambda f: f.symbol_probabilities))
    for question, read in readers:
        answers = pickle.loads(pickle.dumps(question(hmmx.Sequences(sequences))))
        for x, answer in zip(sequences, answers, strict=True):
            close(read(answer), read(question(x)))
    drawn = model.sample_paths(hmmx.Sequences(sequences), 5, rng=0)
    for x, paths in zip(sequences, drawn, strict=True):
        joints = AllPaths.of(model, x).joints
        assert np.isfinite(paths.log_joint).all()
        close(np.exp(paths.log_joint), [joints[tuple(path)] for path in paths])
