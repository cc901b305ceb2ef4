"""Stays that are not geometric: scoring, inference and sampling."""

import numpy as np
import pytest
from listing import Listing, assert_as_listed, log_prior_of, log_stays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import hmmx
from hmmx import HMM, Durations, HMMError

JUMPS = [[0, 0.7, 0.3], [0.4, 0, 0.6], [1, 0, 0]]
ALTERNATE = [[0, 1], [1, 0]]
NORMAL = hmmx.Gaussian([0.0, 1, 3], [1, 0.5, 2])
X = np.array([0.1, 0.4, np.nan, 2.5, 3.1, 0.8])
LAWS = {
    "poisson": hmmx.Poisson([0.5, 2, 4]),
    "negative binomial": hmmx.NegativeBinomial([1, 3, 2], [0.4, 1, 6]),
    "binomial": hmmx.Binomial([0.2, 0.5, 0.7], 3),
    "table": [[0.5, 0, 0.5, 0], [0, 0.3, 0.3, 0.4], [0.1, 0.2, 0.3, 0.4]],
}


@pytest.mark.parametrize("start", [[0.2, 0.3, 0.5], "stationary"])
@pytest.mark.parametrize("longest", [None, [1, 3, 2]])
@pytest.mark.parametrize("law", LAWS)
def test_every_answer_is_that_of_listing_all_paths(law, longest, start):
    assert_as_listed(HMM(start, Durations(JUMPS, LAWS[law], longest), NORMAL), X)


@pytest.mark.parametrize("start", [[0.5, 0.5], "stationary"])
def test_chances_too_small_for_a_float(start):
    """A stay of 2 under Poisson(900) has a probability of 1e-388, and this data insists on it."""
    model = HMM(start, Durations(ALTERNATE, hmmx.Poisson([900, 2])), hmmx.Gaussian([0, 60], [1, 1]))
    assert_as_listed(model, x := np.array([60.0, 0, 0, 60, 60, 0, 0]))
    assert model.viterbi(x) == [1, 0, 0, 1, 1, 0, 0]


@pytest.mark.parametrize("length", [60, 400])
@pytest.mark.parametrize("law", [hmmx.Poisson([5, 5]), hmmx.NegativeBinomial([1, 1], [0.3, 0.3])])
def test_a_stay_far_out_in_the_tail(law, length):
    model = HMM([1, 0], Durations(ALTERNATE, law), hmmx.Categorical(np.eye(2)))
    x, expected = [0] * length + [1], log_stays(model.transitions)[0, length - 1]
    assert_allclose(model.log_likelihood(x), expected, rtol=1e-12)
    assert_allclose(model.viterbi(x).log_joint, expected, rtol=1e-12)
    assert_allclose(model.log_path_probability(x), expected, rtol=1e-12)
    assert_allclose(hmmx.fit(x, model, max_iter=1).history[0], expected, rtol=1e-12)
    assert_allclose(model.log_likelihood(x[:-1]), log_prior_of(model)(x[:-1]), rtol=1e-12)
    for lag in 0, 3:
        stream = model.stream(lag)
        rows = [stream.update(x[start : start + 7]) for start in range(0, len(x), 7)]
        assert_allclose(np.vstack([*rows, stream.finish()]), np.eye(2)[x], atol=1e-12)
        assert_allclose(stream.log_likelihood, expected, rtol=1e-12)


def test_the_cutoff_makes_no_difference_on_long_data():
    normal, law = hmmx.Gaussian([0, 3], [1, 1]), hmmx.Poisson([3, 6])
    model = HMM([0.5, 0.5], Durations(ALTERNATE, law), normal)
    x = model.sample(3000, rng=1).observations
    x[1000:1090] = -20  # Only a stay far beyond the usual cut-off explains this.
    uncut = model.replace(transitions=Durations(ALTERNATE, law, longest=200))
    assert max(stop - start for _, start, stop in uncut.viterbi(x).segments()) > 40
    assert model.viterbi(x) == uncut.viterbi(x)
    for question in "log_likelihood", "filter", "smooth", "expected_transitions":
        assert_allclose(getattr(model, question)(x), getattr(uncut, question)(x), atol=1e-8)
    assert_allclose(model.forward(x).log, uncut.forward(x).log, atol=1e-8)
    assert_allclose(model.stream().update(x), uncut.filter(x), atol=1e-9)
    forecasts = [each.forecast(x[:1060], 80).state_probabilities for each in (model, uncut)]
    assert_allclose(*forecasts, atol=1e-9)
    x[2000] = 1e12  # Beside this, the totals cannot show whether a cut-off matters.
    assert model.viterbi(x) == uncut.viterbi(x)
    assert_allclose(model.smooth(x), uncut.smooth(x), atol=1e-8)


