"""Reading `fixed`, `prior` and `initial`, which all speak of parameters by name."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from hmmx.arrays import Floats
from hmmx.data.alphabet import Alphabet
from hmmx.emissions import Mixture, PseudoData
from hmmx.errors import HMMError, suggestion
from hmmx.model import HMM
from hmmx.parameters.coefficients import TERM
from hmmx.parameters.constraints import Positive
from hmmx.parameters.reading import read_numbers, require, with_labels
from hmmx.transitions import Logit


class NamedParameters:
    """The parameters of a model, found by their names or by the names of their groups."""

    def __init__(self, model: HMM) -> None:
        self.model, self.states, self.declared = model, model.alphabet, model.declared()
        self._emitting = model.emissions.arrays().keys()

    def read_fixed(self, fixed: Any) -> dict[str, Any]:
        """A mask for each parameter that has frozen entries."""
        if isinstance(fixed, str):
            fixed = [fixed]
        if not isinstance(fixed, Iterable):
            raise HMMError(f"fixed is {fixed!r}. Give names of parameters, or a dict of masks.")
        if not isinstance(fixed, Mapping):
            fixed = dict.fromkeys(map(str, fixed), True)
        masks: dict[str, Any] = {}
        for name, given in self.entries(fixed):
            for path in self.find(name, "fixed"):
                mask = self.read(f"fixed[{name!r}]", given, path, "mask")
                masks[path] = mask + masks[path] if path in masks else mask
        return {path: mask for path, mask in masks.items() if mask.sum()}

    def read_prior(self, prior: Any) -> dict[str, Any]:
        """Pseudo-counts or PseudoData for each parameter that has a prior."""
        priors, is_named = {}, isinstance(prior, Mapping)
        for name, given in self.entries(prior) if is_named else [("all", prior)]:
            kind = PseudoData if isinstance(given, PseudoData) else float
            paths = self.find(name, "prior") if is_named else list(self.declared)
            if not (takers := [path for path in paths if self._prior_kind(path) is kind]):
                if not is_named and kind is float:
                    raise HMMError(
                        "one number is a prior on plain probabilities, and this model has none. "
                        'Name a parameter, as in prior={"transitions": hmmx.PseudoData(0, 1)}.'
                    )
                forms = {float: "pseudo-counts", PseudoData: "hmmx.PseudoData(total, count)"}
                form = next((forms[k] for p in paths if (k := self._prior_kind(p))), "no prior")
                raise HMMError(f"prior[{name!r}] cannot be used: {name} takes {form}.")
            for path in takers:
                priors[path] = self._one_prior(f"prior[{name!r}]", given, path)
        return priors

    def with_initial(self, initial: Any) -> tuple[HMM, set[str]]:
        """The model with some values given, and the names of those."""
        if not isinstance(initial, Mapping):
            raise HMMError(f"initial is {initial!r:.60}. Give a dict of values by parameter name.")
        given = {
            path: self.read(f"initial[{name!r}]", self._worded(path, values), path, "values")
            for name, values in self.entries(initial)
            for path in self.find(name, "initial")
        }
        if self.model.end is not None and len(given.keys() & {"transitions", "end"}) == 1:
            raise HMMError("initial needs both transitions and end, or neither.")
        return self.model.unchecked(**given).checked(), set(given)

    def entries(self, by_name: Mapping[Any, Any], group: str = "") -> Iterator[tuple[str, Any]]:
        """Names and values, with {"step": {"shapes": …}} read as {"step.shapes": …}."""
        for key, given in by_name.items():
            name = f"{group}{key}"
            if isinstance(given, Mapping) and any(
                self.states.find(inner) is None and self._paths(f"{name}.{inner}")
                for inner in given
            ):
                yield from self.entries(given, f"{name}.")
            else:
                yield name, given

    def _paths(self, name: str) -> list[str]:
        """What a name covers. It is a parameter's, or any part of "emissions.step.shapes"."""
        if name in self.declared:
            return [name]
        if name == "components" and isinstance(self.model.emissions, Mixture):
            return [path for path in self._emitting if path != "weights"]
        return [
            path
            for path in self.declared
            if f".{name}." in (f".emissions.{path}." if path in self._emitting else f".{path}.")
        ]

    def find(self, name: str, option: str) -> list[str]:
        if (paths := self._paths(name)) or name == "emissions":  # Precomputed has no parameters.
            return paths
        own_names = (each.name for each in self.declared.values())
        valid = dict.fromkeys([*self.declared, *own_names, "emissions"])
        raise HMMError(f"{option} names {name!r}, which the model lacks. {suggestion(name, valid)}")

    def _worded(self, path: str, values: Any) -> Any:
        part = self.declared[path].part
        if isinstance(part, Logit) and _is_table(values, part.allowed.shape):
            shares = read_numbers("initial", values)  # Probabilities, which give the intercepts.
            require("initial", shares, lambda each: each >= 0, "is not a probability")
            return part.near(shares.values).coefficients
        is_word = path == "start" and isinstance(values, str)
        return self.model.replace(start=values).start if is_word else values

    def _prior_kind(self, path: str) -> type | None:
        return self.declared[path].part.prior_kind(self.declared[path].name)

    def _one_prior(self, place: str, given: Any, path: str) -> Any:
        if not isinstance(given, PseudoData):
            return self.read(place, given, path, "pseudo-counts")
        total = self.read(f"{place}.total", given.total, path, "values")
        _, name, _, constraint = self.declared[path]
        if name == "coefficients":
            count = self.read(f"{place}.count", given.count, path, "values")
            is_uncounted = count == 0
        else:
            shape = (len(self.states),)
            count = _broadcast(f"{place}.count", given.count, [self.states], shape)[:, None]
            is_uncounted = count[:, 0] == 0
        if count.min() < 0 or (total.min() < 0 and isinstance(constraint, Positive)):
            raise HMMError(f"{place} is negative: {given!r:.200}.")
        if name == "covariances" and not _are_sums_of_squares(total):
            raise HMMError(f"{place}.total must be symmetric and positive semi-definite.")
        if name in ("rates", "means", "coefficients") and total[is_uncounted].any():
            raise HMMError(f"{place} has a total but a count of 0. Give a positive count.")
        return PseudoData(total, count)

    def read(self, place: str, given: Any, path: str, kind: str) -> Any:
        """An array in the parameter's shape. It may be given by name, or broadcast."""
        part, name, entries, _ = self.declared[path]
        shape, axes = part.table_shape(name), part.axes(name, self.states)
        if (by_term := _by_term(place, given, axes[-1], self.states, kind)) is not None:
            return np.broadcast_to(by_term, shape)
        if isinstance(part, Logit) and len(shape) == 3 and _is_table(given, shape[:2]):
            given = np.asarray(given)[..., None]  # One value for all the terms of a move.
        if kind == "mask" and isinstance(given, Mapping) and len(shape) > 1:
            given = {
                state: np.full(shape[1:], row) if np.isscalar(row) else row
                for state, row in given.items()
            }
        table = _broadcast(place, given, axes, shape, kind, keeps_sparse=entries.shape != shape)
        return part.entries(name, table)


