"""How long each state lasts."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hmmx.errors import HMMError
from hmmx.model import HMM
from hmmx.plot.fits import model_of
from hmmx.plot.style import Canvas, canvas, colours, state_legend
from hmmx.transitions import Durations

if TYPE_CHECKING:
    from hmmx.learning import Fit

_SHOWN = 0.995  # The share of each state's stays that the axis covers.
_MOST_LENGTHS = 20_000
_MOST_MARKED = 80


def stays(model: HMM | Fit, *, figure: Canvas | None = None) -> Figure:
    """The probability of each length of stay in each state, for a model with `Durations`."""
    model = model_of(model)
    if not isinstance(durations := model.transitions, Durations):
        raise HMMError("only a model with Durations has laws of stays to draw.")
    n_lengths = int(min(12 * durations.mean_stays.max(), _MOST_LENGTHS))
    table = durations.stay_probabilities(n_lengths)
    table = table[:, : 2 + (table.cumsum(axis=1) < _SHOWN).sum(axis=1).max()]

    figure = canvas(figure, 7.5, 4)
    axes, lengths = figure.subplots(), np.arange(1, table.shape[1] + 1)
    marker = "o" if len(lengths) <= _MOST_MARKED else ""
    for row, colour in zip(table, colours(model.n_states), strict=True):
        axes.plot(lengths, row, marker=marker, markersize=3.5, color=tuple(colour))
    axes.set(xlabel="steps in a stay", ylabel="probability", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    state_legend(figure, model.states)
    return figure.figure
