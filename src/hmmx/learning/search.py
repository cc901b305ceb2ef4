"""Finding the best of many local optima: many starts, of which the weak are dropped early."""

from __future__ import annotations

from collections.abc import Sequence, Set
from dataclasses import replace

import numpy as np

from hmmx.emissions import Emissions, Mixture
from hmmx.errors import HMMError
from hmmx.learning.climbing import Climber, Run
from hmmx.learning.dataset import Dataset
from hmmx.learning.estimate import Estimate
from hmmx.learning.starts import Starts

_SAMPLE_STEPS = 100_000
_ROUNDS = ((5, 1.0), (20, 0.3), (60, 0.1))  # Updates, and the share of the starts that get them.
_NEARLY_SETTLED = 1e-3
_WORTHWHILE_GAIN = 0.05
_MOST_REARRANGEMENTS = 8
_REVIVAL = 1e-6


def default_restarts(emissions: Emissions, data: Dataset) -> int:
    has_components = any(isinstance(family, Mixture) for family, _ in emissions.leaves().values())
    if emissions.n_states == 1 or not data.n_unlabelled:  # The states are known.
        return 8 if has_components else 1
    return min(8 * emissions.n_states * (1 + has_components), 48)


def search(
    climber: Climber,
    restarts: int,
    given: Set[str],
    rng: np.random.Generator,
    is_a_start: bool,
    is_anonymous: bool,
) -> Run:
    """The best run from so many starts, and from any others. Long data is searched on a sample."""
    data, blank = climber.data, climber.objective.structure
    data.gather([(blank, "score")])  # If any sequence is impossible, say so in the user's terms.
    sample = data.sample(_SAMPLE_STEPS)
    starts = Starts(sample, climber.objective, given, rng)
    scout = replace(climber, data=data.holding(sample), stage="search")
    is_whole = len(sample.data.values) == data.n_steps
    may_rearrange = is_anonymous and restarts > 1
    models = [climber.objective.constrained(blank)] * is_a_start + starts.draw(
        restarts - is_a_start
    )
    try:
        scout.data.gather([(blank, "score")])
    except HMMError:  # Stretches cut from the middle may be unable to start or to end.
        scout, is_whole = replace(climber, stage="search"), True
        models = [_revived(model, blank, climber) for model in models]
        may_rearrange = False

    best = _contest(scout, models)
    n_states = len(blank.start)
    for _ in range(_MOST_REARRANGEMENTS if may_rearrange and n_states > 2 else 0):
        rival = _contest(scout, starts.rearranged(best.model, 2 * n_states))
        if _rank(rival) >= _rank(best, _WORTHWHILE_GAIN):
            break
        best = rival

    if is_whole:
        climber = replace(climber, data=scout.data)
    else:
        best = Run(_revived(best.model, blank, climber), climber.tol > 0)
    climber.climb([best])
    return best


def _rank(run: Run, bonus: float = 0.0) -> tuple[int, float]:
    """Lower is better. A collapsed state can score without limit, so it must not win by that."""
    n_collapsed = sum(int(entries.sum()) for entries in run.model.bounded.values())
    return n_collapsed, -(run.objectives[-1] + bonus)


def _contest(climber: Climber, models: Sequence[Estimate]) -> Run:
    """The winner, nearly settled. If leaders collapse, runs that were dropped take their places."""
    runs = [Run(model, climber.tol > 0) for model in models]
    climber.climb(runs, _ROUNDS[0][0], _NEARLY_SETTLED)
    for n_updates, share in (*_ROUNDS[1:], (climber.max_iter, 0.0)):
        n_leaders = max(round(share * len(runs)), 1 + (share > 0))
        while True:
            runs.sort(key=_rank)
            leaders = runs[:n_leaders]
            if all(climber.is_done(run, n_updates, _NEARLY_SETTLED) for run in leaders):
                break
            climber.climb(leaders, n_updates, _NEARLY_SETTLED)
    return runs[0]


def _revived(model: Estimate, blank: Estimate, climber: Climber) -> Estimate:
    """A model from the sample, moved a little towards the blank, which rules out nothing."""

    def mixed(fitted: np.ndarray, safe: np.ndarray) -> np.ndarray:
        return np.asarray(fitted + _REVIVAL * (safe - fitted))

    fitted, safe = model.emissions.arrays(), blank.emissions.arrays()
    leaves = blank.emissions.leaves().items()
    paths = [path for path, (family, name) in leaves if name in family.keeps_zeros]
    emissions = model.emissions.unchecked(
        **{path: mixed(fitted[path], safe[path]) for path in paths}
    )
    end = None if model.end is None or blank.end is None else mixed(model.end, blank.end)
    transitions = mixed(model.transitions, blank.transitions)
    return climber.objective.constrained(Estimate(blank.start, transitions, end, emissions))
