"""The arguments of `hmmx.functional`: padded arrays of log weights, checked and made flat."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmmx import engine
from hmmx.arrays import Booleans, Floats, Integers
from hmmx.engine.constant import Constant
from hmmx.engine.kernels.emitters import Emitter
from hmmx.engine.memory import scratch
from hmmx.engine.moves import Moves
from hmmx.errors import HMMError

_Number = TypeVar("_Number", bound=np.generic)

WEIGHTS = ("log_start", "log_transitions", "log_scores", "log_end")
_NEAR_ONE = 20.0  # Weights whose greatest is within this log of 1 gain nothing from a shift.


class PaddedBatch:
    """N sequences in T places each, as a chain, scores and offsets. One sequence is a batch of 1.

    Attributes:
        shape: N, T and K.
        matrix_axes: the transitions' two leading axes: 1 or N, and 1 or T − 1.
        lengths: of each sequence; 0 for one that holds NaN or +inf.
    """

    def __init__(
        self,
        log_start: ArrayLike,
        log_transitions: ArrayLike,
        log_scores: ArrayLike,
        log_end: ArrayLike | None,
        lengths: ArrayLike | None,
        invalid: str,
    ) -> None:
        if invalid not in ("raise", "nan"):
            raise HMMError(f"invalid is {invalid!r:.60}. Give 'raise' or 'nan'.")
        given = [log_start, log_transitions, log_scores] + ([] if log_end is None else [log_end])
        arrays, self.given_shapes = {}, {}
        for name, value in zip(WEIGHTS, given, strict=False):
            is_narrow = name == "log_scores" and getattr(value, "dtype", None) == np.float32
            array = arrays[name] = np.asarray(value) if is_narrow else _numbers(name, value)
            self.given_shapes[name] = array.shape
        shapes = full_shapes(*self.given_shapes.values())
        self.is_many, self.matrix_axes = arrays["log_scores"].ndim == 3, shapes[1][:2]
        self.shape = n_sequences, n_steps, n_states = shapes[2]

        self.lengths = read_lengths(lengths, n_sequences, n_steps)
        self._is_invalid = np.zeros(len(self.lengths), bool)
        for name, shape in zip(arrays, shapes, strict=True):
            array = arrays[name] = arrays[name].reshape(shape)
            if array.size and not array.item(array.argmax()) < math.inf:  # It finds NaN first.
                arrays[name] = self._set_aside_invalid(name, array, invalid == "raise")
                self.lengths[self._is_invalid] = 0

        self.offsets = np.zeros(n_sequences + 1, np.int64)
        np.add.accumulate(self.lengths, out=self.offsets[1:])
        self._places = np.arange(self.offsets.item(-1))
        self._is_full = len(self._places) == n_sequences * n_steps
        if not self._is_full:
            self._places += (n_steps * np.arange(n_sequences) - self.offsets[:-1]).repeat(
                self.lengths
            )
        table = self._table = arrays["log_scores"].reshape(-1, n_states)
        self.scores: engine.Scores = (
            engine.TabulatedScores(table, self._places)
            if table.dtype == np.float64
            else _WidenedScores(table, self.places)
        )

        # The engine wants a start, an end and a single matrix no greater than probabilities.
        self._log_factors = np.zeros(n_sequences)
        start = self._at_most_one(arrays["log_start"])
        end = None if log_end is None else self._at_most_one(arrays["log_end"])
        self.chain = engine.Chain.from_logs(start, self._moves(arrays["log_transitions"]), end)

    def values(self, totals: Floats) -> Floats | float:
        """The engine's log total for each sequence, as the caller should see it."""
        totals = np.where(self._is_invalid, np.nan, totals + self._log_factors)
        return totals if self.is_many else totals.item()

    def places(self, start: int, stop: int) -> Integers | slice:
        """Where some of the flat steps lie among the N × T places."""
        return slice(start, stop) if self._is_full else self._places[start:stop]

    def padded(self, rows: NDArray[_Number], filler: float) -> NDArray[_Number]:
        """Something with a row for each flat step, laid out as the scores were."""
        n_sequences, n_steps, _ = self.shape
        if not self._is_full:
            flat, rows = rows, np.full((n_sequences * n_steps, *rows.shape[1:]), filler, rows.dtype)
            rows[self._places] = flat
        return rows.reshape(*self.given_shapes["log_scores"][:-1], *rows.shape[1:])

    def move_rows(self) -> Integers:
        """Where the move into each flat step lies among the N × (T − 1); -1 at first steps."""
        rows = self._places - (np.arange(len(self.lengths)) + 1).repeat(self.lengths)
        rows[self.offsets[:-1][self.lengths > 0]] = -1
        return rows

    def read_cotangent(self, cotangent: ArrayLike | None) -> tuple[Floats | None, float]:
        """Weights of a size that the engine can take, and what to multiply its results by."""
        if cotangent is None:
            return None, 1.0
        weights = _numbers("cotangent", cotangent)
        if weights.shape not in ((), self.lengths.shape):
            raise _wrong_shape("cotangent", weights.shape, "one number for each sequence")
        weights = np.where(self._is_invalid, 0.0, weights)
        largest = float(abs(weights).max(initial=0))
        if not largest < np.inf:  # Gradients are then NaN, as in automatic differentiation.
            return None, math.nan
        scale = 1.0 if largest == 0 or 1e-20 < largest < 1e20 else largest
        return weights / scale, scale

    def read_out(self, out: NDArray[np.floating] | None) -> Floats:
        """Room for something shaped as the scores, with 0 in its padding."""
        shape = self.given_shapes["log_scores"]
        if out is None:
            return np.empty(shape) if self._is_full else np.zeros(shape)
        is_fit = isinstance(out, np.ndarray) and out.dtype.kind == "f" and out.flags.carray
        if not is_fit or out.shape != shape or np.may_share_memory(out, self._table):
            raise HMMError(f"out should be a separate, contiguous array of {shape} floats.")
        if not self._is_full:
            out.fill(0)
        return cast(Floats, out)

    def _set_aside_invalid(self, name: str, array: Floats, raises: bool) -> Floats:
        """Marks the sequences that would read NaN or +inf, and gives an array fit for the rest."""
        is_bad = ~(array < np.inf)
        has_steps = array.ndim > 2
        by_place = is_bad.any(axis=tuple(range(1 + has_steps, array.ndim)))
        n_read = np.maximum(self.lengths - (name == "log_transitions"), 0)
        is_read: Booleans = n_read > 0
        if has_steps:
            is_read = np.arange(array.shape[1]) < n_read[:, np.newaxis]
        is_met = by_place & is_read
        if raises and is_met.any():
            place = np.minimum(np.argwhere(is_met)[0], np.array(by_place.shape) - 1)
            index = (*place.tolist(), *np.argwhere(is_bad[*place])[0].tolist())
            shown = ", ".join(map(str, index[-len(self.given_shapes[name]) :]))
            raise HMMError(
                f"{name}[{shown}] is {array[index]}. A log weight must be a number, "
                "or -inf for a weight of 0."
            )
        self._is_invalid |= is_met.any(axis=1) if has_steps else is_met
        is_large = has_steps and array.shape[1] > 1  # The engine reads only the rows that it needs.
        return array if is_large else np.where(is_bad, 0.0, array)

    def _at_most_one(self, logs: Floats) -> Floats:
        if len(logs) == 1 and -_NEAR_ONE < logs.item(logs.argmax()) <= 0:
            return logs.reshape(-1)
        greatest = logs.max(axis=1, keepdims=True)
        greatest[greatest == -np.inf] = 0.0
        self._log_factors += greatest[:, 0] * (self.lengths > 0)
        shifted: Floats = logs - greatest
        return shifted.reshape(-1) if len(logs) == 1 else shifted

    def _moves(self, logs: Floats) -> Moves:
        (n_owners, n_moves), (n_sequences, n_steps, n_states) = self.matrix_axes, self.shape
        if n_owners == n_moves == 1:
            moves, log_factor = Constant.from_logs(logs[0, 0])
            self._log_factors += log_factor * np.maximum(self.lengths - 1, 0)
            return moves
        if n_moves == 1:
            index = np.arange(n_sequences).repeat(self.lengths)
        elif n_owners == 1:
            index = np.maximum(self._places % max(n_steps, 1) - 1, 0)
        else:  # At first steps, a neighbour's row keeps the range that a job reads narrow.
            index = self._places - (np.arange(n_sequences) + 1).repeat(self.lengths)
        return engine.Stack(logs.reshape(-1, n_states, n_states), index, in_logs=True)


