"""`hmmx.functional` against a list of every path, and against the plain recursion."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plain_recursion import solve_logs

from hmmx import HMMError, functional

NAMES = ("log_start", "log_transitions", "log_scores", "log_end")
N, T, K = 4, 5, 3
MATRIX_AXES = [(), (T - 1,), (N, T - 1), (N, 1), (1, T - 1)]


def enumerate_paths(start, moves, scores, end):
    """One sequence's log total, its four gradients, and its best path's log weight."""
    steps = np.arange(len(scores))
    paths = np.array(list(product(range(len(start)), repeat=len(scores))))
    places = [
        (paths[:, :1],),
        (steps[:-1], paths[:, :-1], paths[:, 1:]),
        (steps, paths),
        (paths[:, -1:],),
    ]
    arrays = [np.asarray(array, np.longdouble) for array in (start, moves, scores, end)]
    logs = sum(array[place].sum(axis=1) for array, place in zip(arrays, places, strict=True))
    total, gradients = np.logaddexp.reduce(logs), [np.zeros(array.shape) for array in arrays]
    if total > -np.inf:
        for gradient, place in zip(gradients, places, strict=True):
            np.add.at(gradient, place, np.exp(logs - total).astype(float)[:, None])
    return float(total), gradients, float(logs.max())


def draw(rng, shape, kind):
    logs = rng.normal(0, 2, shape)
    if kind == "extreme":
        logs += rng.choice([0, 0, -5000, 800], shape)
    if kind != "plain":
        logs[rng.random(shape) < 0.25] = -np.inf
    return logs


def assert_close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-9, atol=1e-14)


@pytest.mark.parametrize("kind", ["plain", "zeros", "extreme"])
@pytest.mark.parametrize("axes", MATRIX_AXES, ids=str)
@pytest.mark.parametrize("seed", range(4))
def test_values_gradients_and_paths_equal_enumeration(seed, axes, kind):
    rng, outer = np.random.default_rng(seed), (N, K) if seed % 2 else (K,)
    shapes = [outer, (*axes, K, K), (N, T, K), outer]
    given = {name: draw(rng, shape, kind) for name, shape in zip(NAMES, shapes, strict=True)}
    lengths, cotangent = rng.integers(1, T + 1, N) if seed else np.full(N, T), rng.normal(size=N)
    given["log_scores"][np.arange(T) >= lengths[:, None]] = np.nan
    if axes == (N, T - 1):
        given["log_transitions"][np.arange(1, T) >= lengths[:, None]] = np.inf

    full_shapes = [(N, K), (N, T - 1, K, K), (N, T, K), (N, K)]
    full = [np.broadcast_to(given[n], shape) for n, shape in zip(NAMES, full_shapes, strict=True)]
    own, totals, bests = [np.zeros(shape) for shape in full_shapes], np.zeros(N), np.zeros(N)
    for n, length in enumerate(lengths):
        parts = [n, (n, slice(length - 1)), (n, slice(length)), n]
        arrays = [array[part] for array, part in zip(full, parts, strict=True)]
        totals[n], gradients, bests[n] = enumerate_paths(*arrays)
        for array, part, gradient in zip(own, parts, gradients, strict=True):
            array[part] = gradient
    if axes in ((), (N, 1)):
        own[1] = own[1].sum(axis=1, keepdims=bool(axes))

    assert_close(functional.log_likelihood(**given, lengths=lengths), totals)
    assert_close(functional.posteriors(**given, lengths=lengths), own[2])
    each = functional.value_and_gradient(**given, lengths=lengths, by_sequence=True)
    summed = functional.value_and_gradient(**given, lengths=lengths, cotangent=cotangent)
    assert_close(summed.log_likelihood, totals)
    for name, expected in zip(NAMES, own, strict=True):
        assert_close(getattr(each, name), expected)
        weighted = (expected.T * cotangent).T
        weighted = weighted if weighted.shape == given[name].shape else weighted.sum(axis=0)
        assert getattr(summed, name).shape == given[name].shape
        assert_close(getattr(summed, name), weighted.reshape(given[name].shape))

    paths, log_joints = functional.viterbi(**given, lengths=lengths)
    assert_close(log_joints, bests)
    assert_array_equal(paths >= 0, (np.arange(T) < lengths[:, None]) & (bests > -np.inf)[:, None])
    only_these = np.where(paths[..., None] == np.arange(K), given["log_scores"], -np.inf)
    along = functional.log_likelihood(**given | {"log_scores": only_these}, lengths=lengths)
    assert_close(along, bests)


@pytest.mark.parametrize("spread", [2, 900])
@pytest.mark.parametrize("axes", [(), (2999,)], ids=str)
def test_a_sequence_long_enough_to_be_cut(axes, spread):
    rng = np.random.default_rng(0)
    start, end = rng.normal(0, spread, (2, K))
    moves, scores = rng.normal(5, spread, (*axes, K, K)), rng.normal(0, spread, (3000, K))
    plain = solve_logs(start, moves, end, scores)
    found = functional.value_and_gradient(start, moves, scores, log_end=end)
    assert_allclose(found.log_likelihood, plain.log_likelihood, rtol=1e-12)
    assert_close(found.log_transitions, plain.pairs if axes else plain.transition_counts)
    assert_close(found.log_scores, plain.posteriors)
    assert_close([found.log_start, found.log_end], plain.posteriors[[0, -1]])

    scores[1700] = -np.inf
    found = functional.value_and_gradient(start, moves, scores, log_end=end)
    assert found.log_likelihood == -np.inf
    assert not any(gradient.any() for gradient in found[1:])


@pytest.mark.parametrize(("n_sequences", "n_steps"), [(0, 3), (2, 0), (2, 1), (2, 2), (1, 3)])
@pytest.mark.parametrize("n_axes", [0, 1, 2])
def test_batches_with_few_sequences_or_steps(n_sequences, n_steps, n_axes):
    moves = np.zeros((n_sequences, max(n_steps - 1, 0), K, K)[2 - n_axes :])
    arguments = np.zeros(K), moves, np.zeros((n_sequences, n_steps, K), np.float32)
    found = functional.value_and_gradient(*arguments)
    assert_close(found.log_likelihood, np.full(n_sequences, n_steps * np.log(K)))
    assert found.log_transitions.shape == moves.shape
    assert_close(found.log_transitions.sum(), n_sequences * max(n_steps - 1, 0))
    each = functional.value_and_gradient(*arguments, by_sequence=True)
    assert each.log_transitions.shape == (n_sequences, *moves.shape[-3:])
    assert functional.viterbi(*arguments).path.shape == (n_sequences, n_steps)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("name", NAMES)
def test_nan_is_an_error_or_spoils_only_its_own_sequence(name, bad):
    rng, shapes = np.random.default_rng(0), [(N, K), (N, T - 1, K, K), (N, T, K), (N, K)]
    given = {each: rng.normal(size=shape) for each, shape in zip(NAMES, shapes, strict=True)}
    clean = functional.value_and_gradient(**given)
    place = (2,) + (1,) * (given[name].ndim - 1)
    given[name][place] = bad
    with pytest.raises(HMMError, match=rf"{name}\[{', '.join(map(str, place))}\] is {bad}"):
        functional.log_likelihood(**given)
    found = functional.value_and_gradient(**given, invalid="nan")
    for actual, expected, filler in zip(found, clean, [np.nan, 0, 0, 0, 0], strict=True):
        expected[2] = filler
        assert_close(actual, expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"log_start": np.zeros(2)}, r"log_start has the shape \(2,\). It should be \(3,\) or"),
        ({"log_transitions": np.zeros((T, K, K))}, r"\(3, 3\) or \(4, 3, 3\) or \(4, 4, 3, 3\)"),
        ({"log_transitions": np.full((K, K), np.nan)}, r"log_transitions\[0, 0\] is nan"),
        ({"log_scores": np.zeros(K)}, "T×K, or N×T×K"),
        ({"log_end": "none"}, "real numbers"),
        ({"lengths": [1, 2, 6, 1]}, r"lengths\[2\] is 6"),
        ({"lengths": [1, 2]}, "one for each sequence"),
    ],
)
def test_bad_arguments_are_named(change, message):
    given = dict(zip(NAMES, map(np.zeros, [K, (K, K), (N, T, K), K]), strict=True))
    with pytest.raises(HMMError, match=message):
        functional.log_likelihood(**given | change)


@pytest.mark.parametrize("mask", [-1e4, -1e30, np.finfo(float).min])
@pytest.mark.parametrize("axes", [(), (T - 1,)], ids=str)
def test_a_huge_negative_number_works_as_a_mask(mask, axes):
    rng, is_allowed = np.random.default_rng(0), np.triu(np.ones((K, K), bool))
    moves, scores = rng.normal(size=(*axes, K, K)), rng.normal(size=(N, T, K))

    def solved(filler):
        start, masked = np.array([0, filler, filler]), np.where(is_allowed, moves, filler)
        return functional.value_and_gradient(start, masked, scores, log_end=start[::-1])

    for actual, expected in zip(solved(mask), solved(-np.inf), strict=True):
        assert_close(actual, expected)


def test_a_sequence_that_cannot_avoid_a_huge_mask_is_invalid():
    start, moves, scores = np.zeros(2), np.where(np.eye(2), 0, -1e30), np.zeros((2, 2, 2))
    scores[1] = np.where(np.eye(2), 0, -np.inf)
    assert_close(functional.log_likelihood(start, moves, scores), [np.log(2), -1e30])
    with pytest.raises(HMMError, match="every path of sequence 1"):
        functional.value_and_gradient(start, moves, scores)
    found = functional.value_and_gradient(start, moves, scores, invalid="nan")
    assert_close(found.log_likelihood, [np.log(2), np.nan])
    assert_close(found.log_transitions, np.eye(2) / 2)


def test_the_gradient_by_the_scores_can_be_written_to_a_given_array():
    rng = np.random.default_rng(0)
    arguments = [draw(rng, shape, "plain") for shape in [K, (K, K), (N, T, K)]]
    options = {"lengths": [T, 0, 2, 1], "cotangent": 1e25}
    out = np.full((N, T, K), np.nan, np.float32)
    assert functional.value_and_gradient(*arguments, **options, out=out).log_scores is out
    assert_allclose(out, 1e25 * functional.posteriors(*arguments, lengths=[T, 0, 2, 1]), rtol=1e-6)
    for unfit in (out[1:], out[::-1], np.zeros(out.shape, int), arguments[2]):
        with pytest.raises(HMMError, match="out should be"):
            functional.value_and_gradient(*arguments, out=unfit)


@pytest.mark.parametrize("lengths", [None, [30_000, 0, 12_345]])
def test_float32_scores_give_what_their_float64_copy_does(lengths):
    rng = np.random.default_rng(0)
    start, moves, scores = (draw(rng, shape, "plain") for shape in [K, (K, K), (3, 30_000, K)])
    narrow = scores.astype(np.float32)
    for function in (functional.value_and_gradient, functional.viterbi):
        found = function(start, moves, narrow, lengths=lengths)
        expected = function(start, moves, narrow.astype(float), lengths=lengths)
        for actual, wanted in zip(found[:4], expected[:4], strict=True):
            assert_close(actual, wanted)
