"""Compiling, for lanes, functions that were written for NumPy.

Such a function calls NumPy as `np`. Its twin is the same code with `lanewise` under that name.
"""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

from hmmx.emissions.kernels import lanewise
from hmmx.engine.simd.compiler import inlined, kernel

_Function = TypeVar("_Function", bound=Callable[..., Any])


@cache
def on_lanes(function: Any) -> Callable[..., Any]:
    """The twin of a function, which calls the twins of the functions that it calls."""
    if function.__name__ in lanewise.__all__:  # It only hands on to SciPy.
        return cast(Callable[..., Any], getattr(lanewise, function.__name__))
    twins = {name: on_lanes(each) for name, each in _callees(function).items()}
    twin = FunctionType(function.__code__, function.__globals__ | twins | {"np": lanewise})
    return inlined(twin)


def kernel_for(*functions: Callable[..., Any]) -> Callable[[_Function], _Function]:
    """As `kernel`, for one that calls `lanewise` or the twins of these functions.

    The disk cache goes by a kernel's name, so the name takes a digest of all that it is made from.
    """
    digest = hashlib.sha256(_source_of(lanewise.__name__))
    waiting = list(functions)
    while waiting:
        function = waiting.pop()
        digest.update(function.__qualname__.encode() + _source_of(function.__module__))
        waiting += _callees(function).values()

    def compile_under_its_name(function: _Function) -> _Function:
        function.__qualname__ = f"{function.__name__}_{digest.hexdigest()[:16]}"
        return kernel(function)

    return compile_under_its_name


def _callees(function: Any) -> dict[str, FunctionType]:
    if function.__name__ in lanewise.__all__:
        return {}
    named = {name: function.__globals__.get(name) for name in function.__code__.co_names}
    return {name: each for name, each in named.items() if isinstance(each, FunctionType)}


@cache
def _source_of(module: str) -> bytes:
    return Path(str(sys.modules[module].__file__)).read_bytes()
