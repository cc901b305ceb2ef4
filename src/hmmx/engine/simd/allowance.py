"""How much a process may run uncompiled, before it is better to wait for the compiler.

Compiled code fuses multiplications with additions, so its last digit can differ. The allowance is
therefore small, and spent only once.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_effort_left = 25_000.0  # About a quarter of a second.
_is_allowed = ContextVar("is_allowed", default=True)


def effort_of_sweep(n_steps: int, n_states: int) -> int:
    return n_steps * (16 + n_states**2)


def can_afford(effort: float) -> bool:
    """Whether so much may be run uncompiled. If so, it is taken from the allowance."""
    global _effort_left
    if effort > _effort_left or not _is_allowed.get():
        return False
    _effort_left -= effort
    return True


@contextmanager
def always_compiled() -> Iterator[None]:
    """For work that repeats its calls many times, or must give the same digits in every run."""
    token = _is_allowed.set(False)
    try:
        yield
    finally:
        _is_allowed.reset(token)
