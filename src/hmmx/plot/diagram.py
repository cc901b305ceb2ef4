"""The transitions, as a diagram of arrows."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch
from matplotlib.path import Path

from hmmx.arrays import Floats
from hmmx.errors import HMMError
from hmmx.model import HMM
from hmmx.plot.fits import model_of
from hmmx.plot.style import LITERAL, MOST_NAMED, Canvas, canvas, colours, name_ticks, short_names
from hmmx.transitions import Durations, Logit, Rates

if TYPE_CHECKING:
    from hmmx.learning import Fit

_MOST_CIRCLES, _MOST_ARROWS = 12, 36
_MOST_CELLS = 300  # along one side of the matrix
_FAINTEST = 1e-6
_MOST_PLACES = 7

# Lengths are in units of the distance between neighbouring states. Points are complex numbers.
_RADIUS = 0.17
_LOOP = 0.5
_BEND = 0.13
_LABEL = 0.21 + 0.12j  # the width and height that a probability needs


def transitions(model: HMM | Fit, *, figure: Canvas | None = None) -> Figure:
    """A circle for each state and an arrow for each possible move, thicker where more probable.

    With `Rates` the numbers are rates, where any covariates are 0.
    Where the arrows would be too many to follow, it is the matrix that is drawn.
    """
    model = model_of(model)
    if isinstance(model.transition_part, Logit):
        raise HMMError(
            "these transitions depend on covariates, so no one diagram shows them. Plot their "
            "probabilities against a covariate, with hmmx.plot.probabilities or --covariate."
        )
    moves = model.transitions
    moves = moves.jumps if isinstance(moves, Durations) else moves
    moves = moves.rates if isinstance(moves, Rates) else moves
    sources, targets = moves.nonzero()
    probabilities = np.asarray(moves[sources, targets]) if len(sources) else np.empty(0)
    is_simple = model.n_states <= _MOST_CIRCLES and len(sources) <= _MOST_ARROWS
    figure = canvas(figure, 7.5, 3 if model.n_states < 3 else 6.5)
    draw = _draw_arrows if is_simple else _draw_matrix
    draw(figure.subplots(), model, sources, targets, probabilities)
    return figure.figure


def _draw_arrows(axes: Axes, model: HMM, sources: Any, targets: Any, probabilities: Floats) -> None:
    count, palette = model.n_states, colours(model.n_states)
    outward = -np.exp(-2j * np.pi * np.arange(count) / count)  # clockwise, from the left
    centres = outward * 0.5 / np.sin(np.pi / max(count, 2))
    size = 11 if count <= 4 else 9 if count <= 8 else 7.5
    for state, centre in enumerate(centres):
        colour = tuple(palette[state])
        axes.add_patch(Circle(_xy(centre), _RADIUS, fc=(*colour, 0.25), ec=colour, lw=2))
        ends = {} if model.start_part.varies else {"start": model.start}
        ends |= {} if model.end is None else {"end": model.end}
        notes = [f"{word} {_brief(each[state])}" for word, each in ends.items() if each[state]]
        if isinstance(model.transitions, Durations):
            notes.append(f"mean stay {model.transitions.mean_stays[state]:.3g}")
        name = axes.text(*_xy(centre), short_names(model.states)[state], size=size, weight="bold")
        name.set(ha="center", va="bottom" if notes else "center", **LITERAL)
        axes.text(*_xy(centre - 0.015j), "\n".join(notes), size=0.75 * size, ha="center", va="top")

    labelled: list[complex] = []
    for source, target, probability in zip(sources, targets, probabilities, strict=True):
        if source == target:
            curve = _loop(centres[source], outward[source])
        else:
            curve = _arc(centres[source], centres[target])
        colour = tuple(palette[source])
        codes = [Path.MOVETO, *[Path.CURVE4] * 3]
        arrow = FancyArrowPatch(path=Path([_xy(point) for point in curve], codes), arrowstyle="-|>")
        arrow.set(
            color=colour,
            linewidth=0.7 + 2.3 * probability / _fullest(model),
            mutation_scale=1.4 * size,
        )
        axes.add_patch(arrow)
        label = _free_point(curve, labelled)
        labelled.append(label)
        box = {"boxstyle": "round,pad=0.2", "fc": axes.get_facecolor(), "ec": colour, "lw": 0.6}
        axes.text(
            *_xy(label), _brief(probability), size=0.9 * size, ha="center", va="center", bbox=box
        )

    reach = np.concatenate(
        [centres + outward * _LOOP, centres + 0.25j, centres - 0.25j, centres + 0.25]
    )
    axes.update_datalim([_xy(point) for point in reach])
    axes.margins(0.04)
    axes.set_aspect("equal")
    axes.set_axis_off()


def _loop(centre: complex, outward: complex) -> Any:
    """The four points of a Bézier curve that leaves a circle and comes back."""
    turn = np.exp(0.6j)
    return centre + outward * np.array(
        [_RADIUS * turn, 1.2 * _LOOP * turn, 1.2 * _LOOP / turn, _RADIUS / turn]
    )


def _arc(source: complex, target: complex) -> Any:
    """The same for a move, which bends to its left so as to miss the move back."""
    length = abs(target - source)
    leave = _RADIUS * np.exp(0.35j)
    side = 1j * _BEND
    shape = [leave, 0.38 * length + side, 0.62 * length + side, length - np.conj(leave)]
    return source + (target - source) / length * np.array(shape)


def _free_point(curve: Any, taken: list[complex]) -> complex:
    """The point of a Bézier curve nearest its middle that is clear of other labels, if any is."""
    t = 0.5 + np.array([0, -0.08, 0.08, -0.16, 0.16, -0.24, 0.24, -0.32])
    points = curve @ [(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3]
    apart = points[:, None] - np.array(taken)
    room = np.maximum(abs(apart.real) / _LABEL.real, abs(apart.imag) / _LABEL.imag)
    return complex(points[room.min(axis=1, initial=1).argmax()])


def _draw_matrix(axes: Axes, model: HMM, sources: Any, targets: Any, probabilities: Floats) -> None:
    """Where several moves share a cell it shows the most probable, so no K×K array is needed."""
    count = model.n_states
    side = min(count, _MOST_CELLS)
    image = np.zeros((side, side))
    cells = tuple(each.astype(np.int64) * side // count for each in (sources, targets))
    np.maximum.at(image, cells, probabilities)
    shown = axes.imshow(
        np.ma.masked_equal(image, 0),
        cmap="viridis_r",
        norm=LogNorm(
            np.clip(probabilities.min(initial=1), _FAINTEST, 0.1 * _fullest(model)), _fullest(model)
        ),
        extent=(-0.5, count - 0.5, count - 0.5, -0.5),
        interpolation="nearest",
    )
    noun = "rate" if isinstance(model.transitions, Rates) else "probability"
    axes.figure.colorbar(shown, ax=axes, label=f"{noun} (blank: impossible)", shrink=0.8)
    axes.set(xlabel="to", ylabel="from")
    if count <= 2 * MOST_NAMED:
        name_ticks(axes.xaxis, model.states, rotation=90)
        name_ticks(axes.yaxis, model.states)


def _fullest(model: HMM) -> float:
    """The number that gets the thickest arrow, or the darkest cell."""
    return float(model.transitions.rates.max() or 1) if isinstance(model.transitions, Rates) else 1


def _brief(probability: float) -> str:
    """Two digits, or as many as it takes to show two of the distance from 1: 0.99987, not 1."""
    if not 0.5 < probability < 1:
        return f"{probability:.2g}"
    places = 1 - int(np.floor(np.log10(1 - probability)))
    return f"{probability:.{places}g}" if places <= _MOST_PLACES else "≈ 1"


def _xy(point: complex) -> tuple[float, float]:
    return point.real, point.imag
