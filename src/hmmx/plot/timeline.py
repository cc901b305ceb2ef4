"""Drawing against time, at a cost in ink that does not grow with the number of steps."""

from typing import Any

import numpy as np
from matplotlib import dates as _dates
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator
from numpy.typing import NDArray

from hmmx.arrays import Floats, Integers
from hmmx.data.frames import as_array
from hmmx.data.sequences import Sequences
from hmmx.errors import HMMError
from hmmx.plot.style import GREY, LITERAL, short_names

dates: Any = _dates  # the one part of Matplotlib without annotations

MOST_WINDOWS = 2000
"""Up to this many steps, each has its own stretch of a strip or an area."""

_MOST_DOTS = 25_000
_RASTER_COLUMNS, _RASTER_ROWS = 400, 80
_FAINTEST = 0.7  # a lone outlier must still show
_MOST_DIVIDED = 100
_NAME_POINTS = 9


class Timeline:
    """Where each step of one sequence, or of several end to end, lies along the horizontal axis."""

    def __init__(self, data: Sequences, time: Any = None, name: str | None = None) -> None:
        self.data, self.length = data, len(data.values)
        if not self.length:
            raise HMMError("there are no observations to plot.")
        self.label = "step" if time is None else name or getattr(time, "name", None) or "time"
        self.is_dated = False
        self._times: Floats | None = None
        if time is not None:
            self._read_times(as_array(time))

    def _read_times(self, times: NDArray[Any]) -> None:
        if times.shape != (self.length,):
            raise HMMError(f"time has {len(times):,} values, but there are {self.length:,} steps.")
        self.is_dated = times.dtype.kind == "M" or hasattr(times[0], "toordinal")
        if not self.is_dated and times.dtype.kind not in "iuf":
            raise HMMError(f"time must hold numbers or dates, not the likes of {times[0]!r:.40}.")
        self._times = np.asarray(dates.date2num(times) if self.is_dated else times, np.float64)
        if not (rises := np.diff(self._times, prepend=-np.inf) > 0).all():
            raise HMMError(
                f"time must rise, but does not at index {rises.argmin()}. Sort the data, or leave "
                "time out."
            )

    def positions(self, steps: Integers) -> Floats:
        return steps.astype(np.float64) if self._times is None else self._times[steps]

    def edges(self, bounds: Integers) -> Floats:
        """The point halfway between each of these steps and the one before it."""
        last = self.length - 1
        if not last:
            return self.positions(np.zeros(1, np.intp)) + bounds - 0.5
        before = np.clip(bounds, 1, last) - 1
        left, right = self.positions(before), self.positions(before + 1)
        return left + (right - left) * (bounds - before - 0.5)

    def windows(self, most: int) -> Integers:
        """The bounds of at most so many runs of steps, of nearly equal length."""
        count = min(most, self.length)
        return np.arange(count + 1) * self.length // count

    def draw_values(self, axes: Axes, values: Floats, groups: Integers, palette: Floats) -> None:
        """Each value in the colour of its group: as dots, or as a raster where they would merge."""
        if self.length > _MOST_DOTS:
            self._draw_raster(axes, values, groups, palette)
            return
        along, size = self.positions(np.arange(self.length)), np.clip(3000 / self.length, 6, 30)
        is_crowded = self.length > MOST_WINDOWS  # so a vector file holds the dots as one picture
        axes.scatter(along, values, size, palette[groups], lw=0, rasterized=is_crowded)

    def _draw_raster(self, axes: Axes, values: Floats, groups: Integers, palette: Floats) -> None:
        bounds = self.windows(_RASTER_COLUMNS)
        seen = np.isfinite(values)
        if not seen.any():
            return
        levels = _levels(values if seen.all() else values[seen])
        n_rows, scale = len(levels) - 1, 1 / (levels[1] - levels[0])
        counts = np.zeros((n_rows, len(bounds) - 1))
        ink = np.zeros((*counts.shape, 3))
        # A column at a time keeps the working arrays small.
        for column, steps in enumerate(map(slice, bounds, bounds[1:])):
            rows = ((values[steps][seen[steps]] - levels[0]) * scale).astype(np.intp)
            pairs = np.minimum(rows, n_rows - 1) * len(palette) + groups[steps][seen[steps]]
            tally = np.bincount(pairs, minlength=n_rows * len(palette)).reshape(n_rows, -1)
            counts[:, column], ink[:, column] = tally.sum(axis=1), tally @ palette
        depth = _FAINTEST + (1 - _FAINTEST) * np.log1p(counts) / np.log1p(counts.max())
        image = np.dstack([ink / np.maximum(counts, 1)[..., None], depth * (counts > 0)])
        axes.pcolormesh(self.edges(bounds), levels, image.clip(0, 1), rasterized=True)

    def finish(self, panels: list[Axes], label: str | None = None) -> None:
        """Label the axis that these panels share, and mark where each sequence begins."""
        bottom, offsets = panels[-1], self.data.offsets
        edges = self.edges(offsets) if len(self.data) <= _MOST_DIVIDED else np.empty(0)
        bottom.set_xlim(*self.edges(offsets[[0, -1]]))
        bottom.set_xlabel(label or str(self.label), **LITERAL)
        if self.is_dated:
            locator = dates.AutoDateLocator()
            bottom.xaxis.set(
                major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator)
            )
        elif self._times is None:
            bottom.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
            bottom.xaxis.set_major_formatter(FuncFormatter(lambda step, _: f"{step:,.0f}"))
        for axes in panels:
            for edge in edges[1:-1]:
                axes.axvline(edge, color=GREY, linewidth=0.8)
        if self.data.ids is not None and 1 < len(self.data) <= _MOST_DIVIDED:
            _name_sequences(panels[0], edges, short_names(self.data.ids))


