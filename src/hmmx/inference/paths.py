"""Paths of states: the best ones, random ones, and the probability of any."""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from hmmx import engine, limits
from hmmx.arrays import Floats, Integers
from hmmx.data.alphabet import Alphabet
from hmmx.data.sequences import Indices, Sequences, StepError, encode
from hmmx.engine import backward_sampling, joints
from hmmx.engine.argmax import best_states
from hmmx.engine.best_paths import RankedPaths, best_paths_of
from hmmx.errors import HMMError
from hmmx.expansion import Expansion, Projection, expand
from hmmx.inference.posteriors import smoothed
from hmmx.inference.problem import Model, Problem, generator, whole_number
from hmmx.inference.results import Batch, Path, Paths

_BLURRED = -1e8  # Below this, as after an outlier, a total may not show that a cut-off matters.


def viterbi(model: Model, x: Any, labels: Any) -> Any:
    problem = Problem(model, x, labels)
    indices, log_joints = problem.solved(_best_path, itemgetter(1))
    problem.require_possible(log_joints)
    if problem.expansion.may_be_inexact and log_joints.min(initial=0) < _BLURRED:
        problem.make_exact()
        indices, log_joints = problem.solved(_best_path, itemgetter(1))
    indices = problem.expansion.reported_paths(indices)
    if model.groups_of_states is not None:  # Other paths of states may give the same groups.
        log_joints = _log_joints(problem, indices[None])[:, 0]
    return _one_each(problem, indices, log_joints)


def _best_path(
    chain: engine.Chain, scores: engine.Scores, offsets: Integers
) -> tuple[Integers, Floats]:
    limits.check_size(
        "the search for the best path",
        *(offsets.item(-1), chain.n_states),
        limit=limits.MAX_DECODED_CELLS,
        remedy="Take fewer steps at a time.",
    )
    return engine.viterbi(chain, scores, offsets)


def posterior_path(model: Model, x: Any, labels: Any) -> Any:
    problem = Problem(model, x, labels)
    indices = best_states(smoothed(problem))
    return _one_each(problem, indices, _log_joints(problem, indices[None])[:, 0])


def best_paths(model: Model, x: Any, n: int, labels: Any) -> Any:
    problem, n_states = Problem(model, x, labels), len(model.alphabet)
    longest = int(problem.data.lengths.max(initial=0))
    n = min(whole_number("n", n, least=1), n_states ** min(longest, 64))

    def search(chain: engine.Chain, scores: engine.Scores, offsets: Integers) -> RankedPaths:
        limits.check_size(
            "the search for the best paths",
            *(n, problem.n_steps, chain.n_states),
            limit=limits.MAX_RANKED_CELLS,
            remedy="Ask for fewer paths, or use viterbi or sample_paths.",
        )
        return best_paths_of(chain, scores, offsets, n)

    paths, log_joints = problem.solved(search, itemgetter(1))
    problem.require_possible(log_joints[:, 0])
    _require_one_state_in_each_group(problem)
    paths = problem.expansion.reported_paths(paths)
    return _several_each(problem, paths, log_joints, _possible_paths)


def _require_one_state_in_each_group(problem: Problem) -> None:
    """Only then is a path of groups one path of states, so that the two rank alike."""
    if (groups := problem.model.groups_of_states) is None:
        return
    own_scores, n_states = problem.expansion.own_scores(problem.encoded), len(groups.owners)
    logs = engine.log_table(own_scores, problem.n_steps, problem.expansion.emissions.n_states)
    can_emit = (logs > -np.inf).reshape(len(logs), n_states, logs.shape[1] // n_states).any(axis=2)
    counts = Projection(groups.owners, len(groups.alphabet)).sums(can_emit.astype(float))
    if (is_shared := (counts > 1).any(axis=0)).any():
        raise HMMError(
            f"best_paths cannot rank paths of groups here: several states of "
            f"{groups.alphabet.names[is_shared.argmax()]!r} can emit the same observation. "
            "Use sample_paths, or rank paths of states with model.replace(groups=None)."
        )


def sample_paths(model: Model, x: Any, n: int, rng: Any, labels: Any) -> Any:
    problem, n, rng = Problem(model, x, labels), whole_number("n", n, least=1), generator(rng)
    limits.check_size("the paths", n, max(problem.n_steps, 1), remedy="Draw fewer at a time.")
    problem.make_exact()
    problem.check_table("the filtered probabilities")
    chain, scores, offsets = problem.chain, problem.scores, problem.offsets
    paths, log_likelihoods = backward_sampling.sample_paths(chain, scores, offsets, n, rng)
    problem.require_possible(log_likelihoods)
    paths = problem.expansion.reported_paths(paths)
    return _several_each(problem, paths, _log_joints(problem, paths), _all_paths)


def log_joint(model: Model, x: Any, path: Any) -> Any:
    problem, (states, is_many) = Problem(model, x), _read_paths(path, model.reported)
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
    states, is_many = _read_paths(path, model.reported)
    offsets, paths = states.offsets, states.values[None]
    expansion = expand(model, model.chain, int(states.lengths.max(initial=0)))
    if model.groups_of_states is None:
        expansion, paths = expansion.lifted(paths, offsets)
        totals = joints.log_path_probabilities(expansion.chain, offsets, paths)[:, 0]
    else:
        table, codes = np.zeros((1, expansion.emissions.n_states)), np.zeros(paths.size, np.uint8)
        totals = _within_groups(expansion, engine.TabulatedScores(table, codes), offsets, paths[0])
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
    expansion, encoded, offsets = problem.expansion, problem.encoded, problem.offsets
    if problem.model.groups_of_states is None:
        expansion, paths = expansion.lifted(paths, offsets)
        return joints.log_joints(expansion.chain, expansion.scores(encoded), offsets, paths)
    totals, own_scores = np.empty((len(problem.data), len(paths))), expansion.own_scores(encoded)
    for n, path in enumerate(paths):
        totals[:, n] = _within_groups(expansion, own_scores, offsets, path)
    return totals


def _within_groups(
    expansion: Expansion, own_scores: engine.Scores, offsets: Integers, path: Integers
) -> Floats:
    """For each sequence, the log of the sum over all paths of states that keep to these groups."""
    groups, size = expansion.model.groups_of_states, expansion.emissions.n_states
    assert groups is not None
    owners = groups.owners.repeat(size // len(groups.owners))

    def block(start: int, stop: int) -> Floats:
        logs = engine.log_table(own_scores, stop - start, size, start)
        return np.where(path[start:stop, None] == owners, logs, -np.inf)

    return expansion.log_likelihoods(engine.LogScores(block), offsets)
