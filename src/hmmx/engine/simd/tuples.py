"""Tuples of numbers, for kernels that work on tuples of whatever length they are compiled for."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from hmmx.engine.simd.lanes import primitive


def _as_tuple(context: Any, builder: Any, column: Any, tuple_type: Any) -> Any:
    """The address of a column's first numbers, which lie as those of a tuple do."""
    first = builder.extract_value(column, 0)
    return builder.bitcast(first, context.get_value_type(tuple_type).as_pointer())


@primitive
def read_tuple(_: Any, column: Any, like: Any) -> Any:
    """A column's first numbers, as many as `like` has."""
    result = types.UniTuple(column.number, len(like))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_as_tuple(context, builder, values[0], result), align=1)

    return result(column, like), emit


@primitive
def write_tuple(_: Any, column: Any, numbers: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[1], _as_tuple(context, builder, values[0], numbers), align=1)

    return types.none(column, numbers), emit


@primitive
def zeros_like(_: Any, numbers: Any) -> Any:
    return numbers(numbers), lambda context, *_: context.get_value_type(numbers)(None)


@primitive
def add_weighted(_: Any, sums: Any, weight: Any, terms: Any) -> Any:
    """Each sum plus the weight times its term. With no weight, a term may be infinite or NaN."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        before, weight, terms = values
        counts = builder.fcmp_ordered("!=", weight, ir.Constant(weight.type, None))
        after = []
        for total, term in zip(
            *(cgutils.unpack_tuple(builder, each) for each in (before, terms)), strict=True
        ):
            term = builder.select(counts, term, ir.Constant(term.type, None))
            product = builder.fmul(weight, term, flags=["contract"])
            after.append(builder.fadd(total, product, flags=["contract"]))
        return context.make_tuple(builder, sums, after)

    return sums(sums, weight, terms), emit
