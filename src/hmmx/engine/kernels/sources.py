"""Where a sweep gets its emission scores, one step at a time.

`emit` fills a column with the scores at each lane's position. It returns the log of a common
factor that it took out of them, and a bound below those scores that are not truly zero.
"""

import math
from typing import NamedTuple, Protocol

from hmmx.arrays import Floats, Integers
from hmmx.engine.compiler import inlined, with_inlined_methods
from hmmx.engine.kernels.columns import Column, column_of, gather, take
from hmmx.engine.kernels.lanes import Lanes, any_lane, full_like, maximum, minimum, where


class Source(Protocol):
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
    """The log score of state j is Σ peak − (sharpness × (x − centre))², over features not NaN."""

    x: Floats  # steps × features
    parameters: Floats  # states × features × (centre, sharpness, peak)
    memory: Floats  # For a column of features.

    def emit(self, n_states: int, positions: Lanes, emitted: Column) -> tuple[Lanes, Lanes]:
        n_features, zero = self.x.shape[1], full_like(positions, 0.0)
        logs, features = column_of(zero, emitted), column_of(zero, self.memory)
        parameters = column_of(0.0, self.parameters)
        gather(features, self.x, positions)
        has_gaps = n_features == 1  # Then to look would cost as much as to allow for them.
        for feature in range(0 if has_gaps else n_features):
            has_gaps |= any_lane(features[feature] != features[feature])
        for j in range(n_states):
            log = zero
            for feature in range(n_features):
                x = features[feature]
                distance = (x - parameters[0]) * parameters[1]
                with_x = log + (parameters[2] - distance * distance)
                log = where(x == x, with_x, log) if has_gaps else with_x
                parameters = parameters + 3
            logs[j] = log
        return _from_logs(n_states, emitted, False)


@with_inlined_methods
class QuadraticForms(NamedTuple):
    """The log score of state j is peak − |W (x − centre)|², where W is lower triangular."""

    x: Floats  # steps × features
    parameters: Floats  # states × (peak, centre, the rows of W)
    memory: Floats  # For two columns of features.

    def emit(self, n_states: int, positions: Lanes, emitted: Column) -> tuple[Lanes, Lanes]:
        n_features, zero = self.x.shape[1], full_like(positions, 0.0)
        logs, features = column_of(zero, emitted), column_of(zero, self.memory)
        deviations, parameters = features + n_features, column_of(0.0, self.parameters)
        gather(features, self.x, positions)
        for j in range(n_states):
            log = zero + parameters[0]
            for feature in range(n_features):
                deviations[feature] = features[feature] - parameters[1 + feature]
            parameters = parameters + (1 + n_features)
            for row in range(n_features):
                distance = zero
                for feature in range(row + 1):
                    distance += deviations[feature] * parameters[feature]
                log, parameters = log - distance * distance, parameters + (row + 1)
            logs[j] = maximum(log, -math.inf)  # Overflow can make NaN of what is merely far away.
        return _from_logs(n_states, emitted, False)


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
    shift = logs[0]
    for j in range(1, n_states):
        shift = maximum(shift, logs[j])
    shift = where(shift == -math.inf, 0.0, shift)
    least_positive = full_like(shift, 1.0)
    for j in range(n_states):
        log = logs[j]
        score = emitted[j].from_log(log - shift)
        emitted[j] = score
        least_positive = minimum(
            least_positive, where(has_zeros & (log == -math.inf), 1.0, score[0])
        )
    return shift, least_positive
