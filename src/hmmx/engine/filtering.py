"""What the forward sweep knows at each step, from the past alone."""

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.engine.chain import FORWARD, Chain
from hmmx.engine.driver import FASTEST_EXACT, Driver
from hmmx.engine.kernels.arithmetic import Wide
from hmmx.engine.kernels.groups import AFTER, EDGE, LAST, UNKNOWN
from hmmx.engine.kernels.scoring import CLOSING
from hmmx.engine.moves import normalised
from hmmx.engine.outliers import sharpened
from hmmx.engine.scores import Scores
from hmmx.engine.trellises import Projection, tabulate

_LEAST_SUM = 1e-200


def step_log_likelihoods(chain: Chain, scores: Scores, offsets: Integers) -> Floats:
    """log P(xₜ | earlier x). A sequence's last step includes its ending."""
    driver = Driver(chain, scores, offsets)
    log_totals, _ = tabulate(driver, FORWARD, n_columns=0)
    if sharper := sharpened(chain, scores, offsets, driver.log_likelihoods(), [FORWARD]):
        return step_log_likelihoods(chain, sharper, offsets)
    finals = driver.pieces.table[:, AFTER] == EDGE
    log_totals[driver.pieces.table[finals, LAST]] = driver.piece_logs[finals, CLOSING]
    return log_totals


def beliefs(
    chain: Chain,
    scores: Scores,
    offsets: Integers,
    log: bool = False,
    project: Projection | None = None,
) -> tuple[Floats, Floats]:
    """P(state at t | x up to t), and each sequence's log-likelihood as a prefix."""
    chain = chain.unfinished
    driver = Driver(chain, scores, offsets, (Wide,) if log else FASTEST_EXACT, project is not None)
    _, rows = tabulate(driver, FORWARD, chain.n_states, log, project=project)
    totals = driver.log_likelihoods()
    if sharper := sharpened(chain, scores, offsets, totals, [FORWARD]):
        return beliefs(chain, sharper, offsets, log, project)
    return rows, totals


def predictions(
    chain: Chain, scores: Scores, offsets: Integers, log: bool = False
) -> tuple[Floats, Floats]:
    """P(state at t | x before t), and each sequence's log-likelihood as a prefix."""
    chain = chain.unfinished
    driver = Driver(chain, scores, offsets, (Wide,) if log else FASTEST_EXACT)
    _, rows = tabulate(driver, FORWARD, chain.n_states, log, of_predicted=True)
    totals = driver.log_likelihoods()
    if sharper := sharpened(chain, scores, offsets, totals, [FORWARD]):
        return predictions(chain, sharper, offsets, log)
    if log:
        return normalised(rows)[0], totals
    sums = rows @ np.ones(chain.n_states)
    if sums.min(initial=1.0) < _LEAST_SUM:  # Weights that do not sum to 1 can leave a row tiny.
        return np.exp(predictions(chain, scores, offsets, log=True)[0]), totals
    rows /= sums[:, np.newaxis]
    return rows, totals


def advance(
    chain: Chain, scores: Scores, length: int, log: bool = False
) -> tuple[Floats, Floats, Chain]:
    """`beliefs` and each step's log-likelihood for one chunk of a stream, and the next one's chain.

    If the transitions vary, the chain is returned as it is. `Chain.following` then gives the next.
    """
    chain, arithmetics = chain.unfinished, (Wide,) if log else FASTEST_EXACT
    # The next chunk's first step is not given yet, but one matrix gives the seam at that step.
    is_open = chain.moves.is_constant
    driver = Driver(chain, scores, np.array([0, length + is_open]), arithmetics, is_open=is_open)
    log_totals, rows = tabulate(driver, FORWARD, chain.n_states, log)
    log_totals, rows = log_totals[:length], rows[:length]
    total = log_totals if length == 1 else log_totals.sum(keepdims=True)
    if sharper := sharpened(chain, scores, np.array([0, length]), total, [FORWARD]):
        return advance(chain, sharper, length, log)
    return rows, log_totals, chain.resumed(driver.exits[FORWARD, UNKNOWN]) if is_open else chain
