"""Sums over all the taggings of a sentence, by the engine's forward and backward passes."""

import numpy as np

from hmmx import engine
from hmmx.arrays import Floats
from hmmx.engine.best_paths import Candidates
from hmmx.tagging.states import States


class Lattice:
    """One sentence, and the small part of the tagger's chain that its words allow."""

    def __init__(self, states: States, candidates: Candidates) -> None:
        self._candidates = candidates
        self._length = len(candidates.rows) - 1
        self._tags = states.tags[candidates.states]
        # Where each candidate lies in a table of words by the states in use.
        self._steps = np.repeat(np.arange(self._length), np.diff(candidates.rows))
        in_use, self._columns = np.unique(candidates.states.astype(int), return_inverse=True)
        self._chain = states.chain(in_use)
        self._offsets = np.array([0, self._length])

    def log_likelihood(self) -> float:
        scores = engine.LogScores(self._log_scores)
        return float(engine.log_likelihoods(self._chain, scores, self._offsets)[0])

    def tag_posteriors(self, n_tags: int) -> Floats:
        by_state, _ = engine.smooth(self._chain, engine.LogScores(self._log_scores), self._offsets)
        by_tag = np.zeros((self._length, n_tags))
        np.add.at(by_tag, (self._steps, self._tags), by_state[self._steps, self._columns])
        return by_tag.clip(max=1)

    def _log_scores(self, start: int, stop: int) -> Floats:
        rows, _, log_scores = self._candidates
        part = slice(rows[start], rows[stop])
        table = np.full((stop - start, self._chain.n_states), -np.inf)
        table[self._steps[part] - start, self._columns[part]] = log_scores[part]
        return table
