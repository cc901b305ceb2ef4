"""The hidden Markov chain: how it starts, moves and ends."""

from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.engine.constant import Constant
from hmmx.engine.edges import Edges
from hmmx.engine.kernels.arithmetic import Arithmetic, Best, Scaled, Wide
from hmmx.engine.kernels.groups import EDGE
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
        self._outer_seams: dict[Arithmetic, Floats] = {}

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

    @cached_property
    def unfinished(self) -> "Chain":
        """This chain for data that is only a prefix, and so has not paid to end."""
        if self.end is None:
            return self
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
        chain._outer_seams[Wide] = self.outer_seams(Wide).copy()
        chain._outer_seams[Wide][FORWARD, EDGE] = seam
        return chain

    @cached_property
    def forward_alone(self) -> Direction | None:
        """For a `Scaled` sweep on one lane, if one description serves any uncut sequence."""
        if self.differs_by_sequence or not isinstance(self.moves, Constant):
            return None
        forward, backward = self.outer_seams(Scaled)
        return Direction(False, self.moves.step(Scaled, 1, False), forward, forward, backward, 0)

    def outer_seams(self, arithmetic: Arithmetic) -> Floats:
        """The EDGE and UNKNOWN seams: (forward, backward) × seams × planes × states."""
        stored_as = Wide if arithmetic is Scaled else arithmetic
        if stored_as not in self._outer_seams:
            seams = self._seams(stored_as, 2, slice(0 if self.differs_by_sequence else 1))
            self._outer_seams[stored_as] = seams
        return self._outer_seams[stored_as]

    def own_seams(self, arithmetic: Arithmetic, n_sequences: int) -> Floats:
        """Each sequence's start and end: (forward, backward) × sequences × planes × states."""
        return self._seams(arithmetic, n_sequences, slice(None))

    def _seams(self, arithmetic: Arithmetic, count: int, chosen: slice) -> Floats:
        """So many seams of all ones, but that the chosen hold the start and the end."""
        stored_as = Best if arithmetic is Best else Wide
        start, end = self._given_logs or (self.start, self.end)
        values = np.full((2, count, self.n_states), 0.0 if self._given_logs else 1.0)
        if chosen.stop != 0:
            values[FORWARD, chosen] = start
            if end is not None:
                values[BACKWARD, chosen] = end
        planes = (stored_as.planes_from_logs if self._given_logs else stored_as.planes)(values)
        seams = np.zeros((2, count, 2, self.n_states))
        seams[:, :, : len(planes)] = planes.transpose(1, 2, 0, 3)
        return seams
