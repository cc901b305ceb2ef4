"""Lanes: several numbers that a kernel treats as one, by means of the processor's vectors.

Operators and the functions here work lane by lane, as NumPy's do, and a plain number stands for
itself in every lane. So the same kernel source runs on sixteen lanes or on plain numbers.
They are LLVM's portable vector types: nothing here names an instruction set.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.extending import _Intrinsic, lower_builtin, models, register_model, type_callable

from hmmx.engine.simd import plain

Lanes: TypeAlias = Any

# Two of the processor's vectors: enough independent work to hide a multiply-add's latency.
VECTOR_WIDTH = 8 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 4
N_LANES = 2 * VECTOR_WIDTH
TILE = 4  # States that are worked on at once, in registers.


class _Primitive(_Intrinsic):  # type: ignore[misc]
    def __call__(self, *arguments: Any) -> Any:
        """Only uncompiled code comes here."""
        return getattr(plain, self._name)(*arguments)


def primitive(definition: Callable[..., Any]) -> Callable[..., Any]:
    """A function for kernels, defined by the LLVM instructions that it emits."""
    function = _Primitive(definition.__name__, definition)
    function._register()
    return function


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, width: int) -> None:
        self.element, self.width = element, width
        super().__init__(f"Lanes({element}, {width})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        element = manager.lookup(lanes.element).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


def width_of(numba_type: Any) -> int:
    """Python hands a kernel a width as a tuple's length, which Numba knows when it compiles."""
    if isinstance(numba_type, types.UniTuple):
        return len(numba_type)
    return numba_type.width if isinstance(numba_type, LanesType) else 1


def element_of(numba_type: Any) -> Any:
    return numba_type.element if isinstance(numba_type, LanesType) else types.unliteral(numba_type)


def lanes_type(element: Any, width: int) -> Any:
    return element if width == 1 else LanesType(element, width)


def lane_index(lane: int) -> Any:
    return ir.IntType(32)(lane)


def shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), picks)
    return builder.shuffle_vector(first, second, mask)


def split(builder: Any, value: Any) -> list[Any]:
    """The LLVM value in each lane."""
    if not isinstance(value.type, ir.VectorType):
        return [value]
    return [builder.extract_element(value, lane_index(lane)) for lane in range(value.type.count)]


def join(builder: Any, values: list[Any]) -> Any:
    """The inverse of `split`."""
    if len(values) == 1:
        return values[0]
    joined = ir.VectorType(values[0].type, len(values))(ir.Undefined)
    for lane, value in enumerate(values):
        joined = builder.insert_element(joined, value, lane_index(lane))
    return joined


def concatenate(builder: Any, vectors: list[Any]) -> Any:
    """One LLVM vector from a power of two of them, or of plain numbers."""
    if not isinstance(vectors[0].type, ir.VectorType):
        return join(builder, vectors)
    while len(vectors) > 1:
        both = list(range(2 * vectors[0].type.count))
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [shuffle(builder, first, second, both) for first, second in pairs]
    return vectors[0]


def _common_type(*operands: Any) -> Any:
    elements = {element_of(operand) for operand in operands}
    element = types.float64 if types.float64 in elements else types.int64
    width = max(map(width_of, operands))
    return lanes_type(types.boolean if elements == {types.boolean} else element, width)


