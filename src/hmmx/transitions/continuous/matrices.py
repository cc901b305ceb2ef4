"""The matrices of a set of gaps in the form that the engine takes, and the sums that come back."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from hmmx.arrays import Floats
from hmmx.sums import Statistics, total
from hmmx.transitions.continuous import update
from hmmx.transitions.continuous.exponential import Exponentials
from hmmx.transitions.continuous.gaps import Batch, Gaps

if TYPE_CHECKING:
    from hmmx import engine

_MOST_STACKED_CELLS = 1 << 22
_MOST_KEPT_CELLS = 1 << 19  # The working behind a matrix takes up to 40 times its memory.


def prepared(rows: Floats, n_states: int) -> Gaps | Floats:
    """The distinct gaps; or, if their matrices would be too many to hold at once, the rows."""
    gaps = Gaps(rows)
    return gaps if len(gaps) * n_states**2 <= _MOST_STACKED_CELLS else rows


@dataclass(frozen=True)
class Matrices:
    """`log_rates(offsets, terms)` gives G×K×K log rates for G rows of covariates."""

    n_states: int
    log_rates: Callable[[Floats, Floats], Floats]

    def for_engine(self, data: Gaps | Floats) -> engine.Stack | engine.Blocks:
        from hmmx import engine

        if isinstance(data, Gaps):
            weights, in_logs = self.weights(data)
            return engine.Stack(weights, data.index, in_logs=in_logs)
        return engine.Blocks(lambda a, b: self.logs_by_row(data[a:b]), self.n_states, in_logs=True)

    def logs_by_row(self, rows: Floats) -> Floats:
        gaps = Gaps(rows)
        return self.weights(gaps, in_logs=True)[0][gaps.index]

    def weights(self, gaps: Gaps, in_logs: bool = False) -> tuple[Floats, bool]:
        """A matrix for each distinct gap, and whether they are logs."""
        weights = np.empty((len(gaps), self.n_states, self.n_states))
        are_logs = np.zeros(len(gaps), bool)
        kept = []
        for batch, found in self._worked_out(gaps):
            weights[batch.gaps], are_logs[batch.gaps] = found.weights, found.in_logs
            if weights.size <= _MOST_KEPT_CELLS:
                kept.append((batch, found))
        gaps.working[threading.get_ident()] = self, kept
        if in_logs := in_logs or bool(are_logs.any()):
            with np.errstate(divide="ignore"):
                np.log(weights, out=weights, where=~are_logs[:, None, None])
        return weights, in_logs

    def sums(self, gaps: Gaps, pairs: Any) -> Statistics:
        """What the M step needs, from the expected moves across each distinct gap."""
        parts = []
        owner, kept = gaps.working.pop(threading.get_ident(), (None, []))
        for batch, found in (kept if owner == self else []) or self._worked_out(gaps):
            jumps, times = found.expectations(pairs[batch.gaps])
            log_rates = self.log_rates(batch.offsets, batch.terms)
            parts.append(update.sums(jumps, times, log_rates, batch.offsets, batch.terms))
        statistics: Statistics = total(parts)
        return statistics | {"departures": np.einsum("mij->i", pairs)}

    def sums_of_block(self, rows: Floats, start: int, stop: int, pairs: Floats) -> Statistics:
        gaps = Gaps(rows[start:stop])
        by_gap = np.zeros((len(gaps), self.n_states, self.n_states))
        np.add.at(by_gap, gaps.index, pairs)
        return self.sums(gaps, by_gap)

    def _worked_out(self, gaps: Gaps) -> Iterator[tuple[Batch, Exponentials]]:
        for batch in gaps.batches(self.n_states):
            log_rates = self.log_rates(batch.offsets, batch.terms)
            yield batch, Exponentials(log_rates, batch.groups, batch.lengths, batch.entered)
