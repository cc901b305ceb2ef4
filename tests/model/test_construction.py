import pickle
import re
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import hmmx


def test_names_decide_the_order_of_rows_and_columns():
    model = hmmx.HMM(
        {"b": 1},
        {"a": {"b": 0.25, "a": 0.75}, "b": {"b": 1}},
        hmmx.Categorical({"b": {"y": 1}, "a": {"x": "1/3", "y": "2/3"}}, symbols="xy"),
        states=["a", "b"],
    )
    assert_array_equal(model.start, [0, 1])
    assert_array_equal(model.transitions, [[0.75, 0.25], [0, 1]])
    exact = model.emissions.numbers["probabilities"].exact()
    assert exact == [[Fraction(1, 3), Fraction(2, 3)], [0, 1]]


def test_labelled_pandas_tables_go_by_their_labels(weather):
    flipped = pd.DataFrame([[0.3, 0.7], [0.6, 0.4]], ["Sunny", "Rainy"], ["Rainy", "Sunny"])
    model = weather.replace(start=pd.Series({"Rainy": 0.4, "Sunny": 0.6}), transitions=flipped)
    assert_array_equal(model.start, weather.start)
    assert_array_equal(model.transitions, weather.transitions)


def test_a_final_state_needs_no_transitions():
    emissions = hmmx.Poisson({"go": 1, "stop": 2})
    model = hmmx.HMM({"go": 1}, {"go": {"stop": 1}}, emissions, end={"stop": 1})
    assert model.sample(rng=0).states.tolist() == ["go", "stop"]


def test_arguments_read_back_and_pass_in_again(weather):
    given = weather.emissions
    emissions = hmmx.Categorical(given.probabilities, given.symbols, given.unknown)
    again = hmmx.HMM(weather.start, weather.transitions, emissions, weather.states, weather.end)
    assert again.log_joint("Play Work", "Sunny Rainy") == pytest.approx(np.log(0.42 * 0.18))
    assert weather.replace(states="ab").viterbi("Play Work").states == ["a", "b"]


@pytest.mark.parametrize("form", [np.array, sparse.csc_matrix])
def test_rounded_rows_are_rescaled_and_exact_ones_kept(form):
    rows = [[0.33, 0.33, 0.33], [0.1, 0.2, 0.7], [0.51, 0, 0.5]]
    model = hmmx.HMM(["1/6", Fraction(1, 3), "0.5"], form(rows), hmmx.Precomputed())
    model = pickle.loads(pickle.dumps(model.replace(states="abc")))
    transitions = model.numbers["transitions"]
    assert sparse.issparse(model.transitions) == (form is not np.array)
    assert_allclose(model.transitions.sum(axis=1), 1, rtol=1e-15)
    assert model.transitions[1, 2] == 0.7
    assert transitions.rescaled == (0, 2)
    assert transitions.typed_sum(0) == Fraction(99, 100)
    assert transitions.exact()[:2] == [[Fraction(1, 3)] * 3, [Fraction(n, 10) for n in (1, 2, 7)]]
    assert transitions.as_typed() == rows
    assert model.numbers["start"].as_typed() == ["1/6", "1/3", 0.5]


def test_a_row_is_rescaled_together_with_its_end():
    model = hmmx.HMM([1], [[0.66]], hmmx.Precomputed(), end=[0.33])
    assert model.numbers["transitions"].exact() == [[Fraction(2, 3)]]
    assert model.numbers["end"].exact() == [Fraction(1, 3)]
    assert model.end[0] == pytest.approx(1 / 3)