class _WidenedScores:
    """Float32 scores, which each job widens for itself: on its own thread, and in its cache."""

    makes_table = True

    def __init__(self, table: Floats, places: Callable[[int, int], Integers | slice]) -> None:
        self._table, self._places = table, places

    def emitter(self, start: int, stop: int, in_logs: bool) -> Emitter:
        wide = scratch("widened", stop - start, self._table.shape[1])
        wide[:] = _rows(self._table, self._places(start, stop))
        return engine.TabulatedScores(wide, np.arange(len(wide))).emitter(0, len(wide), in_logs)


def _rows(table: Floats, places: Integers | slice) -> Floats:
    """`take` is several times as fast as indexing, when rows are short."""
    return table[places] if isinstance(places, slice) else table.take(places, axis=0)


@lru_cache(maxsize=256)
def full_shapes(*shapes: tuple[int, ...]) -> tuple[tuple[int, ...], ...]:
    """Checks the shapes of the WEIGHTS, and puts an axis of 1 in place of each left out."""
    scores = shapes[2]
    if len(scores) not in (2, 3) or not scores[-1]:
        raise _wrong_shape("log_scores", scores, "T×K, or N×T×K for a batch")
    n_sequences, n_steps, n_states = (1, *scores)[-3:]

    def filled(name: str, given: tuple[int, ...]) -> tuple[int, ...]:
        if name == "log_scores":
            return n_sequences, n_steps, n_states
        leading, own = [n_sequences], [n_states]
        if name == "log_transitions":
            leading, own = [n_sequences, max(n_steps - 1, 0)], [n_states, n_states]
        shape = (1,) * (len(leading + own) - len(given)) + given
        fits = all(size in (1, wanted) for size, wanted in zip(shape, leading, strict=False))
        if not fits or len(given) < len(own) or list(shape[len(leading) :]) != own:
            counts = range(len(leading) + (len(scores) == 3))
            forms = " or ".join(str((*leading[len(leading) - n :], *own)) for n in counts)
            raise _wrong_shape(name, given, f"{forms}, as log_scores is {scores}")
        return shape

    return tuple(map(filled, WEIGHTS, shapes))


def read_lengths(lengths: ArrayLike | None, n_sequences: int, n_steps: int) -> Integers:
    if lengths is None:
        return np.full(n_sequences, n_steps, np.int64)
    given = np.atleast_1d(_numbers("lengths", lengths))
    if given.shape != (n_sequences,):
        raise _wrong_shape("lengths", given.shape, f"({n_sequences},): one for each sequence")
    whole = np.fmin(np.fmax(given, 0), n_steps).astype(np.int64)
    if np.count_nonzero(is_wrong := whole != given):
        n = int(is_wrong.argmax())
        raise HMMError(f"lengths[{n}] is {given[n]:g}. Give a whole number from 0 to {n_steps}.")
    return whole


def _numbers(name: str, value: ArrayLike) -> Floats:
    try:
        return np.asarray(value).astype(np.float64, casting="same_kind", copy=False)
    except (TypeError, ValueError):
        raise HMMError(f"{name} is {value!r:.60}. Give an array of real numbers.") from None


def _wrong_shape(name: str, shape: tuple[int, ...], wanted: str) -> HMMError:
    return HMMError(f"{name} has the shape {shape}. It should be {wanted}.")