def _name_sequences(axes: Axes, edges: Floats, names: list[str]) -> None:
    """Write each name above its sequence: upright if level names would collide, and leaving out
    any that would still lie on the one before."""
    centres = (edges[1:] + edges[:-1]) / 2
    # The layout is not settled yet, so the panel's width in points is only an estimate.
    points = axes.bbox.width * 72 / axes.figure.dpi * centres / (edges[-1] - edges[0])
    widths = np.array([0.7 * _NAME_POINTS * len(name) for name in names])
    is_level = (np.diff(points) > (widths[1:] + widths[:-1]) / 2).all()
    shown = [0]
    for n in range(1, len(names)):
        if is_level or points[n] - points[shown[-1]] >= 0.8 * _NAME_POINTS:
            shown.append(n)
    top = axes.secondary_xaxis("top")
    top.set_ticks(centres[shown], [names[n] for n in shown], **LITERAL)
    top.tick_params(length=0, labelsize=_NAME_POINTS, labelrotation=0 if is_level else 90)


def window_means(values: NDArray[Any], bounds: Integers) -> Floats:
    """The mean row of a T×N array in each window."""
    means: Floats = np.add.reduceat(values, bounds[:-1], axis=0) / np.diff(bounds)[:, None]
    return means


def window_shares(codes: Integers, size: int, bounds: Integers) -> Floats:
    """The share that each of the codes 0 to size − 1 has of each window."""
    runs = np.split(codes, bounds[1:-1])
    return np.array([np.bincount(run, minlength=size) / len(run) for run in runs])


def _levels(values: Floats) -> Floats:
    """The edges of a raster's rows. Whole numbers get whole rows, or there would be stripes."""
    low, high = values.min(), values.max()
    probe = values[:: len(values) // MOST_WINDOWS + 1]
    if low == high or (probe == np.rint(probe)).all():
        height = np.ceil((high - low + 1) / _RASTER_ROWS)
        return np.asarray(low - 0.5 + height * np.arange((high - low) // height + 2))
    return np.linspace(low, high, _RASTER_ROWS + 1)
