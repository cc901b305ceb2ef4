"""sample, forecast, show and example."""

import json
import tomllib
from pathlib import Path

import numpy as np
import pytest

import hmmx


@pytest.mark.parametrize("name", ["casino.toml", "counts.json", "planar.json"])
def test_a_sample_is_the_models_and_can_be_read_back(command, name):
    emissions = hmmx.Gaussian([[0, 1], [5, 6]], [[1, 1], [2, 2]])
    hmmx.save(hmmx.HMM([1, 0], [[0.5, 0.5], [0.5, 0.5]], emissions), "planar.json")
    command("sample", name, "--length", 30, "--count", 3, "--seed", 1, "-o", "drawn.csv")
    model = hmmx.load(name)
    expected = model.log_likelihood(model.sample(30, rng=1, n_sequences=3).observations)
    rows = command.rows("score", name, "drawn.csv", "--by", "sequence")
    assert [float(row["log_likelihood"]) for row in rows] == pytest.approx(expected, rel=1e-13)


def test_a_sample_needs_a_length_unless_the_model_ends(command):
    assert "--length" in command.error("sample", "boxes.toml")
    hmmx.save(hmmx.HMM([1, 0], [[0, 1], [0, 0]], hmmx.Poisson([1, 2]), end=[0, 1]), "two.json")
    assert [row["state"] for row in command.rows("sample", "two.json")] == ["0", "1"]


def test_a_forecast_of_symbols(command):
    first, second = command.rows("forecast", "umbrella.toml", "-s", "umbrella", "--steps", 2)
    rain = 9 / 11 * 0.7 + 2 / 11 * 0.3
    assert float(first["P(rain)"]) == pytest.approx(rain)
    assert float(first["P(observe umbrella)"]) == pytest.approx(rain * 0.9 + (1 - rain) * 0.2)
    assert (second["ahead"], float(second["P(rain)"])) == ("2", pytest.approx(0.3 + 0.4 * rain))


def test_a_forecast_of_numbers_for_each_id(command):
    rows = command.rows("forecast", "counts.json", "-", "--by", "id", input="id,n\na,0\nb,90\n")
    assert [row["sequence"] for row in rows] == ["a", "b"]
    found = [[float(row["mean"]), float(row["variance"])] for row in rows]
    np.testing.assert_allclose(found, [[12, 12 + 36], [28, 28 + 36]], rtol=1e-6)


def test_show_prints_the_long_run(command):
    lines = command("show", "casino.toml").splitlines()
    assert [line.split() for line in lines[-2:]] == [
        ["F", "20", "0.666667"],
        ["L", "10", "0.333333"],
    ]


def test_show_converts_without_loss(command):
    command("show", "casino.toml", "-o", "casino.json")
    document = json.loads(Path("casino.json").read_text())
    assert document["emissions"]["probabilities"][0] == ["1/6"] * 6
    assert tomllib.loads(command("show", "casino.json", "--format", "toml")) == document


def test_examples_are_listed(command):
    names = [line.split()[0] for line in command("example").splitlines()[1:]]
    assert names == ["activities", "boxes", "casino", "gc-content", "umbrella", "weather"]
