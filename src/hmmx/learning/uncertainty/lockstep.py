"""Baum-Welch on many short data sets at once, where the cost of an update is all in its calls.

The engine takes a matrix for each data set. A family whose features are independent takes each
data set as further features, and so updates them all with its own M step.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmmx import engine
from hmmx.arrays import Booleans, Floats, Integers
from hmmx.emissions import Columns, Emissions, Gaussian, Independent
from hmmx.emissions.counts import WholeNumbers
from hmmx.emissions.expressions import Expressed
from hmmx.emissions.independent import time_last
from hmmx.learning.data.shard import Shard
from hmmx.learning.objective import Objective
from hmmx.model import HMM
from hmmx.parameters.constraints import Bounds
from hmmx.parameters.rules import Rules
from hmmx.transitions import Matrix, StationaryStart
from hmmx.transitions.start import GivenStart

_Value = TypeVar("_Value")

_BY_TERMS = [each.statistics for each in (Independent, Expressed, WholeNumbers, Gaussian)]
_MOST_UPDATES = 500
FEWEST_TOGETHER = 8  # The last few are quicker one at a time, with momentum.
_ROUNDING = 1e-12
_LEAK = 1e-12  # To every state, so that a chain with several closed classes has one long run.


class Reached(NamedTuple):
    """Where a data set's updates ended. If they have not settled, the ordinary loop must go on."""

    model: HMM
    log_likelihood: float
    has_settled: bool
    posteriors: Floats


def can_go_in_lockstep(objective: Objective, pattern: Shard) -> bool:
    model = objective.structure
    return (
        type(model.start_part) in (GivenStart, StationaryStart)
        and type(model.transition_part) is Matrix
        and isinstance(model.transitions, np.ndarray)
        and model.end is None
        and pattern.labels is None
        and not (objective.rules.prior or objective.space.given_ties)
        and all(map(_takes_more_features, _families(model).values()))
    )


def climb_in_lockstep(objective: Objective, shards: Sequence[Shard], tol: float) -> list[Reached]:
    """Plain updates from the objective's structure, for data sets of one shape."""
    model, first, n_sets = objective.structure, shards[0], len(shards)
    n_steps, size = len(first.data.values), model.n_states
    values = np.stack([each.data.values for each in shards])
    families = [
        _Widened(prefix, each, values[prefix[:-1]] if prefix else values, objective.rules)
        for prefix, each in _families(model).items()
    ]
    now = {path: np.stack([each] * n_sets) for path, each in model.arrays().items()}
    reached, heights = {path: each.copy() for path, each in now.items()}, np.full(n_sets, -np.inf)
    posteriors, has_settled = np.empty((n_sets, n_steps, size)), np.zeros(n_sets, bool)
    going, is_floored = np.arange(n_sets), np.zeros(n_sets, bool)
    for _ in range(_MOST_UPDATES):
        densities = np.sum([each.log_densities(now, going) for each in families], axis=0)
        log_likelihoods, firsts, moves, found = _e_step(now, densities, first)
        gains = log_likelihoods - heights[going]
        is_better = (gains >= -_ROUNDING * abs(log_likelihoods)) & ~is_floored
        has_settled[going] = is_better & (gains < tol)
        better = going[is_better]
        heights[better], posteriors[better] = log_likelihoods[is_better], found[is_better]
        for path, each in now.items():
            reached[path][better] = each[is_better]
        goes_on = is_better & ~has_settled[going]
        if np.count_nonzero(goes_on) < FEWEST_TOGETHER:
            break

        going, now = going[goes_on], {path: each[goes_on] for path, each in now.items()}
        is_floored = np.zeros(len(going), bool)
        for family in families:
            is_floored |= family.update(now, going, found[goes_on])
        _update_chain(objective, now, firsts[goes_on], moves[goes_on])
    return [
        Reached(model.unchecked(**{p: each[n] for p, each in reached.items()}), *own)
        for n, own in enumerate(
            zip(heights.tolist(), has_settled.tolist(), posteriors, strict=True)
        )
    ]


def _families(model: HMM) -> dict[str, Emissions]:
    """By the prefix of their parameters."""
    if isinstance(model.emissions, Columns):
        return {f"{name}.": part for name, part in model.emissions.parts.items()}
    return {"": model.emissions}


def _takes_more_features(family: Emissions) -> bool:
    return (
        isinstance(family, Independent)
        and family.has_closed_form
        and type(family).statistics in _BY_TERMS
        and "covariances" not in family.arrays()
        and all(a.size == family.n_states * family.n_features for a in family.arrays().values())
    )


