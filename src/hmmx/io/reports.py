"""Decoded states as blocks of a result table, beside the input's own ids and times."""

from collections.abc import Sequence

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.io.data import Data
from hmmx.io.records import Coded
from hmmx.io.results import Block, Column


def steps_block(
    data: Data,
    names: Sequence[object],
    states: Integers,
    posteriors: Floats | None,
    with_file: bool,
) -> Block:
    """A row for each step, in the order of the file's rows."""
    records = data.records
    owners, indices = number_steps(data.lengths)
    results: dict[str, Column] = {"state": named(states, names)}
    if posteriors is not None:
        results |= probability_columns(names, posteriors)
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
    results = {**spans, "state": named(states[firsts], names)}
    return _side_by_side(_whose(data, owners, with_file), inputs, results)


def bed_block(data: Data, names: Sequence[object], states: Integers) -> Block:
    firsts, _, owners, spans = _runs(data, states)
    return {"sequence": Coded(owners, data.names), **spans, "state": named(states[firsts], names)}


def number_steps(lengths: Integers) -> tuple[Integers, Integers]:
    """For each step of flat data, its sequence's position and its own index within that."""
    owners = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    indices = np.arange(len(owners))
    if len(lengths) > 1:
        indices -= (lengths.cumsum() - lengths)[owners]
    return owners, indices


def named(codes: Integers, names: Sequence[object]) -> Coded:
    return Coded(codes, list(map(str, names)))


def probability_columns(
    names: Sequence[object], table: Floats, form: str = "P({})"
) -> dict[str, Column]:
    return {form.format(name): column for name, column in zip(names, table.T, strict=True)}


def _runs(data: Data, states: Integers) -> tuple[Integers, Integers, Integers, dict[str, Column]]:
    """Each run's first and last flat step, its sequence, and its span within that."""
    offsets = data.sequences.offsets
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
