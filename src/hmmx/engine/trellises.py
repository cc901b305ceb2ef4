"""Tables of α and β, and the sweep that fills any table with a row for each step."""

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.engine.chain import BACKWARD, FORWARD, Chain
from hmmx.engine.driver import Attempt, Driver
from hmmx.engine.kernels.arithmetic import Wide
from hmmx.engine.kernels.scoring import StepRows, add_running_totals, score_pieces
from hmmx.engine.scores import Scores


def log_forward(chain: Chain, scores: Scores, offsets: Integers) -> tuple[Floats, Floats]:
    """log αₜ(i) = log P(x up to t, state i at t), and each sequence's log-likelihood."""
    return log_trellis(chain, scores, offsets, FORWARD)


def log_backward(chain: Chain, scores: Scores, offsets: Integers) -> tuple[Floats, Floats]:
    """log βₜ(i) = log P(x after t | state i at t), and each sequence's log-likelihood."""
    return log_trellis(chain, scores, offsets, BACKWARD)


def log_trellis(chain: Chain, scores: Scores, offsets: Integers, way: int) -> tuple[Floats, Floats]:
    driver = Driver(chain, scores, offsets, (Wide,))
    log_totals, rows = tabulate(driver, way, chain.n_states, True, of_predicted=way == BACKWARD)
    add_running_totals(rows, log_totals, np.array(offsets, np.int64), way == BACKWARD)
    return rows, driver.log_likelihoods(driver.final_pieces(way))


def tabulate(
    driver: Driver, way: int, n_columns: int, in_logs: bool = False, of_predicted: bool = False
) -> tuple[Floats, Floats]:
    """Each step's log total, and unless `n_columns` is 0, its scaled `joint` or `predicted`."""
    log_totals, rows = np.empty(driver.pieces.n_steps), np.empty((driver.pieces.n_steps, n_columns))

    def task(attempt: Attempt) -> bool | None:
        table = StepRows(log_totals[attempt.window], rows[attempt.window], of_predicted, in_logs)
        direction = attempt.direction(way)
        return (
            score_pieces(attempt.work(), direction, attempt.emitter, table, driver.piece_logs)
            or None
        )

    driver.complete(task, [way])
    return log_totals, rows
