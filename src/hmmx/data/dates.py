"""Dates that are written as text, in any of the usual ways.

A text is a calendar day and perhaps a time on the clock. A column has few distinct days, so those
are read in Python, while PyArrow reads the clocks.
"""

import re
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

_CLOCK = (
    r"(?i)(?:^|[ T:])(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r" ?(?P<half>[AP]M)? ?(?:Z|UTC|GMT|[A-Z][SD]T|CES?T)?"
    r"(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
)
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number for number, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)
} | {"q1": 1, "q2": 4, "q3": 7, "q4": 10}
_ORNAMENT = r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b"
_IN_FIGURES = r"\d+([-/._] ?)\d+\1\d+\.?|\d{4}[-/m]\d\d|\d\d[-/]\d{4}|\d{4}年\d+月(\d+日)?"
_NO_YEAR = r"[a-z.]+ \d\d"  # Mar 24 is a day, where Mar-24 is a month.
# Only the name of its column can tell 20240308 from a number.
COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
_ORDERS = ("mdy", "dmy", "ymd")
_LONGEST = 60  # characters
_LAST_SHORT_YEAR = 2068  # as in POSIX
_NOT_A_TIME = np.iinfo(np.int64).min


def is_date(text: str) -> bool:
    """Whether this is written like 2024-03-08 14:30, 3/8/24, Fri 8 Mar 2024, 2024-03 or Q1 2024."""
    return len(text) < _LONGEST and bool(_days(re.sub(_CLOCK, " ", text)))


def date_readings(texts: Any, unwritten: str = "") -> list[NDArray[np.datetime64]]:
    """An Arrow array of text as dates, with NaT for what is no date.

    There are several readings if 01/02/2024 and its like may have either the day or the month
    first, and none if the column does not open with dates. Times with an offset become UTC.
    `unwritten` completes each text, as a year does for `8 Mar`.
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    from hmmx.data import arrow

    opening = [text for text in texts[:200].to_pylist() if text]
    if (first := next((text for text in opening if is_date(text + unwritten)), None)) is None:
        return []
    if re.match(r"\d{4}-\d\d-\d\d", first):  # PyArrow reads ISO 8601 many times as fast.
        is_zoned = re.search(r":\d\d.*[-+Z]", first)
        is_long = arrow.from_numpy(arrow.to_numpy(pc.binary_length(texts)) >= len("2024-03-08"))
        present = pc.if_else(is_long, texts, pa.nulls(1, texts.type)[0])
        with suppress(pa.ArrowInvalid):
            stamps = present.cast(pa.timestamp("ns", "UTC" if is_zoned else None))
            stamps = stamps.cast(pa.timestamp("us", stamps.type.tz), safe=False)
            return [arrow.without_nulls(stamps.cast(pa.int64()), _NOT_A_TIME).view("M8[us]")]

    # Days and clocks each repeat far more often than whole texts do, so they are parted if a
    # space is all that it takes.
    n_splits = 1 if re.match(r"\S+ \d\d?:\d\d", first) else 0
    pieces = pc.split_pattern(texts, " ", max_splits=n_splits)
    coded, edges = pieces.flatten().dictionary_encode(), arrow.to_numpy(pieces.offsets)
    codes = arrow.to_numpy(coded.indices)
    clocks = _clocks(coded.dictionary)[codes[edges[1:] - 1]]
    calendar = pc.replace_substring_regex(coded.dictionary, _CLOCK, " ").dictionary_encode()
    days = [_days(text and text + unwritten) for text in calendar.dictionary.to_pylist()]
    readings = [_as_dates([each.get(order) for each in days]) for order in _ORDERS]
    counts = [np.count_nonzero(~np.isnat(each)) for each in readings]
    day_codes = arrow.to_numpy(calendar.indices)[codes[edges[:-1]]]
    return [
        each[day_codes] + clocks
        for each, count in zip(readings, counts, strict=True)
        if count == max(counts) > 0
    ]


def _days(text: str) -> dict[str, tuple[int, int, int]]:
    """The year, month and day that this could be, for each order in which they may be written."""
    text = re.sub(_ORNAMENT, "", text.lower()).strip(" ,")
    if re.fullmatch(_IN_FIGURES, text):
        fields = re.findall(r"\d+", text)
    else:
        fields = re.findall(r"q[1-4]|\d+|[^-\d/.,' ]+", text)
        if sum(field in _MONTH_NUMBERS for field in fields) != 1 or re.fullmatch(_NO_YEAR, text):
            return {}
    found = {}
    for order in _ORDERS:
        roles = order if len(fields) == 3 else order.replace("d", "")
        if len(roles) != len(fields):
            continue
        written = dict(zip(roles, fields, strict=True))
        year, month, day = written["y"], written["m"], written.get("d", "1")
        month = str(_MONTH_NUMBERS.get(month, month))
        if re.fullmatch(r"(\d\d|\d{4}) \d\d? \d\d?", f"{year} {month} {day}"):
            found[order] = int(year), int(month), int(day)
    if len(fields[0]) < 4 and not re.fullmatch(r"\d\d[-/]\d\d[-/]\d\d", text):
        found.pop("ymd", None)  # 08-Mar-24 does not begin with its year.
    return found


def _as_dates(days: list[tuple[int, int, int] | None]) -> NDArray[np.datetime64]:
    year, month, day = np.array([each or (0, 0, 0) for each in days]).T
    is_valid = (month >= 1) & (month <= 12)
    if (is_short := is_valid & (year < 100)).any():
        year[is_short] = _with_centuries(year[is_short])
    months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    dates = months.astype("M8[D]") + (day - 1).astype("m8[D]")
    return np.where(is_valid & (dates.astype("M8[M]") == months), dates, np.datetime64("NaT", "D"))


def _with_centuries(years: NDArray[np.int64]) -> NDArray[np.int64]:
    """Years of two digits, as close together as they can be: 68 and 69 are in one century."""
    distinct = np.unique(years)
    last = distinct[np.diff(distinct, append=distinct[0] + 100).argmax()]
    last = _LAST_SHORT_YEAR - (_LAST_SHORT_YEAR - last) % 100
    full: NDArray[np.int64] = last - (last - years) % 100
    return full


def _clocks(texts: Any) -> NDArray[np.timedelta64]:
    """The time since midnight, less any offset from UTC. It is zero where none is written."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from hmmx.data import arrow

    parts = pc.extract_regex(texts, _CLOCK)

    def written(name: str) -> Any:
        return pc.struct_field(parts, name).fill_null(arrow.scalar(""))

    def number(name: str) -> NDArray[Any]:
        return arrow.to_numpy(pc.ascii_lpad(written(name), 1, "0").cast(pa.float64()))

    hour, half = number("hour"), pc.ascii_upper(written("half"))
    hour = np.where(arrow.is_among(half, [""]), hour, hour % 12 + 12 * arrow.is_among(half, ["PM"]))
    offset = 60 * number("zone_hour") + number("zone_minute")
    offset = np.where(arrow.is_among(written("sign"), ["-"]), -offset, offset)
    seconds = 60 * (60 * hour + number("minute") - offset) + number("second")
    clocks: NDArray[np.timedelta64] = np.rint(1e6 * seconds).astype(np.int64).view("m8[us]")
    return clocks
