"""How each state's mean changes with a covariate."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from hmmx.arrays import Floats
from hmmx.data.columns import names_of_columns
from hmmx.data.formulas.covariates import Covariates
from hmmx.data.sequences import flat
from hmmx.emissions.regression.nesting import regression_in
from hmmx.emissions.variables import variables_of
from hmmx.errors import HMMError, suggestion
from hmmx.model import HMM
from hmmx.plot.covariates import Sweep
from hmmx.plot.fits import model_of
from hmmx.plot.style import LITERAL, Canvas, canvas, colours, short, state_legend

if TYPE_CHECKING:
    from hmmx.learning import Fit

_MOST_DOTS = 5000


def means(
    model: HMM | Fit,
    x: Any,
    covariate: str | None = None,
    column: str | None = None,
    *,
    at: Mapping[str, Any] | None = None,
    level: float | None = 0.95,
    figure: Canvas | None = None,
) -> Figure:
    """Each state's mean against one covariate, over the data coloured by its likeliest state.

    Args:
        covariate: the column; it may be left out if the formula reads only one.
        column: the response to draw. By default, the first whose formula reads the covariate.
        at: values for the other covariates. By default, each is at its mean or commonest level.
        level: for a `Fit`, the confidence of the bands around the curves; or None for no bands.
    """
    hmm = model_of(model)
    variables = variables_of(hmm.emissions, hmm.columns, names_of_columns(x))
    places = {
        name: (place, feature)
        for place, each in enumerate(variables)
        for feature, name in enumerate(each.columns)
        if each.family.has_formula
    }
    if not places:
        raise HMMError("this model's emissions have no formula, so its means never change.")
    if column is None:
        reading = (n for n, (p, _) in places.items() if covariate in variables[p].family.reads)
        column = next(reading, next(iter(places)))
    if column not in places:
        raise HMMError(f"no formula explains {column!r:.60}. {suggestion(column, places)}")
    place, feature = places[column]
    regression = regression_in(variables[place].family)
    assert regression is not None
    sweep, n_states = Sweep.over(regression.formula, x, covariate, at or {}), hmm.n_states
    table = {name: [value] * len(sweep.values) for name, value in sweep.held.items()}
    points = Covariates(table | {sweep.name: sweep.values}, regression.reads).columns
    states = np.tile(np.arange(n_states), len(sweep.values))

    def curves_of(each: HMM) -> Floats:
        family = variables_of(each.emissions, each.columns)[place].family
        given = family.given(lambda name, _: points[name].repeat(n_states), states)
        found = (given.moments() or (given.arrays()["means"],))[0]  # Angles have no moments.
        return found.reshape(len(sweep.values), n_states, -1)[..., feature]

    curves = [curves_of(hmm)]
    if level is not None and not isinstance(model, HMM):
        found = model.estimate(curves_of, level)
        curves += [found.lower, found.upper]

    figure = canvas(figure, 6.5, 4.2)
    sweep.draw(axes := figure.subplots(), *curves)
    lags = {lag for name, lag in regression.formula.reads if name == sweep.name}
    if (lag := min(lags)) > 0:
        axes.set_xlabel("earlier " + axes.get_xlabel(), **LITERAL)
    if not sweep.is_discrete:
        data = Covariates(x, [sweep.name, column])
        rows = np.flatnonzero(data.has_lag(lag))
        rows = rows[:: 1 + len(rows) // _MOST_DOTS]
        likeliest = flat(hmm.replace(groups=None).smooth(x))[rows].argmax(axis=1)
        along, values = data.columns[sweep.name][rows - lag], data.columns[column][rows]
        axes.scatter(along, values, 9, colours(n_states)[likeliest], alpha=0.35, lw=0, zorder=0)
    axes.set_ylabel(short(column), **LITERAL)
    state_legend(figure, hmm.states)
    return figure.figure
