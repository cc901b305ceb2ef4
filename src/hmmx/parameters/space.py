"""The parameter space: which entries of a model a fit may choose, as one vector of free numbers.

It owns frozen entries, structural zeros, ties and the count of free parameters. The vector is a
displacement on the free scale from one model, the origin, so the vector 0 stands for that model.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Booleans, Floats, Integers
from hmmx.errors import HMMError
from hmmx.parameters.constraints import NonNegative, Simplex, UnitInterval
from hmmx.parameters.derivatives import Derivatives, side_by_side
from hmmx.parameters.part import Parameter
from hmmx.parameters.simplices import Simplices
from hmmx.parameters.ties import Tie, TieClasses

# A probability near 0 has almost no information, so its steps would be huge. This is worth a
# hundredth of an observation.
_LEAST_INFORMATION = 0.01


class Parameterised(Protocol):
    def declared(self) -> dict[str, Parameter]: ...

    def arrays(self) -> dict[str, Floats]: ...

    def ties(self) -> list[Tie]: ...

    def unchecked(self, **arrays: Floats) -> Self: ...


_Model = TypeVar("_Model", bound=Parameterised)


class ParameterSpace(Generic[_Model]):
    """The models that differ from `origin` only in entries that are free to move.

    Attributes:
        fixed: masks of the frozen entries, with those that are tied to them.
        ties: the classes of equal entries, from the model's own ties and those given.
    """

    def __init__(
        self, origin: _Model, fixed: Mapping[str, Booleans] = {}, ties: Sequence[Tie] = ()
    ) -> None:
        self.origin, self.declared, self.given_ties = origin, origin.declared(), ties
        self.ties = TieClasses([*origin.ties(), *ties])
        self.fixed = {
            path: self.declared[path].constraint.held_with(mask) for path, mask in fixed.items()
        }
        if self.fixed and self.ties.by_parameter:
            shares = self.ties.means({path: self._frozen(path) for path in self.ties.by_parameter})
            self.fixed |= {path: share > 0 for path, share in shares.items() if share.any()}

    def at(self, model: _Model, also_fixed: Mapping[str, Booleans] = {}) -> ParameterSpace[_Model]:
        """This space about another origin. A mask with fewer axes freezes whole rows."""
        more = {path: (self._frozen(path).T | mask.T).T for path, mask in also_fixed.items()}
        return ParameterSpace(model, self.fixed | more, self.given_ties)

    @cached_property
    def n_free(self) -> int:
        """The length of the vector: entries that are not frozen, structural, tied or implied."""
        return self._n_classes - self._simplices.n_implied

    @cached_property
    def moving(self) -> dict[str, Booleans]:
        """For each parameter that has any, the entries of the free scale that may move."""
        masks = {
            path: each.constraint.can_move(each.values) & ~self._frozen(path)
            for path, each in self.declared.items()
        }
        return {path: mask for path, mask in masks.items() if mask.any()}

    @cached_property
    def positions(self) -> dict[str, Integers]:
        """For those parameters, each entry's place in the vector, or −1 if it has none."""
        by_class = np.full(self._n_classes + 1, -1)
        by_class[self._chosen] = np.arange(self.n_free)
        return {
            path: by_class[self._classes_of((path,), 1)].reshape(mask.shape)
            for path, mask in self.moving.items()
        }

    @cached_property
    def free_values(self) -> Floats:
        """The origin's value on the free scale, for each entry of the vector."""
        return self._origin_by_class[self._chosen]

    def by_entry(self, is_so: Callable[[Parameter], bool]) -> Booleans:
        """For each entry of the vector, whether something is true of its parameter."""
        found = np.zeros(self.n_free + 1, bool)
        for path, positions in self.positions.items():
            found[positions] = is_so(self.declared[path])
        return found[:-1]

    def masks(self, chosen: Booleans) -> dict[str, Booleans]:
        """By parameter, the entries that these entries of the vector stand for, if any."""
        padded = np.append(chosen, False)
        return {path: mask for path, at in self.positions.items() if (mask := padded[at]).any()}

    def lifted(self, model: _Model, least: float) -> _Model:
        """A model in the space, with its probabilities and rates kept this far from their ends."""
        arrays = model.arrays()
        for path, mask in self.moving.items():
            values, constraint = arrays[path], self.declared[path].constraint
            if isinstance(constraint, Simplex | UnitInterval):
                arrays[path] = np.where(mask, values.clip(least, 1 - least), values)
            elif isinstance(constraint, NonNegative):
                lowest = least * (values[mask].max() or 1)
                arrays[path] = np.where(mask, np.maximum(values, lowest), values)
        model = model.unchecked(**{path: arrays[path] for path in self.moving})
        return self._placed(model, self._simplices.normalised(self._by_class(model)), Simplex)

    def model(self, vector: Floats) -> _Model:
        """The model that a vector stands for."""
        free = self._origin_by_class.copy()
        free[self._chosen] += vector
        return self._placed(self.origin, self._simplices.normalised(free))

    def gradient(self, model: _Model, *terms: Derivatives) -> Floats:
        """The gradient with respect to the vector, from the derivatives at a model in the space."""
        by_class = np.zeros(self._n_classes + 1)
        for names, blocks in chain.from_iterable(each.items() for each in terms):
            np.add.at(by_class, self._classes_of(names, len(blocks.gradient)), blocks.gradient)
        return self._pulled_back(model, by_class[:-1, None])[:, 0]

    def information(self, model: _Model, *terms: Derivatives) -> Floats:
        """The information about the vector were the states known, which sets a scale for steps."""
        by_class = np.zeros((self._n_classes + 1,) * 2)
        for names, blocks in chain.from_iterable(each.items() for each in terms):
            classes = self._classes_of(names, len(blocks.gradient))
            assert blocks.information is not None
            np.add.at(by_class, (classes[:, :, None], classes[:, None]), blocks.information)
        for path, classes in self._classes.items():
            if not self.declared[path].constraint.has_units:
                by_class[classes, classes] += _LEAST_INFORMATION
        return self._pulled_back(model, self._pulled_back(model, by_class[:-1, :-1]).T)

    def constrained(self, model: _Model) -> _Model:
        """A model in the space near this one: frozen entries are restored, tied ones averaged."""
        if not self.fixed and not self.ties.by_parameter:
            return model
        arrays = model.arrays()
        changed = {
            path: np.where(mask, self.declared[path].values, arrays[path])
            for path, mask in self.fixed.items()
            if (mask & (arrays[path] != self.declared[path].values)).any()
        }
        arrays |= changed
        firsts = self.ties.firsts(arrays)
        gaps = {p: self.declared[p].constraint.difference(arrays[p], firsts[p]) for p in firsts}
        if not any(gap.any() for gap in gaps.values()):
            return model.unchecked(**changed) if changed else model
        changed |= {path: firsts[path] + gap for path, gap in self.ties.means(gaps).items()}
        model = model.unchecked(**changed)
        if not any(isinstance(self.declared[path].constraint, Simplex) for path in firsts):
            return model
        return self._placed(model, self._simplices.normalised(self._by_class(model)), Simplex)

    def require_ties_can_hold(self) -> None:
        """A frozen or structural entry can be tied only to its equals."""
        tied = {path: self.declared[path] for path in self.ties.by_parameter}
        firsts = self.ties.firsts({path: each.values for path, each in tied.items()})
        unequal = self.ties.means({p: each.values != firsts[p] for p, each in tied.items()})
        held = self.ties.means(
            {
                p: each.constraint.is_structural(each.values) | self._frozen(p)
                for p, each in tied.items()
            }
        )
        for path in tied:
            if ((unequal[path] > 0) & (held[path] > 0)).any():
                raise HMMError(
                    f"tied joins unequal entries of {path}, and one of them is fixed or is a zero "
                    "that cannot move. Give them equal starting values."
                )

    def _frozen(self, path: str) -> Booleans:
        if path in self.fixed:
            return self.fixed[path]
        return np.zeros(self.declared[path].values.shape, bool)

    @cached_property
    def _classes(self) -> dict[str, Integers]:
        """The class of each moving entry, numbered from 0. An entry with no tie is one alone."""
        tied = {p: c[self.moving[p]] for p, c in self.ties.by_parameter.items() if p in self.moving}
        distinct = np.unique(np.concatenate(list(tied.values()))) if tied else np.zeros(0)
        classes: dict[str, Integers] = {}
        count = len(distinct)
        for path, mask in self.moving.items():
            if path in tied:
                classes[path] = distinct.searchsorted(tied[path])
            else:
                classes[path] = np.arange(count, count := count + int(mask.sum()))
        return classes

    @cached_property
    def _n_classes(self) -> int:
        return max((int(each.max()) + 1 for each in self._classes.values()), default=0)

    def _classes_of(self, names: tuple[str, ...], n_groups: int) -> Integers:
        """The class of each entry of some groups, and −1 for an entry that does not move."""
        tables = [np.full(self.declared[name].values.shape, -1) for name in names]
        for name, table in zip(names, tables, strict=True):
            if name in self.moving:
                table[self.moving[name]] = self._classes[name]
        return side_by_side(tables, n_groups)

    @cached_property
    def _simplices(self) -> Simplices:
        first_rows: dict[str, int] = {}
        n_rows = 0
        found: list[tuple[NDArray[Any], ...]] = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
        for path, mask in self.moving.items():
            parameter = self.declared[path]
            if isinstance(simplex := parameter.constraint, Simplex):
                shape = simplex.row_sums(parameter.values).shape
                rows = np.arange(math.prod(shape)).reshape(shape)
                first = first_rows.setdefault(parameter.rows_path(path), n_rows)
                n_rows += rows.size
                rows = np.broadcast_to(simplex.by_entry(rows + first), mask.shape)
                found.append((rows[mask], self._classes[path], parameter.values[mask]))
        return Simplices(*map(np.concatenate, zip(*found, strict=True)))

    @cached_property
    def _origin_by_class(self) -> Floats:
        return self._by_class(self.origin)

    @cached_property
    def _chosen(self) -> Integers:
        """The classes that the vector moves."""
        implied = self._simplices.implied(self._origin_by_class)
        return np.setdiff1d(np.arange(self._n_classes), implied)

    def _by_class(self, model: _Model) -> Floats:
        """The value of each class on the free scale."""
        free, arrays = np.empty(self._n_classes), model.arrays()
        for path, mask in self.moving.items():
            free[self._classes[path]] = self.declared[path].constraint.to_free(arrays[path])[mask]
        return free

    def _placed(self, model: _Model, free: Floats, kind: type = object) -> _Model:
        """The model with these values for its classes, where their constraint is of this kind."""
        arrays, placed = model.arrays(), {}
        for path, mask in self.moving.items():
            if not isinstance(constraint := self.declared[path].constraint, kind):
                continue
            entries = np.array(constraint.to_free(arrays[path]))
            entries[mask] = free[self._classes[path]]
            # Logs of probabilities are normalised already, in step with their other rows.
            is_normalised = isinstance(constraint, Simplex)
            values = np.exp(entries) if is_normalised else constraint.from_free(entries)
            placed[path] = np.where(constraint.held_with(mask), values, arrays[path])
        return model.unchecked(**placed)

    def _pulled_back(self, model: _Model, by_class: Floats) -> Floats:
        return self._simplices.pulled_back(self._by_class(model), by_class)[self._chosen]
