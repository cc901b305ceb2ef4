"""Reading `fixed`, `prior` and `initial`, which all speak of parameters by name."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from hmmx.arrays import Floats
from hmmx.data.alphabet import Alphabet
from hmmx.emissions import Mixture, PseudoData
from hmmx.errors import HMMError, suggestion
from hmmx.learning.estimate import Estimate
from hmmx.parameters.reading import is_sparse, read_numbers, require, with_labels


class Parameters:
    """The parameters of a model, found by their names or by the names of their groups."""

    def __init__(self, estimate: Estimate, states: Alphabet) -> None:
        self.estimate, self.states = estimate, states
        self.arrays, self.leaves = estimate.arrays(), estimate.emissions.leaves()

    def read_fixed(self, fixed: Any) -> dict[str, Any]:
        """A mask for each parameter that has frozen entries."""
        if isinstance(fixed, str):
            fixed = [fixed]
        if not isinstance(fixed, Iterable):
            raise HMMError(f"fixed is {fixed!r}. Give names of parameters, or a dict of masks.")
        if not isinstance(fixed, Mapping):
            fixed = dict.fromkeys(map(str, fixed), True)
        masks: dict[str, Any] = {}
        for name, given in self._entries(fixed):
            for path in self._find(name, "fixed"):
                mask = self._read(f"fixed[{name!r}]", given, path, "mask")
                masks[path] = mask + masks[path] if path in masks else mask
        return {path: mask for path, mask in masks.items() if mask.sum()}

    def read_prior(self, prior: Any) -> dict[str, Any]:
        """Pseudo-counts or PseudoData for each parameter that has a prior."""
        priors, is_named = {}, isinstance(prior, Mapping)
        for name, given in self._entries(prior) if is_named else [("all", prior)]:
            kind = PseudoData if isinstance(given, PseudoData) else float
            paths = self._find(name, "prior") if is_named else list(self.arrays)
            if not (takers := [path for path in paths if self._prior_kind(path) is kind]):
                forms = {float: "pseudo-counts", PseudoData: "hmmx.PseudoData(total, count)"}
                form = next((forms[k] for p in paths if (k := self._prior_kind(p))), "no prior")
                raise HMMError(f"prior[{name!r}] cannot be used: {name} takes {form}.")
            for path in takers:
                priors[path] = self._one_prior(f"prior[{name!r}]", given, path)
        return priors

    def with_initial(self, initial: Any) -> tuple[Estimate, set[str]]:
        """The model with some values given, and the names of those."""
        if not isinstance(initial, Mapping):
            raise HMMError(f"initial is {initial!r:.60}. Give a dict of values by parameter name.")
        given = {
            path: self._read(f"initial[{name!r}]", values, path, "values")
            for name, values in self._entries(initial)
            for path in self._find(name, "initial")
        }
        chain = {name: given[name] for name in given.keys() - self.leaves}
        if self.estimate.end is not None and len(chain.keys() & {"transitions", "end"}) == 1:
            raise HMMError("initial needs both transitions and end, or neither.")
        emissions = self.estimate.emissions.unchecked(
            **{n: given[n] for n in given if n not in chain}
        )
        model = self.estimate._replace(emissions=emissions, **chain).model(self.states)
        return Estimate(model.start, model.transitions, model.end, model.emissions), set(given)

    def _entries(self, by_name: Mapping[Any, Any], group: str = "") -> Iterator[tuple[str, Any]]:
        """Names and values, with {"step": {"shapes": …}} read as {"step.shapes": …}."""
        for key, given in by_name.items():
            name = f"{group}{key}"
            if isinstance(given, Mapping) and any(
                self.states.find(inner) is None and self._paths(f"{name}.{inner}")
                for inner in given
            ):
                yield from self._entries(given, f"{name}.")
            else:
                yield name, given

    def _paths(self, name: str) -> list[str]:
        """What a name covers. It is a parameter's, or any part of "emissions.step.shapes"."""
        if name in self.arrays:
            return [name]
        if name == "components" and isinstance(self.estimate.emissions, Mixture):
            return [path for path in self.leaves if path != "weights"]
        return [path for path in self.leaves if f".{name}." in f".emissions.{path}."]

    def _find(self, name: str, option: str) -> list[str]:
        if (paths := self._paths(name)) or name == "emissions":  # Precomputed has no parameters.
            return paths
        valid = dict.fromkeys(
            [*self.arrays, *(own for _, own in self.leaves.values()), "emissions"]
        )
        raise HMMError(f"{option} names {name!r}, which the model lacks. {suggestion(name, valid)}")

    def _prior_kind(self, path: str) -> type | None:
        if path not in self.leaves:
            return float
        family, name = self.leaves[path]
        return family.priors.get(name)

    def _one_prior(self, place: str, given: Any, path: str) -> Any:
        if not isinstance(given, PseudoData):
            return self._read(place, given, path, "pseudo-counts")
        total = self._read(f"{place}.total", given.total, path, "values")
        count = self._read(f"{place}.count", given.count, "start", "values")[:, None]
        family, name = self.leaves[path]
        if count.min() < 0 or (total.min() < 0 and name in family.magnitudes):
            raise HMMError(f"{place} is negative: {given!r:.200}.")
        if name == "covariances" and not _are_sums_of_squares(total):
            raise HMMError(f"{place}.total must be symmetric and positive semi-definite.")
        if name in ("rates", "means") and total[count[:, 0] == 0].any():
            raise HMMError(f"{place} has a total but a count of 0. Give a positive count.")
        return PseudoData(total, count)

    def _read(self, place: str, given: Any, path: str, kind: str) -> Any:
        """An array in the parameter's shape. It may be given by name, or broadcast."""
        shape = self.arrays[path].shape
        family = self.leaves[path][0] if path in self.leaves else None
        axes = self.states, self.states if family is None else getattr(family, "alphabet", None)
        if kind == "mask" and isinstance(given, Mapping) and len(shape) > 1:
            given = {
                state: np.full(shape[1:], row) if np.isscalar(row) else row
                for state, row in given.items()
            }
        is_one = np.isscalar(given) or given is None
        keeps_sparse = is_sparse(self.arrays[path])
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
            raise HMMError(f"{place} has shape {numbers.shape}, but {path} has {shape}.") from None


def _are_sums_of_squares(totals: Floats) -> bool:
    matrices = totals if totals.ndim == 3 else totals[:, None, None]
    rounding = 1e-10 * abs(matrices).max()
    is_symmetric = abs(matrices - matrices.mT).max() <= rounding
    return bool(is_symmetric and np.linalg.eigvalsh(matrices).min() >= -rounding)
