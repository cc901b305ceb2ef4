"""Paths of states: the best ones, random ones, and the probability of any."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from hmmx import engine, limits
from hmmx.arrays import Floats, Integers
from hmmx.data.alphabet import Alphabet
from hmmx.data.sequences import Indices, Sequences, StepError, encode
from hmmx.engine import ranked, reversal
from hmmx.engine.argmax import best_states
from hmmx.errors import HMMError
from hmmx.inference.posteriors import filtered, smoothed
from hmmx.inference.problem import Model, Problem, blocks, generator, whole_number
from hmmx.inference.results import Batch, Path, Paths


def viterbi(model: Model, x: Any) -> Any:
    problem = Problem(model, x)
    limits.check_size(
        "the table of back-pointers",
        *(problem.n_steps, len(problem.states)),
        limit=limits.MAX_DECODED_CELLS,
        remedy="Take fewer steps at a time.",
    )
    indices, log_joints = engine.viterbi(problem.chain, problem.scores, problem.offsets)
    problem.require_possible(log_joints)
    return _one_each(problem, indices, log_joints)


def posterior_path(model: Model, x: Any) -> Any:
    problem = Problem(model, x)
    indices = best_states(smoothed(problem))
    return _one_each(problem, indices, _log_joints(problem, indices[None])[:, 0])


def best_paths(model: Model, x: Any, n: int) -> Any:
    problem, n_states = Problem(model, x), len(model.alphabet)
    longest = int(problem.data.lengths.max(initial=0))
    n = min(whole_number("n", n, least=1), n_states ** min(longest, 64))
    limits.check_size(
        "the search for the best paths",
        *(n, problem.n_steps, n_states),
        limit=limits.MAX_RANKED_CELLS,
        remedy="Ask for fewer paths, or use viterbi or sample_paths.",
    )
    table = np.empty((problem.n_steps, n_states))
    for steps in blocks(*table.shape):
        table[steps] = problem.emissions.log_density(problem.data.values[steps])
    chain, candidates = ranked.LogChain.from_chain(model.chain), ranked.Candidates.from_table(table)
    paths, log_joints = ranked.best_paths(chain, candidates, problem.offsets, n)
    problem.require_possible(log_joints[:, 0])
    return _several_each(problem, paths, log_joints, _possible_paths)


def sample_paths(model: Model, x: Any, n: int, rng: Any) -> Any:
    problem, n, rng = Problem(model, x), whole_number("n", n, least=1), generator(rng)
    limits.check_size("the paths", n, max(problem.n_steps, 1), remedy="Draw fewer at a time.")
    chain = problem.chain
    log_beliefs = filtered(problem, log=True)
    if chain.end is not None:
        problem.require_possible(engine.log_likelihoods(chain, problem.scores, problem.offsets))
        lasts = problem.last_steps()
        log_beliefs[lasts] = reversal.with_end(log_beliefs[lasts], chain.end)[0]
    incoming = reversal.Incoming.from_chain(chain)
    paths = reversal.sample_paths(incoming, log_beliefs, problem.offsets, n, rng)
    return _several_each(problem, paths, _log_joints(problem, paths), _all_paths)


def log_joint(model: Model, x: Any, path: Any) -> Any:
    problem, (states, is_many) = Problem(model, x), _read_paths(path, model.alphabet)
    if is_many and not problem.is_many:  # Several paths through one sequence.
        _require_lengths(states, np.full(len(states), problem.n_steps), is_many)
        return _log_joints(problem, states.values.reshape(len(states), problem.n_steps))[0]
    if len(states) != len(problem.data):
        raise HMMError(
            f"there are {len(problem.data)} sequences, but {len(states)} paths. "
            "Give one path for each, in a hmmx.Sequences."
        )
    _require_lengths(states, problem.data.lengths, is_many)
    totals = _log_joints(problem, states.values[None])[:, 0]
    return totals if problem.is_many else totals.item()


def log_path_probability(model: Model, path: Any) -> Any:
    states, is_many = _read_paths(path, model.alphabet)
    terms = _log_moves(model.chain, states.values[None], states.offsets)
    totals = _sums(model.chain, terms, states.offsets)[:, 0]
    return totals if is_many else totals.item()


def _one_each(problem: Problem, indices: Integers, log_joints: Floats) -> Path | Paths:
    if problem.is_many:
        return Paths(problem.answer(indices), log_joints, problem.states)
    return Path(indices, log_joints.item(), problem.states)


def _several_each(
    problem: Problem, paths: Integers, log_joints: Floats, build: Callable[..., Any]
) -> Any:
    """The result for n×T paths with N×n scores."""
    if problem.is_many:
        by_step = problem.answer(paths.T)
        return Batch(partial(build, problem.states), indices=by_step, log_joint=log_joints)
    return build(problem.states, paths.T, log_joints[0])


def _all_paths(states: Alphabet, indices: Integers, log_joint: Floats) -> Paths:
    return Paths(indices.T, log_joint, states)


def _possible_paths(states: Alphabet, indices: Integers, log_joint: Floats) -> list[Path]:
    return _all_paths(states, indices, log_joint)[: np.count_nonzero(log_joint > -np.inf)]


def _read_paths(path: Any, states: Alphabet) -> tuple[Sequences, bool]:
    """Paths as state indices, and whether they were given as many."""
    if isinstance(path, Path):
        path = Indices(path.indices) if path.alphabet == states else path.states
    elif isinstance(path, Paths):
        path = path.states if isinstance(path.indices, Sequences) else Sequences(path.states)
    encoded = encode(path, states)
    is_many = isinstance(path, Sequences)
    if (missing := encoded.values == len(states)).any():
        sequence, index = encoded.locate(int(missing.argmax()))
        complaint = "is missing. A path needs a state at every step."
        raise StepError("the state", index, complaint, sequence if is_many else None)
    return encoded.with_values(encoded.values.astype(np.int32)), is_many


def _require_lengths(paths: Sequences, lengths: Integers, is_many: bool) -> None:
    if (wrong := paths.lengths != lengths).any():
        n = int(wrong.argmax())
        raise HMMError(
            f"{f'path {paths.name(n)!r}' if is_many else 'the path'} has {paths.lengths[n]} "
            f"states, but there are {lengths[n]} observations. Give one state for each."
        )


def _log_joints(problem: Problem, paths: Integers) -> Floats:
    """N×n values of log P(x, path), for n×T paths."""
    terms = _log_moves(problem.chain, paths, problem.offsets)
    for steps in blocks(problem.n_steps, max(len(paths), len(problem.states))):
        densities = problem.emissions.log_density(problem.data.values[steps])
        row_starts = np.arange(0, densities.size, densities.shape[1])
        terms[:, steps] += densities.take(paths[:, steps] + row_starts)
    return _sums(problem.chain, terms, problem.offsets)


def _log_moves(chain: engine.Chain, paths: Integers, offsets: Integers) -> Floats:
    """The log probability of arriving at each step of n×T paths, and of ending after the last."""
    occupied = np.diff(offsets) > 0
    firsts, lasts = offsets[:-1][occupied], offsets[1:][occupied] - 1
    flat, terms = paths.ravel(), np.empty(paths.shape)
    for steps in blocks(flat.size - 1, 16):
        terms.ravel()[1:][steps] = chain.transitions[flat[steps], flat[1:][steps]]
    terms[:, firsts] = chain.start[paths[:, firsts]]
    with np.errstate(divide="ignore"):
        np.log(terms, out=terms)
        if chain.end is not None:
            terms[:, lasts] += np.log(chain.end[paths[:, lasts]])
    return terms


def _sums(chain: engine.Chain, terms: Floats, offsets: Integers) -> Floats:
    """N×n sums of n×T terms, by sequence."""
    occupied = np.diff(offsets) > 0
    sums = np.full((len(occupied), len(terms)), 0.0 if chain.end is None else -np.inf)
    sums[occupied] = np.add.reduceat(terms, offsets[:-1][occupied], axis=1).T
    return sums
