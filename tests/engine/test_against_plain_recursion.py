"""Every engine function against the plain recursion, at sizes that reach each kernel path."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plain_recursion import log_joint, log_of, solve
from scipy.sparse import csr_array

from hmmx import engine


def transitions_of(structure, n_states, rng):
    weights = rng.random((n_states, n_states)) + 0.01
    eye, states = np.eye(n_states), np.arange(n_states)
    ahead = states - states[:, None]
    match structure:
        case "sticky":
            weights = eye + 1e-4 * weights
        case "near-zero":
            weights *= np.where(eye, 1, 10.0 ** -rng.integers(100, 321, weights.shape))
        case "left-to-right":
            weights = eye + 0.01 * weights * ((ahead == 1) | (ahead == 2))
        case "triangular":
            weights = eye + 0.01 * np.triu(weights)
        case "block":
            weights *= ahead % 2 == 0
        case "ring":
            weights *= ahead % n_states <= 1
        case "cycle":
            weights = np.roll(eye, 1, axis=1)
    return weights / weights.sum(axis=1, keepdims=True)


def emissions_of(kind, n_states, n_steps, rng):
    """The engine's scores, and the same as a table of logs."""
    if kind == "symbols":
        table = rng.dirichlet(np.ones(5), n_states)
        codes = rng.integers(0, 6, n_steps).astype(np.uint8)
        logs = log_of(np.vstack([table.T, np.ones(n_states)]))[codes]
        return engine.SymbolScores(engine.SymbolTable(table), codes), logs
    if kind == "normal":
        means, variances = rng.normal(0, 8, (n_states, 2)), rng.uniform(0.1, 2, (n_states, 2))
        x = rng.normal(0, 8, (n_steps, 2))
        x[rng.random(x.shape) < 0.1] = np.nan
        x[n_steps // 3] = 300.0
        squares = (x[:, None].astype(np.longdouble) - means) ** 2 / variances
        logs = -0.5 * np.nansum(squares + np.log(2 * np.pi * variances), axis=2)
        return engine.NormalScores(x, engine.NormalScores.lay_out(means, variances)), logs
    logs = rng.normal(0, 2, (n_steps, n_states))
    logs[:, 1:][rng.random((n_steps, n_states - 1)) < 0.002] = -np.inf
    return engine.LogScores(lambda start, stop: logs[start:stop]), logs


RAGGED = [0, 1, 700, 2, 0, *range(3, 40), 1500, 1]
CASES = [
    # structure, states, emissions, lengths, with end probabilities
    ("dense", 1, "symbols", [9000], False),
    ("dense", 2, "symbols", [12], False),
    ("dense", 2, "symbols", [9000], True),
    ("dense", 3, "logs", [1], True),
    ("dense", 1, "normal", [5000], False),
    ("dense", 2, "normal", RAGGED, False),
    ("dense", 7, "normal", [4000], False),
    ("dense", 7, "normal", [50], True),
    ("dense", 10, "logs", [3000], False),
    ("dense", 17, "symbols", RAGGED, True),
    ("dense", 37, "logs", [90], False),
    ("dense", 67, "logs", [900], False),
    ("sticky", 5, "symbols", [6000], False),
    ("sticky", 16, "logs", RAGGED, False),
    ("near-zero", 4, "normal", [5000], False),
    ("near-zero", 18, "symbols", [2000], True),
    ("left-to-right", 6, "symbols", [7000], False),
    ("left-to-right", 40, "normal", RAGGED, True),
    ("triangular", 33, "symbols", [1200], False),
    ("block", 4, "symbols", [8000], False),
    ("block", 12, "normal", [1500, 1400], True),
    ("ring", 30, "symbols", [1500], False),
    ("ring", 260, "symbols", [140], False),
    ("cycle", 9, "symbols", [3000], False),
]


class Problem:
    def __init__(self, structure, n_states, kind, lengths, has_end):
        rng = np.random.default_rng(n_states)
        self.start = rng.dirichlet(np.ones(n_states))
        if structure == "left-to-right":
            self.start = np.eye(n_states)[0]
        self.transitions, self.end = transitions_of(structure, n_states, rng), None
        if has_end:
            self.end = rng.uniform(0.001, 0.2, n_states)
            self.transitions *= 1 - self.end[:, None]
        given = csr_array(self.transitions) if structure == "ring" else self.transitions
        self.chain = engine.Chain(self.start, given, self.end)
        self.scores, self.logs = emissions_of(kind, n_states, sum(lengths), rng)
        self.offsets = np.cumsum([0, *lengths])
        self.arguments = (self.chain, self.scores, self.offsets)
        self.filled = np.flatnonzero(lengths)
        self.ranges = [slice(a, b) for a, b in pairwise(self.offsets) if a < b]
        self.plain = [
            solve(self.start, self.transitions, self.end, self.logs[r]) for r in self.ranges
        ]

    def joined(self, field):
        return np.concatenate([getattr(plain, field) for plain in self.plain])

    def per_sequence(self, field="log_likelihood"):
        values = np.full(len(self.offsets) - 1, 0.0 if self.end is None else -np.inf)
        values[self.filled] = [getattr(plain, field) for plain in self.plain]
        return values


@pytest.fixture(scope="module", params=CASES, ids=lambda c: f"{c[0]}-{c[1]}-{c[2]}-{sum(c[3])}")
def problem(request):
    return Problem(*request.param)


def assert_logs_close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-12, atol=1e-11)


