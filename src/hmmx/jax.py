"""`hmmx.functional` for JAX: the log-likelihood as a loss, and decoding on the same arrays.

The arguments are those of `hmmx.functional`. The work is done in float64 on the CPU, and results
come back in the arguments' dtype and on their device. A sequence that holds NaN or +inf has the
value NaN, and an impossible one has -inf. Neither has a gradient.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, NoReturn, TypeAlias, cast

try:
    import jax
except ModuleNotFoundError:
    _HINT = "hmmx.jax needs JAX. Install it with: pip install 'hmmx[jax]'"
    raise ModuleNotFoundError(_HINT, name="jax") from None

import numpy as np
from jax import Array
from jax import numpy as jnp
from jax.experimental.buffer_callback import buffer_callback
from numpy.typing import ArrayLike, NDArray

from hmmx import functional
from hmmx.engine.threads import parallel_map
from hmmx.errors import HMMError
from hmmx.inference.padded import WEIGHTS, full_shapes, read_lengths

__all__ = ["BestPath", "log_likelihood", "posteriors", "viterbi"]

# By the names that `functional` uses, each with all its axes: the first is N, or 1 if shared.
_Arguments: TypeAlias = dict[str, Array]
_OnHost: TypeAlias = dict[str, NDArray[Any]]

_WORTH_A_CALL = 50_000  # Moves × steps that take about as long as a call's preparations.


class BestPath(NamedTuple):
    path: Array  # T or N×T states. It is -1 in padding, and if no path is possible.
    log_joint: Array


def log_likelihood(
    log_start: ArrayLike,
    log_transitions: ArrayLike,
    log_scores: ArrayLike,
    *,
    log_end: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
) -> Array:
    """The log of the total weight of all paths: one number, or N for a batch.

    It works under `jit` and `vmap`, and can be differentiated once, in reverse mode.
    """
    return _apply(_log_likelihood, log_start, log_transitions, log_scores, log_end, lengths)[0]


def posteriors(
    log_start: ArrayLike,
    log_transitions: ArrayLike,
    log_scores: ArrayLike,
    *,
    log_end: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
) -> Array:
    """P(state at t | the whole sequence), shaped as `log_scores`. It cannot be differentiated."""
    return _apply(_posteriors, log_start, log_transitions, log_scores, log_end, lengths)[0]


def viterbi(
    log_start: ArrayLike,
    log_transitions: ArrayLike,
    log_scores: ArrayLike,
    *,
    log_end: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
) -> BestPath:
    """The path of greatest weight, and the log of that weight, which cannot be differentiated."""
    return BestPath(*_apply(_viterbi, log_start, log_transitions, log_scores, log_end, lengths))


def _apply(function: Callable[[_Arguments], Sequence[Array]], *given: Any) -> list[Array]:
    """Checks all that is known before the run, since an error from inside XLA is hard to read."""
    *weights, lengths = given
    arrays = {n: jnp.asarray(a) for n, a in zip(WEIGHTS, weights, strict=True) if a is not None}
    n_sequences, n_steps, _ = full_shapes(*(array.shape for array in arrays.values()))[2]
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(lengths)):
        arrays["lengths"] = jnp.asarray(lengths)
        read_lengths(np.zeros(arrays["lengths"].shape), n_sequences, n_steps)
    elif lengths is not None:
        arrays["lengths"] = jnp.asarray(read_lengths(lengths, n_sequences, n_steps))

    # XLA flushes the tiniest floats to zero, and a thread that began inside it would do so forever.
    parallel_map(abs, (0, 0))
    results: list[Array] = _as_batch(function, arrays)
    return results


@partial(jax.jit, static_argnums=0)
def _as_batch(function: Callable[[_Arguments], Sequence[Array]], arrays: _Arguments) -> list[Array]:
    weights = {name: arrays[name] for name in WEIGHTS if name in arrays}
    dtype = jnp.result_type(float, *weights.values())
    working = jnp.promote_types(dtype, jnp.float32)
    shapes = full_shapes(*(array.shape for array in weights.values()))
    arguments = {
        name: array.astype(working).reshape(shape)
        for (name, array), shape in zip(weights.items(), shapes, strict=True)
    }
    if "lengths" in arrays:
        arguments["lengths"] = arrays["lengths"].reshape(-1)
    results = [a.astype(dtype) if a.dtype == working else a for a in function(arguments)]
    return results if arrays["log_scores"].ndim == 3 else [result[0] for result in results]


@jax.custom_vjp
def _log_likelihood(arguments: _Arguments) -> list[Array]:
    return _on_host(functional.log_likelihood, [_one_each(arguments)], arguments)


def _value_and_gradient(arguments: _Arguments) -> tuple[Array, _Arguments]:
    weights = {name: arguments[name] for name in WEIGHTS if name in arguments}
    shapes = [_one_each(arguments), *map(_shaped_as, weights.values())]
    run = jax.custom_jvp(partial(_on_host, functional.value_and_gradient, shapes))
    run.defjvp(partial(_refuse, "hmmx.jax.log_likelihood has no second derivative."))
    values, *gradients = run(arguments)
    return values, dict(zip(weights, gradients, strict=True))


def _forward(arguments: _Arguments) -> tuple[list[Array], tuple[_Arguments, Array, _Arguments]]:
    """The values, and the gradient of their sum: the same two sweeps give both."""
    values, gradients = _value_and_gradient(arguments)
    return [values], (arguments, values, gradients)


def _backward(
    kept: tuple[_Arguments, Array, _Arguments], cotangents: list[Array]
) -> tuple[dict[str, Array | None]]:
    """A sum or a mean only scales the kept gradient. Any other loss needs the sweeps again."""
    (arguments, values, gradients), (cotangent,) = kept, cotangents
    weights = jnp.where(jnp.isfinite(values), cotangent, 0)

    def scaled(factor: Array) -> _Arguments:
        return {name: factor * gradient for name, gradient in gradients.items()}

    if len(values) <= 1:
        found = scaled(weights.sum())
    else:
        found = jax.lax.cond(
            (cotangent - cotangent[0] == 0).all(),  # This is false for infinities too.
            lambda: scaled(cotangent[0]),
            lambda: _value_and_gradient(arguments | {"cotangent": weights})[1],
        )
    return ({name: found.get(name) for name in arguments},)


_log_likelihood.defvjp(_forward, _backward)


def _refuse(message: str, *_: object) -> NoReturn:
    raise HMMError(message)


def _only_for_decoding(
    function: Callable[[_Arguments], list[Array]],
) -> Callable[[_Arguments], list[Array]]:
    """Its results may be taken beside a loss, but a loss that depends on them is an error."""
    message = (
        f"hmmx.jax.{function.__name__.lstrip('_')} cannot be differentiated. "
        "Pass its result through jax.lax.stop_gradient."
    )
    guarded = jax.custom_vjp(function)
    guarded.defvjp(lambda arguments: (function(arguments), None), partial(_refuse, message))
    return cast(Callable[[_Arguments], list[Array]], guarded)


@_only_for_decoding
def _posteriors(arguments: _Arguments) -> list[Array]:
    return _on_host(functional.posteriors, [_shaped_as(arguments["log_scores"])], arguments)


@_only_for_decoding
def _viterbi(arguments: _Arguments) -> list[Array]:
    paths = jax.ShapeDtypeStruct(arguments["log_scores"].shape[:2], jnp.result_type(int))
    return _on_host(functional.viterbi, [paths, _one_each(arguments)], arguments)


def _shaped_as(array: Array) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(array.shape, array.dtype)


def _one_each(arguments: _Arguments) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(arguments["log_scores"].shape[:1], arguments["log_scores"].dtype)


def _on_host(
    function: Callable[..., Any], shapes: list[jax.ShapeDtypeStruct], arguments: _Arguments
) -> list[Array]:
    """Calls a function of `hmmx.functional`. XLA's own buffers serve if they are on the CPU."""

    def in_place(_: object, outputs: Sequence[Any], buffers: dict[str, Any]) -> None:
        arrays = {name: np.asarray(buffer) for name, buffer in buffers.items()}
        _fill(function, [np.asarray(output) for output in outputs], arrays)

    def by_copying(copies: _Arguments) -> list[NDArray[Any]]:
        arrays = {name: np.asarray(copy) for name, copy in copies.items()}
        mapped = _mapped_axes(arrays)
        outputs = [np.empty(mapped + shape.shape, shape.dtype) for shape in shapes]
        _fill(function, outputs, arrays)
        return outputs

    results: list[Array] = jax.lax.platform_dependent(
        arguments,
        cpu=buffer_callback(in_place, shapes, vmap_method="expand_dims"),
        default=partial(jax.pure_callback, by_copying, shapes, vmap_method="expand_dims"),
    )
    return results


