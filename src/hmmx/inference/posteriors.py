"""Probabilities of states and of transitions, given the data."""

from functools import partial
from typing import Any

import numpy as np

from hmmx import engine, limits
from hmmx.arrays import Floats, Integers
from hmmx.data.sequences import Sequences
from hmmx.expansion import Projection
from hmmx.inference.problem import Model, Problem
from hmmx.inference.results import Batch
from hmmx.parameters.reading import is_sparse


def filtered(problem: Problem) -> Floats:
    problem.check_table("the filtered probabilities", is_projected=True)
    problem.make_exact()
    project = projection.sums if (projection := problem.expansion.to_results) else None
    beliefs, totals = engine.beliefs(problem.chain, problem.scores, problem.offsets, False, project)
    problem.require_possible(totals, finished=False)
    return beliefs


def smoothed(problem: Problem) -> Floats:
    problem.check_table("the smoothed probabilities", is_projected=True)
    if problem.expansion.to_results is None:
        posteriors, totals = engine.smooth(problem.chain, problem.scores, problem.offsets)
        problem.require_possible(totals)
        return posteriors
    problem.make_exact()
    posteriors, projection = np.empty((problem.n_steps, len(problem.states))), _projection(problem)

    def keep(start: int, stop: int, block: Floats) -> None:
        posteriors[start:stop] = projection.sums(block)

    _expectations(problem, statistics=keep)
    return posteriors


def _projection(problem: Problem) -> Projection:
    projection = problem.expansion.to_results
    assert projection is not None
    return projection


def filter_states(model: Model, x: Any, labels: Any) -> Any:
    problem = Problem(model, x, labels)
    return problem.answer(filtered(problem))


def smooth_states(model: Model, x: Any, labels: Any) -> Any:
    problem = Problem(model, x, labels)
    return problem.answer(smoothed(problem))


def smooth_pairs(model: Model, x: Any, labels: Any) -> Any:
    problem = Problem(model, x, labels)
    offsets = np.cumulative_sum(np.maximum(problem.data.lengths - 1, 0), include_initial=True)
    shape = (int(offsets[-1]), len(problem.states), len(problem.states))
    limits.check_size("the pairs", *shape, remedy="Use expected_transitions for their sum.")
    problem.make_exact()
    pairs = np.zeros(shape)
    is_move = np.ones(problem.n_steps, bool)
    is_move[problem.offsets[:-1][problem.data.lengths > 0]] = False
    moves_before = np.cumulative_sum(is_move, include_initial=True)

    def keep(start: int, stop: int, block: Floats) -> None:
        own = pairs[moves_before[start] : moves_before[stop]]
        _as_matrices(problem, block[is_move[start:stop]], own)

    _expectations(problem, pair_statistics=keep)
    return Sequences.from_offsets(pairs, offsets, problem.data.ids) if problem.is_many else pairs


def expected_transitions(model: Model, x: Any, labels: Any) -> Any:
    problem = Problem(model, x, labels)
    problem.make_exact()
    chain, n_sequences = problem.chain, len(problem.data)
    sparse = is_sparse(chain.transitions)
    width = len(chain.edges) if sparse else chain.n_states**2
    limits.check_size("the counts", n_sequences, width, remedy="Take fewer sequences at a time.")
    if not chain.moves.is_constant:
        return _varying_counts(problem)[slice(None) if problem.is_many else 0]
    if (projection := problem.expansion.to_results) is not None:
        by_sequence = np.asarray(_expectations(problem, by_sequence=True).transitions)
        return projection.pairs(by_sequence, chain.edges)[slice(None) if problem.is_many else 0]
    counts = _expectations(problem, by_sequence=problem.is_many).transitions
    if sparse and problem.is_many:
        return Batch(partial(_sparse_matrix, chain.edges), counts=counts)
    return counts


def _expectations(problem: Problem, **options: Any) -> engine.Expectations:
    found = engine.forward_backward(problem.chain, problem.scores, problem.offsets, **options)
    problem.require_possible(found.log_likelihoods)
    return found


def _varying_counts(problem: Problem) -> Floats:
    """N×K×K: each sequence's pairs, summed over its steps."""
    offsets, n_states = problem.offsets, len(problem.states)

    def sum_by_sequence(start: int, stop: int, block: Floats) -> tuple[Integers, Floats]:
        cuts = np.union1d([start], offsets[slice(*offsets.searchsorted((start, stop)))])
        sums = np.zeros((len(cuts), n_states, n_states))
        _as_matrices(problem, np.add.reduceat(block, cuts - start), sums)
        return offsets.searchsorted(cuts, side="right") - 1, sums

    counts = np.zeros((len(problem.data), n_states, n_states))
    for sequences, sums in _expectations(problem, pair_statistics=sum_by_sequence).pair_statistics:
        counts[sequences] += sums
    return counts


def _as_matrices(problem: Problem, block: Floats, out: Floats) -> None:
    """Writes a block, which may have a column for each edge, into K×K matrices of zeros."""
    chain = problem.chain
    if (projection := problem.expansion.to_results) is not None:
        out[:] = projection.pairs(block, chain.edges)
    elif block.ndim == 3:
        out[:] = block
    else:
        out[:, chain.edges.sources, chain.edges.targets] = block


def _sparse_matrix(edges: engine.Edges, counts: Floats) -> Any:
    from scipy.sparse import csr_array

    return csr_array((counts, (edges.sources, edges.targets)), shape=(edges.n_states,) * 2)
