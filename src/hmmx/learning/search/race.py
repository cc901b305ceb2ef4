"""Finding the best of many local optima: many starts, of which the weak are dropped early."""

from __future__ import annotations

import math
from collections.abc import Sequence, Set
from dataclasses import replace

import numpy as np

from hmmx.arrays import Floats
from hmmx.emissions import Emissions, Mixture
from hmmx.errors import HMMError
from hmmx.learning.climbing import Climber, Run
from hmmx.learning.data.dataset import Dataset
from hmmx.learning.data.shard import Shard
from hmmx.learning.estimate import Estimate
from hmmx.learning.objective import Objective
from hmmx.learning.search.rearranging import rearranged
from hmmx.learning.search.starts import Starts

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
    has_components = any(isinstance(family, Mixture) for family, _ in emissions.leaves().values())
    if emissions.n_states == 1 or not data.n_unlabelled:  # The states are known.
        return 8 if has_components else 1
    for_each_state = 16 if has_components else 8
    return min(4 + for_each_state * (emissions.n_states - 1), 48)


def search_sample(emissions: Emissions, data: Dataset) -> Shard:
    """The steps that starts are drawn from and raced on: all of them, unless there are many."""
    size = min(_SAMPLE_STEPS, max(_SAMPLE_CELLS // emissions.n_features, 1000))
    return data.sample(size).in_canonical_order()


def search(
    climber: Climber,
    sample: Shard,
    restarts: int,
    given: Set[str],
    rng: np.random.Generator,
    is_a_start: bool,
    is_anonymous: bool,
) -> Run:
    """The best run from so many starts. If the sample is not all the data, the winner goes on.

    Args:
        given: the parameters whose values in the objective's structure every start must have.
        is_a_start: whether that structure is itself the first start.
        is_anonymous: whether the states may change places.
    """
    data, objective = climber.data, climber.objective
    blank = objective.structure
    data.gather([(blank, "score")])  # If any sequence is impossible, say so in the user's terms.
    starts = Starts(sample, objective, given, rng)
    models = [objective.constrained(blank)] if is_a_start else []
    models += starts.draw(restarts - len(models))
    scout = replace(climber, data=data.holding(sample), stage="search")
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
        contest.climber = replace(scout, stage="fit")
        return contest.finish()
    best = Run(_revived(contest.best.model, objective), has_momentum=climber.tol > 0)
    climber.climb([best])
    return best


class _Contest:
    """Runs in order of merit. When leaders collapse, those that were dropped take their places."""

    def __init__(self, climber: Climber) -> None:
        self.climber = climber
        self._runs: list[Run] = []
        self._least_useful = -math.inf
        self._margin = _WORTHWHILE_GAIN * climber.data.unit

    @property
    def best(self) -> Run:
        return self._runs[0]

    def enter(self, models: Sequence[Estimate]) -> bool:
        """Race these starts. Say whether the winner is well ahead of all earlier runs."""
        runs = [Run(model, has_momentum=self.climber.tol > 0) for model in models]
        self.climber.climb(runs, _FIRST_UPDATES, _NEARLY_SETTLED)
        for n_updates, share in _LATER_ROUNDS:
            self._advance(runs, max(round(share * len(runs)), 2), n_updates, _NEARLY_SETTLED)
        self._advance(runs, 1, None, _NEARLY_SETTLED)
        is_ahead = not self._runs or self._rank(runs[0]) < self._rank(self.best, self._margin)
        self._runs = sorted(self._runs + runs, key=self._rank)
        return is_ahead

    def explore(self, models: Sequence[Estimate], starts: Starts) -> None:
        """Race these starts, and then others that the outcome suggests."""
        n_states, alike = starts.n_states, starts.alike()
        [counts] = self.climber.data.gather([(alike, "score")])
        if n_states > 1:
            one_state = self.climber.objective.value(alike, counts.log_likelihood)
            self._least_useful = one_state + self._margin
        self.enter(models)
        if n_states > 1 and max(self._runs, key=lambda run: run.objectives[-1]).model.bounded:
            # The data invites collapse, so sound optima are few, and may have fewer states.
            self.enter(starts.draw(len(models)))
            if n_states > 2:
                self.enter(starts.with_twins(len(models) // 2))

        # With three states there are few optima, so one that several starts reach is trusted.
        third = self._runs[:3][-1]
        is_trusted = self._rank(third, self._margin) < self._rank(self.best)
        patience = 2 if n_states > 3 else int(n_states == 3 and not is_trusted)
        n_failures = 0
        for _ in range(_MOST_REARRANGEMENTS):
            if n_failures == patience:
                break
            moves = rearranged(starts, self.best.model, min(n_states * (n_states - 1), _MOST_MOVES))
            n_failures = 0 if self.enter(moves) else n_failures + 1

    def finish(self) -> Run:
        self._advance(self._runs, 1, None, 0.0)
        return self.best

    def _advance(self, runs: list[Run], n_leaders: int, n_updates: int | None, tol: float) -> None:
        while True:
            runs.sort(key=self._rank)
            if all(self.climber.is_done(run, n_updates, tol) for run in runs[:n_leaders]):
                return
            self.climber.climb(runs[:n_leaders], n_updates, tol)

    def _rank(self, run: Run, bonus: float = 0.0) -> tuple[bool, int, float]:
        """Lower is better. A collapsed state can score without limit, so it must not win by that.

        Only a run that has found no states at all, and scores as one state would, is worse.
        """
        n_collapsed = sum(int(entries.sum()) for entries in run.model.bounded.values())
        return run.objectives[-1] < self._least_useful, n_collapsed, -(run.objectives[-1] + bonus)


def _is_possible(model: Estimate, data: Dataset) -> bool:
    try:
        data.gather([(model, "score")])
    except HMMError:
        return False
    return True


def _revived(model: Estimate, objective: Objective) -> Estimate:
    """A model from the sample, moved a little towards the blank, which rules out nothing."""

    def mixed(fitted: Floats, safe: Floats) -> Floats:
        return fitted + _REVIVAL * (safe - fitted)

    blank = objective.structure
    fitted, safe = model.emissions.arrays(), blank.emissions.arrays()
    leaves = blank.emissions.leaves().items()
    paths = [path for path, (family, name) in leaves if name in family.keeps_zeros]
    emissions = model.emissions.unchecked(**{p: mixed(fitted[p], safe[p]) for p in paths})
    end = None if model.end is None or blank.end is None else mixed(model.end, blank.end)
    transitions = mixed(model.transitions, blank.transitions)
    return objective.constrained(Estimate(blank.start, transitions, end, emissions))
