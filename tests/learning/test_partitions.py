"""A fit does not depend on how the data is divided."""

import pickle

import numpy as np
import pytest
from families import EXAMPLES
from numpy.testing import assert_allclose

import hmmx
from hmmx.learning import Examples
from hmmx.learning.data import dataset
from hmmx.learning.data.partitions import InMemory


class Remote(InMemory):
    """Everything that would travel between machines goes through pickle."""

    def transform(self, function):
        return Remote(self.collect(function))

    def collect(self, function):
        return pickle.loads(pickle.dumps(super().collect(pickle.loads(pickle.dumps(function)))))


@pytest.mark.parametrize("from_nothing", [False, True])
@pytest.mark.parametrize("name", EXAMPLES)
def test_partitions_give_the_local_fit(monkeypatch, name, from_nothing):
    monkeypatch.setattr(dataset, "_SEARCH_STEPS", 400)
    example = EXAMPLES[name]
    sequences = [example.data(length, length) for length in (300, 1, 0, 450, 70)]
    weights = np.array([1, 2, 1, 0.5, 1])
    cuts = [slice(0, 2), slice(2, 2), slice(2, 3), slice(3, 5)]
    parts = Remote([Examples(hmmx.Sequences(sequences[c]), weights=weights[c]) for c in cuts])
    start = (example.spec, 2) if from_nothing else (example.model(),)
    options = {"restarts": 2 if from_nothing else 1, "max_iter": 40}
    local = hmmx.fit(hmmx.Sequences(sequences), *start, weights=weights, **options)
    remote = hmmx.fit(parts, *start, **options)
    rtol = 1e-6 if example.is_differenced else 1e-9
    assert_allclose(remote.history, local.history, rtol=rtol / 100)
    assert_allclose(remote.model.transitions, local.model.transitions, rtol=rtol)
    for path, values in local.model.emissions.arrays().items():
        assert_allclose(remote.model.emissions.arrays()[path], values, rtol=rtol, atol=1e-12)
    assert remote.bic == pytest.approx(local.bic, rel=rtol / 100)
