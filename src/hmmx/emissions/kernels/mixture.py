"""Adding up a mixture's components from their logs."""

import math

import numpy as np

from hmmx.arrays import Floats
from hmmx.emissions.kernels.lanewise import log
from hmmx.emissions.kernels.translation import kernel_for
from hmmx.engine.kernels.elementary import exp
from hmmx.engine.simd.columns import Column, column_of
from hmmx.engine.simd.compiler import inlined
from hmmx.engine.simd.lanes import Lanes, full_like, maximum, where

_WIDTH = 16  # Wide, since each step of exp and log waits for the one before.
_LANES = (0,) * _WIDTH


def lay_out(log_weights: Floats) -> Floats:
    """From K×C: each component's row, repeated so that lanes can be read from any state on."""
    return log_weights.T.take(np.arange(len(log_weights) + _WIDTH), axis=1, mode="wrap")


def mix(logs: list[Floats], log_weights: Floats) -> tuple[Floats, Floats]:
    """From each component's T×K log densities: the mixture's, and the C×T×K shares in it."""
    shape, size = logs[0].shape, logs[0].size
    work = np.empty((len(logs) + 1, size + _WIDTH))
    work[:, size:] = 0
    for component, each in enumerate(logs):
        work[component, :size] = each.ravel()
    _mix(work, log_weights)
    return work[-1, :size].reshape(shape), work[:-1, :size].reshape(len(logs), *shape)


@inlined
def _lanes_at(like: Lanes, table: Floats, row: int, column: int) -> Column:
    return column_of(like, column_of(0.0, table) + (row * table.shape[1] + column))


@kernel_for()
def _mix(work: Floats, log_weights: Floats) -> None:
    """Each component's row of logs becomes its shares, and the last row gets the logs of sums."""
    n_components, n_states = len(log_weights), log_weights.shape[1] - _WIDTH
    zero = full_like(_LANES, 0.0)
    for cell in range(0, work.shape[1] - _WIDTH, _WIDTH):
        largest, total, state = zero - math.inf, zero, cell % n_states
        for component in range(n_components):
            own = _lanes_at(zero, work, component, cell)
            own[0] += _lanes_at(zero, log_weights, component, state)[0]
            largest = maximum(own[0], largest)
        largest = where(largest == -math.inf, 0.0, largest)
        for component in range(n_components):
            own = _lanes_at(zero, work, component, cell)
            own[0] = exp(own[0] - largest)
            total += own[0]
        _lanes_at(zero, work, n_components, cell)[0] = largest + log(total)
        scale = 1.0 / maximum(total, 1.0)  # The largest term is 1, unless all are 0.
        for component in range(n_components):
            own = _lanes_at(zero, work, component, cell)
            own[0] = own[0] * scale
