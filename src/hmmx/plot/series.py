"""The data coloured by state, above the probability of each state."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hmmx.arrays import Floats, Integers
from hmmx.data.sequences import flat
from hmmx.model import HMM
from hmmx.plot.dates import with_own_dates
from hmmx.plot.fits import model_of
from hmmx.plot.style import (
    GREY,
    LITERAL,
    MOST_NAMED,
    Canvas,
    canvas,
    colours,
    name_ticks,
    short,
    state_legend,
)
from hmmx.plot.timeline import MOST_WINDOWS, Timeline, window_means, window_shares
from hmmx.plot.variables import Variable, choose, variables

if TYPE_CHECKING:
    from hmmx.learning import Fit

_MOST_SYMBOLS = 12
_MOST_JOINED = 500  # steps, past which a line through the dots is only clutter
_MOST_SYMBOL_DOTS = 400
_STEPS_FOR_A_FREQUENCY = 200
_FEWEST_FREQUENCIES, _MOST_FREQUENCIES = 40, 400
_MOST_ROWS = 400


def states(
    model: HMM | Fit,
    x: Any,
    *,
    time: Any = None,
    filtered: bool = False,
    columns: Sequence[str | int] | None = None,
    names: Sequence[str] | None = None,
    time_label: str | None = None,
    figure: Canvas | None = None,
) -> Figure:
    """The data coloured by the most probable path, then that path, then each state's probability.

    Args:
        x: one sequence, or `Sequences`, which are drawn end to end.
        time: a rising number or date for each step. By default the data's own dates, if any.
        filtered: use only the data up to each step, and colour by its most probable state.
        columns: the variables to draw, by name or position. By default the first six.
        names: a label for each variable of the data.
    """
    model = model_of(model)
    x, dates, dates_name = with_own_dates(model, x)
    data = model.encode(x).data
    timeline = Timeline(data, dates, dates_name) if time is None else Timeline(data, time)
    shown = choose(variables(model, x, data.values, names), columns)
    probabilities = flat(model.filter(x) if filtered else model.smooth(x))
    path = probabilities.argmax(axis=1) if filtered else flat(model.viterbi(x).indices)

    figure = canvas(figure, 10, 2.6 + 2.2 * len(shown) ** 0.8)
    heights = [*[2.0] * len(shown), 0.18, 1.3]
    *panels, strip, bottom = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    palette = colours(len(model.reported))
    for axes, variable in zip(panels, shown, strict=True):
        draw = _draw_symbols if variable.symbols else _draw_numbers
        draw(axes, timeline, variable, path, palette)

    bounds = timeline.windows(MOST_WINDOWS)
    edges = timeline.edges(bounds)
    strip.pcolormesh(edges, [-0.5, 0.5], _blend(path, palette, bounds)[None], rasterized=True)
    name_ticks(strip.yaxis, ["state"])
    strip.tick_params(length=0)
    _draw_probabilities(bottom, edges, window_means(probabilities, bounds), palette)
    bottom.set_ylabel("P(state | data so far)" if filtered else "P(state | all data)")
    timeline.finish([*panels, strip, bottom], time_label)
    state_legend(figure, model.reported_states)
    return figure.figure


def _blend(path: Integers, palette: Floats, bounds: Integers) -> Floats:
    """The colour of each window: that of its states, mixed by their shares."""
    return np.clip(window_shares(path, len(palette), bounds) @ palette, 0, 1)


def _draw_numbers(
    axes: Axes, timeline: Timeline, variable: Variable, path: Integers, palette: Floats
) -> None:
    if timeline.length <= _MOST_JOINED:
        starts = timeline.data.offsets[1:-1]
        along = timeline.positions(np.arange(timeline.length))
        broken = (np.insert(each, starts, np.nan) for each in (along, 1.0 * variable.values))
        axes.plot(*broken, color=GREY, linewidth=0.6, alpha=0.6, zorder=0)
    timeline.draw_values(axes, variable.values, path, palette)
    axes.set_ylabel(short(variable.name), **LITERAL)


def _draw_symbols(
    axes: Axes, timeline: Timeline, variable: Variable, path: Integers, palette: Floats
) -> None:
    """A row for each of the commonest symbols: a dot where it occurs, or else how often it does."""
    size = len(variable.symbols)
    wanted = timeline.length // _STEPS_FOR_A_FREQUENCY
    bounds = timeline.windows(min(max(wanted, _FEWEST_FREQUENCIES), _MOST_FREQUENCIES))
    shares = window_shares(variable.values, size + 1, bounds)[:, :size]
    totals = shares.sum(axis=0)
    shown = np.sort(np.argsort(-totals, kind="stable")[:_MOST_SYMBOLS])
    labels = [variable.symbols[code] for code in shown]
    if has_others := np.delete(totals, shown).any():
        labels.append("(others)")

    if timeline.length <= _MOST_SYMBOL_DOTS:
        rows = np.append(np.full(size, float(len(shown))), np.nan)
        rows[shown] = range(len(shown))
        timeline.draw_values(axes, rows[variable.values], path, palette)
        axes.set_ylabel(short(variable.name), **LITERAL)
    else:
        table = [
            *shares[:, shown].T,
            *[np.delete(shares, shown, axis=1).sum(axis=1)] * int(has_others),
        ]
        edges, tallest = timeline.edges(bounds), np.max(table) or 1
        corners = np.tile(np.repeat(edges, 2)[1:-1], (2, 1))
        fills = np.repeat(_blend(path, palette, bounds), 2, axis=0)[None, :-1]
        for row, share in enumerate(table):
            # Two rows of corners make a mesh of bars, far quicker to draw than as many rectangles.
            tops = np.repeat(row + 0.45 - 0.9 * share / tallest, 2)
            axes.pcolormesh(corners, [np.full_like(tops, row + 0.45), tops], fills, rasterized=True)
        width = timeline.length / (len(bounds) - 1)
        axes.set_ylabel(f"share of each {width:,.0f} steps\n(tallest: {tallest:.0%})")
    name_ticks(axes.yaxis, labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)


def _draw_probabilities(axes: Axes, edges: Floats, means: Floats, palette: Floats) -> None:
    """Stacked, so that they fill the panel; for many states, as shading with a row for each."""
    n_states = len(palette)
    if n_states > MOST_NAMED:
        starts = np.arange(0, n_states, n_states // _MOST_ROWS + 1)
        rows = np.append(starts, n_states) - 0.5
        shading = np.add.reduceat(means, starts, axis=1).T
        axes.pcolormesh(edges, rows, shading, cmap="Greys", vmin=0, vmax=1, rasterized=True)
        return
    closed = np.vstack([means, means[-1]])  # a step is drawn from its left edge to the next
    # Each layer is filled from 0, behind the last: layers that only touch would show a pale seam.
    for state, top in enumerate(closed.cumsum(axis=1).T):
        colour = tuple(palette[state])
        axes.fill_between(edges, top, step="post", color=colour, linewidth=0, zorder=-state)
    axes.set(ylim=(0, 1), yticks=[0, 0.5, 1])
