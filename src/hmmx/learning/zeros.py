"""Probabilities that a climb has driven to zero, or nearly.

Baum-Welch multiplies each probability by a factor, so it never leaves an exact zero, and leaves a
tiny value so slowly that the climb seems to have converged. A zero that the data implies, as for a
symbol that never occurs, is kept. One that comes from underflow is not.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from hmmx.arrays import Booleans, Floats
from hmmx.learning.baum_welch import BaumWelch, Climb
from hmmx.learning.m_step import m_step, with_values
from hmmx.learning.objective import Objective
from hmmx.model import HMM
from hmmx.parameters.constraints import Simplex
from hmmx.parameters.rules import PseudoData

_ALMOST_ZERO = 1e-100
_ALMOST_ONE = 1 - 2.0**-53
_TRIAL_COUNT = 1e-3  # A probability is tried at the size that gives about this expected count.
_LEAST_GROWTH = 1.05
_MOST_REVIVALS = 5


def new_zeros(model: HMM, objective: Objective) -> dict[str, Booleans]:
    """By parameter, the entries that rule something out, and did not when the fit began."""
    arrays, space = model.arrays(), objective.space
    masks = {
        path: moving & space.declared[path].constraint.is_structural(arrays[path])
        for path, moving in space.moving.items()
    }
    return {path: mask for path, mask in masks.items() if mask.any()}


def recover(climb: Climb, baum_welch: BaumWelch) -> None:
    """Let a finished climb go on if a tiny probability holds it back, and undo any underflow."""
    for _ in range(_MOST_REVIVALS):
        lost = _lost_to_underflow(climb.model, baum_welch)
        if not _revive(climb, baum_welch, lost):
            break
        baum_welch.climb([climb])
    else:
        lost = _lost_to_underflow(climb.model, baum_welch)
    if lost:
        arrays = climb.model.arrays()
        inside = {path: arrays[path].clip(_ALMOST_ZERO, _ALMOST_ONE) for path in lost}
        climb.model = climb.model.unchecked(
            **{path: np.where(mask, inside[path], arrays[path]) for path, mask in lost.items()}
        )
        log_likelihood, value = _score(climb.model, baum_welch)
        if value > climb.objectives[-1]:
            climb.history[-1], climb.objectives[-1] = log_likelihood, value


def _revive(climb: Climb, baum_welch: BaumWelch, lost: Mapping[str, Booleans]) -> bool:
    """Raise the tiny probabilities that are growing or lost. Say whether that was a gain."""
    objective, least_gain = baum_welch.objective, baum_welch.least_gain()
    if climb.is_stopped or climb.n_updates >= baum_welch.max_iter - 1 or not least_gain:
        return False
    now, following = climb.model.arrays(), m_step(objective, climb.model, climb.expected).model
    raised: dict[str, Floats] = {}
    for path, values in following.arrays().items():
        if isinstance(objective.space.declared[path].constraint, Simplex):
            size = _TRIAL_COUNT / (1 if path == "start" else baum_welch.data.n_steps)
            chosen = (values > _LEAST_GROWTH * now[path]) | lost.get(path, False)
            chosen &= path not in objective.rules.prior
            raised[path] = np.where(chosen, np.maximum(now[path], size), now[path])
    if all((values == now[path]).all() for path, values in raised.items()):
        return False
    trial = with_values(objective, climb.model, raised).model
    log_likelihood, value = _score(trial, baum_welch)
    if is_gain := value > climb.objectives[-1] + least_gain:
        baum_welch.leap(climb, trial, log_likelihood, value)
    return is_gain


def _lost_to_underflow(model: HMM, baum_welch: BaumWelch) -> dict[str, Booleans]:
    objective, data = baum_welch.objective, baum_welch.data
    if not data.n_unlabelled or not (zeros := new_zeros(model, objective)):
        return {}
    declared, emitting = objective.space.declared, model.emissions.arrays()
    may_be_implied = (
        data.has_labels
        or any(each.constraint.is_structural(each.values).any() for each in declared.values())
        or any(mask.all(axis=0).any() for path, mask in zeros.items() if path in emitting)
    )
    if may_be_implied:
        # Where every possible step scores alike, nothing underflows, so only true zeros appear.
        [expected] = data.gather([(objective.structure, "possible")])
        implied = new_zeros(m_step(objective, objective.structure, expected).model, objective)
        zeros |= {path: zeros[path] & ~implied[path] for path in zeros.keys() & implied.keys()}
    for path in zeros.keys() & objective.rules.prior.keys():
        if not isinstance(prior := objective.rules.prior[path], PseudoData):
            zeros[path] &= prior >= 0  # A negative pseudo-count is meant to make zeros.
    return {path: mask for path, mask in zeros.items() if mask.any()}


def _score(model: HMM, baum_welch: BaumWelch) -> tuple[float, float]:
    [expected] = baum_welch.data.gather([(model, "score")])
    return expected.log_likelihood, baum_welch.objective.value(model, expected.log_likelihood)
