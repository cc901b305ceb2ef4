"""What `forward_backward` does with ξ, the posteriors of moves: it sums them, or shows them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.engine.constant import Constant
from hmmx.engine.driver import Attempt, Driver
from hmmx.engine.kernels.arithmetic import Scaled, example_of
from hmmx.engine.kernels.groups import BEFORE, EDGE
from hmmx.engine.kernels.pairs import AllPairs, EdgePairs, NoPairs, Pairs, StepPairs, add_rows
from hmmx.engine.kernels.steps import NO_MOVE, Changing
from hmmx.engine.memory import scratch
from hmmx.engine.simd.lanes import N_LANES, TILE, VECTOR_WIDTH
from hmmx.engine.varying import Stack, Varying


class PairKeeper:
    """Keeps nothing. Its subclasses each keep ξ in one way.

    A job may be run again, so `finish` only returns what the job found, and `add` takes that once
    it is known to be right.
    """

    n_cells_kept = 0  # A bound on all that `finish` returns, if that can outgrow the result.

    def __init__(self) -> None:
        self.statistics: list[Any] = []

    def begin(self, attempt: Attempt) -> Pairs:
        return NoPairs()

    def finish(self, attempt: Attempt, pairs: Any) -> Any:
        return None

    def add(self, found: Any) -> None:
        pass

    def total(self) -> Any:
        return None


def choose_keeper(
    driver: Driver, show: Callable[[int, int, Floats], Any] | None, by_sequence: bool
) -> PairKeeper:
    moves = driver.chain.moves
    if isinstance(moves, Constant):
        return _BySequence(moves, driver.pieces.bounds) if by_sequence else _Summed(moves)
    assert isinstance(moves, Varying)
    if show:
        return _Shown(moves, show)
    return _ByMatrix(moves, driver) if isinstance(moves, Stack) else PairKeeper()


def one_matrix_at_each_step(moves: Constant, n_steps: int) -> Stack:
    index = np.broadcast_to(np.int64(0), n_steps)
    if moves.given_logs is not None:
        edges = moves.edges if moves.given_logs.ndim == 1 else None
        return Stack(moves.given_logs[np.newaxis], index, in_logs=True, edges=edges)
    if isinstance(moves.matrix, np.ndarray):
        return Stack(moves.matrix[np.newaxis], index)
    return Stack(moves.probabilities[np.newaxis], index, edges=moves.edges)


def whole_tiles(n_states: int) -> int:
    return (n_states + TILE - 1) // TILE * TILE


class _Summed(PairKeeper):
    def __init__(self, moves: Constant) -> None:
        self.statistics, self._moves, self._counts = [], moves, np.zeros(moves.n_edges)

    def begin(self, attempt: Attempt) -> Pairs:
        if attempt.arithmetic is Scaled and self._moves.is_dense(N_LANES):
            vector_like = example_of(Scaled, min(attempt.job.width, VECTOR_WIDTH))
            return AllPairs(np.zeros((whole_tiles(self._moves.n_states),) * 2), vector_like)
        return _edge_pairs(self._moves, attempt, 1)

    def finish(self, attempt: Attempt, pairs: AllPairs | EdgePairs) -> Floats:
        if isinstance(pairs, EdgePairs):
            return pairs.counts.ravel()
        n_states = self._moves.n_states
        return self._moves.times_edges(pairs.sums[:n_states, :n_states])

    def add(self, found: Floats) -> None:
        self._counts += found

    def total(self) -> Any:
        return self._moves.matrix_of(self._counts)


class _ByRow(PairKeeper):
    """Sums in the rows of a table, of which each job adds to some."""

    def __init__(self, n_rows: int, n_edges: int) -> None:
        self.statistics, self._sums = [], np.zeros((n_rows, n_edges))

    def add(self, found: tuple[Integers, Floats]) -> None:
        add_rows(*found, self._sums)

    def _grouped(self, rows: Integers, values: Floats) -> tuple[Integers, Floats]:
        """The distinct rows, and the sum of the values for each. Negative rows are left out."""
        distinct = np.arange(len(self._sums))
        if len(distinct) > len(rows):
            distinct, rows = np.unique(rows, return_inverse=True)
        sums = np.zeros((len(distinct), values.shape[1]))
        add_rows(rows, values, sums)
        return distinct, sums


class _BySequence(_ByRow):
    def __init__(self, moves: Constant, bounds: Integers) -> None:
        super().__init__(len(bounds) - 1, moves.n_edges)
        self._moves, self._bounds = moves, bounds

    def begin(self, attempt: Attempt) -> Pairs:
        return _edge_pairs(self._moves, attempt, len(attempt.job.order))

    def finish(self, attempt: Attempt, pairs: EdgePairs) -> tuple[Integers, Floats]:
        sequences = self._bounds.searchsorted(attempt.job.order, side="right") - 1
        return self._grouped(sequences, pairs.counts)

    def total(self) -> Any:
        is_dense = isinstance(self._moves.matrix, np.ndarray)
        return self._moves.matrix_of(self._sums) if is_dense else self._sums


class _ByMatrix(_ByRow):
    def __init__(self, moves: Stack, driver: Driver) -> None:
        super().__init__(moves.n_matrices, len(moves.edges))
        self._moves = moves
        n_rows = min(moves.n_matrices * driver.pieces.fewest_jobs(), driver.pieces.n_steps)
        self.n_cells_kept = (n_rows - moves.n_matrices) * len(moves.edges)

    def begin(self, attempt: Attempt) -> Pairs:
        return _step_pairs(self._moves, attempt)

    def finish(self, attempt: Attempt, pairs: StepPairs) -> tuple[Integers, Floats]:
        start, stop, values, is_first = _own_pairs(attempt, pairs)
        return self._grouped(np.where(is_first, -1, self._moves.rows(start, stop)), values)

    def total(self) -> Floats:
        return self._sums.reshape(len(self._sums), *self._moves.shape)


class _Shown(PairKeeper):
    def __init__(self, moves: Varying, show: Callable[[int, int, Floats], Any]) -> None:
        self.statistics, self._moves, self._show = [], moves, show

    def begin(self, attempt: Attempt) -> Pairs:
        return _step_pairs(self._moves, attempt)

    def finish(self, attempt: Attempt, pairs: StepPairs) -> Any:
        start, stop, values, is_first = _own_pairs(attempt, pairs)
        values[is_first] = 0.0
        return self._show(start, stop, values.reshape(len(values), *self._moves.shape))

    def add(self, found: Any) -> None:
        self.statistics.append(found)


def _edge_pairs(moves: Constant, attempt: Attempt, n_rows: int) -> EdgePairs:
    weights, like = (
        moves.edge_planes(attempt.arithmetic),
        example_of(attempt.arithmetic, 1),
    )
    counts = np.zeros((n_rows, moves.n_edges))
    return EdgePairs(moves.edges.sources, moves.edges.targets, weights, like, counts)


def _step_pairs(moves: Varying, attempt: Attempt) -> StepPairs:
    step = attempt.moves.step(attempt.arithmetic, attempt.job.width, False)
    assert isinstance(step, Changing)
    out = scratch("pairs", attempt.window.stop - attempt.window.start, len(moves.edges))
    return StepPairs(step, moves.edges.sources, moves.edges.targets, out)


def _own_pairs(attempt: Attempt, pairs: StepPairs) -> tuple[int, int, Floats, Any]:
    """A job's range of moves, their ξ, and which of them are into first steps, and so unset.

    The move into a step that two pieces share belongs to the earlier piece.
    """
    job, origin = attempt.job, attempt.window.start
    start = job.start + (attempt.driver.pieces.table.item(job.order.min(), BEFORE) != EDGE)
    own = slice(start - origin, job.stop - origin)
    return start, job.stop, pairs.out[own], pairs.step.rows[own] == NO_MOVE
