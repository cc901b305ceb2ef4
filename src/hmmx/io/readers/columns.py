"""Which of a table's columns hold the observations, and which say whose they are and when."""

import re
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from hmmx.errors import HMMError, suggestion
from hmmx.io.cells import NameFinder, fold, is_figure, is_id_name, is_time_name
from hmmx.io.readers.layout import Layout
from hmmx.io.readers.records import Request

_DATE_OR_CLOCK = re.compile(r"\d+([-/.])\d+\1\d+|\d{4}-\d\d$|\d+:\d\d")
_PLAIN_NUMBER = re.compile(r"-?\d+([.,]\d+)?")
_MOST_LEADING = 3


class Choice(NamedTuple):
    observed: list[int]
    by: int | None
    labels: list[int]  # id and time columns, with `by` among them


def choose_columns(layout: Layout, request: Request, is_symbol: Callable[[str], bool]) -> Choice:
    if not layout.rows:
        raise HMMError("it has no observations.")
    names = layout.names
    by = None if request.by is None else _find(request.by, layout)
    others = [n for n in range(len(names)) if n != by]
    labels = [n for n in others if _is_label(names[n], layout.sample(n))]
    observed = [_find(name, layout) for name in request.columns]
    if len(set(observed)) < len(observed) or by in observed:
        raise HMMError("the same column is asked for twice. Give each to one --column or --by.")

    if not observed:
        is_value = is_symbol if request.symbolic else is_figure
        unlabelled = [n for n in others if n not in labels and (layout.header or layout.sample(n))]
        fitting = [
            n for n in unlabelled if not layout.sample(n) or any(map(is_value, layout.sample(n)))
        ]
        written_by_hmmx = [n for n in others if re.fullmatch(r"observation\d*", names[n])]
        # With no header, 1,5 / 2,25 / 3,5 may be one column.
        has_counters = layout.header or layout.separator != ","
        uncounted = [n for n in fitting if not (has_counters and _is_counter(layout.sample(n)))]
        # A lone `time` may hold waiting times; a lone `year` has lost its values.
        only = [
            n for n in others if not others[1:] and (request.symbolic or fold(names[n]) == "time")
        ]
        for observed in (unlabelled, written_by_hmmx, fitting, uncounted, only):
            if len(observed) == request.n_columns:
                break
        else:
            raise HMMError(_ask_for_columns(layout, request))

    # Most tables name their rows in the columns that come first, whatever those are called.
    leading = [n for n in others if n < min(observed)][:_MOST_LEADING]
    used = [n for n in {0, *leading, *labels} if names[n] or layout.sample(n)]
    return Choice(observed, by, sorted({*used, *([] if by is None else [by])} - set(observed)))


def _is_label(name: str, sample: list[str]) -> bool:
    if is_time_name(name):
        return not _wanders(sample)
    return not name or is_id_name(name) or bool(sample and _DATE_OR_CLOCK.match(sample[0]))


def _wanders(sample: list[str]) -> bool:
    """Whether these are mostly distinct numbers that go up and down, as reaction times do."""
    numbers = [float(cell.replace(",", ".")) for cell in sample if _PLAIN_NUMBER.fullmatch(cell)]
    rises = [a < b for a, b in pairwise(numbers) if a != b]
    return 2 * len(set(numbers)) > len(numbers) > 3 and 1 / 3 <= sum(rises) / len(rises) <= 2 / 3


def _is_counter(sample: list[str]) -> bool:
    """Whether a column counts up by ones, as years and step numbers do in any language."""
    numbers = [int(cell) for cell in sample if re.fullmatch("[0-9]{1,18}", cell)]
    return len(numbers) == len(sample) > 2 and all(b == a + 1 for a, b in pairwise(numbers))


def _find(name: str, layout: Layout) -> int:
    names = layout.names
    matches = NameFinder(names).matches(name.strip())
    if len(matches) == 1:
        return matches[0]
    if matches:
        numbers = " and ".join(str(n + 1) for n in matches)
        raise HMMError(f"{name!r} could be any of columns {numbers}. Give the column's number.")
    if name.isdecimal() and 1 <= int(name) <= len(names):
        return int(name) - 1
    if layout.header is None:
        raise HMMError(
            f"there is no header, and so no column {name!r}. "
            f"Give the column's number, from 1 to {len(names)}."
        )
    hint = "Repeat --column for each." if "," in name else suggestion(name, names)
    raise HMMError(f"there is no column {name!r}. {hint}")


def _ask_for_columns(layout: Layout, request: Request) -> str:
    names, needed = layout.names, request.n_columns
    if len(names) < needed:
        return f"the model takes {needed} columns, but the table has {len(names)}."
    listed = ", ".join(map(repr, names[:12])) + (", …" if len(names) > 12 else "")
    if layout.header:
        return f"its columns are {listed}. Choose{f' {needed}' * (needed > 1)} with --column."
    return (
        f"line {layout.rows[0].line} begins {len(names)} columns with no header. Choose {needed} "
        "by number with --column; or pass --lines if each line is a sequence"
        + (", or --decimal , if commas are decimal marks." if layout.separator == "," else ".")
    )
