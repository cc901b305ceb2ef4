import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracles import AllPaths, random_model, short_sequences, small_models

import hmmx


def run(model, chunks, lag):
    stream = model.stream(lag)
    rows = [stream.update(chunk) for chunk in chunks]
    return np.concatenate([*rows, stream.finish()]), stream


@given(small_models(), st.lists(short_sequences(3), max_size=3), st.integers(0, 4))
def test_any_chunking_gives_the_fixed_lag_posteriors(model, chunks, lag):
    x = [symbol for chunk in chunks for symbol in chunk]
    assume(len(x) <= 6)
    truth = AllPaths.of(model, x)
    assume(truth.likelihood > 0)
    rows, stream = run(model, chunks, lag)
    assert len(rows) == stream.n_steps == len(x)
    assert np.exp(stream.log_likelihood) == pytest.approx(truth.likelihood, rel=1e-10)
    for t, row in enumerate(rows):
        seen = truth.prefix(t + lag + 1) if t + lag < len(x) else truth
        assert_allclose(row, seen.smoothed()[t], atol=1e-12)


@pytest.mark.parametrize("lag", [0, 1, 40])
@pytest.mark.parametrize("zeros", [0.0, 0.6])
def test_long_chunks_and_single_steps_agree_with_smoothing(lag, zeros):
    model = random_model(np.random.default_rng(1), n_states=9, zeros=zeros)
    x = model.sample(20_000, rng=0).observations
    whole, _ = run(model, [x], lag)
    pieces, stream = run(model, [*x[:60], *np.split(x[60:], [7, 9_000])], lag)
    assert_allclose(pieces, whole, atol=1e-12)
    assert stream.log_likelihood == pytest.approx(model.log_likelihood(x), rel=1e-12)
    assert_allclose(stream.belief, model.filter(x)[-1], atol=1e-12)
    for t in (0, 59, 8_199, 8_200, 19_990):
        assert_allclose(whole[t], model.smooth(x[: t + lag + 1])[t], atol=1e-12)


@pytest.mark.parametrize("lag", [0, 3])
def test_a_state_far_below_underflow_survives_between_chunks(two_worlds, lag):
    rows, stream = run(two_worlds, [[0] * 400, *[0] * 100, 1], lag)
    assert_allclose(rows[500 - lag :], [[0, 1]] * (lag + 1))
    assert stream.log_likelihood == pytest.approx(np.log(0.5 * 0.875) + 500 * np.log(0.125))


def test_a_rejected_chunk_changes_nothing():
    model = hmmx.HMM([1, 0], [[0.5, 0.5], [0, 1]], hmmx.Categorical([[0.5, 0.5, 0], [0.2, 0.8, 0]]))
    stream = model.stream(lag=1)
    first = stream.update([0, 1])
    for chunk, message in [
        ([0, 7], "7 at index 3"),
        ([1, 1, 2], "index 4 has"),
        (2, "index 2 has"),
    ]:
        with pytest.raises(hmmx.HMMError, match=message):
            stream.update(chunk)
    rows = np.concatenate([first, stream.update(0), stream.finish()])
    assert_allclose(rows, run(model, [[0, 1, 0]], 1)[0])
    assert stream.log_likelihood == pytest.approx(model.log_likelihood([0, 1, 0]))


def test_a_stream_that_cannot_end_yet_can_go_on():
    model = hmmx.HMM([1, 0], [[0, 1], [0, 0.5]], hmmx.Categorical([[1], [1]]), end=[0, 0.5])
    stream = model.stream()
    with pytest.raises(hmmx.HMMError, match="empty"):
        stream.finish()
    stream.update(0)
    with pytest.raises(hmmx.HMMError, match="ending at index 0"):
        stream.finish()
    stream.update(0)
    assert stream.log_likelihood == 0
    stream.finish()
    stream.finish()
    assert stream.log_likelihood == pytest.approx(np.log(0.5))
    with pytest.raises(hmmx.HMMError, match="finished"):
        stream.update(0)


def test_single_observations_of_every_shape(weather, levels, plane):
    scored = weather.replace(emissions=hmmx.Precomputed())
    for model, singles, x in [
        (weather, ["Play", None, np.str_("Work")], ["Play", None, "Work"]),
        (levels, [0.5, np.nan, np.array(2), np.float32(1)], [0.5, None, 2, 1]),
        (plane, [[1, 2], None, np.array([0, 3]), {"a": 1, "b": None}], None),
        (scored, [[-1, -2], np.array([0, -np.inf])], [[-1, -2], [0, -np.inf]]),
    ]:
        whole = x or [[1, 2], None, [0, 3], [1, None]]
        assert_allclose(run(model, singles, 0)[0], model.filter(whole))


def test_a_row_of_a_frame_goes_by_its_labels(weather):
    columns = hmmx.Columns({"a": hmmx.Poisson([1, 5]), "b": hmmx.Poisson([9, 2])})
    model, frame = weather.replace(emissions=columns), pd.DataFrame({"b": [8], "a": [0]})
    assert_allclose(model.stream().update(frame.iloc[0]), model.filter([[0, 8]]))


def test_results_do_not_alias_the_stream(weather):
    stream = weather.stream()
    stream.update("Play")[:] = 0
    assert_allclose(stream.belief, weather.filter("Play")[0])


def test_a_pickled_stream_carries_on(weather):
    stream = weather.stream(lag=2)
    stream.update("Play Work Work")
    copy = pickle.loads(pickle.dumps(stream))
    assert_allclose(copy.update("Study"), stream.update("Study"))
    assert copy.log_likelihood == stream.log_likelihood


def test_memory_does_not_grow(weather):
    stream, chunk = weather.stream(lag=5), hmmx.Indices(np.zeros(10_000, int))
    stream.update(chunk)
    stream.update(chunk)
    tracemalloc.start()
    for _ in range(50):
        stream.update(chunk)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 500_000  # The beliefs of all these steps would take 8 MB.


@pytest.mark.parametrize("lag", [0, 2])
def test_each_steps_log_likelihood_keeps_its_digits_after_a_wild_value(lag):
    model = hmmx.HMM([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], hmmx.Gaussian([0, 3], [1, 4]))
    stream = model.stream(lag)
    stream.update([0.3, 1e12])
    stream.update(0.5)
    # The wild value came from the wider state.
    expected = np.log([0.2, 0.8] @ (np.exp([-0.125, -0.78125]) / [1, 2]) / np.sqrt(2 * np.pi))
    np.testing.assert_allclose(stream.step_log_likelihoods, [expected], rtol=1e-13)
    stream.update([2.0, -1.0])
    whole = model.step_log_likelihoods([0.3, 1e12, 0.5, 2.0, -1.0])
    np.testing.assert_allclose(stream.step_log_likelihoods, whole[3:], rtol=1e-13)
