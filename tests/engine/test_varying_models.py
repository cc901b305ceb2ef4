"""The methods of a model whose transitions read a column, against the plain recursion."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from plain_recursion import log_of, solve_logs
from scipy.stats import norm

import hmmx
from hmmx import engine
from hmmx.data.columns import table_with
from hmmx.transitions.matrix import Matrix

START, MEANS = np.array([0.3, 0.7]), np.array([0.0, 2.0])
MATRICES = np.array([[[0.9, 0.1], [0.0, 1.0]], [[0.3, 0.7], [0.6, 0.4]]])
RNG = np.random.default_rng(0)
X = {"y": RNG.normal(1, 1.5, 12), "z": RNG.integers(0, 2, 12)}
LOGS = norm.logpdf(X["y"][:, None], MEANS)


class ChosenByColumn(Matrix):
    varies, reads = True, ("z",)

    def encode(self, x):
        return table_with(x, self.reads).values["z"]

    def weights(self, covariates):
        return engine.Stack(MATRICES, covariates)


@pytest.fixture(scope="module")
def model():
    plain = hmmx.HMM(START, MATRICES[1], hmmx.Gaussian(MEANS, [1, 1]), columns="y")
    return plain.with_parts(transitions=ChosenByColumn(plain.numbers["transitions"]))


def solved(logs=LOGS):
    return solve_logs(log_of(START), log_of(MATRICES[X["z"][1 : len(logs)]]), np.zeros(2), logs)


def test_likelihoods_posteriors_and_paths(model):
    plain = solved()
    assert_allclose(model.log_likelihood(X), plain.log_likelihood)
    assert_allclose(model.smooth_pairs(X), plain.pairs)
    assert_allclose(model.expected_transitions(X), plain.transition_counts)
    assert_allclose(model.log_joint(X, model.best_paths(X, 2)[0]), plain.best_log_joint)
    assert model.sample_paths(X, 50, rng=0).log_joint.min() > -np.inf


def test_residuals_weigh_the_states_by_each_steps_own_move(model):
    predicted = np.exp(solved().log_beliefs - LOGS)
    below = np.average(norm.cdf(X["y"][:, None], MEANS), axis=1, weights=predicted)
    assert_allclose(hmmx.pseudo_residuals(model, X), norm.ppf(below))


def test_a_stream_reads_each_chunks_covariates(model):
    stream = model.stream(lag=2)
    chunks = [{name: X[name][a:b] for name in X} for a, b in [(0, 1), (1, 7), (7, 12)]]
    found = np.concatenate([*map(stream.update, chunks), stream.finish()])
    assert_allclose(found, [solved(LOGS[: t + 3]).posteriors[t] for t in range(12)])
    assert_allclose(stream.log_likelihood, solved().log_likelihood)


def test_forecasts_and_samples_follow_the_chain_to_come(model):
    ahead = {"z": [1, 0]}
    last = solved().posteriors[-1]
    expected = [last @ MATRICES[1], last @ MATRICES[1] @ MATRICES[0]]
    assert_allclose(model.forecast(X, covariates=ahead).state_probabilities, expected)

    states = model.sample(rng=0, n_sequences=5000, covariates=ahead).indices.values.reshape(-1, 2)
    assert_allclose(states.mean(axis=0), [START[1], (START @ MATRICES[0])[1]], atol=0.03)
