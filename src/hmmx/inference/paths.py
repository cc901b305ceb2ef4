"""Paths of states: the best ones, random ones, and the probability of any."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from hmmx import engine, limits
from hmmx.arrays import Floats, Integers
from hmmx.data.alphabet import Alphabet
from hmmx.data.sequences import Indices, Sequences, StepError, encode
from hmmx.engine import backward_sampling, joints
from hmmx.engine.argmax import best_states
from hmmx.engine.best_paths import best_paths_of
from hmmx.errors import HMMError
from hmmx.inference.posteriors import smoothed
from hmmx.inference.problem import Model, Problem, generator, whole_number
from hmmx.inference.results import Batch, Path, Paths


def viterbi(model: Model, x: Any, labels: Any) -> Any:
    problem = Problem(model, x, labels)
    limits.check_size(
        "the table of back-pointers",
        *(problem.n_steps, len(problem.states)),
        limit=limits.MAX_DECODED_CELLS,
        remedy="Take fewer steps at a time.",
    )
    indices, log_joints = engine.viterbi(problem.chain, problem.scores, problem.offsets)
    problem.require_possible(log_joints)
    return _one_each(problem, indices, log_joints)


def posterior_path(model: Model, x: Any, labels: Any) -> Any:
    problem = Problem(model, x, labels)
    indices = best_states(smoothed(problem))
    return _one_each(problem, indices, _log_joints(problem, indices[None])[:, 0])


def best_paths(model: Model, x: Any, n: int, labels: Any) -> Any:
    problem, n_states = Problem(model, x, labels), len(model.alphabet)
    longest = int(problem.data.lengths.max(initial=0))
    n = min(whole_number("n", n, least=1), n_states ** min(longest, 64))
    limits.check_size(
        "the search for the best paths",
        *(n, problem.n_steps, n_states),
        limit=limits.MAX_RANKED_CELLS,
        remedy="Ask for fewer paths, or use viterbi or sample_paths.",
    )
    paths, log_joints = best_paths_of(problem.chain, problem.scores, problem.offsets, n)
    problem.require_possible(log_joints[:, 0])
    return _several_each(problem, paths, log_joints, _possible_paths)


def sample_paths(model: Model, x: Any, n: int, rng: Any, labels: Any) -> Any:
    problem, n, rng = Problem(model, x, labels), whole_number("n", n, least=1), generator(rng)
    limits.check_size("the paths", n, max(problem.n_steps, 1), remedy="Draw fewer at a time.")
    problem.check_table("the filtered probabilities")
    chain, scores, offsets = problem.chain, problem.scores, problem.offsets
    paths, log_likelihoods = backward_sampling.sample_paths(chain, scores, offsets, n, rng)
    problem.require_possible(log_likelihoods)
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
    if model.varies:
        raise HMMError(
            "in this model the probability of a path depends on covariates. "
            "Use log_joint, with the covariates and missing observations."
        )
    states, is_many = _read_paths(path, model.alphabet)
    totals = joints.log_path_probabilities(model.chain, states.offsets, states.values[None])[:, 0]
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
    return joints.log_joints(problem.chain, problem.scores, problem.offsets, paths)
