"""Which of a table's columns hold the observations, and which say whose they are and when."""

import re
from collections.abc import Callable
from typing import NamedTuple

from hmmx.errors import HMMError, suggestion
from hmmx.io.cells import NameFinder, fold, is_figure
from hmmx.io.layout import Layout
from hmmx.io.records import Request

_ID_OR_TIME = re.compile(
    r"|t|#|idx|index|__index_level_\d__|row|pos|position|sequence|chrom|name|(.*[ _.-])?id"
    r"|(.*[ _.-])?(date|datetime|timestamp)|time|year|quarter|month|week|day|hour"
)
_DATE_OR_CLOCK = re.compile(r"\d+([-/.])\d+\1\d+|\d{4}-\d\d$|\d+:\d\d")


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
        only = others if len(others) == 1 and request.symbolic else []
        for observed in (unlabelled, written_by_hmmx, fitting, only):
            if len(observed) == request.n_columns:
                break
        else:
            raise HMMError(_ask_for_columns(layout, request))

    # The first column names the rows in most tables, whatever it is called.
    labels = sorted({0, *labels, *([] if by is None else [by])} - set(observed))
    return Choice(observed, by, labels)


def _is_label(name: str, sample: list[str]) -> bool:
    return bool(_ID_OR_TIME.fullmatch(fold(name)) or (sample and _DATE_OR_CLOCK.match(sample[0])))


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
    raise HMMError(f"there is no column {name!r}. {suggestion(name, names)}")


def _ask_for_columns(layout: Layout, request: Request) -> str:
    names, needed = layout.names, request.n_columns
    if len(names) < needed:
        return f"the model takes {needed} columns, but the table has {len(names)}."
    listed = ", ".join(map(repr, names[:12])) + (", …" if len(names) > 12 else "")
    if layout.header:
        return f"its columns are {listed}. Choose {needed} with --column."
    return (
        f"line {layout.rows[0].line} begins {len(names)} columns with no header. Choose {needed} "
        "by number with --column; or pass --lines if each line is a sequence"
        + (", or --decimal , if commas are decimal marks." if layout.separator == "," else ".")
    )
