"""Lanes in memory: columns of them, and moves between lanes and ordinary arrays.

A column holds one number for each state, and `column[j]` is state j in every lane. A number with
two parts, such as a mantissa and an exponent, keeps each part in a plane of its own.
Like pointers, columns know no bounds.
"""

import operator
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

from hmmx.engine.simd.compiler import inlined
from hmmx.engine.simd.hints import opaque_use
from hmmx.engine.simd.lanes import (
    TILE,
    VECTOR_WIDTH,
    concatenate,
    element_of,
    join,
    lanes_type,
    primitive,
    shuffle,
    split,
    width_of,
)

Column: TypeAlias = Any

_DOUBLE = ir.DoubleType()
_INDEX = ir.IntType(64)
_RUN_LENGTHS = (4, 2, 1)  # A table's row is moved in runs of so many states.


@inlined
def room_for(n_states: int) -> int:
    """The numbers to set aside for a column: `scatter` and whole tiles write past its end."""
    return 2 * n_states + TILE * VECTOR_WIDTH


class ColumnType(types.Type):  # type: ignore[misc]
    def __init__(self, number: Any) -> None:
        self.number = number
        self.has_parts = isinstance(number, types.BaseNamedTuple)
        self.parts = list(number) if self.has_parts else [number]
        self.width = width_of(self.parts[0])
        super().__init__(f"Column({number})")


@register_model(ColumnType)
class _ColumnModel(models.UniTupleModel):  # type: ignore[misc]
    def __init__(self, manager: Any, column: ColumnType) -> None:
        super().__init__(manager, types.UniTuple(types.CPointer(types.float64), len(column.parts)))


def _addresses(builder: Any, column_type: ColumnType, column: Any, index: Any) -> list[Any]:
    offset = builder.mul(index, _INDEX(column_type.width))
    return [builder.gep(plane, [offset]) for plane in cgutils.unpack_tuple(builder, column)]


def _load(builder: Any, address: Any, value_type: Any) -> Any:
    return builder.load(builder.bitcast(address, value_type.as_pointer()), align=1)


def _store(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=1)


def _on_columns(function: Any, infer: Any, *operands: Any) -> Any:
    type_callable(function)(lambda _: infer)
    return lower_builtin(function, ColumnType, *operands)


