"""The NumPy functions that an `Expression` may call, under the same names, for lanes.

Each is right to a few units in the last place. A NaN gives nonsense, but does no harm.
"""

import math

from hmmx.arrays import Floats
from hmmx.engine.kernels import elementary
from hmmx.engine.simd import columns
from hmmx.engine.simd.compiler import inlined
from hmmx.engine.simd.lanes import Lanes, from_bits, maximum, minimum, to_bits, to_integer, where
from hmmx.engine.simd.lanes import any_lane as any

__all__ = ["abs", "any", "exp", "inf", "intp", "log", "log1p", "sin", "take"]
__all__ += ["maximum", "minimum", "where"]

inf, intp = math.inf, to_integer

_SHIFT = 64.0  # In binary orders. It brings the least and the greatest floats into normal range.
_LOG_OF_OVERFLOW, _LOG_OF_UNDERFLOW = 710.0, -710.0
_ROUNDER = 1.5 * 2.0**52  # Adding it rounds to an integer, which is left in the lowest bits.
_BITS_OF_ONE = 1023 << 52
# π in three parts, of which the first two are short enough to multiply by a count without error.
_PI_FIRST = math.floor(math.pi * 2**24) / 2**24
_PI_SECOND = math.pi - _PI_FIRST
_PI_THIRD = 1.2246467991473532e-16
_SINE_SERIES = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(11))


@inlined
def abs(x: Lanes) -> Lanes:
    return from_bits(to_bits(x) & (2**63 - 1))


@inlined
def take(table: Floats, indices: Lanes) -> Lanes:
    """The indices are not checked."""
    return columns.take(table, indices)


@inlined
def log(x: Lanes) -> Lanes:
    is_small = x < 1.0
    shifted = x * where(is_small, 2.0**_SHIFT, 2.0**-_SHIFT)
    found = elementary.log_times_power_of_two(shifted, where(is_small, -_SHIFT, _SHIFT))
    return where(x == math.inf, x, found)


@inlined
def log1p(x: Lanes) -> Lanes:
    """What rounding takes from 1 + x is put back by the slope of the log, which is about 1 − x."""
    rounded = 1.0 + x
    lost = (x - (rounded - 1.0)) * (1.0 - x)
    return log(rounded) + where(x < 1.0, lost, 0.0)


@inlined
def exp(x: Lanes) -> Lanes:
    within = minimum(maximum(x, _LOG_OF_UNDERFLOW), _LOG_OF_OVERFLOW)
    mantissa, exponent = elementary.split_exp(within)
    return (2.0 * mantissa) * elementary.power_of_two(exponent - 1.0)


@inlined
def sin(x: Lanes) -> Lanes:
    """Whole half turns are taken off, and each changes the sign."""
    biased = x * (1 / math.pi) + _ROUNDER
    turns = biased - _ROUNDER
    rest = ((x - turns * _PI_FIRST) - turns * _PI_SECOND) - turns * _PI_THIRD
    rest = minimum(maximum(rest, -2.0), 2.0)  # Past 1e16 a float has no angle, but needs a sine.
    sign = from_bits((to_bits(biased) << 63) | _BITS_OF_ONE)
    return sign * rest * elementary.polynomial(rest * rest, _SINE_SERIES)
