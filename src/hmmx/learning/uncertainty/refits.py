"""Fitting a fit's model again, to many sets of simulated data."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hmmx import limits
from hmmx.arrays import Floats, slices
from hmmx.engine.threads import parallel_map
from hmmx.errors import HMMError
from hmmx.inference.problem import generator, whole_number
from hmmx.learning.baum_welch import BaumWelch, Climb
from hmmx.learning.data.dataset import Dataset
from hmmx.learning.data.partitions import InMemory
from hmmx.learning.data.shard import Shard
from hmmx.learning.objective import Objective
from hmmx.learning.search.plan import Search, n_starts
from hmmx.learning.uncertainty.lockstep import (
    FEWEST_TOGETHER,
    can_go_in_lockstep,
    climb_in_lockstep,
)
from hmmx.learning.uncertainty.setting import Setting
from hmmx.model import HMM
from hmmx.progress import progress

_Result = TypeVar("_Result")

_TOL, _MAX_ITER = 1e-6, 1000  # For a fit whose own limits would not let a refit converge.
_LEAST_PROBABILITY, _LEAST_CASES = 1e-3, 0.1
_CELLS_PER_BATCH = 170_000
_WORTH_THREADS = 20_000  # Steps × states. With fewer, threads only queue for the interpreter.


class Refit(NamedTuple):
    model: HMM
    log_likelihood: float
    has_converged: bool
    is_floored: bool
    posteriors: Floats | None = None  # If they came at no cost.


class Refitter:
    """Fits new data under the options of one fit."""

    def __init__(self, setting: Setting) -> None:
        self._setting, objective = setting, setting.objective
        # Baum-Welch hardly leaves a probability near 0, which would make its error seem 0 too.
        least = min(_LEAST_PROBABILITY, _LEAST_CASES / setting.data().n_steps)
        self.start = objective.space.lifted(setting.model, least)
        space = objective.space.at(self.start)
        self.objective = Objective(space, objective.rules.prior, objective.rules.bounds)

    def from_the_fit(self, shard: Shard, start: HMM | None = None) -> Refit:
        """The climb from the fitted values, or from a start that is part of the way up."""
        baum_welch = self._baum_welch(shard, self.objective)
        baum_welch.climb([climb := Climb(start or self.start, has_momentum=True)])
        has_converged = climb.has_settled(baum_welch.least_gain())
        return Refit(climb.model, climb.history[-1], has_converged, bool(climb.bounded))

    def many(self, shards: Sequence[Shard]) -> list[Refit]:
        """`from_the_fit` for each of some data sets that were simulated after one pattern."""
        if len(shards) < FEWEST_TOGETHER or not can_go_in_lockstep(self.objective, shards[0]):
            return [self.from_the_fit(shard) for shard in shards]
        least_gain = self._baum_welch(shards[0], self.objective).least_gain()
        reached = climb_in_lockstep(self.objective, shards, least_gain)
        return [
            Refit(each.model, each.log_likelihood, True, False, each.posteriors)
            if each.has_settled
            else self.from_the_fit(shard, each.model)
            for shard, each in zip(shards, reached, strict=True)
        ]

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


def batch_size(objective: Objective, pattern: Shard) -> int:
    """How many refits to make at once. It has no bearing on the threads, nor they on it."""
    if not can_go_in_lockstep(objective, pattern):
        return 1
    model = objective.structure
    size = _CELLS_PER_BATCH // (
        len(pattern.data.values) * model.n_states * model.emissions.n_features
    )
    return size if size >= 2 * FEWEST_TOGETHER else 1


def replicate(
    work: Callable[[list[np.random.Generator]], list[_Result]],
    n: int,
    rng: Any,
    *,
    n_together: int,
    n_cells: int,
    is_shown: bool,
) -> list[_Result]:
    """n results, each from a generator of its own, so that threads make no difference to them.

    Args:
        work: gives a result for each of up to `n_together` generators.
        n_cells: the steps times the states in one data set.
    """
    if (n := whole_number("n", n, 2)) > limits.MAX_REFITS:
        raise HMMError(f"n is {n:,}; the limit is {limits.MAX_REFITS:,}.")
    seeds = generator(rng).integers(2**63, size=n).tolist()
    with progress("Refitting", n, is_shown) as update:

        def run(batch: slice) -> list[_Result]:
            with np.errstate(under="ignore"):
                results = work([np.random.default_rng(seed) for seed in seeds[batch]])
            update(advance=len(results))
            return results

        batches, is_threaded = slices(n, n_together), n_together * n_cells > _WORTH_THREADS
        found = parallel_map(run, batches) if is_threaded else map(run, batches)
        return [result for results in found for result in results]
