"""Coordinates for symbols, by which steps can be grouped before any model exists."""

import math

import numpy as np

from hmmx.arrays import Floats, Integers

_MOST_INDICATORS = 48


def embed(codes: Integers, n_symbols: int, n_states: int) -> Floats:
    """T×F. The code `n_symbols`, for a missing step, is at the origin."""
    codes = codes.astype(np.intp)
    counts = np.bincount(codes, minlength=n_symbols + 1)
    seen = np.flatnonzero(counts[:-1])
    if len(seen) <= _MOST_INDICATORS:
        points = np.eye(len(seen))
    else:
        points = _by_neighbours(codes, seen, min(n_states, _MOST_INDICATORS - 1))
    shares = counts[seen] / max(counts[seen].sum(), 1)
    points -= shares @ points
    if len(seen) <= _MOST_INDICATORS:
        points /= np.sqrt(shares)  # A rare symbol says more.
    table = np.zeros((n_symbols + 1, max(points.shape[1], 1)))
    table[seen, : points.shape[1]] = points / (math.sqrt((shares @ points**2).sum()) or 1)
    return table[codes]


def _by_neighbours(codes: Integers, seen: Integers, n_dimensions: int) -> Floats:
    """Symbols of one state have similar neighbours, so the table of pairs has rank K at most."""
    from scipy.sparse import coo_array, diags_array, hstack
    from scipy.sparse.linalg import svds

    size = int(codes.max()) + 1
    pairs = coo_array((np.ones(len(codes) - 1), (codes[:-1], codes[1:])), shape=(size, size))
    counts = pairs.tocsr()[seen][:, seen]
    totals: Floats = counts.sum(axis=0) + counts.sum(axis=1)
    weights = 1 / np.sqrt(totals + totals.mean() / 4 + 1)  # Rare symbols are mostly noise.
    scaled = diags_array(weights) @ counts @ diags_array(weights)
    if not scaled.nnz:
        return np.zeros((len(seen), 1))
    vectors, sizes, _ = svds(hstack([scaled, scaled.T]), n_dimensions, rng=0)
    points: Floats = vectors * sizes * weights[:, None]
    return points
