import sys
from pathlib import Path

import matplotlib
import pytest
from typer.testing import CliRunner

import hmmx
from hmmx.cli import app


@pytest.fixture
def run(regimes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(matplotlib.rcParams, "svg.fonttype", "none")
    hmmx.save(regimes, "model.json")
    Path("years.csv").write_text("year,flow\n1990,0\n1992,1\n1994,9\n1996,\n")
    Path("days.csv").write_text("date,flow\n2001-01-01,0\n2002-01-01,1\n2005-01-01,9\n")
    Path("sites.csv").write_text("site,year,flow\nNile,1990,0\nNile,1991,1\nAare,1990,9\n")
    return lambda words: CliRunner().invoke(app, ["plot", "model.json", *words.split()])


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("", ["low", "0.98"]),
        ("years.csv", ["flow", "year", "1994", "P(state | all data)"]),
        ("days.csv --filtered", ["date", "2003", "P(state | data so far)"]),
        ("sites.csv --by site", ["Nile", "Aare", "step"]),
        ("--sequence 1,2,9", ["high"]),
        ("--kind emissions", ["density"]),
        ("years.csv --kind emissions", ["density", "flow"]),
        ("years.csv --kind residuals", ["pseudo-residual of flow", "year"]),
    ],
)
def test_each_kind_is_labelled_from_the_files(run, words, expected):
    assert run(f"{words} -o out.svg").exit_code == 0
    picture = Path("out.svg").read_text(encoding="utf-8")
    assert [text for text in expected if f">{text}</text>" not in picture] == []


def test_the_suffix_chooses_the_format(run):
    run("-o out.png")
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-o years.csv", "must end in one of .png"),
        ("--kind states -o out.png", "Give the observations"),
        ("--filtered -o out.png", "--filtered is for"),
        ("-s 1,x -o out.png", "'x'"),
    ],
)
def test_a_failure_is_one_line_and_writes_nothing(run, words, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(words)
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert message in result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_without_matplotlib_there_is_a_one_line_hint(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert run("-o out.png").stderr.endswith("pip install 'hmmx[plot]'\n")


def test_the_real_data(shared, tmp_path):
    model, genome = shared / "cases" / "gc_content.json", shared / "data" / "lambda.fa"
    result = CliRunner().invoke(
        app, ["plot", str(model), str(genome), "-o", str(tmp_path / "a.pdf")]
    )
    assert result.exit_code == 0
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
