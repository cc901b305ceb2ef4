"""What the engine needs of a chain's transitions, whether or not they change from step to step."""

from abc import abstractmethod
from typing import Protocol

import numpy as np

from hmmx.arrays import Floats, Integers, slices
from hmmx.engine.edges import Edges
from hmmx.engine.kernels.arithmetic import Arithmetic
from hmmx.engine.kernels.steps import Step
from hmmx.engine.kernels.viterbi import Origins

_CELLS_PER_BLOCK = 1 << 20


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
    def is_one_way(self) -> bool:
        return self.least == 0 and self.edges.is_one_way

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
