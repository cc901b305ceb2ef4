"""Labels on series and frames are honoured, and their dates run forwards."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import hmmx

MOVES = [[0.9, 0.1], [0.2, 0.8]]
COUNTS = hmmx.HMM([0.5, 0.5], MOVES, hmmx.Poisson([2, 30]))
NAMED = hmmx.HMM([0.5, 0.5], MOVES, hmmx.Columns({"n": hmmx.Poisson([2, 30])}))
DAYS = pd.date_range("2024-03-04", periods=4)
VALUES = [1, 2, 33, 28]


def test_evenly_spaced_labels_are_labels():
    start = pd.Series([0.9, 0.1], pd.RangeIndex(2, 0, -1))
    assert hmmx.HMM(start, MOVES, COUNTS.emissions, [1, 2]).start.tolist() == [0.1, 0.9]
    dice = pd.DataFrame(np.full((2, 6), 1 / 6), columns=pd.RangeIndex(1, 7))
    assert hmmx.Categorical(dice).symbols == (1, 2, 3, 4, 5, 6)


def test_rows_that_are_series_go_by_their_labels():
    rows = [pd.Series({"a": 0.9, "b": 0.1}), pd.Series({"b": 0.8, "a": 0.2})]
    for table in (rows, dict(zip("uv", rows, strict=True))):
        assert hmmx.Categorical(table).probabilities.tolist() == MOVES
    assert hmmx.HMM([1, 0], rows, COUNTS.emissions, "ab").transitions.tolist() == MOVES


@pytest.mark.parametrize("ids", [None, [1, 2], ["a", "b"]])
def test_weights_go_by_their_labels(ids):
    x = hmmx.Sequences([[2], [10]] if ids is None else dict(zip(ids, [[2], [10]], strict=True)))
    weights = pd.Series({(ids or [0, 1])[1]: 3, (ids or [0, 1])[0]: 1})
    assert_allclose(hmmx.fit(x, hmmx.Poisson, 1, weights=weights).model.emissions.rates, [8])


@pytest.mark.parametrize("kind", ["Dask", "RecordBatch"])
def test_precomputed_scores_go_by_name(kind):
    model = hmmx.HMM([0.7, 0.3], MOVES, hmmx.Precomputed(), ["a", "b"])
    frame = pd.DataFrame({"b": [-1.0, -2.0], "a": [-3.0, -0.5]})
    if kind == "Dask":
        given = pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=2)
    else:
        given = pa.RecordBatch.from_pandas(frame)
    assert model.log_likelihood(given) == model.log_likelihood([[-3, -1], [-0.5, -2]])


def test_arrow_string_views():
    model, words = hmmx.example("boxes"), ["red", None, "white"]
    views = pa.array(words, pa.string_view())
    for given in (views, pa.chunked_array([views]), pa.table({"x": views})):
        assert model.log_likelihood(given) == model.log_likelihood(words)


@pytest.mark.parametrize(
    "index",
    [
        DAYS,
        DAYS.tz_localize("Asia/Tokyo"),
        DAYS.to_period("D"),
        pd.Index(DAYS.date),
        DAYS.strftime("%Y-%m-%d"),
        DAYS.strftime("%b %d, %Y"),
        pd.Index(range(1900, 1904), name="year"),
    ],
)
def test_an_index_of_dates_must_run_forwards(index):
    series = pd.Series(VALUES, index)
    assert COUNTS.log_likelihood(series) == COUNTS.log_likelihood(VALUES)
    for attempt in (
        lambda x: COUNTS.forecast(x),
        lambda x: COUNTS.filter(x.to_frame()),
        lambda x: hmmx.fit(x, hmmx.Poisson, 1),
        lambda x: hmmx.Sequences([series, x]),
        lambda x: NAMED.smooth({"n": x}),
        lambda x: COUNTS.stream().update(x.to_frame()),
    ):
        with pytest.raises(hmmx.HMMError, match=r"time runs backwards: the index.* at row 1"):
            attempt(series[::-1])


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table, dict])
@pytest.mark.parametrize("dates", [DAYS.to_numpy(), DAYS.strftime("%d/%m/%Y").tolist()])
def test_a_column_of_dates_must_run_forwards_within_each_sequence(kind, dates):
    frame = kind({"when": dates, "n": VALUES})
    assert NAMED.log_likelihood(frame) == COUNTS.log_likelihood(VALUES)
    with pytest.raises(hmmx.HMMError, match="'when' falls at row 1"):
        NAMED.log_likelihood(kind({"when": dates[::-1], "n": VALUES}))

    panel = {"id": ["a", "b", "b", "a"], "when": [dates[n] for n in (2, 0, 1, 3)], "n": VALUES}
    panel["when"] = np.array(panel["when"]) if isinstance(dates, np.ndarray) else panel["when"]
    assert len(hmmx.Sequences.from_frame(kind(panel), "id", "n")) == 2
    with pytest.raises(hmmx.HMMError, match="'when' falls at row 2"):
        hmmx.Sequences.from_frame(kind(panel | {"id": ["a", "b", "a", "b"]}), "id", "n")


def test_an_id_spelt_two_ways_is_asked_about():
    frame = {"name": ["Ann", "Bo", "ANN"], "n": [1, 2, 3]}
    with pytest.raises(hmmx.HMMError, match=r"'ANN' differs from 'Ann'.*case='lower'"):
        hmmx.Sequences.from_frame(frame, "name")
    merged = hmmx.Sequences.from_frame(frame, "name", case="lower")
    assert (merged.ids, merged["Ann"]["n"].tolist()) == (["Ann", "Bo"], [1, 3])
    assert len(hmmx.Sequences.from_frame(frame, "name", case="keep")) == 3


def test_a_symbol_that_one_row_spells_unlike_the_others_is_asked_about():
    rows = [{"Play": 0.7, "Study": 0.3}, {"Play": 0.1, "study": 0.9}]
    with pytest.raises(hmmx.HMMError, match="Did you mean 'Study'"):
        hmmx.Categorical(rows)
    assert len(hmmx.Categorical(rows, symbols=["Play", "Study", "study"]).symbols) == 3
    assert hmmx.Categorical([{"A": 0.5, "a": 0.5}, {"a": 1}]).symbols == ("A", "a")