def _is_table(given: Any, shape: tuple[int, ...]) -> bool:
    return isinstance(given, list | tuple | np.ndarray) and np.array(given, object).shape == shape


def _by_term(place: str, given: Any, terms: Alphabet | None, states: Alphabet, kind: str) -> Any:
    """A value for each term of a formula, if that is how they are given; or else None.

    A mask may be a term's name or a list of them, and anything may be a dict by term.
    """
    if terms is None or terms.noun != TERM:
        return None
    if kind == "mask" and isinstance(given, str | list | tuple):
        names = [given] if isinstance(given, str) else given
        if names and all(isinstance(name, str) for name in names):
            given = dict.fromkeys(names, True)
    if not isinstance(given, Mapping) or not all(map(np.isscalar, given.values())):
        return None
    if all(states.find(name) is not None and terms.find(name) is None for name in given):
        return None
    spelt = {"".join(str(term).split()): term for term in terms.names}  # Spaces do not count.
    given = {spelt.get("".join(str(name).split()), name): each for name, each in given.items()}
    return _broadcast(place, given, [terms], (len(terms),), kind)


def _broadcast(
    place: str,
    given: Any,
    axes: Sequence[Alphabet | None],
    shape: tuple[int, ...],
    kind: str = "values",
    keeps_sparse: bool = False,
) -> Any:
    is_one = np.isscalar(given) or given is None
    numbers = read_numbers(place, [given] if is_one else with_labels(given), axes, keeps_sparse)
    if kind == "mask":
        require(place, numbers, lambda m: (m == 0) | (m == 1), "is not True or False")
    if kind == "pseudo-counts":
        require(place, numbers, lambda counts: counts > -1, "must be more than -1")
    values = numbers.values.astype(bool) if kind == "mask" else numbers.values
    if values.shape == shape:
        return values
    if kind == "mask" and values.shape == shape[:1]:
        values = values.reshape(-1, *[1] * (len(shape) - 1))
    elif values.squeeze().shape == tuple(length for length in shape if length > 1):
        values = values.reshape(shape)
    try:
        return np.broadcast_to(values, shape)
    except ValueError:
        raise HMMError(f"{place} has shape {numbers.shape}, but needs {shape}.") from None


def _are_sums_of_squares(totals: Floats) -> bool:
    matrices = totals if totals.ndim == 3 else totals[:, None, None]
    rounding = 1e-10 * abs(matrices).max()
    is_symmetric = abs(matrices - matrices.mT).max() <= rounding
    return bool(is_symmetric and np.linalg.eigvalsh(matrices).min() >= -rounding)
