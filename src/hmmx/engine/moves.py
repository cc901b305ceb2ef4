"""What the engine needs of a chain's transitions, whether or not they change from step to step."""

from abc import abstractmethod
from functools import lru_cache
from typing import Protocol

import numpy as np

from hmmx.arrays import Floats, Integers, slices
from hmmx.engine.edges import Edges
from hmmx.engine.kernels.arithmetic import Arithmetic
from hmmx.engine.kernels.steps import Step
from hmmx.engine.kernels.viterbi import Origins

_CELLS_PER_BLOCK = 1 << 20
_MOST_STATES_EXAMINED = 128


class Window(Protocol):
    """The transitions over the range of steps that one job covers."""

    def step(self, arithmetic: Arithmetic, width: int, is_backward: bool) -> Step:
        """The transitions as a kernel reads them, on so many lanes."""

    def origins(self) -> Origins:
        """The same for Viterbi's way back."""


class Moves:
    """The weights of the moves into each step. Steps are numbered as the flat data's rows are."""

    n_states: int
    is_constant: bool
    cells_per_step: int  # The numbers that a job must hold for each of its steps.

    @property
    @abstractmethod
    def edges(self) -> Edges:
        """The moves that may have a weight above zero."""

    @property
    @abstractmethod
    def least(self) -> float:
        """A bound below every entry of every matrix."""

    @property
    @abstractmethod
    def cost(self) -> int:
        """The time of one step of one lane among many, counted in multiply-adds."""

    @property
    @abstractmethod
    def cost_alone(self) -> int:
        """The time of one step on a single lane."""

    @property
    @abstractmethod
    def memory(self) -> int:
        """Roughly how many steps the chain takes to forget where it began."""

    @property
    def never_forgets(self) -> bool:
        """Whether its zeros make it remember where it began, so that seams cannot be guessed."""
        if self.least > 0 or len(edges := self.edges) == self.n_states**2:
            return False
        if self.n_states > _MOST_STATES_EXAMINED:
            return edges.is_one_way
        cells = edges.sources * self.n_states + edges.targets
        return _is_reducible_or_periodic(self.n_states, cells.tobytes())

    @abstractmethod
    def window(self, start: int, stop: int, offsets: Integers) -> Window: ...

    @abstractmethod
    def logs(self, start: int, stop: int) -> Floats:
        """Each edge's log weight, in a row for each of these steps, or in one row for them all."""

    @abstractmethod
    def carry(self, log_beliefs: Floats, steps: Integers) -> Floats:
        """Each row of log beliefs, after the move into one of these ascending steps."""

    def logs_along(self, paths: Integers) -> Floats:
        """The log weight of the move into each step of n×T paths. First steps' are arbitrary."""
        found = np.zeros(paths.shape)
        size = 1 + _CELLS_PER_BLOCK // max(len(paths), self.cells_per_step, 1)
        for steps in slices(paths.shape[1] - 1, size):
            sources, targets = paths[:, steps], paths[:, 1:][:, steps]
            found[:, 1:][:, steps] = self._logs_between(sources, targets, steps.start + 1)
        return found

    def _logs_between(self, sources: Integers, targets: Integers, start: int) -> Floats:
        edges, logs = (
            self.edges.numbers(sources, targets),
            self.logs(start, start + sources.shape[1]),
        )
        if not len(self.edges):
            return np.full(edges.shape, -np.inf)
        return np.where(edges < 0, -np.inf, logs[np.arange(len(logs)), edges])


@lru_cache(maxsize=8)  # Each update of a fit has the same zeros.
def _is_reducible_or_periodic(n_states: int, cells: bytes) -> bool:
    """Whether, however long the walk, where it can end depends on where it began."""
    reaches = np.zeros((n_states, n_states), np.float32)
    reaches.flat[np.frombuffer(cells, np.int64)] = 1
    for _ in range((n_states**2).bit_length()):  # By Wielandt's bound, K² steps settle it.
        reaches = np.sign(reaches @ reaches)
        if reaches.sum() == reaches.any(axis=0).sum() * reaches.any(axis=1).sum():
            return False
    return True


def log_of(weights: Floats) -> Floats:
    """Quietly, since zeros are meant and the rows at first steps may hold anything."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(weights)


def normalised(logs: Floats) -> tuple[Floats, Floats]:
    """Rows of log weights as log probabilities, and the log of what each row summed to."""
    with np.errstate(divide="ignore", invalid="ignore"):
        largest = logs.max(axis=1, keepdims=True)
        logs = logs - np.where(largest > -np.inf, largest, 0)
        totals = np.log(np.exp(logs).sum(axis=1, keepdims=True))
        return logs - totals, (largest + totals)[:, 0]
