import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from families import EXAMPLES
from numpy.testing import assert_allclose

import hmmx


@pytest.fixture
def counts(command):
    x = EXAMPLES["poisson"].data(150)
    Path("counts.csv").write_text("year,count\n" + "".join(f"{t},{n}\n" for t, n in enumerate(x)))
    return x


def test_the_saved_model_is_that_of_the_library(command, counts):
    summary = command("fit", "counts.csv", "--family", "poisson", "--states", 2, "-o", "out.toml")
    fit = hmmx.fit(counts, hmmx.Poisson, 2)
    assert f"Log-likelihood {fit.log_likelihood:.4f}, converged" in summary
    assert_allclose(hmmx.load("out.toml").emissions.rates, fit.model.emissions.rates)


def test_names_order_start_and_floor(command, counts):
    options = "--family=gaussian", "--names=calm,busy", "--order-by=spread", "--start=uniform"
    assert "in order of spread" in command(
        "fit", "counts.csv", *options, "--floor=5", "-o", "m.json"
    )
    model = hmmx.load("m.json")
    assert model.states == ("calm", "busy")
    assert_allclose(model.start, 0.5)
    assert 5 <= model.emissions.variances[0] <= model.emissions.variances[1]


def test_a_range_saves_the_best(command, counts):
    summary = command("fit", "counts.csv", "--family=Poisson", "--states=1..3", "-o", "out.json")
    assert "best by BIC" in summary.splitlines()[2]
    assert hmmx.load("out.json").n_states == 2


def test_a_model_on_standard_output_is_alone_there(command, counts):
    arguments = [
        "--model",
        "counts.json",
        "--fixed",
        "transitions",
        "--max-iter",
        "1",
        "--format",
        "json",
    ]
    result = command.run("fit", "counts.csv", *arguments)
    Path("out.json").write_text(result.stdout)
    model = hmmx.load("out.json")
    assert model.states == ("calm", "wild")
    assert model.transitions.tolist() == [[0.9, 0.1], [0.1, 0.9]]
    assert "not converged" in result.stderr


def test_families_by_column_with_labels(command):
    rows = ["1,2,x,low", "2,30,y,high", "1,4,x,low", "2,40,y,high", "2,,x,high", "1,,,"]
    Path("t.csv").write_text("\n".join(["id,n,kind,regime", *rows]))
    arguments = "--by id --family n=poisson --family kind=categorical --labels regime -o m.json"
    command("fit", "t.csv", *arguments.split())
    model = hmmx.load("m.json")
    assert model.states == ("high", "low")
    assert_allclose(model.emissions.columns["n"].rates, [35, 3])
    assert_allclose(model.emissions.columns["kind"].probabilities, [[1 / 3, 2 / 3], [1, 0]])
    assert np.isfinite(
        float(command.rows("score", "m.json", "t.csv", "--by", "id")[0]["log_likelihood"])
    )


def test_several_columns_of_one_family(command):
    x = EXAMPLES["full"].data(80)
    np.savetxt("xy.csv", x, delimiter=",", header="x,y", comments="")
    arguments = "-c x -c y --family normal --covariance full --states 1 -o m.json"
    command("fit", "xy.csv", *arguments.split())
    assert_allclose(hmmx.load("m.json").emissions.covariances[0], np.cov(x.T, bias=True))


def test_binomial_counts_need_their_number_of_trials(command):
    arguments = "fit", "-", "--family", "binomial", "--states", 1, "-o", "m.json"
    assert "--trials" in command.error(*arguments, input="n\n1\n5\n")
    command(*arguments, "--trials", 10, input="n\n1\n5\n")
    assert_allclose(hmmx.load("m.json").emissions.probabilities, [0.3])


def test_fasta_needs_no_family_and_its_gaps_are_missing(command):
    command("fit", "-", "--states", 1, "-o", "m.json", input=">a\nAAcgNT\n>b\nAAT\n")
    family = hmmx.load("m.json").emissions
    assert family.symbols == tuple("ACGT")
    assert_allclose(family.probabilities, [[4 / 8, 1 / 8, 1 / 8, 2 / 8]])


def test_an_interrupt_leaves_the_old_file(command, counts, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(hmmx.Poisson, "update", interrupt)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = command.run("fit", "counts.csv", "--family=poisson", "--states=2", "-o", "counts.json")
    assert result.exit_code == 130
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--states 2", "--family poisson"),
        ("--family poisson", "--states 3"),
        ("--family poison --states 2", "Did you mean 'poisson'"),
        ("--family poisson --states 3..1", "--states is '3..1'"),
        ("--family poisson --states 1..99999999", "up to 2,000 states"),
        ("--family poisson --states 2 --covariance full", "for --family gaussian"),
        ("--family poisson --family gamma --states 2", "one for each column"),
        ("--family bernoulli --states 2", "counts.csv: line 2"),
        ("--family poisson --states 2 --fixed rates", "--model"),
        ("--model counts.json --states 2", "Leave out"),
        ("--family poisson --states 2 -o counts.csv", "is also an input"),
    ],
)
def test_mistakes_get_one_line(command, counts, arguments, message):
    assert message in command.error("fit", "counts.csv", *arguments.split())


def test_fasta_is_fitted_as_its_letters_are(command):
    Path("g.fa").write_text(">a\nTTgcNA\n>b\nAT\n")
    summary = command("fit", "g.fa", "--states", "1,2", "-o", "m.json")
    assert "8 steps in 2 sequences" in summary
    emissions = hmmx.load("m.json").emissions
    assert emissions.symbols == tuple("ACGT")
    command("fit", "g.fa", "--states", 1, "-o", "m.json")
    assert_allclose(hmmx.load("m.json").emissions.probabilities, np.array([[2, 1, 1, 3]]) / 7)


def test_errors_are_shown_and_written(command, counts):
    arguments = "fit", "counts.csv", "--family=poisson", "--names=calm,=busy"
    expected = hmmx.fit({"count": counts}, hmmx.Poisson, states=["calm", "=busy"]).summary(0.9)
    assert repr(expected) in command(*arguments, "--level=0.9", "--estimates=table.csv")
    assert "std err" not in command(*arguments, "--no-errors", "--estimates=table.json")
    table = pd.read_csv("table.csv", index_col="parameter")
    assert_allclose(table["lower"], expected.to_frame()["lower"])
    rows = json.loads(Path("table.json").read_text())
    assert (rows[0]["standard_error"], rows[0]["remark"]) == (None, "on a boundary")
    assert "20 refits" in command(*arguments, "--bootstrap=20")
    assert "between 0 and 1" in command.error(*arguments, "--level=95")
    assert "a file each" in command.error(*arguments, "--estimates=a.json", "--output=a.json")
    assert "also an input" in command.error(*arguments, "--estimates=counts.csv")


def test_a_large_fit_leaves_out_errors_unless_asked(command, counts, monkeypatch):
    monkeypatch.setattr("hmmx.cli.estimates._MOST_PARAMETERS", 4)
    arguments = "fit", "counts.csv", "--family=poisson", "--states=2"
    assert "add --errors" in command(*arguments)
    assert "std err" in command(*arguments, "--errors")
