"""Hints to LLVM. They emit no instruction, and change nothing but speed."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from hmmx.engine.simd.lanes import VECTOR_WIDTH, primitive


def opaque_use(builder: Any, *values: Any) -> None:
    """Empty assembly. LLVM must keep the values, and does not unroll a loop that holds it."""
    kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
    builder.asm(kind, "", ",".join("r" * len(values)), values, side_effect=True)


@primitive
def keep_rolled(_: Any) -> Any:
    """For a loop over states, which is short, or busy enough as it is."""
    return types.none(), lambda _, builder, *__: opaque_use(builder)


@primitive
def align_stack(_: Any) -> Any:
    """For kernels that run out of registers: a vector spilt across two pages costs a tenth more."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        slot = cgutils.alloca_once(builder, ir.IntType(8))
        slot.align = 8 * VECTOR_WIDTH
        opaque_use(builder, slot)

    return types.none(), emit
