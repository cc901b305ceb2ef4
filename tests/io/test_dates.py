"""Dates give the moments that Python wrote them from, and must run forwards."""

from datetime import datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest

import hmmx

COUNTS = hmmx.HMM([1], [[1]], hmmx.Poisson([1]))
ZONE = timezone(-timedelta(hours=3, minutes=30))
MOMENTS = [
    datetime(1967, 9, 28, 0, 5, 1, 250_000, ZONE),
    datetime(1999, 12, 30, 12, 10, 2, 0, ZONE),
    datetime(2024, 2, 29, 22, 30, 3, 0, ZONE),
]


@pytest.mark.parametrize(
    "spelling",
    [
        "%A, %B %d, %Y",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%a %b %d %H:%M:%S %Y",
        "%d%b%Y",
        "%b. %d, %Y",
        "%m/%d/%Y %I:%M:%S.%f %p",
        "%d/%m/%Y %H:%M:%S%z",
        "%H:%M %d.%m.%Y",
        "%d/%b/%Y:%H:%M:%S",
        "%Y-%m-%d %H:%M:%S UTC",
        "%YM%m",
        "%Y年%m月%d日",
    ],
)
def test_spellings(saved, spelling):
    texts = [each.strftime(spelling) for each in MOMENTS]
    series = pd.Series([1, 2, 3], pd.Index(texts, name="Fecha"), name="n")
    read = hmmx.read(saved(series.to_csv()), columns="n", covariates="Fecha").values["Fecha"]
    expected = pd.to_datetime([datetime.strptime(text, spelling) for text in texts], utc=True)
    np.testing.assert_array_equal(read, expected.tz_localize(None))
    with pytest.raises(hmmx.HMMError, match="runs backwards"):
        hmmx.read(saved(series[::-1].to_csv()), columns="n")
    with pytest.raises(hmmx.HMMError, match="runs backwards"):
        COUNTS.log_likelihood(series[::-1])


def test_eight_digits_are_a_date_only_in_a_column_of_times(saved):
    path = saved("date,pos,n\n20240131,20240131,1\n20240201,20240201,2\n")
    read = hmmx.read(path, columns="n", covariates=["date", "pos"]).values
    assert np.diff(read["date"]) == np.timedelta64(1, "D")
    assert np.diff(read["pos"]) == 70


def test_clocks_of_any_width_with_gaps(saved):
    path = saved("n,z\n1,1/13/2024 9:05 AM\n2,\n3,1/14/2024\n4,1/14/2024 12:30 PM\n")
    dates = hmmx.read(path, columns="n", covariates="z").values["z"].astype("M8[m]").astype(str)
    assert dates.tolist() == ["2024-01-13T09:05", "NaT", "2024-01-14T00:00", "2024-01-14T12:30"]


def test_short_years_lie_as_close_together_as_they_can(saved):
    path = saved("date,n\n13-Jan-67,1\n14-Jan-99,2\n15-Jan-24,3\n")
    dates = hmmx.read(path, covariates="date").values["date"]
    assert dates.astype("M8[D]").astype(str).tolist() == ["1967-01-13", "1999-01-14", "2024-01-15"]


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(["9:05 AM", "12:10 PM", "1:00 PM"], name="time"),
        pd.Index(["Jan", "Feb", "Apr"], name="month"),
        pd.Index(["Jan 30", "Jan 31", "Feb 1"], name="day"),
        pd.Index(["0,5", "1", "1,25"], name="time"),
        pd.Index(["30. Dez 2022", "1. Mai 2023", "2. Okt 2024"], name="date"),
        pd.Index(["Q4 2023", "Q1 2024", "Q2 2024"]),
        pd.Index(["30th Dec 2023", "2nd Jan 2024", "1st May 2024"]),
        pd.to_timedelta([1, 2, 3], "s"),
    ],
)
def test_other_times_run_forwards(index):
    series = pd.Series([1, 2, 3], index)
    assert COUNTS.log_likelihood(series) == COUNTS.log_likelihood([1, 2, 3])
    with pytest.raises(hmmx.HMMError, match="runs backwards"):
        COUNTS.log_likelihood(series[::-1])


def test_a_stream_runs_forwards_from_one_chunk_to_the_next():
    series, stream = pd.Series([1, 2, 3], pd.date_range("2024-01-01", periods=3)), COUNTS.stream()
    stream.update(series[1:2])
    with pytest.raises(hmmx.HMMError, match="runs backwards"):
        stream.update(series[:1])
    stream.update(series[2:])
    assert stream.log_likelihood == pytest.approx(COUNTS.log_likelihood([2, 3]))
