"""The forward-backward algorithm: posteriors, the E step, and the gradient of the likelihood.

These are one thing. The derivative of log P(x) by a log score is γₜ(i), the posterior of that
state at that step; by a log transition weight it is ξₜ(i, j), the posterior of that move.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from hmmx.arrays import Floats, Integers, slices
from hmmx.engine.chain import BACKWARD, FORWARD, Chain
from hmmx.engine.constant import Constant
from hmmx.engine.driver import Attempt, Driver
from hmmx.engine.kernels.forward_backward import add_edge_rows, smooth_pieces
from hmmx.engine.kernels.pairs import EdgePairs, NoPairs, Pairs
from hmmx.engine.memory import scratch
from hmmx.engine.outliers import sharpened
from hmmx.engine.owned import smooth_by_owner
from hmmx.engine.pairs import choose_keeper, one_matrix_at_each_step, whole_tiles
from hmmx.engine.scores import Scores
from hmmx.engine.threads import get_threads

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Statistics: TypeAlias = Callable[[int, int, Floats], Any]

_BOTH_WAYS = (FORWARD, BACKWARD)
_MOST_CELLS_OF_SUMS = 1 << 24  # That all jobs together may hold before they are added up.


class Expectations(NamedTuple):
    """Sums over all sequences, each times its weight. γ is a posterior and ξ that of a pair."""

    log_likelihoods: Floats  # Of each sequence, without its weight.
    start: Floats  # γ at first steps.
    transitions: "Floats | csr_array[np.float64] | Any"  # Σₜ ξₜ; see `forward_backward`.
    end: Floats  # γ at last steps.
    statistics: list[Any]
    pair_statistics: list[Any]


class _Found(NamedTuple):
    """What one job found."""

    outer: Floats  # The sums of γ at first and at last steps.
    pairs: Any
    statistics: Any


def smooth(chain: Chain, scores: Scores, offsets: Integers) -> tuple[Floats, Floats]:
    """P(state at t | all of x), and each sequence's log-likelihood."""
    driver = Driver(chain, scores, offsets, keeps_steps=True)
    rows = np.empty((driver.pieces.n_steps, chain.n_states))
    weights = np.ones(len(driver.pieces.table))
    driver.complete(lambda a: _smooth(a, weights, rows[a.window], NoPairs()) or None, _BOTH_WAYS)
    totals = driver.log_likelihoods()
    if sharper := sharpened(chain, scores, offsets, totals, _BOTH_WAYS):
        return smooth(chain, sharper, offsets)
    return rows, totals


