"""log P(x) for each sequence."""

import math
from typing import Literal

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.engine.chain import BACKWARD, FORWARD, Chain
from hmmx.engine.driver import Driver
from hmmx.engine.kernels.arithmetic import Scaled
from hmmx.engine.kernels.scoring import score_whole
from hmmx.engine.memory import scratch
from hmmx.engine.pieces import is_small
from hmmx.engine.scores import Scores
from hmmx.engine.simd.columns import room_for


def log_likelihoods(
    chain: Chain,
    scores: Scores,
    offsets: Integers,
    method: Literal["auto", "forward", "backward"] = "auto",
) -> Floats:
    moves, n_steps = chain.moves, offsets.item(-1)
    is_short = len(offsets) == 2 and n_steps and is_small(n_steps, moves)
    if is_short and method != "backward" and chain.is_same_throughout:
        direction = chain.direction(Scaled, 1, FORWARD)
        memory = scratch("columns", 1, 2 * room_for(chain.n_states))
        total = score_whole(memory, n_steps, direction, scores.emitter(0, n_steps, False))
        if not math.isnan(total):
            return np.array([total])

    driver = Driver(chain, scores, offsets)
    way = BACKWARD if method == "backward" else FORWARD
    if driver.speculate(lambda attempt: attempt.score(way), [way]) is not None:
        return driver.log_likelihoods(driver.final_pieces(way))

    # P(x) = Σᵢ αₜ(i) βₜ(i) at any t, so a relay can run from both ends at once, and meet.
    bounds, counts = driver.pieces.bounds, np.diff(driver.pieces.bounds)
    meetings = (bounds[:-1] + bounds[1:]) // 2 if method == "auto" else driver.final_pieces(way)
    indices, meeting = np.arange(bounds[-1]), meetings.repeat(counts)
    driver.relay({FORWARD: indices[indices < meeting], BACKWARD: indices[indices > meeting]})
    driver.map(lambda attempt: attempt.score(way), driver.pieces.jobs(meetings[counts > 0]))
    return driver.log_likelihoods(meetings)
