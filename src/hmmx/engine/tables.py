"""Results of a single sweep that have a row for each step: α, β, beliefs, and steps' scores."""

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.engine.chain import BACKWARD, FORWARD, Chain
from hmmx.engine.driver import FASTEST_EXACT, Attempt, Run
from hmmx.engine.kernels.arithmetic import Wide
from hmmx.engine.kernels.groups import AFTER, EDGE, LAST
from hmmx.engine.kernels.scoring import CLOSING, Table, add_running_totals, score_pieces
from hmmx.engine.scores import Scores


def log_forward(chain: Chain, scores: Scores, offsets: Integers) -> tuple[Floats, Floats]:
    """log αₜ(i) = log P(x up to t, state i at t), and each sequence's log-likelihood."""
    return _log_trellis(chain, scores, offsets, FORWARD)


def log_backward(chain: Chain, scores: Scores, offsets: Integers) -> tuple[Floats, Floats]:
    """log βₜ(i) = log P(x after t | state i at t), and each sequence's log-likelihood."""
    return _log_trellis(chain, scores, offsets, BACKWARD)


def step_log_likelihoods(chain: Chain, scores: Scores, offsets: Integers) -> Floats:
    """log P(xₜ | earlier x). A sequence's last step includes its ending."""
    run = Run(chain, scores, offsets)
    log_totals, _ = _tabulate(run, FORWARD, n_columns=0)
    finals = run.pieces.table[:, AFTER] == EDGE
    log_totals[run.pieces.table[finals, LAST]] = run.scores[finals, CLOSING]
    return log_totals


def beliefs(
    chain: Chain, scores: Scores, offsets: Integers, log: bool = False
) -> tuple[Floats, Floats]:
    """P(state at t | x up to t), and each sequence's log-likelihood as a prefix."""
    run = Run(chain.unfinished, scores, offsets, (Wide,) if log else FASTEST_EXACT)
    return _tabulate(run, FORWARD, chain.n_states, log)[1], run.log_likelihoods()


def advance(
    chain: Chain, scores: Scores, length: int, log: bool = False
) -> tuple[Floats, float, Chain]:
    """`beliefs` for one chunk of a stream, and the chain to give with the next chunk."""
    # The next chunk's first step is not given yet, but the seam at that step can be had.
    run = Run(
        chain.unfinished,
        scores,
        np.array([0, length + 1]),
        (Wide,) if log else FASTEST_EXACT,
        is_open=True,
    )
    log_totals, rows = _tabulate(run, FORWARD, chain.n_states, log)
    next_chain = chain.unfinished.resumed(run.exits[FORWARD, run.pieces.table[-1, AFTER]])
    return rows[:length], float(log_totals[:length].sum()), next_chain


def _log_trellis(
    chain: Chain, scores: Scores, offsets: Integers, way: int
) -> tuple[Floats, Floats]:
    run = Run(chain, scores, offsets, (Wide,))
    log_totals, rows = _tabulate(run, way, chain.n_states, in_logs=True)
    add_running_totals(rows, log_totals, np.array(offsets, np.int64), way == BACKWARD)
    return rows, run.log_likelihoods(run.final_pieces(way))


def _tabulate(run: Run, way: int, n_columns: int, in_logs: bool = False) -> tuple[Floats, Floats]:
    log_totals, rows = np.empty(run.pieces.n_steps), np.empty((run.pieces.n_steps, n_columns))

    def task(attempt: Attempt) -> bool | None:
        table = Table(log_totals[attempt.window], rows[attempt.window], way == BACKWARD, in_logs)
        direction = attempt.direction(way)
        return score_pieces(attempt.work(), direction, attempt.source, table, run.scores) or None

    run.complete(task, [way])
    return log_totals, rows
