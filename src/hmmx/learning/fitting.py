"""`fit`: its arguments, and the choice between one climb and a search."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from hmmx.emissions import Emissions
from hmmx.errors import HMMError
from hmmx.inference.problem import generator, whole_number
from hmmx.learning.blank import blank_model
from hmmx.learning.climbing import Climber, Run
from hmmx.learning.data.dataset import Dataset
from hmmx.learning.data.examples import rereadable
from hmmx.learning.data.partitions import Examples, InMemory, Partitions
from hmmx.learning.estimate import Estimate
from hmmx.learning.objective import Objective
from hmmx.learning.options import Parameters
from hmmx.learning.report import report
from hmmx.learning.results import Fit, Progress
from hmmx.learning.search.race import default_restarts, search, search_sample
from hmmx.model import HMM
from hmmx.parameters.reading import is_sparse

_STEPS_FOR_BOUNDS = 4096


@np.errstate(under="ignore")  # Unlikely states underflow harmlessly, whatever np.seterr says.
def fit(
    x: Any,
    model: Any,
    n_states: int | None = None,
    *,
    max_iter: int = 1000,
    tol: float = 1e-6,
    labels: Any = None,
    weights: Any = None,
    fixed: str | Iterable[str] | Mapping[str, Any] | None = None,
    prior: float | Mapping[str, Any] | None = None,
    stationary: bool = False,
    restarts: int | None = None,
    rng: Any = 0,
    states: Iterable[object] | None = None,
    end: bool = False,
    initial: Mapping[str, Any] | None = None,
    callback: Callable[[Progress], object] | None = None,
) -> Fit:
    """Fit a model to one sequence or to `Sequences`, by Baum-Welch.

    Args:
        model: an `HMM` to start from; or, to fit from nothing, a family such as `Poisson`,
            its `.spec(...)`, or a dict of those by column.
        n_states: how many states to fit from nothing, unless `states` or `labels` name them.
        max_iter: the most updates from any one start.
        tol: converge when an update gains less than this. With 0, make all `max_iter` updates.
        labels: the names of known states, shaped like x, with None where unknown.
        weights: how many times each sequence counts, in order or by id.
        fixed: the names of parameters to keep, or a dict of masks that are True for such entries.
        prior: by parameter name, pseudo-counts for probabilities and `PseudoData` for the rest.
            One number is a pseudo-count for all probabilities.
        stationary: whether the start is the stationary distribution of the transitions.
        restarts: how many starts to try. A given model is the first, and by default the only one.
        rng: a seed or a NumPy generator, from which starts are drawn.
        states: from nothing, names for the states.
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
    if is_given:
        _refuse_options_from_nothing(model, n_states, states=states, end=end, initial=initial)
        structure = Estimate(model.start, model.transitions, model.end, model.emissions)
        alphabet = model.alphabet
    else:
        structure, alphabet = blank_model(examples, model, n_states, states, end)
        if initial is not None:
            structure, given = Parameters(structure, alphabet).with_initial(initial)

    parameters = Parameters(structure, alphabet)
    masks = {} if fixed is None else parameters.read_fixed(fixed)
    priors = {} if prior is None else parameters.read_prior(prior)
    if not is_given and (unset := sorted(masks.keys() - given - {"start"})):
        raise HMMError(f"fixed names {unset[0]!r}, which has no value to keep. Give it in initial.")
    if stationary:
        _check_stationary(structure.model(alphabet), masks)

    data = Dataset.read(examples, structure.emissions, alphabet)
    if restarts is None:
        restarts = 1 if is_given else default_restarts(structure.emissions, data)
    restarts = max(whole_number("restarts", restarts), 1)
    sample = None if is_given and restarts == 1 else search_sample(structure.emissions, data)
    bounds = _bounds(structure.emissions, data if sample is None else data.holding(sample))
    objective = Objective(structure, masks, priors, bounds, stationary)
    climber = Climber(data, objective, max_iter, float(tol), callback)

    # Labels and values that were given tell the states apart, so those must keep their places.
    is_anonymous = not (is_given or given or data.n_unlabelled < data.n_steps or _by_state(priors))
    if sample is None:
        climber.climb([run := Run(objective.constrained(structure))])
    else:
        if is_sparse(structure.transitions):
            given.add("transitions")
        run = search(climber, sample, restarts, given, generator(rng), is_given, is_anonymous)
    return report(run, climber, alphabet, is_anonymous)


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


def _check_stationary(model: HMM, masks: Mapping[str, Any]) -> None:
    if "start" in masks:
        raise HMMError(
            "with stationary=True the start follows the transitions: it cannot be fixed."
        )
    if is_sparse(model.transitions):
        raise HMMError("stationary=True needs dense transitions. Give them as a NumPy array.")
    model.stationary()  # It explains itself if there is none, or more than one.


def _bounds(emissions: Emissions, data: Dataset) -> dict[str, Any]:
    if type(emissions).bounds is Emissions.bounds:
        return {}
    return emissions.bounds(data.sample(_STEPS_FOR_BOUNDS).data.values)


def _by_state(priors: Mapping[str, Any]) -> bool:
    """Whether any prior would change if the states were put in another order."""
    for name, prior in priors.items():
        for values in prior if isinstance(prior, tuple) else [prior]:
            states = list(range(len(values)))
            cycle, swap = states[1:] + states[:1], states[:2][::-1] + states[2:]
            for order in cycle, swap:  # Every order is made of these two.
                moved = values[order][:, order] if name == "transitions" else values[order]
                if (moved != values).any():
                    return True
    return False
