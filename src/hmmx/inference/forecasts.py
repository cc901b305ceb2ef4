"""The states and observations that follow the data."""

from functools import partial
from typing import Any

import numpy as np

from hmmx import engine, limits
from hmmx.arrays import Floats, Integers
from hmmx.emissions import Categorical
from hmmx.engine.moves import log_of
from hmmx.errors import HMMError
from hmmx.inference.ahead import Ahead
from hmmx.inference.posteriors import filtered
from hmmx.inference.problem import Model, Problem, blocks, whole_number
from hmmx.inference.results import Batch, Forecast


def forecast(model: Model, x: Any, steps: int | None, labels: Any, covariates: Any) -> Any:
    if model.transition_part.end is not None:
        raise HMMError(
            "a model with end probabilities may stop at any step, so it has no forecast. "
            "Use a model without end."
        )
    problem, emissions = Problem(model, x, labels), model.emissions
    ahead = Ahead.read(model, covariates, x) if model.reads else None
    steps = _n_steps(steps, ahead)
    symbols = emissions.symbols if isinstance(emissions, Categorical) else None
    width = max(len(problem.states), len(symbols or ()))
    limits.check_size("the forecast", len(problem.data), steps, width, remedy="Use fewer steps.")

    states = future_states(problem, steps, model.chain if ahead is None else ahead.chain(model))
    fields: dict[str, Floats | None] = {"state_probabilities": states}
    fields |= dict.fromkeys(["symbol_probabilities", "mean", "variance"])
    if isinstance(emissions, Categorical):
        fields["symbol_probabilities"] = states @ emissions.probabilities
    elif (moments := emissions.moments()) is not None:
        fields["mean"], fields["variance"] = _mixed_moments(states, *moments)
    batch = Batch(partial(Forecast, states=problem.states.names, symbols=symbols), **fields)
    return batch if problem.is_many else batch[0]


def _n_steps(steps: int | None, ahead: Ahead | None) -> int:
    if ahead is None or not len(ahead.lengths):
        return 1 if steps is None else whole_number("steps", steps)
    if np.ptp(ahead.lengths):
        raise HMMError("a forecast needs covariates for as many steps of each sequence.")
    return ahead.checked_length("steps", steps)


def future_states(problem: Problem, steps: int, ahead: engine.Chain) -> Floats:
    """N × steps × K: the distributions of the states that follow each sequence.

    `ahead` covers N sequences of so many steps, as in `onward`. A forecast is then a filter over
    steps at which nothing is observed.
    """
    count, n_states = len(problem.data), ahead.n_states
    nothing = engine.TabulatedScores(np.zeros((1, n_states)), np.zeros(count * steps, np.uint8))
    offsets = steps * np.arange(count + 1)
    states, _ = engine.beliefs(onward(problem, ahead, offsets), nothing, offsets)
    return states.reshape(count, steps, n_states)


def onward(problem: Problem, ahead: engine.Chain, offsets: Integers) -> engine.Chain:
    """The chain for the steps to come, with each sequence started from where its data left off.

    The moves into first steps are read, as they lead on from the data. A sequence that has no data
    yet keeps the start of `ahead`.
    """
    has_data, log_beliefs = problem.data.lengths > 0, log_of(_last_beliefs(problem))
    goes_on = has_data & (np.diff(offsets) > 0)
    log_start = np.broadcast_to(ahead.log_start, (len(has_data), ahead.n_states)).copy()
    following, _ = ahead.following(log_beliefs[goes_on[has_data]], offsets[:-1][goes_on])
    log_start[goes_on] = following.log_start
    return engine.Chain.from_logs(log_start, ahead.moves, ahead.log_end)


def _last_beliefs(problem: Problem) -> Floats:
    """The belief at the last step of each sequence that has one."""
    chain = problem.chain
    if len(problem.data) != 1 or not chain.moves.is_constant:
        return filtered(problem)[problem.last_steps()]
    beliefs = np.empty((0, chain.n_states))
    for steps in blocks(problem.n_steps, chain.n_states):  # One long sequence needs no T×K table.
        scores = problem.model.scores(problem.encoded.rows(steps, [0, steps.stop - steps.start]))
        beliefs, log_likelihood, chain = engine.advance(chain, scores, steps.stop - steps.start)
        problem.require_possible(np.array([log_likelihood]))
    return beliefs[-1:]


def _mixed_moments(weights: Floats, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """The law of total variance, centred so that a large offset costs no digits."""
    weights = weights.reshape(*weights.shape, *[1] * (means.ndim - 1))
    with np.errstate(invalid="ignore"):  # An impossible state's infinite variance adds nothing.
        mean = (weights * means).sum(axis=2, where=weights > 0)
        spreads = variances + (means - mean[:, :, None]) ** 2
        return mean, (weights * spreads).sum(axis=2, where=weights > 0)
