"""Posteriors given all of a sequence, and the expected counts that Baum-Welch needs."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.engine.chain import BACKWARD, FORWARD, Chain
from hmmx.engine.driver import Attempt, Run
from hmmx.engine.kernels.arithmetic import Scaled, example_of
from hmmx.engine.kernels.lanes import N_LANES, VECTOR_WIDTH
from hmmx.engine.kernels.smoothing import (
    AllPairs,
    EdgePairs,
    NoPairs,
    Pairs,
    add_edge_rows,
    smooth_pieces,
)
from hmmx.engine.memory import scratch
from hmmx.engine.outliers import sharpened
from hmmx.engine.scores import Scores

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_BOTH_WAYS = (FORWARD, BACKWARD)


class Expectations(NamedTuple):
    """Sums over all sequences, each times its weight. γ is a posterior and ξ that of a pair."""

    log_likelihoods: Floats  # Of each sequence, without its weight.
    start: Floats  # γ at first steps.
    transitions: "Floats | csr_array[np.float64]"  # Σₜ ξₜ, sparse if the chain's are.
    end: Floats  # γ at last steps.
    statistics: list[Any]


def smooth(chain: Chain, scores: Scores, offsets: Integers) -> tuple[Floats, Floats]:
    """P(state at t | all of x), and each sequence's log-likelihood."""
    run = Run(chain, scores, offsets, keeps_steps=True)
    rows, weights = np.empty((run.pieces.n_steps, chain.n_states)), np.ones(len(run.scores))
    run.complete(lambda a: _smooth(a, weights, rows[a.window], NoPairs()) or None, _BOTH_WAYS)
    totals = run.log_likelihoods()
    if sharper := sharpened(chain, scores, offsets, totals, _BOTH_WAYS):
        return smooth(chain, sharper, offsets)
    return rows, totals


def expectations(
    chain: Chain,
    scores: Scores,
    offsets: Integers,
    weights: Floats | None = None,
    statistics: Callable[[int, int, Floats], Any] | None = None,
) -> Expectations:
    """The E step. It keeps no table of posteriors, but shows them to `statistics` in blocks.

    `statistics(start, stop, posteriors)` runs on any thread, and may run again for one range.
    The result lists what it returned for ranges that cover the data once, in order.
    """
    run = Run(chain, scores, offsets, keeps_steps=True)
    n_states, pieces = chain.n_states, run.pieces
    piece_weights = np.ones(len(pieces.table))
    if weights is not None:
        piece_weights *= weights.repeat(np.diff(pieces.bounds))

    def task(attempt: Attempt) -> tuple[Floats, Floats, Any] | None:
        job, origin = attempt.job, attempt.window.start
        n_rows = attempt.window.stop - origin
        rows = scratch("posteriors", 1, n_rows * n_states).reshape(n_rows, n_states)
        pairs = _empty_pairs(attempt)
        if not _smooth(attempt, piece_weights, rows, pairs):
            return None
        edge_counts = np.zeros((2, n_states))
        stop = add_edge_rows(pieces.table, job.order, origin, rows, edge_counts)
        own_rows = rows[job.start - origin : stop - origin]
        gathered = statistics(job.start, stop, own_rows) if statistics else None
        return edge_counts, _counts(chain, pairs), gathered

    results = run.complete(task, _BOTH_WAYS, keeps_results=True)
    totals = run.log_likelihoods()
    if sharper := sharpened(chain, scores, offsets, totals, _BOTH_WAYS):
        return expectations(chain, sharper, offsets, weights, statistics)
    start, end = sum((result[0] for result in results), np.zeros((2, n_states)))
    counts = sum((result[1] for result in results), np.zeros(chain.moves.n_edges))
    gathered = [result[2] for result in results] if statistics else []
    return Expectations(totals, start, chain.moves.matrix_of(counts), end, gathered)


def _smooth(attempt: Attempt, weights: Floats, rows: Floats, pairs: Pairs) -> bool:
    # Padded to whole tiles; and odd, or the same state at every step would share a cache set.
    stride = _tiled(rows.shape[1]) + 1 if rows.shape[1] > 2 else rows.shape[1]
    work = attempt.work(2 * stride * attempt.job.n_steps)
    forward, backward = attempt.direction(FORWARD), attempt.direction(BACKWARD)
    scores = attempt.run.scores
    return smooth_pieces(
        work, forward, backward, attempt.source, weights, stride, rows, pairs, scores
    )


def _tiled(n_states: int) -> int:
    return (n_states + 3) // 4 * 4


def _empty_pairs(attempt: Attempt) -> AllPairs | EdgePairs:
    moves, arithmetic = attempt.run.chain.moves, attempt.arithmetic
    if arithmetic is Scaled and moves.is_dense(N_LANES):
        vector_like = example_of(Scaled, min(attempt.job.width, VECTOR_WIDTH))
        return AllPairs(np.zeros((_tiled(moves.n_states),) * 2), vector_like)
    sources, targets, probabilities = moves.edges
    weights, like = arithmetic.planes(np.array(probabilities)), example_of(arithmetic, 1)
    return EdgePairs(sources, targets, weights, like, np.zeros(moves.n_edges))


def _counts(chain: Chain, pairs: AllPairs | EdgePairs) -> Floats:
    """For each edge."""
    if isinstance(pairs, EdgePairs):
        return pairs.counts
    return chain.moves.times_edges(pairs.sums[: chain.n_states, : chain.n_states])
