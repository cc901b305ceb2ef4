"""Which of a table's columns hold the observations, and which say whose they are and when."""

import re
from dataclasses import dataclass
from itertools import pairwise

from hmmx.data.dates import COMPACT_DATE, is_date
from hmmx.data.names import fold
from hmmx.data.times import is_time_name
from hmmx.errors import HMMError, suggestion
from hmmx.io.cells import NameFinder, is_figure, is_id_name, is_number_like
from hmmx.io.readers.layout import Layout
from hmmx.io.readers.records import Coordinates, Request

_CLOCK = re.compile(r"\d+:\d\d")
_PLAIN_NUMBER = re.compile(r"-?\d+([.,]\d+)?")
_PERHAPS_MEASURED = re.compile(r"t|time\b.*|time_m?s|pos|position")
_COORDINATES = (
    r"#?(chr|chrom|chromosome|contig|scaffold|seqnames?|seqid)",
    r"(chrom_?)?start",
    r"(chrom_?)?(end|stop)",
)
# Numbers, however punctuated, and those with a per cent sign, which must not pass for levels.
_MEASUREMENT = re.compile(r"(?i)[-+−$€£¥ ]*[.,]?\d[\d.,'’\s]*(e[-+]?\d+)?[%$€£¥]?|true|false")
_MOST_LEADING = 3


@dataclass(frozen=True)
class Choice:
    """The positions of the columns that a reader needs."""

    observed: list[int]
    symbolic: list[int]  # those of the observed that hold symbols
    covariates: list[int]
    factors: list[int]  # those of the covariates that the user says are text
    numeric: list[int]  # the observed columns and covariates that hold numbers
    by: int | None
    labels: list[int]  # ids and times, which name the rows; `by` is among them
    times: list[int]  # those of the labels that hold dates or are named as times
    kept: list[int]  # what is copied to the output: the labels and the leading columns
    coordinates: Coordinates[int] | None
    is_told: bool  # whether the user or the model named the observed columns


def choose_columns(layout: Layout, request: Request) -> Choice:
    names = layout.names
    coordinates = _find_coordinates(names)
    by = None if request.by is None else _find(request.by, layout)
    if by is None and layout.standard_names:
        by = 0  # each chromosome of a BED file is a sequence
    covariates = [_find(name, layout) for name in request.covariates]
    observed = [_find(name, layout) for name in request.columns]
    if not observed and layout.header:
        hint = " To read other columns than the model's, name them with --column."
        observed = [_find(name, layout, hint) for name in request.model_columns]
    if len(set(observed)) < len(observed) or by in observed:
        raise HMMError("the same column is asked for twice. Give each to one --column or --by.")

    others = [n for n in range(len(names)) if n != by]
    labels = [n for n in others if n in (coordinates or ()) or _is_label(layout, n)]
    is_told = bool(observed)
    if not is_told:
        free = [n for n in others if n not in covariates]
        observed = _choose_observed(layout, request, free, labels, by)

    counters = [n for n in others if _is_counter(layout.sample(n))]
    labels = [n for n in sorted({*labels, *counters}) if n not in observed]
    times = [n for n in labels if is_time_name(names[n]) or _holds_dates(layout.sample(n))]
    labels = [n for n in labels if layout.sample(n)] + ([] if by is None else [by])
    # Most tables name their rows in the columns that come first, whatever those are called.
    leading = [n for n in others if n < min(observed)][:_MOST_LEADING]
    kept = {n for n in {0, *leading, *labels, *times} if names[n] or layout.sample(n) or n == by}
    symbolic = [n for at, n in enumerate(observed) if request.holds_symbols(at, layout.sample(n))]
    covariates = [n for n in covariates if n not in observed]
    factors = [_find(name, layout) for name in request.factors]
    measured = [n for n in covariates if n not in factors and _holds_numbers(layout, n, request)]
    return Choice(
        observed=observed,
        symbolic=symbolic,
        covariates=covariates,
        factors=factors,
        numeric=[n for n in observed if n not in symbolic] + measured,
        by=by,
        labels=labels,
        times=times,
        kept=sorted(kept - set(observed)),
        coordinates=None if set(coordinates or ()) & set(observed) else coordinates,
        is_told=is_told,
    )


