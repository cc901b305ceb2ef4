"""Probabilities of states and of transitions, given the data."""

from functools import partial
from typing import Any

import numpy as np

from hmmx import engine, limits
from hmmx.arrays import Floats, Integers
from hmmx.data.sequences import Sequences
from hmmx.engine.reversal import Incoming, add_pairs
from hmmx.inference.problem import Model, Problem
from hmmx.inference.results import Batch
from hmmx.parameters.reading import is_sparse


def filtered(problem: Problem, log: bool = False) -> Floats:
    problem.check_table("the filtered probabilities")
    beliefs, totals = engine.beliefs(problem.chain, problem.scores, problem.offsets, log)
    problem.require_possible(totals, finished=False)
    return beliefs


def smoothed(problem: Problem) -> Floats:
    problem.check_table("the smoothed probabilities")
    posteriors, totals = engine.smooth(problem.chain, problem.scores, problem.offsets)
    problem.require_possible(totals)
    return posteriors


def filter_states(model: Model, x: Any) -> Any:
    problem = Problem(model, x)
    return problem.answer(filtered(problem))


def smooth_states(model: Model, x: Any) -> Any:
    problem = Problem(model, x)
    return problem.answer(smoothed(problem))


def smooth_pairs(model: Model, x: Any) -> Any:
    problem = Problem(model, x)
    offsets = np.cumulative_sum(np.maximum(problem.data.lengths - 1, 0), include_initial=True)
    shape = (int(offsets[-1]), len(problem.states), len(problem.states))
    limits.check_size("the pairs", *shape, remedy="Use expected_transitions for their sum.")
    sequences = np.repeat(np.arange(len(problem.data)), problem.data.lengths)
    rows = np.arange(problem.n_steps) - (problem.offsets - offsets)[sequences]
    pairs = _dense_pairs(problem, rows, shape[0])
    return Sequences.from_offsets(pairs, offsets, problem.data.ids) if problem.is_many else pairs


def expected_transitions(model: Model, x: Any) -> Any:
    problem = Problem(model, x)
    chain, n_sequences = problem.chain, len(problem.data)
    if not problem.is_many:
        expectations = engine.expectations(chain, problem.scores, problem.offsets)
        problem.require_possible(expectations.log_likelihoods)
        return expectations.transitions

    sparse = is_sparse(chain.transitions)
    width = len(chain.edges.sources) if sparse else chain.n_states**2
    limits.check_size("the counts", n_sequences, width, remedy="Take fewer sequences at a time.")
    rows = np.repeat(np.arange(n_sequences), problem.data.lengths)
    if not sparse:
        return _dense_pairs(problem, rows, n_sequences)
    incoming = Incoming.from_chain(chain)
    counts = _pairs(problem, incoming, rows, np.arange(width), np.zeros((n_sequences, width)))
    return Batch(partial(_sparse_matrix, incoming), counts=counts)


def _dense_pairs(problem: Problem, rows: Integers, n_rows: int) -> Floats:
    incoming, size = Incoming.from_chain(problem.chain), problem.chain.n_states
    cells = incoming.sources * size + incoming.targets
    pairs = _pairs(problem, incoming, rows, cells, np.zeros((n_rows, size * size)))
    return pairs.reshape(n_rows, size, size)


def _pairs(
    problem: Problem, incoming: Incoming, rows: Integers, columns: Integers, out: Floats
) -> Floats:
    """Add the pair that starts at step t to out[rows[t]], with edge e in columns[e]."""
    posteriors = smoothed(problem)
    rows[problem.last_steps()] = -1  # No pair joins one sequence to the next.
    add_pairs(incoming, filtered(problem, log=True), posteriors, rows, columns, out)
    return out


def _sparse_matrix(incoming: Incoming, counts: Floats) -> Any:
    from scipy.sparse import csr_array

    size = len(incoming.bounds) - 1
    return csr_array((counts, (incoming.sources, incoming.targets)), shape=(size, size))
