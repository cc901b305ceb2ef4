"""Data in every accepted form, and the messages for what is not accepted."""

import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hmmx
from hmmx import Indices, Sequences
from hmmx.data.alphabet import Alphabet
from hmmx.data.sequences import encode

CONTAINERS = [
    list,
    tuple,
    iter,
    lambda steps: np.array(steps, object),
    lambda steps: [[step] for step in steps],
    lambda steps: [np.nan if step is None else step for step in steps],
    lambda steps: {"x": steps},
    pd.Series,
    pd.array,
    pd.Categorical,
    lambda steps: pd.Series(steps).convert_dtypes(),
    lambda steps: pd.Series(steps).convert_dtypes().tolist(),
    lambda steps: pd.Series(steps, dtype="category"),
    lambda steps: pd.DataFrame({0: steps}),
    pl.Series,
    lambda steps: pl.Series(steps).cast(pl.String).cast(pl.Categorical),
    lambda steps: pl.DataFrame({"x": steps}),
    lambda steps: pl.LazyFrame({"x": steps}),
    lambda steps: pa.chunked_array([steps]),
    lambda steps: np.ma.array([s or steps[0] for s in steps], mask=[s is None for s in steps]),
]


@pytest.mark.parametrize("repeats", [1, 500])
def test_every_container_gives_the_same_steps(levels, repeats):
    for container in CONTAINERS:
        for names in (["a", "b"], ["Play", "Work"], [7, 3]):
            steps = [names[1], None, names[0]] * repeats
            assert_array_equal(Alphabet(names).encode(container(steps)), [1, 2, 0] * repeats)
        numbers = levels.emissions.encode(container([2, None, 1] * repeats))
        assert_array_equal(numbers, [[2], [np.nan], [1]] * repeats)


@pytest.mark.parametrize(
    ("names", "text", "codes"),
    [
        ("ACGT", "GATT", [2, 0, 3, 3]),
        ("ACGT", " GA\n", [2, 0]),
        ("ACGT", "G A", [2, 0]),
        ("ACGT", "", []),
        ("αβ", "βαβ", [1, 0, 1]),
        (["No Umbrella", "Umbrella"], "Umbrella, No Umbrella", [1, 0]),
        (["No Umbrella", "Umbrella"], "No Umbrella", [0]),
        (["A", "B", "AB"], "AB", [2]),
        (["A", "B", "AB"], "BA", [1, 0]),
        (["N", "NA", "nan"], "NA nan N", [1, 2, 0]),
        (["a", " ", ","], "a, a", [0, 2, 1, 0]),
        ([1, 2, 3], "312", [2, 0, 1]),
        (range(20), "12", [12]),
    ],
)
def test_how_strings_split(names, text, codes):
    alphabet = Alphabet(names)
    assert_array_equal(alphabet.encode(text), codes)
    many = encode(Sequences([text, text]), alphabet)
    assert_array_equal(list(many), [codes, codes])


def test_a_string_of_numbers_is_never_split_into_digits(levels):
    assert levels.log_likelihood("12") == levels.log_likelihood([12])
    assert levels.log_likelihood(Sequences(["12", "1.5, 2"]))[1] == levels.log_likelihood([1.5, 2])


@pytest.mark.parametrize("repeats", [1, 200])
@pytest.mark.parametrize("dtype", [np.int8, np.uint16, ">i4", np.int64, np.float32, str, bytes])
def test_values_are_names_and_indices_are_wrapped(dtype, repeats):
    dice, values = Alphabet("123456"), np.array([1, 5] * repeats).astype(dtype)
    assert_array_equal(dice.encode(values), [0, 4] * repeats)
    assert_array_equal(dice.encode(values[::-1]), [4, 0] * repeats)
    assert_array_equal(dice.encode(Indices(values)), [1, 5] * repeats)


def test_booleans_are_names_or_else_bits():
    assert_array_equal(Alphabet([True, False]).encode(np.array([False, True])), [1, 0])
    assert_array_equal(Alphabet.numbered(2).encode(np.array([False, True])), [0, 1])


def test_indices_may_have_a_code_for_missing():
    for missing in (-1, 2, 99):
        assert_array_equal(Alphabet("ab").encode(Indices([1, missing], missing)), [1, 2])


@pytest.mark.parametrize("repeats", [1, 500])
@pytest.mark.parametrize("bad", [np.int8(-1), np.int8(-128), -(2**63), 200, 2**40, 0.5, np.inf])
def test_no_code_outside_the_alphabet_gets_through(bad, repeats):
    values = np.append(np.zeros(repeats, np.int8), bad)
    for form in (values, Indices(values)):
        with pytest.raises(hmmx.HMMError, match=f"at index {repeats} is outside the alphabet"):
            Alphabet.numbered(200).encode(form)


