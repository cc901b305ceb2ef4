"""Tables of α and β, and the sweep that fills any table with a row for each step."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.engine.chain import BACKWARD, FORWARD, Chain
from hmmx.engine.driver import Attempt, Driver
from hmmx.engine.kernels.arithmetic import Wide
from hmmx.engine.kernels.groups import AFTER, EDGE
from hmmx.engine.kernels.scoring import StepRows, add_running_totals, score_pieces
from hmmx.engine.memory import scratch
from hmmx.engine.scores import Scores

Projection: TypeAlias = Callable[[Floats], Floats]
"""Turns some rows of a table into narrower ones, so that the wide table is never held whole."""


def log_forward(
    chain: Chain, scores: Scores, offsets: Integers, project: Projection | None = None
) -> tuple[Floats, Floats]:
    """log αₜ(i) = log P(x up to t, state i at t), and each sequence's log-likelihood."""
    return log_trellis(chain, scores, offsets, FORWARD, project)


def log_backward(chain: Chain, scores: Scores, offsets: Integers) -> tuple[Floats, Floats]:
    """log βₜ(i) = log P(x after t | state i at t), and each sequence's log-likelihood."""
    return log_trellis(chain, scores, offsets, BACKWARD)


def log_trellis(
    chain: Chain, scores: Scores, offsets: Integers, way: int, project: Projection | None = None
) -> tuple[Floats, Floats]:
    driver = Driver(chain, scores, offsets, (Wide,), keeps_steps=project is not None)
    log_totals, rows = tabulate(driver, way, chain.n_states, True, way == BACKWARD, project)
    add_running_totals(rows, log_totals, np.array(offsets, np.int64), way == BACKWARD)
    return rows, driver.log_likelihoods(driver.final_pieces(way))


def tabulate(
    driver: Driver,
    way: int,
    n_columns: int,
    in_logs: bool = False,
    of_predicted: bool = False,
    project: Projection | None = None,
) -> tuple[Floats, Floats]:
    """Each step's log total, and unless `n_columns` is 0, its scaled `joint` or `predicted`."""
    width = n_columns if project is None else project(np.empty((0, n_columns))).shape[1]
    log_totals, rows = np.empty(driver.pieces.n_steps), np.empty((driver.pieces.n_steps, width))

    def task(attempt: Attempt) -> bool | None:
        window, job = attempt.window, attempt.job
        found = scratch("rows", window.stop - window.start, n_columns) if project else rows[window]
        table, direction = (
            StepRows(log_totals[window], found, of_predicted, in_logs),
            attempt.direction(way),
        )
        if not score_pieces(attempt.work(), direction, attempt.emitter, table, driver.piece_logs):
            return None
        if project:  # A step that two pieces share belongs to the later one.
            stop = job.stop - (driver.pieces.table.item(job.order.max(), AFTER) != EDGE)
            rows[job.start : stop] = project(found[job.start - window.start : stop - window.start])
        return True

    driver.complete(task, [way], keeps_results=project is not None)
    return log_totals, rows
