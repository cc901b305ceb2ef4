"""Groups of states, which results show under one name."""

import numpy as np
import pytest
from listing import Listing, assert_as_listed
from numpy.testing import assert_allclose

import hmmx
from hmmx import HMM, HMMError

MOVES = [[0.5, 0.3, 0.2], [0.1, 0.6, 0.3], [0.3, 0.3, 0.4]]
NORMAL = hmmx.Gaussian([0.0, 1, 3], [1, 0.5, 2])
GROUPS = {"ends": ["c", "a"]}
MODEL = HMM([0.2, 0.3, 0.5], MOVES, NORMAL, "abc", groups=GROUPS)
X = np.array([0.1, 0.9, 2.5, np.nan, 1.2])


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"emissions": hmmx.Autoregressive([0.0, 1, 3], [1, 0.5, 2], [0.5])},
        {"transitions": hmmx.Durations(1 / 2 - np.eye(3) / 2, hmmx.Poisson([0.7, 1.3, 2.2]))},
    ],
)
def test_every_answer_is_that_of_listing_all_paths(changes):
    assert_as_listed(MODEL.replace(**changes), X)


def test_results_name_the_groups_and_then_the_other_states():
    assert MODEL.reported_states == ("ends", "b")
    plain, sums = MODEL.replace(groups=None), np.array([[1, 0], [0, 1], [1, 0]])
    assert_allclose(MODEL.stationary(), plain.stationary() @ sums)
    assert_allclose(MODEL.stream().belief, plain.start @ sums)
    forecasts = MODEL.forecast(X, 3), plain.forecast(X, 3)
    assert_allclose(forecasts[0].state_probabilities, forecasts[1].state_probabilities @ sums)
    assert_allclose(forecasts[0].mean, forecasts[1].mean)
    samples = MODEL.sample(20, rng=0), plain.sample(20, rng=0)
    assert samples[0].states.tolist() == ["b" if s == "b" else "ends" for s in samples[1].states]


def test_a_label_may_name_a_group_or_a_state():
    plain = MODEL.replace(groups=None)
    labels, spelt_out = ["ends", "b", None, "a", {"ends", "b"}], [{"a", "c"}, "b", None, "a", None]
    expected = plain.log_likelihood(X, labels=spelt_out)
    assert_allclose(MODEL.log_likelihood(X, labels=labels), expected)
    path = MODEL.viterbi(X, labels=labels)
    within = [{"a", "c"} if each == "ends" else each for each in path]
    assert_allclose(path.log_joint, plain.log_likelihood(X, labels=[*within[:3], "a", within[4]]))
    fits = (
        hmmx.fit(X, MODEL, labels=labels, max_iter=2),
        hmmx.fit(X, plain, labels=spelt_out, max_iter=2),
    )
    assert_allclose(fits[0].history, fits[1].history)
    assert fits[0].model.groups == {"ends": ["a", "c"]}


def test_groups_follow_their_states():
    assert MODEL.rename({"a": "first"}).groups == {"ends": ["first", "c"]}
    assert_allclose(MODEL.reorder("bca").smooth(X), MODEL.smooth(X))


def test_paths_are_ranked_only_if_the_data_tells_a_groups_states_apart():
    with pytest.raises(HMMError, match="several states of 'ends'"):
        MODEL.best_paths(X, 3)
    model, x = MODEL.replace(emissions=hmmx.Categorical([[1, 0], [0.4, 0.6], [0, 1]])), [0, 1, 1, 0]
    listing, paths = Listing(model, x), model.best_paths(x, 6)
    expected = [listing.of_shown(listing.log_joints, path.indices) for path in paths]
    assert_allclose([path.log_joint for path in paths], expected)
    assert_allclose(expected, np.sort(listing.log_joints)[::-1][:6])


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"x": ["a"], "y": ["a", "b"]}, "listed twice"),
        ({"x": ["d"]}, "'d'"),
        ({"x": []}, "one state or more"),
        ({"a": ["a", "b"]}, "name of a state"),
        (["a", "b"], "by name"),
    ],
)
def test_what_is_refused(groups, message):
    with pytest.raises(HMMError, match=message):
        MODEL.replace(groups=groups)
