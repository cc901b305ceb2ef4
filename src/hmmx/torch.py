"""`hmmx.functional` for PyTorch: the log-likelihood as a loss, and decoding on the same tensors.

The arguments are those of `hmmx.functional`. The work is done in float64 on the CPU, and results
come back in the arguments' dtype, on the device of `log_scores`. A sequence that holds NaN or +inf
has the value NaN, and an impossible one has -inf. Neither has a gradient.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn, TypeAlias

try:
    import torch
except ModuleNotFoundError:
    _HINT = "hmmx.torch needs PyTorch. Install it with: pip install 'hmmx[torch]'"
    raise ModuleNotFoundError(_HINT, name="torch") from None

import numpy as np
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from hmmx import functional
from hmmx.errors import HMMError

__all__ = ["BestPath", "log_likelihood", "posteriors", "viterbi"]

TensorLike: TypeAlias = Tensor | ArrayLike
_Arguments: TypeAlias = tuple[Tensor, Tensor, Tensor, Tensor | None, Tensor | None]
_Gradients: TypeAlias = list[NDArray[np.floating]]  # By each weight; empty for an absent log_end.


class BestPath(NamedTuple):
    path: Tensor  # T or N×T states. It is -1 in padding, and if no path is possible.
    log_joint: Tensor


def log_likelihood(
    log_start: TensorLike,
    log_transitions: TensorLike,
    log_scores: TensorLike,
    *,
    log_end: TensorLike | None = None,
    lengths: TensorLike | None = None,
) -> Tensor:
    """The log of the total weight of all paths: one number, or N for a batch.

    It can be differentiated once, by `backward` or `torch.autograd.grad`.
    """
    arguments, dtype = _read(log_start, log_transitions, log_scores, log_end, lengths)
    tensors = [tensor for tensor in arguments if tensor is not None]
    keeps_gradient = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)
    values: Tensor
    if keeps_gradient and _is_eager(tensors):
        values = _EagerLogLikelihood.apply(*arguments)
    else:
        values = torch.ops.hmmx.log_likelihood.default(*arguments, keeps_gradient)[0]
    return values if values.dtype == dtype else values.to(dtype)


def posteriors(
    log_start: TensorLike,
    log_transitions: TensorLike,
    log_scores: TensorLike,
    *,
    log_end: TensorLike | None = None,
    lengths: TensorLike | None = None,
) -> Tensor:
    """P(state at t | the whole sequence), shaped as `log_scores`. It cannot be differentiated."""
    arguments, dtype = _read(log_start, log_transitions, log_scores, log_end, lengths)
    found: Tensor = torch.ops.hmmx.posteriors.default(*arguments)
    return found.to(dtype)


def viterbi(
    log_start: TensorLike,
    log_transitions: TensorLike,
    log_scores: TensorLike,
    *,
    log_end: TensorLike | None = None,
    lengths: TensorLike | None = None,
) -> BestPath:
    """The path of greatest weight, and the log of that weight, which cannot be differentiated."""
    arguments, dtype = _read(log_start, log_transitions, log_scores, log_end, lengths)
    path, log_joint = torch.ops.hmmx.viterbi.default(*arguments)
    return BestPath(path, log_joint.to(dtype))


def _read(
    log_start: TensorLike,
    log_transitions: TensorLike,
    log_scores: TensorLike,
    log_end: TensorLike | None,
    lengths: TensorLike | None,
) -> tuple[_Arguments, torch.dtype]:
    """The operators' arguments, in one dtype that NumPy has, and the dtype of the results."""
    scores = torch.as_tensor(log_scores)
    dtype = scores.dtype if scores.is_floating_point() else torch.get_default_dtype()
    for given in (log_start, log_transitions, scores, log_end):
        if isinstance(given, Tensor):
            if given.dtype != dtype:
                dtype = torch.promote_types(dtype, given.dtype)
            if unpack_dual(given).tangent is not None:  # An operator would drop it in silence.
                raise HMMError("hmmx.torch has no forward-mode derivative. Use backward().")
    working = dtype if dtype.itemsize >= 4 else torch.float32

    def convert(given: TensorLike) -> Tensor:
        return torch.as_tensor(given, dtype=working)

    end = None if log_end is None else convert(log_end)
    lengths = None if lengths is None else torch.as_tensor(lengths)
    return (convert(log_start), convert(log_transitions), convert(log_scores), end, lengths), dtype


