"""The hidden Markov chain: how it starts, moves and ends."""

from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.engine.constant import Constant
from hmmx.engine.edges import Edges
from hmmx.engine.kernels.arithmetic import Arithmetic, Best, Wide
from hmmx.engine.kernels.groups import EDGE, UNKNOWN
from hmmx.engine.kernels.sweep import Direction
from hmmx.engine.moves import Moves, log_of, normalised

if TYPE_CHECKING:
    from scipy.sparse import csr_array

FORWARD, BACKWARD = 0, 1

MatrixOrMoves: TypeAlias = "Floats | csr_array[np.float64] | Moves"


class Chain:
    """Start, transition and (if any) end probabilities.

    `start` and `end` are K numbers of at most 1, or N×K to give each sequence its own.
    `transitions` is one matrix whose rows sum to at most 1, or a `Stack` or `Blocks`.
    """

    def __init__(
        self, start: Floats, transitions: MatrixOrMoves, end: Floats | None = None
    ) -> None:
        self.moves = transitions if isinstance(transitions, Moves) else Constant(transitions)
        self.start, self.end, self.n_states = start, end, self.moves.n_states
        self.differs_by_sequence = start.ndim == 2 or (end is not None and end.ndim == 2)
        self._given_logs: tuple[Floats, Floats | None] | None = None
        self._outer_seams: dict[bool, Floats] = {}  # By whether they are for `Best` numbers.
        self._directions: dict[tuple[Arithmetic, int, int], Direction] = {}

    @classmethod
    def from_logs(
        cls, log_start: Floats, transitions: MatrixOrMoves, log_end: Floats | None = None
    ) -> "Chain":
        """For a start and an end that may be too small for floats. `transitions` is as usual."""
        chain = cls(np.exp(log_start), transitions, None if log_end is None else np.exp(log_end))
        chain._given_logs = log_start, log_end
        return chain

    @property
    def transitions(self) -> MatrixOrMoves:
        return self.moves.matrix if isinstance(self.moves, Constant) else self.moves

    @property
    def edges(self) -> Edges:
        return self.moves.edges

    @property
    def log_start(self) -> Floats:
        return self._given_logs[0] if self._given_logs else log_of(self.start)

    @property
    def log_end(self) -> Floats | None:
        if self._given_logs:
            return self._given_logs[1]
        return None if self.end is None else log_of(self.end)

    @property
    def may_have_zeros(self) -> bool:
        ends = 1.0 if self.end is None else self.end.min()
        return bool(min(self.start.min(), self.moves.least, ends) == 0)

    @property
    def unfinished(self) -> "Chain":
        """This chain for data that is only a prefix, and so has not paid to end."""
        return self if self.end is None else self._without_end

    @cached_property
    def _without_end(self) -> "Chain":
        if self._given_logs:
            return Chain.from_logs(self.log_start, self.moves)
        return Chain(self.start, self.moves)

    def with_moves(self, moves: Moves) -> "Chain":
        if self._given_logs:
            return Chain.from_logs(self.log_start, moves, self.log_end)
        return Chain(self.start, moves, self.end)

    def following(self, log_beliefs: Floats, first_steps: Integers) -> tuple["Chain", Floats]:
        """This chain for sequences that go on from others, whose last log beliefs are N×K.

        The moves into their first steps, which would otherwise be ignored, give the new start.
        It is scaled to sum to 1, and the log of what each sum was is returned too.
        """
        log_start, log_sums = normalised(self.moves.carry(log_beliefs, first_steps))
        log_start[log_sums == -np.inf] = -np.inf
        return Chain.from_logs(log_start, self.moves, self.log_end), log_sums

    def resumed(self, seam: Floats) -> "Chain":
        """This chain, started from a seam of wide numbers that `start` could not hold."""
        chain = Chain(seam[0] * np.exp2(seam[1]), self.moves)
        seams = chain._outer_seams[False] = self.outer_seams(Wide).copy()
        seams[FORWARD, EDGE] = seam
        return chain

    @property
    def is_same_throughout(self) -> bool:
        """Whether every sequence has the same start and end, and every step the same matrix."""
        return self.moves.is_constant and not self.differs_by_sequence

    def direction(self, arithmetic: Arithmetic, width: int, way: int) -> Direction:
        """One way through sequences that are not cut, for a chain that is the same throughout."""
        key = arithmetic, width, way
        if key not in self._directions:
            assert isinstance(self.moves, Constant)
            seams, is_backward = self.outer_seams(arithmetic), way == BACKWARD
            step, entries = self.moves.step(arithmetic, width, is_backward), seams[way]
            direction = Direction(is_backward, step, entries, entries, seams[1 - way], 0)
            self._directions[key] = direction
        return self._directions[key]

    def outer_seams(self, arithmetic: Arithmetic) -> Floats:
        """The EDGE and UNKNOWN seams: (forward, backward) × seams × planes × states."""
        is_best = arithmetic is Best
        if is_best not in self._outer_seams:
            seams = self._seams_of_ones(arithmetic, UNKNOWN + 1)
            if not self.differs_by_sequence:
                self._write_ends(arithmetic, seams[:, EDGE])
            self._outer_seams[is_best] = seams
        return self._outer_seams[is_best]

    def own_seams(self, arithmetic: Arithmetic, n_sequences: int) -> Floats:
        """Each sequence's start and end: (forward, backward) × sequences × planes × states."""
        seams = self._seams_of_ones(arithmetic, n_sequences)
        self._write_ends(arithmetic, seams)
        return seams

    def _seams_of_ones(self, arithmetic: Arithmetic, count: int) -> Floats:
        seams = np.zeros((2, count, 2, self.n_states))
        if arithmetic is not Best:
            seams[:, :, 0] = 1.0
        return seams

    def _write_ends(self, arithmetic: Arithmetic, seams: Floats) -> None:
        """Puts the start into the forward seams, and any end into the backward ones."""
        in_logs = arithmetic is Best or self._given_logs
        ends = (self.log_start, self.log_end) if in_logs else (self.start, self.end)
        for way, values in enumerate(ends):
            if values is None:
                continue
            if in_logs and arithmetic is not Best:
                seams[way, ..., 0, :], seams[way, ..., 1, :] = Wide.planes_from_logs(values)
            else:
                seams[way, ..., 0, :] = values
