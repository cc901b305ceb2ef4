"""Rounded rows are rescaled with one warning, or else used as typed."""

import warnings

import numpy as np
import pytest
from scipy.sparse import csr_array

import hmmx

START, MOVES = [0.333, 0.666], np.array([[0.333, 0.666], [0.505, 0.505]])
TABLE = np.array([[0.5, 0.5], [0.33, 0.66]])


def test_one_warning_names_the_row_and_copies_and_fits_add_none():
    with pytest.warns(hmmx.HMMWarning, match=r"transitions\['a'\] sums to 0.999.* 2 more") as seen:
        model = hmmx.HMM([1, 0], MOVES, hmmx.Categorical(TABLE), "ab")
    assert [each.filename for each in seen] == [__file__]
    with warnings.catch_warnings(action="error"):
        model.reorder("ba").replace(start=[0.5, 0.5])
        hmmx.fit([0, 1, 1, 0], model, fixed="transitions", max_iter=2)
        hmmx.HMM([1], [[1]], hmmx.Categorical(np.full((1, 3), 1 / 3, np.float32)))


@pytest.mark.parametrize("form", [np.array, csr_array])
def test_as_typed_is_the_plain_recursion_on_the_typed_numbers(form):
    x = np.random.default_rng(0).integers(0, 2, 100)
    alpha = START * TABLE[:, x[0]]
    for symbol in x[1:]:
        alpha = alpha @ MOVES * TABLE[:, symbol]
    with warnings.catch_warnings(action="error"):
        model = hmmx.HMM(START, form(MOVES), hmmx.Categorical(TABLE), rescale=False)
    for each in (model, model.reorder([1, 0])):
        assert each.likelihood(x) == pytest.approx(alpha.sum(), rel=1e-12, abs=0)
    assert set(model.sample(2000, rng=0).observations.tolist()) == {0, 1}
    nested = model.replace(emissions=hmmx.Columns({"x": hmmx.Categorical(TABLE)}))
    assert nested.likelihood({"x": x}) == pytest.approx(alpha.sum(), rel=1e-12, abs=0)


def test_rows_above_one_do_not_overflow():
    model = hmmx.HMM(
        [0.5, 0.5], np.full((2, 2), 0.505), hmmx.Categorical([[1], [1]]), rescale=False
    )
    assert model.log_likelihood(np.zeros(200_001, int)) == pytest.approx(200_000 * np.log(1.01))
