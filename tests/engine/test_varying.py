"""Transitions that vary, and starts and ends that differ, against the plain recursion."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plain_recursion import log_of, solve_logs

from hmmx import engine
from hmmx.engine.backward_sampling import sample_paths
from hmmx.engine.best_paths import best_paths_of
from hmmx.engine.joints import log_joints
from hmmx.engine.sampling import sample_states
from hmmx.engine.streaming import StreamState

RAGGED = [0, 1, 400, 2, 0, *range(3, 30), 700, 1]
CASES = [
    # weights, form, states, lengths, whether each sequence has its own start and end
    ("stochastic", "blocks", 3, [4000], False),
    ("stochastic", "stack", 2, RAGGED, True),
    ("stochastic", "long", 5, [1, 7], False),
    ("stochastic", "matrix", 3, [3000, *RAGGED], True),
    ("sticky", "blocks", 2, [6000], True),
    ("huge", "long", 3, [2500], False),
    ("extreme", "blocks", 4, [2000], True),
    ("extreme", "stack", 3, RAGGED, True),
    ("extreme", "long", 2, [9], True),
    ("ring", "blocks", 12, [2000, 3], False),
    ("one-way", "stack", 5, [30, 2500], False),
]


def log_weights_of(kind, count, n_states, rng):
    logs = np.log(rng.dirichlet(np.ones(n_states), (count, n_states)))
    ahead = np.arange(n_states) - np.arange(n_states)[:, None]
    match kind:
        case "sticky":
            logs = np.where(ahead == 0, 0, logs - 12)
        case "huge":
            logs += rng.uniform(-600, 600, (count, 1, 1))
        case "extreme":
            logs += rng.choice([0, 0, -5000, 800], logs.shape)
            logs[(rng.random(logs.shape) < 0.2) & (ahead != 0)] = -np.inf
        case "ring":
            logs[:, ahead % n_states > 1] = -np.inf
        case "one-way":
            logs[:, (ahead < 0) | (ahead > 1)] = -np.inf
    return logs


class Case:
    def __init__(self, kind, form, n_states, lengths, differs):
        rng, n_steps = np.random.default_rng(n_states), sum(lengths)
        self.form, self.offsets, self.filled = (
            form,
            np.cumsum([0, *lengths]),
            np.flatnonzero(lengths),
        )
        self.firsts, self.in_logs = self.offsets[self.filled], kind in ("extreme", "sticky")
        count = {"stack": 7, "matrix": 1}.get(form, n_steps)
        stack = log_weights_of(kind, count, n_states, rng)
        self.index = rng.integers(count, size=n_steps) if count < n_steps else np.arange(n_steps)
        self.log_moves, self.count, self.edges = stack[self.index], count, None
        if kind in ("ring", "one-way"):
            places = rng.permutation(np.argwhere(stack[0] > -np.inf))
            self.edges = engine.Edges(n_states, *places.T)

        outer = np.log(rng.dirichlet(np.ones(n_states), (2, len(lengths) if differs else 1)))
        if kind == "extreme":
            outer -= rng.choice([0, 5000], outer.shape)
        outer[1] *= differs
        self.starts, self.ends = np.broadcast_to(outer, (2, len(lengths), n_states))
        given, options = self.as_given(stack), {"in_logs": self.in_logs, "edges": self.edges}
        given = given.copy() if self.in_logs else np.exp(given)
        if form == "matrix":
            moves = given[0]
        elif form == "stack":
            index = self.index.copy()
            index[self.firsts] = 10**6
            moves = engine.Stack(given, index, **options)
        else:
            given[self.firsts] = np.nan
            blocks = engine.Blocks(lambda a, b: np.asfortranarray(given[a:b]), n_states, **options)
            moves = blocks if form == "blocks" else engine.Stack(given, **options)
        self.chain = engine.Chain(np.exp(outer[0, 0]), moves)
        if differs:
            self.chain = engine.Chain.from_logs(self.starts, moves, self.ends)

        self.logs = rng.normal(0, 0.1 if kind == "sticky" else 2, (n_steps, n_states))
        self.arguments = self.chain, engine.LogScores(lambda a, b: self.logs[a:b]), self.offsets
        self.ranges = [(a, b) for a, b in pairwise(self.offsets) if a < b]
        self.plain = [
            solve_logs(self.starts[n], self.log_moves[a + 1 : b], self.ends[n], self.logs[a:b])
            for n, (a, b) in zip(self.filled, self.ranges, strict=True)
        ]
        self.pairs = np.concatenate([np.insert(p.pairs, 0, 0, axis=0) for p in self.plain])

    def as_given(self, matrices):
        return matrices[:, self.edges.sources, self.edges.targets] if self.edges else matrices

    def joined(self, field):
        return np.concatenate([getattr(plain, field) for plain in self.plain])

    def each(self, field="log_likelihood"):
        values = np.full(len(self.offsets) - 1, 0.0 if self.chain.end is None else -np.inf)
        values[self.filled] = [getattr(plain, field) for plain in self.plain]
        return values


@pytest.fixture(scope="module", params=CASES, ids=lambda c: f"{c[0]}-{c[1]}-{c[2]}-{sum(c[3])}")
def case(request):
    return Case(*request.param)


def assert_logs_close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-12, atol=1e-10)


def assert_close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-9, atol=1e-30)


def test_likelihoods_and_trellises(case):
    for method in ("auto", "forward", "backward"):
        assert_logs_close(engine.log_likelihoods(*case.arguments, method), case.each())
    assert_logs_close(engine.step_log_likelihoods(*case.arguments), case.joined("steps"))
    assert_logs_close(engine.log_forward(*case.arguments)[0], case.joined("log_alpha"))
    assert_logs_close(engine.log_backward(*case.arguments)[0], case.joined("log_beta"))


def test_predictions_beliefs_and_posteriors(case):
    log_beliefs = case.joined("log_beliefs")
    assert_close(engine.beliefs(*case.arguments)[0], np.exp(log_beliefs))
    assert_close(engine.smooth(*case.arguments)[0], case.joined("posteriors"))
    predicted = np.exp(log_beliefs - case.logs)
    assert_close(
        engine.predictions(*case.arguments)[0], predicted / predicted.sum(1, keepdims=True)
    )


def test_pairs_are_shown_for_each_step_times_their_weights(case):
    weights = np.arange(len(case.offsets) - 1) % 3 - 1.5
    found = engine.forward_backward(
        *case.arguments, weights, pair_statistics=lambda a, b, xi: (a, b, xi.copy())
    )
    starts, stops, blocks = zip(*found.pair_statistics, strict=True)
    assert_array_equal([*starts, case.offsets[-1]], [0, *stops])
    by_step = weights.repeat(np.diff(case.offsets))[:, None]
    assert_close(np.concatenate(blocks), case.as_given(case.pairs * by_step[:, None]))
    firsts = (case.joined("posteriors") * by_step)[case.firsts]
    if case.chain.differs_by_sequence:
        assert_close(found.start[case.filled], firsts)
    else:
        assert_close(found.start, firsts.sum(axis=0))


@pytest.mark.parametrize("most_cells", [-1, 1 << 24])
def test_sums_by_matrix_and_by_sequence(case, most_cells, monkeypatch):
    monkeypatch.setitem(engine.forward_backward.__globals__, "_MOST_CELLS_OF_SUMS", most_cells)
    found = engine.forward_backward(*case.arguments, by_sequence=True)
    assert_logs_close(found.log_likelihoods, case.each())
    assert_close(found.end[case.filled], [plain.posteriors[-1] for plain in case.plain])
    if case.form == "matrix":
        assert_close(found.transitions[case.filled], [p.transition_counts for p in case.plain])
    elif case.form != "blocks":
        sums = np.zeros((case.count, *case.pairs.shape[1:]))
        np.add.at(sums, case.index, case.pairs)
        assert_close(found.transitions, case.as_given(sums))


def test_best_paths(case):
    path, best = engine.viterbi(*case.arguments)
    assert_logs_close(best, case.each("best_log_joint"))
    assert_logs_close(log_joints(*case.arguments, path[None])[:, 0], best)
    paths, ranked = best_paths_of(*case.arguments, 2)
    assert_logs_close(ranked[:, 0], best)
    assert_logs_close(log_joints(*case.arguments, paths)[case.filled], ranked[case.filled])


def test_sampled_paths_take_each_move_as_often_as_its_posterior(case):
    chain, scores, offsets = case.arguments
    if np.isinf(case.each()).any():
        kept, offsets = case.filled, np.unique(offsets)
        chain = engine.Chain.from_logs(case.starts[kept], chain.moves, case.ends[kept])
    paths, _ = sample_paths(chain, scores, offsets, 400, np.random.default_rng(0))
    shares, steps = np.zeros(case.pairs.shape), np.arange(1, paths.shape[1])
    np.add.at(shares, (steps, paths[:, :-1], paths[:, 1:]), 1 / len(paths))
    shares[case.firsts] = 0
    assert_allclose(shares, case.pairs, atol=0.13)
    assert not shares[case.pairs == 0].any()


@pytest.mark.parametrize("lag", [0, 1, 4])
@pytest.mark.parametrize("kind", ["stochastic", "extreme"])
def test_a_stream_whose_chunks_bring_their_own_chains(kind, lag):
    rng, log_start = np.random.default_rng(1), np.log([0.2, 0.3, 0.5])
    log_moves, logs = log_weights_of(kind, 20, 3, rng), rng.normal(size=(20, 3))
    progress, total, parts = StreamState(lag), 0.0, []
    for a, b in pairwise([0, 1, 3, 4, 15, 20]):
        chain = engine.Chain.from_logs(log_start, engine.Stack(log_moves[a:b], in_logs=True))
        scores = engine.TabulatedScores(logs, np.arange(a, b))
        progress, final, log_likelihoods = progress.update(chain, scores, b - a)
        total += log_likelihoods.sum()
        parts.append(final)
    plain = [solve_logs(log_start, log_moves[1:t], np.zeros(3), logs[:t]) for t in range(1, 21)]
    expected = [plain[min(t + lag, 19)].posteriors[t] for t in range(20)]
    assert_close(np.concatenate([*parts, progress.pending()] if lag else parts), expected)
    assert_logs_close(total, plain[-1].log_likelihood)


def test_a_stream_on_one_matrix_may_open_with_a_start_of_its_own():
    matrix, logs = np.array([[0.9, 0.1], [0.4, 0.6]]), np.random.default_rng(0).normal(size=(6, 2))
    chain, progress = engine.Chain(np.array([[0.2, 0.8]]), matrix), StreamState()
    for steps in np.split(np.arange(6), [2]):
        progress, _, _ = progress.update(chain, engine.TabulatedScores(logs, steps), len(steps))
    plain = solve_logs(log_of([0.2, 0.8]), log_of(matrix), np.zeros(2), logs)
    assert_close(progress.belief, plain.posteriors[-1])


def test_sampled_states_follow_each_steps_matrix_and_each_sequences_start():
    stack = np.array([[[0.9, 0.1], [0.0, 1.0]], [[0.3, 0.7], [0.6, 0.4]]])
    count = 20_000
    starts = np.eye(2)[np.arange(count) % 2]
    chain = engine.Chain(starts, engine.Stack(stack, np.tile([-9, 0, 1], count)))
    states = sample_states(chain, 3 * np.arange(count + 1), np.random.default_rng(0))
    expected = [[0, 0.1, 0.9 * 0.7 + 0.1 * 0.4], [1, 1, 0.4]]
    assert_allclose(states.reshape(-1, 2, 3).mean(axis=0), expected, atol=0.015)


def test_blocks_are_never_all_held_at_once():
    n_states, n_steps = 16, 60_000
    lengths = []

    class Watched(engine.Blocks):
        def weights_into(self, start, stop):
            lengths.append(stop - start)
            return super().weights_into(start, stop)

    moves = Watched(lambda a, b: np.full((b - a, n_states, n_states), 1 / n_states), n_states)
    scores = engine.TabulatedScores(log_of(np.ones((1, n_states))), np.zeros(n_steps, int))
    chain, offsets = engine.Chain(np.eye(n_states)[0], moves), np.array([0, n_steps])
    found = engine.forward_backward(
        chain, scores, offsets, pair_statistics=lambda a, b, xi: xi.sum()
    )
    assert_allclose(sum(found.pair_statistics), n_steps - 1)
    assert max(lengths) < n_steps / 5
