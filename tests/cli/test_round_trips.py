"""Frames written by pandas and Polars come back through the command, row for row."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import hmmx
from hmmx.io.readers import text

ODD_TEXT = st.text(",;\t|\"' \n#-é雨a1", max_size=6) | st.sampled_from(["NA", "x", "# no", "1,5"])
NUMBERS = st.none() | st.integers(-5, 2000).map(float) | st.floats(-1e6, 1e6)


@pytest.fixture
def decoded(command):
    """The values that `decode` gives for the column x, or else its error."""
    hmmx.save(hmmx.HMM([1], [[1]], hmmx.Gaussian([0], [1])), "one.json")

    def decode(*arguments):
        result = command.run("decode", "one.json", *arguments, "-c", "x", "-f", "json")
        assert result.exit_code in (0, 1)
        return (
            result.stderr if result.exit_code else [row["x"] for row in json.loads(result.stdout)]
        )

    return decode


@st.composite
def tables(draw):
    length = draw(st.integers(1, 12))
    names = draw(
        st.permutations(["x", *draw(st.sets(st.sampled_from(["t", "note", "y"])).map(sorted))])
    )
    cells = {"x": NUMBERS, "y": NUMBERS, "note": st.none() | ODD_TEXT}
    return {
        name: list(range(length)) if name == "t" else [draw(cells[name]) for _ in range(length)]
        for name in names
    }


@settings(
    max_examples=120,
    derandomize=True,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    table=tables(),
    writer=st.sampled_from(["pandas", "pandas with its index", "Polars", "Parquet"]),
    separator=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n"]),
    gap=st.sampled_from(["", "NA"]),
    quotes_all=st.booleans(),
    is_long=st.booleans(),
    chunk=st.sampled_from([1, 20, 1000]),
)
def test_random_frames(
    decoded, monkeypatch, table, writer, separator, line_end, gap, quotes_all, is_long, chunk
):
    if is_long:  # Only the rows past the sample are split by PyArrow.
        usual = {"x": 0.5, "y": 0.25, "note": "ok", "t": -1}
        table = {name: [usual[name]] * text.SAMPLE_ROWS + cells for name, cells in table.items()}
    monkeypatch.setattr(text, "CHUNK", chunk)
    types = {"x": pl.Float64, "y": pl.Float64, "note": pl.String, "t": pl.Int64}
    frame = pl.DataFrame(table, {name: types[name] for name in table})
    if writer == "Parquet":
        frame.write_parquet("data.csv")
    elif writer == "Polars":
        style = "always" if quotes_all else "necessary"
        frame.write_csv(
            "data.csv",
            separator=separator,
            line_terminator=line_end,
            null_value=gap,
            quote_style=style,
        )
    else:
        frame.to_pandas().to_csv(
            "data.csv",
            sep=separator,
            decimal="," if separator == ";" else ".",
            lineterminator=line_end,
            na_rep=gap,
            quoting=csv.QUOTE_ALL if quotes_all else csv.QUOTE_MINIMAL,
            index=writer != "pandas",
        )
    decimal = "," if separator == ";" and "pandas" in writer else "."
    answers = ["--empty-rows", "missing", "--quotes", "--totals", "keep", "--decimal", decimal]
    assert decoded("data.csv", *answers) == table["x"]
    # Blank lines that end a file of one column are taken for an editor's, and reported.
    ends_blank = len(table) == 1 and Path("data.csv").read_bytes().endswith(2 * line_end.encode())
    found = decoded("data.csv")
    assert found == table["x"] or isinstance(found, str) or ends_blank


@pytest.mark.parametrize("form", ["pandas", "Polars", "one column", "Parquet"])
def test_a_million_rows_keep_their_order(command, form):
    rng = np.random.default_rng(0)
    count = 1_000_000
    x = np.where(rng.random(count) < 0.01, np.nan, rng.integers(0, 50, count))
    x[-1] = 1
    notes = np.array(["", "ok", 'a "b", c', "two\nlines"], object)
    frame = pl.DataFrame(
        {"id": rng.integers(0, 300, count), "x": pl.Series(x, nan_to_null=True)},
    ).with_columns(
        note=pl.Series(notes[rng.choice(4, count, p=[0.5, 0.49, 0.009998, 2e-6])].tolist())
    )
    if form == "pandas":
        frame.to_pandas().to_csv("data.csv", index=False, sep=";", lineterminator="\r\n")
    elif form == "Parquet":
        frame.write_parquet("data.csv", row_group_size=70_000)
    else:
        (frame.select("x") if form == "one column" else frame).write_csv("data.csv")
    by = ["--by", "id"] if form in ("Polars", "Parquet") else []
    command("decode", "counts.json", "data.csv", "-c", "x", *by, "-o", "out.csv")
    found = pd.read_csv("out.csv", usecols=["index", "x"])
    np.testing.assert_array_equal(found["x"], x)
    steps = pd.Series(x).groupby(frame["id"].to_numpy()).cumcount() if by else np.arange(count)
    np.testing.assert_array_equal(found["index"], steps)
