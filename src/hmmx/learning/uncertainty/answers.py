"""The questions that the curvature of a fit and its bootstrap both answer."""

from __future__ import annotations

import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmmx.arrays import Floats
from hmmx.errors import HMMError, suggestion
from hmmx.model import HMM
from hmmx.parameters.constraints import Angle
from hmmx.parameters.part import UNDECLARED, Parameter, Part
from hmmx.transitions import Matrix

if TYPE_CHECKING:
    from hmmx.learning.uncertainty.setting import Setting
    from hmmx.learning.uncertainty.summary import Summary

_Value = TypeVar("_Value")

Flat: TypeAlias = Callable[[HMM], Floats]
"""A function of the model, with its values in one flat array."""

FIXED = "fixed"
ON_BOUNDARY = "on a boundary"
ON_FLOOR = "on a floor"
NOT_IDENTIFIED = "not identified"
RUNS_OFF = "runs off"


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A function of a fitted model. Each field is a number, or an array of the function's shape.

    Attributes:
        remark: why there is no error, such as "on a boundary" or "not identified"; or "".
    """

    value: Any
    standard_error: Any
    lower: Any
    upper: Any
    remark: Any
    level: float

    def __repr__(self) -> str:
        shown = (
            f"{name}={np.array2string(np.asarray(each), precision=6, separator=', ', threshold=24)}"
            for name, each in vars(self).items()
            if name != "remark" or np.any(np.asarray(each) != "")
        )
        return f"Estimate({' '.join(', '.join(shown).split())})"


class Overview(NamedTuple):
    """What a summary says of the fit as a whole."""

    heading: tuple[str, ...]
    notes: tuple[str, ...]
    has_converged: bool


class Spread(NamedTuple):
    """What is known of some values, before a level is chosen for their intervals."""

    values: Floats
    errors: Floats
    remarks: NDArray[np.str_]
    interval: Callable[[float], tuple[Floats, Floats]]


class ByName(Mapping[str, _Value], Generic[_Value]):
    """Answers for each parameter. As in `fixed`, any part of a dotted name finds its one match.

    The quantities that a summary adds, such as "mean_stays", can be looked up too.
    """

    def __init__(self, parameters: dict[str, _Value], reported: dict[str, _Value]) -> None:
        self._parameters, self._all = parameters, reported | parameters

    def __getitem__(self, name: str) -> _Value:
        if name in self._all:
            return self._all[name]
        own = str(name).removeprefix("emissions.")
        found = [
            path
            for path in self._all
            if f".{own}." in f".{path}." and (path in self._parameters or path.endswith(own))
        ]
        if len(found) == 1:
            return self._all[found[0]]
        if found:
            raise KeyError(f"{name!r} could be any of {found}. Give one of those.")
        raise KeyError(f"the model has no {name!r}. {suggestion(name, self._all)}")

    def __iter__(self) -> Iterator[str]:
        return iter(self._parameters)

    def __len__(self) -> int:
        return len(self._parameters)

    def __repr__(self) -> str:
        return repr(self._parameters)


class Uncertainty(ABC):
    """A subclass says how to find the spread of a function, and the rest follows."""

    def __init__(self, setting: Setting, overview: Overview) -> None:
        self._setting, self._overview = setting, overview

    @abstractmethod
    def _spread(self, function: Flat) -> Spread: ...

    @abstractmethod
    def _method(self) -> list[str]:
        """Sentences on where the errors come from, and then any cautions."""

    @property
    def standard_errors(self) -> ByName[Floats]:
        """By parameter, an array of its shape: 0 where it is fixed, and NaN where it has none."""
        return self._by_name(lambda split: split(self._of_everything.errors))

    def intervals(self, level: float = 0.95) -> ByName[tuple[Floats, Floats]]:
        """By parameter, the lower and the upper ends of its intervals."""
        lower, upper = self._of_everything.interval(read_level(level))
        return self._by_name(lambda split: (split(lower), split(upper)))

    def estimate(self, function: Callable[[HMM[Any]], ArrayLike], level: float = 0.95) -> Estimate:
        """The value, error and interval of a function that takes a model and returns numbers."""
        level = read_level(level)
        if not callable(function):
            raise HMMError(
                f"estimate takes a function of the model, such as lambda model: "
                f"model.stationary(), and not {function!r:.60}."
            )
        shape = _numbers(function(self._setting.model)).shape
        spread = self._spread(lambda model: _numbers(function(model), shape).ravel())
        fields = spread.values, spread.errors, *spread.interval(level), spread.remarks
        value, error, lower, upper, remark = (
            each.reshape(shape) if shape else each.item() for each in fields
        )
        return Estimate(value, error, lower, upper, remark, level)

    def summary(self, level: float = 0.95) -> Summary:
        """Every parameter with its error and interval, and the quantities that people report."""
        from hmmx.learning.uncertainty.summary import summarise

        spread, level = self._of_everything, read_level(level)
        method = self._method()
        return summarise(self._overview, self._setting, self._quantities, spread, level, method)

    @cached_property
    def _quantities(self) -> dict[str, tuple[Parameter, slice]]:
        """The parameters and then what their parts report, with the place of each in a spread."""
        model, first, placed = self._setting.model, 0, {}
        for path, each in (model.declared() | _reported(model)).items():
            placed[path] = each, slice(first, first := first + each.values.size)
        return placed

    @cached_property
    def _of_everything(self) -> Spread:
        def everything(model: HMM) -> Floats:
            found = model.arrays() | {path: each.values for path, each in _reported(model).items()}
            tables = [
                found.get(path, np.full(each.values.shape, np.nan))
                for path, (each, _) in self._quantities.items()
            ]
            return np.concatenate(tables, axis=None, dtype=float)

        return self._spread(everything)

    def _by_name(self, answer: Callable[[Callable[[Floats], Floats]], _Value]) -> ByName[_Value]:
        def one(parameter: Parameter, place: slice) -> _Value:
            part, name, values, _ = parameter

            def split(flat: Floats) -> Any:
                entries = flat[place].reshape(values.shape).copy()
                if isinstance(part, Matrix) and name == "transitions":
                    return part.table(entries)  # Sparse, if the transitions are.
                return entries

            return answer(split)

        answers = {path: one(*each) for path, each in self._quantities.items()}
        parameters = {path: answers.pop(path) for path in self._setting.model.arrays()}
        return ByName(parameters, answers)

    def __getstate__(self) -> dict[str, Any]:
        return {name: each for name, each in vars(self).items() if name != "_of_everything"}


def _reported(model: HMM) -> dict[str, Parameter]:
    """The quantities that the model's parts report, by dotted paths like those of parameters."""

    def within(prefix: str, part: Part) -> Iterator[tuple[str, Parameter]]:
        for name, values in part.reported().items():
            yield prefix + name, Parameter(part, name, np.asarray(values), UNDECLARED)
        for name, inner in part.parts.items():
            yield from within(f"{prefix}{name}.", inner)

    start, transitions = model.start_part, model.transition_part
    parts = ("", model.emissions), (start.prefix, start), (transitions.prefix, transitions)
    with np.errstate(all="ignore"):
        return dict(each for prefix, part in parts for each in within(prefix, part))


def unwrapped(model: HMM, declared: Mapping[str, Parameter]) -> HMM:
    """The model with each angle written as near as can be to its value among `declared`."""
    angles = {path: each for path, each in declared.items() if isinstance(each.constraint, Angle)}
    if not angles:
        return model
    arrays = model.arrays()
    return model.unchecked(
        **{p: a.values + a.constraint.difference(arrays[p], a.values) for p, a in angles.items()}
    )


def read_level(level: object) -> float:
    if not isinstance(level, numbers.Real) or not 0 < float(level) < 1:
        raise HMMError(f"level is {level!r:.60}. Give a number between 0 and 1, such as 0.95.")
    return float(level)


def _numbers(given: Any, shape: tuple[int, ...] | None = None) -> Floats:
    try:
        values = np.array(given.toarray() if hasattr(given, "toarray") else given, float)
    except (TypeError, ValueError):
        values = None
    if values is None or given is None:
        raise HMMError(f"the function must return a number or an array of them, not {given!r:.60}.")
    if shape not in (None, values.shape):
        raise HMMError(f"the function returned shape {shape} for one model, but {values.shape}.")
    return values
