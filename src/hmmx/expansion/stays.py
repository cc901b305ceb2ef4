"""For `Durations`: the engine follows the age of each stay, up to a cut-off.

A model that gives no `longest` has stays of any length, so its cut-off must make no difference.
Past the cut-off, one chain takes the highest chances of leaving and of staying that the law has at
any later age, and another takes the lowest. Any path's true probability lies between its weights
in the two. So where they agree on an answer it is exact, and where not, the cut-off is raised.
"""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from typing import Self, TypeVar

import numpy as np

from hmmx import engine
from hmmx.arrays import Booleans, Floats, Integers
from hmmx.emissions import Categorical
from hmmx.engine.forward_backward import Statistics
from hmmx.engine.streaming import StreamState
from hmmx.expansion.base import Expansion, started_at
from hmmx.expansion.projection import Projection
from hmmx.parts import Parts
from hmmx.transitions import Durations
from hmmx.transitions.equilibrium import Equilibrium
from hmmx.transitions.semi_markov.ages import AgeMoves, Ages, ages_along
from hmmx.transitions.semi_markov.updates import StayCounts

_Answer = TypeVar("_Answer")

_RARE, _VERY_RARE, _NEVER_DRAWN = 1e-4, 1e-13, 1e-18  # Chances that a stay passes its cut-off.
_AGREEMENT, _ROUNDING = 1e-10, 1e-14
_CONSTANT = 1e-12  # A log chance that changes no more than this is the same at every age.
_MOST_PASSING = 1e-9  # The expected moves from a cut-off, in an E step that counts as exact.
_LOG_OF_NEGLIGIBLE_SHARE, _LOG_OF_NEGLIGIBLE_BELIEF = -30.0, -700.0


