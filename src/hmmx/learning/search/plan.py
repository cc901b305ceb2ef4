"""The course of a search: race some starts, rearrange the winner, and look at the rest of the data.

docs/search.md explains the method.
"""

from __future__ import annotations

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from hmmx import limits
from hmmx.emissions import Emissions
from hmmx.emissions.mixture import has_components
from hmmx.errors import HMMError
from hmmx.inference.problem import whole_number
from hmmx.learning.baum_welch import BaumWelch, Climb
from hmmx.learning.data.dataset import Dataset
from hmmx.learning.data.shard import Shard
from hmmx.learning.search.race import Race
from hmmx.learning.search.rearranging import Rearrangements
from hmmx.learning.search.starts import Starts
from hmmx.learning.search.surprises import Explanation
from hmmx.model import HMM
from hmmx.parameters.constraints import NonNegative, Simplex, UnitInterval
from hmmx.transitions import Durations

_MOST_DEFAULT_STARTS = 48
_MOST_REARRANGEMENTS = 12
_MOST_ENLARGEMENTS = 8
_REVIVAL = 1e-6


def n_starts(restarts: int | None, structure: HMM, data: Dataset, is_given: bool) -> int:
    """What the user asked for, checked, or else the default."""
    if restarts is None:
        if is_given:
            return 1
        # Stays that are nearly regular can be matched to the data in many more ways.
        is_rugged = not structure.transition_part.is_markov and data.n_unlabelled > 0
        return _default_n_starts(structure.emissions, data) * (1 + is_rugged)
    if (count := max(whole_number("restarts", restarts), 1)) > limits.MAX_RESTARTS:
        raise HMMError(f"restarts is {count:,}; the limit is {limits.MAX_RESTARTS:,}.")
    n_entries = sum(each.size for each in structure.arrays().values())
    limit, remedy = limits.MAX_PARAMETER_CELLS, "Ask for fewer restarts."
    limits.check_size("the starting models", count, n_entries, limit=limit, remedy=remedy)
    return count


def _default_n_starts(emissions: Emissions, data: Dataset) -> int:
    if emissions.n_states == 1 or not data.n_unlabelled:  # The states are known.
        return 8 if has_components(emissions) else 1
    for_each_state = 12 if has_components(emissions) else 4
    return min(6 + for_each_state * (emissions.n_states - 1), _MOST_DEFAULT_STARTS)


