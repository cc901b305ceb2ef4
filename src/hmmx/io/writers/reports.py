"""States, samples and forecasts as blocks of a result table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Floats, Integers
from hmmx.io.readers.data import Data, columns_of
from hmmx.io.readers.records import Coded
from hmmx.io.writers.tables import Block, Column
from hmmx.model import HMM


def steps_block(
    data: Data,
    names: Sequence[object],
    states: Integers,
    posteriors: Floats | None,
    with_file: bool,
) -> Block:
    """A row for each step, in the order of the file's rows."""
    records = data.records
    owners, indices = _number_steps(data.lengths)
    results: dict[str, Column] = {"state": _named(states, names)}
    if posteriors is not None:
        results |= _probability_columns(names, posteriors)
    block = _side_by_side(
        {**_whose(data, owners, with_file), "index": indices},
        {**records.kept, **records.columns},
        results,
    )
    order = records.file_order
    return block if order is None else {name: _take(each, order) for name, each in block.items()}


def segments_block(data: Data, names: Sequence[object], states: Integers, with_file: bool) -> Block:
    """A row for each run of one state: from `start`, counting from 0, to just before `end`."""
    firsts, lasts, owners, spans = _runs(data, states)
    inputs: dict[str, Column] = {}
    for name, column in data.kept.items():
        if name == data.records.by:
            inputs = {name: column[firsts], **inputs}
        else:
            inputs |= {f"first_{name}": column[firsts], f"last_{name}": column[lasts]}
    results = {**spans, "state": _named(states[firsts], names)}
    return _side_by_side(_whose(data, owners, with_file), inputs, results)


def bed_block(data: Data, names: Sequence[object], states: Integers) -> Block:
    firsts, _, owners, spans = _runs(data, states)
    return {"sequence": Coded(owners, data.names), **spans, "state": _named(states[firsts], names)}


def sample_block(model: HMM, samples: Any) -> Block:
    """A row for each step of a batch of samples, in a form that the readers take back."""
    owners, indices = _number_steps(samples.indices.lengths)
    values = samples.observations.values
    if values.dtype.names:
        parts = (_by_feature(name, values[name]) for name in values.dtype.names)
        observed = {name: column for part in parts for name, column in part.items()}
    else:
        observed = _by_feature("observation", values)
    before = {"sequence": owners + 1, "index": indices}
    return _side_by_side(before, observed, {"state": _named(samples.indices.values, model.states)})


def forecast_block(data: Data, model: HMM, forecasts: Any, with_file: bool) -> Block:
    """A row for each step ahead of each sequence."""

    def rows(field: str) -> Floats:
        table: Floats = getattr(forecasts, field)
        return table.reshape(-1, *table.shape[2:])

    n_sequences, n_steps = forecasts.state_probabilities.shape[:2]
    owners, indices = _number_steps(np.full(n_sequences, n_steps))
    block = {**_whose(data, owners, with_file), "ahead": indices + 1}
    block |= _probability_columns(model.states, rows("state_probabilities"))
    if (symbols := forecasts[0].symbols) is not None:
        block |= _probability_columns(symbols, rows("symbol_probabilities"), "P(observe {})")
    if forecasts[0].mean is not None:
        names = [name for name, _ in columns_of(model.emissions) if name]
        block |= _by_feature("mean", rows("mean"), names)
        block |= _by_feature("variance", rows("variance"), names)
    return block


def _by_feature(title: str, table: NDArray[Any], names: Sequence[str] = ()) -> dict[str, Column]:
    """`mean`; or `mean1` and `mean2`; or `mean_step` and `mean_angle`."""
    if table.ndim == 1:
        return {title: table}
    if len(names) == table.shape[1]:
        return {f"{title}_{name}": column for name, column in zip(names, table.T, strict=True)}
    return {f"{title}{n}": column for n, column in enumerate(table.T, 1)}


def _number_steps(lengths: Integers) -> tuple[Integers, Integers]:
    """For each step of flat data, its sequence's position and its own index within that."""
    owners = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    indices = np.arange(len(owners))
    if len(lengths) > 1:
        indices -= (lengths.cumsum() - lengths)[owners]
    return owners, indices


def _named(codes: Integers, names: Sequence[object]) -> Coded:
    return Coded(codes, list(map(str, names)))


def _probability_columns(
    names: Sequence[object], table: Floats, form: str = "P({})"
) -> dict[str, Column]:
    return {form.format(name): column for name, column in zip(names, table.T, strict=True)}


def _runs(data: Data, states: Integers) -> tuple[Integers, Integers, Integers, dict[str, Column]]:
    """Each run's first and last flat step, its sequence, and its span within that."""
    offsets = data.offsets
    edges = np.union1d(np.flatnonzero(states[1:] != states[:-1]) + 1, offsets)
    firsts, stops = edges[:-1], edges[1:]
    owners = offsets.searchsorted(firsts, side="right") - 1
    origins = offsets[owners]
    return firsts, stops - 1, owners, {"start": firsts - origins, "end": stops - origins}


def _whose(data: Data, owners: Integers, with_file: bool) -> dict[str, Column]:
    columns: dict[str, Column] = {}
    if with_file:
        columns["file"] = Coded(np.zeros(len(owners), np.uint8), [data.source])
    if data.records.by is None:
        columns["sequence"] = Coded(owners, data.names)
    return columns


def _side_by_side(before: Block, inputs: Block, after: Block) -> Block:
    """An input column that has the name of one of ours, such as `state`, is `input_state`."""
    block = dict(before)
    for name, column in inputs.items():
        while name in block or name in after:
            name = f"input_{name}"
        block[name] = column
    return {**block, **after}


def _take(column: Column, order: Integers) -> Column:
    if isinstance(column, Coded):
        return Coded(column.codes[order], column.texts)
    return np.asarray(column)[order]
