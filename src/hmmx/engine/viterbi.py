"""The most probable path of each sequence."""

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.engine.chain import BACKWARD, FORWARD, Chain
from hmmx.engine.driver import Attempt, Driver
from hmmx.engine.kernels.arithmetic import Best
from hmmx.engine.kernels.groups import FIRST, LAST
from hmmx.engine.kernels.viterbi import decode_pieces, join_paths
from hmmx.engine.outliers import sharpened
from hmmx.engine.pieces import Job
from hmmx.engine.scores import Scores


def viterbi(chain: Chain, scores: Scores, offsets: Integers) -> tuple[Integers, Floats]:
    """The state at each step, and each sequence's log P(x, path)."""
    driver = Driver(chain, scores, offsets, (Best,))
    n_states, table = chain.n_states, driver.pieces.table
    path, starts = np.empty(driver.pieces.n_steps, np.int32), np.empty(len(table), np.int64)

    def task(attempt: Attempt) -> tuple[Job, Integers | None]:
        job = attempt.job
        leaders = table[job.order[:: job.width]]
        n_steps = len(leaders) + int((leaders[:, LAST] - leaders[:, FIRST]).sum())
        origins = np.empty(n_steps * n_states * job.width, np.min_scalar_type(n_states - 1))
        forward, own_path = attempt.direction(FORWARD), path[attempt.window]
        decode_pieces(
            attempt.work(), forward, attempt.emitter, origins, starts, own_path, driver.piece_logs
        )
        return job, origins if driver.pieces.is_cut else None

    results = driver.complete(task, [FORWARD], keeps_results=True)
    log_joints = driver.log_likelihoods()
    if sharper := sharpened(chain, scores, offsets, log_joints, [FORWARD, BACKWARD]):
        return viterbi(chain, sharper, offsets)
    for job, origins in reversed(results):
        if origins is not None:
            own = slice(job.order.min(), job.order.max() + 1)
            join_paths(table[own], origins, starts[own], n_states, job.width, path)
    return path, log_joints