@pytest.mark.parametrize("method", ["auto", "forward", "backward"])
def test_log_likelihoods(problem, method):
    assert_logs_close(engine.log_likelihoods(*problem.arguments, method), problem.per_sequence())


def test_step_log_likelihoods(problem):
    assert_logs_close(engine.step_log_likelihoods(*problem.arguments), problem.joined("steps"))


@pytest.mark.parametrize(
    ("function", "field"), [(engine.log_forward, "log_alpha"), (engine.log_backward, "log_beta")]
)
def test_every_cell_of_the_trellis(problem, function, field):
    table, log_likelihoods = function(*problem.arguments)
    assert_logs_close(table, problem.joined(field))
    assert_logs_close(log_likelihoods, problem.per_sequence())


def test_beliefs(problem):
    expected = problem.joined("log_beliefs")
    assert_allclose(engine.beliefs(*problem.arguments)[0], np.exp(expected), rtol=1e-9, atol=1e-30)
    assert_allclose(engine.beliefs(*problem.arguments, log=True)[0], expected, 1e-11, 1e-9)


def test_advancing_by_chunks_equals_the_whole(problem):
    longest = int(np.argmax([r.stop - r.start for r in problem.ranges]))
    logs, plain = problem.logs[problem.ranges[longest]].astype(float), problem.plain[longest]
    chain, parts, total = problem.chain, [], 0.0
    for chunk in np.split(logs, [1, 2, len(logs) * 4 // 5 + 2]):
        if len(chunk):
            scores = engine.TabulatedScores(chunk, np.arange(len(chunk)))
            beliefs, log_likelihoods, chain = engine.advance(chain, scores, len(chunk))
            parts.append(beliefs)
            total += log_likelihoods.sum()
    assert_allclose(np.concatenate(parts), np.exp(plain.log_beliefs), rtol=1e-9, atol=1e-30)
    assert_logs_close(total, np.logaddexp.reduce(plain.log_alpha[-1]))


def test_smooth(problem):
    posteriors, log_likelihoods = engine.smooth(*problem.arguments)
    assert_allclose(posteriors, problem.joined("posteriors"), rtol=1e-9, atol=1e-30)
    assert_logs_close(log_likelihoods, problem.per_sequence())


def test_forward_backward(problem):
    weights = np.arange(len(problem.offsets) - 1) % 3 + 0.5
    found = engine.forward_backward(
        *problem.arguments, weights, lambda a, b, rows: (a, b, rows.copy())
    )

    def weighted(pick):
        return [
            w * pick(plain) for w, plain in zip(weights[problem.filled], problem.plain, strict=True)
        ]

    starts, stops, blocks = zip(*found.statistics, strict=True)
    assert_array_equal([*starts, problem.offsets[-1]], [0, *stops])
    assert isinstance(found.transitions, type(problem.chain.transitions))
    for actual, expected in [
        (np.concatenate(blocks), np.concatenate(weighted(lambda plain: plain.posteriors))),
        (
            csr_array(found.transitions).toarray(),
            sum(weighted(lambda plain: plain.transition_counts)),
        ),
        (found.start, sum(weighted(lambda plain: plain.posteriors[0]))),
        (found.end, sum(weighted(lambda plain: plain.posteriors[-1]))),
    ]:
        assert_allclose(actual, expected, rtol=1e-9, atol=1e-30)


def test_viterbi(problem):
    path, log_joints = engine.viterbi(*problem.arguments)
    assert_logs_close(log_joints, problem.per_sequence("best_log_joint"))
    for steps, plain in zip(problem.ranges, problem.plain, strict=True):
        chain = (problem.start, problem.transitions, problem.end)
        assert_logs_close(log_joint(*chain, problem.logs[steps], path[steps]), plain.best_log_joint)


def test_log_table(problem):
    assert_logs_close(engine.log_table(problem.scores, *problem.logs.shape), problem.logs)
