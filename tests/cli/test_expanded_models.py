"""The command, on models with stays, an autoregression or groups."""

import numpy as np
import pytest
from expanded_models import MODELS
from numpy.testing import assert_allclose

import hmmx


def saved(model):
    hmmx.save(model, "model.toml")
    x = model.sample(300, rng=0).observations
    np.savetxt("x.csv", x, header="y", comments="")
    return x


@pytest.mark.parametrize("name", MODELS)
def test_each_command_answers_as_the_library_does(command, name):
    x = saved(model := MODELS[name])
    [scored] = command.rows("score", "model.toml", "x.csv")
    assert_allclose(float(scored["log_likelihood"]), model.log_likelihood(x))
    rows = command.rows("decode", "model.toml", "x.csv", "--show", "posteriors")
    assert [row["state"] for row in rows] == list(map(str, model.viterbi(x)))
    columns = [f"P({state})" for state in model.reported_states]
    assert_allclose([[float(row[c]) for c in columns] for row in rows], model.smooth(x), atol=1e-6)
    [ahead] = command.rows("forecast", "model.toml", "x.csv", "--steps", 1)
    assert_allclose(float(ahead["mean"]), model.forecast(x).mean[0], rtol=1e-6)
    drawn = command.rows("sample", "model.toml", "--length", 200, "--seed", 0)
    assert {row["state"] for row in drawn} == set(map(str, model.reported_states))
    assert "long run" in command("show", "model.toml")


@pytest.mark.parametrize(
    ("name", "options"), [("durations", ["--durations", "poisson"]), ("ar", ["--ar", 1])]
)
def test_a_fit_from_nothing_beats_the_truth(command, name, options):
    x = saved(MODELS[name])
    command("fit", "x.csv", "--family", "gaussian", "--states", 2, *options, "-o", "fit.json")
    fitted = hmmx.load("fit.json")
    assert fitted.is_expanded
    assert fitted.log_likelihood(x) > MODELS[name].log_likelihood(x)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--durations", "poison"], "poisson"),
        (["--durations", "table"], "--longest 20"),
        (["--longest", 5], "is for --durations"),
        (["--ar", 1, "--components", 2], "without --components"),
    ],
)
def test_what_is_refused(command, options, message):
    saved(MODELS["ar"])
    assert message in command.error("fit", "x.csv", "--family", "gaussian", "--states", 2, *options)