def _mapped_axes(arrays: _OnHost) -> tuple[int, ...]:
    """The axes that `vmap` has put first. An argument that it does not map has 1s there."""
    n_mapped = arrays["log_scores"].ndim - 3
    return np.broadcast_shapes(*(a.shape[:n_mapped] for a in arrays.values())) if n_mapped else ()


def _fill(function: Callable[..., Any], outputs: list[NDArray[Any]], arrays: _OnHost) -> None:
    """Under `vmap`, makes one call on one large batch, unless a call for each is quicker."""
    mapped = _mapped_axes(arrays)
    if not mapped:
        return _write(function, outputs, arrays)
    n_sequences, n_steps, n_states = arrays["log_scores"].shape[-3:]
    *n_owners, n_moves = arrays["log_transitions"].shape[:-2]
    has_own_matrix = math.prod(n_owners) > 1 and n_moves == 1  # Alone, it has the fastest kernels.
    if (has_own_matrix or n_sequences > 1) and n_sequences * n_steps * n_states**2 > _WORTH_A_CALL:
        each = {n: np.broadcast_to(a, mapped + a.shape[len(mapped) :]) for n, a in arrays.items()}
        for index in np.ndindex(mapped):
            own = {name: array[index] for name, array in each.items()}
            _write(function, [output[index] for output in outputs], own)
        return None

    leading = (*mapped, n_sequences)

    def flattened(name: str, array: NDArray[Any]) -> NDArray[Any]:
        own = array.shape[len(leading) :]
        if name in WEIGHTS and name != "log_scores" and math.prod(array.shape[: len(leading)]) == 1:
            return array.reshape(1, *own)
        return np.broadcast_to(array, leading + own).reshape(math.prod(leading), *own)

    return _write(function, outputs, {n: flattened(n, a) for n, a in arrays.items()}, leading)


def _write(
    function: Callable[..., Any],
    outputs: list[NDArray[Any]],
    arrays: _OnHost,
    leading: tuple[int, ...] = (),
) -> None:
    """Makes one call. If its batch is several put together, `leading` gives their axes."""
    options: dict[str, Any] = {}
    if function is functional.value_and_gradient:
        out = outputs[3].reshape(arrays["log_scores"].shape)
        options = {"by_sequence": bool(leading), "out": out}
    results = function(**arrays, **options, invalid="nan")
    if not isinstance(results, tuple):
        results = (results,)
    with np.errstate(over="ignore"):  # A value below the range of float32 is -inf.
        for output, result in zip(outputs, results, strict=False):
            if result is options.get("out"):
                continue
            if leading:
                result = result.reshape(leading + result.shape[1:])
                if result.shape != output.shape:
                    result = result.sum(axis=len(leading) - 1, keepdims=True)
            output[...] = result
