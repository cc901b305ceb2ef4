"""Fitting a fit's model again, to many sets of simulated data."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from hmmx import limits
from hmmx.engine.threads import parallel_map
from hmmx.errors import HMMError
from hmmx.inference.problem import generator, whole_number
from hmmx.learning.baum_welch import BaumWelch, Climb
from hmmx.learning.data.dataset import Dataset
from hmmx.learning.data.partitions import InMemory
from hmmx.learning.data.shard import Shard
from hmmx.learning.objective import Objective
from hmmx.learning.search.plan import Search, n_starts
from hmmx.learning.uncertainty.setting import Setting
from hmmx.progress import progress

_Result = TypeVar("_Result")

_TOL, _MAX_ITER = 1e-6, 1000  # For a fit whose own limits would not let a refit converge.
_LEAST_PROBABILITY, _LEAST_CASES = 1e-3, 0.1
_WORTH_THREADS = 20_000  # Steps × states. With fewer, threads only queue for the interpreter.


class Refitter:
    """Fits new data under the options of one fit."""

    def __init__(self, setting: Setting) -> None:
        self._setting, objective = setting, setting.objective
        # Baum-Welch hardly leaves a probability near 0, which would make its error seem 0 too.
        least = min(_LEAST_PROBABILITY, _LEAST_CASES / setting.data().n_steps)
        self.start = objective.space.lifted(setting.model, least)
        space = objective.space.at(self.start)
        self.objective = Objective(space, objective.rules.prior, objective.rules.bounds)

    def from_the_fit(self, shard: Shard) -> tuple[Climb, bool]:
        """The climb from the fitted values, and whether it converged."""
        baum_welch = self._baum_welch(shard, self.objective)
        baum_welch.climb([climb := Climb(self.start, has_momentum=True)])
        return climb, climb.has_settled(baum_welch.least_gain())

    def from_many_starts(self, shard: Shard, rng: np.random.Generator) -> Climb:
        """The best climb of a search like the fit's own, or of a default one if it made none."""
        count, given, has_first_start, is_anonymous = self._setting.starting
        objective = self.objective if has_first_start else self._setting.objective
        baum_welch = self._baum_welch(shard, objective)
        if count == 1:
            count = n_starts(None, self.start, baum_welch.data, is_given=False)
        search = Search(baum_welch, count, given, rng, has_first_start, is_anonymous)
        return search.run(baum_welch.data.search_sample())

    def _baum_welch(self, shard: Shard, objective: Objective) -> BaumWelch:
        data = Dataset(InMemory([shard]), self.start.emissions)
        max_iter, tol = max(self._setting.max_iter, _MAX_ITER), self._setting.tol or _TOL
        return BaumWelch(data, objective, max_iter, tol)


def replicate(
    one: Callable[[np.random.Generator], _Result], n: int, rng: Any, size: int, is_shown: bool
) -> list[_Result]:
    """n results, each from a generator of its own, so that threads make no difference to them.

    Args:
        size: the steps times the states in one replicate.
    """
    if (n := whole_number("n", n, 2)) > limits.MAX_REFITS:
        raise HMMError(f"n is {n:,}; the limit is {limits.MAX_REFITS:,}.")
    seeds = generator(rng).integers(2**63, size=n).tolist()
    with progress("Refitting", n, is_shown) as update:

        def run(seed: int) -> _Result:
            with np.errstate(under="ignore"):
                result = one(np.random.default_rng(seed))
            update(advance=1)
            return result

        return parallel_map(run, seeds) if size > _WORTH_THREADS else list(map(run, seeds))
