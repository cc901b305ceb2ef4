"""The work and the memory that long data takes, seen through the ranges that are scored."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hmmx import engine

STICKY = engine.Chain(np.full(2, 0.5), np.array([[0.999, 0.001], [0.002, 0.998]]))


class WatchedScores(engine.TabulatedScores):
    makes_table = True

    def __init__(self, log_table, codes):
        super().__init__(log_table, codes)
        self.lengths = []

    def emitter(self, start, stop, in_logs):
        self.lengths.append(stop - start)
        return super().emitter(start, stop, in_logs)


def test_a_long_gap_costs_few_passes_and_changes_no_answer():
    codes = np.random.default_rng(0).integers(0, 2, 400_000)
    codes[100_000:130_000] = 2
    scores = WatchedScores(np.log([[0.8, 0.3], [0.2, 0.7], [1, 1]]), codes)
    found = engine.forward_backward(
        STICKY, scores, np.array([0, len(codes)]), None, lambda a, b, rows: rows.copy()
    )
    assert sum(scores.lengths) < 4.5 * len(codes)

    # Across the gap the chain is on its own, so in the middle it is stationary.
    assert_allclose(np.concatenate(found.statistics)[115_000], [2 / 3, 1 / 3], rtol=1e-10)
    assert_allclose(found.transitions.sum(), len(codes) - 1, rtol=1e-12)


def test_scoring_many_long_sequences_never_needs_all_their_scores_at_once():
    n_states, length, n_sequences = 16, 40_000, 17
    chain = engine.Chain(np.eye(n_states)[0], np.eye(n_states))
    scores = WatchedScores(np.full((1, n_states), -1.0), np.zeros(length * n_sequences, np.uint8))
    totals = engine.log_likelihoods(chain, scores, np.arange(n_sequences + 1) * length)
    assert_allclose(totals, -length)
    assert max(scores.lengths) < len(scores.codes) / 4


@pytest.mark.parametrize(
    ("allowed", "never_forgets"),
    [
        ([[1, 1, 0], [0, 1, 1], [1, 0, 1]], False),
        ([[0, 1, 1], [0, 1, 1], [0, 1, 1]], False),  # A state that only begins.
        ([[0, 1, 0], [0, 0, 1], [1, 1, 0]], False),  # Cycles of 2 and 3.
        ([[1, 1, 1], [0, 1, 1], [0, 1, 1]], True),  # A transient state.
        ([[1, 1, 1], [1, 1, 1], [0, 0, 1]], True),  # An absorbing one.
        ([[0, 1, 1], [1, 0, 0], [1, 0, 0]], True),  # A period of 2.
    ],
)
def test_no_pass_is_spent_on_guesses_that_cannot_settle(allowed, never_forgets):
    chain = engine.Chain(np.full(3, 1 / 3), np.array(allowed) / np.sum(allowed, 1, keepdims=True))
    assert chain.moves.never_forgets == never_forgets
    scores = WatchedScores(np.log([[0.2, 0.5, 0.9], [0.8, 0.5, 0.1]]), np.arange(50_000) // 7 % 2)
    engine.log_likelihoods(chain, scores, np.array([0, 50_000]))
    assert not never_forgets or sum(scores.lengths) < 51_000
