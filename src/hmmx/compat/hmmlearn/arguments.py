"""Reading hmmlearn's arguments, with errors that use its names for them."""

import numbers
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from hmmx.arrays import Floats
from hmmx.emissions import PseudoData
from hmmx.errors import HMMError, suggestion

Shape = tuple[int, ...]

_NEARLY_ZERO = 1e-15


class _Unset(float):
    """A default that prints, compares and is copied as hmmlearn's, but was chosen by nobody."""


UNSET_MIN_COVAR = _Unset(0.001)


def floor_from(min_covar: Any) -> float | None:
    """The default is no floor, since it would flatten data in small units, such as returns."""
    if min_covar is None or isinstance(min_covar, _Unset):
        return None
    if not isinstance(min_covar, numbers.Real) or not 0 <= float(min_covar) < np.inf:
        raise HMMError(f"min_covar is {min_covar!r:.60}. Give a number, 0 or more.")
    return float(min_covar) or None


def choice(name: str, value: Any, valid: Collection[str]) -> str:
    if not isinstance(value, str) or value not in valid:
        raise HMMError(f"{name} is {value!r:.60}. {suggestion(value, valid)}")
    return value


def floats(name: str, value: Any) -> Floats:
    try:
        return np.asarray(value, float)
    except (TypeError, ValueError):
        raise HMMError(f"{name} must be an array of numbers, not {value!r:.60}.") from None


def shaped(name: str, value: Any, axes: Mapping[str, int | None]) -> Floats:
    """An array whose named axes have these lengths, or any length for None."""
    array = floats(name, value)
    sizes = zip(axes.values(), array.shape, strict=False)
    if array.ndim != len(axes) or any(wanted not in (None, size) for wanted, size in sizes):
        needed = (axis if size is None else f"{axis}={size}" for axis, size in axes.items())
        raise HMMError(f"{name} has shape {array.shape}, but needs ({', '.join(needed)}).")
    return array


def broadcast(name: str, value: Any, shape: Shape) -> Floats:
    """A prior in its parameter's shape. If NumPy's rule fails, it may lack the last axes."""
    array = floats(name, value)
    for candidate in array, array.reshape(array.shape + (1,) * (len(shape) - array.ndim)):
        try:
            return np.broadcast_to(candidate, shape)
        except ValueError:
            continue
    raise HMMError(f"{name} has shape {array.shape}, which does not broadcast to {shape}.")


def for_all_features(name: str, value: Any, shape: Shape) -> Floats:
    """The weight of a prior, which may vary along every axis of `shape` but the last."""
    array = broadcast(name, value, shape)
    if (array != array[..., :1]).any():
        raise HMMError(
            f"{name} differs between features, but a prior has one weight for all of them. "
            f"Give one number, or an array of shape {(*shape[:-1], 1)}."
        )
    return array[..., 0]


def dirichlet(native_name: str, name: str, concentrations: Any) -> dict[str, Floats]:
    """A Dirichlet prior as pseudo-counts, or nothing if it is flat."""
    alpha = floats(name, concentrations)
    if not (alpha >= 0).all():
        raise HMMError(f"{name} has the entry {alpha.min()}. Give numbers that are 0 or more.")
    if (alpha == 1).all():
        return {}
    return {native_name: np.atleast_1d(np.maximum(alpha, _NEARLY_ZERO) - 1)}


def without_empty(priors: Mapping[str, PseudoData]) -> dict[str, PseudoData]:
    return {name: each for name, each in priors.items() if each.total.any() or each.count.any()}


def seed(random_state: Any) -> Any:
    """A native `rng`. As in scikit-learn, None draws on the state that `np.random.seed` sets."""
    if isinstance(random_state, numbers.Integral | np.random.Generator):
        return random_state
    return check_random_state(random_state).randint(2**31 - 1)


def width(steps: NDArray[Any]) -> int:
    """How many features each step has."""
    return len(steps.dtype.names or ()) or (steps.shape[1] if steps.ndim > 1 else 1)
