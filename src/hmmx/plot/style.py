"""What the plots share: the figure, a colour for each state, and labels that stay text."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import matplotlib as mpl
import numpy as np
from matplotlib.axis import Axis
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Patch

from hmmx.arrays import Floats
from hmmx.formatting import shorten_apart

Canvas: TypeAlias = Figure | SubFigure

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
"""For text that holds users' names: otherwise "$1 to $5" would be set as mathematics."""

MOST_NAMED = 20
"""Past this many states, colours can no longer be told apart, and a plot goes by position."""

GREY = "#888888"

# Okabe and Ito's colours, which stay distinct with the common kinds of colour blindness.
_DISTINCT = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
_LONGEST_NAME = 24


class OnceShownFigure(Figure):
    """A figure that a notebook shows once, even if it is the value of a cell.

    Jupyter shows a cell's value, and then every figure that pyplot still has open.
    """

    def _repr_mimebundle_(self, **_: object) -> dict[str, object]:
        from matplotlib import pyplot

        if "inline" in mpl.get_backend():
            pyplot.close(self)
        return {}  # IPython goes on to draw it as it does any figure.


def canvas(figure: Canvas | None, width: float, height: float) -> Canvas:
    """The caller's figure, or a new one of this size in inches."""
    if figure is not None:
        return figure
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, height), layout="constrained", FigureClass=OnceShownFigure)


def colours(n_states: int) -> Floats:
    """K×3: red, green and blue for each state, the same in every plot."""
    if n_states <= len(_DISTINCT):
        return to_rgba_array(_DISTINCT[:n_states])[:, :3]
    if n_states <= MOST_NAMED:
        dark_then_light = np.r_[0:MOST_NAMED:2, 1:MOST_NAMED:2]
        return np.asarray(mpl.colormaps["tab20"](dark_then_light[:n_states]))[:, :3]
    return np.asarray(mpl.colormaps["turbo"](np.linspace(0, 1, n_states)))[:, :3]


def short(name: object) -> str:
    return short_names([name])[0]


def short_names(names: Iterable[object]) -> list[str]:
    return shorten_apart(names, _LONGEST_NAME)


def name_ticks(axis: Axis, names: Iterable[object], **style: Any) -> None:
    """Label the positions 0, 1, 2… of an axis."""
    labels = short_names(names)
    axis.set_ticks(range(len(labels)), labels, **LITERAL, **style)


def state_legend(figure: Canvas, states: Sequence[object]) -> None:
    """A key to the colours above the plot, if there are few enough states for one."""
    if len(states) > MOST_NAMED:
        return
    patches = [Patch(color=tuple(colour)) for colour in colours(len(states))]
    labels = short_names(states)
    entry = 0.75 + 0.09 * max(map(len, labels))  # in inches
    across = max(1, int(figure.bbox.width / figure.dpi / entry))
    # Names go in afterwards, since a legend may drop a label that begins with an underscore.
    legend = figure.legend(
        patches, ["state"] * len(states), loc="outside upper center", ncols=across, frameon=False
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **LITERAL)