@dataclass(frozen=True)
class Search:
    """A search for the best of many local optima.

    Attributes:
        given: the parameters whose values in the objective's structure every start must have.
        has_first_start: whether that structure is itself the first start.
        is_anonymous: whether the states may change places.
    """

    baum_welch: BaumWelch
    n_starts: int
    given: Set[str]
    rng: np.random.Generator
    has_first_start: bool
    is_anonymous: bool

    def run(self, sample: Shard) -> Climb:
        """The best climb. Starts are drawn from the sample and, if it can be, raced on it."""
        data, objective = self.baum_welch.data, self.baum_welch.objective
        blank = objective.structure
        data.gather([(blank, "score")])  # If a sequence is impossible, say so in the user's terms.
        starts = Starts(sample, objective, self.given, self.rng)
        models = [objective.constrained(blank)] if self.has_first_start else []
        models += starts.draw(self.n_starts - len(models))
        is_whole = len(sample.data.values) == data.n_steps
        if not is_whole and not self._is_possible(sample):
            return self._on_all_data(models, sample)

        race = self._race(starts)
        race.enter(models, favours_first=self.has_first_start or starts.has_given_emissions)
        may_rearrange = self.n_starts > 1 and blank.n_states > 1 and data.n_unlabelled > 0
        may_rearrange &= objective.learns_emissions and not starts.has_given_emissions
        if may_rearrange:
            self._avoid_collapse(race, starts)
            self._rearrange(race, starts, patience=1 if race.is_agreed else 2)
            self._swap_states(race)
        if is_whole:
            return race.finish()
        if may_rearrange:
            return self._on_all_data(*self._with_rare_regimes(race.best.model, sample))
        return self._on_all_data([race.best.model], sample)

    def _race(self, starts: Starts) -> Race:
        on_sample = replace(self.baum_welch, data=self.baum_welch.data.holding(starts.sample))
        has_baseline = self.is_anonymous and starts.n_states > 1
        return Race(on_sample, starts.sample, starts.alike() if has_baseline else None)

    def _avoid_collapse(self, race: Race, starts: Starts) -> None:
        """Where the data invites collapse, sound optima are few, and may have fewer states."""
        if race.invites_collapse:
            race.enter(starts.draw(self.n_starts))
            if starts.n_states > 2 and self.is_anonymous:
                race.enter(starts.with_twins(self.n_starts // 2))

    def _rearrange(self, race: Race, starts: Starts, patience: int) -> None:
        """Race starts near the winner, until so many rounds in a row have brought nothing."""
        n_failures, patience = 0, patience if starts.n_states > 3 else 1
        for _ in range(_MOST_REARRANGEMENTS):
            near = Rearrangements(starts, Explanation(race.best.model, starts.sample))
            models = near.rescues() + near.splits()
            n_failures = 0 if models and race.enter(models) else n_failures + 1
            if n_failures == patience:
                return

    def _swap_states(self, race: Race) -> None:
        """A regime may suit another state's `longest` better, and no update can move it there."""
        objective = self.baum_welch.objective
        blank, moves = objective.structure, objective.structure.transition_part
        orders = list(islice(moves.swaps(), self.n_starts)) if isinstance(moves, Durations) else []
        for _ in range(blank.n_states - 1 if orders and not self.has_first_start else 0):
            swapped = (race.best.model.take(order).arrays() for order in orders)
            race.enter([objective.constrained(blank.unchecked(**each)) for each in swapped])

    def _with_rare_regimes(self, winner: HMM, sample: Shard) -> tuple[list[HMM], Shard]:
        """Add to the sample what its winner explains worst, for as long as a new winner emerges.

        The sample then gives rare regimes more than their share, so every winner is returned.
        """
        data, objective = self.baum_welch.data, self.baum_welch.objective
        winners, added = [winner], []
        for _ in range(_MOST_ENLARGEMENTS):
            winner = self._revived(winners[-1])
            if not (stretches := Explanation(winner, sample).surprises_in(data)):
                break
            added += [(each.start, each.stop) for each in stretches]
            if not self._is_possible(larger := data.search_sample(added)):
                break
            starts = Starts(sample := larger, objective, self.given, self.rng)
            race = self._race(starts)
            race.enter([winner], favours_first=True)
            incumbent = race.best
            self._rearrange(race, starts, patience=1)
            if race.best is incumbent:
                winners[-1] = incumbent.model
                break
            winners.append(race.best.model)
        return winners, sample

    def _on_all_data(self, models: Sequence[HMM], sample: Shard) -> Climb:
        models = [self._revived(model) for model in models]
        if len(models) == 1:
            climb = Climb(models[0], has_momentum=self.baum_welch.tol > 0)
            self.baum_welch.climb([climb])
            return climb
        race = Race(self.baum_welch, sample)
        race.enter(models, favours_first=self.has_first_start)
        return race.finish()

    def _is_possible(self, sample: Shard) -> bool:
        """Stretches cut from the middle of a sequence may be unable to start or to end."""
        try:
            sample.gather([(self.baum_welch.objective.structure, "score")])
        except HMMError:
            return False
        return True

    def _revived(self, model: HMM) -> HMM:
        """A model from the sample, moved a little towards the blank, which rules out nothing."""
        objective, fitted = self.baum_welch.objective, model.arrays()
        # The blank's rates are as large as the data's, and a share of them could swamp a small one.
        mixed = {
            path: fitted[path] + _REVIVAL * (each.values.clip(max=1) - fitted[path])
            for path, each in objective.space.declared.items()
            if isinstance(each.constraint, Simplex | UnitInterval | NonNegative)
        }
        model = model.unchecked(**mixed).with_parts(start=objective.structure.start_part)
        return objective.constrained(model)