def forward_backward(
    chain: Chain,
    scores: Scores,
    offsets: Integers,
    weights: Floats | None = None,
    statistics: Statistics | None = None,
    pair_statistics: Statistics | None = None,
    by_sequence: bool = False,
    owners: Integers | None = None,
) -> Expectations:
    """The likelihood and its derivatives. No table of posteriors is kept.

    `statistics(start, stop, posteriors)` is shown γ for a range of steps. `pair_statistics` is
    shown ξ for the moves into a range of steps, which is 0 at first steps: a K×K matrix for each
    or, if the transitions are sparse, a number for each of `chain.edges`. Both run on any thread,
    may run again for one range, and must copy what they keep. The result lists what they returned
    for ranges that cover the data once, in order.

    `transitions` in the result has the form of the chain's matrix, or of a `Stack`'s weights. It
    is None for `Blocks`, and whenever `pair_statistics` is given.

    `start` and `end` have the shapes of the chain's. With `by_sequence`, each is N×K, and one
    matrix's `transitions` are N×K×K, or N × edges if it is sparse.

    With `owners`, for a `Listed` chain, every γ is summed over the states that have one owner.
    """
    if pair_statistics and isinstance(chain.moves, Constant):
        chain = chain.with_moves(one_matrix_at_each_step(chain.moves, offsets.item(-1)))
    driver = Driver(chain, scores, offsets, keeps_steps=True)
    n_states, pieces = chain.n_states if owners is None else int(owners.max()) + 1, driver.pieces
    keeper = choose_keeper(driver, pair_statistics, by_sequence)
    piece_weights = np.ones(len(pieces.table))
    if weights is not None:
        piece_weights *= weights.repeat(np.diff(pieces.bounds))
    own_outer = None
    if by_sequence or chain.differs_by_sequence:
        own_outer = np.zeros((2, len(offsets) - 1, n_states))

    def task(attempt: Attempt) -> _Found | None:
        job, origin = attempt.job, attempt.window.start
        rows = scratch("posteriors", attempt.window.stop - origin, n_states)
        pairs = keeper.begin(attempt)
        if owners is None:
            is_sure = _smooth(attempt, piece_weights, rows, pairs)
        else:
            assert isinstance(pairs, EdgePairs)
            is_sure = smooth_by_owner(attempt, owners, piece_weights, rows, pairs)
        if not is_sure:
            return None
        outer = np.zeros((2, n_states))
        stop = add_edge_rows(pieces.table, job.order, origin, rows, outer)
        own_rows = rows[job.start - origin : stop - origin]
        if own_outer is not None:
            _copy_outer_rows(own_rows, job.start, offsets, own_outer)
        of_pairs = keeper.finish(attempt, pairs)
        return _Found(
            outer, of_pairs, statistics(job.start, stop, own_rows) if statistics else None
        )

    outer, gathered = np.zeros((2, n_states)), []

    def add_up(results: list[_Found]) -> None:
        for found in results:
            outer[:] += found.outer
            keeper.add(found.pairs)
            if statistics:
                gathered.append(found.statistics)

    if keeper.n_cells_kept <= _MOST_CELLS_OF_SUMS:
        add_up(driver.complete(task, _BOTH_WAYS, keeps_results=True))
    else:  # Once the seams are right, no job runs twice, so its sums need not be kept apart.
        driver.complete(lambda a: a.score(FORWARD) and a.score(BACKWARD), _BOTH_WAYS)
        jobs = pieces.jobs()
        for some in slices(len(jobs), get_threads()):
            add_up(driver.map(task, jobs[some]))

    totals = driver.log_likelihoods()
    if sharper := sharpened(chain, scores, offsets, totals, _BOTH_WAYS):
        return forward_backward(
            chain, sharper, offsets, weights, statistics, pair_statistics, by_sequence, owners
        )
    start, end = outer
    if own_outer is not None:
        if by_sequence or chain.start.ndim == 2:
            start = own_outer[FORWARD]
        if by_sequence or (chain.end is not None and chain.end.ndim == 2):
            end = own_outer[BACKWARD]
    return Expectations(totals, start, keeper.total(), end, gathered, keeper.statistics)


def _smooth(attempt: Attempt, weights: Floats, rows: Floats, pairs: Pairs) -> bool:
    # Padded to whole tiles; and odd, or the same state at every step would share a cache set.
    stride = whole_tiles(rows.shape[1]) + 1 if rows.shape[1] > 2 else rows.shape[1]
    work = attempt.work(2 * stride * attempt.job.n_steps)
    forward, backward = attempt.direction(FORWARD), attempt.direction(BACKWARD)
    piece_logs = attempt.driver.piece_logs
    return smooth_pieces(
        work, forward, backward, attempt.emitter, weights, stride, rows, pairs, piece_logs
    )


def _copy_outer_rows(rows: Floats, start: int, offsets: Integers, out: Floats) -> None:
    """From the rows that begin at `start`, those at sequences' first and last steps."""
    low, high = offsets.searchsorted((start, start + len(rows)), side="right")
    sequences = np.arange(low - 1, min(high, len(offsets) - 1))
    sequences = sequences[offsets[sequences] < offsets[sequences + 1]]
    for way, steps in enumerate((offsets[sequences] - start, offsets[sequences + 1] - 1 - start)):
        is_here = (steps >= 0) & (steps < len(rows))
        out[way, sequences[is_here]] = rows[steps[is_here]]
