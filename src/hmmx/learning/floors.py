"""The floors that stop a state shrinking on to one value, from the data or from the user."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Booleans
from hmmx.emissions import Emissions, correlated
from hmmx.errors import HMMError
from hmmx.learning.data.dataset import Dataset
from hmmx.learning.data.shard import Shard
from hmmx.learning.options import NamedParameters
from hmmx.model import HMM
from hmmx.parameters.constraints import Bounds, Covariance
from hmmx.parameters.reading import read_numbers

_SAMPLE_STEPS = 4096
_BLOCK_STEPS = 16_384


class Floors:
    """The bounds of one fit.

    They come from a sample, which may miss a rare narrow state. So when a state first meets its
    floor, its own steps are fetched from all the data, and may lower it.

    Attributes:
        bounds: by parameter. They are changed in place, and only ever relaxed.
        raised_by_user: the parameters whose floor the user has set above the automatic one.
    """

    def __init__(self, emissions: Emissions, data: Dataset, sample: Shard | None = None) -> None:
        self._emissions, self._data = emissions, data
        self.bounds: dict[str, Bounds] = {}
        self.raised_by_user: set[str] = set()
        self._set_by_user: set[str] = set()
        self._examined: set[int] = set()
        if type(emissions).bounds is not Emissions.bounds:
            self.bounds = emissions.bounds((sample or data.sample(_SAMPLE_STEPS)).data.values)

    def take_from_user(self, floor: Any, parameters: NamedParameters) -> None:
        """Take the user's floors: one for every variance and scale, or some by name."""
        spreads = [path for path, bounds in self.bounds.items() if np.all(bounds.low > 0)]
        is_named = isinstance(floor, Mapping)
        for name, given in parameters.entries(floor) if is_named else [("emissions", floor)]:
            place = f"floor[{name!r}]" if is_named else "floor"
            if not (paths := [path for path in parameters.find(name, "floor") if path in spreads]):
                known = f"Choose from {spreads}." if spreads else "This model has none."
                raise HMMError(f"{place} must be for variances, covariances or scales. {known}")
            least = read_numbers(place, [given] if np.isscalar(given) else given, (None,)).values
            if not (least > 0).all():
                raise HMMError(f"{place} is {given!r:.60}. A floor must be positive.")
            for path in paths:
                automatic = self.bounds[path].low
                if least.shape not in ((1,), automatic.shape[1:]):
                    raise HMMError(f"{place} needs one number, or one for each feature of {path}.")
                self.bounds[path] = self.bounds[path]._replace(low=np.full_like(automatic, least))
                self._set_by_user.add(path)
                if (least > automatic).all():
                    self.raised_by_user.add(path)

    def raised(self, model: HMM, fixed: Mapping[str, Booleans]) -> HMM:
        """A starting model with its free spreads brought up to the user's floors."""
        declared, raised = model.declared(), {}
        for path in self._set_by_user:
            values, low = declared[path].values, self.bounds[path].low
            if isinstance(declared[path].constraint, Covariance) and low.ndim < values.ndim:
                enough = correlated.at_least(values, low)[0]
            else:
                enough = np.maximum(values, low)
            raised[path] = np.where(fixed.get(path, False), values, enough)
        return model.unchecked(**raised)

    def lower_for(self, model: HMM, bounded: Mapping[str, Booleans]) -> bool:
        """Consult the steps of any state that is newly on a floor. Say whether there was one."""
        if self._data.n_steps <= _SAMPLE_STEPS:
            return False
        paths = (bounded.keys() & self.bounds.keys()) - self._set_by_user
        floored = {int(state) for path in paths for state in bounded[path].nonzero()[0]}
        if not (states := sorted(floored - self._examined)):
            return False
        self._examined.update(states)
        sample = self._data.sample(_SAMPLE_STEPS).data.values
        found = self._data.visit(partial(_steps_of, model.emissions, states))
        for by_shard in zip(*found, strict=True):
            own = np.concatenate(by_shard)[:_SAMPLE_STEPS]
            for path, new in self._emissions.bounds(np.concatenate([sample, own])).items():
                if path not in self._set_by_user:
                    low, high = self.bounds[path]
                    self.bounds[path] = Bounds(np.minimum(low, new.low), np.maximum(high, new.high))
        return True


def _steps_of(emissions: Emissions, states: list[int], _: int, shard: Shard) -> list[NDArray[Any]]:
    """For each of these states, the first observations that it explains best."""
    values = shard.data.values
    owners = np.empty(len(values), np.int32)
    for start in range(0, len(values), _BLOCK_STEPS):
        block = slice(start, start + _BLOCK_STEPS)
        owners[block] = emissions.log_density(values[block]).argmax(axis=1)
    owners[emissions.missing_steps(values)] = -1
    return [values[np.flatnonzero(owners == state)[:_SAMPLE_STEPS]] for state in states]