def _is_eager(tensors: list[Tensor]) -> bool:
    """Whether these tensors hold numbers, and nothing is recording what is done with them."""
    return not (
        torch.compiler.is_compiling()
        or torch.overrides.has_torch_function(tensors)
        or any(type(t) not in (Tensor, torch.nn.Parameter) or t.is_meta for t in tensors)
    )


def _call(function: Callable[..., Any], arguments: Sequence[Tensor | None], **options: Any) -> Any:
    *required, log_end, lengths = [a if a is None else a.numpy(force=True) for a in arguments]
    return function(*required, log_end=log_end, lengths=lengths, invalid="nan", **options)


def _like(array: ArrayLike, tensor: Tensor) -> Tensor:
    return torch.from_numpy(np.asarray(array)).to(tensor.device, tensor.dtype)


def _value_and_gradient(
    arguments: Sequence[Any], cotangent: ArrayLike | None = None
) -> tuple[Tensor, _Gradients]:
    """The same two sweeps give both, so the gradient of the values' sum is found in advance."""
    log_scores = arguments[2]
    out = np.empty(log_scores.shape, f"f{log_scores.itemsize}")
    values, *found = _call(functional.value_and_gradient, arguments, cotangent=cotangent, out=out)
    return _like(values, log_scores), [np.empty(0) if each is None else each for each in found]


def _as_tensors(gradients: _Gradients, arguments: Sequence[Any]) -> tuple[Tensor, ...]:
    owners = [arguments[2] if tensor is None else tensor for tensor in arguments[:4]]
    return tuple(map(_like, gradients, owners))


def _gradient_of_loss(
    arguments: Sequence[Tensor | None], values: Tensor, cotangent: Tensor, of_sum: _Gradients
) -> tuple[Tensor, ...]:
    """A sum or a mean only scales `of_sum`, in place. Any other loss needs the sweeps again."""
    weights, has_gradient = cotangent.numpy(force=True), np.isfinite(values.numpy(force=True))
    scale, *others = set(weights[has_gradient].tolist()) or {0.0}
    if others or not math.isfinite(scale):
        gradients = _value_and_gradient(arguments, np.where(has_gradient, weights, 0.0))[1]
    else:
        gradients = of_sum or _value_and_gradient(arguments)[1]
        for gradient in gradients if scale != 1 else ():
            gradient *= scale
    return _as_tensors(gradients, arguments)


class _EagerLogLikelihood(torch.autograd.Function):  # type: ignore[misc]
    """The operator's work without its costs: two dispatches, and a copy of the gradient."""

    @staticmethod
    def forward(ctx: Any, *arguments: Tensor | None) -> Tensor:
        values, ctx.of_sum = _value_and_gradient(arguments)
        ctx.save_for_backward(*arguments, values.clone())  # The caller may change it in place.
        return values

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor) -> tuple[Tensor | None, ...]:
        *arguments, values = ctx.saved_tensors
        of_sum, ctx.of_sum = ctx.of_sum, []  # It is given away, so a second call works it out anew.
        if torch.is_grad_enabled():  # Only the operator can refuse a second derivative.
            gradients = torch.ops.hmmx.gradient.default(*arguments, values, cotangent)
        else:
            gradients = _gradient_of_loss(arguments, values, cotangent, of_sum)
        return *gradients[:3], None if arguments[3] is None else gradients[3], None


# Each operator has its work, the shapes of its results for torch.compile, and its derivative.


def _forward(*given: Any) -> tuple[Tensor, ...]:
    *arguments, keeps_gradient = given
    if keeps_gradient:
        values, gradients = _value_and_gradient(arguments)
    else:
        values = _like(_call(functional.log_likelihood, arguments), arguments[2])
        gradients = [np.empty(0) for _ in range(4)]
    return values, *_as_tensors(gradients, arguments)


def _backward(*given: Any) -> tuple[Tensor, ...]:
    of_sum = [gradient.numpy(force=True).copy() for gradient in given[7:] if gradient is not None]
    return _gradient_of_loss(given[:5], given[5], given[6], of_sum)


