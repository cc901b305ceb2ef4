"""The table of a fit's estimates, for a terminal, a notebook or a data frame."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from hmmx.arrays import Booleans
from hmmx.display import html_table, printable, text_table
from hmmx.errors import HMMError
from hmmx.learning.uncertainty import answers
from hmmx.model import HMM
from hmmx.parameters.constraints import Angle, Covariance, Real
from hmmx.parameters.part import Parameter

if TYPE_CHECKING:
    from hmmx.learning.uncertainty.setting import Setting

_TIED = "tied"
_WIDTH = 96
_MOST_NAMED = 8
_EXPLANATIONS = {
    answers.ON_BOUNDARY: "An estimate on a boundary has no standard error, and is held there.",
    answers.ON_FLOOR: "A spread on a floor has no standard error, and is held there.",
    answers.NOT_IDENTIFIED: (
        "The data cannot separate {names}: other values fit as well. Fewer states, or fixed= or "
        "tied=, may cure this."
    ),
    answers.RUNS_OFF: "A coefficient that runs off has no finite estimate, and no standard error.",
}


class Row(NamedTuple):
    """One estimate. `z` and `p_value` test it against 0, and are NaN where that makes no sense."""

    parameter: str
    estimate: float
    standard_error: float
    z: float
    p_value: float
    lower: float
    upper: float
    remark: str


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """Estimates with their errors and intervals. Print it, or ask for `to_frame()`.

    Attributes:
        rows: the parameters' entries, and then the quantities that follow from them.
        n_parameter_rows: how many come before those.
    """

    heading: tuple[str, ...]
    rows: tuple[Row, ...]
    n_parameter_rows: int
    level: float
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, list[Any]]:
        """The columns, by name, at full precision."""
        return {name: [getattr(row, name) for row in self.rows] for name in Row._fields}

    def to_frame(self, library: Literal["pandas", "polars", "pyarrow"] = "pandas") -> Any:
        """The table as a data frame. In pandas, the parameters' names are its index."""
        import narwhals

        if library not in ("pandas", "polars", "pyarrow"):
            raise HMMError(f'library is {library!r:.60}. Give "pandas", "polars" or "pyarrow".')
        frame = narwhals.from_dict(self.to_dict(), backend=library)
        return narwhals.maybe_set_index(frame, "parameter").to_native()

    def __repr__(self) -> str:
        notes = [textwrap.fill(note, _WIDTH, subsequent_indent="  ") for note in self.notes]
        return "\n".join([*self.heading, "", text_table(self._cells(), left=(0, -1)), "", *notes])

    def _repr_html_(self) -> str:
        from html import escape

        heading, notes = ("<br>".join(map(escape, each)) for each in (self.heading, self.notes))
        # The classes keep MathJax from typesetting what lies between two names with a $.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{heading}</p>'
            f"{html_table(self._cells())}<p>{notes}</p></div>"
        )

    def _cells(self) -> list[list[str]]:
        tail = (1 - self.level) / 2
        header = ["", "estimate", "std err", "z", "P>|z|", f"[{tail:.6g}", f"{1 - tail:.6g}]", ""]
        lines = [header, *map(_cells_of, self.rows)]
        if self.n_parameter_rows < len(self.rows):
            lines.insert(1 + self.n_parameter_rows, [""] * len(header))
        if all(math.isnan(row.z) for row in self.rows):
            return [line[:3] + line[5:] for line in lines]
        return lines


def summarise(
    overview: answers.Overview,
    setting: Setting,
    quantities: Mapping[str, tuple[Parameter, slice]],
    spread: answers.Spread,
    level: float,
    method: Sequence[str],
) -> Summary:
    model, space, (lower, upper) = setting.model, setting.objective.space, spread.interval(level)
    rows: list[Row] = []
    n_parameter_rows = 0
    for path, (parameter, place) in quantities.items():
        remarks, values = spread.remarks[place], spread.values[place]
        is_shown = (remarks != answers.FIXED) & np.isfinite(values)
        if path in space.declared:
            is_shown = _shown_entries(
                setting, path, parameter, is_shown.reshape(parameter.values.shape)
            )
        is_signed = isinstance(parameter.constraint, Real)
        is_tested = is_signed and not isinstance(parameter.constraint, Angle)
        is_tied = _tied_entries(setting, path, len(values))
        for entry, name in _names(path, parameter, model, is_shown):
            at = place.start + entry
            value, error = float(spread.values[at]), float(spread.errors[at])
            z = value / error if is_tested and error > 0 else math.nan
            remark = str(remarks[entry]) or _TIED * bool(is_tied[entry])
            ends = float(lower[at]), float(upper[at])
            rows.append(Row(name, value, error, z, math.erfc(abs(z) / 2**0.5), *ends, remark))
        n_parameter_rows = len(rows) if path in space.declared else n_parameter_rows
    cautions = ["The fit has not converged, so none of these figures can be relied on."]
    notes = [
        *cautions * (not overview.has_converged),
        *method,
        *_explanations(rows[:n_parameter_rows]),
    ]
    return Summary(
        overview.heading, tuple(rows), n_parameter_rows, level, (*notes, *overview.notes)
    )


