"""log P(x) for each sequence."""

import math
from typing import Literal

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.engine.chain import BACKWARD, FORWARD, Chain
from hmmx.engine.driver import Run
from hmmx.engine.kernels.columns import room_for
from hmmx.engine.kernels.scoring import score_whole
from hmmx.engine.memory import scratch
from hmmx.engine.pieces import is_small
from hmmx.engine.scores import Scores


def log_likelihoods(
    chain: Chain,
    scores: Scores,
    offsets: Integers,
    method: Literal["auto", "forward", "backward"] = "auto",
) -> Floats:
    moves, n_steps = chain.moves, offsets.item(-1)
    if len(offsets) == 2 and n_steps and method != "backward" and is_small(n_steps, moves):
        memory = scratch("columns", 1, 2 * room_for(chain.n_states))
        total = score_whole(memory, n_steps, chain.forward_alone, scores.source(0, n_steps, False))
        if not math.isnan(total):
            return np.array([total])

    run = Run(chain, scores, offsets)
    way = BACKWARD if method == "backward" else FORWARD
    if run.speculate(lambda attempt: attempt.score(way), [way]) is not None:
        return run.log_likelihoods(run.final_pieces(way))

    # P(x) = Σᵢ αₜ(i) βₜ(i) at any t, so a relay can run from both ends at once, and meet.
    bounds, counts = run.pieces.bounds, np.diff(run.pieces.bounds)
    meetings = (bounds[:-1] + bounds[1:]) // 2 if method == "auto" else run.final_pieces(way)
    indices, meeting = np.arange(bounds[-1]), meetings.repeat(counts)
    run.relay({FORWARD: indices[indices < meeting], BACKWARD: indices[indices > meeting]})
    run.map(lambda attempt: attempt.score(way), run.pieces.jobs(meetings[counts > 0]))
    return run.log_likelihoods(meetings)
