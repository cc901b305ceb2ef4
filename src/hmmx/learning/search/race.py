"""Finding the best of many local optima: many starts, of which the weak are dropped early."""

from __future__ import annotations

import math
from collections.abc import Sequence, Set
from dataclasses import replace

import numpy as np

from hmmx.emissions import Emissions, Mixture
from hmmx.errors import HMMError
from hmmx.learning.baum_welch import BaumWelch, Climb
from hmmx.learning.data.dataset import Dataset
from hmmx.learning.data.shard import Shard
from hmmx.learning.objective import Objective
from hmmx.learning.search.rearranging import rearranged
from hmmx.learning.search.starts import Starts
from hmmx.model import HMM
from hmmx.parameters.constraints import NonNegative, Simplex, UnitInterval

_SAMPLE_STEPS = 100_000
_SAMPLE_CELLS = 5_000_000
_FIRST_UPDATES = 4
_LATER_ROUNDS = ((20, 0.3), (60, 0.1))  # Updates, and the share of the starts that get them.
_NEARLY_SETTLED = 1e-3
_WORTHWHILE_GAIN = 0.1
_MOST_REARRANGEMENTS = 12
_MOST_MOVES = 32
_REVIVAL = 1e-6


def default_restarts(emissions: Emissions, data: Dataset) -> int:
    families = (each.part for each in emissions.declared().values())
    has_components = any(isinstance(family, Mixture) for family in families)
    if emissions.n_states == 1 or not data.n_unlabelled:  # The states are known.
        return 8 if has_components else 1
    for_each_state = 16 if has_components else 8
    return min(4 + for_each_state * (emissions.n_states - 1), 48)


def search_sample(emissions: Emissions, data: Dataset) -> Shard:
    """The steps that starts are drawn from and raced on: all of them, unless there are many."""
    size = min(_SAMPLE_STEPS, max(_SAMPLE_CELLS // emissions.n_features, 1000))
    return data.sample(size).in_canonical_order()


def search(
    baum_welch: BaumWelch,
    sample: Shard,
    restarts: int,
    given: Set[str],
    rng: np.random.Generator,
    is_a_start: bool,
    is_anonymous: bool,
) -> Climb:
    """The best climb from so many starts. If the sample is not all the data, the winner goes on.

    Args:
        given: the parameters whose values in the objective's structure every start must have.
        is_a_start: whether that structure is itself the first start.
        is_anonymous: whether the states may change places.
    """
    data, objective = baum_welch.data, baum_welch.objective
    blank = objective.structure
    data.gather([(blank, "score")])  # If any sequence is impossible, say so in the user's terms.
    starts = Starts(sample, objective, given, rng)
    models = [objective.constrained(blank)] if is_a_start else []
    models += starts.draw(restarts - len(models))
    scout = replace(baum_welch, data=data.holding(sample), stage="search")
    is_whole = len(sample.data.values) == data.n_steps
    if not is_whole and not _is_possible(blank, scout.data):
        # Stretches cut from the middle may be unable to start or to end.
        scout, is_whole, is_anonymous = replace(scout, data=data), True, False
        models = [_revived(model, objective) for model in models]

    contest = _Contest(scout)
    if is_anonymous and restarts > 1:
        contest.explore(models, starts)
    else:
        contest.enter(models)
    if is_whole:
        contest.baum_welch = replace(scout, stage="fit")
        return contest.finish()
    best = Climb(_revived(contest.best.model, objective), has_momentum=baum_welch.tol > 0)
    baum_welch.climb([best])
    return best


class _Contest:
    """Climbs in order of merit. When leaders collapse, dropped ones take their places."""

    def __init__(self, baum_welch: BaumWelch) -> None:
        self.baum_welch = baum_welch
        self._climbs: list[Climb] = []
        self._least_useful = -math.inf
        self._margin = _WORTHWHILE_GAIN * baum_welch.data.unit

    @property
    def best(self) -> Climb:
        return self._climbs[0]

    def enter(self, models: Sequence[HMM]) -> bool:
        """Race these starts. Say whether the winner is well ahead of all earlier climbs."""
        climbs = [Climb(model, has_momentum=self.baum_welch.tol > 0) for model in models]
        self.baum_welch.climb(climbs, _FIRST_UPDATES, _NEARLY_SETTLED)
        for n_updates, share in _LATER_ROUNDS:
            self._advance(climbs, max(round(share * len(climbs)), 2), n_updates, _NEARLY_SETTLED)
        self._advance(climbs, 1, None, _NEARLY_SETTLED)
        is_ahead = not self._climbs or self._rank(climbs[0]) < self._rank(self.best, self._margin)
        self._climbs = sorted(self._climbs + climbs, key=self._rank)
        return is_ahead

    def explore(self, models: Sequence[HMM], starts: Starts) -> None:
        """Race these starts, and then others that the outcome suggests."""
        n_states, alike = starts.n_states, starts.alike()
        [counts] = self.baum_welch.data.gather([(alike, "score")])
        if n_states > 1:
            one_state = self.baum_welch.objective.value(alike, counts.log_likelihood)
            self._least_useful = one_state + self._margin
        self.enter(models)
        if n_states > 1 and max(self._climbs, key=lambda climb: climb.objectives[-1]).bounded:
            # The data invites collapse, so sound optima are few, and may have fewer states.
            self.enter(starts.draw(len(models)))
            if n_states > 2:
                self.enter(starts.with_twins(len(models) // 2))

        # With three states there are few optima, so one that several starts reach is trusted.
        third = self._climbs[:3][-1]
        is_trusted = self._rank(third, self._margin) < self._rank(self.best)
        patience = 2 if n_states > 3 else int(n_states == 3 and not is_trusted)
        n_failures = 0
        for _ in range(_MOST_REARRANGEMENTS):
            if n_failures == patience:
                break
            moves = rearranged(starts, self.best.model, min(n_states * (n_states - 1), _MOST_MOVES))
            n_failures = 0 if self.enter(moves) else n_failures + 1

    def finish(self) -> Climb:
        self._advance(self._climbs, 1, None, 0.0)
        return self.best

    def _advance(
        self, climbs: list[Climb], n_leaders: int, n_updates: int | None, tol: float
    ) -> None:
        while True:
            climbs.sort(key=self._rank)
            if all(self.baum_welch.is_done(climb, n_updates, tol) for climb in climbs[:n_leaders]):
                return
            self.baum_welch.climb(climbs[:n_leaders], n_updates, tol)

    def _rank(self, climb: Climb, bonus: float = 0.0) -> tuple[bool, int, float]:
        """Lower is better. A collapsed state can score without limit, so it must not win by that.

        Only a climb that has found no states at all, and scores as one state would, is worse.
        """
        n_collapsed = sum(int(entries.sum()) for entries in climb.bounded.values())
        return (
            climb.objectives[-1] < self._least_useful,
            n_collapsed,
            -(climb.objectives[-1] + bonus),
        )


def _is_possible(model: HMM, data: Dataset) -> bool:
    try:
        data.gather([(model, "score")])
    except HMMError:
        return False
    return True


def _revived(model: HMM, objective: Objective) -> HMM:
    """A model from the sample, moved a little towards the blank, which rules out nothing."""

    blank, fitted = objective.structure, model.arrays()
    mixed = {
        path: fitted[path] + _REVIVAL * (each.values - fitted[path])
        for path, each in blank.declared().items()
        if isinstance(each.constraint, Simplex | UnitInterval | NonNegative)
    }
    return objective.constrained(model.unchecked(**mixed).with_parts(start=blank.start_part))
