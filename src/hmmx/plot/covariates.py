"""How the start, the moves and the long run change with a covariate."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from hmmx.arrays import Floats
from hmmx.data.formulas import Formula
from hmmx.data.formulas.covariates import Covariates, is_missing, is_text
from hmmx.errors import HMMError, suggestion
from hmmx.model import HMM
from hmmx.plot.fits import model_of
from hmmx.plot.style import (
    LITERAL,
    Canvas,
    canvas,
    colours,
    name_ticks,
    short,
    short_names,
    state_legend,
)
from hmmx.transitions import Logit
from hmmx.transitions.logit_transitions import LogitTransitions

if TYPE_CHECKING:
    from hmmx.learning import Fit

Kind = Literal["transitions", "stationary", "start"]

_POINTS = 101
_MOST_PANELS = 12


class Sweep(NamedTuple):
    """One covariate across its range, while the others are held still."""

    name: str
    values: NDArray[Any]
    is_discrete: bool
    held: dict[str, Any]

    @classmethod
    def over(cls, formula: Formula, x: Any, name: str | None, at: Mapping[str, Any]) -> Sweep:
        """The others are held as `at` says, or else at their means or commonest levels."""
        if name is None and len(free := [c for c in formula.columns if c not in at]) == 1:
            [name] = free
        if name is None:
            raise HMMError(f"say which covariate to plot against: one of {formula.columns}.")
        for each in name, *at:
            if each not in formula.columns:
                hint = suggestion(each, formula.columns)
                raise HMMError(f"{formula.text!r} does not read {each!r}. {hint}")
        wanted = [column for column in formula.columns if column == name or column not in at]
        seen = {n: v[~is_missing(v)] for n, v in Covariates(x, wanted).columns.items()}
        if empty := [column for column, values in seen.items() if not len(values)]:
            raise HMMError(f"the data has no value of {empty[0]!r}.")

        def is_discrete(column: str) -> bool:
            values = seen[column]
            is_flag = not is_text(values) and bool(np.isin(values, (0, 1)).all())
            return is_flag or is_text(values) or column in formula.factors

        def typical(column: str) -> Any:
            if not is_discrete(column):
                return seen[column].mean()
            levels, counts = np.unique(seen[column], return_counts=True)
            return levels[counts.argmax()]

        held = {c: at[c] if c in at else typical(c) for c in formula.columns if c != name}
        if is_discrete(name):
            return cls(name, np.unique(seen[name]), True, held)
        return cls(name, np.linspace(seen[name].min(), seen[name].max(), _POINTS), False, held)

    def terms(self, formula: Formula) -> tuple[Floats, Floats | None]:
        """The matrix and offset. A lag has the same value as its column."""
        table = {name: [value] * len(self.values) for name, value in self.held.items()}
        data = Covariates(table | {self.name: self.values}, formula.columns)
        return formula.evaluate(lambda name, lag: data.columns[name], len(self.values))

    def draw(self, axes: Axes, curves: Floats, *band: Floats) -> None:
        """A line for each state's column of `curves`, within any lower and upper band."""
        for state, colour in enumerate(map(tuple, colours(curves.shape[1]))):
            if self.is_discrete:
                places = np.arange(len(self.values)) + 0.3 * ((state + 0.5) / curves.shape[1] - 0.5)
                axes.plot(places, curves[:, state], "o", color=colour)
                if band:
                    axes.vlines(places, band[0][:, state], band[1][:, state], color=colour)
            else:
                axes.plot(self.values, curves[:, state], color=colour)
                if band:
                    lower, upper = band[0][:, state], band[1][:, state]
                    axes.fill_between(self.values, lower, upper, color=colour, alpha=0.2, lw=0)
        if self.is_discrete:
            name_ticks(axes.xaxis, map(_shown, self.values))
        held = ", ".join(f"{short(name)} = {_shown(value)}" for name, value in self.held.items())
        axes.set_xlabel(short(self.name) + (f" (with {held})" if held else ""), **LITERAL)


def probabilities(
    model: HMM | Fit,
    x: Any,
    covariate: str | None = None,
    kind: Kind | None = None,
    *,
    at: Mapping[str, Any] | None = None,
    level: float | None = 0.95,
    figure: Canvas | None = None,
) -> Figure:
    """The probabilities of a `Logit` against one covariate, over its range in the data `x`.

    Args:
        covariate: the column; it may be left out if the formula reads only one.
        kind: "transitions", with a panel for each state that is left; "stationary", the long-run
            shares were the covariate to stay put; or "start". By default, the first that varies.
        at: values for the other covariates. By default, each is at its mean or commonest level.
        level: for a `Fit`, the confidence of the bands around the curves; or None for no bands.
    """
    hmm = model_of(model)
    kind = kind or ("transitions" if isinstance(hmm.transition_part, Logit) else "start")
    if kind not in get_args(Kind):
        raise HMMError(f"kind={kind!r:.60} is unknown. {suggestion(kind, get_args(Kind))}")
    role = "start" if kind == "start" else "transitions"
    if not isinstance(part := hmm.chain_parts[role], Logit):
        raise HMMError(f"this model has no Logit for its {role}, so there is nothing to plot.")
    if kind == "transitions" and hmm.n_states > _MOST_PANELS:
        raise HMMError(f'the moves of up to {_MOST_PANELS} states are drawn. Try "stationary".')
    sweep = Sweep.over(part.formula, x, covariate, at or {})
    find = _curves(kind, sweep.terms(part.formula)[0])
    curves = [find(hmm)]
    if level is not None and not isinstance(model, HMM):
        found = model.estimate(find, level)
        curves += [found.lower, found.upper]

    if kind != "transitions":
        figure = canvas(figure, 6.5, 4.2)
        sweep.draw(axes := figure.subplots(), *curves)
        axes.set(ylabel="long-run share" if kind == "stationary" else "probability of starting")
        axes.set_ylim(-0.02, 1.02)
    else:
        across = min(hmm.n_states, 4)
        down = -(-hmm.n_states // across)
        figure = canvas(figure, 0.8 + 3.6 * across, 0.8 + 3.2 * down)
        for origin, name in enumerate(short_names(hmm.states)):
            axes = figure.add_subplot(down, across, origin + 1, ylim=(-0.02, 1.02))
            sweep.draw(
                axes, *(np.where(part.allowed[origin], c[:, origin], np.nan) for c in curves)
            )
            axes.set_title(f"from {name}", **LITERAL)
            if not origin % across:
                axes.set_ylabel("probability of each next state")
    state_legend(figure, hmm.states)
    return figure.figure


def _curves(kind: Kind, terms: Floats) -> Callable[[HMM], Floats]:
    """What is drawn, as a function of the model, so that its errors can be found too."""

    def of(model: HMM) -> Floats:
        part = model.start_part if kind == "start" else model.transition_part
        assert isinstance(part, Logit)
        if kind == "stationary" and isinstance(part, LogitTransitions):
            return part.long_run_of(part.given_terms(terms))
        return part.given_terms(terms)

    return of


def _shown(value: Any) -> str:
    return short(value) if isinstance(value, str) else f"{value:.4g}"
