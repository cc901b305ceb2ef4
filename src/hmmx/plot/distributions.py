"""What each state emits."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hmmx.arrays import Floats
from hmmx.data.sequences import flat
from hmmx.emissions import Bernoulli, Multinomial, Precomputed, Regression
from hmmx.errors import HMMError
from hmmx.model import HMM
from hmmx.parameters.part import Part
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
    short_names,
    state_legend,
)
from hmmx.plot.variables import Variable, choose, variables

if TYPE_CHECKING:
    from hmmx.learning import Fit

_MOST_SYMBOLS, _MOST_BARS = 40, 120
_MOST_MARKED = 60  # counts, past which a dot on each is clutter
_DRAWS = 20_000
_POINTS = 400
_TAIL = 0.002


def emissions(
    model: HMM | Fit,
    x: Any = None,
    *,
    columns: Sequence[str | int] | None = None,
    names: Sequence[str] | None = None,
    figure: Canvas | None = None,
) -> Figure:
    """The distribution of each variable in each state: bars for symbols, curves for numbers.

    With data `x`, a number's curves lie over its histogram, each scaled by its state's share of the
    steps, and their sum is dashed. `columns` and `names` are as for `states`.
    """
    model = model_of(model)
    if isinstance(model.emissions, Precomputed):
        raise HMMError("Precomputed emissions have no distribution to draw. Plot the states.")
    x = with_own_dates(model, x).x
    if x is None:
        _require_one_distribution(each.part for each in model.emissions.declared().values())
    encoded = model.emissions.encode([]) if x is None else model.encode(x).data.values
    found = variables(model, x, encoded, names)
    chosen = choose(
        found if columns else [each for each in found if _panel(each) == each.position], columns
    )
    _require_one_distribution(each.family for each in chosen)

    across = min(len(chosen), 2 if len(chosen) in (2, 4) else 3)
    down = -(-len(chosen) // across)
    figure = canvas(figure, 3.5 + 3 * across, 0.8 + 3.2 * down)
    needs_shares = len(encoded) and not all(each.symbols for each in chosen)
    posteriors = flat(model.replace(groups=None).smooth(x)) if needs_shares else None
    panels = [figure.add_subplot(down, across, place + 1) for place in range(len(chosen))]
    for axes, variable in zip(panels, chosen, strict=True):
        if variable.symbols:
            table = variable.density(np.arange(len(variable.symbols)))
            _draw_bars(axes, model, table, variable.symbols)
            axes.set_xlabel(short(variable.name), **LITERAL)
        elif isinstance(variable.family, Bernoulli | Multinomial):
            tables = (w * part.numbers["probabilities"].values.T for w, part in variable.parts)
            _draw_bars(
                axes,
                model,
                np.atleast_2d(sum(tables)),
                [each.name for each in found if _panel(each) == _panel(variable)],
            )
        else:
            _draw_curves(axes, variable, posteriors)
    if not all(axes.images for axes in panels):
        state_legend(figure, model.states)
    return figure.figure


def _require_one_distribution(families: Iterable[Part]) -> None:
    for family in families:
        if isinstance(family, Regression):
            raise HMMError(
                f"under the formula {family.formula.text!r}, each step has a distribution of its "
                "own. Draw hmmx.plot.means or the residuals, or choose other columns."
            )
        if family.lookback:
            raise HMMError(
                "these emissions depend on earlier steps, so a state has no one distribution to "
                "draw. Plot the states, or choose other columns."
            )


def _panel(variable: Variable) -> int:
    """The first variable of its panel. Those with one probability each are bars side by side."""
    shares_a_panel = isinstance(variable.family, Bernoulli | Multinomial)
    return variable.position - (variable.feature if shares_a_panel else 0)


def _draw_bars(axes: Axes, model: HMM, table: Floats, labels: Sequence[object]) -> None:
    """An M×K table of probabilities. Of many symbols, those most probable in some state."""
    shown = np.sort(np.argsort(-table.max(axis=1), kind="stable")[:_MOST_SYMBOLS])
    count = model.n_states
    if len(shown) * count <= _MOST_BARS and count <= MOST_NAMED:
        for state, colour in enumerate(colours(count)):
            middles = np.arange(len(shown)) + 0.8 * ((state + 0.5) / count - 0.5)
            axes.bar(middles, table[shown, state], 0.8 / count, color=tuple(colour))
        axes.set_ylabel("probability")
    else:
        image = axes.imshow(table[shown].T, cmap="Greys", vmin=0, aspect="auto")
        axes.figure.colorbar(image, ax=axes, label="probability")
        axes.set_ylabel("state")
        if count <= MOST_NAMED:
            name_ticks(axes.yaxis, model.states)
    names = short_names(labels[row] for row in shown)
    is_crowded = len(names) * max(map(len, names)) > 50
    name_ticks(axes.xaxis, names, **({"rotation": 90, "size": "small"} if is_crowded else {}))
    if len(shown) < len(table):
        axes.set_title(f"the {len(shown)} most probable of {len(table):,}", size="medium")


def _draw_curves(axes: Axes, variable: Variable, posteriors: Floats | None) -> None:
    seen = ~np.isnan(variable.values)
    values = variable.values[seen]
    samples = _samples(variable, values)
    masses = (getattr(part, "zero_masses", None) for _, part in variable.parts)
    has_zeros = any(each is not None and each.any() for each in masses)
    are_counts = not has_zeros and all((each == np.rint(each)).all() for each in samples)
    if has_zeros:
        zeros = ", ".join(f"{mass:.2g}" for mass in variable.density(np.zeros(1))[0, :MOST_NAMED])
        axes.set_title(f"P(exactly 0), by state: {zeros}", size="medium")
        samples = [each[each > 0] for each in samples if each.any()] or [np.array([0.5, 1.0])]

    low, high = _extent([*samples, values] if len(values) else samples, are_counts)
    # Points where the states put their mass, as well as even ones, catch a narrow peak.
    peaks = [np.quantile(each, np.linspace(0, 1, 60)) for each in samples[:MOST_NAMED]]
    points = np.append(np.linspace(low, high, _POINTS), np.clip(peaks, low, high))
    points = np.unique(np.rint(points) if are_counts else points)
    points = points[points > 0] if has_zeros else points
    curves = variable.density(points)
    outline, tallest_bar = curves.max(axis=1), 0.0
    if posteriors is not None and len(values):
        curves = curves * (seen @ posteriors) / len(values)
        outline = curves.sum(axis=1)
        edges = _bins(low, high, len(values), are_counts)
        counts, _ = np.histogram(values[values > 0] if has_zeros else values, edges)
        heights = counts / (len(values) * np.diff(edges))
        axes.stairs(heights, edges, fill=True, color=GREY, alpha=0.3)
        axes.plot(points, outline, "--", color=GREY, linewidth=1.2, zorder=3)
        tallest_bar = heights.max()

    palette = colours(curves.shape[1])
    lines = [np.column_stack([points, curve]) for curve in curves.T]
    axes.add_collection(LineCollection(lines, colors=palette, linewidths=2))
    if are_counts and len(points) <= _MOST_MARKED:
        axes.scatter(
            np.tile(points, len(palette)), curves.T.ravel(), 14, palette.repeat(len(points), axis=0)
        )
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.autoscale_view()
    # A gamma density may rise without bound toward 0, and would flatten all the rest.
    body = outline[points >= min(np.median(each) for each in samples)]
    axes.set_ylim(0, 1.08 * max(tallest_bar, min(outline.max(), 2 * body.max())) or 1)
    axes.set_xlabel(short(variable.name), **LITERAL)
    axes.set_ylabel("probability" if are_counts else "density")


def _samples(variable: Variable, values: Floats) -> list[Floats]:
    """Typical values of each state and part. Sampling finds them for a user's own family too."""
    count = variable.family.n_states
    states = np.arange(count).repeat(max(_DRAWS // count, 200))
    rng = np.random.default_rng(0)
    try:
        draws = [part.sample(states, rng).reshape(len(states), -1) for _, part in variable.parts]
    except HMMError:
        if not len(values):
            raise HMMError(
                "this family cannot be sampled, so give data to set the range."
            ) from None
        return [values]
    return [row for each in draws for row in each[:, variable.feature].reshape(count, -1)]


def _extent(samples: Sequence[Floats], are_counts: bool) -> tuple[float, float]:
    """A range that holds nearly all of each sample, but does not follow a heavy tail far out."""
    levels = [_TAIL, 0.25, 0.75, 1 - _TAIL]
    least, lower, upper, most = np.transpose([np.quantile(each, levels) for each in samples])
    reach = 2 * (upper - lower) + 3 * are_counts
    return np.maximum(least, lower - reach).min(), np.minimum(most, upper + reach).max()


def _bins(low: float, high: float, size: int, are_counts: bool) -> Floats:
    count = int(np.clip(1.5 * np.sqrt(size), 5, 100))
    if not are_counts:
        return np.linspace(low, high, count + 1)
    width = np.ceil((high - low + 1) / count)
    return np.arange(np.floor(low) - 0.5, high + width, width)
