"""What every expansion provides, and what it is for a model that needs none."""

from __future__ import annotations

from collections.abc import Callable
from typing import Self, TypeVar

import numpy as np

from hmmx import engine
from hmmx.arrays import Floats, Integers
from hmmx.emissions import Emissions
from hmmx.engine.forward_backward import Statistics
from hmmx.engine.streaming import StreamState
from hmmx.expansion.projection import Projection
from hmmx.parts import Encoded, Parts

_Answer = TypeVar("_Answer")


class Expansion:
    """A model as the engine runs it.

    Attributes:
        chain: the engine's chain.
        emissions: a family whose states are those that have densities of their own.
        to_states: from the engine's states to the model's; None if they are the same.
        may_be_inexact: whether it cuts something off. If so, ask through `solved`.
    """

    to_states: Projection | None = None
    may_be_inexact = False

    def __init__(self, model: Parts, chain: engine.Chain) -> None:
        self.model, self.chain = model, chain
        self.emissions: Emissions = model.emissions

    @property
    def to_results(self) -> Projection | None:
        """From the engine's states to those that results show, which may be groups."""
        if (groups := self.model.groups_of_states) is None:
            return self.to_states
        grouping = Projection(groups.owners, len(groups.alphabet))
        return grouping if self.to_states is None else self.to_states.then(grouping)

    def reported(self, table: Floats) -> Floats:
        """Probabilities of the engine's states, as results show them."""
        return table if (projection := self.to_results) is None else projection.sums(table)

    def reported_paths(self, paths: Integers) -> Integers:
        return paths if (projection := self.to_results) is None else projection.paths(paths)

    def own_paths(self, paths: Integers) -> Integers:
        """Paths of the engine's states, as the model's."""
        return paths if self.to_states is None else self.to_states.paths(paths)

    def by_density(self, table: Floats) -> Floats:
        """Probabilities of the engine's states, as those of the states of `emissions`."""
        return table

    def scores(self, encoded: Encoded) -> engine.Scores:
        return self.spread(self.own_scores(encoded))

    def own_scores(self, encoded: Encoded) -> engine.Scores:
        """The scores of the states of `emissions`."""
        return self.model.scores(encoded, self.emissions)

    def spread(self, own_scores: engine.Scores) -> engine.Scores:
        """Those scores, for the engine's states."""
        return own_scores

    def chain_over(self, other: engine.Chain) -> engine.Chain:
        """The expansion, on these same states, of the model's chain for some other steps."""
        return other

    def lifted(self, paths: Integers, offsets: Integers) -> tuple[Self, Integers]:
        """An expansion that is exact for n×T paths of the model's states, and the paths in it."""
        return self, paths

    def for_drawing(self) -> Self:
        """An expansion that is exact for walks along the chain."""
        return self

    def for_stream(
        self, state: StreamState, own_scores: engine.Scores, length: int
    ) -> tuple[Self, StreamState]:
        """An expansion that is exact for a stream's next chunk, and the stream's state in it."""
        return self, state

    def solved(
        self, question: Callable[[Self], _Answer], logs: Callable[[_Answer], Floats]
    ) -> tuple[Self, _Answer]:
        """An expansion under which these logs of an answer are exact, and that answer."""
        return self, question(self)

    def log_likelihoods(self, own_scores: engine.Scores, offsets: Integers) -> Floats:
        def score(expansion: Expansion) -> Floats:
            return engine.log_likelihoods(expansion.chain, expansion.spread(own_scores), offsets)

        totals: Floats = self.solved(score, np.asarray)[1]
        return totals

    def forward_backward(
        self,
        own_scores: engine.Scores,
        offsets: Integers,
        weights: Floats | None = None,
        statistics: Statistics | None = None,
        pair_statistics: Statistics | None = None,
    ) -> engine.Expectations:
        """The E step, in the terms of the model's own parts.

        `statistics` is shown posteriors for the states of `emissions`.
        """
        return engine.forward_backward(
            self.chain, own_scores, offsets, weights, statistics, pair_statistics
        )


def started_at(log_start: Floats, entries: Integers, n_states: int) -> Floats:
    """The log start of a larger chain, in which the model's states begin at `entries`."""
    logs = np.full((*log_start.shape[:-1], n_states), -np.inf)
    logs[..., entries] = log_start
    return logs
