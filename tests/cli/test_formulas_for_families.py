"""--formula, --symbol-order and --interval, against the same calls in Python."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hmmx


@pytest.fixture
def frame(command):
    rng = np.random.default_rng(0)
    x = rng.normal(size=120)
    y = np.where(np.arange(120) % 40 < 20, x, 3 - x) + rng.normal(size=120) / 3
    table = pd.DataFrame(
        {"id": np.repeat(["a", "b"], 60), "x": x, "y": y, "n": rng.poisson(3, 120)}
    )
    table.to_csv("data.csv", index=False)
    Path("next.csv").write_text("x\n1\n2\n")
    return hmmx.Sequences.from_frame(table, "id")


@pytest.mark.parametrize(
    "options",
    [
        ["--family", "gaussian", "--formula", "y ~ lag(y) + x"],
        ["--family", "gaussian", "--column", "y", "--formula", "~ lag(y) + x"],
        ["--family", "y=gaussian", "--formula", "~ lag(y) + x"],
    ],
)
def test_a_regression_is_fitted_scored_and_forecast(command, frame, options):
    printed = command("fit", "data.csv", "--by", "id", "--states", 2, *options, "-o", "m.json")
    assert "2 observations are unscored" in printed
    fit = hmmx.fit(frame, hmmx.Gaussian.spec(formula="y ~ lag(y) + x"), 2)
    scores = command.rows("score", "m.json", "data.csv", "--by", "id")
    assert [float(row["log_likelihood"]) for row in scores[:2]] == pytest.approx(
        fit.model.log_likelihood(frame), abs=1e-3
    )
    assert len(command.rows("decode", "m.json", "data.csv", "--by", "id")) == 120
    ahead = ["--covariates", "next.csv", "--interval", 0.9]
    first, *_ = command.rows("forecast", "m.json", "data.csv", *ahead)
    assert float(first.get("upper") or first["upper_y"]) == pytest.approx(
        fit.model.forecast(frame["b"], covariates={"x": [1]}).quantile(0.95)[0], abs=1e-3
    )
    assert {"x", "y"} <= command.rows("sample", "m.json", "--covariates", "next.csv")[1].keys()


def test_each_column_takes_its_own_formula(command, frame):
    families = ["--family", "y=gaussian", "--family", "n=poisson", "--states", 1]
    command("fit", "data.csv", *families, "--formula", "n ~ y + x", "-o", "m.json")
    assert hmmx.load("m.json").emissions.columns["n"].terms == ("Intercept", "y", "x")
    assert "on its left" in command.error("fit", "data.csv", *families, "--formula", "~ x")
    Path("gap.csv").write_text("x,y,n\n1,2,3\n,1,2\n")
    assert "line 3" in command.error("score", "m.json", "gap.csv")
    pytest.importorskip("matplotlib")
    command("plot", "m.json", "data.csv", "--kind", "means", "--covariate", "x", "-o", "m.png")
    assert Path("m.png").stat().st_size


def test_symbols_take_an_order(command):
    records = {"one": "ACGCGCGTACGCGGCGCGCA" * 9, "two": "ATTGCATGGCAATCTGAGCT" * 9}
    Path("dna.fa").write_text("".join(f">{name}\n{text}\n" for name, text in records.items()))
    command("fit", "dna.fa", "--states", 2, "--symbol-order", 2, "-o", "m.json")
    model = hmmx.load("m.json")
    assert model.emissions.probabilities.shape == (2, 16, 4)
    scores = [float(row["log_likelihood"]) for row in command.rows("score", "m.json", "dna.fa")]
    assert scores[:2] == pytest.approx(model.log_likelihood(hmmx.Sequences(records)))
    assert "0 after AC" in command("show", "m.json")
