"""Going on from the end of the data, for a forecast or a simulation."""

from operator import itemgetter

import numpy as np

from hmmx import engine
from hmmx.arrays import Floats, Integers
from hmmx.engine.moves import log_of
from hmmx.inference.problem import Problem, blocks


def onward(
    problem: Problem, ahead: engine.Chain, offsets: Integers, owners: Integers
) -> engine.Chain:
    """The engine's chain for the steps to come, each sequence started where its data left off.

    The moves into first steps are read, as they lead on from the data. A sequence that has no data
    yet keeps the start of `ahead`. `owners` says which sequence of the data each one follows.
    """
    ahead = problem.expansion.chain_over(ahead)
    is_begun, log_beliefs = problem.data.lengths > 0, log_of(_last_beliefs(problem))
    has_data, rows = is_begun[owners], (is_begun.cumsum() - 1)[owners]
    goes_on = has_data & (np.diff(offsets) > 0)
    log_start = np.broadcast_to(ahead.log_start, (len(has_data), ahead.n_states)).copy()
    following, _ = ahead.following(log_beliefs[rows[goes_on]], offsets[:-1][goes_on])
    log_start[goes_on] = following.log_start
    return engine.Chain.from_logs(log_start, ahead.moves, ahead.log_end)


def future_states(problem: Problem, steps: int, ahead: engine.Chain) -> tuple[Floats, Floats]:
    """The distributions of the states that follow each sequence.

    They are N × steps × K; and, for the first step alone, N × the engine's states. `ahead` covers
    N sequences of so many steps. A forecast is a filter over steps at which nothing is observed.
    """
    count = len(problem.data)
    offsets, codes = steps * np.arange(count + 1), np.zeros(count * steps, np.uint8)

    def predict(*_: object) -> tuple[Floats, Floats]:
        chain = onward(problem, ahead, offsets, np.arange(count))
        nothing = engine.TabulatedScores(np.zeros((1, chain.n_states)), codes)
        project = to_states.sums if (to_states := problem.expansion.to_states) else None
        states = engine.beliefs(chain, nothing, offsets, project=project)[0]
        return states.reshape(count, steps, ahead.n_states), chain.start

    problem.look_ahead(steps)
    problem.make_exact()
    return problem.solved(predict, itemgetter(0))


def _last_beliefs(problem: Problem) -> Floats:
    """The belief at the last step of each sequence that has one."""
    chain = problem.chain
    if len(problem.data) != 1 or not chain.moves.is_constant:
        problem.check_table("the filtered probabilities")
        beliefs, totals = engine.beliefs(chain, problem.scores, problem.offsets)
        problem.require_possible(totals, finished=False)
        return beliefs[problem.last_steps()]
    beliefs = np.empty((0, chain.n_states))
    for steps in blocks(problem.n_steps, chain.n_states):  # One long sequence needs no T×K table.
        scores = problem.expansion.scores(
            problem.encoded.rows(steps, [0, steps.stop - steps.start])
        )
        beliefs, log_likelihoods, chain = engine.advance(chain, scores, steps.stop - steps.start)
        problem.require_possible(log_likelihoods.sum(keepdims=True))
    return beliefs[-1:]
