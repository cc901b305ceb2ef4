"""Turning counts into probabilities that leave room for what was never seen."""

import numpy as np

from hmmx.arrays import Floats

UNSEEN_COUNT = 0.5  # added to the count of every label


def witten_bell(counts: Floats, fallback: Floats, caution: float) -> Floats:
    """Mix each row of counts with a cruder estimate, which gets `caution` pseudo-counts for every
    distinct outcome in the row: a context that often surprised will surprise again."""
    doubt = caution * np.maximum(np.count_nonzero(counts, axis=-1, keepdims=True), 1)
    mixed: Floats = (counts + doubt * fallback) / (counts.sum(axis=-1, keepdims=True) + doubt)
    return mixed
