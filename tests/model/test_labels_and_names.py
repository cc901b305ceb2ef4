"""Known states in inference, the words for a start, and the names of states and columns."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hmmx

MODEL = hmmx.HMM(
    [0.5, 0.3, 0.2],
    [["1/3", "1/3", "1/3"], [0.2, 0.5, 0.3], [0.1, 0, 0.9]],
    hmmx.Poisson([2, 7, 15]),
    "abc",
)
X, LABELS = [3, 9, 12, 4], [None, {"a", "c"}, None, "b"]


def test_labels_keep_only_the_paths_that_agree():
    paths = [p for p in itertools.product("abc", repeat=4) if p[1] != "b" and p[3] == "b"]
    joints = np.exp([MODEL.log_joint(X, list(path)) for path in paths])
    shares = [[joints[[p[t] == s for p in paths]].sum() for s in "abc"] for t in range(4)]
    for method in ("auto", "backward"):
        assert MODEL.likelihood(X, method, labels=LABELS) == pytest.approx(joints.sum(), rel=1e-12)
    assert_allclose(MODEL.smooth(X, labels=LABELS), shares / joints.sum())
    assert MODEL.viterbi(X, labels=LABELS) == paths[joints.argmax()]
    assert MODEL.best_paths(X, 2, labels=LABELS)[1] == paths[joints.argsort()[-2]]
    assert set(map(tuple, MODEL.sample_paths(X, 50, 0, labels=LABELS))) <= set(paths)
    assert_allclose(MODEL.forecast(X, labels=LABELS).state_probabilities, [[0.2, 0.5, 0.3]])
    fit = hmmx.fit(X, MODEL, labels=pd.Series(LABELS), max_iter=0)
    assert fit.log_likelihood == pytest.approx(np.log(joints.sum()))


def test_a_stream_takes_labels():
    stream = MODEL.stream()
    rows = [stream.update(value, labels=label) for value, label in zip(X, LABELS, strict=True)]
    assert_allclose(np.vstack(rows), MODEL.filter(X, labels=LABELS))


def test_sets_of_labels_name_the_states_of_a_fit():
    labels = [[{"lo", "mid"}, "lo"], ["hi", {"mid", "hi"}]]
    fit = hmmx.fit(hmmx.Sequences([[1, 2], [30, 9]]), hmmx.Poisson, labels=labels)
    assert fit.model.states == ("hi", "lo", "mid")


@pytest.mark.parametrize(("label", "message"), [(set(), "is empty"), ({"z"}, "unknown state 'z'")])
def test_a_bad_set_is_refused(label, message):
    with pytest.raises(hmmx.HMMError, match=message):
        MODEL.smooth([1, 2], labels=[None, label])


def test_a_start_may_be_a_word():
    assert_array_equal(MODEL.replace(start="uniform").start, [1 / 3] * 3)
    settled = MODEL.replace(start="stationary")
    assert_allclose(settled.start @ MODEL.transitions, settled.start)
    assert_allclose(settled.replace(transitions=[[0.2, 0.2, 0.6]] * 3).start, [0.2, 0.2, 0.6])
    x = MODEL.sample(200, rng=0).observations
    assert_allclose(hmmx.fit(x, settled).history, hmmx.fit(x, MODEL, stationary=True).history)
    held = hmmx.fit(x, hmmx.Poisson, 2, start="uniform")
    assert (held.model.start.tolist(), held.n_parameters) == ([0.5, 0.5], 4)
    with pytest.raises(hmmx.HMMError, match="Did you mean 'stationary'"):
        MODEL.replace(start="stationery")


def test_states_can_be_renamed_and_reordered():
    assert MODEL.rename({"b": "busy"}).states == ("a", "busy", "c")
    moved = MODEL.reorder(["c", "a", "b"])
    assert_array_equal(moved.emissions.rates, [15, 2, 7])
    assert moved.numbers["transitions"].as_typed()[:2] == [[0.9, 0.1, 0], ["1/3"] * 3]
    assert_allclose(moved.smooth(X), MODEL.smooth(X)[:, [2, 0, 1]])
    with pytest.raises(hmmx.HMMError, match="'b' is left out"):
        MODEL.reorder(["c", "a"])


def test_a_fitted_model_finds_its_columns_by_name():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"short": rng.normal(2, 1, 50), "long": rng.normal(70, 9, 50)})
    fit = hmmx.fit(frame, hmmx.Gaussian, 2)
    model, swapped = fit.model, frame[["long", "short"]].assign(id=1, other="text")
    assert model.columns == ("short", "long")
    assert "long" in repr(model)
    for x in (swapped, frame.to_numpy(), pd.DataFrame(frame.to_numpy())):
        assert model.log_likelihood(x) == pytest.approx(fit.log_likelihood)
    [score] = model.log_likelihood(hmmx.Sequences.from_frame(swapped, "id"))
    assert score == pytest.approx(fit.log_likelihood)
    assert_allclose(model.stream().update(swapped.iloc[0]), model.filter(frame)[:1])
    with pytest.raises(hmmx.HMMError, match="reads the column 'long'"):
        model.smooth(frame.rename(columns={"long": "wait"}))
