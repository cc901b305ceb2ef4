"""The n best paths, against a list of every path."""

from itertools import pairwise, product

import numpy as np
import pytest
from scipy.sparse import csr_array, diags_array

from hmmx.engine import best_paths as module
from hmmx.engine.best_paths import Candidates, LogChain, best_paths
from hmmx.engine.chain import Chain


def search(chain, table, lengths, n):
    offsets = np.cumsum([0, *lengths])
    return best_paths(LogChain(chain), Candidates.from_table(table), offsets, n)


def rows_with_zeros(rng, n_rows, n_columns):
    rows = rng.random((n_rows, n_columns)) * (rng.random((n_rows, n_columns)) < 0.7)
    rows[np.arange(n_rows), rng.integers(n_columns, size=n_rows)] += 0.1
    return rows / rows.sum(axis=1, keepdims=True)


def every_path(start, transitions, end, emissions):
    """The log joint of each possible path."""
    if len(emissions) == 0:
        return {(): 0.0} if end is None else {}
    joints = {
        path: start[path[0]]
        * np.prod([transitions[edge] for edge in pairwise(path)])
        * np.prod(emissions[np.arange(len(path)), path])
        * (1 if end is None else end[path[-1]])
        for path in product(range(len(start)), repeat=len(emissions))
    }
    return {path: np.log(joint) for path, joint in joints.items() if joint > 0}


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize("seed", range(30))
def test_matches_enumeration(seed, form):
    rng = np.random.default_rng(seed)
    size, n, has_end = rng.integers(1, 5), rng.choice([1, 2, 7, 300]), seed % 2
    start, rows = rows_with_zeros(rng, 1, size)[0], rows_with_zeros(rng, size, size + has_end)
    transitions, end = rows[:, :size], rows[:, size].copy() if has_end else None
    lengths = rng.integers(0, 5, size=4)
    emissions = rng.random((sum(lengths), size)) * (rng.random((sum(lengths), size)) < 0.8)
    with np.errstate(divide="ignore"):
        table = np.log(emissions)

    paths, log_joints = search(Chain(start, form(transitions), end), table, lengths, n)

    for found, (begin, stop) in zip(log_joints, pairwise(np.cumsum([0, *lengths])), strict=True):
        truth = every_path(start, transitions, end, emissions[begin:stop])
        best = sorted(truth.values(), reverse=True)[:n]
        assert found == pytest.approx(best + [-np.inf] * (n - len(best)))
        listed = [tuple(path) for path in paths[: len(best), begin:stop]]
        assert len(set(listed)) == len(listed)
        assert [truth[path] for path in listed] == pytest.approx(best)


def test_an_outlier_does_not_swamp_the_choices_around_it():
    chain = Chain(np.full(2, 0.5), np.full((2, 2), 0.5))
    table = np.array([[-2.0, -1.0], [-1e30, -np.inf], [-1.5, -1.0]])
    paths, _ = search(chain, table, [3], 4)
    assert paths.tolist() == [[1, 0, 1], [1, 0, 0], [0, 0, 1], [0, 0, 0]]


def test_a_state_out_of_reach_does_not_set_the_shift():
    chain = Chain(np.array([0.4, 0.6, 0]), np.eye(3))
    paths, _ = search(chain, np.array([[-1e30, -1e30, 0]]), [1], 2)
    assert paths.tolist() == [[1], [0]]


def test_ties_go_to_lower_states_latest_step_first():
    paths, _ = search(Chain(np.full(2, 0.5), np.full((2, 2), 0.5)), np.zeros((2, 2)), [2], 4)
    assert paths.tolist() == [[0, 0], [1, 0], [0, 1], [1, 1]]


def test_no_sequences():
    paths, log_joints = search(Chain(np.ones(1), np.eye(1)), np.zeros((0, 1)), [], 2)
    assert (paths.shape, log_joints.shape) == ((2, 0), (0, 2))


def test_a_long_chain_costs_only_the_edges_visited():
    size = 200_000
    stay = np.append(np.full(size - 1, 0.25), 1)
    transitions = csr_array(diags_array([stay, np.full(size - 1, 0.75)], offsets=[0, 1]))
    chain = LogChain(Chain(np.eye(1, size)[0], transitions))
    states = np.column_stack([np.arange(size - 1), np.arange(1, size)]).astype(np.int32).ravel()
    candidates = Candidates(np.arange(size) * 2, states, np.zeros(len(states)))
    paths, log_joints = best_paths(chain, candidates, np.array([0, size - 1]), 2)
    assert np.array_equal(paths[0], np.arange(size - 1))
    assert log_joints[0] == pytest.approx([(size - 2) * np.log(0.75), -np.inf])


def test_work_cut_into_calls_and_shares_gives_the_same_paths():
    rng = np.random.default_rng(0)
    size, lengths, n = 64, [3, 0, 4000, 1, 900], 3
    assert max(lengths) * size**2 * n > 2 * module._WORK_PER_CALL
    chain = Chain(np.full(size, 1 / size), rng.dirichlet(np.ones(size), size))
    table = rng.normal(size=(sum(lengths), size))

    paths, log_joints = search(chain, table, lengths, n)

    log_transitions = np.log(chain.transitions)
    for found, (begin, stop) in zip(log_joints, pairwise(np.cumsum([0, *lengths])), strict=True):
        if begin == stop:
            continue
        best = table[begin] - np.log(size)
        for scores in table[begin + 1 : stop]:
            best = (best[:, None] + log_transitions).max(axis=0) + scores
        assert found[0] == pytest.approx(best.max(), rel=1e-12)
        for path, log_joint in zip(paths[:, begin:stop], found, strict=True):
            along = table[np.arange(begin, stop), path].sum()
            along += log_transitions[path[:-1], path[1:]].sum() - np.log(size)
            assert log_joint == pytest.approx(along, rel=1e-12)
