"""The steps to come in a sample or a forecast, for a model that reads covariates."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmmx import engine
from hmmx.arrays import Integers
from hmmx.data.columns import names_of_columns, table_with
from hmmx.data.frames import from_columns
from hmmx.data.sequences import Sequences, StepError, ranges
from hmmx.errors import HMMError
from hmmx.inference.problem import Model, whole_number


class Ahead(NamedTuple):
    """The covariates of the steps to come, behind the last few rows of the data that they follow.

    Attributes:
        table: for each sequence, those last rows and then the steps to come. A column that the
            data has, and the covariates lack, is missing there.
        steps: the positions in `table.values` of the steps to come.
        offsets: where each sequence starts among those steps.
    """

    table: Sequences
    steps: Integers
    offsets: Integers

    @classmethod
    def read(
        cls, model: Model, covariates: Any, x: Any = None, n_sequences: int | None = None
    ) -> Ahead:
        """One table of covariates serves every sequence, and `Sequences` give each its own."""
        if names_of_columns(covariates) is None:
            raise HMMError(
                f"this model reads the columns {model.reads}. Give their values at the steps to "
                "come as covariates=, in a frame or a dict of columns."
            )
        given = [name for name in model.reads if name in (names_of_columns(covariates) or ())]
        coming = table_with(covariates, given if given and x is not None else model.reads)
        past = None if x is None else table_with(x, model.reads)
        count = (
            len(past) if past is not None else len(coming) if n_sequences is None else n_sequences
        )
        ids = coming.ids if past is None else past.ids
        sources = _matched(coming, isinstance(covariates, Sequences), count, ids)

        n_new = coming.lengths[sources]
        new = coming.values[ranges(coming.offsets[sources], n_new)]
        offsets = np.cumulative_sum(n_new, include_initial=True)
        if past is None:
            return cls(Sequences.from_offsets(new, offsets, ids), np.arange(len(new)), offsets)

        n_old = np.minimum(past.lengths, max(model.lookback, 1))
        old = past.values[ranges(past.offsets[1:] - n_old, n_old)]
        bounds = np.cumulative_sum(n_old + n_new, include_initial=True)
        steps = ranges(bounds[:-1] + n_old, n_new)
        order = np.argsort(np.append(ranges(bounds[:-1], n_old), steps))
        columns = {
            name: _joined(old[name], new[name] if name in given else None, len(new))[order]
            for name in model.reads
        }
        return cls(Sequences.from_offsets(from_columns(columns), bounds, ids), steps, offsets)

    @property
    def lengths(self) -> Integers:
        return np.diff(self.offsets)

    def checked_length(self, name: str, given: int | None) -> int:
        """The most steps that a sequence has. A length that is given as well must agree."""
        if given is not None and (self.lengths != whole_number(name, given)).any():
            n_rows = self.lengths[(self.lengths != given).argmax()]
            raise HMMError(
                f"{name} is {given}, but covariates has {n_rows} rows. Leave {name} out."
            )
        return int(self.lengths.max(initial=0))

    def chain(self, model: Model) -> engine.Chain:
        """The moves into the steps to come. The start matters only where there was no data."""
        if not model.varies:
            return model.chain
        parts = model.chain_parts
        is_begun = (self.table.lengths > self.lengths).all()
        try:
            covariates = {
                name: rows[self.steps]
                for name, part in parts.items()
                if not (name == "start" and is_begun)
                and (rows := part.encode(self.table)) is not None
            }
        except StepError as error:
            raise self._among_covariates(error) from None
        prepared = {
            name: parts[name].prepare(rows, self.offsets) for name, rows in covariates.items()
        }
        start = np.full(model.n_states, 1 / model.n_states) if is_begun else None
        return model.chain_from(prepared, self.offsets, start)

    def _among_covariates(self, error: StepError) -> StepError:
        """The error, with its index counted from the first step to come."""
        names = [self.table.name(n) for n in range(len(self.table))]
        sequence = 0 if error.sequence is None else names.index(error.sequence)
        index = error.index - int(self.table.lengths[sequence] - self.lengths[sequence])
        name = error.sequence if len(self.table) > 1 else None
        return StepError(f"in the steps to come, {error.subject}", index, error.complaint, name)


def _matched(coming: Sequences, is_many: bool, count: int, ids: Any) -> Integers:
    """For each sequence, which of the tables of covariates is its own."""
    if not is_many:
        return np.zeros(count, np.int64)
    if ids is not None and coming.ids is not None:
        places = {name: place for place, name in enumerate(coming.ids)}
        if absent := [name for name in ids if name not in places]:
            raise HMMError(f"covariates has no steps for the sequence {absent[0]!r}.")
        if len(ids) == count:
            return np.array([places[name] for name in ids], np.int64)
    if len(coming) != count:
        raise HMMError(f"there are {count} sequences, but covariates for {len(coming)}.")
    return np.arange(count)


def _joined(old: NDArray[Any], new: NDArray[Any] | None, n_new: int) -> NDArray[Any]:
    if new is None:
        new = np.full(n_new, np.nan if old.dtype.kind in "biuf" else None)
    return np.asarray(Sequences([old, new]).values)
