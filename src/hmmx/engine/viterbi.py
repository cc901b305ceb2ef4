"""The most probable path of each sequence."""

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.engine.chain import BACKWARD, FORWARD, Chain
from hmmx.engine.driver import Attempt, Driver, Task
from hmmx.engine.kernels.arithmetic import Best
from hmmx.engine.kernels.groups import AFTER, EDGE, LAST
from hmmx.engine.kernels.viterbi import UNDECIDED, decode_pieces
from hmmx.engine.outliers import sharpened
from hmmx.engine.scores import Scores


def viterbi(chain: Chain, scores: Scores, offsets: Integers) -> tuple[Integers, Floats]:
    """The state at each step, and each sequence's log P(x, path)."""
    driver = Driver(chain, scores, offsets, (Best,), keeps_steps=True)
    pieces = driver.pieces
    path, ends = np.empty(pieces.n_steps, np.int32), np.empty(len(pieces.table), np.int32)
    if pieces.is_cut:
        path[pieces.table[:, LAST]] = UNDECIDED

    def task(attempt: Attempt) -> bool:
        work, forward = (
            attempt.work(chain.n_states * attempt.job.n_steps),
            attempt.direction(FORWARD),
        )
        origins, own_path = attempt.moves.origins(), path[attempt.window]
        decode_pieces(work, forward, attempt.emitter, origins, own_path, ends, driver.piece_logs)
        return True

    driver.complete(task, [FORWARD])
    log_joints = driver.log_likelihoods()
    if sharper := sharpened(chain, scores, offsets, log_joints, [FORWARD, BACKWARD]):
        return viterbi(chain, sharper, offsets)
    if pieces.is_cut:
        _join_paths(driver, task, path, ends)
    return path, log_joints


def _join_paths(driver: Driver, task: Task[bool], path: Integers, ends: Integers) -> None:
    """Decodes again each piece that does not end where the next begins, from the last one back."""
    lasts, is_inner = driver.pieces.table[:, LAST], driver.pieces.table[:, AFTER] != EDGE
    for piece in np.flatnonzero(is_inner & (ends != path[lasts]))[::-1].tolist():
        while is_inner[piece] and ends[piece] != path[lasts[piece]]:
            driver.map(task, [driver.pieces.job_of(piece)])
            piece -= 1
