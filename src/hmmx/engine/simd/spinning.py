"""Waiting for another thread without going to sleep. Waking takes as long as a small job does."""

from typing import Any

from hmmx.arrays import Integers
from hmmx.engine.simd.compiler import kernel
from hmmx.engine.simd.lanes import primitive

# In reads of memory, of which there are about a thousand in a microsecond.
_PATIENCE = 250_000
_HEAD_START = 12_000


@primitive
def _read_afresh(_: Any, counter: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(counter)(context, builder, values[0]).data
        return builder.load_atomic(data, "acquire", align=8)

    return counter.dtype(counter), emit


@kernel
def signal_and_wait(signal: Integers, counter: Integers, count: int, gives_way: bool) -> None:
    """Sets `signal`, now that the GIL is free. Then waits briefly for `counter` to pass `count`.

    If it `gives_way`, it waits a little longer: the thread that raised the counter still has the
    GIL, and to ask for that is to sleep.
    """
    signal[0], n_left = 1, _PATIENCE
    while n_left > 0:
        n_left -= 1
        if _read_afresh(counter) > count:
            n_left = min(n_left, _HEAD_START * gives_way)
