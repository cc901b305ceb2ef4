"""The three kinds of number that the recursion runs on.

`Scaled` is a plain float: fast, and right until something that matters underflows, which `audit`
detects. `Wide` has an exponent of its own and cannot underflow. `Best` takes the maximum where
the others add, which turns the forward algorithm into Viterbi's.

They have the same methods. Those that make a number use `self` only for its type and width.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hmmx.arrays import Floats
from hmmx.engine.kernels.elementary import (
    exp,
    log_times_power_of_two,
    power_of_two,
    split_exp,
    split_float,
)
from hmmx.engine.simd.columns import Column
from hmmx.engine.simd.compiler import with_inlined_methods
from hmmx.engine.simd.lanes import (
    N_LANES,
    VECTOR_WIDTH,
    Lanes,
    any_lane,
    full_like,
    maximum,
    minimum,
    where,
)

Number: TypeAlias = Any

# A term that underflows loses under 2⁻¹⁰²². UNDERFLOW allows for many terms, and for rescaling;
# a sum of at least SAFE has not felt such a loss.
UNDERFLOW = 2.0**-990
SAFE = 2.0**-880
FADED = 2.0**-250  # Scaling waits for this, which leaves room for α × β and for a sudden fall.


@with_inlined_methods
class Scaled(NamedTuple):
    value: Lanes

    @staticmethod
    def planes(probabilities: Floats) -> Floats:
        """Probabilities as the memory of a column."""
        return probabilities[np.newaxis]

    def zero(self) -> "Scaled":
        return Scaled(full_like(self.value, 0.0))

    def plus(self, other: "Scaled") -> "Scaled":
        return Scaled(self.value + other.value)

    def times(self, other: "Scaled") -> "Scaled":
        return Scaled(self.value * other.value)

    def reciprocal(self) -> "Scaled":
        """1 / self; or 1 where self is zero, or so near it that the audit will fail."""
        return Scaled(1.0 / where(self.value < UNDERFLOW, 1.0, self.value))

    def tidy(self) -> "Scaled":
        """The same number, fit for any number of further operations."""
        return self

    def signed_as(self, other: Lanes) -> "Scaled":
        """Negated where `other` is negative. Such a number is only for `times`, and for results."""
        return Scaled(where(other < 0.0, 0.0 - self.value, self.value))

    def from_probability(self, probability: Lanes) -> "Scaled":
        return Scaled(probability)

    def from_log(self, log: Lanes) -> "Scaled":
        return Scaled(exp(log))

    def from_seam(self, first: Lanes, second: Lanes) -> "Scaled":
        """Seams hold wide numbers. One that is out of range must not pass for an exact zero."""
        return Scaled(first * power_of_two(maximum(second, -1022.0)))

    def to_seam(self) -> tuple[Lanes, Lanes]:
        mantissa, exponent = split_float(self.value)
        is_zero = self.value == 0.0
        return where(is_zero, 0.0, mantissa), where(is_zero, -math.inf, exponent)

    def to_probability(self) -> Lanes:
        return self.value

    def to_log(self, orders: Lanes) -> Lanes:
        """The log of this number, with so many orders of magnitude put back."""
        return log_times_power_of_two(self.value, orders)

    def has_faded(self, least_weight: float) -> bool:
        """Whether a step from this total calls for scaling and an audit, in any lane."""
        return bool(any_lane(self.value * least_weight < FADED))

    def scaling(self) -> tuple["Scaled", Lanes]:
        """A factor that brings this number near 1, and the orders of magnitude that it takes out.

        It is a power of two, so no digit depends on when a neighbouring lane called for it.
        """
        _, exponent = split_float(where(self.value < UNDERFLOW, 1.0, self.value))
        return Scaled(power_of_two(0.0 - exponent)), exponent

    def is_below(self, danger: float) -> Lanes:
        """Whether this is below a level that matters only to numbers that can underflow."""
        return self.value < danger

    def audit(
        self, predicted: Column, n_states: int, least_weight: float, least_term: Lanes
    ) -> tuple[Lanes, Lanes]:
        """Where a step's results are doubtful, and a bound below those that are not zero.

        `self` is the total of the step's input, and `least_weight` the least entry of its matrix.
        A zero is exact if none of that step's terms, all `least_term` or more, could underflow.
        """
        least = least_positive = self.value * least_weight
        if any_lane(least < SAFE):
            least = least_positive = full_like(least, 1.0)
            for j in range(n_states):
                value = predicted[j].value
                least = minimum(least, value)
                least_positive = minimum(least_positive, where(value == 0.0, 1.0, value))
        doubtful = (least_positive < SAFE) | ((least == 0.0) & (least_term < UNDERFLOW))
        return doubtful, least_positive


@with_inlined_methods
class Wide(NamedTuple):
    """mantissa × 2^exponent. The exponent is a whole float, and -inf for zero.

    Unlike a log, it keeps all 53 bits down to 2^(−2⁵³), and adding needs no `exp`.
    """

    mantissa: Lanes
    exponent: Lanes

    @staticmethod
    def planes(probabilities: Floats) -> Floats:
        half_mantissa, exponent = np.frexp(probabilities)
        return np.stack([2 * half_mantissa, np.where(probabilities > 0, exponent - 1, -np.inf)])

    @staticmethod
    def planes_from_logs(logs: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            exponent = np.floor(logs / math.log(2))
            mantissa = np.where(logs < -1e15, 1.0, np.exp(logs - exponent * math.log(2)))
        return np.stack([np.where(exponent > -np.inf, mantissa, 0.0), exponent])

    def zero(self) -> "Wide":
        return Wide(full_like(self.mantissa, 0.0), full_like(self.mantissa, -math.inf))

    def plus(self, other: "Wide") -> "Wide":
        exponent = maximum(self.exponent, other.exponent)
        mine = self.mantissa * power_of_two(self.exponent - exponent)
        return Wide(mine + other.mantissa * power_of_two(other.exponent - exponent), exponent)

    def times(self, other: "Wide") -> "Wide":
        return Wide(self.mantissa * other.mantissa, self.exponent + other.exponent)

    def reciprocal(self) -> "Wide":
        is_zero = self.mantissa == 0.0
        exponent = where(is_zero, 0.0, 0.0 - self.exponent)
        return Wide(1.0 / where(is_zero, 1.0, self.mantissa), exponent)

    def tidy(self) -> "Wide":
        mantissa, exponent = split_float(self.mantissa)
        exponent += self.exponent
        return Wide(where(exponent == -math.inf, 0.0, mantissa), exponent)

    def signed_as(self, other: Lanes) -> "Wide":
        return Wide(where(other < 0.0, 0.0 - self.mantissa, self.mantissa), self.exponent)

    def from_probability(self, probability: Lanes) -> "Wide":
        # The factor 2^128 makes a subnormal probability normal.
        return Wide(probability * 2.0**128, where(probability == 0.0, -math.inf, -128.0))

    def from_log(self, log: Lanes) -> "Wide":
        mantissa, exponent = split_exp(log)
        mantissa = where(log < -1e15, 1.0, mantissa)  # The exponent alone has all the precision.
        return Wide(where(exponent == -math.inf, 0.0, mantissa), exponent)

    def from_seam(self, first: Lanes, second: Lanes) -> "Wide":
        """The first part may be any probability, so that a start needs no converting."""
        number = self.from_probability(first).tidy()
        return Wide(number.mantissa, number.exponent + second)

    def to_seam(self) -> tuple[Lanes, Lanes]:
        tidy = self.tidy()
        return tidy.mantissa, tidy.exponent

    def to_probability(self) -> Lanes:
        return self.mantissa * power_of_two(minimum(self.exponent, 1000.0))

    def to_log(self, orders: Lanes) -> Lanes:
        return log_times_power_of_two(self.mantissa, self.exponent + orders)

    def has_faded(self, least_weight: float) -> bool:
        return True  # An outlier left in the exponents would swamp the steps after it.

    def scaling(self) -> tuple["Wide", Lanes]:
        exponent = where(self.mantissa == 0.0, 0.0, self.exponent)
        return Wide(full_like(exponent, 1.0), 0.0 - exponent), exponent

    def is_below(self, danger: float) -> Lanes:
        return full_like(self.mantissa, False)

    def audit(
        self, predicted: Column, n_states: int, least_weight: float, least_term: Lanes
    ) -> tuple[Lanes, Lanes]:
        return self.is_below(SAFE), least_term


@with_inlined_methods
class Best(NamedTuple):
    """The log-probability of the best of several paths."""

    log: Lanes

    @staticmethod
    def planes(probabilities: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(probabilities)[np.newaxis]

    @staticmethod
    def planes_from_logs(logs: Floats) -> Floats:
        return logs[np.newaxis]

    def zero(self) -> "Best":
        return Best(full_like(self.log, -math.inf))

    def plus(self, other: "Best") -> "Best":
        return Best(maximum(other.log, self.log))

    def times(self, other: "Best") -> "Best":
        return Best(self.log + other.log)

    def reciprocal(self) -> "Best":
        return Best(where(self.log == -math.inf, 0.0, 0.0 - self.log))

    def tidy(self) -> "Best":
        return self

    def from_probability(self, probability: Lanes) -> "Best":
        return Best(log_times_power_of_two(probability * 2.0**128, -128.0))

    def from_log(self, log: Lanes) -> "Best":
        return Best(log)

    def from_seam(self, first: Lanes, second: Lanes) -> "Best":
        return Best(first)

    def to_seam(self) -> tuple[Lanes, Lanes]:
        return self.log, full_like(self.log, 0.0)

    def to_log(self, orders: Lanes) -> Lanes:
        return self.log + orders

    def has_faded(self, least_weight: float) -> bool:
        return True  # Or a tie would be broken by when a neighbouring lane called for scaling.

    def scaling(self) -> tuple["Best", Lanes]:
        scale = self.reciprocal()
        return scale, 0.0 - scale.log

    def is_below(self, danger: float) -> Lanes:
        return full_like(self.log, False)

    def audit(
        self, predicted: Column, n_states: int, least_weight: float, least_term: Lanes
    ) -> tuple[Lanes, Lanes]:
        return self.is_below(SAFE), least_term


Arithmetic: TypeAlias = type[Scaled] | type[Wide] | type[Best]


def example_of(arithmetic: Arithmetic, width: int) -> Number:
    """A value from whose type a kernel learns its arithmetic and its number of lanes."""
    return _EXAMPLES[arithmetic, width]


_EXAMPLES: dict[tuple[Arithmetic, int], Number] = {
    (kind, width): kind._make([0.0 if width == 1 else (0.0,) * width] * len(kind._fields))
    for kind in (Scaled, Wide, Best)
    for width in (1, VECTOR_WIDTH, N_LANES)
}
