"""Files that invite a wrong guess give the right result, or a question whose answer does."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from scipy.stats import poisson

import hmmx


@pytest.fixture
def cases(command, shared, monkeypatch):
    monkeypatch.chdir(shared / "cases/misreads")
    return command


@pytest.mark.parametrize(
    ("arguments", "option", "length", "expected"),
    [
        ("pairs.toml gaps.csv", "--empty-rows missing", 7, -9.936106218),
        ("levels.toml quotes.tsv -c x", "--no-quotes", 5, -7.954639017),
        ("levels.toml position.csv", "--column position", 5, -9.508530899),
        ("levels.toml ids.csv --by name", "--case lower", 3, -5.865599444),
        ("counts.toml rain.csv -c rain", "", 3, -7.244794740),
        ("levels.toml three_headers.csv -c Close", "--skip 2-3", 4, -7.052185060),
        ("levels.toml dollars.csv -c Close", "", 4, -7.052185060),
        ("levels.toml dots.csv -c Close", "--missing '.'", 4, -5.407830580),
    ],
)
def test_scores(cases, arguments, option, length, expected):
    if option:
        assert option.removesuffix(" position") in cases.error("score", *arguments.split())
    [row] = cases.rows("score", *arguments.split(), *option.replace("'", "").split())
    assert int(row["length"]) == length
    assert float(row["log_likelihood"]) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("levels.toml censored_first.csv", "line 1, column '1': '<0.5' is not a number"),
        ("pairs.toml bad_first_row.csv", "line 2, column 'x': 'ERR' is not a number"),
    ],
)
def test_a_bad_first_value_is_no_header(cases, arguments, message):
    assert message in cases.error("score", *arguments.split())


@pytest.mark.parametrize(
    ("arguments", "option", "summary"),
    [
        ("events.csv --family categorical", "", "'event': 21 steps in 1 sequence"),
        ("years.txt --family poisson", "", "6 steps in 1 sequence"),
        ("tosses.txt --family categorical", "--lines", "30 steps in 7 sequences"),
        ("reads.fastq --family categorical --case keep", "", "16 steps in 1 sequence"),
    ],
)
def test_fits(cases, arguments, option, summary):
    arguments = ["fit", *arguments.split(), "--states", 1]
    if option:
        assert option.split()[0] in cases.error(*arguments)
    assert summary in cases(*arguments, *option.split())


def test_a_symbol_spelt_two_ways_in_a_model(cases):
    assert "Did you mean 'Study'?" in cases.error("score", "typo.toml", "-s", "Play Study")


def test_a_fitted_model_finds_its_columns_by_name(command, shared):
    geyser = pd.read_csv(shared / "data/geyser.csv")
    geyser[["duration", "waiting"]].to_csv("swapped.csv")
    arguments = "-c waiting -c duration --family gaussian --states 1 -o m.json"
    command("fit", shared / "data/geyser.csv", *arguments.split())
    model = hmmx.load("m.json")
    expected = pytest.approx(model.log_likelihood(geyser.to_numpy()))
    assert model.log_likelihood(geyser[["duration", "waiting"]]) == expected
    assert float(command.rows("score", "m.json", "swapped.csv")[0]["log_likelihood"]) == expected
    assert "no column 'waiting'" in command.error("score", "m.json", "-", input="a,b\n1,2\n")
    drawn = command("sample", "m.json", "-n", 5)
    assert command.rows("score", "m.json", "-", input=drawn)[0]["length"] == "5"


def test_a_rounded_row_is_one_line_of_warning(command):
    text = "start = [0.333, 0.666]\ntransitions = [[1, 0], [0, 1]]\n"
    Path("m.toml").write_text(text + 'emissions = { family = "poisson", rates = [1, 2] }')
    [line] = command.run("score", "m.toml", "-s", "1").stderr.splitlines()
    assert line.startswith("hmmx: start sums to 0.999")


def test_the_newest_row_first(cases):
    assert "--order reverse" in cases.error("forecast", "counts.toml", "newest_first.csv")
    arguments = ["counts.toml", "newest_first.csv", "--order"]
    for order, mean in [("reverse", 27.2), ("file", 4.8)]:
        assert float(cases.rows("forecast", *arguments, order)[0]["mean"]) == pytest.approx(mean)
    rows = cases.rows("decode", *arguments, "reverse", "--method", "filter")
    assert [(row["index"], row["Date"][-2:], row["state"]) for row in rows[::4]] == [
        ("4", "08", "high"),
        ("0", "04", "low"),
    ]


def test_bed_has_the_tables_coordinates(cases):
    bed = cases("decode", "counts.toml", "bins.tsv", "-c", "depth", "--by", "chrom", "-f", "bed")
    assert bed == "chr7\t5000000\t5003000\tlow\nchr7\t5003000\t5006000\thigh\n"


def test_bed_from_bedgraph_stops_at_gaps_and_chromosomes(command):
    rows = "chr1 10 20 9", "chr1 20 30 9", "chr1 50 60 9", "chr2 60 70 9", "chr2 70 75 40"
    Path("a.bedGraph").write_text(
        "\n".join(['track type=bedGraph name="a b"', *rows]).replace(" ", "\t")
    )
    assert command("decode", "counts.json", "a.bedGraph", "-f", "bed").replace("\t", " ") == (
        "chr1 10 30 calm\nchr1 50 60 calm\nchr2 60 70 calm\nchr2 70 75 wild\n"
    )
    assert "BED needs" in command.error("decode", "counts.json", "-", "-f", "bed", input="n\n9\n")


@pytest.mark.parametrize(
    "dates",
    [
        "2023-12-30 2024-01-02 2024-01-13",
        "12/30/2023 1/2/2024 1/13/2024",
        "30.12.23 02.01.24 13.01.24",
        "30-Dec-2023 02-Jan-2024 13-Jan-2024",
        "2024-10-27T02:30:00+02:00 2024-10-27T02:10:00+01:00 2024-10-27T03:00:00+01:00",
        "2023-11 2023-12 2024-01",
        "2023Q3 2023Q4 2024Q1",
        "998 999 1000",
        "30Dec2023 02Jan2024 13Jan2024",
        "1/1/68 1/1/69 1/1/70",
        "28-Jan 30-Mar 2-Apr",
        "2024-W9 2024-W10 2025-W1",
    ],
)
def test_dates_in_any_spelling_must_run_forwards(command, dates):
    rows = [f"{date},{count}" for date, count in zip(dates.split(), [9, 8, 40], strict=True)]
    forwards, backwards = ("\n".join(["date,n", *each]) for each in (rows, rows[::-1]))
    expected = command("forecast", "counts.json", "-", input=forwards)
    assert "runs backwards" in command.error("forecast", "counts.json", "-", input=backwards)
    assert (
        command("forecast", "counts.json", "-", "--order", "reverse", input=backwards) == expected
    )


@pytest.mark.parametrize(
    "text",
    [
        "year,month,n 2024,1,9 2023,12,8 2023,11,7",
        "t,year,n 1,2024,9 2,2023,8 3,2022,7",
        "date,time,n 2024-01-01,12:00,9 2024-01-01,11:00,8 2024-01-01,9:00,7",
        "date,saved,n 2024-03-03,2024-04-01,9 2024-03-02,2024-04-02,8",
    ],
)
def test_another_column_does_not_excuse_time_that_runs_backwards(command, text):
    arguments, text = ("score", "counts.json", "-", "-c", "n"), text.replace(" ", "\n")
    assert "runs backwards" in command.error(*arguments, input=text)
    command(*arguments, "--order", "reverse", input=text)


def test_blank_lines_that_end_a_column_are_asked_about_where_they_matter(command):
    text = "n\n9\n30\n\n"  # as Polars writes 9, 30, null
    for name in "decode", "forecast":
        assert "line 4 is blank" in command.error(name, "counts.json", "-", input=text)
    arguments = "counts.json", "-", "--empty-rows"
    [score] = command.rows("score", "counts.json", "-", input=text)
    for answer, length in ("skip", 2), ("missing", 3):
        assert len(command.rows("decode", *arguments, answer, input=text)) == length
        [row] = command.rows("score", *arguments, answer, input=text)
        assert float(row["log_likelihood"]) == pytest.approx(float(score["log_likelihood"]))


def test_a_nasdaq_export_is_one_option_away(command):
    text = "Date,Close/Last,Volume\n01/03/2024,$30.00,7\n01/02/2024,$9.00,5\n12/29/2023,$8.00,6\n"
    arguments = "forecast", "counts.json", "-", "-c", "Close/Last"
    assert "--order reverse" in command.error(*arguments, input=text)
    expected = command.rows("forecast", "counts.json", "-s", "8 9 30")[0]["mean"]
    assert command.rows(*arguments, "--order", "reverse", input=text)[0]["mean"] == expected


def test_accents_stored_in_two_ways_are_asked_about(command):
    text = "id,n\nZo\u00eb,9\nZoe\u0308,9\n"
    arguments = "score", "counts.json", "-", "--by", "id"
    assert "line 3" in (message := command.error(*arguments, input=text))
    assert "accents" in message
    for case, count in [("lower", 1), ("keep", 2)]:
        assert len(command.rows(*arguments, "--case", case, input=text)) == count


def test_choices_are_reported(command):
    result = command.run("score", "counts.json", "-", input="Quakes\n\nyear,n\n1900,9\n,\n1901,8\n")
    assert result.stderr == "hmmx: standard input: read column 'n'; passed over lines 1, 2, 5.\n"
    assert command.run("score", "counts.json", "-", "-c", "n", input="n\n9\n").stderr == ""


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/stdout and SIGTERM")
def test_a_log_is_added_to_and_a_draft_is_removed(command):
    program = [sys.executable, "-m", "hmmx"]
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        subprocess.run([*program, "example", "boxes", "-o", "/dev/stdout"], stdout=log, check=True)
    assert Path("log").read_text() == "earlier\n" + Path("boxes.toml").read_text()

    before = set(Path().iterdir())
    arguments = [*program, "score", "counts.json", "-", "-o", "out.csv"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE) as child:
        while set(Path().iterdir()) == before and child.poll() is None:
            time.sleep(0.02)
        child.send_signal(signal.SIGTERM)
        assert child.wait() == 128 + signal.SIGTERM
    assert set(Path().iterdir()) == before


def test_a_factor_whose_levels_look_like_numbers(command):
    Path("a.csv").write_text("n,children\n" + "2,0\n4,1\n9,2+\n" * 4)
    fit = "fit", "a.csv", "--family", "poisson", "--states", 1, "--formula", "n ~ children"
    assert "--factor 'children'" in command.error(*fit)
    command(*fit, "--factor", "children", "--no-errors", "-o", "m.json")
    [row] = command.rows("score", "m.json", "a.csv", "--factor", "children")
    expected = 4 * sum(poisson.logpmf(n, n) for n in (2, 4, 9))
    assert float(row["log_likelihood"]) == pytest.approx(expected)
