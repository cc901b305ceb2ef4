import math

import mpmath
import numpy as np
import pytest

import hmmx


@pytest.mark.parametrize(
    "text",
    ["0.130218", "1", "0", "2.5e-05", "2.5e-28962", "1e-400", "4.94066e-324", "3.25e+1000"],
)
def test_probabilities_are_written_from_their_logs(text):
    assert hmmx.format_probability(float(mpmath.log(mpmath.mpf(text)))) == text


def test_rounding_carries_into_the_exponent():
    assert hmmx.format_probability(-1000 * math.log(10) - 1e-9) == "1e-1000"


def test_digits_that_the_log_cannot_vouch_for_are_left_out():
    assert hmmx.format_probability(-1e12) == mpmath.nstr(mpmath.exp(-1e12), 2)


def test_a_model_shows_its_tables(weather):
    assert "transitions  Sunny  Rainy\nSunny          0.7    0.3" in repr(weather)
    assert "<th>Rainy</th><td>0.1</td><td>0.3</td><td>0.6</td>" in weather._repr_html_()


def test_names_stay_text_in_a_notebook():
    name = "<script>&"
    model = hmmx.HMM({name: 1}, [[1]], hmmx.Categorical([[1]], symbols=[name]))
    for shown in (model, model.forward(name), model.viterbi(name), model.forecast(name)):
        assert "<script>" not in shown._repr_html_()
        assert "&lt;script&gt;&amp;" in shown._repr_html_()


@pytest.mark.parametrize("length", [0, 10_000])
def test_results_of_any_length_show_briefly(plane, length):
    sample = plane.sample(length, rng=0)
    x = sample.observations
    for shown in (sample, plane.backward(x), plane.viterbi(x), plane.forecast(x, length)):
        assert len(repr(shown)) < 1500
        assert len(getattr(shown, "_repr_html_", str)()) < 4000


def test_a_trellis_shows_values_that_underflow(two_worlds):
    expected = mpmath.nstr(mpmath.mpf(2) ** -1501, 6)
    assert expected in repr(two_worlds.forward([0] * 500))


def test_a_path_is_a_list_of_names_with_segments(weather):
    path = weather.viterbi("Play Play Work")
    assert path == ["Sunny", "Sunny", "Rainy"]
    assert (path[-1], path[:1]) == ("Rainy", ["Sunny"])
    assert path.segments() == [("Sunny", 0, 2), ("Rainy", 2, 3)]
    assert np.array(path).tolist() == path.states
    assert weather.viterbi("").segments() == []
