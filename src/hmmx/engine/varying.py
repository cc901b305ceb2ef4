"""Transitions that change from step to step: a stack of matrices, or blocks made on demand.

Row t is the move into step t of the flat data. The row at a sequence's first step is ignored,
whatever it holds. Weights need not sum to 1, and may be given as logs. A matrix is K×K or, if
`edges` is given, holds one weight for each edge.
"""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hmmx.arrays import Floats, Integers, slices
from hmmx.engine.edges import Edges, all_edges
from hmmx.engine.kernels.arithmetic import Arithmetic, example_of
from hmmx.engine.kernels.steps import NO_MOVE, Changing, Matrices, measure_matrices
from hmmx.engine.kernels.viterbi import EdgeOrigins
from hmmx.engine.memory import fill_in_blocks, read_only, scratch
from hmmx.engine.moves import Moves, log_of
from hmmx.engine.simd.columns import room_for

_CELLS_PER_CALL = 1 << 20


class VaryingWindow(NamedTuple):
    edges: Edges
    matrices: Matrices
    rows: Integers
    is_whole_matrix: bool

    def step(self, arithmetic: Arithmetic, width: int, is_backward: bool) -> Changing:
        n_planes = len(example_of(arithmetic, 1))
        memory = scratch("one_matrix", n_planes, (room_for(len(self.edges)) + 7) // 8 * 8 * width)
        adjacency = self.edges.outgoing if is_backward else self.edges.incoming
        strides = (self.edges.n_states, 1) if self.is_whole_matrix else (0, 0)
        source_stride, target_stride = strides[::-1] if is_backward else strides
        return Changing(
            self.matrices, self.rows, *adjacency, source_stride, target_stride, memory, 0.0
        )

    def origins(self) -> EdgeOrigins:
        return EdgeOrigins(*self.matrices[:3], self.rows, *self.edges.incoming)


class Varying(Moves):
    """What `Stack` and `Blocks` share."""

    is_constant = False

    def __init__(self, n_states: int, in_logs: bool, edges: Edges | None) -> None:
        self.n_states, self.in_logs = n_states, in_logs
        self._edges = all_edges(n_states) if edges is None else edges
        self.shape = (n_states, n_states) if edges is None else (len(edges),)  # Of one matrix.
        self.cells_per_step = len(self._edges)

    @property
    def edges(self) -> Edges:
        return self._edges

    @property
    def least(self) -> float:
        return 0.0

    @property
    def cost(self) -> int:
        return 100 + 20 * self.n_states + 20 * self.cells_per_step

    @property
    def cost_alone(self) -> int:
        return 900 + 80 * self.n_states + 70 * self.cells_per_step

    @property
    def memory(self) -> int:
        return 256  # No one matrix tells it. A guess that is too short costs time, not accuracy.

    @abstractmethod
    def weights_into(self, start: int, stop: int) -> Floats:
        """Steps × edges, as given. It may be overwritten by this thread's next call."""

    def window(self, start: int, stop: int, offsets: Integers) -> VaryingWindow:
        matrices, rows = self._matrices(start, stop)
        first, last = offsets.searchsorted((start, stop))
        rows[offsets[first:last] - start] = NO_MOVE
        return VaryingWindow(self.edges, matrices, rows, len(self.shape) == 2)

    def logs(self, start: int, stop: int) -> Floats:
        weights = self.weights_into(start, stop)
        return weights.copy() if self.in_logs else log_of(weights)

    def carry(self, log_beliefs: Floats, steps: Integers) -> Floats:
        carried, done = np.full(log_beliefs.shape, -np.inf), 0
        edges = self.edges
        while done < len(steps) and len(edges):
            start = steps.item(done)
            part = slice(done, steps.searchsorted(start + 1 + _CELLS_PER_CALL // len(edges)))
            logs = self.logs(start, steps.item(part.stop - 1) + 1)[steps[part] - start]
            carried[part] = edges.log_sums_into(log_beliefs[part], logs)
            done = int(part.stop)
        return carried

    def _matrices(self, start: int, stop: int) -> tuple[Matrices, Integers]:
        """A table that holds these steps' matrices, and each step's row in it."""
        return _measured(self.weights_into(start, stop), self.in_logs), np.arange(stop - start)


class Stack(Varying):
    """The move into step t is weights[index[t]], or weights[t] if there is no index."""

    def __init__(
        self,
        weights: Floats,
        index: Integers | None = None,
        *,
        in_logs: bool = False,
        edges: Edges | None = None,
    ) -> None:
        super().__init__(weights.shape[1] if edges is None else edges.n_states, in_logs, edges)
        self.weights, self.index, self.n_matrices = weights, index, len(weights)
        self._table = read_only(weights).reshape(len(weights), len(self.edges))
        if not len(weights):  # Sequences of one step need no matrix, but a kernel reads a row.
            self._table = read_only(np.zeros((1, len(self.edges))))
        self._whole: Matrices | None = None

    def rows(self, start: int, stop: int) -> Integers:
        """Each step's matrix. At first steps, it is any that exists."""
        if self.index is None:
            return np.arange(start, stop)
        return np.minimum(
            np.maximum(self.index[start:stop].astype(np.int64), 0), len(self._table) - 1
        )

    def weights_into(self, start: int, stop: int) -> Floats:
        return self._table[slice(start, stop) if self.index is None else self.rows(start, stop)]

    def _matrices(self, start: int, stop: int) -> tuple[Matrices, Integers]:
        if self.index is None:
            return super()._matrices(start, stop)
        rows = self.rows(start, stop)
        if len(self._table) > len(rows):  # A long stack is often read in order.
            first, last = rows.min(), rows.max()
            if last - first < 2 * len(rows):
                return _measured(self._table[first : last + 1], self.in_logs), rows - first
        if self._whole is None:
            self._whole = _measured(self._table, self.in_logs)
        return self._whole, rows


class Blocks(Varying):
    """`block(start, stop)` gives the matrices of a range of steps, and may run on any thread.

    Its result may have any strides. NumPy is much faster along a long last axis than a short one,
    so it pays to work out a block as K × K × steps, and to return that transposed.
    """

    def __init__(
        self,
        block: Callable[[int, int], Floats],
        n_states: int,
        *,
        in_logs: bool = False,
        edges: Edges | None = None,
    ) -> None:
        super().__init__(n_states, in_logs, edges)
        self.block = block

    def weights_into(self, start: int, stop: int) -> Floats:
        table = scratch("matrices", stop - start, len(self.edges))
        fill_in_blocks(table.reshape(stop - start, *self.shape), self.block, start)
        return table


def _measured(table: Floats, in_logs: bool) -> Matrices:
    matrices = Matrices(read_only(table), in_logs, np.empty(len(table)), np.empty(len(table)))
    for rows in slices(len(table), math.ceil(_CELLS_PER_CALL / max(table.shape[1], 1))):
        if not measure_matrices(matrices, rows.start, rows.stop):
            return _measured(log_of(table), True)
    return matrices
