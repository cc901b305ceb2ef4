"""`fit`: its arguments, and the choice between one climb and a search."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hmmx.arrays import Booleans
from hmmx.emissions.base import Emissions, Family, Spec
from hmmx.engine.simd.allowance import always_compiled
from hmmx.errors import HMMError
from hmmx.inference.problem import generator, whole_number
from hmmx.learning.baum_welch import BaumWelch, Climb
from hmmx.learning.blank import blank_model, column_names_in, with_columns
from hmmx.learning.data.dataset import Dataset
from hmmx.learning.data.examples import rereadable
from hmmx.learning.data.partitions import Examples, InMemory, Partitions
from hmmx.learning.floors import Floors
from hmmx.learning.formulas import (
    logits_tell_states_apart,
    read_formulas,
    with_checked_terms,
    with_formulas,
    with_runaways,
)
from hmmx.learning.objective import Objective
from hmmx.learning.options import NamedParameters
from hmmx.learning.order import check_order_by, order_of
from hmmx.learning.report import report
from hmmx.learning.results import Fit, Progress
from hmmx.learning.search.plan import Search, n_starts
from hmmx.learning.tied import read_tied
from hmmx.learning.uncertainty.setting import Starting
from hmmx.learning.zeros import recover
from hmmx.model import HMM
from hmmx.parameters.reading import is_sparse
from hmmx.parameters.space import ParameterSpace
from hmmx.transitions import Matrix
from hmmx.transitions.base import ChainSpec
from hmmx.transitions.logit import LogitSpec
from hmmx.transitions.semi_markov.spec import read_durations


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
    for name, switch in {"stationary": stationary, "end": end}.items():
        if not isinstance(switch, bool | np.bool_):
            raise HMMError(f"{name} is {switch!r:.60}. Give True or False.")
    examples = _partitions(x, labels, weights)
    is_given = isinstance(model, HMM)
    given: set[str] = set()
    structure: HMM
    start, transitions = read_formulas(start, transitions, stationary)
    if isinstance(model, HMM):
        model = with_formulas(model, examples, start, transitions)
        transitions = None if isinstance(transitions, LogitSpec) else transitions
        if columns is not None:
            model = model.replace(columns=columns)
        _refuse_options_from_nothing(
            model,
            n_states,
            states=states,
            end=end,
            initial=initial,
            transitions=transitions,
            durations=durations,
        )
        is_named = model.columns or model.emissions.names_its_columns
        structure = (
            model if is_named else with_columns(model, column_names_in(examples, model.reads))
        )
    else:
        if durations is not None:
            transitions = read_durations(durations, transitions)
        structure = blank_model(examples, model, n_states, states, end, start, transitions, columns)
        if isinstance(model, Emissions):
            given = set(model.arrays())
        if initial is not None:
            structure, named = NamedParameters(structure).with_initial(initial)
            given |= named | {"transitions" for path in named if path.startswith("transitions.")}
    if isinstance(start, LogitSpec) or (isinstance(start, ChainSpec) and not is_given):
        start = None
    # stationary=True constrains this fit alone, and its model holds the start as plain numbers.
    keeps_numbers = stationary and start is None and not _is_stationary(structure)
    keeps_numbers &= isinstance(structure.transition_part, Matrix)
    if stationary and start is not None and not (isinstance(start, str) and start == "stationary"):
        raise HMMError("give either start or stationary=True, and not both.")
    if stationary or start is not None:
        structure = structure.replace(start="stationary" if stationary else start)

    parameters = NamedParameters(structure)
    masks = {} if fixed is None else parameters.read_fixed(fixed)
    priors = {} if prior is None else parameters.read_prior(prior)
    ties, are_ties_even = ([], True) if tied is None else read_tied(parameters, tied)
    if not is_given and (unset := sorted(masks.keys() - given - {"start"})):
        raise HMMError(f"fixed names {unset[0]!r}, which has no value to keep. Give it in initial.")
    if _is_stationary(structure) and "start" in masks:
        raise HMMError(
            "with stationary=True the start follows the transitions: it cannot be fixed."
        )
    if start is not None and not _is_stationary(structure):
        masks |= parameters.read_fixed("start")
        given |= set() if isinstance(start, str) else {"start"}
    space = ParameterSpace(structure, masks, ties)
    space = (
        space.at(structure, _unused_entries(space)) if structure.transition_part.markers else space
    )
    if ties:
        space.require_ties_can_hold()
        space = space.at(structure := space.constrained(structure))

    data = Dataset.read(examples, structure)
    if data.n_steps == data.n_sequences and structure.end is None and not _is_stationary(structure):
        space = space.at(structure, parameters.read_fixed("transitions"))  # Nothing ever moves.
    # Labels and values that were given tell the states apart, so those must keep their places.
    is_anonymous = are_ties_even and not (is_given or given or data.has_labels or _by_state(priors))
    is_anonymous = is_anonymous and (
        transitions is None or structure.transition_part.treats_states_alike()
    )
    is_anonymous &= not logits_tell_states_apart(structure, priors)
    if order_by is not None:
        check_order_by(order_by, structure.emissions, is_anonymous)
    restarts = n_starts(restarts, structure, data, is_given)
    sample = None if is_given and restarts == 1 else data.search_sample()
    floors = Floors(structure.emissions, data, sample)
    if floor is not None:
        floors.take_from_user(floor, parameters)
        space = space.at(structure := floors.raised(structure, space.fixed))
    objective = Objective(space, priors, floors.bounds)
    structure = with_checked_terms(structure, data, objective.rules)
    baum_welch = BaumWelch(data, objective, max_iter, float(tol), callback, floors=floors)

    if sample is None:
        # Only a plain model has textbook updates that a user may be checking.
        is_plain = not (structure.varies or structure.reads)
        baum_welch.climb([climb := Climb(structure, has_momentum=tol > 0 and not is_plain)])
    else:
        if is_sparse(structure.transitions):
            given.add("transitions")
        search = Search(baum_welch, restarts, given, generator(rng), is_given, is_anonymous)
        climb = search.run(sample)
    recover(climb, baum_welch)
    order = order_of(climb.model.emissions, order_by) if is_anonymous else None
    starting = Starting(restarts, given, is_given, is_anonymous)
    found: Fit[Any] = report(climb, baum_welch, starting, order)
    found = with_runaways(found, data, objective.rules)
    if keeps_numbers:
        return replace(found, model=found.model.replace(start=found.model.start))
    return found


def _unused_entries(space: ParameterSpace[HMM]) -> dict[str, Booleans]:
    """A state that emits only a marker has no use for its row of each parameter."""
    model = space.origin
    is_marked = np.isin(np.arange(model.n_states), list(model.transition_part.markers))
    masks = {}
    for path, values in model.emissions.arrays().items():
        masks[path] = np.broadcast_to(is_marked, values.T.shape).T
        if (classes := space.ties.by_parameter.get(path)) is not None:  # Those go with their ties.
            masks[path] = masks[path] & ~np.isin(classes, classes[~is_marked])
    return masks


def _is_stationary(model: HMM) -> bool:
    return isinstance(model.start_part.as_argument(), str)


def _partitions(x: Any, labels: Any, weights: Any) -> Partitions:
    if isinstance(x, HMM | type):
        raise HMMError("the data comes first: hmmx.fit(x, model).")
    if not isinstance(x, Partitions):
        return InMemory([Examples(rereadable(x), rereadable(labels), weights)])
    if labels is not None or weights is not None:
        raise HMMError("partitions carry their own labels and weights, in their Examples.")
    return x


def _refuse_options_from_nothing(model: HMM, n_states: int | None, **options: Any) -> None:
    if n_states not in (None, model.n_states):
        raise HMMError(f"n_states is {n_states}, but the starting model has {model.n_states}.")
    for name, value in options.items():
        if value is not None and value is not False:
            raise HMMError(f"{name} is for a fit from nothing. Set it in the starting model.")


def _by_state(priors: Mapping[str, Any]) -> bool:
    """Whether any prior would change if the states were put in another order."""
    for name, prior in priors.items():
        for values in prior if isinstance(prior, tuple) else [prior]:
            states = list(range(len(values)))
            cycle, swap = states[1:] + states[:1], states[:2][::-1] + states[2:]
            for order in cycle, swap:  # Every order is made of these two.
                is_square = name.startswith("transitions") and values.shape[1] == len(order)
                moved = values[order][:, order] if is_square else values[order]
                if (moved != values).any():
                    return True
    return False
