"""The functions of NumPy and SciPy that an `Expression` may call, under the same names, for lanes.

Each is right to a few units in the last place, or as it says. A NaN gives nonsense, but no fault.
"""

import math

from hmmx.engine.kernels import elementary
from hmmx.engine.simd import columns
from hmmx.engine.simd.compiler import inlined
from hmmx.engine.simd.lanes import (
    Lanes,
    any_lane,
    from_bits,
    maximum,
    minimum,
    to_bits,
    to_integer,
    where,
)

__all__ = ["abs", "arctanh", "count_nonzero", "digamma", "exp", "gammaln", "intp", "log", "log1p"]
__all__ += ["maximum", "minimum", "sin", "take", "trigamma", "where"]

count_nonzero = any_lane  # Only whether it is 0 is right.
intp, take = to_integer, columns.take

_SHIFT = 64.0  # In binary orders. It brings the least and the greatest floats into normal range.
_LOG_OF_OVERFLOW, _LOG_OF_UNDERFLOW = 710.0, -710.0
_ROUNDER = 1.5 * 2.0**52  # Adding it rounds to an integer, which is left in the lowest bits.
_BITS_OF_ONE = 1023 << 52
# π in three parts, of which the first two are short enough to multiply by a count without error.
_PI_FIRST = math.floor(math.pi * 2**24) / 2**24
_PI_SECOND = math.pi - _PI_FIRST
_PI_THIRD = 1.2246467991473532e-16
_ARCTANH_SERIES = tuple(1 / n for n in range(1, 21, 2))
_SINE_SERIES = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(11))
_SERIES_FROM = 10  # The gamma function is stepped up by so much, to where its series converge.
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)
_DIGAMMA_SERIES = tuple(each / (2 * n + 2) for n, each in enumerate(_BERNOULLI))
_GAMMALN_SERIES = tuple(each / (2 * n + 1) for n, each in enumerate(_DIGAMMA_SERIES))


@inlined
def abs(x: Lanes) -> Lanes:
    return from_bits(to_bits(x) & (2**63 - 1))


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
def arctanh(x: Lanes) -> Lanes:
    """Only for |x| ≤ 1/6."""
    return x * elementary.polynomial(x * x, _ARCTANH_SERIES)


@inlined
def exp(x: Lanes) -> Lanes:
    """To within the effect of rounding x. A result below 2⁻¹⁰²¹ may be 0."""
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


@inlined
def gammaln(x: Lanes) -> Lanes:
    """For 0 < x < 1e20, to within the rounding of (x + 10) log(x + 10)."""
    z, product = x + _SERIES_FROM, x
    for n in range(1, _SERIES_FROM):
        product = product * (x + n)
    series = elementary.polynomial(1.0 / (z * z), _GAMMALN_SERIES) / z
    return (z - 0.5) * log(z) - z + series - log(product * (1 / math.sqrt(2 * math.pi)))


@inlined
def digamma(x: Lanes) -> Lanes:
    """For x > 0, to within the rounding of log(x + 10) + 1 / x."""
    inverse = 1.0 / (x + _SERIES_FROM)
    series = 0.5 + inverse * elementary.polynomial(inverse * inverse, _DIGAMMA_SERIES)
    total = log(x + _SERIES_FROM) - inverse * series
    for n in range(_SERIES_FROM):
        total = total - 1.0 / (x + n)
    return total


@inlined
def trigamma(x: Lanes) -> Lanes:
    inverse = 1.0 / (x + _SERIES_FROM)
    series = 0.5 + inverse * elementary.polynomial(inverse * inverse, _BERNOULLI)
    total = inverse * (1.0 + inverse * series)
    for n in range(_SERIES_FROM):
        inverse = 1.0 / (x + n)
        total = total + inverse * inverse
    return total
