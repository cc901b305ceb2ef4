"""What a fit keeps of its data and options, so that its errors can be worked out later."""

from __future__ import annotations

import math
from collections.abc import Mapping, Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from hmmx.errors import HMMError

if TYPE_CHECKING:
    from hmmx.arrays import Booleans
    from hmmx.learning.data.dataset import Dataset
    from hmmx.learning.objective import Objective
    from hmmx.learning.uncertainty.information import Curvature
    from hmmx.model import HMM


class Starting(NamedTuple):
    """Where a fit began, in the terms that `Search` takes."""

    n_starts: int
    given: Set[str]
    has_first_start: bool
    is_anonymous: bool


@dataclass(frozen=True, eq=False)
class Setting:
    """A fitted model among the others that its fit could have chosen.

    States are put in another order only where the options treat them all alike. So the masks, ties
    and priors of the objective hold for the reported order too.

    Attributes:
        model: as reported, except that a stationary start still follows the transitions.
        kept: the data, or None if it has been let go.
        floored: by parameter, the entries that are held at a floor.
    """

    model: HMM
    log_likelihood: float
    objective: Objective
    kept: Dataset | None
    n_sequences: int
    floored: Mapping[str, Booleans]
    max_iter: int
    tol: float
    starting: Starting

    @property
    def has_priors(self) -> bool:
        return bool(self.objective.rules.prior)

    def data(self) -> Dataset:
        """The data of the fit. Data that was too large to copy may have been changed since."""
        if self.kept is None:
            raise HMMError(
                "this needs the data, which the fit no longer holds. On Dask, pass "
                "standard_errors=True to hmmx.distributed.fit. Otherwise fit again from fit.model."
            )
        [now] = self.kept.gather([(self.model, "score")])
        if not math.isclose(now.log_likelihood, self.log_likelihood, rel_tol=1e-9, abs_tol=1e-7):
            raise HMMError(
                f"the data has changed since the fit: its log-likelihood is now "
                f"{now.log_likelihood:.12g}, and was {self.log_likelihood:.12g}. Fit it again."
            )
        return self.kept

    @cached_property
    def curvature(self) -> Curvature:
        from hmmx.learning.uncertainty.information import measure_curvature

        return measure_curvature(self)

    def without_data(self) -> Setting:
        """A copy that keeps only what has been worked out already."""
        lighter = replace(self, kept=None)
        vars(lighter).update(vars(self), kept=None)
        return lighter

    def __getstate__(self) -> dict[str, Any]:
        """Data that lives on other machines cannot travel with a pickle."""
        is_portable = self.kept is None or self.kept.shards_in_memory is not None
        return vars(self if is_portable else self.without_data())
