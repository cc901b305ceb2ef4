"""For emissions that depend on earlier states: the engine follows the last few states at once.

A history is a number in base K, whose first digit is the state now. At a sequence's first step,
every digit is that state. The rows that would read those digits are never scored.
"""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hmmx import engine
from hmmx.arrays import Floats, Integers
from hmmx.emissions import Autoregressive, Columns, Emissions
from hmmx.engine.constant import Constant
from hmmx.engine.forward_backward import Statistics
from hmmx.expansion.base import Expansion, started_at
from hmmx.expansion.projection import Projection
from hmmx.parameters.derivatives import Derivatives
from hmmx.parts import Parts


class HistoryExpansion(Expansion):
    """Each move between histories has the weight of one of the model's own moves."""

    to_states: Projection

    def __init__(self, model: Parts, chain: engine.Chain) -> None:
        self.model, self._own_moves = model, chain.moves
        self.depth, n_states = model.emissions.n_earlier_states, model.n_states
        self._n_pasts = n_states**self.depth
        self.to_states = Projection(np.arange(n_states).repeat(self._n_pasts), n_states)
        self.emissions = _by_history(model.emissions, n_states * self._n_pasts)
        self.chain = self.chain_over(chain)

    def chain_over(self, other: engine.Chain) -> engine.Chain:
        moves, n_pasts, n_states = other.moves, self._n_pasts, other.n_states
        size = n_states * n_pasts
        # The edges for each of the model's own lie side by side, one for each past.
        sources = moves.edges.sources[:, None] * n_pasts + np.arange(n_pasts)
        targets = moves.edges.targets[:, None] * n_pasts + sources // n_states
        edges = engine.Edges(size, sources.ravel(), targets.ravel())

        def repeated(weights: Floats) -> Floats:
            return weights.reshape(len(weights), len(moves.edges)).repeat(n_pasts, axis=1)

        expanded: engine.Listed | engine.Stack | engine.Blocks
        if isinstance(moves, engine.Blocks):
            expanded = engine.Blocks(
                lambda start, stop: repeated(moves.block(start, stop)),
                size,
                in_logs=moves.in_logs,
                edges=edges,
            )
        elif isinstance(moves, engine.Stack):
            weights = repeated(moves.weights)
            expanded = engine.Stack(weights, moves.index, in_logs=moves.in_logs, edges=edges)
        else:
            expanded = engine.Listed(
                edges, repeated(moves.logs(0, 1))[0], moves.memory + self.depth
            )
        constant = np.arange(n_states) * (n_states ** np.arange(self.depth + 1)).sum()
        log_end = None if other.log_end is None else other.log_end[..., self.to_states.owners]
        return engine.Chain.from_logs(
            started_at(other.log_start, constant, size), expanded, log_end
        )

    def lifted(self, paths: Integers, offsets: Integers) -> tuple[Self, Integers]:
        steps, firsts = np.arange(paths.shape[1]), offsets[:-1].repeat(np.diff(offsets))
        histories = np.zeros_like(paths)
        for lag in range(self.depth + 1):
            histories = histories * self.model.n_states + paths[:, np.maximum(steps - lag, firsts)]
        return self, histories

    def earlier_states(self, histories: Integers) -> Integers:
        """For each history, a row of the states before the present one, the latest first."""
        n_states = self.model.n_states
        return histories[:, None] // n_states ** np.arange(self.depth)[::-1] % n_states

    def forward_backward(
        self,
        own_scores: engine.Scores,
        offsets: Integers,
        weights: Floats | None = None,
        statistics: Statistics | None = None,
        pair_statistics: Statistics | None = None,
    ) -> engine.Expectations:
        def of_own_moves(start: int, stop: int, pairs: Floats) -> Any:
            return pair_statistics and pair_statistics(start, stop, self._as_own(pairs))

        shown = pair_statistics and of_own_moves
        found = super().forward_backward(own_scores, offsets, weights, statistics, shown)
        counts = None if found.transitions is None else self._as_own(found.transitions)
        start, end = self.to_states.sums(found.start), self.to_states.sums(found.end)
        return found._replace(start=start, transitions=counts, end=end)

    def _as_own(self, counts: Any) -> Any:
        """Counts for the edges between histories, in the shape of the model's own weights."""
        moves: Any = self._own_moves
        sums = counts.reshape(-1, self._n_pasts) @ np.ones(self._n_pasts)
        if isinstance(moves, Constant):
            return moves.matrix_of(sums)
        return sums.reshape(len(counts), *moves.shape)


def _by_history(family: Emissions, n_histories: int) -> Emissions:
    if isinstance(family, Columns):
        columns = family.with_parts(
            {name: _by_history(part, n_histories) for name, part in family.columns.items()}
        )
        vars(columns)["n_states"] = n_histories
        return columns
    own = family.by_history if isinstance(family, Autoregressive) else family
    return own if own.n_states == n_histories else _Repeated(own, n_histories)


class _Repeated(Emissions):
    """A column that looks less far back than another does, and so is alike in many histories."""

    def __init__(self, family: Emissions, n_histories: int) -> None:
        self._family, self.n_states, self.n_features = family, n_histories, family.n_features
        self._owners = np.arange(family.n_states).repeat(n_histories // family.n_states)
        self._sums = Projection(self._owners, family.n_states).sums

    def log_density(self, encoded: NDArray[Any]) -> Floats:
        return self._family.log_density(encoded)[:, self._owners]

    def tails(self, encoded: NDArray[Any]) -> Floats:
        return self._family.tails(encoded)[:, :, self._owners]

    def statistics(self, encoded: NDArray[Any], posteriors: Floats) -> Any:
        return self._family.statistics(encoded, self._sums(posteriors))

    def derivatives(
        self, encoded: NDArray[Any], posteriors: Floats, with_information: bool
    ) -> Derivatives:
        return self._family.derivatives(encoded, self._sums(posteriors), with_information)
