"""Outliers so huge that even a `Wide` exponent rounds, such as a fill value of 1e20.

Each step's scores are measured from its best state. If no possible path goes through that state,
the states that matter are all left some 2⁵³ binary orders down, and their differences are lost.
The cure is to strike out the states that are on no path, and to run again.
"""

from collections.abc import Sequence

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.engine.chain import Chain
from hmmx.engine.likelihood import log_likelihoods
from hmmx.engine.scores import Scores, TabulatedScores, log_table
from hmmx.engine.trellises import log_trellis
from hmmx.errors import HMMError

_SUSPECT = 2.0**30  # With a smaller log-likelihood, no state that matters was ever far down.
_BLURRED = 2.0**51


class BlurredError(HMMError):
    """Every path of these sequences is so far down that floats cannot tell them apart."""

    sequences: Integers


class _Sharpened(TabulatedScores):
    def __init__(self, logs: Floats) -> None:
        super().__init__(logs, np.arange(len(logs)))


def sharpened(
    chain: Chain, scores: Scores, offsets: Integers, totals: Floats, ways: Sequence[int]
) -> Scores | None:
    """Scores to run again with, if these log-likelihoods suggest it and the chain has zeros.

    A state is struck out at a step if a sweep in any of the `ways` cannot reach it there.
    """
    largest = (
        abs(totals.item()) if len(totals) == 1 else abs(totals[totals > -np.inf]).max(initial=0)
    )
    if (
        not _SUSPECT < largest < np.inf
        or isinstance(scores, _Sharpened)
        or not chain.may_have_zeros
    ):
        return None

    logs = log_table(scores, offsets.item(-1), chain.n_states)
    possible = _Sharpened(np.where(logs > -np.inf, 0, -np.inf))
    for way in ways:
        logs[log_trellis(chain, possible, offsets, way)[0] == -np.inf] = -np.inf
    _refuse_if_blurred(chain, logs, offsets)
    return _Sharpened(logs)


def _refuse_if_blurred(chain: Chain, logs: Floats, offsets: Integers) -> None:
    """Outliers that favour states on different paths leave every path far down."""
    best = logs.max(axis=1, keepdims=True)
    relative = _Sharpened(logs - np.where(best > -np.inf, best, 0))
    deficits = -log_likelihoods(chain, relative, offsets)
    blurred = np.flatnonzero((deficits > _BLURRED) & (deficits < np.inf))
    for sequence in blurred[:1]:
        own = logs[offsets[sequence] : offsets[sequence + 1]]
        index = np.where(own > -np.inf, own, 0).min(axis=1).argmin()
        within = f" of sequence {sequence}" if len(deficits) > 1 else ""
        error = BlurredError(
            f"the observation at index {index}{within} is so improbable that floats cannot tell "
            "the paths apart. If it is a fill value, use NaN or None for a missing value."
        )
        error.sequences = blurred
        raise error
