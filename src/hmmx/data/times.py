"""The times that come with the observations, and the rule that they run forwards."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Integers
from hmmx.data.dates import date_readings
from hmmx.data.names import fold

_TIME_NAME = re.compile(
    r"t|(.*[ _.-])?(date|date[ _/]?time|timestamp)( ?[(\[].*)?"
    r"|(time|year|quarter|month|week|day|hour)( ?[(\[].*|_m?s)?"
)
_LAST_YEAR = r".[-/ ](?P<year>\d{4})$"
_FIRST_NUMBER = r"(?P<number>-?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?)"


class BackwardStep(NamedTuple):
    column: str
    step: int  # Its time is before that of the step above it.


def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(fold(name)))


def find_backward_step(columns: Mapping[str, Any], offsets: Integers) -> BackwardStep | None:
    """Where time first runs backwards within a sequence.

    Columns hold NumPy's dates, numbers or Arrow text. The first that runs only one way decides,
    and dates and years are asked before the others. Those others, such as hours, may wrap round,
    so they run backwards only if they never rise.
    """
    timed = {name: readings for name, column in columns.items() if (readings := _readings(column))}
    dated = [name for name in timed if timed[name][0].dtype.kind == "M"]
    dated += [name for name in timed if re.fullmatch("(the index )?year", fold(name))]
    found = None
    for name in dict.fromkeys([*dated, *timed]):
        if found and name not in dated:
            break
        courses = [_course(times, offsets) for times in timed[name]]
        if any(rises and not len(falls) for rises, falls in courses):
            return None
        rises, falls = min(courses, key=lambda course: course[0])
        if len(falls) > (name not in dated) and not rises:
            return BackwardStep(name, int(falls[0]))
        if len(falls) and name in dated:
            found = found or BackwardStep(name, int(falls[0]))
    return found


def _course(times: NDArray[Any], offsets: Integers) -> tuple[bool, Integers]:
    """Whether the times ever rise within a sequence, and the steps at which they fall."""
    steps = np.flatnonzero(times == times)
    times = times[steps] if len(steps) < len(times) else times
    rises, falls = times[1:] > times[:-1], times[1:] < times[:-1]
    firsts = steps.searchsorted(offsets)
    between_sequences = firsts[(firsts > 0) & (firsts < len(steps))] - 1
    rises[between_sequences] = falls[between_sequences] = False
    return bool(rises.any()), steps[1:][falls]


def _readings(column: Any) -> list[NDArray[Any]]:
    """The column as dates; or else as numbers that are in the same order as its times."""
    if isinstance(column, np.ndarray):
        return [column]
    if readings := date_readings(column):
        return readings
    first = next(filter(None, column[:200].to_pylist()), "")
    for unwritten in " 1 Jan 2000", " 2000":  # for 2:30 PM, and for 8 Mar
        if readings := date_readings(column, unwritten):
            return [each - np.datetime64("2000") for each in readings]

    import pyarrow as pa
    import pyarrow.compute as pc

    from hmmx.data import arrow

    with suppress(pa.ArrowInvalid):
        column[:100].cast(pa.float64())  # A long cast fails slowly.
        return [arrow.to_numpy(column.cast(pa.float64()))]
    if re.match(r"\d{4}[^\d.,]|\d{8}\D", first):  # Digits alone put 2024-W7 in order.
        column = pc.replace_substring_regex(column, r"\D(\d)$", r"0\1")
        column = pc.replace_substring_regex(column, r"\D+", "")
    # Of a date in another language, only the year can be read.
    pattern = _LAST_YEAR if re.search(_LAST_YEAR, first) else _FIRST_NUMBER
    numbers = pc.struct_field(pc.extract_regex(column, pattern), 0)
    numbers = pc.replace_substring(numbers, ",", ".").cast(pa.float64())
    return [arrow.without_nulls(numbers, np.nan)]
