"""Emitters: where a sweep gets its emission scores, one step at a time.

`emit` fills a column with the scores at each lane's position. It returns the log of a common
factor that it took out of them, and a bound below those scores that are not truly zero.
"""

import math
from typing import NamedTuple, Protocol

from hmmx.arrays import Floats, Integers
from hmmx.engine.kernels.elementary import power_of_two
from hmmx.engine.simd.columns import Column, column_of, gather, take, tiles_of
from hmmx.engine.simd.compiler import inlined, with_inlined_methods
from hmmx.engine.simd.lanes import TILE, Lanes, full_like, maximum, minimum, side_by_side, where
from hmmx.normal import normal_log_density

_BITS_IN_A_NAT = 1 / math.log(2)

inlined(normal_log_density)


class Emitter(Protocol):
    def emit(self, n_states: int, positions: Lanes, emitted: Column) -> tuple[Lanes, Lanes]: ...


@with_inlined_methods
class Probabilities(NamedTuple):
    """The scores at step t are table[rows[t]]."""

    table: Floats
    rows: Integers
    least_positive: float

    def emit(self, n_states: int, positions: Lanes, emitted: Column) -> tuple[Lanes, Lanes]:
        gather(emitted, self.table, take(self.rows, positions))
        for j in range(n_states):
            emitted[j] = emitted[j].from_probability(emitted[j][0])
        return 0.0, self.least_positive


@with_inlined_methods
class Logs(NamedTuple):
    """The log scores at step t are table[rows[t]]."""

    table: Floats
    rows: Integers

    def emit(self, n_states: int, positions: Lanes, emitted: Column) -> tuple[Lanes, Lanes]:
        gather(emitted, self.table, take(self.rows, positions))
        return _from_logs(n_states, emitted, True)


@with_inlined_methods
class Quadratics(NamedTuple):
    """The log score of a state is the sum of its normal log densities, over features not NaN."""

    x: Floats  # steps × features
    parameters: Floats  # tiles × features × (centre, sharpness, peak) × the states of a tile
    memory: Floats  # For a column of features.

    def emit(self, n_states: int, positions: Lanes, emitted: Column) -> tuple[Lanes, Lanes]:
        zero = full_like(positions, 0.0)
        logs, features = tiles_of(column_of(zero, emitted)), column_of(zero, self.memory)
        parameters = column_of(0.0, self.parameters)
        gather(features, self.x, positions)
        for tile in range(count_tiles(n_states)):
            log = for_each_of_tile(zero)
            for feature in range(self.x.shape[1]):
                x = for_each_of_tile(features[feature])
                centre, parameters = _next_of_tile(parameters, zero)
                sharpness, parameters = _next_of_tile(parameters, zero)
                peak, parameters = _next_of_tile(parameters, zero)
                log = where(x == x, log + normal_log_density(x, centre, sharpness, peak), log)
            logs[tile] = log
        return _from_logs(n_states, emitted, False)


@with_inlined_methods
class Shared(NamedTuple):
    """State j has the score that another emitter, with fewer states, gives to owners[j].

    No owner is above its state, so the scores can be spread in place, from the last one down.
    """

    own: Emitter
    n_owners: int
    owners: Integers

    def emit(self, n_states: int, positions: Lanes, emitted: Column) -> tuple[Lanes, Lanes]:
        shift, least = self.own.emit(self.n_owners, positions, emitted)
        for j in range(n_states - 1, -1, -1):
            emitted[j] = emitted[self.owners[j]]
        return shift, least


@with_inlined_methods
class Replay(NamedTuple):
    """The scores that an earlier sweep left in place."""

    least_positive: Lanes

    def emit(self, n_states: int, positions: Lanes, emitted: Column) -> tuple[Lanes, Lanes]:
        return 0.0, self.least_positive


@inlined
def _from_logs(n_states: int, emitted: Column, has_zeros: bool) -> tuple[Lanes, Lanes]:
    """Shifting by the greatest log keeps an outlier from swamping the steps after it."""
    logs = column_of(emitted[0][0], emitted)
    shift, least = full_like(logs[0], -math.inf), full_like(logs[0], math.inf)
    for j in range(n_states):
        log = logs[j]
        shift = maximum(log, shift)
        least = minimum(where(has_zeros & (log == -math.inf), math.inf, log), least)
    shift = where(shift == -math.inf, 0.0, shift)
    # A whole tile at once, or each term of exp's series would wait for the one before.
    tiles, shifts = tiles_of(emitted), for_each_of_tile(shift)
    for tile in range(count_tiles(n_states)):
        tiles[tile] = tiles[tile].from_log(tiles[tile][0] - shifts)
    return shift, power_of_two(minimum((least - shift) * _BITS_IN_A_NAT - 1.0, 0.0))


@inlined
def count_tiles(n_states: int) -> int:
    return (n_states + TILE - 1) // TILE


@inlined
def for_each_of_tile(value: Lanes) -> Lanes:
    return side_by_side((value, value, value, value))


@inlined
def _next_of_tile(parameters: Column, like: Lanes) -> tuple[Lanes, Column]:
    """A parameter of each state of a tile, in every lane; and the parameters that follow."""
    first, second = full_like(like, parameters[0]), full_like(like, parameters[1])
    third, fourth = full_like(like, parameters[2]), full_like(like, parameters[3])
    return side_by_side((first, second, third, fourth)), parameters + TILE
