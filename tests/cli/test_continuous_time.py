from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hmmx

MOVES = ("--by", "id", "--time", "t", "--moves", "well>ill, ill>dead, well > dead")
RATES = hmmx.Rates([[0, 0.4, 0.1], [0, 0, 0.3], [0, 0, 0]], "t", {"dead": 999})
TRUTH = hmmx.HMM(
    [1, 0, 0], RATES, hmmx.Gaussian([0, 4], [1, 1]), ["well", "ill", "dead"], None, "y"
)


@pytest.fixture
def visits(command):
    times = np.random.default_rng(0).exponential(1, (60, 5)).cumsum(axis=1)
    drawn = TRUTH.sample(rng=0, covariates=hmmx.Sequences([{"t": each} for each in times]))
    frame = pd.DataFrame(drawn.observations.values)
    frame = frame.assign(id=np.arange(300) // 5, stage=drawn.states.values)
    frame.to_csv("visits.csv", index=False)
    return hmmx.Sequences.from_frame(frame, "id")


def test_hidden_states_are_fitted_as_in_python(command, visits):
    options = ("-c", "y", "--family", "gaussian", "--exact", "dead=999", "--tied", "variances")
    command("fit", "visits.csv", *MOVES, *options, "-o", "model.toml")
    expected = hmmx.fit(visits, TRUTH.replace(start="uniform"), tied="variances")
    assert_allclose(
        hmmx.load("model.toml").transitions.rates, expected.model.transitions.rates, atol=1e-3
    )
    assert "mean stay" in command("show", "model.toml")
    assert len(command.rows("decode", "model.toml", "visits.csv", "--by", "id")) >= 60
    command("plot", "model.toml", "--kind", "transitions", "-o", "moves.png")
    assert Path("moves.png").stat().st_size


def test_states_that_are_seen_directly(command, visits):
    command("fit", "visits.csv", *MOVES, "-c", "stage", "--family", "state", "-o", "model.json")
    seen = hmmx.Columns({"stage": hmmx.Categorical(np.eye(3), TRUTH.states)})
    expected = hmmx.fit(visits, TRUTH.replace(emissions=seen, transitions=RATES.replace(exact=())))
    assert_allclose(
        hmmx.load("model.json").transitions.rates, expected.model.transitions.rates, atol=1e-3
    )


def test_a_move_must_have_two_ends(command, visits):
    assert "FROM>TO" in command.error("fit", "visits.csv", "--family", "state", "--moves", "a-b")