def test_a_model_cannot_be_changed(weather):
    start = np.array([0.5, 0.5])
    model = weather.replace(start=start)
    start[0] = 9
    score = model.log_likelihood("Play")
    assert score == pytest.approx(np.log(0.4))
    for copy in (model, pickle.loads(pickle.dumps(model, protocol=4))):
        for array in (copy.start, copy.transitions, copy.emissions.probabilities):
            with pytest.raises(ValueError, match="read-only"):
                array[0] = 0
        with pytest.raises(AttributeError, match="replace"):
            copy.start = start
        assert copy.log_likelihood("Play") == score
    assert b"engine" not in pickle.dumps(model)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"start": [0.6, 0.38]}, "start sums to 0.98, not 1"),
        ({"start": {"Suny": 1}}, "unknown state 'Suny' in start. Did you mean 'Sunny'?"),
        ({"start": [1.5, -0.5]}, "start['Rainy'] is negative: -0.5"),
        ({"start": [np.nan, 1]}, "start['Sunny'] is not a finite number"),
        ({"start": ["1e999999999", 1]}, "start['Sunny'] is not a finite number"),
        ({"start": ["1/0", 1]}, "start['Sunny'] is '1/0', which is not a number"),
        ({"start": [None, 1]}, "start['Sunny'] is None, which is not a number"),
        ({"start": [1, 0, 0]}, "start has shape (3,), but needs (2,)"),
        ({"start": 1}, "start must have a value or a row for each state"),
        ({"transitions": [[1, 0], [1]]}, "transitions['Rainy'] has 1 entries, where others have 2"),
        ({"transitions": [[1, 0], 1]}, "transitions['Rainy'] is one number"),
        ({"transitions": {"Sunny": {"Sunny": 1}}}, "transitions['Rainy'] sums to 0, not 1"),
        ({"transitions": {"Sunny": {"rainy": 1}}}, "in transitions['Sunny']. Did you mean 'Rainy'"),
        ({"transitions": sparse.csr_array([[1, 0], [2, -1]])}, "['Rainy']['Rainy'] is negative"),
        ({"transitions": sparse.csr_array(([1, 1], [0, 9], [0, 1, 2]), (2, 2))}, "malformed"),
        ({"end": [0.1, 0.1]}, "transitions['Sunny'] with its end probability sums to 1.1"),
        ({"states": ["a", "a"]}, "the state 'a' is listed 2 times"),
        ({"states": [1, "1"]}, "the state '1' is listed 2 times"),
        ({"states": {"a", "b"}}, "states must be a list of names in order"),
        ({"states": ["a", None]}, "cannot name a state"),
        ({"emissions": [[1], [1]]}, "use hmmx.Categorical(table)"),
        (
            {"emissions": hmmx.Poisson([1, 2, 3])},
            "the emissions have 3 states, but the model has 2",
        ),
        ({"emissions": hmmx.Poisson({"Sunny": 1})}, "no entry for the state 'Rainy' in emissions"),
        ({"transition": np.eye(2)}, "Did you mean 'transitions'?"),
    ],
)
def test_bad_models(weather, changes, message):
    with pytest.raises(hmmx.HMMError, match=re.escape(message)):
        weather.replace(**changes)


@pytest.mark.parametrize("place", ["start", "transitions", "emissions"])
def test_a_misspelt_state_is_found_by_majority(place):
    def keyed(name, value):
        return {"Sunny": value, "Rainey" if name == place else "Rainy": value}

    emissions = hmmx.Poisson(keyed("emissions", 1))
    with pytest.raises(hmmx.HMMError, match=f"'Rainey' in {place}. Did you mean 'Rainy'"):
        hmmx.HMM(keyed("start", 0.5), keyed("transitions", {"Sunny": 1}), emissions)


def test_positions_are_refused_where_names_come_in_two_orders():
    with pytest.raises(hmmx.HMMError, match="different orders"):
        hmmx.HMM({"a": 1, "b": 0}, {"b": {"a": 1}, "a": {"a": 1}}, hmmx.Poisson([1, 2]))


def test_heavy_libraries_load_only_when_needed():
    script = """
import sys, hmmx
assert "numpy" not in sys.modules
emissions = hmmx.Gaussian([[0, 0]], covariances=[[[1, 0], [0, 1]]])
repr(hmmx.HMM({"a": 1}, {"a": {"a": "1/1"}}, emissions))
assert not {"numba", "scipy", "narwhals"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_every_exported_name_exists():
    assert [name for name in hmmx.__all__ if not hasattr(hmmx, name)] == []
    assert not hasattr(hmmx, "HiddenMarkovModel")


def test_a_model_takes_no_new_attributes(weather):
    for model in (weather, pickle.loads(pickle.dumps(weather))):
        with pytest.raises(AttributeError, match="immutable"):
            model.transmat_ = np.eye(2)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_the_columns_of_a_frame_are_names_or_else_features(weather, frame):
    for columns in ({"Rainy": [0.3, 0.6], "Sunny": [0.7, 0.4]}, np.array(weather.transitions)):
        assert_array_equal(
            weather.replace(transitions=frame(columns)).transitions, weather.transitions
        )
    assert hmmx.Categorical(frame({"x": [0.5, 1.0], "y": [0.5, 0.0]})).symbols == ("x", "y")
    table = frame({"height": [1.0, 2.0], "weight": [3.0, 4.0]})
    assert hmmx.Gaussian(table, table).means.tolist() == [[1, 3], [2, 4]]


def test_a_label_that_repeats_is_refused(weather):
    with pytest.raises(hmmx.HMMError, match="repeat"):
        weather.replace(start=pd.Series([0.2, 0.6, 0.4], index=["Sunny", "Sunny", "Rainy"]))


def test_a_space_among_letters_is_a_symbol():
    assert hmmx.Categorical([[0.2, 0.3, 0.5]], symbols="ab ").symbols == ("a", "b", " ")
    assert hmmx.Categorical([[0.5, 0.5]], symbols="ab cd ").symbols == ("ab", "cd")
