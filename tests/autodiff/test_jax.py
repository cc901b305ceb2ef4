"""`hmmx.jax` against automatic differentiation of a plain loop, under JAX's transformations."""

import subprocess
import sys
from functools import partial

import loss_cases as cases
import numpy as np
import pytest
from loss_cases import LENGTHS, N, T, assert_all_close, draw

import hmmx
from hmmx import HMMError, functional

jax = pytest.importorskip("jax")
jnp = jax.numpy


@pytest.fixture(autouse=True)
def _in_float64():
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", before)


def ours(start, transitions, scores, end, lengths=LENGTHS):
    return hmmx.jax.log_likelihood(start, transitions, scores, log_end=end, lengths=lengths)


def plain(start, transitions, scores, end, lengths=LENGTHS, total=jax.nn.logsumexp):
    batch = scores.reshape(-1, *scores.shape[-2:])
    values = cases.plain_loop(jnp, total, start, transitions, batch, end, lengths.reshape(-1))
    return values.reshape(scores.shape[:-2])


@partial(jax.jit, static_argnums=0)
def differentiated(function, arrays, cotangent=1.0, *rest):
    values, pull_back = jax.vjp(lambda *weights: function(*weights, *rest), *arrays)
    return values, *pull_back(jnp.full_like(values, cotangent))


@pytest.mark.parametrize(
    ("axes", "outer"), list(zip(cases.MATRIX_AXES, [(), (N,), (), (N,)], strict=True)), ids=str
)
def test_values_and_gradients_equal_the_loops_whatever_padding_holds(axes, outer):
    arrays = draw(axes, outer)
    for cotangent in cases.COTANGENTS.values():
        found = differentiated(ours, cases.with_rubbish_in_padding(arrays), cotangent, LENGTHS)
        assert_all_close(found, differentiated(plain, arrays, cotangent))
        assert not found[3][1, 1:].any()


def test_one_sequence_without_an_end_or_jit():
    arrays = draw(batch=())
    value, gradients = jax.value_and_grad(hmmx.jax.log_likelihood, (0, 1, 2))(*arrays[:3])
    expected = differentiated(plain, [*arrays[:3], 0.0], 1.0, np.array(T))
    assert_all_close([value, *gradients], expected[:4])
    assert_all_close([hmmx.jax.log_likelihood(*arrays[:3])], [value])


@pytest.mark.parametrize(
    ("in_axes", "batch", "axes"),
    [
        ((None, None, 0, None, 0), (), ()),
        ((0, 0, None, 0, None), (), ()),
        ((None, 0, 0, None, None), (), (T - 1,)),
        ((0, None, 0, None, None), (N,), (T - 1,)),
        ((None, 0, None, None, 0), (N,), ()),
    ],
    ids=str,
)
def test_vmap_inside_and_outside_the_gradient(in_axes, batch, axes, monkeypatch):
    lengths = [LENGTHS, LENGTHS[::-1]] if batch else [np.array(T), np.array(2)]
    each = [[*draw(axes, batch=batch, seed=seed), lengths[seed]] for seed in range(2)]
    *arrays, lengths = (
        pair[0] if axis is None else np.stack(pair)
        for axis, *pair in zip(in_axes, *each, strict=True)
    )

    @partial(jax.jit, static_argnums=0)
    def both_ways(function):
        def loss(*given):
            return jnp.square(function(*given)).sum()

        inside = jax.vmap(function, in_axes)
        outside = jax.vmap(jax.grad(loss, range(4)), in_axes)(*arrays, lengths)
        return inside(*arrays, lengths), *differentiated(inside, arrays, 2.0, lengths), *outside

    expected = both_ways(plain)
    assert_all_close(both_ways(ours), expected)
    monkeypatch.setattr(hmmx.jax, "_WORTH_A_CALL", 0)
    assert_all_close(both_ways(ours), expected)


def test_vmap_within_vmap_and_a_jacobian():
    start, transitions, scores, end = draw(axes=(2,))

    def table(function):
        by_sequence = jax.vmap(jax.grad(function, 1), (None, None, 0, None, 0))
        nested = jax.vmap(by_sequence, (None, 0, None, None, None))
        jacobian = jax.jit(jax.jacrev(function, 1))(start, transitions[0], scores, end)
        return jax.jit(nested)(start, transitions, scores, end, LENGTHS), jacobian

    assert_all_close(table(ours), table(plain))


def test_the_way_taken_on_an_accelerator(monkeypatch):
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda given, cpu, default: default(given))
    arrays, lengths = draw(n_states=2), np.array([2, 3, 4, 5])  # A shape that is not compiled yet.
    expected = differentiated(plain, arrays, 1.0, lengths)
    mapped = jax.vmap(ours, (None, None, 0, None, 0))
    assert_all_close(differentiated(ours, arrays, 1.0, lengths), expected)
    assert_all_close(differentiated(mapped, arrays, 1.0, lengths), expected)


