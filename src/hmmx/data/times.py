"""Dates and times that come with the observations, and the rule that they run forwards."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Integers
from hmmx.data.names import fold

_TIME_NAME = re.compile(
    r"t|(.*[ _.-])?(date|datetime|timestamp)"
    r"|(time|year|quarter|month|week|day|hour)( ?[(\[].*|_m?s)?"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"(?P<first>\d{{4}}|\d\d?|{_MONTH})(?P<gap>[-/. ] ?)(?P<second>\d{{4}}|\d\d?|{_MONTH})"
    r"(?:(?P<next_gap>(?P=gap)|, | )(?P<third>\d{4}|\d\d?)"
    r"(?:(?P<before_clock>,? |T)(?P<clock>\d\d?:\d\d.*))?)?",
    re.IGNORECASE,
)
_NOT_A_TIME = np.iinfo(np.int64).min


class BackwardStep(NamedTuple):
    column: str
    step: int  # Its time is before that of the step above it.


def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(fold(name)))


def is_date(text: str) -> bool:
    """Whether this is written like 2024-03-08 14:30, 3/8/24, 8 Mar 2024 or 2024-03."""
    return bool(_formats(text))


def date_readings(texts: Any) -> list[NDArray[np.datetime64]]:
    """An Arrow array of text as dates, with NaT for what is no date.

    There are two readings if 01/02/2024 and its like may have either the day or the month first,
    and none if the first text that has a digit is not a date. Times with a zone become UTC.
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    from hmmx.data import arrow

    first = next(filter(re.compile(r"\d").search, filter(None, texts[:200].to_pylist())), "")
    if not (formats := _formats(first)):
        return []

    def dates(stamps: Any) -> NDArray[np.datetime64]:
        return arrow.without_nulls(stamps.cast(pa.int64()), _NOT_A_TIME).view("M8[us]")

    if formats[0].startswith("%Y-%m-%d"):  # Only this way takes zones, and it is the quicker.
        is_zoned = re.search(r":\d\d.*[-+Z]", first)
        present = pc.if_else(pc.starts_with(texts, first[0]), texts, pa.nulls(1, texts.type)[0])
        with suppress(pa.ArrowInvalid):
            stamps = present.cast(pa.timestamp("ns", "UTC" if is_zoned else None))
            return [dates(stamps.cast(pa.timestamp("us", stamps.type.tz), safe=False))]
    readings = [pc.strptime(texts, each, "us", error_is_null=True) for each in formats]
    fewest = min(reading.null_count for reading in readings)
    return [dates(each) for each in readings if each.null_count == fewest < len(texts)]


def find_backward_step(columns: Mapping[str, Any], offsets: Integers) -> BackwardStep | None:
    """Where time first runs backwards within a sequence, unless another column runs forwards.

    Columns hold dates, as NumPy's or as Arrow text, or else numbers. Dates count if there are any.
    Numbers such as hours may wrap round, so they run backwards only if they never rise.
    """
    readings = [(name, each) for name, column in columns.items() for each in _readings(column)]
    dated = [(name, times) for name, times in readings if times.dtype.kind == "M"]
    found = None
    for name, times in dated or readings:
        steps = np.flatnonzero(times == times)
        times = times[steps] if len(steps) < len(times) else times
        rises, falls = times[1:] > times[:-1], times[1:] < times[:-1]
        firsts = steps.searchsorted(offsets)
        between_sequences = firsts[(firsts > 0) & (firsts < len(steps))] - 1
        rises[between_sequences] = falls[between_sequences] = False
        if rises.any() and not falls.any():
            return None
        if falls.any() and (dated or (falls.sum() > 1 and not rises.any())):
            found = found or BackwardStep(name, int(steps[falls.argmax() + 1]))
    return found


def _readings(column: Any) -> Iterator[NDArray[Any]]:
    if isinstance(column, np.ndarray):
        yield column
    elif readings := date_readings(column):
        yield from readings
    else:
        import pyarrow as pa
        import pyarrow.compute as pc

        from hmmx.data import arrow

        # Digits alone put 2024Q1, 2024-W07 and 14:30:00 in order, as well as numbers.
        if not _is_number("".join(filter(None, column[:1].to_pylist()))):
            column = pc.replace_substring_regex(column, r"\D+", "")
        is_filled = pc.not_equal(column, arrow.scalar(""))
        with suppress(pa.ArrowInvalid):
            present = pc.if_else(is_filled, column, pa.nulls(1, column.type)[0])
            yield arrow.without_nulls(present.cast(pa.float64()), np.nan)


def _is_number(text: str) -> bool:
    return re.fullmatch(r"[-+]?[\d.]*([eE][-+]?\d+)?", text) is not None


def _formats(text: str) -> list[str]:
    """The `strptime` formats in which this could be a date."""
    if not (parts := _DATE.fullmatch(text)):
        return []
    fields = [field for field in parts.group("first", "second", "third") if field]
    if len(fields) == 2:  # 3.2024 and 2024.03 are numbers, and 3/8 has no year.
        is_named = not "".join(fields).isdigit()
        is_month = is_named or (parts["gap"] in "-/" and sorted(map(len, fields)) == [2, 4])
        orders = ["ym", "my"] if is_month else []
    else:
        orders = ["ymd"] if len(fields[0]) == 4 else ["mdy", "dmy", "ymd"]

    clock = ""
    if time := parts["clock"]:
        suffix = re.search("( ?)[AP]M", time, re.IGNORECASE)
        clock = ("%I" if suffix else "%H") + ":%M" + ":%S" * (time.count(":") > 1)
        clock = parts["before_clock"] + clock + (f"{suffix[1]}%p" if suffix else "")
    formats = []
    for order in orders:
        codes = [_code(role, field) for role, field in zip(order, fields, strict=True)]
        if all(codes):
            gaps = [parts["gap"], parts["next_gap"] or "", ""]
            formats.append("".join(map(str.__add__, codes, gaps)) + clock)
    return formats


def _code(role: str, field: str) -> str:
    """The format of a field as a year, month or day; empty if it cannot be that."""
    if role == "y":
        return {2: "%y", 4: "%Y"}.get(len(field), "") if field.isdigit() else ""
    if field.isdigit():
        return f"%{role}" if len(field) < 3 else ""
    return "%b" if role == "m" else ""
