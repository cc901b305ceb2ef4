"""`fit`: from its arguments to one climb or a search, and from there to the report."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hmmx.emissions.base import Family, Spec
from hmmx.engine.simd.allowance import always_compiled
from hmmx.errors import HMMError
from hmmx.inference.problem import generator, whole_number
from hmmx.learning.baum_welch import BaumWelch, Climb
from hmmx.learning.blank import Form
from hmmx.learning.data.dataset import Dataset
from hmmx.learning.data.examples import rereadable
from hmmx.learning.data.partitions import Examples, InMemory, Partitions
from hmmx.learning.floors import Floors
from hmmx.learning.formulas import with_checked_terms, with_runaways
from hmmx.learning.objective import Objective
from hmmx.learning.options import NamedParameters
from hmmx.learning.order import check_order_by, order_of
from hmmx.learning.origin import has_stationary_start, read_origin
from hmmx.learning.report import report
from hmmx.learning.restrictions import read_restrictions
from hmmx.learning.results import Fit, Progress
from hmmx.learning.search.plan import Search, n_starts
from hmmx.learning.uncertainty.setting import Starting
from hmmx.learning.zeros import recover
from hmmx.model import HMM
from hmmx.parameters.space import ParameterSpace


@always_compiled()
@np.errstate(under="ignore")  # Unlikely states underflow harmlessly, whatever np.seterr says.
def fit(
    x: Any,
    model: HMM[Family] | type[Family] | Spec[Family] | Family | Mapping[Any, Any],
    n_states: int | None = None,
    *,
    max_iter: int = 1000,
    tol: float = 1e-6,
    labels: Any = None,
    weights: Any = None,
    fixed: str | Iterable[str] | Mapping[str, Any] | None = None,
    prior: float | Mapping[str, Any] | None = None,
    tied: str | Iterable[Any] | Mapping[str, Any] | None = None,
    start: Any = None,
    transitions: Any = None,
    columns: str | Iterable[object] | None = None,
    durations: Any = None,
    stationary: bool = False,
    floor: Any = None,
    restarts: int | None = None,
    rng: Any = 0,
    states: Iterable[object] | None = None,
    order_by: str | None = None,
    end: bool = False,
    initial: Mapping[str, Any] | None = None,
    callback: Callable[[Progress], object] | None = None,
) -> Fit[Family]:
    """Fit a model to one sequence or to `Sequences`, by Baum-Welch.

    Args:
        model: an `HMM` to start from; or, to fit from nothing, a family such as `Poisson`,
            its `.spec(...)`, or a dict of those by column.
        n_states: how many states to fit from nothing, unless `states` or `labels` name them.
        max_iter: the most updates from any one start.
        tol: converge when an update gains less than this. With 0, make all `max_iter` updates.
        labels: the names of known states, shaped like x, with a set where one of several is
            known, and None where nothing is.
        weights: how many times each sequence counts, in order or by id.
        fixed: the names of parameters to keep, or a dict of masks that are True for such entries.
        prior: by parameter name, pseudo-counts for probabilities and `PseudoData` for the rest.
            One number is a pseudo-count for all probabilities.
        tied: entries to hold equal: the names of parameters, to tie across states; a dict of
            masks, to tie only some entries so; or lists of places such as ("means", 0).
        start: "uniform" or probabilities, to hold the start at those; or "stationary"; or a
            formula such as "~ age", for a start that depends on covariates.
        transitions: from nothing, their form: a table that is 0 where a move is not allowed, or
            a part such as `Rates`, whose zeros say the same. A formula such as "~ water", or a
            `Logit.spec`, makes them depend on covariates, also from a given model.
        columns: for one family, the columns of a table that hold its observations.
        durations: from nothing, a family of counts for the stays, or a `Durations.spec(...)`.
        stationary: whether the start is the stationary distribution of the transitions.
        floor: the least value of every variance and scale, or a dict of those by parameter name.
            By default it is tiny, and follows the units of the data.
        restarts: how many starts to try. A given model is the first, and by default the only one.
        rng: a seed or a NumPy generator, from which starts are drawn.
        states: from nothing, names for the states.
        order_by: from nothing, what the states rise in: "level", "spread" or a parameter's name.
            By default it is their level or, where that does not tell them apart, their spread.
        end: from nothing, whether to learn end probabilities.
        initial: from nothing, starting values for some parameters, by name.
        callback: called with a `Progress` at the start and after each update. It may raise
            StopIteration to take that start no further.
    """
    max_iter = whole_number("max_iter", max_iter)
    if not isinstance(tol, numbers.Real) or not tol >= 0:
        raise HMMError(f"tol is {tol!r}. Give a number, 0 or more.")
    if callback is not None and not callable(callback):
        raise HMMError(f"callback is {callback!r:.60}. Give a function of one argument.")
    examples = _partitions(x, labels, weights)
    form = Form(n_states, states, start, stationary, transitions, durations, end, columns, initial)
    origin = read_origin(examples, model, form)
    space, priors, are_even = read_restrictions(origin, fixed, tied, prior)

    data = Dataset.read(examples, space.origin)
    # Labels and values that were given tell the states apart, so those must keep their places.
    is_anonymous = are_even and not data.has_labels
    if order_by is not None:
        check_order_by(order_by, space.origin.emissions, is_anonymous)
    count = n_starts(restarts, space.origin, data, origin.is_given)
    sample = None if origin.is_given and count == 1 else data.search_sample()
    floors = Floors(space.origin.emissions, data, sample)
    if floor is not None:
        floors.take_from_user(floor, NamedParameters(space.origin))
        space = space.at(floors.raised(space.origin, space.fixed))
    objective = Objective(_without_idle_transitions(space, data, priors), priors, floors.bounds)
    structure = with_checked_terms(objective.structure, data, objective.rules)
    baum_welch = BaumWelch(data, objective, max_iter, float(tol), callback, floors=floors)

    if sample is None:
        # Only a plain model has textbook updates that a user may be checking.
        is_plain = not (structure.varies or structure.reads)
        baum_welch.climb([climb := Climb(structure, has_momentum=tol > 0 and not is_plain)])
    else:
        search = Search(
            baum_welch, count, origin.given, generator(rng), origin.is_given, is_anonymous
        )
        climb = search.run(sample)
    recover(climb, baum_welch)

    order = order_of(climb.model.emissions, order_by) if is_anonymous else None
    starting = Starting(count, origin.given, origin.is_given, is_anonymous)
    found: Fit[Any] = with_runaways(
        report(climb, baum_welch, starting, order), data, objective.rules
    )
    if origin.ends_in_numbers:
        return replace(found, model=found.model.replace(start=found.model.start))
    return found


def _without_idle_transitions(
    space: ParameterSpace[HMM], data: Dataset, priors: Mapping[str, Any]
) -> ParameterSpace[HMM]:
    """If no sequence has a second step, only an end, the start or a prior can bear on them."""
    model = space.origin
    if data.n_steps != data.n_sequences or model.end is not None or has_stationary_start(model):
        return space
    masks = NamedParameters(model).read_fixed("transitions")
    return space.at(model, {path: mask for path, mask in masks.items() if path not in priors})


def _partitions(x: Any, labels: Any, weights: Any) -> Partitions:
    if isinstance(x, HMM | type):
        raise HMMError("the data comes first: hmmx.fit(x, model).")
    if not isinstance(x, Partitions):
        return InMemory([Examples(rereadable(x), rereadable(labels), weights)])
    if labels is not None or weights is not None:
        raise HMMError("partitions carry their own labels and weights, in their Examples.")
    return x
