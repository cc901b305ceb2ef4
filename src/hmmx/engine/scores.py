"""The forms in which the engine takes emission scores: how well each state explains each step."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Floats, Integers
from hmmx.engine.kernels.lanes import N_LANES
from hmmx.engine.kernels.sources import Logs, Probabilities, Quadratics, Source
from hmmx.engine.memory import scratch

_BLOCK_CELLS = 1 << 15  # NumPy's temporaries for a block of this size stay in the cache.


class Scores(Protocol):
    def source(self, start: int, stop: int, in_logs: bool) -> Source:
        """What a kernel reads for steps start to stop. With `in_logs`, it must hold logs."""


class SymbolTable:
    """Each state's probability of each symbol, and of a missing symbol, which comes last."""

    def __init__(self, probabilities: Floats) -> None:
        n_states, n_symbols = probabilities.shape
        table = np.ones((n_symbols + 1, n_states))
        table[:n_symbols] = probabilities.T
        self.by_symbol = _frozen(table, np.float64)
        self.least_positive = float(table.min() or np.where(table > 0, table, 1.0).min())

    @cached_property
    def logs_by_symbol(self) -> Floats:
        with np.errstate(divide="ignore"):
            return _frozen(np.log(self.by_symbol), np.float64)


class SymbolScores:
    def __init__(self, table: SymbolTable, codes: Integers) -> None:
        self.table, self.codes = table, codes

    def source(self, start: int, stop: int, in_logs: bool) -> Source:
        codes = _frozen(self.codes[start:stop], np.int64)
        if in_logs:
            return Logs(self.table.logs_by_symbol, codes)
        return Probabilities(self.table.by_symbol, codes, self.table.least_positive)


class TabulatedScores:
    """The log scores at step t are log_table[codes[t]]."""

    def __init__(self, log_table: Floats, codes: Integers) -> None:
        self.log_table, self.codes = _frozen(log_table, np.float64), codes

    def source(self, start: int, stop: int, in_logs: bool) -> Source:
        return Logs(self.log_table, _frozen(self.codes[start:stop], np.int64))


class LogScores:
    """`block(start, stop)` gives the steps × states log scores of a range of steps."""

    def __init__(self, block: Callable[[int, int], Floats]) -> None:
        self.block = block

    def source(self, start: int, stop: int, in_logs: bool) -> Source:
        table = self.block(start, min(start + 256, stop))
        if len(table) < stop - start:
            head, table = table, np.empty((stop - start, table.shape[1]))
            table[: len(head)] = head
            n_rows = max(len(head), _BLOCK_CELLS // table.shape[1])
            for first in range(start + len(head), stop, n_rows):
                last = min(first + n_rows, stop)
                table[first - start : last - start] = self.block(first, last)
        return Logs(_frozen(table, np.float64), _frozen(np.arange(stop - start), np.int64))


class NormalScores:
    """Independent normal densities for the features of x. A NaN is a missing value."""

    def __init__(self, x: Floats, means: Floats, variances: Floats) -> None:
        self.x = x
        parameters = np.empty((*means.shape, 3))
        parameters[..., 0] = means
        parameters[..., 1] = sharpness = math.sqrt(0.5) / np.sqrt(variances)
        parameters[..., 2] = np.log(sharpness / math.sqrt(math.pi))
        self.parameters = parameters.reshape(1, -1)

    def source(self, start: int, stop: int, in_logs: bool) -> Source:
        memory = scratch("features", 1, self.x.shape[1] * N_LANES)
        return Quadratics(_frozen(self.x[start:stop], np.float64), self.parameters, memory)


def _frozen(array: NDArray[Any], dtype: type) -> NDArray[Any]:
    """One kind of array for Numba, which would compile again for each type, order and flag."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view
