"""Sharing work among Python threads, for kernels that release the GIL.

Numba's own `prange` is unsafe under either users' threads or `fork`, depending on its threading
layer, and cannot be interrupted. Short kernel calls on ordinary threads have neither fault.
"""

import contextvars
import itertools
import numbers
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from hmmx.engine.pool import Pool
from hmmx.engine.quota import cpu_quota
from hmmx.errors import HMMError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_chosen: int | None = None
_cpu_quota = cache(cpu_quota)
_is_alone = contextvars.ContextVar("is_alone", default=False)


def set_threads(n: int | None) -> None:
    """Use at most `n` threads. `None` restores the default: see `get_threads`."""
    global _chosen
    if n is not None and (not isinstance(n, numbers.Integral) or n < 1):
        raise HMMError(f"The thread count is {n!r}. Give a whole number, 1 or more.")
    _chosen = None if n is None else int(n)


def get_threads() -> int:
    """The count given to `set_threads`, else HMMX_NUM_THREADS, else the CPUs open to us."""
    if _is_alone.get():
        return 1
    if _chosen is not None:
        return _chosen
    if setting := os.environ.get("HMMX_NUM_THREADS", "").strip():
        if not setting.isdecimal() or int(setting) < 1:
            raise HMMError(f"HMMX_NUM_THREADS is {setting!r}. Give a whole number, 1 or more.")
        return int(setting)
    has_affinity = hasattr(os, "sched_getaffinity")
    n_open = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    return min(n_open, _cpu_quota() or n_open)


@contextmanager
def single_threaded() -> Iterator[None]:
    """Keep this thread's calls to itself: for work that already has a thread on every core."""
    token = _is_alone.set(True)
    try:
        yield
    finally:
        _is_alone.reset(token)


_pool = cache(Pool)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # A child inherits no threads.


def parallel_map(function: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """`[function(item) for item in items]`, shared between this thread and the pool.

    After an error or Ctrl-C no further item is begun. Nested calls run on their own thread.
    """
    if len(items) < 2 or (n_threads := get_threads()) == 1:
        return [function(item) for item in items]

    results: dict[int, _Result] = {}
    errors: list[BaseException] = []
    tickets = itertools.count()

    def work() -> None:
        _is_alone.set(True)
        try:
            while not errors and (index := next(tickets)) < len(items):
                results[index] = function(items[index])
        except BaseException as error:
            errors.append(error)

    assignments = [_pool(n_threads - 1).post(work) for _ in range(min(n_threads, len(items)) - 1)]
    contextvars.copy_context().run(work)
    for assignment in assignments:
        assignment.withdraw_or_await()
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(items))]