def _broadcast(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    if isinstance(given, LanesType):
        assert given == wanted, f"cannot mix {given} with {wanted}"
        return value
    value = context.cast(builder, value, given, element_of(wanted))
    if not isinstance(wanted, LanesType):
        return value
    empty = context.get_value_type(wanted)(ir.Undefined)
    first = builder.insert_element(empty, value, lane_index(0))
    return shuffle(builder, first, empty, [0] * wanted.width)


def _define_operator(function: Any, on_floats: str, on_integers: str) -> None:
    compares = not on_integers.rstrip("_").isalpha()

    def infer(left: Any, right: Any) -> Any:
        if not (isinstance(left, LanesType) or isinstance(right, LanesType)):
            return None
        common = _common_type(left, right)
        return LanesType(types.boolean, common.width) if compares else common

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        common = _common_type(*signature.args)
        left, right = (
            _broadcast(context, builder, value, given, common)
            for value, given in zip(values, signature.args, strict=True)
        )
        if common.element != types.float64:
            if compares:
                return builder.icmp_signed(on_integers, left, right)
            return getattr(builder, on_integers)(left, right)
        if compares:
            compare = builder.fcmp_unordered if on_floats == "!=" else builder.fcmp_ordered
            return compare(on_floats, left, right)
        return getattr(builder, on_floats)(left, right, flags=["contract"])

    type_callable(function)(lambda _: infer)
    for single in (types.Number, types.Boolean):
        lower_builtin(function, LanesType, single)(emit)
        lower_builtin(function, single, LanesType)(emit)
    lower_builtin(function, LanesType, LanesType)(emit)


for _definition in [
    (operator.add, "fadd", "add"),
    (operator.iadd, "fadd", "add"),
    (operator.sub, "fsub", "sub"),
    (operator.mul, "fmul", "mul"),
    (operator.truediv, "fdiv", "sdiv"),
    (operator.and_, "", "and_"),
    (operator.or_, "", "or_"),
    (operator.lshift, "", "shl"),
    (operator.rshift, "", "ashr"),
    (operator.lt, "<", "<"),
    (operator.le, "<=", "<="),
    (operator.gt, ">", ">"),
    (operator.eq, "==", "=="),
    (operator.ne, "!=", "!="),
]:
    _define_operator(*_definition)


@primitive
def choose(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """`where`, for numbers that are tuples of lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(*(cgutils.unpack_tuple(builder, number) for number in values[1:]), strict=True)
        parts = [builder.select(values[0], *pair) for pair in pairs]
        return context.make_tuple(builder, if_true, parts)

    return if_true(condition, if_true, if_false), emit


def _elementwise(result: Any, operands: Any, combine: Callable[..., Any]) -> Any:
    """A primitive's signature and code: `combine(builder, *operands)`, at the result's width."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        broadcast = (
            _broadcast(context, builder, value, given, lanes_type(element_of(given), width))
            for value, given in zip(values, signature.args, strict=True)
        )
        return combine(builder, *broadcast)

    width = width_of(result)
    return result(*map(types.unliteral, operands)), emit


def _is_less(builder: Any, left: Any, right: Any) -> Any:
    is_float = getattr(left.type, "element", left.type) == ir.DoubleType()
    return (builder.fcmp_ordered if is_float else builder.icmp_signed)("<", left, right)


@primitive
def where(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    operands = (condition, if_true, if_false)
    result = lanes_type(element_of(if_true), max(map(width_of, operands)))
    return _elementwise(result, operands, ir.IRBuilder.select)


@primitive
def minimum(_: Any, left: Any, right: Any) -> Any:
    """The smaller, or `right` where either is NaN."""
    return _elementwise(
        _common_type(left, right), (left, right), lambda b, x, y: b.select(_is_less(b, x, y), x, y)
    )


@primitive
def maximum(_: Any, left: Any, right: Any) -> Any:
    """The larger, or `right` where either is NaN."""
    return _elementwise(
        _common_type(left, right), (left, right), lambda b, x, y: b.select(_is_less(b, y, x), x, y)
    )


def _conversion(name: str, element: Any, instruction: str) -> Callable[..., Any]:
    def convert(_: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return getattr(builder, instruction)(*values, context.get_value_type(result))

        result = lanes_type(element, width_of(value))
        return result(value), emit

    convert.__name__ = name
    return primitive(convert)


to_bits = _conversion("to_bits", types.int64, "bitcast")
from_bits = _conversion("from_bits", types.float64, "bitcast")
to_integer = _conversion("to_integer", types.int64, "fptosi")


@primitive
def full_like(_: Any, like: Any, value: Any) -> Any:
    """`value` in as many lanes as `like` has."""
    result = lanes_type(element_of(value), width_of(like))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _broadcast(context, builder, values[1], signature.args[1], result)

    return result(like, element_of(value)), emit


@primitive
def count_lanes(_: Any, like: Any) -> Any:
    return types.int64(like), lambda *_: ir.IntType(64)(width_of(like))


@primitive
def lane_numbers(_: Any, like: Any) -> Any:
    """0, 1, 2… in as many lanes as `like` has."""
    width = width_of(like)
    numbers = [ir.IntType(64)(lane) for lane in range(width)]
    return lanes_type(types.int64, width)(like), lambda _, builder, *__: join(builder, numbers)


@primitive
def first_lane(_: Any, value: Any) -> Any:
    return element_of(value)(value), lambda _, builder, __, values: split(builder, *values)[0]


@primitive
def any_lane(_: Any, condition: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = ir.IntType(width_of(condition))
        return builder.icmp_unsigned("!=", builder.bitcast(*values, bits), bits(0))

    return types.boolean(condition), emit


@primitive
def sum_lanes(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        total, width = values[0], width_of(value)
        while width := width // 2:
            halves = (list(range(start, start + width)) for start in (0, width))
            total = builder.fadd(*(shuffle(builder, total, total, half) for half in halves))
        return split(builder, total)[0]

    return types.float64(value), emit


@primitive
def side_by_side(_: Any, parts: Any) -> Any:
    """The lanes of all the parts in a tuple, whose length is a power of two."""
    result = LanesType(types.float64, len(parts) * width_of(parts[0]))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return concatenate(builder, cgutils.unpack_tuple(builder, *values))

    return result(parts), emit