@pytest.mark.parametrize(("dtype", "has_float64"), [("float32", False), ("bfloat16", True)])
def test_results_have_the_arguments_dtype(dtype, has_float64):
    arrays = [jnp.asarray(array, dtype) for array in draw()]
    expected = differentiated(plain, [array.astype(float) for array in arrays])
    jax.config.update("jax_enable_x64", has_float64)
    found = differentiated(ours, arrays)
    decoded = hmmx.jax.posteriors(*arrays[:3]), hmmx.jax.viterbi(*arrays[:3]).log_joint
    assert {each.dtype.name for each in (*found, *decoded)} == {dtype}
    assert_all_close([np.asarray(a, float) for a in found], expected, float(jnp.finfo(dtype).eps))


@pytest.mark.parametrize("cotangent", [np.ones(N), np.array([-np.inf, 1, np.nan, 1])])
def test_impossible_and_invalid_sequences_leave_the_others_alone(cotangent):
    values, *found = differentiated(ours, cases.with_two_lost_sequences(draw()), cotangent, LENGTHS)
    assert values[0] == -np.inf
    assert np.isnan(values[2])
    assert_all_close(found, differentiated(plain, draw(), np.array([0.0, 1, 0, 1]))[1:])


def test_weights_near_and_below_the_least_float():
    """XLA has the processor flush such numbers to zero while the engine runs."""
    rng = np.random.default_rng(0)
    for _ in range(20):
        arrays = [array + rng.choice([0, -705, -720, -740, -5000], array.shape) for array in draw()]
        found = differentiated(ours, arrays, np.ones(N), LENGTHS)
        assert_all_close(found, differentiated(plain, arrays, np.ones(N)), 1e-9)


def test_the_engines_threads_do_not_take_up_xlas_rounding():
    program = """
import threading, hmmx, hmmx.jax, numpy as np
from hmmx.engine.threads import parallel_map
hmmx.set_threads(2)
hmmx.jax.log_likelihood(np.zeros(3), np.zeros((3, 3)), np.zeros((2000, 100, 3))).block_until_ready()
both = threading.Barrier(2)
print(parallel_map(lambda tiny: both.wait() < 2 and tiny / 2 > 0, [1e-310] * 2))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[True, True]\n"


def test_derivatives_that_do_not_exist_are_errors():
    start, transitions, scores, end = draw()

    def loss(start):
        return ours(start, transitions, scores, end).sum() + jnp.square(start).sum()

    for second in (jax.hessian(loss), jax.grad(lambda start: jax.grad(loss)(start).sum())):
        with pytest.raises(HMMError, match="no second derivative"):
            second(start)
    with pytest.raises(TypeError, match="forward-mode"):
        jax.jacfwd(loss)(start)
    with pytest.raises(HMMError, match="posteriors cannot be differentiated"):
        jax.grad(lambda start: hmmx.jax.posteriors(start, transitions, scores)[0, 0, 0])(start)
    with pytest.raises(HMMError, match="viterbi cannot be differentiated"):
        jax.grad(lambda start: hmmx.jax.viterbi(start, transitions, scores).log_joint[0])(start)


def test_decoding_beside_a_loss_and_under_vmap():
    start, transitions, scores, end = arrays = draw()

    def decode(scores, lengths):
        weights, options = (start, transitions, scores), {"log_end": end, "lengths": lengths}
        return hmmx.jax.posteriors(*weights, **options), *hmmx.jax.viterbi(*weights, **options)

    log_joint, _, _, on_path, _ = differentiated(partial(plain, total=jnp.max), arrays)
    path = np.where(on_path.any(-1), on_path.argmax(-1), -1)
    expected = differentiated(plain, arrays)[3], path, log_joint
    beside = jax.grad(lambda scores: (scores.sum(), decode(scores, LENGTHS)), has_aux=True)
    assert_all_close(beside(scores)[1], expected)
    assert_all_close(jax.vmap(decode)(scores, LENGTHS), expected)


def test_empty_batches_and_sequences():
    for batch, n_steps in [((0,), T), ((N,), 0), ((N,), 1)]:
        arrays = draw(batch=batch, n_steps=n_steps)[:3]
        found = differentiated(hmmx.jax.log_likelihood, arrays)
        assert_all_close(found, functional.value_and_gradient(*arrays)[:4])


def test_bad_arguments_are_named():
    start, transitions, scores, end = draw()
    with pytest.raises(HMMError, match=r"log_transitions has the shape \(2, 3\)"):
        jax.jit(ours)(start, transitions[:2], scores, end)
    with pytest.raises(HMMError, match=r"lengths has the shape \(3,\)"):
        jax.jit(ours)(start, transitions, scores, end, LENGTHS[1:])
    with pytest.raises(HMMError, match=r"lengths\[1\] is 7"):
        ours(start, transitions, scores, end, [1, 7, 1, 1])
    with pytest.raises(Exception, match=r"lengths\[0\] is 7"):  # XLA chooses the type.
        jax.jit(ours)(start, transitions, scores, end, LENGTHS + 1).block_until_ready()
