"""Pseudo-residuals: how far out each observation lies, on the scale of a standard normal."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from hmmx import engine
from hmmx.arrays import Floats
from hmmx.data.columns import names_of_columns
from hmmx.emissions import Columns, Emissions
from hmmx.emissions.marked import given_a_measurement
from hmmx.emissions.regression.nesting import formula_reads, in_causal_order
from hmmx.emissions.variables import variables_of
from hmmx.engine.moves import log_of, normalised
from hmmx.errors import HMMError, suggestion
from hmmx.inference.problem import Problem, blocks
from hmmx.model import HMM

_CONDITIONS = ("past", "others")


def pseudo_residuals(model: HMM, x: Any, given: Literal["past", "others"] = "past") -> Any:
    """Φ⁻¹ of each observation's place in its distribution, given the past or all other steps.

    Under the right model they are standard normal and, given the past, independent. A count takes
    the middle of its own probability. The result is T or T×D, and NaN where x is missing.
    """
    from scipy.special import ndtri

    if given not in _CONDITIONS:
        raise HMMError(f"given={given!r} is unknown. {suggestion(given, _CONDITIONS)}")
    problem = Problem(model, x)
    problem.make_exact()
    problem.check_table("the weights of the states")
    emissions = problem.expansion.emissions
    if given == "others" and _feeds_back(model, x):
        raise HMMError(
            "in an autoregression, or wherever a formula reads the observations, each one bears "
            'on the steps after it. So there are residuals only given the past: use given="past".'
        )
    weights = problem.expansion.by_density(_state_weights(problem, given == "others"))
    weights = given_a_measurement(weights, model.transition_part.markers)
    residuals = np.empty((problem.n_steps, emissions.n_features))
    for steps in blocks(problem.n_steps, emissions.n_states * emissions.n_features):
        tails = emissions.tails(rows := problem.data.values[steps])
        below, above = np.einsum("tk,stkd->std", weights[steps], tails)
        for features, shares in _given_the_row(model.emissions, emissions, rows, weights[steps]):
            own = np.einsum("tk,stkd->std", shares, tails[..., features])
            below[:, features], above[:, features] = own
        # The smaller tail keeps its digits. Past the smallest float, a residual stays at 37.5.
        sizes = -ndtri(np.clip(np.minimum(below, above), np.finfo(float).tiny, 0.5))
        residuals[steps] = np.where(below < above, -sizes, sizes)
    return problem.answer(residuals[:, 0] if emissions.n_features == 1 else residuals)


def _given_the_row(
    emissions: Emissions, expanded: Emissions, rows: NDArray[Any], weights: Floats
) -> Iterator[tuple[slice, Floats]]:
    """For each column whose formula reads others in its row: its features, and its own weights.

    Those other columns say something of the state, as do any that they read in turn. `expanded`
    is the same emissions, over the states that the weights are for.
    """
    if not (isinstance(emissions, Columns) and isinstance(expanded, Columns)):
        return
    parts, causes = emissions.columns, dict[str, set[str]]()
    for name in in_causal_order(parts):
        read = {other for other, lag in formula_reads(parts[name]) if not lag and other in parts}
        causes[name] = read.union(*(causes[other] for other in read))
    stop = 0
    for name, part in parts.items():
        stop += part.n_features
        if causes[name]:
            logs = sum(expanded.parts[n].log_density(rows[n]) for n in sorted(causes[name]))
            yield slice(stop - part.n_features, stop), np.exp(normalised(log_of(weights) + logs)[0])


def _feeds_back(model: HMM, x: Any) -> bool:
    """Whether later steps read an observation itself, and not only the state behind it."""
    if model.emissions.n_earlier_states or not model.reads:
        return bool(model.emissions.n_earlier_states)
    variables = variables_of(model.emissions, model.columns, names_of_columns(x))
    return any(name in model.reads for each in variables for name in each.columns)


def _state_weights(problem: Problem, sees_future: bool) -> Floats:
    """T×K: P(state at t), without the observation at t."""
    chain, scores, offsets = problem.chain, problem.scores, problem.offsets
    weights, log_likelihoods = engine.predictions(chain, scores, offsets, log=sees_future)
    problem.require_possible(log_likelihoods, finished=False)
    if sees_future:
        futures, log_likelihoods = engine.log_backward(chain, scores, offsets)
        problem.require_possible(log_likelihoods)
        weights = np.exp(normalised(weights + futures)[0])
    return weights
