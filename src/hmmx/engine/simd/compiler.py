"""How kernels are compiled and kept on disk."""

import contextlib
import functools
import hashlib
import inspect
import logging
import os
import pickle
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite.binding import ffi
from numba.core import caching, codegen, compiler, registry, serialize, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing import templates
from numba.extending import overload, register_jitable

from hmmx.engine.simd.allowance import can_afford

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Class = TypeVar("_Class", bound=type)

_OPTIONS = {
    "error_model": "numpy",
    # Fused multiply-adds only. Full fastmath assumes no infinities, and -inf is a value here.
    "fastmath": {"contract"},
    # Kernels allocate nothing, so they can do without atomic reference counts in their loops.
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
_SECONDS_BEFORE_NOTICE = 2.0

_methods: dict[str, dict[type, Callable[..., Any]]] = {}


class _Unbuilt(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever inlined. To optimise and assemble it too would double the wait."""

    def _optimize_functions(self, module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # Keeps a copy, for the callers.
        for function in self.get_defined_functions():
            function.linkage = "available_externally"  # For which LLVM emits nothing.


class _Inliner(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _Unbuilt(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


_INLINED = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True, "pipeline_class": _Inliner}


class _Kernel(registry.CPUDispatcher):  # type: ignore[misc]
    effort: Callable[..., float] | None = None

    def _compile_for_args(self, *arguments: Any) -> Any:
        """Numba calls this when it has no code for these arguments, and then calls the result."""
        if self.effort and not self._is_stored(arguments) and can_afford(self.effort(*arguments)):
            return np.errstate(all="ignore")(self.py_func)
        return super()._compile_for_args(*arguments)

    def _is_stored(self, arguments: tuple[Any, ...]) -> bool:
        signature, target = tuple(map(numba.typeof, arguments)), self.targetctx.codegen()
        is_kept = isinstance(self._cache, _KernelCache)
        return is_kept and os.path.exists(self._cache.path_of(signature, target))  # noqa: PTH110


def kernel(function: _Function, effort: Callable[..., float] | None = None) -> _Function:
    """Compile a function that Python calls. It releases the GIL, and may not allocate."""
    options = _OPTIONS | {"nopython": True, "nogil": True}
    dispatcher = _Kernel(function, targetoptions=options)
    dispatcher.effort = effort
    with contextlib.suppress(RuntimeError):  # No folder is writable: compile in each process.
        dispatcher._cache = _KernelCache(function)
    return cast(_Function, dispatcher)


def kernel_unless_tiny(effort: Callable[..., float]) -> Callable[[_Function], _Function]:
    """A kernel that runs as plain Python, until it has been compiled, if that takes little effort.

    `effort` is given the kernel's arguments, and answers in the units of `allowance`.
    """
    return functools.partial(kernel, effort=effort)


def inlined(function: _Function) -> _Function:
    """Let kernels call a function, at no cost."""
    return cast(_Function, register_jitable(**_INLINED)(function))


def with_inlined_methods(cls: _Class) -> _Class:
    """Let kernels call the methods of a NamedTuple, at no cost.

    The method is chosen by the tuple's class when the kernel is compiled, so one kernel serves
    every class that has the methods it calls. Methods of one name must have the same parameters.
    """
    for name, method in vars(cls).items():
        if inspect.isfunction(method) and not name.startswith("_"):
            if name not in _methods:
                _register_method(name, method)
            _methods[name][cls] = method
    return cls


def _register_method(name: str, example: Callable[..., Any]) -> None:
    """As Numba's `overload_method`, which would hide this field of other people's tuples."""
    by_class = _methods[name] = {}

    @functools.wraps(example)
    def choose(self: Any, *_: Any) -> Any:
        return by_class[self.instance_class]

    base = templates.make_overload_method_template(types.BaseNamedTuple, name, choose, "never")

    class OwnClassesOnly(base):  # type: ignore[misc, valid-type]
        def _resolve(self, tuple_type: Any, attribute: str) -> Any:
            is_ours = tuple_type.instance_class in by_class
            return super()._resolve(tuple_type, attribute) if is_ours else None

    templates.infer_getattr(OwnClassesOnly)
    overload(choose, jit_options=_INLINED, strict=False)(choose)


class _KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's disk cache, with one file for each signature and version of the source.

    Numba's own index misses a change to a file that a kernel inlines from, and two processes
    that compile different signatures at once can leave it pointing at the wrong code.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Read now, while the files are still those that were imported.
        self._source = _source_digest(function.__code__.co_filename)
        self._notice: threading.Timer | None = None

    def load_overload(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(OSError):
            checksum, _, code = (
                self.path_of(signature, context.codegen()).read_bytes().partition(b" ")
            )
            if checksum == _digest(code).encode():  # Damaged machine code would crash the process.
                return self._impl.rebuild(context, pickle.loads(code))
        self._notice = threading.Timer(_SECONDS_BEFORE_NOTICE, _announce_compilation)
        self._notice.daemon = True
        self._notice.start()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self._notice is not None:
            self._notice.cancel()
        path, code = (
            self.path_of(signature, compiled.codegen),
            serialize.dumps(self._impl.reduce(compiled)),
        )
        with contextlib.suppress(OSError):  # A full disk costs the next process time, no more.
            path.write_bytes(_digest(code).encode() + b" " + code)

    def path_of(self, signature: Any, codegen: Any) -> Path:
        key = repr((signature, codegen.magic_tuple(), numba.__version__, self._source))
        return Path(self.cache_path, f"{self._impl.filename_base}.{_digest(key.encode())[:24]}.nbc")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@functools.cache
def _source_digest(kernel_file: str) -> str:
    engine = Path(__file__).parents[1]
    shared = [
        path for folder in ("simd", "kernels") for path in sorted(engine.glob(f"{folder}/*.py"))
    ]
    others = [engine / "edges.py", engine.parent / "normal.py"]
    sources = (path.read_bytes() for path in [Path(kernel_file), *others, *shared])
    return _digest(b"".join(sources))


@functools.cache
def _announce_compilation() -> None:
    logging.getLogger("hmmx").warning("hmmx: compiling for this processor; later runs skip this.")


def _wait_for_compilers() -> None:
    """A child inherits locks but no threads, so a lock held at a fork would never be released."""
    global_compiler_lock.acquire()
    ffi.lib._lock.__enter__()


def _release_compilers() -> None:
    ffi.lib._lock.__exit__(None, None, None)
    global_compiler_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_wait_for_compilers,
        after_in_parent=_release_compilers,
        after_in_child=_release_compilers,
    )