class StayExpansion(Expansion):
    """For sequences of up to `n_steps`, or of any length if that is None.

    Attributes:
        is_cut: for each of the model's states, whether its cut-off may change an answer.
    """

    to_states: Projection

    def __init__(self, model: Parts, chain: engine.Chain, n_steps: int | None) -> None:
        assert isinstance(model.transition_part, Durations)
        self.model, self.emissions, self._own_chain = model, model.emissions, chain
        self._durations = durations = model.transition_part
        self._in_equilibrium = isinstance(model.start_part, Equilibrium)
        self._n_steps = np.iinfo(np.int32).max if n_steps is None else max(n_steps, 1)
        if (cutoffs := durations.longest) is None:
            at_first, at_last = durations.laws.chances(1), durations.laws.chances_at_last
            is_geometric = np.isclose(at_first.leave[:, 0], at_last.leave, 0, _CONSTANT)
            cutoffs = np.where(is_geometric, 1, self._likely_cutoffs())
        self._lay_out(cutoffs)

    def _likely_cutoffs(self) -> Integers:
        """The data seldom leaves a long stay as likely as the law does, so these seldom fail."""
        laws = self._durations.laws
        if isinstance(laws.family, Categorical):
            return laws.ages_beyond(0)
        return np.minimum(laws.ages_beyond(_VERY_RARE), 2 * laws.ages_beyond(_RARE)) + 1

    def _lay_out(self, cutoffs: Integers, bound: np.ufunc = np.maximum) -> None:
        durations = self._durations
        if is_open := durations.longest is None:
            cutoffs = np.minimum(cutoffs, self._n_steps)
        durations.check_size(cutoffs)
        self.ages = ages = Ages.up_to(tuple(cutoffs.tolist()), self._in_equilibrium)
        self._laws = laws = durations.laws_to(cutoffs)
        oldest = int(cutoffs.max())
        first = laws.chances(oldest, in_equilibrium=True) if self._in_equilibrium else None
        chances = ages.taken_from(laws.chances(oldest), first)

        self.is_cut: Booleans = np.zeros(len(cutoffs), bool)
        self._is_reached = (
            (chances.stay[ages.lasts] > -np.inf) & (cutoffs < self._n_steps) & is_open
        )
        if self._is_reached.any():
            for logs, limit in zip(chances, laws.chances_at_last, strict=True):
                at_cutoff, places = logs[ages.lasts], ages.lasts[self._is_reached]
                self.is_cut |= self._is_reached & ~np.isclose(at_cutoff, limit, 0, _CONSTANT)
                logs[places] = bound(at_cutoff, limit)[self._is_reached]
        self.may_be_inexact = bool(self.is_cut.any())
        self._moves = AgeMoves(ages, chances, durations.jumps)
        self.to_states = Projection(ages.owners, len(cutoffs))
        self.chain = self.chain_over(self._own_chain)

    def cut_at(self, cutoffs: Integers, bound: np.ufunc = np.maximum) -> Self:
        twin = copy(self)
        twin._lay_out(cutoffs, bound)
        return twin

    def _raised(self, chosen: Booleans) -> Self:
        cutoffs = self.ages.cutoffs
        return self.cut_at(
            np.where(
                chosen, np.maximum(cutoffs + cutoffs // 2 + 4, self._likely_cutoffs()), cutoffs
            )
        )

    def by_density(self, table: Floats) -> Floats:
        return self.to_states.sums(table)

    def spread(self, own_scores: engine.Scores) -> engine.Scores:
        return engine.SharedScores(own_scores, self.ages.owners)

    def chain_over(self, other: engine.Chain) -> engine.Chain:
        log_start = started_at(other.log_start, self.ages.entries[1], len(self.ages.owners))
        return engine.Chain.from_logs(log_start, self._moves.listed)

    def lifted(self, paths: Integers, offsets: Integers) -> tuple[Self, Integers]:
        longest = np.zeros(self.model.n_states, np.int64)
        np.maximum.at(longest, paths.ravel(), ages_along(paths, offsets).ravel())
        exact = self
        if (is_short := self.is_cut & (longest >= self.ages.cutoffs)).any():
            exact = self.cut_at(np.where(is_short, longest + 1, self.ages.cutoffs))
        return exact, exact.ages.lifted(paths, offsets)

    def for_drawing(self) -> Self:
        """With cut-offs that no uniform number is small enough to reach."""
        if not self.is_cut.any():
            return self
        never = self._laws.ages_beyond(_NEVER_DRAWN) + 1
        return self.cut_at(np.where(self.is_cut, never, self.ages.cutoffs))

    def solved(
        self, question: Callable[[Self], _Answer], logs: Callable[[_Answer], Floats]
    ) -> tuple[Self, _Answer]:
        upper = self
        while True:
            answer = question(upper)
            if not upper.is_cut.any():
                return upper, answer
            highest = logs(answer)
            lowest = logs(question(upper.cut_at(upper.ages.cutoffs, np.minimum)))
            is_possible = np.isfinite(highest)
            if np.allclose(lowest[is_possible], highest[is_possible], _ROUNDING, _AGREEMENT):
                return upper, answer
            upper = upper._raised(upper.is_cut)

    def forward_backward(
        self,
        own_scores: engine.Scores,
        offsets: Integers,
        weights: Floats | None = None,
        statistics: Statistics | None = None,
        pair_statistics: Statistics | None = None,
    ) -> engine.Expectations:
        """Here the counts show whether a cut-off matters, with no need of a second chain."""
        ages, scores = self.ages, self.spread(own_scores)
        found = engine.forward_backward(
            self.chain, scores, offsets, weights, statistics, owners=ages.owners
        )
        counts, jumps = self._moves.counted(np.asarray(found.transitions))
        # Even a chance that is the same at every age has a gradient that is not.
        passing = (counts.leave + counts.stay)[ages.lasts] * self._is_reached
        is_short = passing > _MOST_PASSING * (1 if weights is None else min(weights.max(), 1))
        if is_short.any() and found.log_likelihoods.min() > -np.inf:
            return self._raised(is_short).forward_backward(own_scores, offsets, weights, statistics)
        return found._replace(transitions=StayCounts(*ages.tabulated(counts), jumps, ages.cutoffs))

    def for_stream(
        self, state: StreamState, own_scores: engine.Scores, length: int
    ) -> tuple[Self, StreamState]:
        """What passes a cut-off is lost, so it must be a negligible share of its state's belief."""
        if not self.is_cut.any():
            return self, state
        chain = state.continued(self.chain)[0]
        logs, steps, _ = engine.advance(chain, self.spread(own_scores), length, log=True)
        negligible = self.to_states.log_sums(logs) + _LOG_OF_NEGLIGIBLE_SHARE
        passing = logs[:, self.ages.lasts] > np.maximum(negligible, _LOG_OF_NEGLIGIBLE_BELIEF)
        if steps.sum() == -np.inf or not (is_short := self.is_cut & passing.any(axis=0)).any():
            return self, state
        wider, ages = self._raised(is_short), self.ages
        if state.recent is not None:
            places = wider.ages.place_of(ages.owners, ages.ages, ages.is_first)
            recent = started_at(state.recent, places, wider.chain.n_states)
            recent[:, places[ages.lasts[is_short]]] = -np.inf
            state = state.moved_to(wider.chain, recent)
        return wider.for_stream(state, own_scores, length)
