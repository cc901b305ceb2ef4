"""The steps to come in a sample or a forecast, and what they read of data and covariates."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmmx import engine
from hmmx.arrays import Floats, Integers
from hmmx.data.columns import names_of_columns, table_with
from hmmx.data.frames import as_array, from_columns
from hmmx.data.sequences import Sequences, StepError, encode, flat, ranges
from hmmx.emissions import Autoregressive, Categorical, Columns
from hmmx.emissions.numeric import encode_numbers
from hmmx.emissions.variables import Variable, has_any_formula, variables_of
from hmmx.errors import HMMError
from hmmx.inference.problem import Model, whole_number


class Ahead(NamedTuple):
    """The covariates of the steps to come, behind the last few rows of the data that they follow.

    Attributes:
        table: for each sequence, those last rows and then the steps to come. A column that the
            data has, and the covariates lack, is missing there.
        steps: the positions in `table.values` of the steps to come.
        offsets: where each sequence starts among those steps.
        variables: what the model observes.
        contexts: for each variable of symbols that has an order, the codes of the last few before
            each sequence's steps to come, with M for one that is unknown. For an autoregression,
            its last values, the latest first.
    """

    table: Sequences
    steps: Integers
    offsets: Integers
    variables: list[Variable]
    contexts: dict[tuple[str, ...], NDArray[Any]]

    @classmethod
    def read(
        cls, model: Model, covariates: Any, lengths: Any, x: Any = None, count: int | None = None
    ) -> Ahead:
        """One table of covariates serves every sequence, and `Sequences` give each its own.

        Args:
            lengths: the steps to come in one sequence or in each, if there are no covariates.
            x: the data that they follow, if any.
            count: how many sequences to make, if not one for each that is given.
        """
        found = _names(covariates if x is None else x)
        variables = variables_of(model.emissions, model.columns, found)
        if any(has_any_formula(each.family) and not each.family.has_formula for each in variables):
            raise HMMError(
                "a mixture of Columns that have formulas can be fitted and decoded, but cannot be "
                "sampled, forecast or bootstrapped. Put a mixture in each column instead."
            )
        observed = [name for each in variables for name in each.columns]
        coming = _coming(model, covariates, lengths, observed, has_past=x is not None)
        past = None if x is None else _past(model, x, observed)
        n_given = len(coming if past is None else past)
        count = n_given if count is None else count
        if past is not None and n_given not in (1, count):
            raise HMMError(f"there are {n_given} sequences to follow, so leave out n_sequences.")
        ids = (coming if past is None else past).ids if count == n_given else None
        sources = _matched(
            coming, isinstance(covariates, Sequences) or len(coming) != 1, count, ids
        )

        n_new = coming.lengths[sources]
        new = coming.values[ranges(coming.offsets[sources], n_new)]
        owners = np.arange(count) % max(n_given, 1)
        n_old, old = np.zeros(count, np.int64), new[:0]
        if past is not None:
            n_old = np.minimum(past.lengths, max(model.lookback, 1))[owners]
            old = past.values[ranges(past.offsets[1:][owners] - n_old, n_old)]
        bounds = np.cumulative_sum(n_old + n_new, include_initial=True)
        steps = ranges(bounds[:-1] + n_old, n_new)
        order = np.argsort(np.append(ranges(bounds[:-1], n_old), steps))
        columns = {name: _joined(old, new, name)[order] for name in model.reads}
        table = from_columns(columns) if columns else _no_columns(len(order))
        contexts: dict[tuple[str, ...], NDArray[Any]] = {
            each.columns: _last_symbols(model, each.family, each.columns[0], x, n_given)[owners]
            for each in variables
            if isinstance(each.family, Categorical) and each.family.order
        }
        contexts |= {
            each.columns: _last_values(model, each.family, each.columns[0], x, n_given)[owners]
            for each in variables
            if isinstance(each.family, Autoregressive)
        }
        offsets = np.cumulative_sum(n_new, include_initial=True)
        return cls(Sequences.from_offsets(table, bounds, ids), steps, offsets, variables, contexts)

    @property
    def observed(self) -> list[str]:
        return [name for each in self.variables for name in each.columns]

    def steers_the_chain(self, model: Model) -> bool:
        """Whether a move depends on what was observed, so that the two are drawn in turn."""
        formula = getattr(model.transition_part, "formula", None)
        return formula is not None and not set(formula.columns).isdisjoint(self.observed)

    def part(self, sequences: Integers, n_steps: int) -> Ahead:
        """The first steps to come of some sequences, which may repeat."""
        n_old, n_new = (self.table.lengths - self.lengths)[sequences], self.lengths[sequences]
        n_new = np.minimum(n_new, n_steps)
        rows = self.table.values[ranges(self.table.offsets[sequences], n_old + n_new)]
        bounds = np.cumulative_sum(n_old + n_new, include_initial=True)
        return self._replace(
            table=Sequences.from_offsets(rows, bounds, [self.table.name(n) for n in sequences]),
            steps=ranges(bounds[:-1] + n_old, n_new),
            offsets=np.cumulative_sum(n_new, include_initial=True),
            contexts={name: codes[sequences] for name, codes in self.contexts.items()},
        )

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


def _names(table: Any) -> tuple[str, ...] | None:
    return None if table is None else names_of_columns(table)


def _coming(
    model: Model, covariates: Any, lengths: Any, observed: list[str], has_past: bool
) -> Sequences:
    """After data, what is still to be observed is never read from the covariates."""
    needed, found = [n for n in model.reads if n not in observed], _names(covariates)
    if needed and found is None:
        raise HMMError(
            f"this model reads the columns {tuple(needed)}. Give their values at the steps to "
            "come as covariates=, in a frame or a dict of columns."
        )
    given = [name for name in (needed if has_past else model.reads) if name in (found or ())]
    if wanted := given if given and has_past else [*needed, *given]:
        return table_with(covariates, wanted)
    if isinstance(covariates, Sequences):
        return covariates.with_values(_no_columns(covariates.offsets[-1]))
    sizes = np.atleast_1d(lengths if covariates is None else len(as_array(covariates)))
    return Sequences.from_lengths(_no_columns(sizes.sum()), sizes)


def _past(model: Model, x: Any, observed: list[str]) -> Sequences:
    """The columns of the data that the model reads. Data without names is the observations."""
    if model.reads and names_of_columns(x) is None and set(model.reads) <= set(observed):
        table = from_columns(dict(zip(observed, encode_numbers(flat(x)).T, strict=True)))
        x = x.with_values(table) if isinstance(x, Sequences) else table
    if model.reads:
        return table_with(x, model.reads)
    # Only whether a sequence is empty could matter, and its beliefs say that.
    count, ids = (len(x), x.ids) if isinstance(x, Sequences) else (1, None)
    return Sequences.from_offsets(_no_columns(0), np.zeros(count + 1, np.int64), ids)


def _last_symbols(model: Model, family: Categorical, name: str, x: Any, count: int) -> Integers:
    codes = np.full((count, family.order), len(family.alphabet))
    if x is not None:
        plain = family.replace(probabilities=family.probabilities[:, 0], order=0)
        if isinstance(model.emissions, Columns):
            data = encode(x, model.emissions.with_parts({**model.emissions.parts, name: plain}))
            data = data.with_values(data.values[name])
        else:
            data = encode(model.observations_in(x), plain)
        sizes = np.minimum(data.lengths, family.order)
        is_known = np.arange(family.order) >= family.order - sizes[:, None]
        codes[is_known] = data.values[ranges(data.offsets[1:] - sizes, sizes)]
    return codes


def _last_values(model: Model, family: Autoregressive, name: str, x: Any, count: int) -> Floats:
    values = np.full((count, order := len(family.ar)), np.nan)
    if x is not None:
        data = encode(model.observations_in(x), model.emissions)
        is_begun, rows = (
            data.lengths > 0,
            data.values[name] if data.values.dtype.names else data.values,
        )
        values[is_begun] = rows[data.offsets[1:][is_begun] - 1, :order]
        if np.isnan(values[is_begun]).any():
            raise HMMError(
                f"with ar={order}, the next step depends on the last {order} values in the data, "
                "and one is missing. Cut the data short, or fill it in."
            )
    return values


def _no_columns(n_rows: int) -> NDArray[Any]:
    return np.empty(n_rows, np.dtype([]))


def _joined(old: NDArray[Any], new: NDArray[Any], name: str) -> NDArray[Any]:
    """A column of one table above the other's. It is missing where a table lacks it."""
    earlier = old[name] if name in (old.dtype.names or ()) else np.zeros(0)
    gap = np.nan if earlier.dtype.kind in "biuf" else None
    later = new[name] if name in (new.dtype.names or ()) else np.full(len(new), gap)
    return np.asarray(Sequences([earlier, later]).values)