@_on_columns(operator.add, lambda c, i: c if isinstance(c, ColumnType) else None, types.Integer)  # type: ignore[untyped-decorator]
def _skip(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return cgutils.pack_array(builder, _addresses(builder, signature.args[0], *values))


@_on_columns(operator.getitem, lambda c, i: getattr(c, "number", None), types.Integer)  # type: ignore[untyped-decorator]
def _get(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    column = signature.args[0]
    part_type = context.get_value_type(column.parts[0])
    parts = [_load(builder, at, part_type) for at in _addresses(builder, column, *values)]
    return context.make_tuple(builder, column.number, parts) if column.has_parts else parts[0]


@_on_columns(  # type: ignore[untyped-decorator]
    operator.setitem,
    lambda c, i, value: types.none if value == getattr(c, "number", None) else None,
    types.Integer,
    types.Any,
)
def _set(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    column = signature.args[0]
    parts = cgutils.unpack_tuple(builder, values[2]) if column.has_parts else [values[2]]
    for address, part in zip(_addresses(builder, column, *values[:2]), parts, strict=True):
        _store(builder, address, part)
    return context.get_dummy_value()


@primitive
def column_of(_: Any, like: Any, memory: Any) -> Any:
    """A column of numbers like this one, over another column or a planes × size array."""
    result = ColumnType(like)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if isinstance(memory, ColumnType):
            planes = cgutils.unpack_tuple(builder, values[1])
        else:
            array = context.make_array(memory)(context, builder, values[1])
            n_planes, size = cgutils.unpack_tuple(builder, array.shape)
            last = builder.mul(builder.sub(n_planes, _INDEX(1)), size)
            planes = [array.data, builder.gep(array.data, [last])]
        return cgutils.pack_array(builder, planes[: len(result.parts)])

    return result(like, memory), emit


@primitive
def tiles_of(_: Any, column: Any) -> Any:
    """The same column, with the states of each tile side by side in one number."""
    number = part = lanes_type(types.float64, TILE * column.width)
    if column.has_parts:
        number = types.NamedUniTuple(part, len(column.parts), column.number.instance_class)
    return ColumnType(number)(column), lambda _, __, ___, values: values[0]


@primitive
def take(_: Any, array: Any, indices: Any) -> Any:
    """`array.flat[indices]`, as 64-bit numbers."""
    element = types.float64 if array.dtype == types.float64 else types.int64

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        items = (builder.load(builder.gep(data, [index])) for index in split(builder, values[1]))
        return join(builder, [context.cast(builder, item, array.dtype, element) for item in items])

    return lanes_type(element, width_of(indices))(array, indices), emit


@primitive
def pick(_: Any, column: Any, states: Any) -> Any:
    """`column[states]`, with each lane's own state. The column is of plain lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        starts = (_addresses(builder, column, values[0], at)[0] for at in split(builder, values[1]))
        items = [builder.load(builder.gep(at, [_INDEX(lane)])) for lane, at in enumerate(starts)]
        return join(builder, items)

    return column.number(column, states), emit


def _unless_negative(builder: Any, index: Any, address: Any, discard: Any) -> Any:
    return builder.select(builder.icmp_signed("<", index, _INDEX(0)), discard, address)


@primitive
def put(_: Any, array: Any, indices: Any, items: Any) -> Any:
    """`array.flat[indices] = items`, leaving out lanes whose index is negative."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        discard = cgutils.alloca_once(builder, context.get_data_type(array.dtype))
        for index, item in zip(split(builder, values[1]), split(builder, values[2]), strict=True):
            address = _unless_negative(builder, index, builder.gep(data, [index]), discard)
            builder.store(context.cast(builder, item, element_of(items), array.dtype), address)

    return types.none(array, indices, items), emit


def _transposed(builder: Any, vectors: list[Any], n_results: int) -> list[Any]:
    """Reads the vectors as a matrix's rows, and gives its columns. Sizes are powers of two."""
    whole = concatenate(builder, vectors)
    picks = (list(range(first, whole.type.count, n_results)) for first in range(n_results))
    return [shuffle(builder, whole, whole, pick) for pick in picks]


def _runs(builder: Any, column: Any, starts: list[Any], n_states: Any) -> Any:
    """Emits loops over the rows at `starts`, and yields a run's addresses: in rows and column.

    They take one vector's lanes at a time, whose addresses fit in the registers.
    """
    plane, width = builder.extract_value(column, 0), len(starts)
    for lane in range(0, width, VECTOR_WIDTH):
        done = _INDEX(0)
        for length in _RUN_LENGTHS:
            stop = builder.and_(n_states, _INDEX(-length))
            with cgutils.for_range_slice(builder, done, stop, _INDEX(length)) as (first, _):
                opaque_use(builder)
                run = builder.gep(plane, [builder.mul(first, _INDEX(width))])
                yield (
                    [builder.gep(start, [first]) for start in starts[lane : lane + VECTOR_WIDTH]],
                    [builder.gep(run, [_INDEX(j * width + lane)]) for j in range(length)],
                )
            done = stop


def _row_starts(context: Any, builder: Any, signature: Any, values: Any) -> tuple[list[Any], Any]:
    """For the last two arguments, a table and its rows: their addresses, and their length."""
    array = context.make_array(signature.args[-2])(context, builder, values[-2])
    n_states = builder.extract_value(array.shape, 1)
    rows = split(builder, values[-1])
    return [builder.gep(array.data, [builder.mul(row, n_states)]) for row in rows], n_states


def _copy_transposed(builder: Any, sources: list[Any], targets: list[Any]) -> None:
    vectors = [_load(builder, source, ir.VectorType(_DOUBLE, len(targets))) for source in sources]
    for target, vector in zip(targets, _transposed(builder, vectors, len(targets)), strict=True):
        _store(builder, target, vector)


@primitive
def gather(_: Any, column: Any, table: Any, rows: Any) -> Any:
    """Each lane's row of the table, into the column's first plane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        starts, n_states = _row_starts(context, builder, signature, values)
        for in_rows, in_column in _runs(builder, values[0], starts, n_states):
            _copy_transposed(builder, in_rows, in_column)

    return types.none(column, table, rows), emit


@primitive
def scatter(_: Any, column: Any, table: Any, rows: Any) -> Any:
    """The reverse of `gather`. A lane whose row is negative writes just past the column instead."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        starts, n_states = _row_starts(context, builder, signature, values)
        spare = _addresses(builder, column, values[0], n_states)[0]
        pairs = zip(split(builder, values[2]), starts, strict=True)
        starts = [_unless_negative(builder, row, start, spare) for row, start in pairs]
        for in_rows, in_column in _runs(builder, values[0], starts, n_states):
            _copy_transposed(builder, in_column, in_rows)

    return types.none(column, table, rows), emit


@primitive
def prefetch(_: Any, table: Any, rows: Any) -> Any:
    """A hint that these rows will soon be written. It is harmless out of bounds."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        starts, n_states = _row_starts(context, builder, signature, values)
        kind = ir.FunctionType(ir.VoidType(), [starts[0].type, *[ir.IntType(32)] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_writing_data = [ir.IntType(32)(flag) for flag in (1, 3, 1)]
        with cgutils.for_range_slice(builder, _INDEX(0), n_states, _INDEX(8)) as (state, _):
            for start in starts:
                builder.call(hint, [builder.gep(start, [state]), *for_writing_data])

    return types.none(table, rows), emit
