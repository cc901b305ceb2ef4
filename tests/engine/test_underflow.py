"""Random models made to underflow: zeros, tiny weights and huge gaps between emissions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from plain_recursion import log_joint, log_of, solve, solve_logs
from scipy.stats import norm

import hmmx
from hmmx import HMMError, engine
from hmmx.engine import pieces


def spiky_rows(rng, shape):
    deepest, share_of_zeros = rng.choice([1, 30, 70, 120, 323]), rng.choice([0, 0.3, 0.6])
    rows = 10.0 ** -(rng.uniform(0, deepest, shape) * (rng.random(shape) < 0.6))
    rows[rng.random(shape) < share_of_zeros] = 0
    rows[np.arange(shape[0]), rng.integers(0, shape[1], shape[0])] = 1
    return rows / rows.sum(axis=1, keepdims=True)


def hard_problem(rng):
    n_states, n_steps = rng.integers(2, 7), rng.choice([1, 2, 3, 8, 40, 400])
    start, rows = spiky_rows(rng, (1, n_states))[0], spiky_rows(rng, (n_states, n_states + 1))
    transitions, end = rows[:, :-1], rows[:, -1]
    if rng.random() < 0.6:
        transitions, end = spiky_rows(rng, (n_states, n_states)), None
    codes = rng.integers(0, 3, n_steps).repeat(rng.choice([1, 9]))[:n_steps]
    table = spiky_rows(rng, (n_states, 3))
    if rng.random() < 0.5:
        scores, logs = engine.SymbolScores(engine.SymbolTable(table), codes), log_of(table.T)
    else:
        logs = log_of(table.T).astype(float) * rng.choice([1, 3]) + rng.normal(0, 100, (3, 1))
        scores = engine.TabulatedScores(logs, codes)
    return start, transitions, end, scores, logs[codes]


def is_possible(start, transitions, end, logs):
    reached = (start > 0) & np.isfinite(logs[0])
    for step in logs[1:]:
        reached = (transitions[reached] > 0).any(axis=0) & np.isfinite(step)
    return reached.any() if end is None else (end[reached] > 0).any()


@pytest.mark.parametrize("seed", range(12))
def test_answers_are_exact_whatever_underflows(seed, monkeypatch):
    monkeypatch.setattr(pieces, "_WORTH_CUTTING", 0)  # So that short data has seams too.
    monkeypatch.setattr(pieces, "_plan_for_one_sequence", pieces._plan_for_one_sequence.__wrapped__)
    monkeypatch.setattr(pieces, "_USUAL_WARM_UP", 16)
    monkeypatch.setattr(pieces, "_WORTH_THREADS", 0 if seed % 2 else 10**9)
    rng = np.random.default_rng(seed)
    for _ in range(40):
        start, transitions, end, scores, logs = hard_problem(rng)
        arguments = engine.Chain(start, transitions, end), scores, np.array([0, len(logs)])
        posteriors, smoothed_total = engine.smooth(*arguments)
        totals = [
            engine.log_likelihoods(*arguments, way) for way in ("auto", "forward", "backward")
        ]
        totals += [smoothed_total, engine.step_log_likelihoods(*arguments).sum(keepdims=True)]
        best = engine.viterbi(*arguments)[1]
        if not is_possible(start, transitions, end, logs):
            assert np.isneginf([*totals, best]).all()
            continue
        plain = solve(start, transitions, end, logs)
        assert_allclose(totals, plain.log_likelihood, rtol=1e-12, atol=1e-10)
        assert_allclose(best, plain.best_log_joint, rtol=1e-12, atol=1e-10)
        for actual, expected in [
            (posteriors, plain.posteriors),
            (engine.beliefs(*arguments)[0], np.exp(plain.log_beliefs)),
            (engine.forward_backward(*arguments).transitions, plain.transition_counts),
        ]:
            assert_allclose(actual, expected, rtol=1e-9, atol=1e-30)


@pytest.mark.parametrize("outlier", [-1e6, -1e14, -1e17, -1e300])
def test_an_outlier_that_no_reachable_state_explains_swamps_nothing(outlier):
    chain = engine.Chain(
        np.array([1.0, 0, 0]), np.array([[0, 0.5, 0.5], [0, 0.9, 0.1], [0, 0.2, 0.8]])
    )
    logs = np.log([[1, 1, 1], [1, 0.3, 0.6], [1, 0.7, 0.2]])
    expected = solve(chain.start, chain.transitions, None, logs).posteriors
    logs[0, 0] = outlier
    posteriors, total = engine.smooth(
        chain, engine.TabulatedScores(logs, np.arange(3)), np.array([0, 3])
    )
    assert_allclose(posteriors, expected, rtol=1e-12)
    assert_allclose(total, outlier, rtol=2e-6)


def with_outlier(logs, step, state, size):
    """`state` explains `step` better than all others by `size`, which leaves them level."""
    logs = logs.copy()
    logs[step] = -size
    logs[step, state] = 0
    return logs


@pytest.mark.parametrize("size", [1e12, 1e17, 1e40])
@pytest.mark.parametrize(("step", "state"), [(1, 3), (11, 0)], ids=["unreached", "cannot-end"])
def test_a_fill_value_whose_best_state_is_on_no_path_changes_nothing(step, state, size):
    transitions = 0.7 * np.eye(4) + 0.3 * np.eye(4, k=1)
    chain = engine.Chain(np.eye(4)[0], transitions, 1 - transitions.sum(axis=1).round(9))
    logs = np.random.default_rng(0).normal(size=(13, 4))
    plain = solve(chain.start, transitions, chain.end, with_outlier(logs, step, state, 0))
    scores = engine.TabulatedScores(with_outlier(logs, step, state, size), np.arange(13))
    arguments = chain, scores, np.array([0, 13])

    assert_allclose(engine.smooth(*arguments)[0], plain.posteriors, rtol=1e-12)
    assert_allclose(engine.forward_backward(*arguments).transitions, plain.transition_counts, 1e-12)
    level = log_joint(
        chain.start,
        transitions,
        chain.end,
        with_outlier(logs, step, state, 0),
        engine.viterbi(*arguments)[0],
    )
    assert_allclose(level, plain.best_log_joint)
    if step == 1:  # The past alone rules this state out, so a filter can too.
        assert_allclose(engine.beliefs(*arguments)[0], np.exp(plain.log_beliefs), rtol=1e-12)
        assert_allclose(engine.advance(chain, scores, 13)[0], np.exp(plain.log_beliefs), rtol=1e-12)
        assert_allclose(engine.step_log_likelihoods(*arguments)[2:], plain.steps[2:], rtol=1e-12)


def test_fill_values_that_no_one_path_explains_are_refused():
    logs = with_outlier(with_outlier(np.zeros((5, 2)), 1, 0, 1e20), 3, 1, 1e30)
    arguments = engine.Chain(np.full(2, 0.5), np.eye(2)), engine.TabulatedScores(logs, np.arange(5))
    assert_allclose(engine.log_likelihoods(*arguments, np.array([0, 5])), -1e20)
    with pytest.raises(HMMError, match="index 3 is so improbable"):
        engine.smooth(*arguments, np.array([0, 5]))


def test_log_alpha_does_not_drift():
    n_steps, chain = 3_000_000, engine.Chain(np.ones(1), np.ones((1, 1)))
    scores = engine.TabulatedScores(np.array([[-0.1]]), np.zeros(n_steps, np.uint8))
    log_alpha, _ = engine.log_forward(chain, scores, np.array([0, n_steps]))
    assert_allclose(log_alpha[-1], -0.1 * n_steps, rtol=1e-14)


def test_every_method_is_as_exact_as_viterbi_after_a_fill_value():
    transitions = [[0.7, 0.1, 0.1], [0.1, 0.7, 0.1], [0, 0, 1]]
    emissions = hmmx.Gaussian([0, 5, 0], variances=[1, 2, 100])
    model = hmmx.HMM([0.5, 0.5, 0], transitions, emissions, end=[0.1, 0.1, 0])
    x = np.array([0, 0, 1e9, 5, 5, 5, 0, 0, 0, 5, 5])
    assert model.best_paths(x, 2)[0].indices.tolist() == [0, 0, 1, 1, 1, 1, 0, 0, 0, 1, 1]

    # Of the states that can end, only the wider could have emitted the fill value.
    logs = norm.logpdf(x[:, None], [0, 5, 0], np.sqrt([1, 2, 100]))
    logs[2] = -np.inf, 0, -np.inf
    plain = solve_logs(log_of([0.5, 0.5, 0]), log_of(transitions), log_of([0.1, 0.1, 0]), logs)
    assert_allclose(model.smooth_pairs(x), plain.pairs, rtol=1e-9, atol=1e-30)
    assert_allclose(model.expected_transitions(hmmx.Sequences([x]))[0], plain.transition_counts)
    assert_allclose(
        model.sample_paths(x, 500, rng=0).indices.mean(axis=0), plain.posteriors[:, 1], atol=0.05
    )


@pytest.mark.parametrize("seed", range(40))
def test_weights_that_vary_and_underflow(seed):
    rng = np.random.default_rng(seed)
    n_states, n_steps = (
        rng.integers(2, 5),
        rng.choice([2, 3, 8, 40, 1500], p=[0.2, 0.2, 0.25, 0.25, 0.1]),
    )
    stack = np.array([spiky_rows(rng, (n_states, n_states)) for _ in range(5)])
    stack *= 10.0 ** rng.choice([0, 0, 0, 2, 200], (5, 1, 1))
    start, index = spiky_rows(rng, (1, n_states))[0], rng.integers(5, size=n_steps)
    logs = -rng.exponential(rng.choice([1, 100, 1000]), (n_steps, n_states))
    plain = solve_logs(log_of(start), log_of(stack)[index[1:]], np.zeros(n_states), logs)

    chain = engine.Chain(start, engine.Stack(stack, index))
    arguments = chain, engine.TabulatedScores(logs, np.arange(n_steps)), np.array([0, n_steps])
    found = engine.forward_backward(*arguments, pair_statistics=lambda a, b, xi: xi.copy())
    assert_allclose(found.log_likelihoods, plain.log_likelihood, rtol=1e-12, atol=1e-10)
    assert_allclose(np.concatenate(found.pair_statistics)[1:], plain.pairs, rtol=1e-9, atol=1e-30)
    assert_allclose(engine.beliefs(*arguments)[0], np.exp(plain.log_beliefs), rtol=1e-9, atol=1e-30)
    assert_allclose(engine.viterbi(*arguments)[1], plain.best_log_joint, rtol=1e-12, atol=1e-10)