def test_arrays_in_the_right_form_are_not_copied(levels):
    codes, numbers = np.zeros(1000, np.int64), np.zeros(1000)
    assert Alphabet.numbered(3).encode(codes) is codes
    assert encode(Sequences.from_lengths(Indices(codes), [1, 999]), Alphabet("ab")).values is codes
    assert np.shares_memory(levels.emissions.encode(numbers), numbers)


def test_unknown_symbols_can_count_as_missing(weather):
    lenient = weather.replace(emissions=weather.emissions.replace(unknown="missing"))
    assert lenient.log_likelihood("Play Nap Work") == weather.log_likelihood(["Play", None, "Work"])
    assert len(lenient.filter("Nap")) == 1
    assert len(Alphabet("ACGT").encode("NNN", unknown_is_missing=True)) == 3


@pytest.mark.parametrize(
    ("name", "x", "message"),
    [
        ("weather", ["Play", "study"], "unknown symbol 'study' at index 1. Did you mean 'Study'?"),
        ("weather", "Plya", "unknown symbol 'Plya' at index 0. Did you mean 'Play'?"),
        ("weather", Sequences(["Work", "Plya"]), "'Plya' at index 0 of sequence 1. Did you mean"),
        ("weather", pl.Series(["Play"] * 5000 + ["Wrok"]), "'Wrok' at index 5000. Did you mean"),
        ("weather", [0, 1], "wrap them in hmmx.Indices"),
        ("weather", Indices([0, 3]), "symbol 3 at index 1 is outside the alphabet"),
        ("weather", [["Play", "Work"], ["Play"]], "Wrap several sequences in hmmx.Sequences"),
        ("weather", [("Play", "Work")], "Wrap several sequences in hmmx.Sequences"),
        ("weather", np.zeros((2, 3), int), "Wrap several sequences in hmmx.Sequences"),
        ("weather", pd.DataFrame({"a": [1], "b": [2]}), "Choose one of ('a', 'b')"),
        ("weather", Sequences([["Play"], [], ["Play", "Nap"]]), "index 1 of sequence 2"),
        ("weather", [{"x": "Play"}], "one symbol at each step"),
        ("plane", pd.DataFrame([[1, 2]], columns=["a", "a"]), "repeat a name"),
        ("weather", None, "None is not a sequence"),
        ("weather", {"Play"}, "is not a sequence"),
        ("levels", 1.5, "1.5 is not a sequence"),
        ("levels", [1, "two"], "'two' at index 1 is not a number"),
        ("levels", [1, np.inf], "inf at index 1 is not finite"),
        ("levels", [[1, 2], [3]], "at index 1 differs in length"),
        ("plane", [1, 2], "1 feature given, but the model has 2"),
        ("plane", np.zeros((2, 3, 2)), "Wrap several sequences"),
    ],
)
def test_bad_data(request, name, x, message):
    with pytest.raises(hmmx.HMMError, match=re.escape(message)) as caught:
        request.getfixturevalue(name).log_likelihood(x)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda m: m.log_likelihood("Play", "backwards"), "Did you mean 'backward'?"),
        (lambda m: m.log_joint("Play Work", "Sunny"), "has 1 states, but there are 2 observations"),
        (lambda m: m.log_joint("Play", ["sunny"]), "unknown state 'sunny' at index 0"),
        (lambda m: m.log_joint(Sequences(["Play"] * 2), "Sunny"), "2 sequences, but 1 paths"),
        (lambda m: m.log_path_probability(["Sunny", None]), "state at index 1 is missing"),
        (lambda m: m.best_paths("Play", 0), "n is 0"),
        (lambda m: m.best_paths(["Play"] * 99, 10**9), "Ask for fewer paths"),
        (lambda m: m.forecast("Play", 10**12), "Use fewer steps"),
        (lambda m: m.stream(-1), "lag is -1"),
        (lambda m: Sequences.from_lengths([1, 2], [1, 2]), "sum to 3, but there are 2 steps"),
        (lambda m: Sequences.from_lengths([], [2**62] * 4), "but there are 0 steps"),
        (lambda m: Sequences.from_lengths([1, 2], [0.5, 1.5]), "whole numbers"),
        (lambda m: Sequences([1, 2]), "1 is not a sequence"),
        (lambda m: Sequences([Indices([0]), ["Play"]]), "all the sequences as Indices"),
        (lambda m: Sequences.from_frame({"id": [1]}, by="ID"), "Did you mean 'id'?"),
        (lambda m: Sequences.from_frame({"id": [1, None], "x": [1, 2]}, "id"), "1 is missing"),
        (lambda m: m.filter(Sequences.from_offsets(["Play"], np.array([0, 9]))), "offsets must"),
    ],
)
def test_bad_arguments(weather, ask, message):
    with pytest.raises(hmmx.HMMError, match=re.escape(message)):
        ask(weather)


