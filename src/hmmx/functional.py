"""The likelihood, its gradient and the best path, on plain arrays of log weights.

A path s₀, s₁… through T steps has the log weight

    log_start[s₀] + Σₜ log_scores[t, sₜ] + Σₜ log_transitions[t − 1, sₜ₋₁, sₜ] + log_end[its last]

The weights need not be probabilities, and -inf is an exact zero. All the functions take:

    log_start        K, or N×K
    log_transitions  K×K, (T−1)×K×K or N×(T−1)×K×K; either leading axis may be 1, to share it
    log_scores       T×K, or N×T×K for a batch
    log_end          None, K or N×K
    lengths          N whole numbers. The steps after them are padding, and may hold anything.
    invalid          "raise" for NaN or +inf outside padding; "nan" gives that sequence the value
                     NaN and a gradient of 0
"""

import functools
import inspect
from collections.abc import Callable
from typing import Literal, NamedTuple, ParamSpec, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmmx import engine
from hmmx.arrays import Floats, Integers
from hmmx.engine.outliers import BlurredError
from hmmx.errors import HMMError
from hmmx.inference.padded import PaddedBatch

__all__ = [
    "BestPath",
    "ValueAndGradient",
    "log_likelihood",
    "posteriors",
    "value_and_gradient",
    "viterbi",
]

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class ValueAndGradient(NamedTuple):
    """The log-likelihood, and its derivative by each argument under that argument's name."""

    log_likelihood: Floats | float
    log_start: Floats
    log_transitions: Floats
    log_scores: Floats
    log_end: Floats | None


class BestPath(NamedTuple):
    path: Integers  # T or N×T states. It is -1 in padding, and if no path is possible.
    log_joint: Floats | float


def _refusing_blurred(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """A sequence whose paths floats cannot tell apart is invalid, as one that holds NaN is."""

    @functools.wraps(function)
    def call(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        try:
            return function(*arguments, **options)
        except BlurredError as error:
            if options.get("invalid") != "nan":
                raise HMMError(
                    f"every path of sequence {error.sequences[0]} takes a log weight below about "
                    "-1e15, so floats cannot tell the paths apart. To forbid a state or a move, "
                    "use -inf."
                ) from None
            given = inspect.signature(function).bind(*arguments, **options).arguments
            scores = given["log_scores"] = np.array(given["log_scores"], np.float64, order="C")
            scores.reshape(-1, *scores.shape[-2:])[error.sequences] = np.nan
            again: Callable[..., _Result] = call
            return again(**given)

    return call


def log_likelihood(
    log_start: ArrayLike,
    log_transitions: ArrayLike,
    log_scores: ArrayLike,
    *,
    log_end: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
    invalid: Literal["raise", "nan"] = "raise",
) -> Floats | float:
    """The log of the total weight of all paths: one number, or N for a batch."""
    batch = PaddedBatch(log_start, log_transitions, log_scores, log_end, lengths, invalid)
    return batch.values(engine.log_likelihoods(batch.chain, batch.scores, batch.offsets))


@_refusing_blurred
def value_and_gradient(
    log_start: ArrayLike,
    log_transitions: ArrayLike,
    log_scores: ArrayLike,
    *,
    log_end: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
    cotangent: ArrayLike | None = None,
    by_sequence: bool = False,
    out: NDArray[np.floating] | None = None,
    invalid: Literal["raise", "nan"] = "raise",
) -> ValueAndGradient:
    """The log-likelihoods, and the gradient of their sum, each times its `cotangent` if given.

    Each gradient has its argument's shape. With `by_sequence`, an argument that a batch shares
    has a gradient for each sequence instead, along a first axis of N. Padding, weights of -inf
    and impossible sequences have a gradient of 0. The gradient by `log_scores` is written to `out`,
    if that is given: a contiguous array of floats of any width.
    """
    batch = PaddedBatch(log_start, log_transitions, log_scores, log_end, lengths, invalid)
    by_sequence = by_sequence and batch.is_many
    weights, scale = batch.read_cotangent(cotangent)
    (n_sequences, n_steps, n_states), shapes = batch.shape, batch.given_shapes
    by_scores = batch.read_out(out)
    by_step = by_scores.reshape(n_sequences * n_steps, n_states)

    def keep_posteriors(start: int, stop: int, rows: Floats) -> None:
        by_step[batch.places(start, stop)] = rows

    # Where each move has a gradient of its own, that is its ξ, and there is nothing to add up.
    n_owners, n_moves = batch.matrix_axes
    keeps_moves = n_moves > 1 and (by_sequence or n_owners == n_sequences)
    if keeps_moves:
        # First steps have no move, and their row of -1 is a spare one at the end.
        by_move, rows = np.zeros((n_sequences * n_moves + 1, n_states, n_states)), batch.move_rows()

    def keep_pairs(start: int, stop: int, pairs: Floats) -> None:
        by_move[rows[start:stop]] = pairs

    found = engine.forward_backward(
        *(batch.chain, batch.scores, batch.offsets, weights),
        statistics=keep_posteriors,
        pair_statistics=keep_pairs if keeps_moves else None,
        by_sequence=by_sequence,
    )

    def shaped(gradient: Floats, name: str, n_own_axes: int) -> Floats:
        shape = shapes[name]
        if by_sequence:
            shape = (n_sequences, *shape[-n_own_axes:])
        if scale != 1:
            gradient *= scale
        return gradient.reshape(shape)

    if scale != 1:
        by_scores *= scale
    return ValueAndGradient(
        batch.values(found.log_likelihoods),
        shaped(found.start, "log_start", 1),
        shaped(
            by_move[:-1] if keeps_moves else np.asarray(found.transitions), "log_transitions", 3
        ),
        by_scores,
        None if log_end is None else shaped(found.end, "log_end", 1),
    )


@_refusing_blurred
def posteriors(
    log_start: ArrayLike,
    log_transitions: ArrayLike,
    log_scores: ArrayLike,
    *,
    log_end: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
    invalid: Literal["raise", "nan"] = "raise",
) -> Floats:
    """P(state at t | the whole sequence), shaped as `log_scores`. 0 in padding or if impossible."""
    batch = PaddedBatch(log_start, log_transitions, log_scores, log_end, lengths, invalid)
    return batch.padded(engine.smooth(batch.chain, batch.scores, batch.offsets)[0], 0.0)


@_refusing_blurred
def viterbi(
    log_start: ArrayLike,
    log_transitions: ArrayLike,
    log_scores: ArrayLike,
    *,
    log_end: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
    invalid: Literal["raise", "nan"] = "raise",
) -> BestPath:
    """The path of greatest weight, and the log of that weight."""
    batch = PaddedBatch(log_start, log_transitions, log_scores, log_end, lengths, invalid)
    states, log_joints = engine.viterbi(batch.chain, batch.scores, batch.offsets)
    states[(log_joints == -np.inf).repeat(batch.lengths)] = -1
    return BestPath(batch.padded(states.astype(np.int64), -1), batch.values(log_joints))
