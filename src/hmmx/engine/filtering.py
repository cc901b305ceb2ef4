"""What the forward sweep knows at each step, from the past alone."""

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.engine.chain import FORWARD, Chain
from hmmx.engine.driver import FASTEST_EXACT, Run
from hmmx.engine.kernels.arithmetic import Wide
from hmmx.engine.kernels.groups import AFTER, EDGE, LAST
from hmmx.engine.kernels.scoring import CLOSING
from hmmx.engine.outliers import sharpened
from hmmx.engine.scores import Scores
from hmmx.engine.tables import tabulate


def step_log_likelihoods(chain: Chain, scores: Scores, offsets: Integers) -> Floats:
    """log P(xₜ | earlier x). A sequence's last step includes its ending."""
    run = Run(chain, scores, offsets)
    log_totals, _ = tabulate(run, FORWARD, n_columns=0)
    if sharper := sharpened(chain, scores, offsets, run.log_likelihoods(), [FORWARD]):
        return step_log_likelihoods(chain, sharper, offsets)
    finals = run.pieces.table[:, AFTER] == EDGE
    log_totals[run.pieces.table[finals, LAST]] = run.scores[finals, CLOSING]
    return log_totals


def beliefs(
    chain: Chain, scores: Scores, offsets: Integers, log: bool = False
) -> tuple[Floats, Floats]:
    """P(state at t | x up to t), and each sequence's log-likelihood as a prefix."""
    chain = chain.unfinished
    run = Run(chain, scores, offsets, (Wide,) if log else FASTEST_EXACT)
    _, rows = tabulate(run, FORWARD, chain.n_states, log)
    totals = run.log_likelihoods()
    if sharper := sharpened(chain, scores, offsets, totals, [FORWARD]):
        return beliefs(chain, sharper, offsets, log)
    return rows, totals


def advance(
    chain: Chain, scores: Scores, length: int, log: bool = False
) -> tuple[Floats, float, Chain]:
    """`beliefs` for one chunk of a stream, and the chain to give with the next chunk."""
    chain, arithmetics = chain.unfinished, (Wide,) if log else FASTEST_EXACT
    # The next chunk's first step is not given yet, but the seam at that step can be had.
    run = Run(chain, scores, np.array([0, length + 1]), arithmetics, is_open=True)
    log_totals, rows = tabulate(run, FORWARD, chain.n_states, log)
    total = log_totals[:length].sum(keepdims=True)
    if sharper := sharpened(chain, scores, np.array([0, length]), total, [FORWARD]):
        return advance(chain, sharper, length, log)
    seam = run.exits[FORWARD, run.pieces.table[-1, AFTER]]
    return rows[:length], total.item(), chain.resumed(seam)
