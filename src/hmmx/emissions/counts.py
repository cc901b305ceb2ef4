"""The common part of families for whole numbers from 0 up.

Counts repeat, so the densities are worked out once for each count in their range, and looked up.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.emissions.expressions import Values
from hmmx.emissions.independent import Independent
from hmmx.emissions.numeric import COUNTS, Range, greatest, has_gaps, least
from hmmx.emissions.special import log_peak_of_count
from hmmx.sums import Statistics

if TYPE_CHECKING:
    from hmmx import engine

_FEW_COUNTS = 256  # A table for so few starts from 0, and is kept for the next call.
_FEW_CELLS, _MOST_CELLS = 1 << 12, 1 << 20  # Of a table: always worth making; and never.
_STEPS_A_COUNT = 4  # That make a table between those sizes pay.
_FEW_STEPS = 2000  # That take about as long as NumPy's fixed costs.


def with_log_and_peak(x: Floats, _: Values) -> Values:
    log_x = np.log(x)
    return x, log_x, log_peak_of_count(x, log_x)


class WholeNumbers(Independent):
    """A family names this before `Expressed`, whose kernels then serve where a table would not pay.

    Attributes:
        is_simple: whether NumPy makes a small table in a few operations, and the E step's terms
            are mere counts. One short column then needs no kernel, and no data a table of terms.
    """

    is_simple: ClassVar[bool] = False

    @property
    def support_ranges(self) -> Sequence[Range]:
        return (COUNTS,)

    def scores(self, encoded: Floats) -> engine.Scores:
        import hmmx.engine

        if type(self).compiled_table is not WholeNumbers.compiled_table:  # A user's own subclass.
            return super().scores(encoded)
        # The way is chosen once, so that no bit of a score depends on how the steps are cut.
        counts = self._range_of(encoded)
        if counts is not None and self.n_features == 1:
            return hmmx.engine.TabulatedScores(self._table(counts), _codes(encoded[:, 0], counts))
        table = self._untabulated if counts is None else partial(self._looked_up, counts)
        return hmmx.engine.TableScores(lambda start, stop: table(encoded[start:stop]))

    def compiled_table(self, encoded: Floats) -> Floats | None:
        if (counts := self._range_of(encoded)) is None:
            return super().compiled_table(encoded)
        return self._looked_up(counts, encoded)

    def _untabulated(self, encoded: Floats) -> Floats:
        table = super().compiled_table(encoded)
        return self.log_table(encoded) if table is None else table

    def _range_of(self, encoded: Floats) -> range | None:
        """The counts to tabulate, or None if a table would not pay."""
        if (high := greatest(encoded)) < _FEW_COUNTS:
            counts = range(1 << int(high).bit_length())
        elif high < 2**52:
            counts = range(int(least(encoded)), int(high) + 1)
        else:
            return None
        n_cells = len(counts) * self.n_states * self.n_features
        if self.is_simple and self.n_features == 1 and high < _FEW_COUNTS and n_cells <= _FEW_CELLS:
            return counts
        n_steps_needed = max(_STEPS_A_COUNT * len(counts), _FEW_STEPS // self.n_features)
        return counts if n_cells <= _MOST_CELLS and len(encoded) >= n_steps_needed else None

    def _looked_up(self, counts: range, encoded: Floats) -> Floats:
        if self.n_features == 1:
            return self._table(counts).take(_codes(encoded[:, 0], counts), axis=0)
        from hmmx.emissions.kernels.counts import look_up

        return look_up(self._table(counts), counts.start, encoded, self.n_states)

    @cached_property
    def _kept_tables(self) -> dict[range, Floats]:
        return {}

    def _table(self, counts: range) -> Floats:
        """A row for each count, and then one for a gap. Several features are laid out for lanes."""
        if (table := self._kept_tables.get(counts)) is not None:
            return table
        densities = self.log_densities(self._each_count(counts))
        if self.n_features == 1:
            table = np.zeros((len(counts) + 1, self.n_states))
            table[:-1] = densities[:, 0].T
        else:
            from hmmx.emissions.kernels.counts import lay_out

            table = lay_out(densities)
        if not counts.start and counts.stop <= _FEW_COUNTS:
            self._kept_tables[counts] = table
        return table

    def _each_count(self, counts: range) -> Floats:
        """As observations: D × counts."""
        row = np.arange(float(counts.start), counts.stop)[None]
        return row if self.n_features == 1 else row.repeat(self.n_features, axis=0)

    def statistics(self, encoded: Floats, posteriors: Floats) -> Statistics:
        if self.is_simple:
            is_for_numpy = self.n_features == 1 and len(encoded) < _FEW_STEPS
        else:
            is_for_numpy = self._range_of(encoded) is not None
        if is_for_numpy:
            return Independent.statistics(self, encoded, posteriors)
        return super().statistics(encoded, posteriors)

    def _summed(
        self, sums: Callable[[Floats, Floats], Statistics], encoded: Floats, posteriors: Floats
    ) -> Statistics:
        """Each count's terms are worked out once, and take the weight of all its steps."""
        if encoded.size < _FEW_STEPS or self._range_of(encoded) is None:
            return super()._summed(sums, encoded, posteriors)
        from hmmx.emissions.kernels.sums import sums_by_code

        # Beyond the data's own range a term may be infinite, which even no weight would not hide.
        counts = range(int(least(encoded)), int(greatest(encoded)) + 1)
        weights = np.empty((self.n_states, self.n_features, len(counts)))
        for feature, column in enumerate(encoded.T):
            by_code = sums_by_code(_codes(column, counts), posteriors, len(counts) + 1)
            weights[:, feature] = by_code[:-1].T
        return sums(self._each_count(counts), weights)


def _codes(column: Floats, counts: range) -> Integers:
    """Each value's place among the counts. A gap comes after them."""
    codes = (np.fmin(column, counts.stop) if has_gaps(column) else column).astype(np.int64)
    if counts.start:
        codes -= counts.start
    return codes
