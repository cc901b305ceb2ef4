"""Transitions that are the same at every step: one matrix, dense or sparse."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Floats
from hmmx.data.alphabet import Alphabet
from hmmx.parameters.constraints import Simplex
from hmmx.parameters.derivatives import BlockDerivatives, Derivatives
from hmmx.parameters.reading import Index, Numbers, is_sparse
from hmmx.parameters.rules import Rules, Tally
from hmmx.sums import Statistics
from hmmx.transitions.base import Transitions

if TYPE_CHECKING:
    from hmmx import engine

_DENSE_ROWS = Simplex()


class Matrix(Transitions):
    """Checked numbers for the transitions and any end. Each row and its end sum to 1.

    Attributes:
        transitions: K×K; or, if the matrix is sparse, a value for each of its edges.
    """

    def __init__(self, transitions: Numbers, end: Numbers | None = None) -> None:
        matrix = transitions.values
        self.n_states = size = matrix.shape[0]
        self._typed = {"transitions": transitions} | ({} if end is None else {"end": end})
        self._pattern = matrix if is_sparse(matrix) else None
        self.transitions: Floats = matrix if self._pattern is None else matrix.data
        rows = _DENSE_ROWS if self._pattern is None else Simplex(matrix.tocoo().row, size)
        self._rows = {"transitions": rows}
        if end is not None:
            self.end = end.values
            self._rows["end"] = Simplex(np.arange(size), size, continues="transitions")

    @cached_property
    def matrix(self) -> Any:
        """K×K, as a NumPy array or a SciPy `csr_array`."""
        if (typed := self._typed["transitions"]) is not None:
            return typed.values
        return self.table(self.transitions)

    def table(self, entries: Floats) -> Any:
        """The K×K table with these values for the entries of `transitions`."""
        if (pattern := self._pattern) is None:
            return entries
        layout = entries, pattern.indices, pattern.indptr
        return type(pattern)(layout, shape=pattern.shape, copy=True)

    def table_shape(self, name: str) -> tuple[int, ...]:
        return (self.n_states,) * (2 if name == "transitions" else 1)

    def entries(self, name: str, table: Any) -> NDArray[Any]:
        if name == "end" or self._pattern is None:
            return np.asarray(table.toarray() if is_sparse(table) else table)
        if not self._pattern.nnz:
            return np.zeros(0, table.dtype)
        return np.asarray(table[self._rows[name].rows, self._pattern.indices])

    def axes(self, name: str, states: Alphabet) -> tuple[Alphabet | None, ...]:
        return states, states

    def constraint(self, name: str) -> Simplex:
        return self._rows[name]

    @property
    def numbers(self) -> dict[str, Numbers]:
        return super().numbers | {"transitions": self._typed["transitions"] or Numbers(self.matrix)}

    def reported(self) -> dict[str, Floats]:
        states = np.arange(self.n_states)
        targets = self.entries("transitions", np.broadcast_to(states, self.matrix.shape))
        rows = self._rows["transitions"]
        # The sum of the ways out keeps its digits, where 1 − P(stay) would lose them.
        leaving = rows.row_sums(self.transitions * (targets != rows.by_entry(states)))
        stays = 1 / (leaving if self.end is None else leaving + self.end)
        return {"mean_stays": stays} | super().reported()

    def as_attribute(self) -> Any:
        return self.matrix

    def as_argument(self) -> Numbers:
        return self.numbers["transitions"]

    def treats_states_alike(self) -> bool:
        if self._pattern is not None:
            return False
        is_level = self.transitions.min() == self.transitions.max()  # As in most fits.
        return bool(is_level) or super().treats_states_alike()

    def long_run_matrix(self) -> Any:
        return self.matrix

    def weights(self, prepared: None) -> Any:
        return self.matrix

    def take(self, order: Sequence[int]) -> Self:
        """Its numbers are as typed: a model checks them."""
        numbers, places = self.numbers, np.argsort(order).tolist()
        rows = numbers["transitions"].take(order)
        ratios: dict[Index, Fraction] = {
            (row, places[column]): each for (row, column), each in rows.ratios.items()
        }
        end = None if self.end is None else numbers["end"].take(order)
        columns = rows.typed[:, list(order)]
        if is_sparse(columns):
            columns.sort_indices()
        return type(self)(Numbers(columns if is_sparse(columns) else columns.copy(), ratios), end)

    def statistics(self, found: engine.Expectations, prepared: None) -> Statistics:
        counts = self.entries("transitions", found.transitions)
        departures = self._rows["transitions"].row_sums(counts)
        if self.end is None:
            return {"transitions": counts, "departures": departures}
        return {"transitions": counts, "end": found.end, "departures": departures + found.end}

    def update(self, statistics: Statistics, rules: Rules) -> Self:
        tallies = {
            name: Tally(statistics[name], getattr(self, name), rows)
            for name, rows in self._rows.items()
        }
        return self.unchecked(**rules.shares_together(tallies))

    def derivatives(self, statistics: Statistics) -> Derivatives:
        return {
            (name,): BlockDerivatives.apart(
                statistics[name], rows.by_entry(statistics["departures"]) * getattr(self, name)
            )
            for name, rows in self._rows.items()
        }

    def started(self, counts: Floats, rules: Rules) -> Self:
        """The zeros, frozen entries and ends are kept."""
        old, mask = self.transitions, rules.mask("transitions")
        tally = Tally(
            self.entries("transitions", counts) * (old > 0), old, self._rows["transitions"]
        )
        held = Rules.of({"transitions": np.zeros(old.shape, bool) if mask is None else mask})
        return self.unchecked(**held.shares_together({"transitions": tally}))
