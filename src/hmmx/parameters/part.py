"""A part of a model (its start, transitions or emissions) and the parameters that it declares."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Booleans, Floats, Integers
from hmmx.data.alphabet import Alphabet
from hmmx.errors import HMMError
from hmmx.frozen import Frozen
from hmmx.parameters.constraints import Constraint, Simplex
from hmmx.parameters.derivatives import BlockDerivatives, differences, side_by_side, taken_apart
from hmmx.parameters.newton import newton_update
from hmmx.parameters.probabilities import normalise
from hmmx.parameters.reading import Numbers, read_numbers, with_labels
from hmmx.parameters.rules import Rules
from hmmx.parameters.ties import Tie

_Value = TypeVar("_Value")

UNDECLARED = Constraint()
"""Stands for the constraint of a parameter whose family has not said what is valid."""


class Parameter(NamedTuple):
    """One array of values, with the part that holds it and what that part calls it."""

    part: Part
    name: str
    values: Floats
    constraint: Constraint

    def rows_path(self, path: str) -> str:
        """Given this parameter's path, that of the one whose rows of probabilities it is in."""
        continued = self.constraint.continues if isinstance(self.constraint, Simplex) else None
        return path if continued is None else path.removesuffix(self.name) + continued


class Part(Frozen):
    """A constructor reads each parameter with `per_state`, and keeps it under the same name.

    Whatever else depends on the values belongs in a property or a cached property, because
    `unchecked` makes copies without calling the constructor.

    Attributes:
        constraints: by parameter, the values that it may take.
        priors: the parameters that take a prior, and whether as pseudo-counts or PseudoData.
            Rows of probabilities take pseudo-counts without being listed.
        parts: any parts of this part. Their parameters go by dotted paths, such as "step.shapes".
        n_states: K.
        states: the names by which the parameters were given, or None if by position.
    """

    constraints: ClassVar[Mapping[str, Constraint]] = {}
    priors: ClassVar[Mapping[str, type]] = {}
    parts: Mapping[str, Part] = {}
    n_states: int
    states: Alphabet | None = None
    _typed: Mapping[str, Numbers | None] = {}

    # What the parameters are

    def constraint(self, name: str) -> Constraint:
        return self.constraints.get(name, UNDECLARED)

    def declared(self) -> dict[str, Parameter]:
        """The parameters that a fit estimates, by the paths that `fixed` and `prior` use."""
        own = {n: Parameter(self, n, getattr(self, n), self.constraint(n)) for n in self._typed}
        return own | self._dotted(lambda _, part: part.declared())

    def arrays(self) -> dict[str, Floats]:
        """The values of those parameters."""
        own = {name: getattr(self, name) for name in self._typed}
        return own | self._dotted(lambda _, part: part.arrays()) if self.parts else own

    def ties(self) -> list[Tie]:
        """The entries that are equal in this part by its nature, and stay so in a fit."""
        return [
            {f"{name}.{path}": marks for path, marks in tie.items()}
            for name, part in self.parts.items()
            for tie in part.ties()
        ]

    @property
    def numbers(self) -> dict[str, Numbers]:
        """This part's own parameters, as they were typed."""
        return {name: typed or Numbers(getattr(self, name)) for name, typed in self._typed.items()}

    def parameters(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return {name: getattr(self, name) for name in self._typed}

    def axes(self, name: str, states: Alphabet) -> tuple[Alphabet | None, ...]:
        """What names the entries of a parameter, along each axis in turn."""
        return states, getattr(self, "alphabet", None)

    def reported(self) -> dict[str, Floats]:
        """What people quote beside the parameters, such as standard deviations, for a summary.

        `axes` names their entries too. An entry that is NaN, or that cannot vary, is left out.
        """
        return {}

    def table_shape(self, name: str) -> tuple[int, ...]:
        """The shape in which users speak of a parameter."""
        shape: tuple[int, ...] = getattr(self, name).shape
        return shape

    def entries(self, name: str, table: Any) -> NDArray[Any]:
        """From a table of that shape, which may be sparse, the entries that the parameter has."""
        return np.asarray(table)

    # What it needs of the data

    @property
    def reads(self) -> tuple[str, ...]:
        """The columns that this part reads as covariates."""
        return tuple(name for part in self.parts.values() for name in part.reads)

    @property
    def lookback(self) -> int:
        """How many rows before a step this part needs in order to read that step."""
        return max((part.lookback for part in self.parts.values()), default=0)

    # Fitting

    def update(self, statistics: Any, rules: Rules) -> Self:
        """The M step. Unless a part has a closed form, its statistics are its `Derivatives`."""
        return self.unchecked(**newton_update(self, statistics, rules))

    def log_prior(self, rules: Rules) -> float:
        """What the priors add to the objective, up to a constant."""
        rows = [name for name in self._typed if self.prior_kind(name) is float]
        own = sum(rules.log_dirichlet(name, getattr(self, name)) for name in rows)
        return own + sum(part.log_prior(rules.within(name)) for name, part in self.parts.items())

    def prior_kind(self, name: str) -> type | None:
        return float if isinstance(self.constraint(name), Simplex) else self.priors.get(name)

    def differenced(
        self,
        log_densities: Callable[[Self], Floats],
        weights: Floats,
        with_information: bool,
        names: Sequence[str] | None = None,
    ) -> dict[tuple[str, ...], BlockDerivatives]:
        """The derivatives of Σ weights × log densities, which are both B×T, by differences."""
        constraints = {name: self.constraint(name) for name in names or self._typed}
        free = {name: each.to_free(getattr(self, name)) for name, each in constraints.items()}
        sizes = [
            abs(free[n]) * (1 if each.has_units else np.nan) for n, each in constraints.items()
        ]

        def shifted(shifts: Floats) -> Floats:
            moved = {
                name: constraints[name].from_free(free[name] + shift)
                for name, shift in taken_apart(shifts, free).items()
            }
            return log_densities(self.unchecked(**moved))

        slopes, curvatures = differences(
            shifted, weights, side_by_side(sizes, len(weights)), with_information
        )
        information = None if curvatures is None else -np.vecdot(curvatures, weights).T
        return {tuple(free): BlockDerivatives(np.vecdot(slopes, weights).T, information)}

    # Copies

    def unchecked(self, **arrays: Floats) -> Self:
        """A quick copy with other values, of the same shapes and known to be valid."""
        twin = self._twin()
        if self.parts:
            vars(twin)["parts"] = {
                name: part.unchecked(**inner)
                if (inner := under(f"{name}.", part, arrays))
                else part
                for name, part in self.parts.items()
            }
            arrays = {name: arrays[name] for name in self._typed if name in arrays}
        vars(twin).update(arrays, _typed={**self._typed, **dict.fromkeys(arrays)})
        return twin

    def with_parts(self, parts: Mapping[str, Part], **arrays: Floats) -> Self:
        """As `unchecked`, with other parts too."""
        twin = self.unchecked(**arrays)
        vars(twin)["parts"] = parts
        return twin

    def unscaled(self) -> Self:
        """A copy whose rounded rows of probabilities are as they were typed, not rescaled."""
        rounded = {name: each for name, each in self._typed.items() if each and each.rescaled}
        twin = self.unchecked(**{name: each.typed_entries for name, each in rounded.items()})
        typed = {name: Numbers(each.typed, each.ratios) for name, each in rounded.items()}
        vars(twin)["_typed"] = {**self._typed, **typed}
        parts = {name: part.unscaled() for name, part in self.parts.items()}
        return twin.with_parts(parts) if parts else twin

    def repeated(self, states: Integers) -> Self:
        """As `unchecked`, with a copy of the state that each entry of `states` names."""
        parts = {name: part.repeated(states) for name, part in self.parts.items()}
        twin = self.with_parts(parts, **{name: getattr(self, name)[states] for name in self._typed})
        vars(twin).update(n_states=len(states), states=None)
        return twin

    def checked(self) -> Self:
        """The same values, passed through the constructor."""
        return self.take(range(self.n_states))

    def replace(self, **changes: Any) -> Self:
        """A copy with some of the constructor's arguments changed. Its rows go by position."""
        return type(self)(**{**self.parameters(), **self.numbers, **changes})

    def take(self, order: Sequence[int]) -> Self:
        """A copy whose state i is this one's state `order[i]`."""
        return self.replace(**{name: each.take(order) for name, each in self.numbers.items()})

    def _dotted(self, entries: Callable[[str, Any], Mapping[str, _Value]]) -> dict[str, _Value]:
        return {
            f"{name}.{key}": value
            for name, part in self.parts.items()
            for key, value in entries(name, part).items()
        }

    # Reading

    def for_states(self, states: Alphabet, role: str = "emissions") -> Self:
        """This part with its rows by position, in the order of a model's states."""
        if self.states is not None:
            return self.take(_positions(states, self.states, role))
        if self.n_states != len(states):
            raise HMMError(
                f"the {role} ha{'s' if role == 'start' else 've'} {self.n_states} states, "
                f"but the model has {len(states)}."
            )
        return self

    def per_state(
        self,
        name: str,
        given: Any,
        ndim: tuple[int, ...] = (1, 2),
        *columns: Alphabet | None,
    ) -> Floats:
        """Read, check and record a parameter that has a value, row or matrix for each state.

        It may be an array or a mapping by state. `columns` name the entries along further axes.
        """
        given = with_labels(given)
        if isinstance(given, Mapping):
            named = Alphabet(list(given), "state")
            if self.states is None:
                self.states = named
            _positions(self.states, named, name)
        axes = (self.states, *columns)
        numbers = read_numbers(name, given, axes)
        if len(numbers.shape) not in ndim or 0 in numbers.shape:
            forms = " or ".join(("value", "row", "matrix")[each - 1] for each in ndim)
            raise HMMError(f"{name} needs a {forms} for each state, but has shape {numbers.shape}.")
        if not hasattr(self, "n_states"):
            self.n_states = numbers.shape[0]
        if numbers.shape[0] != self.n_states:
            raise HMMError(f"{name} has {numbers.shape[0]} states, not {self.n_states}.")
        if isinstance(constraint := self.constraint(name), Simplex):
            numbers = normalise(name, numbers, axes)
        wrong, complaint = constraint.violations(numbers.values)
        self.require(_singular(name), numbers.values, ~wrong, complaint)
        self.__dict__.setdefault("_typed", {})[name] = numbers
        values: Floats = numbers.values
        return values

    def require(self, noun: str, values: Floats, valid: Booleans, complaint: str) -> None:
        """Raise an error such as "variance of state 0 is not positive" unless all are valid."""
        if np.count_nonzero(valid) < valid.size:
            first = tuple(np.argwhere(~valid)[0])
            shown = f"{noun} of state {self.state_name(first[0])} {complaint}"
            raise HMMError(f"{shown}: {values[first]:.12g}.")

    def state_name(self, state: int) -> str:
        return str(state) if self.states is None else repr(self.states.names[state])

    def __repr__(self) -> str:
        with np.printoptions(precision=4, threshold=24, edgeitems=2):
            shown = (
                f"{name}={np.array2string(value, separator=', ')}"
                if isinstance(value, np.ndarray)
                else f"{name}={value!r:.200}"
                for name, value in self.parameters().items()
            )
            return f"{type(self).__name__}({' '.join(', '.join(shown).split())})"


def _positions(states: Alphabet, named: Alphabet, place: str) -> list[int]:
    """Where each state is among the names found in `place`, which must be the same set."""
    for name in named.names:
        states.index(name, place)
    if absent := [name for name in states.names if named.find(name) is None]:
        raise HMMError(f"there is no entry for the state {absent[0]!r} in {place}.")
    return [named.index(name, place) for name in states.names]


def under(prefix: str, part: Part, arrays: Mapping[str, Floats]) -> dict[str, Floats]:
    """The arrays that belong to a part, by the paths that it uses itself."""
    return {path: arrays[prefix + path] for path in part.arrays() if prefix + path in arrays}


def _singular(name: str) -> str:
    """What to call one entry of a parameter: "zero mass" for zero_masses."""
    for plural, singular in ("ies", "y"), ("sses", "ss"), ("s", ""):
        if name.endswith(plural):
            return (name.removesuffix(plural) + singular).replace("_", " ")
    return name
