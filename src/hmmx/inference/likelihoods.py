"""How probable the data is: as a whole, step by step, and in the tables of α and β."""

import sys
from functools import partial
from typing import Any

import numpy as np

from hmmx import engine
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
    if labels is not None or model.varies or isinstance(x, Sequences):
        problem = Problem(model, x, labels)
        totals = engine.log_likelihoods(problem.chain, problem.scores, problem.offsets, method)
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
    return problem.answer(
        engine.step_log_likelihoods(problem.chain, problem.scores, problem.offsets)
    )


def trellis(model: Model, x: Any, letter: str, labels: Any) -> Any:
    problem = Problem(model, x, labels)
    problem.check_table(f"the table of {letter}")
    recursion = engine.log_forward if letter == "α" else engine.log_backward
    logs, totals = recursion(problem.chain, problem.scores, problem.offsets)
    build = partial(Trellis, states=problem.states.names, letter=letter)
    if problem.is_many:
        return Trellises(build, log=problem.answer(logs), log_likelihood=totals)
    return build(logs, totals.item())