def _posteriors(*arguments: Any) -> Tensor:
    return _like(_call(functional.posteriors, arguments), arguments[2])


def _viterbi(*arguments: Any) -> tuple[Tensor, Tensor]:
    path, log_joint = _call(functional.viterbi, arguments)
    return torch.as_tensor(path, device=arguments[2].device), _like(log_joint, arguments[2])


def _empty_values(log_scores: Tensor) -> Tensor:
    return log_scores.new_empty(log_scores.shape[:-2])


def _empty_gradients(*given: Any, are_kept: bool = True) -> tuple[Tensor, ...]:
    return tuple(
        given[2].new_empty(0)
        if tensor is None
        else tensor.new_empty(tensor.shape if are_kept else 0)
        for tensor in given[:4]
    )


def _empty_forward(*given: Any) -> tuple[Tensor, ...]:
    return _empty_values(given[2]), *_empty_gradients(*given, are_kept=given[5])


def _empty_posteriors(*arguments: Any) -> Tensor:
    return torch.empty_like(arguments[2], memory_format=torch.contiguous_format)


def _empty_best_path(*arguments: Any) -> tuple[Tensor, Tensor]:
    log_scores = arguments[2]
    return log_scores.new_empty(log_scores.shape[:-1], dtype=torch.int64), _empty_values(log_scores)


def _keep_for_backward(ctx: Any, inputs: Sequence[Any], output: Sequence[Tensor]) -> None:
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(
        *inputs[:5], output[0].detach().clone(), *(output[1:] if inputs[5] else ())
    )


def _differentiate(ctx: Any, cotangent: Tensor | None, *_: None) -> tuple[Tensor | None, ...]:
    if cotangent is None:
        return (None,) * 6
    saved = ctx.saved_tensors
    gradients = torch.ops.hmmx.gradient.default(*saved[:6], cotangent, *saved[6:])
    return *gradients[:3], None if saved[3] is None else gradients[3], None, None


def _refusal(message: str) -> Callable[..., NoReturn]:
    def refuse(*_: object) -> NoReturn:
        raise HMMError(message)

    return refuse


def _register(
    name: str,
    rest_of_schema: str,
    run: Callable[..., object],
    shapes: Callable[..., object],
    derivative: Callable[..., object],
    keep: Callable[..., None] | None = None,
) -> None:
    """`torch.library.custom_op` would do, but its first call takes seconds to import Dynamo."""
    schema = (
        "(Tensor log_start, Tensor log_transitions, Tensor log_scores, Tensor? log_end, "
        f"Tensor? lengths{rest_of_schema}"
    )
    tags = torch.Tag.pt2_compliant_tag, torch.Tag.cudagraph_unsafe
    torch.library.define(name, schema, tags=tags)
    torch.library.impl(name, "default", run)
    torch.library.register_fake(name, shapes)
    torch.library.register_autograd(name, derivative, setup_context=keep)


_ONLY_FOR_DECODING = "hmmx.torch.{} cannot be differentiated. Detach its result, or use no_grad()."

_register(
    "hmmx::log_likelihood",
    ", bool keeps_gradient) -> (Tensor, Tensor, Tensor, Tensor, Tensor)",
    _forward,
    _empty_forward,
    _differentiate,
    _keep_for_backward,
)
_register(
    "hmmx::gradient",
    ", Tensor values, Tensor cotangent, Tensor? by_start=None, Tensor? by_transitions=None, "
    "Tensor? by_scores=None, Tensor? by_end=None) -> (Tensor, Tensor, Tensor, Tensor)",
    _backward,
    _empty_gradients,
    _refusal("hmmx.torch.log_likelihood has no second derivative."),
)
_register(
    "hmmx::posteriors",
    ") -> Tensor",
    _posteriors,
    _empty_posteriors,
    _refusal(_ONLY_FOR_DECODING.format("posteriors")),
)
_register(
    "hmmx::viterbi",
    ") -> (Tensor, Tensor)",
    _viterbi,
    _empty_best_path,
    _refusal(_ONLY_FOR_DECODING.format("viterbi")),
)
