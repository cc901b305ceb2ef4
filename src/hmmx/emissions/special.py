"""Pieces of log densities, arranged so that large counts and shapes cost no digits.

n log λ − λ − log n! subtracts huge terms when n is large. As `log_peak` less `deviance`,
both parts are small.
"""

import math

import numpy as np

from hmmx.arrays import Floats

_STIRLING_FROM = 32


def log_peak(n: Floats) -> Floats:
    """n log n − n − log n!, the Poisson log probability of n at rate n. It takes any n ≥ 0."""
    from scipy.special import gammaln, xlogy

    small, large = np.minimum(n, _STIRLING_FROM), np.maximum(n, _STIRLING_FROM)
    r = (1 / large) ** 2
    series = (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r / 1680))) / large
    stirling = -0.5 * (math.log(2 * math.pi) + np.log(large)) - series
    return np.where(n < _STIRLING_FROM, xlogy(small, small) - small - gammaln(small + 1), stirling)


def deviance(counts: Floats | float, rates: Floats) -> Floats:
    """n log(n / λ) − (n − λ), without cancellation where n is near λ."""
    excess = counts - rates
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        near = abs(excess) < 0.5 * rates
        log_ratio = np.where(near, np.log1p(excess / rates), np.log(counts) - np.log(rates))
        return np.where(counts == 0, rates, counts * log_ratio - excess)


def digamma_gap(z: Floats) -> tuple[Floats, Floats]:
    """log z − ψ(z), and its slope. For large z the difference would cancel, so a series is used."""
    from scipy.special import digamma, zeta

    inverse = 1 / np.maximum(z, _STIRLING_FROM)
    r = inverse**2
    gaps = inverse / 2 + r * (1 / 12 - r * (1 / 120 - r * (1 / 252 - r / 240)))
    slopes = -r * (1 / 2 + inverse * (1 / 6 - r * (1 / 30 - r * (1 / 42 - r / 30))))
    is_small = z < _STIRLING_FROM
    small = z[is_small]
    gaps[is_small], slopes[is_small] = np.log(small) - digamma(small), 1 / small - zeta(2, small)
    return gaps, slopes
