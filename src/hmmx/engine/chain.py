"""The hidden Markov chain: how it starts, moves and ends."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from hmmx.arrays import Floats
from hmmx.engine.kernels.arithmetic import Arithmetic, Scaled, Wide
from hmmx.engine.kernels.sweep import Direction
from hmmx.engine.transitions import Edges, Transitions

if TYPE_CHECKING:
    from scipy.sparse import csr_array

FORWARD, BACKWARD = 0, 1


class Chain:
    """Start, transition and (if any) end probabilities."""

    def __init__(
        self,
        start: Floats,
        transitions: "Floats | csr_array[np.float64] | Transitions",
        end: Floats | None = None,
    ) -> None:
        self.moves = (
            transitions if isinstance(transitions, Transitions) else Transitions(transitions)
        )
        self.start, self.transitions, self.end = start, self.moves.matrix, end
        self.n_states = self.moves.n_states
        self._outer_seams: dict[Arithmetic, Floats] = {}

    @property
    def edges(self) -> Edges:
        return self.moves.edges

    @property
    def has_zeros(self) -> bool:
        ends = 1.0 if self.end is None else self.end.min()
        return bool(min(self.start.min(), self.moves.least, ends) == 0)

    @cached_property
    def unfinished(self) -> "Chain":
        """This chain for data that is only a prefix, and so has not paid to end."""
        if self.end is None:
            return self
        return Chain(self.start, self.moves)

    @cached_property
    def forward_alone(self) -> Direction:
        """For a `Scaled` sweep on one lane, over a sequence that is not cut."""
        forward, backward = self.outer_seams(Scaled)
        return Direction(False, self.moves.step(Scaled, 1, False), forward, forward, backward)

    def resumed(self, seam: Floats) -> "Chain":
        """This chain, started from a seam of wide numbers that `start` could not hold."""
        chain = Chain(seam[0] * np.exp2(seam[1]), self.moves)
        chain._outer_seams[Wide] = self.outer_seams(Wide).copy()
        chain._outer_seams[Wide][0, 0] = seam
        return chain

    def outer_seams(self, arithmetic: Arithmetic) -> Floats:
        """The EDGE and UNKNOWN seams: (forward, backward) × seams × planes × states."""
        stored_as = Wide if arithmetic is Scaled else arithmetic
        if stored_as not in self._outer_seams:
            probabilities = np.ones((2, 2, self.n_states))
            probabilities[0, 0] = self.start
            if self.end is not None:
                probabilities[1, 0] = self.end
            seams = np.zeros((2, 2, 2, self.n_states))
            planes = stored_as.planes(probabilities).transpose(1, 2, 0, 3)
            seams[:, :, : planes.shape[2]] = planes
            self._outer_seams[stored_as] = seams
        return self._outer_seams[stored_as]
