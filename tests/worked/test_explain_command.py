import pytest
from typer.testing import CliRunner

import hmmx
from hmmx.cli import app


@pytest.fixture
def run(weather, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hmmx.save(weather, "weather.toml")
    return lambda *words, **options: CliRunner().invoke(
        app, ["explain", "weather.toml", *words], **options
    )


def test_it_prints_what_python_does(run, weather):
    result = run("-s", "Play NA work", "--method", "both", "--numbers", "fractions")
    expected = hmmx.explain(weather, ["Play", None, "Work"], "both", numbers="fractions")
    assert (result.exit_code, result.stdout) == (0, f"{expected}\n")


def test_one_path(run):
    assert (
        "= 0.6 × 0.7 × 0.3 × 0.3 = 0.0378"
        in run("-s", "Play Study", "--path", "Sunny Rainy").stdout
    )


def test_the_empty_sequence(run):
    assert "P(O) = 1." in run("-s", "").stdout


@pytest.mark.parametrize(
    ("name", "form"), [("a.md", "markdown"), ("a.tex", "latex"), ("a.html", "html")]
)
def test_the_format_is_given_or_follows_the_file_name(run, weather, tmp_path, name, form):
    expected = getattr(hmmx.explain(weather, "Play"), f"to_{form}")().strip()
    run("-s", "Play", "-o", name)
    assert (tmp_path / name).read_text(encoding="utf-8").strip() == expected
    assert run("-s", "Play", "--format", form).stdout.strip() == expected


def test_data_must_hold_one_sequence(run):
    assert "P(O) = 0.107" in run("-", input="Play Study\n").stdout
    assert "the data has 2" in run("-", input="Play Study\nWork Work\n").stderr


@pytest.mark.parametrize(
    "table",
    [
        "0.42,0.04\n{},0.045\n",
        "0.42 {}\n0.04 0.045\n",
        "\ufeffMy table\r\n\r\nt;RAINY;sunny\r\n1;0,04;0,42\r\n2;0,045;{}\r\n;;\r\n",
        "\tPlay\tStudy\nRainy\t0.04\t0.045\nSunny\t0.42\t{}\n",
        "Sunny Rainy\n1 0.42 0.04\n2 {} 0.045\n",
        "| t | o | α(Sunny) | α(Rainy) |\n|---|---|---|---|\n| 1 | Play | 0.42 | 0.04 |\n"
        "| 2 | Study | {} | 0.045 |\n",
    ],
)
def test_check_reads_tables_as_people_save_them(run, tmp_path, table):
    for cell, status, words in (("0.062", 0, "4 of 4"), ("0.072", 1, "= 0.062, not 0.072")):
        (tmp_path / "mine.csv").write_text(table.format(cell), encoding="utf-8", newline="")
        result = run("-s", "Play Study", "--check", "mine.csv")
        assert result.exit_code == status
        assert words in " ".join(result.stdout.split())


@pytest.mark.parametrize(
    "text", ["{table}P(O),{total}\n", "{table}P(O) = {total}\n", "P(O) = {total}\n{table}"]
)
def test_a_wrong_total_fails(run, tmp_path, text):
    for total, status in (("0.107", 0), ("0.9", 1)):
        mine = text.format(table="Sunny,Rainy\n0.42,0.04\n0.062,0.045\n", total=total)
        (tmp_path / "mine.csv").write_text(mine)
        result = run("-s", "Play Study", "--check", "mine.csv")
        assert (result.exit_code, "Totals checked" in " ".join(result.stdout.split())) == (
            status,
            True,
        )


def test_an_update_from_several_sequences_is_checked(run, weather, tmp_path):
    (tmp_path / "days.txt").write_text("Play Study\nWork Work Play\n")
    solution = hmmx.explain(weather, hmmx.Sequences(["Play Study", "Work Work Play"]), "baum-welch")
    hmmx.save(solution.updated, "new.toml")
    rows = (f"{float(sunny):.3f},{float(rainy):.3f}\n" for sunny, rainy in solution.gamma)
    (tmp_path / "mine.csv").write_text("".join(rows))
    result = run("days.txt", "-m", "baum-welch", "--check", "new.toml", "--check", "gamma=mine.csv")
    assert (result.exit_code, "22 of 22" in " ".join(result.stdout.split())) == (0, True)


def test_too_many_paths_is_one_line(run):
    result = run("-s", "Play " * 100, "--method", "enumerate")
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert "2¹⁰⁰" in result.stderr


@pytest.mark.parametrize("name", ["weather.toml", "days.txt", "mine.csv"])
def test_the_output_never_replaces_an_input(run, tmp_path, name):
    (tmp_path / "days.txt").write_text("Play Study\n")
    (tmp_path / "mine.csv").write_text("0.42,0.04\n")
    before = (tmp_path / name).read_bytes()
    assert "also an input" in run("days.txt", "--check", "mine.csv", "--output", name).stderr
    assert (tmp_path / name).read_bytes() == before