class _Widened:
    """A family of D features on B data sets, as a family of B × D features on one."""

    def __init__(
        self, prefix: str, family: Emissions, values: NDArray[np.generic], rules: Rules
    ) -> None:
        assert isinstance(family, Independent)
        self._prefix, self._family, self._rules = prefix, family, rules
        self._names = {prefix + name: name for name in family.arrays()}
        n_sets, n_steps, width = values.shape
        x, gaps = time_last(values.transpose(1, 0, 2).reshape(n_steps, -1).astype(float))
        self._x = x.reshape(n_sets, width, n_steps)
        self._is_seen = None if gaps is None else ~gaps[:width]  # All have the same gaps.

    def log_densities(self, arrays: dict[str, Floats], sets: Integers) -> Floats:
        """K×B×T."""
        x = self._x[sets]
        densities = (
            self._wide(arrays).log_densities(x.reshape(-1, x.shape[2])).reshape(-1, *x.shape)
        )
        if self._is_seen is not None:
            densities = np.where(self._is_seen, densities, 0)
        by_step: Floats = densities.sum(axis=2)
        return by_step

    def update(self, arrays: dict[str, Floats], sets: Integers, posteriors: Floats) -> Booleans:
        """Replace this family's arrays, given B×T×K posteriors. Say which sets met a floor."""
        family, x, size = self._wide(arrays), self._x[sets], self._family.n_states
        weights = np.broadcast_to(posteriors.transpose(2, 0, 1)[:, :, None], (size, *x.shape))
        weights = weights if self._is_seen is None else weights * self._is_seen
        x = x.reshape(-1, x.shape[2])
        rules = self._wide_rules(len(sets))
        updated = family.update(family.summed_terms(x, weights.reshape(size, *x.shape)), rules)
        for path, name in self._names.items():
            table = getattr(updated, name).reshape(size, len(sets), -1)
            arrays[path] = table.swapaxes(0, 1).reshape(arrays[path].shape)
        is_floored = np.zeros(len(sets), bool)
        for mask in rules.bounded.values():
            is_floored |= mask.reshape(size, len(sets), -1).any(axis=(0, 2))
        return is_floored

    def _wide(self, arrays: dict[str, Floats]) -> Independent:
        size = self._family.n_states
        tables = {n: arrays[p].swapaxes(0, 1).reshape(size, -1) for p, n in self._names.items()}
        wide = self._family.unchecked(**tables)
        vars(wide)["n_features"] = next(iter(tables.values())).shape[1]
        return wide

    def _wide_rules(self, n_sets: int) -> Rules:
        rules, family = self._rules, self._family

        def tiled(path: str, given: ArrayLike) -> NDArray[Any]:
            shape = getattr(family, self._names[path]).shape
            return np.tile(np.broadcast_to(given, shape).reshape(family.n_states, -1), n_sets)

        def own(by_path: Mapping[str, _Value]) -> list[tuple[str, _Value]]:
            return [(path, by_path[path]) for path in self._names if path in by_path]

        owners = np.arange(n_sets).repeat(family.n_features)  # No tie joins two data sets.
        return Rules.of(
            fixed={path: tiled(path, mask) for path, mask in own(rules.fixed)},
            bounds={p: Bounds(tiled(p, b.low), tiled(p, b.high)) for p, b in own(rules.bounds)},
            ties={path: tiled(path, each) * n_sets + owners for path, each in own(rules.ties)},
        ).under(self._prefix)


def _e_step(
    arrays: dict[str, Floats], densities: Floats, pattern: Shard
) -> tuple[Floats, Floats, Floats, Floats]:
    """For each data set: its log-likelihood, and its weighted γ₁, Σξ and γ."""
    size, n_sets, n_steps = densities.shape
    n_sequences, sets = len(pattern.data), np.arange(n_sets)
    offsets = np.append(pattern.data.offsets[:-1] + n_steps * sets[:, None], n_sets * n_steps)
    moves = engine.Stack(arrays["transitions"], sets.repeat(n_steps))
    chain = engine.Chain(arrays["start"].repeat(n_sequences, axis=0), moves)
    table, posteriors = densities.reshape(size, -1).T.copy(), np.empty((n_sets * n_steps, size))

    def keep(start: int, stop: int, block: Floats) -> None:
        posteriors[start:stop] = block

    weights = pattern.weights_or_ones()
    scores = engine.LogScores(lambda start, stop: table[start:stop])
    found = engine.forward_backward(chain, scores, offsets, np.tile(weights, n_sets), keep)
    return (
        found.log_likelihoods.reshape(n_sets, -1) @ weights,
        found.start.reshape(n_sets, -1, size).sum(axis=1),
        np.asarray(found.transitions),
        posteriors.reshape(n_sets, n_steps, size),
    )


def _update_chain(
    objective: Objective, arrays: dict[str, Floats], firsts: Floats, moves: Floats
) -> None:
    rules, start, old = objective.rules, arrays["start"], arrays["transitions"]
    if not isinstance(objective.structure.start_part, StationaryStart):
        arrays["start"] = rules.shares("start", firsts, start)
        arrays["transitions"] = rules.shares("transitions", moves, old)
        return
    # As in `stationary.update`: the pull of the first steps acts as further counts of moves.
    identity = (1 + _LEAK) * np.eye(start.shape[1])
    gains = firsts / np.where(start > 0, start, 1)
    values = np.linalg.solve(identity - old + start[:, None], gains[..., None])
    pulls = start[..., None] * old * (values.mT - old @ values)
    shortfalls = np.maximum(-(pulls + moves / 2), 0) / np.where(old > 0, old, 1)
    padded = np.maximum(moves + pulls + shortfalls.sum(axis=2, keepdims=True) * old, 0)
    arrays["transitions"] = new = rules.shares("transitions", padded, old)
    shares = np.linalg.solve((identity - new + 1).mT, np.ones_like(values))[..., 0].clip(0)
    arrays["start"] = shares / shares.sum(axis=1, keepdims=True)