def _choose_observed(
    layout: Layout, request: Request, free: list[int], labels: list[int], by: int | None
) -> list[int]:
    """What is left when ids and times are set aside, if that is just what the model takes."""
    names = layout.names
    owner = next((n for n in labels if is_id_name(names[n])), None) if by is None else by

    def may_be_measured(n: int) -> bool:
        is_named_so = _PERHAPS_MEASURED.fullmatch(fold(names[n]))
        return bool(is_named_so) and (free == [n] or _falls(layout, n, owner))

    def may_hold_observations(n: int) -> bool:
        is_value = (request.is_symbol or bool) if request.symbolic else is_number_like
        return not layout.sample(n) or any(map(is_value, layout.sample(n)))

    unlabelled = [n for n in free if n not in labels or may_be_measured(n)]
    unlabelled = [n for n in unlabelled if layout.header or layout.sample(n)]
    written_by_hmmx = [n for n in free if re.fullmatch(r"observation\d*", names[n])]
    fitting = list(filter(may_hold_observations, unlabelled))
    # With no header, 1,5 / 2,25 / 3,5 may be one column.
    has_counters = layout.header or layout.separator != ","
    uncounted = [n for n in fitting if not (has_counters and _is_counter(layout.sample(n)))]
    only = free if request.symbolic and len(free) == 1 else []
    for observed in (unlabelled, written_by_hmmx, fitting, uncounted, only):
        if len(observed) == request.n_columns:
            return observed
    raise HMMError(_ask_for_columns(layout, request))


def _is_label(layout: Layout, column: int) -> bool:
    name, sample = layout.names[column], layout.sample(column)
    is_named_so = not name or is_id_name(name) or is_time_name(name)
    return is_named_so or _holds_dates(sample) or bool(sample and _CLOCK.match(sample[0]))


def _holds_dates(sample: list[str]) -> bool:
    return 2 * sum(map(is_date, sample)) > len(sample)


def _holds_numbers(layout: Layout, column: int, request: Request) -> bool:
    """Whether a covariate is a measurement, rather than a date or a factor."""
    cells = [cell for cell in layout.sample(column) if not request.is_missing(cell)]
    if cells and is_time_name(layout.names[column]) and all(map(COMPACT_DATE.fullmatch, cells)):
        return False
    numbers = [cell for cell in cells if _MEASUREMENT.fullmatch(cell) and not is_date(cell)]
    return 2 * len(numbers) >= len(cells) or any("." in cell or "," in cell for cell in numbers)


def _falls(layout: Layout, column: int, owner: int | None) -> bool:
    """Whether a column's numbers ever go down among the rows of one id."""
    latest: dict[str, float] = {}
    for _, cells in layout.rows:
        if len(cells) == len(layout.names) and _PLAIN_NUMBER.fullmatch(cells[column]):
            key = "" if owner in (None, column) else cells[owner or 0]
            number = float(cells[column].replace(",", "."))
            if number < latest.get(key, number):
                return True
            latest[key] = number
    return False


def _is_counter(sample: list[str]) -> bool:
    """Whether a column counts up by ones, as years and step numbers do in any language."""
    numbers = [int(cell) for cell in sample if re.fullmatch("[0-9]{1,18}", cell)]
    is_numeric = len(numbers) > 2 and len(numbers) >= len(sample) - 1  # there may be a total
    return is_numeric and all(b == a + 1 for a, b in pairwise(numbers))


def _find_coordinates(names: list[str]) -> Coordinates[int] | None:
    chromosome, start, end = (
        next((n for n, name in enumerate(names) if re.fullmatch(pattern, fold(name))), None)
        for pattern in _COORDINATES
    )
    return None if start is None or end is None else Coordinates(chromosome, start, end)


def _find(name: str, layout: Layout, further_hint: str = "") -> int:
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
    raise HMMError(f"there is no column {name!r}. {hint}{further_hint}")


def _ask_for_columns(layout: Layout, request: Request) -> str:
    names, needed = layout.names, request.n_columns
    if len(names) < needed:
        return f"the model takes {needed} columns, but the table has {len(names)}."
    listed = ", ".join(map(repr, names[:12])) + (", …" if len(names) > 12 else "")
    if layout.header:
        question = f"its columns are {listed}. Choose{f' {needed}' * (needed > 1)} with --column"
        numeric = [n for n in range(len(names)) if any(map(is_figure, layout.sample(n)))]
        if numeric and len(worded := layout.rows_of_words(numeric)) == 1:
            skip = request.skip.option_with(1, worded[0].line - 1)
            return f"{question}, or pass {skip} if line {worded[0].line} is the header."
        return f"{question}."
    return (
        f"line {layout.rows[0].line} begins {len(names)} columns with no header. Choose {needed} "
        "by number with --column; or pass --lines if each line is a sequence"
        + (", or --decimal , if commas are decimal marks." if layout.separator == "," else ".")
    )