def _explanations(rows: Sequence[Row]) -> Iterator[str]:
    for remark, sentence in _EXPLANATIONS.items():
        names = [r.parameter for r in rows if r.remark == remark and math.isnan(r.standard_error)]
        if names:
            more = f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
            yield sentence.format(names=", ".join(names[:_MOST_NAMED]) + more)


def _shown_entries(setting: Setting, path: str, parameter: Parameter, varies: Booleans) -> Booleans:
    """Those that vary, and those that the user has fixed at a value of some interest."""
    model, can_move = setting.model, parameter.constraint.can_move(parameter.values)
    is_shown = varies | (can_move & setting.objective.space.fixed.get(path, False))
    if isinstance(parameter.constraint, Covariance):
        is_shown &= can_move  # The upper triangle repeats the lower.
    if path in model.emissions.arrays():
        is_shown[list(model.transition_part.markers)] = False  # Such a state emits nothing.
    return is_shown.ravel()


def _tied_entries(setting: Setting, path: str, size: int) -> Booleans:
    by_parameter = setting.objective.space.ties.by_parameter
    if path not in by_parameter:
        return np.zeros(size, bool)
    sizes = np.bincount(np.concatenate(list(by_parameter.values()), axis=None))
    is_tied: Booleans = sizes[by_parameter[path].ravel()] > 1
    return is_tied


def _names(
    path: str, parameter: Parameter, model: HMM, is_shown: Booleans
) -> Iterator[tuple[int, str]]:
    """The flat position of each entry that is shown, and its name as `tied` would take it."""
    part, name, values, _ = parameter
    is_declared = name in part.arrays()
    shape = part.table_shape(name) if is_declared else values.shape
    axes = [*part.axes(name, model.alphabet), *[None] * len(shape)]
    keys = []
    for depth, grid in enumerate(np.indices(shape, sparse=True)):
        table = np.broadcast_to(grid, shape)
        indices = (part.entries(name, table) if is_declared else table).ravel()[is_shown]
        names: Sequence[object] = range(shape[depth])
        if (axis := axes[depth]) is not None and len(axis) == len(names):
            names = axis.names
        elif model.columns and depth and len(model.columns) == len(names) and name != "weights":
            names = model.columns
        keys.append([f"[{printable(names[index])}]" for index in indices.tolist()])
    for entry, *own in zip(np.flatnonzero(is_shown).tolist(), *keys, strict=True):
        yield entry, printable(path) + "".join(own)


def _cells_of(row: Row) -> list[str]:
    """Four decimals, or as many as show the error's first two digits."""
    size = row.standard_error if row.standard_error > 0 else abs(row.estimate)
    is_at_limit = math.isnan(row.standard_error) and row.remark != answers.NOT_IDENTIFIED
    magnitude = math.floor(math.log10(size)) if 0 < size < math.inf else 0
    decimals = min(4, max(5 - magnitude, 0)) if is_at_limit or magnitude > -4 else 1 - magnitude

    def shown(value: float) -> str:
        if math.isnan(value):
            return ""
        if decimals > 12 or abs(value) >= 1e15:  # Only in extreme units.
            return f"{value:.5g}"
        return f"{value:z.{decimals}f}"

    test = ["", ""]
    if not math.isnan(row.z):
        test = [f"{row.z:z.2f}", "<0.001" if row.p_value < 0.001 else f"{row.p_value:.3f}"]
    error, lower, upper = (
        "" if row.remark == answers.FIXED else shown(each)
        for each in (row.standard_error, row.lower, row.upper)
    )
    is_endless = row.remark == answers.ON_BOUNDARY and row.estimate >= 1e6
    estimate = "≥1000000" if is_endless else shown(row.estimate)  # Its digits would mean nothing.
    return [row.parameter, estimate, error, *test, lower, upper, row.remark]