@pytest.mark.parametrize("start", ["uniform", "stationary"])
@pytest.mark.parametrize("longest", [None, 4])
def test_geometric_stays_are_the_plain_model(start, longest):
    means = np.array([4, 30, 20_000])
    plain = HMM(start, np.diag(1 - 1 / means) + np.array(JUMPS) / means[:, None], NORMAL)
    stays = hmmx.NegativeBinomial(means - 1, np.ones(3))
    model = plain.replace(transitions=Durations(JUMPS, stays, longest))
    x = hmmx.Sequences([np.random.default_rng(0).normal(1, 1.5, n) for n in (300, 0, 1, 40)])
    assert_allclose(model.log_likelihood(x), plain.log_likelihood(x), atol=1e-9)
    assert_allclose(model.smooth(x).values, plain.smooth(x).values, atol=1e-9)
    assert_allclose(model.backward(x).log.values, plain.backward(x).log.values, atol=1e-9)
    assert_allclose(model.expected_transitions(x), plain.expected_transitions(x), atol=1e-9)
    assert_array_equal(model.viterbi(x).indices.values, plain.viterbi(x).indices.values)
    assert_allclose(model.forecast(x, 5).variance, plain.forecast(x, 5).variance, atol=1e-9)
    assert_allclose(model.stationary(), plain.stationary())
    for given in "past", "others":
        residuals = [hmmx.pseudo_residuals(each, x, given).values for each in (model, plain)]
        assert_allclose(*residuals, atol=1e-8)


def test_labels_and_forecasts_are_as_listed():
    model = HMM("stationary", Durations(JUMPS, LAWS["poisson"]), NORMAL)
    listing = Listing(model, X)
    labels = [None, 1, None, {0, 2}, None, None]
    agree = (listing.paths[:, 1] == 1) & (listing.paths[:, 3] != 1)
    expected = np.logaddexp.reduce(listing.log_joints[agree])
    assert_allclose(model.log_likelihood(X, labels=labels), expected)
    ahead = [listing.posterior(t, 2) for t in range(2, 6)]
    assert_allclose(model.forecast(X[:2], 4).state_probabilities, ahead)


def test_sampled_stays_follow_their_law():
    model = HMM("stationary", Durations(ALTERNATE, hmmx.Poisson([3, 9])), hmmx.Poisson([1, 5]))
    path = hmmx.Path(model.sample(100_000, rng=0).indices, 0, model.alphabet)
    states, starts, stops = (each[1:-1] for each in path.runs())
    shares = np.bincount((stops - starts)[states == 1])[1:20] / (states == 1).sum()
    assert_allclose(shares, stats.poisson(9).pmf(np.arange(19)), atol=0.012)
    assert_allclose(model.transitions.stay_probabilities(19)[1], stats.poisson(9).pmf(range(19)))
    # In equilibrium, every step has the same shares of the states.
    indices = model.sample(8, rng=1, n_sequences=8000).indices.values.reshape(-1, 8)
    assert_allclose(indices.mean(axis=0), 10 / 14, atol=0.02)


def test_states_go_by_name():
    durations = Durations(
        {"wake": {"sleep": 1}, "sleep": {"wake": 1}},
        hmmx.Poisson({"sleep": 7, "wake": 15}),
        longest={"sleep": 20, "wake": 30},
    )
    model = HMM({"wake": 1}, durations, hmmx.Poisson([1, 9]), states=["sleep", "wake"])
    assert model.transitions.longest.tolist() == [20, 30]
    assert_allclose(model.transitions.mean_stays, [8, 16], atol=1e-3)
    x = [9, 8, 1, 0, 1, 7]
    assert_allclose(model.reorder(["wake", "sleep"]).smooth(x), model.smooth(x)[:, ::-1])
    assert "longest" in str(model)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0.1, 0.9], [1, 0]], hmmx.Poisson([1, 2])), r"jumps\[0\]\[0\] is not 0"),
        (([[0, 0.5], [1, 0]], hmmx.Poisson([1, 2])), "sums to 0.5"),
        ((JUMPS, hmmx.Poisson([1, 2])), "stays are for 2 states"),
        ((ALTERNATE, hmmx.Gaussian([1, 2], [1, 1])), "a single count"),
        ((ALTERNATE, hmmx.Poisson), "durations=hmmx.Poisson"),
        ((ALTERNATE, hmmx.Categorical(np.eye(2), [1, 2])), "plain list"),
        ((ALTERNATE, hmmx.Poisson([1, 2]), 2.5), "whole number"),
        ((ALTERNATE, hmmx.Poisson([1, 2]), [3, 4, 5]), "one for each"),
        ((ALTERNATE, hmmx.Poisson([1, 2]), 10**9), "limits are 100,000"),
    ],
)
def test_what_is_refused(arguments, message):
    with pytest.raises(HMMError, match=message):
        Durations(*arguments)


def test_stays_past_the_limit_matter_only_in_sequences_as_long():
    model = HMM([1, 0], Durations(ALTERNATE, hmmx.Poisson([1e6, 2])), hmmx.Poisson([1, 1]))
    assert_allclose(model.log_likelihood([0] * 50), -50)
    with pytest.raises(HMMError, match="Give longest="):
        model.stream().update(0)
