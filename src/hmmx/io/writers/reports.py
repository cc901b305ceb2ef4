"""States, samples and forecasts as blocks of a result table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Booleans, Floats, Integers
from hmmx.errors import HMMError
from hmmx.io.readers.data import Data, observed_names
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
    """A row for each run of one state, at the input's own coordinates. Letters are at their places
    in their record. A table's run ends at any gap between its rows."""
    records = data.records
    are_letters = all(isinstance(column, Coded) for column in records.columns.values())
    if records.kind != "table" and are_letters:
        firsts, _, owners, spans = _runs(data, states)
        state = _named(states[firsts], names)
        return {"sequence": Coded(owners, data.names), **spans, "state": state}

    places = records.coordinates
    if places is None or (chromosome := places.chromosome or records.by) is None:
        raise HMMError(
            "BED needs a place on a genome for each step. Give FASTA, a .bed or .bedgraph file, or "
            "a table with the columns chrom, start and end; or pass --show segments --format csv."
        )
    chromosomes = data.kept[chromosome]
    starts, ends = (_coordinates(data, name) for name in (places.start, places.end))
    is_apart = (starts[1:] > ends[:-1]) | (starts[1:] < starts[:-1])
    firsts, *_ = _runs(data, states, is_apart | (chromosomes[1:] != chromosomes[:-1]))
    return {
        "sequence": chromosomes[firsts],
        "start": starts[firsts],
        "end": np.maximum.reduceat(ends, firsts),
        "state": _named(states[firsts], names),
    }


def _coordinates(data: Data, name: str) -> Integers:
    texts = data.kept[name]
    try:
        numbers = texts.astype(np.float64)  # R writes 5000000 as 5e+06.
    except ValueError:
        numbers = np.array([float(text) if text.isdecimal() else -1 for text in texts])
    if not (is_valid := (numbers >= 0) & (numbers < 2**53) & (np.floor(numbers) == numbers)).all():
        step = int(is_valid.argmin())
        raise HMMError(
            f"{data.records.locate(step)}, column {name!r}: {texts[step]!r:.60} is not a "
            "coordinate. BED needs whole numbers from 0 up."
        )
    return numbers.astype(np.int64)


def sample_block(model: HMM, samples: Any) -> Block:
    """A row for each step of a batch of samples, in a form that the readers take back."""
    owners, indices = _number_steps(samples.indices.lengths)
    values = samples.observations.values
    if values.dtype.names:
        parts = (_by_feature(name, values[name]) for name in values.dtype.names)
        observed = {name: column for part in parts for name, column in part.items()}
    elif names := observed_names(model):
        observed = dict(zip(names, values.reshape(len(values), len(names)).T, strict=True))
    else:
        observed = _by_feature("observation", values)
    before = {"sequence": owners + 1, "index": indices}
    return _side_by_side(
        before, observed, {"state": _named(samples.indices.values, model.reported_states)}
    )


def forecast_block(
    data: Data, model: HMM, forecasts: Any, with_file: bool, level: float | None
) -> Block:
    """A row for each step ahead of each sequence."""

    def rows(field: str) -> Floats:
        table: Floats = getattr(forecasts, field)
        return table.reshape(-1, *table.shape[2:])

    n_sequences, n_steps = forecasts.state_probabilities.shape[:2]
    owners, indices = _number_steps(np.full(n_sequences, n_steps))
    block = {**_whose(data, owners, with_file), "ahead": indices + 1}
    block |= _probability_columns(model.reported_states, rows("state_probabilities"))
    if (symbols := forecasts[0].symbols) is not None:
        block |= _probability_columns(symbols, rows("symbol_probabilities"), "P(observe {})")
    if forecasts[0].mean is not None:
        names = observed_names(model)
        block |= _by_feature("mean", rows("mean"), names)
        block |= _by_feature("variance", rows("variance"), names)
    if level is not None:
        for title, ends in zip(("lower", "upper"), forecasts.interval(level), strict=True):
            block |= _by_feature(title, ends.reshape(-1, *ends.shape[2:]), observed_names(model))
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


def _runs(
    data: Data, states: Integers, breaks: Booleans | bool = False
) -> tuple[Integers, Integers, Integers, dict[str, Column]]:
    """Each run's first and last flat step, its sequence, and its span within that.
    `breaks` marks further steps after which a run ends."""
    offsets = data.offsets
    edges = np.union1d(np.flatnonzero((states[1:] != states[:-1]) | breaks) + 1, offsets)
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
