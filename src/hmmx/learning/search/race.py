"""A race among starting models, in which those that fall behind get no more updates."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from hmmx.learning.baum_welch import BaumWelch, Climb
from hmmx.learning.collapse import Verdict, judge
from hmmx.learning.data.shard import Shard
from hmmx.model import HMM

# How many updates a climb has had by the end of each round, and the share of climbs that take part.
_FIRST_UPDATES = 2
_ROUNDS = ((4, 1.0), (10, 0.3), (20, 0.3), (40, 0.1), (60, 0.1))
_NEARLY_SETTLED = 1e-3
_HORIZON = 30  # A climb that could not catch up in so many more updates like its last is dropped.
_SAME_SUMMIT = 0.1
_CLEAR_GAIN = 1.0


class _Rank(NamedTuple):
    """Lower is better. A collapsed state can score without limit, so it must not win by that.

    Only a climb that has found no states at all, and scores as one state would, is worse.
    """

    is_useless: bool
    n_collapsed: int
    cost: float


class Race:
    """Climbs in order of merit. When leaders collapse, those that were dropped take their place."""

    def __init__(self, baum_welch: BaumWelch, sample: Shard, one_state: HMM | None = None) -> None:
        """States on a floor are judged on `sample`. A useful climb must beat `one_state`."""
        self._baum_welch, self._sample = replace(baum_welch, stage="search"), sample
        self._unit = baum_welch.data.unit
        self._climbs: list[Climb] = []
        self._verdicts: dict[tuple[Climb, int], Verdict] = {}
        self._favourite: Climb | None = None
        self._least_useful = -math.inf
        if one_state is not None:
            [expected] = baum_welch.data.gather([(one_state, "score")])
            value = baum_welch.objective.value(one_state, expected.log_likelihood)
            self._least_useful = value + _SAME_SUMMIT * self._unit

    @property
    def best(self) -> Climb:
        return self._climbs[0]

    @property
    def is_agreed(self) -> bool:
        """Whether the three best climbs have reached the same summit."""
        return self._rank(self._climbs[:3][-1], _SAME_SUMMIT * self._unit) < self._rank(self.best)

    @property
    def invites_collapse(self) -> bool:
        highest = max(self._climbs, key=lambda climb: climb.objectives[-1])
        return bool(self._verdict(highest).collapsed)

    def enter(self, models: Sequence[HMM], favours_first: bool = False) -> bool:
        """Race these starts. Say whether the winner is well ahead of all earlier climbs.

        A favoured start wins against any that reach the same summit with the states swapped.
        """
        climbs = [Climb(model, has_momentum=self._baum_welch.tol > 0) for model in models]
        if favours_first:
            self._favourite = climbs[0]
        self._baum_welch.climb(climbs, _FIRST_UPDATES, _NEARLY_SETTLED)
        for n_updates, share in _ROUNDS:
            self._advance(climbs, max(round(share * len(climbs)), 2), n_updates, _NEARLY_SETTLED)
        self._advance(climbs, 1, None, _NEARLY_SETTLED)
        is_ahead = not self._climbs or (
            self._rank(climbs[0]) < self._rank(self.best, _CLEAR_GAIN * self._unit)
        )
        self._climbs = sorted(self._climbs + climbs, key=self._rank)
        return is_ahead

    def finish(self) -> Climb:
        """The winner, taken to the fit's own tolerance."""
        self._baum_welch = replace(self._baum_welch, stage="fit")
        self._advance(self._climbs, 1, None, 0.0)
        return self.best

    def _advance(
        self, climbs: list[Climb], n_leaders: int, n_updates: int | None, tol: float
    ) -> None:
        while True:
            climbs.sort(key=self._rank)
            lead = min(map(self._rank, [climbs[0], *self._climbs[:1]]))
            going = [
                climb
                for climb in climbs[:n_leaders]
                if not self._baum_welch.is_done(climb, n_updates, tol)
                and self._may_catch_up(climb, lead)
            ]
            if not going:
                return
            self._baum_welch.climb(going, n_updates, tol)

    def _may_catch_up(self, climb: Climb, lead: _Rank) -> bool:
        # Where states are still alike, gains begin small and then grow, so they foretell nothing.
        if climb.n_updates < _FIRST_UPDATES or self._rank(climb).is_useless:
            return True
        first, second, third = climb.objectives[-3:]
        return self._rank(climb, _HORIZON * max(second - first, third - second, 0)) <= lead

    def _rank(self, climb: Climb, bonus: float = 0.0) -> _Rank:
        if climb is self._favourite:
            bonus += _SAME_SUMMIT * self._unit
        verdict, value = self._verdict(climb), climb.objectives[-1]
        cost = verdict.windfall - value - bonus
        return _Rank(value < self._least_useful, len(verdict.collapsed), cost)

    def _verdict(self, climb: Climb) -> Verdict:
        if not climb.bounded:
            return Verdict()
        if (key := (climb, climb.n_updates)) not in self._verdicts:
            self._verdicts[key] = judge(climb, self._baum_welch, self._sample)
        return self._verdicts[key]
