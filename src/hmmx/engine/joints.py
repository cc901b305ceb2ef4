"""The probability of given paths. Paths are n×T states, and each result is N×n."""

import numpy as np

from hmmx.arrays import Floats, Integers, slices
from hmmx.engine.chain import Chain
from hmmx.engine.scores import Scores, log_table

_CELLS_PER_BLOCK = 1 << 20


def log_path_probabilities(chain: Chain, offsets: Integers, paths: Integers) -> Floats:
    """log P(path)."""
    return _sums(chain, offsets, _log_moves(chain, offsets, paths))


def log_joints(chain: Chain, scores: Scores, offsets: Integers, paths: Integers) -> Floats:
    """log P(x, path)."""
    terms, n_states = _log_moves(chain, offsets, paths), chain.n_states
    for steps in slices(paths.shape[1], 1 + _CELLS_PER_BLOCK // max(len(paths), n_states)):
        logs = log_table(scores, steps.stop - steps.start, n_states, steps.start)
        terms[:, steps] += logs.take(paths[:, steps] + np.arange(0, logs.size, n_states))
    return _sums(chain, offsets, terms)


def _log_moves(chain: Chain, offsets: Integers, paths: Integers) -> Floats:
    """The log weight of arriving at each step, and of ending after a last one."""
    sequences = np.flatnonzero(np.diff(offsets))
    firsts, lasts = offsets[sequences], offsets[sequences + 1] - 1
    shape = len(offsets) - 1, chain.n_states
    terms = chain.moves.logs_along(paths)
    terms[:, firsts] = np.broadcast_to(chain.log_start, shape)[sequences, paths[:, firsts]]
    if (log_end := chain.log_end) is not None:
        terms[:, lasts] += np.broadcast_to(log_end, shape)[sequences, paths[:, lasts]]
    return terms


def _sums(chain: Chain, offsets: Integers, terms: Floats) -> Floats:
    is_occupied = np.diff(offsets) > 0
    sums = np.full((len(is_occupied), len(terms)), 0.0 if chain.end is None else -np.inf)
    sums[is_occupied] = np.add.reduceat(terms, offsets[:-1][is_occupied], axis=1).T
    return sums
