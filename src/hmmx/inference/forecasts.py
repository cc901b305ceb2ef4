"""The states and observations that follow the data."""

from functools import partial
from typing import Any

import numpy as np

from hmmx import engine, limits
from hmmx.arrays import Floats
from hmmx.emissions import Categorical
from hmmx.errors import HMMError
from hmmx.inference.posteriors import filtered
from hmmx.inference.problem import Model, Problem, blocks, whole_number
from hmmx.inference.results import Batch, Forecast


def forecast(model: Model, x: Any, steps: int, labels: Any) -> Any:
    if model.chain.end is not None:
        raise HMMError(
            "a model with end probabilities may stop at any step, so it has no forecast. "
            "Use a model without end."
        )
    problem, steps, emissions = (
        Problem(model, x, labels),
        whole_number("steps", steps),
        model.emissions,
    )
    symbols = emissions.symbols if isinstance(emissions, Categorical) else None
    width = max(len(problem.states), len(symbols or ()))
    limits.check_size("the forecast", len(problem.data), steps, width, remedy="Use fewer steps.")

    states = _propagate(problem.chain, _next_states(problem), steps)
    fields: dict[str, Floats | None] = {"state_probabilities": states}
    fields |= dict.fromkeys(["symbol_probabilities", "mean", "variance"])
    if isinstance(emissions, Categorical):
        fields["symbol_probabilities"] = states @ emissions.probabilities
    elif (moments := emissions.moments()) is not None:
        fields["mean"], fields["variance"] = _mixed_moments(states, *moments)
    batch = Batch(partial(Forecast, states=problem.states.names, symbols=symbols), **fields)
    return batch if problem.is_many else batch[0]


def _next_states(problem: Problem) -> Floats:
    """N×K: the distribution of the state that follows each sequence."""
    chain = problem.chain
    transitions: Any = chain.transitions
    result = np.tile(chain.start, (len(problem.data), 1))
    if len(problem.data) != 1:
        last_beliefs = filtered(problem)[problem.last_steps()]
        result[problem.data.lengths > 0] = last_beliefs @ transitions
        return result
    for steps in blocks(problem.n_steps, chain.n_states):  # One long sequence needs no T×K table.
        scores = problem.model.scores(problem.encoded.rows(steps, [0, steps.stop - steps.start]))
        beliefs, log_likelihood, chain = engine.advance(chain, scores, steps.stop - steps.start)
        problem.require_possible(np.array([log_likelihood]))
        result[0] = beliefs[-1] @ transitions
    return result


def _propagate(chain: engine.Chain, firsts: Floats, steps: int) -> Floats:
    """N×steps×K, from N first rows.

    A forecast is a filter over missing steps. From an even start, scores at the first step that
    are proportional to a distribution make that distribution the first belief.
    """
    count, size = firsts.shape
    with np.errstate(divide="ignore"):
        table = np.vstack([np.log(firsts), np.zeros(size)])
    codes = np.full((count, steps), count)
    codes[:, :1] = np.arange(count)[:, None]
    even = engine.Chain(np.full(size, 1 / size), chain.moves)
    scores = engine.TabulatedScores(table, codes.ravel())
    return engine.beliefs(even, scores, steps * np.arange(count + 1))[0].reshape(count, steps, size)


def _mixed_moments(weights: Floats, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """The law of total variance, centred so that a large offset costs no digits."""
    weights = weights.reshape(*weights.shape, *[1] * (means.ndim - 1))
    with np.errstate(invalid="ignore"):  # An impossible state's infinite variance adds nothing.
        mean = (weights * means).sum(axis=2, where=weights > 0)
        spreads = variances + (means - mean[:, :, None]) ** 2
        return mean, (weights * spreads).sum(axis=2, where=weights > 0)
