"""Whether a model suits its data, and how its fit went."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hmmx.arrays import Floats
from hmmx.data.sequences import flat
from hmmx.model import HMM
from hmmx.plot.dates import with_own_dates
from hmmx.plot.fits import model_of
from hmmx.plot.style import GREY, LITERAL, Canvas, canvas, colours, short
from hmmx.plot.timeline import MOST_WINDOWS, Timeline
from hmmx.plot.variables import choose, variables

if TYPE_CHECKING:
    from hmmx.learning import Fit

_MOST_LAGS = 30
_NORMAL_95 = 1.96
_INK = colours(1)
_GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 1, "linestyle": "--"}


def residuals(
    model: HMM | Fit,
    x: Any,
    *,
    given: Literal["past", "others"] = "past",
    time: Any = None,
    columns: Sequence[str | int] | None = None,
    names: Sequence[str] | None = None,
    time_label: str | None = None,
    figure: Canvas | None = None,
) -> Figure:
    """Each variable's pseudo-residuals: over time, against normal quantiles, and by lag.

    Under the right model they are standard normal and, given the "past", uncorrelated.
    The other options are as for `states`.
    """
    from hmmx.learning import pseudo_residuals

    model = model_of(model)
    x, dates, dates_name = with_own_dates(model, x)
    data = model.encode(x).data
    timeline = Timeline(data, dates, dates_name) if time is None else Timeline(data, time)
    scores = flat(pseudo_residuals(model, x, given=given)).reshape(timeline.length, -1)
    found = variables(model, x, data.values, names)
    shown = choose(
        [each for each in found if not np.isnan(scores[:, each.position]).all()] or found, columns
    )

    figure = canvas(figure, 12, 0.4 + 3 * len(shown) ** 0.9)
    rows = figure.subplots(len(shown), 3, squeeze=False, width_ratios=[2, 1, 1])
    for (series, quantiles, lags), variable in zip(rows, shown, strict=True):
        values = scores[:, variable.position]
        timeline.draw_values(series, values, np.zeros(timeline.length, np.uint8), _INK)
        for level in (-_NORMAL_95, _NORMAL_95):
            series.axhline(level, **_GUIDE)
        series.set_ylabel(f"pseudo-residual of {short(variable.name)}", **LITERAL)
        timeline.finish([series], time_label)
        _draw_quantiles(quantiles, values[np.isfinite(values)])
        _draw_correlations(lags, values, timeline)
    return figure.figure


def history(fit: Fit, *, figure: Canvas | None = None) -> Figure:
    """A fit's objective after each update, and beside it the gain, which shows any plateau."""
    values = np.asarray(fit.history)
    figure = canvas(figure, 9, 3.6)
    level, gain = figure.subplots(1, 2)
    style: dict[str, Any] = {"color": _INK[0], "marker": "." if len(values) <= 100 else ""}
    level.plot(values, **style)
    level.ticklabel_format(axis="y", useOffset=False)
    level.set(ylabel="log-likelihood")
    gains = np.diff(values, prepend=values[0])
    if (gains > 0).any():
        gain.semilogy(np.where(gains > 0, gains, np.nan), **style)
    gain.set(ylabel="gain", xlim=level.get_xlim())
    for axes in (level, gain):
        axes.set_xlabel("update")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.suptitle(f"{'Converged' if fit.converged else 'Not converged'} at {values[-1]:,.4f}")
    return figure.figure


def _draw_quantiles(axes: Axes, values: Floats) -> None:
    from scipy.special import ndtri

    ranks = np.arange(len(values))
    if len(values) > MOST_WINDOWS:
        # Every point of the tails, where a model fails first, and ever fewer toward the middle.
        lower = np.unique(np.geomspace(1, len(values) / 2, MOST_WINDOWS // 4).astype(np.intp)) - 1
        ranks = np.union1d(lower, len(values) - 1 - lower)
    normal = ndtri((ranks + 0.5) / len(values))
    axes.scatter(normal, np.sort(values)[ranks], 10, _INK, lw=0)
    axes.axline((0, 0), slope=1, **_GUIDE)
    axes.set(xlabel="normal quantile", ylabel="sorted pseudo-residual")


def _draw_correlations(axes: Axes, values: Floats, timeline: Timeline) -> None:
    """Autocorrelations, from pairs that are both observed and lie in one sequence."""
    seen = np.isfinite(values)
    count = max(int(seen.sum()), 1)
    centred = np.where(seen, values - values[seen].sum() / count, 0)
    lags = np.arange(1, min(_MOST_LAGS, max(timeline.data.lengths.max() // 4, 1)) + 1)
    # Zeros between the sequences keep any pair from straddling two.
    padded = np.insert(centred, timeline.data.offsets[1:-1].repeat(lags[-1]), 0)
    sums = np.array([padded[lag:] @ padded[:-lag] for lag in lags])
    axes.bar(lags, sums / (centred @ centred or 1), 0.5, color=_INK[0])
    for sign in (-1, 1):
        axes.axhline(sign * _NORMAL_95 / np.sqrt(count), **_GUIDE)
    axes.set(xlabel="lag", ylabel="autocorrelation")
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
