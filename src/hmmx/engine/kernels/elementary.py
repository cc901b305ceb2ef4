"""exp, log and powers of two on lanes, to a few units in the last place.

Numba's own `exp` and `log` take one number at a time.
"""

import math

from hmmx.engine.simd.compiler import inlined
from hmmx.engine.simd.lanes import Lanes, from_bits, full_like, maximum, to_bits, where

_BIAS = 1023.0
_MANTISSA_BITS = 52
_MANTISSA_MASK = (1 << _MANTISSA_BITS) - 1
_BITS_OF_ONE = int(_BIAS) << _MANTISSA_BITS
# Adding this rounds a small number to an integer, and leaves that in the sum's lowest bits.
_ROUNDER = 1.5 * 2.0**_MANTISSA_BITS
_BITS_OF_ROUNDER = (int(_BIAS) + _MANTISSA_BITS) << _MANTISSA_BITS | 1 << (_MANTISSA_BITS - 1)

_LN2 = math.log(2)
_ROOT2 = math.sqrt(2)
# 1 + x + x² × a Chebyshev fit (mpmath.chebyfit) for |x| ≤ ½ log 2: within 1e-15.
_EXP_SERIES = (
    1.0,
    1.0,
    0.5,
    0.1666666666664829,
    0.04166666666665136,
    0.008333333353729397,
    0.0013888888905881542,
    0.00019841208732536384,
    2.4801536388690766e-05,
    2.762511557828763e-06,
    2.761380686153829e-07,
)
_ATANH_SERIES = tuple(2 / n for n in range(1, 21, 2))


@inlined
def power_of_two(exponent: Lanes) -> Lanes:
    """2^exponent for whole numbers up to 1023. Below -1022, and for NaN, it is 0."""
    return from_bits(to_bits(maximum(exponent, -_BIAS) + (_ROUNDER + _BIAS)) << _MANTISSA_BITS)


@inlined
def split_float(value: Lanes) -> tuple[Lanes, Lanes]:
    """(m, e) with value = m × 2^e and 1 ≤ m < 2, for a positive normal number."""
    bits = to_bits(value)
    exponent = from_bits((bits >> _MANTISSA_BITS) | _BITS_OF_ROUNDER) - (_ROUNDER + _BIAS)
    return from_bits(bits & _MANTISSA_MASK | _BITS_OF_ONE), exponent


@inlined
def split_exp(log: Lanes) -> tuple[Lanes, Lanes]:
    """(m, e) with exp(log) = m × 2^e and m near 1. Below about -1e15, m is garbage."""
    exponent = (log * (1 / _LN2) + _ROUNDER) - _ROUNDER
    remainder = log - exponent * _LN2  # Any error is less than the rounding of `log` itself.
    return polynomial(remainder, _EXP_SERIES), exponent


@inlined
def exp(log: Lanes) -> Lanes:
    """For a log of at most 0. A result below 2⁻¹⁰²² is 0."""
    log = maximum(log, -_BIAS * _LN2)
    biased = log * (1 / _LN2) + (_ROUNDER + _BIAS)
    remainder = log - (biased - (_ROUNDER + _BIAS)) * _LN2
    return polynomial(remainder, _EXP_SERIES) * from_bits(to_bits(biased) << _MANTISSA_BITS)


@inlined
def log_times_power_of_two(value: Lanes, power: Lanes) -> Lanes:
    """log(value × 2^power), for a value that is zero or a positive normal number."""
    mantissa, exponent = split_float(value * _ROOT2)
    mantissa = value * power_of_two(0.0 - exponent)  # Between √½ and √2, and so exact near 1.
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    log = ratio * polynomial(ratio * ratio, _ATANH_SERIES) + (exponent + power) * _LN2
    return where(value == 0.0, -math.inf, log)


@inlined
def polynomial(x: Lanes, coefficients: tuple[float, ...]) -> Lanes:
    """Σₙ coefficients[n] xⁿ."""
    total = full_like(x, coefficients[-1])
    for n in range(len(coefficients) - 2, -1, -1):
        total = total * x + coefficients[n]
    return total
