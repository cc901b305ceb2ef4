"""How probable the data is: as a whole, step by step, and in the tables of α and β."""

import sys
from functools import partial
from typing import Any

import numpy as np

from hmmx import engine
from hmmx.arrays import Floats, Integers
from hmmx.data.sequences import Sequences
from hmmx.errors import HMMError, suggestion
from hmmx.formatting import format_probability
from hmmx.inference.problem import Model, Problem
from hmmx.inference.results import Trellis, Trellises

_METHODS = ("auto", "forward", "backward")
_LOWEST, _HIGHEST = np.log([sys.float_info.min, sys.float_info.max])


def log_likelihood(model: Model, x: Any, method: Any, labels: Any) -> Any:
    if method not in _METHODS:
        raise HMMError(f"there is no method {method!r}. {suggestion(method, _METHODS)}")
    if labels is not None or model.varies or model.is_expanded or isinstance(x, Sequences):
        problem = Problem(model, x, labels)
        totals = problem.solved(partial(engine.log_likelihoods, method=method))
        return totals if problem.is_many else totals.item()
    # Short calls are common enough that this one does without a Problem.
    emissions = model.emissions
    values = emissions.encode(model.observations_in(x))
    offsets = np.array((0, len(values)), np.int64)
    return engine.log_likelihoods(model.chain, emissions.scores(values), offsets, method).item()


def likelihood(model: Model, x: Any, method: Any, labels: Any) -> Any:
    logs = np.atleast_1d(log_likelihood(model, x, method, labels))
    if (unfit := np.isfinite(logs) & ((logs < _LOWEST) | (logs > _HIGHEST))).any():
        n = int(unfit.argmax())
        within = f" of sequence {x.name(n)!r}" if isinstance(x, Sequences) else ""
        raise HMMError(
            f"the likelihood{within} is {format_probability(logs[n])}, which a float cannot hold. "
            f"Use log_likelihood, which gives {logs[n]:.12g}."
        )
    return np.exp(logs) if isinstance(x, Sequences) else np.exp(logs).item()


def step_log_likelihoods(model: Model, x: Any, labels: Any) -> Any:
    problem = Problem(model, x, labels)
    return problem.answer(problem.solved(engine.step_log_likelihoods))


def trellis(model: Model, x: Any, letter: str, labels: Any) -> Any:
    problem = Problem(model, x, labels)
    problem.check_table(f"the table of {letter}", is_projected=letter == "α")
    recursion = _log_forward if letter == "α" else _log_backward
    logs, totals = problem.solved(partial(recursion, problem), lambda found: np.append(*found))
    build = partial(Trellis, states=problem.states.names, letter=letter)
    if problem.is_many:
        return Trellises(build, log=problem.answer(logs), log_likelihood=totals)
    return build(logs, totals.item())


def _log_forward(
    problem: Problem, chain: engine.Chain, scores: engine.Scores, offsets: Integers
) -> tuple[Floats, Floats]:
    projection = problem.expansion.to_results
    return engine.log_forward(chain, scores, offsets, projection.log_sums if projection else None)


def _log_backward(
    problem: Problem, chain: engine.Chain, scores: engine.Scores, offsets: Integers
) -> tuple[Floats, Floats]:
    """Where a state stands for several, its β is their mean, weighted by α. So αβ is as ever."""
    problem.check_table("the table of β")
    logs, totals = engine.log_backward(chain, scores, offsets)
    if (projection := problem.expansion.to_results) is None:
        return logs, totals
    weights, _ = engine.log_forward(chain, scores, offsets)
    # If the past rules a state out, it is taken as its first member: a stay that has just begun.
    sums = projection.log_sums(weights)
    is_possible = sums > -np.inf
    means = projection.log_sums(weights + logs) - np.where(is_possible, sums, 0)
    return np.where(is_possible, means, logs[:, projection.first_members]), totals
