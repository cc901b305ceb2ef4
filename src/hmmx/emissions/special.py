"""Pieces of log densities, arranged so that large counts and shapes cost no digits.

n log λ − λ − log n! subtracts huge terms when n is large. As `log_peak` less `deviance`,
both parts are small. An `Expression` may call any of these.
"""

import math
from typing import Any

import numpy as np

from hmmx.arrays import Floats

_STIRLING_FROM = 32.0
_LOG_2PI = math.log(2 * math.pi)
_LEAST = math.ulp(0)
_N_LISTED = 1024.0
_LOG_FACTORIALS: Floats = np.array([math.lgamma(n + 1) for n in range(int(_N_LISTED))])
_LARGE_RATE = 100.0  # Below this, n log(n / λ) is too small for its rounding to matter.


def log_peak(n: Floats) -> Floats:
    """n log n − n − log n!, the Poisson log probability of n at rate n. It takes any n ≥ 0."""
    log_n = np.log(np.maximum(n, _LEAST))
    if not np.count_nonzero(n <= _STIRLING_FROM):
        return _stirling(n, log_n)
    peaks = n * log_n - n - gammaln(n + 1.0)
    if np.count_nonzero(n > _STIRLING_FROM):
        peaks = np.where(n > _STIRLING_FROM, _stirling(np.maximum(n, 1.0), log_n), peaks)
    return peaks


def log_peak_of_count(n: Floats, log_n: Floats) -> Floats:
    """The same for whole numbers, without SciPy."""
    peaks = np.where(n > 0, n * log_n - n, 0.0) - _listed_log_factorial(n)
    return np.where(n > _STIRLING_FROM, _stirling(n, log_n), peaks)


def log_factorial(n: Floats) -> Floats:
    logs = _listed_log_factorial(n)
    if np.count_nonzero(n > _N_LISTED - 1):
        log_n = np.log(n)
        logs = np.where(n < _N_LISTED, logs, n * (log_n - 1.0) - _stirling(n, log_n))
    return logs


def _listed_log_factorial(n: Floats) -> Floats:
    places: Any = np.intp(np.minimum(np.maximum(n, 0.0), _N_LISTED - 1))
    logs: Floats = np.take(_LOG_FACTORIALS, places)
    return logs


def _stirling(n: Floats, log_n: Floats) -> Floats:
    inverse = 1.0 / n
    r = inverse * inverse
    series = inverse * (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r * (1 / 1680))))
    return -0.5 * (_LOG_2PI + log_n) - series


def deviance(counts: Floats, rates: Floats, log_ratios: Floats) -> Floats:
    """n log(n / λ) − (n − λ), without cancellation where n is large and near λ.

    `log_ratios` is log n − log λ. The caller has those logs already, and mostly they will do.
    """
    excess = counts - rates
    if np.count_nonzero(rates > _LARGE_RATE):
        share = excess / (counts + rates)
        cancels = (rates > _LARGE_RATE) & (np.abs(share) < 1 / 6)
        log_ratios = np.where(cancels, 2.0 * np.arctanh(share), log_ratios)
    return np.where(counts == 0, rates, counts * log_ratios - excess)


def log_gap(ratios: Floats) -> Floats:
    """r − 1 − log r, which is 0 at 1, and positive elsewhere."""
    gaps: Floats = ratios - 1.0 - np.log(ratios)
    return gaps


def digamma_gap(z: Floats) -> tuple[Floats, Floats]:
    """log z − ψ(z), and its slope. For large z the difference would cancel, so a series is used."""
    inverse = 1.0 / np.maximum(z, _STIRLING_FROM)
    r = inverse * inverse
    gaps = 0.5 * inverse + r * (1 / 12 - r * (1 / 120 - r * (1 / 252 - r * (1 / 240))))
    slopes = r * (inverse * (r * (1 / 30 - r * (1 / 42 - r * (1 / 30))) - 1 / 6) - 0.5)
    is_small = z < _STIRLING_FROM
    if np.count_nonzero(is_small):
        gaps = np.where(is_small, np.log(z) - digamma(z), gaps)
        slopes = np.where(is_small, 1.0 / z - trigamma(z), slopes)
    return gaps, slopes


# SciPy's special functions take a while to import, so that waits until one is called.


def gammaln(x: Floats) -> Floats:
    from scipy import special

    return special.gammaln(x)


def digamma(x: Floats) -> Floats:
    from scipy import special

    return special.digamma(x)


def trigamma(x: Floats) -> Floats:
    from scipy import special

    return special.zeta(2, x)