def test_the_rows_of_an_array_can_be_sequences(plane):
    block = np.arange(24.0).reshape(3, 4, 2)
    assert_allclose(plane.log_likelihood(Sequences(block)), list(map(plane.log_likelihood, block)))


def test_sequences_of_mixed_forms(weather, plane):
    parts = ["Play Work", np.array(["Study"]), [], [np.nan], pl.Series(["Work", None])]
    assert_allclose(weather.likelihood(Sequences(parts)), list(map(weather.likelihood, parts)))
    frame = pd.DataFrame({"a": [1.0, 2], "b": [3, 4]})
    scores = plane.log_likelihood(Sequences([frame, frame[["b", "a"]], []]))
    assert_allclose(scores, [plane.log_likelihood([[1, 3], [2, 4]])] * 2 + [0])


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_group_interleaved_ids_and_results_return_to_their_rows(levels, library):
    frame = library.DataFrame({"id": list("bbaba"), "t": range(5), "x": [0, 1, 2, None, 4]})
    data = Sequences.from_frame(frame, by="id", columns="x")
    assert data.ids == ["b", "a"]
    b, a = levels.smooth([0, 1, None]), levels.smooth([2, 4])
    assert_allclose(levels.smooth(data).in_row_order(), [b[0], b[1], a[0], b[2], a[1]])
    assert levels.viterbi(data).states.in_row_order()[2] == levels.viterbi([2, 4])[0]
    assert len(Sequences.from_frame(frame[:0], by="id", columns="x")) == 0
    assert data[1:].ids == ["a"]
    assert levels.viterbi(data)["a"] == levels.viterbi([2, 4])
    assert Sequences.from_frame(frame, by=["id", "t"]).ids[:2] == [("b", 0), ("b", 1)]


def test_a_column_may_have_no_name(plane, levels):
    frame = pl.DataFrame({"": [1.0, 1.0], "f0": [2.0, 3.0]})
    assert plane.log_likelihood(frame) == plane.log_likelihood([[1, 2], [1, 3]])
    assert levels.log_likelihood(Sequences.from_frame(frame, by="")) == pytest.approx(
        [levels.log_likelihood([2, 3])]
    )


def test_times_stay_times_as_ids():
    days = pd.to_datetime(["2024-01-01", "2024-01-02"]).as_unit("ns")
    assert Sequences.from_frame(pd.DataFrame({"day": days, "x": [1, 2]}), "day").ids == list(days)


def test_sequences_may_differ_in_form(levels, plane):
    for model, parts in (
        (levels, [[1.0, 2.0], np.array([[3.0], [4.0]])]),
        (plane, [np.ones((2, 2)), [None], [], [[1, None], None]]),
    ):
        assert_allclose(
            model.log_likelihood(Sequences(parts)), list(map(model.log_likelihood, parts))
        )


def test_near_misses_of_many_sequences_name_the_way(weather):
    with pytest.raises(hmmx.HMMError, match=r"hmmx\.Sequences"):
        weather.log_likelihood(["Play Study", "Work"])
    with pytest.raises(hmmx.HMMError, match="from_frame"):
        Sequences(pd.DataFrame({"id": [1], "x": [2]}).groupby("id")["x"])


def test_indices_can_be_streamed_one_by_one(weather):
    stream = weather.stream()
    for step in Indices([0, 1]):
        stream.update(step)
    assert stream.log_likelihood == pytest.approx(np.log(0.107))


def test_true_and_false_match_one_and_zero():
    assert Alphabet([True, False]).encode(np.array([1, 0, np.nan])).tolist() == [0, 1, 2]
    assert Alphabet(["1", "0"]).encode([True, False, np.nan]).tolist() == [0, 1, 2]


def test_results_for_many_have_the_members_of_one(weather):
    many = Sequences(["Play Study", "Work"])
    assert_allclose(weather.forward(many).probabilities[0], [[0.42, 0.04], [0.062, 0.045]])
    assert weather.viterbi(many).segments() == [[("Sunny", 0, 2)], [("Rainy", 0, 1)]]
    assert set(weather.sample_paths("Work", 100, rng=0)) == {("Sunny",), ("Rainy",)}


def test_the_posterior_path_of_a_long_sequence(levels):
    x = levels.sample(600_000, rng=0).observations
    assert_array_equal(levels.posterior_path(x).indices, levels.smooth(x).argmax(axis=1))
