"""The command, for models whose start or transitions read other columns."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hmmx

FORMULAS = {"transitions": "~ z + site", "start": "~ z"}
OPTIONS = ["--by", "id", "--transitions", FORMULAS["transitions"], "--start", FORMULAS["start"]]


@pytest.fixture
def tracks(command):
    rng = np.random.default_rng(0)
    z, site = rng.normal(size=300), rng.choice(["field", "wood"], 300)
    y = rng.poisson(np.where(z + rng.normal(size=300) > 0, 9, 1))
    frame = pd.DataFrame({"id": np.arange(300) // 10, "y": y, "z": z, "site": site, "w": z**2})
    frame.to_csv("tracks.csv", index=False)
    return hmmx.Sequences.from_frame(frame, "id")


@pytest.mark.parametrize("family", [["poisson", "--column", "y"], ["y=poisson"]])
def test_every_command_agrees_with_the_library(command, tracks, family):
    command("fit", "tracks.csv", "--states", 2, *OPTIONS, "-o", "m.json", "--family", *family)
    model = hmmx.load("m.json")
    expected = hmmx.fit(tracks, hmmx.Poisson, 2, columns="y", **FORMULAS)
    assert model.log_likelihood(tracks).sum() == pytest.approx(expected.log_likelihood)
    assert "site[T.wood]" in command("show", "m.json")
    scores = command.rows("score", "m.json", "tracks.csv", "--by", "id")
    assert float(scores[0]["log_likelihood"]) == pytest.approx(model.log_likelihood(tracks)[0])

    Path("next.csv").write_text("Site,Z\nwood,2\nfield,-1\n")
    pd.DataFrame(tracks[0]).to_csv("one.csv", index=False)
    ahead = command.rows("forecast", "m.json", "one.csv", "--covariates", "next.csv")
    forecast = model.forecast(tracks[0], covariates={"site": ["wood", "field"], "z": [2, -1]})
    assert [float(row["P(1)"]) for row in ahead] == pytest.approx(
        forecast.state_probabilities[:, 1]
    )
    assert "--covariates" in command.error("sample", "m.json", "-n", 3)
    drawn = command.rows("sample", "m.json", "--covariates", "tracks.csv", "--by", "id")
    assert [row["site"] for row in drawn] == tracks.values["site"].tolist()
    assert "aₜ(i→1)" in command("explain", "m.json", "one.csv")
    command("plot", "m.json", "tracks.csv", "--by", "id", "--covariate", "z", "-o", "z.png")
    assert Path("z.png").stat().st_size


def test_a_plain_model_gains_covariates(command, tracks):
    plain = hmmx.HMM("uniform", [[0.5, 0.5]] * 2, hmmx.Poisson([1, 8]), columns="y")
    hmmx.save(plain, "plain.json")
    command("fit", "tracks.csv", "--model", "plain.json", *OPTIONS, "-o", "m.json")
    expected = hmmx.fit(tracks, plain, **FORMULAS).model.transitions.coefficients
    assert hmmx.load("m.json").transitions.coefficients == pytest.approx(expected)


def test_a_bad_formula_gets_one_message(command, tracks):
    fit = ["fit", "tracks.csv", "--states", 2, "--family", "y=poisson", "--transitions"]
    assert "'site'" in command.error(*fit, "~ sight")
    assert "not allowed" in command.error(*fit, "~ print(z)")


def test_a_missing_covariate_far_down_a_file_is_an_error_and_not_a_zero(command):
    moves = hmmx.Logit("~ z", np.zeros((2, 2, 2)))
    hmmx.save(hmmx.HMM("uniform", moves, hmmx.Poisson([1, 8]), columns="y"), "m.json")
    Path("long.csv").write_text("y,z\n" + "1,0\n" * 1_100_000 + "1,\n")
    assert "'z' at index 1100000 is missing" in command.error("score", "m.json", "long.csv")
