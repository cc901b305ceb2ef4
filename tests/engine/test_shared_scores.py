"""A listed chain whose states share scores, against the same chain written out in full."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hmmx import engine

OWNERS = np.array([0, 0, 0, 1, 1, 2, 2, 2, 2, 0, 1])


@pytest.mark.parametrize("lengths", [[9], [6000, 0, 3]])
def test_it_equals_the_dense_chain_with_repeated_scores(lengths):
    rng, size = np.random.default_rng(0), len(OWNERS)
    matrix = rng.random((size, size)) * (rng.random((size, size)) < 0.3) + np.eye(size, k=1)
    matrix[-1, 0] = 1
    matrix /= matrix.sum(axis=1, keepdims=True)
    start, places = np.full(size, 1 / size), matrix.nonzero()
    offsets = np.cumulative_sum(lengths, include_initial=True)
    logs, steps = rng.normal(size=(offsets[-1], 3)), np.arange(offsets[-1])
    listed = engine.Listed(engine.Edges(size, *places), np.log(matrix[places]), memory=64)
    shared = engine.SharedScores(engine.TabulatedScores(logs, steps), OWNERS)
    members = np.eye(3)[OWNERS]

    full = engine.Chain(start, matrix), engine.TabulatedScores(logs[:, OWNERS], steps), offsets
    beliefs, totals = engine.beliefs(*full)
    found = engine.beliefs(
        engine.Chain(start, listed), shared, offsets, False, lambda r: r @ members
    )
    assert_allclose(found[0], beliefs @ members, atol=1e-11)
    assert_allclose(found[1], totals, rtol=1e-12)
