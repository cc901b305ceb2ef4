"""The forms in which the engine takes emission scores: how well each state explains each step."""

from collections.abc import Callable
from functools import cached_property
from typing import Protocol

import numpy as np

from hmmx.arrays import Floats, Integers, slices
from hmmx.engine.kernels.arithmetic import Best, example_of
from hmmx.engine.kernels.emitters import (
    Emitter,
    Logs,
    Probabilities,
    Quadratics,
    Shared,
)
from hmmx.engine.kernels.scoring import write_logs
from hmmx.engine.memory import fill_in_blocks, read_only, scratch
from hmmx.engine.simd.columns import room_for
from hmmx.engine.simd.lanes import N_LANES, TILE
from hmmx.normal import normal_constants

_CELLS_PER_CALL = 1 << 20  # Python sees Ctrl-C only between calls.
_STEPS = read_only(np.arange(1 << 15), np.int64)


class Scores(Protocol):
    makes_table: bool  # Whether an emitter takes memory for each of its steps and states.

    def emitter(self, start: int, stop: int, in_logs: bool) -> Emitter:
        """What a kernel reads for steps start to stop. With `in_logs`, it must hold logs."""


class SymbolTable:
    """Each state's probability of each symbol, and of a missing symbol, which comes last."""

    def __init__(self, probabilities: Floats) -> None:
        n_states, n_symbols = probabilities.shape
        table = np.ones((n_symbols + 1, n_states))
        table[:n_symbols] = probabilities.T
        self.by_symbol = read_only(table)
        self.least_positive = float(table.min() or np.where(table > 0, table, 1.0).min())

    @cached_property
    def logs_by_symbol(self) -> Floats:
        with np.errstate(divide="ignore"):
            return read_only(np.log(self.by_symbol))


class SymbolScores:
    makes_table = False

    def __init__(self, table: SymbolTable, codes: Integers) -> None:
        self.table, self.codes = table, codes

    def emitter(self, start: int, stop: int, in_logs: bool) -> Emitter:
        codes = read_only(self.codes[start:stop], np.int64)
        if in_logs:
            return Logs(self.table.logs_by_symbol, codes)
        return Probabilities(self.table.by_symbol, codes, self.table.least_positive)


class TabulatedScores:
    """The log scores at step t are log_table[codes[t]]."""

    makes_table = False

    def __init__(self, log_table: Floats, codes: Integers) -> None:
        self.log_table, self.codes = read_only(log_table), codes

    def emitter(self, start: int, stop: int, in_logs: bool) -> Emitter:
        return Logs(self.log_table, read_only(self.codes[start:stop], np.int64))


class TableScores:
    """`table(start, stop)` makes a new steps × states array of log scores for those steps."""

    makes_table = True

    def __init__(self, table: Callable[[int, int], Floats]) -> None:
        self.table = table

    def emitter(self, start: int, stop: int, in_logs: bool) -> Emitter:
        return _by_step(self.table(start, stop))


class LogScores(TableScores):
    """The same from a function in NumPy, which is asked for no more than stays in the cache."""

    def __init__(self, block: Callable[[int, int], Floats]) -> None:
        def table(start: int, stop: int) -> Floats:
            head = block(start, min(start + 256, stop))
            whole = np.empty((stop - start, head.shape[1]))
            whole[: len(head)] = head
            fill_in_blocks(whole[len(head) :], block, start + len(head))
            return whole

        super().__init__(table)


class NormalScores:
    """Independent normal densities for the features of x. A NaN is a missing value."""

    makes_table = False

    def __init__(self, x: Floats, parameters: Floats) -> None:
        self.x, self.parameters = x, parameters

    @staticmethod
    def lay_out(means: Floats, variances: Floats) -> Floats:
        """The `parameters` for K×D moments."""
        n_states, n_features = means.shape
        padded = np.zeros((n_states + -n_states % TILE, 3, n_features))
        padded[:n_states, 0], padded[:n_states, 1], padded[:n_states, 2] = normal_constants(
            means, np.sqrt(variances)
        )
        return read_only(padded.reshape(-1, TILE, 3, n_features).swapaxes(1, 3).reshape(1, -1))

    def emitter(self, start: int, stop: int, in_logs: bool) -> Emitter:
        memory = scratch("features", 1, self.x.shape[1] * N_LANES)
        return Quadratics(read_only(self.x[start:stop]), self.parameters, memory)


class SharedScores:
    """State j has the scores of state owners[j] ≤ j in `own`, which are worked out only once."""

    def __init__(self, own: Scores, owners: Integers) -> None:
        self.own, self.owners = own, read_only(owners, np.int64)
        self.makes_table, self._n_owners = True, int(owners.max()) + 1

    def emitter(self, start: int, stop: int, in_logs: bool) -> Emitter:
        # A table costs little beside so many states, and lets one kernel serve every family.
        if not isinstance(own := self.own.emitter(start, stop, True), Logs):
            own = _by_step(log_table(self.own, stop - start, self._n_owners, start))
        return Shared(own, self._n_owners, self.owners)


def log_table(scores: Scores, n_steps: int, n_states: int, start: int = 0) -> Floats:
    """The log scores of so many steps from `start`, as a table: steps × states."""
    if isinstance(scores, TableScores):
        return scores.table(start, start + n_steps)
    table, like = np.empty((n_steps, n_states)), example_of(Best, N_LANES)
    for steps in slices(n_steps, max(_CELLS_PER_CALL // n_states, N_LANES)):
        emitter = scores.emitter(start + steps.start, start + steps.stop, in_logs=True)
        memory = scratch("table", len(like), room_for(n_states) * N_LANES)
        write_logs(like, memory, emitter, table[steps])
    return table


def _by_step(table: Floats) -> Logs:
    steps = _STEPS if len(table) <= len(_STEPS) else read_only(np.arange(len(table)), np.int64)
    return Logs(read_only(table), steps[: len(table)])
