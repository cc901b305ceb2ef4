"""Filtering, smoothing and the Baum-Welch update, against the engine, the books and every path."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hmmx

STICKY = {"start": [0.6, 0.4], "transitions": [[0.9, 0.1], [0.2, 0.8]]}


def assert_close(exact, expected):
    assert_allclose(np.array(exact, float).ravel(), np.ravel(expected), rtol=1e-9, atol=1e-13)


def assert_updates_as_fit_does(model, x):
    solution, fitted = hmmx.explain(model, x, "baum-welch"), hmmx.fit(x, model, max_iter=1).model
    for name in ("start", "transitions", "end"):
        if getattr(model, name) is not None:
            assert_close(getattr(solution.updated, name), getattr(fitted, name))
    for name, values in fitted.emissions.arrays().items():
        assert_close(solution.updated.emissions.arrays()[name], values)
    for exact, each in ((solution.likelihood, model), (solution.updated_likelihood, fitted)):
        top, bottom = exact.as_integer_ratio()
        assert_close(math.log(top) - math.log(bottom), np.sum(each.log_likelihood(x)))


def test_every_textbook_case_equals_the_engine(textbook):
    for case in textbook:
        model, x = case["model"], case["observations"]
        filtering, smoothing = (hmmx.explain(model, x, each) for each in ("filter", "smooth"))
        assert_close(filtering.filtered, model.filter(x))
        assert_close(smoothing.gamma, model.smooth(x))
        assert_close(smoothing.xi, model.smooth_pairs(x))
        if model.end is None:
            assert_close(filtering.normalisers, np.exp(model.step_log_likelihoods(x)))
            assert math.prod(filtering.normalisers) == filtering.likelihood
        assert_updates_as_fit_does(model, x)


def test_an_update_is_the_counts_over_every_path_exactly(weather):
    days = [["Play", "Study"], ["Work", None, "Play"]]
    starts, moves, emitted = (np.full(shape, Fraction(0)) for shape in (2, (2, 2), (2, 3)))
    for x in days:
        for path in itertools.product(range(2), repeat=len(x)):
            one = hmmx.explain(weather, x, path=hmmx.Indices(path))
            share = one.joint / one.likelihood
            starts[path[0]] += share
            for move in itertools.pairwise(path):
                moves[move] += share
            for state, symbol in zip(path, x, strict=True):
                if symbol:
                    emitted[state, weather.emissions.symbols.index(symbol)] += share
    solution = hmmx.explain(weather, hmmx.Sequences(days), "baum-welch")
    new = solution.updated
    found = [*new.numbers.values(), new.emissions.numbers["probabilities"]]
    for numbers, counts in zip(found, (starts, moves, emitted), strict=True):
        assert numbers.exact() == (counts / counts.sum(axis=-1, keepdims=True)).tolist()
    after = math.prod(hmmx.explain(new, x).likelihood for x in days)
    assert solution.updated_likelihood == after > solution.likelihood


@pytest.mark.parametrize(
    ("emissions", "x"),
    [
        (hmmx.Gaussian([0, 3], [1, 2]), [-0.5, 1, None, 4.2, 2]),
        (hmmx.Gaussian([0, 3], [2, 2], tied=True), [-0.5, 1, 4.2, 2]),
        (hmmx.Poisson([1, 4]), hmmx.Sequences([[0, 2], [], [5, 3, 1]])),
        (hmmx.Bernoulli([0.2, 0.7]), [0, 1, 1, 0]),
        (hmmx.Categorical([[1 / 40] * 40, [0] * 20 + [0.05] * 20]), [3, 25, 39, 25]),
        (hmmx.Categorical([[0.5, 0.5, 0], [0, 0, 1]]), [0, 1, 1]),  # one state is never visited
        (hmmx.Precomputed(), [[-1, -2], [-3, -0.5]]),
    ],
)
def test_other_emissions_update_as_a_fit_does(emissions, x):
    assert_updates_as_fit_does(hmmx.HMM(**STICKY, emissions=emissions), x)


def test_updates_can_be_repeated_and_saved(textbook, tmp_path):
    [case] = (each for each in textbook if "after_10_iterations" in each["expected"])
    model = case["model"]
    for _ in range(3):
        hmmx.save(
            hmmx.explain(model, case["observations"], "baum-welch").updated, tmp_path / "m.json"
        )
        model = hmmx.load(tmp_path / "m.json")
    fitted = hmmx.fit(case["observations"], case["model"], max_iter=3, tol=0).model
    assert_close(model.transitions, fitted.transitions)


def test_a_model_with_named_columns_reads_those_and_keeps_them():
    model = hmmx.HMM(**STICKY, emissions=hmmx.Poisson([1, 4]), columns="count")
    solution = hmmx.explain(model, {"site": [7, 7, 8], "count": [0, 2, 5]}, "baum-welch")
    assert solution.likelihood == hmmx.explain(model, [0, 2, 5]).likelihood
    assert solution.updated.columns == ("count",)


def test_a_stationary_start_is_smoothed_but_not_updated(weather):
    model = weather.replace(start="stationary")
    assert_close(hmmx.explain(model, "Play Work", "smooth").gamma, model.smooth("Play Work"))
    with pytest.raises(hmmx.HMMError, match="stationary start"):
        hmmx.explain(model, "Play Work", "baum-welch")


def test_a_division_of_fractions_is_bracketed(weather):
    text = str(hmmx.explain(weather, "Play", "filter", numbers="fractions"))
    assert "f₁(Sunny) = (21/50) / (23/50) = 21/23" in text


@pytest.mark.parametrize(
    ("emissions", "x", "message"),
    [
        (hmmx.Categorical([[1, 0], [1, 0]]), [0, 1], "emits 1 at t = 2. So there can be no update"),
        (hmmx.Poisson([1, 2]), [], "at least one observation"),
        (hmmx.Gaussian([0, 1], [1, 1]), [2, 2], "a variance of 0"),
        (hmmx.VonMises([0, 1], [1, 1]), [0.5], "not for VonMises.*max_iter=1"),
    ],
)
def test_an_update_that_cannot_be_shown_is_refused(emissions, x, message):
    with pytest.raises(hmmx.HMMError, match=message):
        hmmx.explain(hmmx.HMM(**STICKY, emissions=emissions), x, "baum-welch")
