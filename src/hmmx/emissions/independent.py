"""The common part of families whose features are independent given the state.

Inside them time is the last axis, which is where NumPy is quick: observations are D×T,
parameters K×D×1, and results K×D×T. Missing values are dealt with here, once.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from hmmx import limits
from hmmx.arrays import Booleans, Floats
from hmmx.emissions.base import Emissions
from hmmx.emissions.links import Link
from hmmx.emissions.numeric import tails_of
from hmmx.errors import HMMError
from hmmx.parameters.derivatives import Derivatives
from hmmx.sums import Statistics, by_blocks, total

_UNSEEN = 0.5  # Stands in for a feature with no value at all.


class Independent(Emissions):
    """A family gives `log_densities` and `constraints`, as if nothing were ever missing.

    Where the M step has a closed form, `terms` and `update` make a fit quicker.

    A family takes a formula once it names a `link` and a `mean_parameter`. That parameter may then
    have a value for each step, K×D×T, which `over_time` lets through.

    Attributes:
        link: how the sum of a formula's terms, the predictor, gives the mean.
        mean_parameter: the parameter that the formula takes over.
        is_shifted_by_its_mean: whether an observation is its mean plus noise.
    """

    link: ClassVar[Link | None] = None
    mean_parameter: ClassVar[str] = "means"
    is_shifted_by_its_mean: ClassVar[bool] = False

    @abstractmethod
    def log_densities(self, x: Floats) -> Floats:
        """K×D×T: the log density of each of the D×T values in each state."""

    def terms(self, x: Floats) -> dict[str, Floats]:
        """What to sum over time: arrays that broadcast to K×D×T.

        `update` receives their weighted sums under the same names, and the weights' as "count".
        """
        return {"total": x}

    def distribution(self) -> Any:
        """The states as one frozen distribution of scipy.stats, with parameters K×D×1."""
        raise HMMError(f"{type(self).__name__} has no distribution function, and so no residuals.")

    def per_feature(self, name: str, given: Any) -> Floats:
        """Read a parameter: K values or K×D. Later ones may give one value for all D features."""
        is_first = not self._typed
        values = self.per_state(name, given)
        if is_first:
            self.n_features = values[0].size
            return values
        first_name = next(iter(self._typed))
        shape = getattr(self, first_name).shape
        if values.shape == shape:
            return values
        if values[0].size != 1:
            raise HMMError(f"{name} has shape {values.shape}, but {first_name} {shape}.")
        return self.per_state(name, values.repeat(self.n_features).reshape(shape))

    def table(self, values: Floats) -> Floats:
        """A parameter as K×D."""
        return values.reshape(self.n_states, -1)

    def over_time(self, values: Floats) -> Floats:
        """A parameter as K×D×1, unless it has a value for each step already."""
        return values if values.ndim == 3 else values.reshape(self.n_states, -1, 1)

    @classmethod
    def by_mean(cls) -> type[Independent]:
        """This family in a form whose other parameters stay put while a formula moves the mean."""
        return cls

    def with_means(self, means: Floats) -> Self:
        """An unchecked copy with these means, and the other parameters as they are."""
        return self.unchecked(**{self.mean_parameter: means})

    def at_predictors(self, predictors: Floats) -> Self:
        assert self.link is not None
        return self.with_means(self.link.mean(predictors))

    def log_densities_at(self, predictors: Floats, x: Floats) -> Floats:
        """K×D×T, given as many predictors."""
        return self.at_predictors(predictors).log_densities(x)

    def predictor_derivatives(self, x: Floats) -> tuple[Floats, Floats] | None:
        """The slopes of `log_densities` by the predictor, and the information. None differences."""
        return None

    def log_density(self, encoded: Floats) -> Floats:
        is_long = len(encoded) > limits.MAX_WORKED_STEPS  # A worked solution does without Numba.
        if is_long and (table := self.compiled_table(encoded)) is not None:
            return table
        result = np.empty((len(encoded), self.n_states))

        def fill(steps: slice) -> None:
            x, gaps = time_last(encoded[steps])
            densities = self.log_densities(x)
            if gaps is not None:
                densities = np.where(gaps, 0, densities)
            result[steps] = (densities.sum(axis=1) if len(x) > 1 else densities[:, 0]).T

        by_blocks(fill, len(encoded), self.n_states * self.n_features)
        return result

    def statistics(self, encoded: Floats, posteriors: Floats) -> Statistics:
        if not self.has_closed_form:
            return super().statistics(encoded, posteriors)
        return self._summed(self.summed_terms, encoded, posteriors)

    def summed_terms(self, x: Floats, weights: Floats) -> Statistics:
        """What `update` takes, from D×T values and weights that broadcast to K×D×T."""
        terms = {"count": np.ones(x.shape), **self.terms(x)}
        return {name: np.einsum("...t,...t", term, weights) for name, term in terms.items()}

    def derivatives(
        self, encoded: Floats, posteriors: Floats, with_information: bool
    ) -> Derivatives:
        """Each feature of each state has its own entries, so all are differenced at once."""
        if any(each.size != self.n_states * self.n_features for each in self.arrays().values()):
            return super().derivatives(encoded, posteriors, with_information)

        def sums(x: Floats, weights: Floats) -> Statistics:
            shape = (self.n_states * self.n_features, x.shape[1])
            weights = np.broadcast_to(weights, (self.n_states, *x.shape)).reshape(shape)
            return self.differenced(
                lambda family: family.log_densities(x).reshape(shape), weights, with_information
            )

        return self._summed(sums, encoded, posteriors)

    def _summed(
        self, sums: Callable[[Floats, Floats], Statistics], encoded: Floats, posteriors: Floats
    ) -> Statistics:
        """The total of `sums(x, weights)` over blocks of steps. A missing value has no weight."""

        def block(steps: slice) -> Statistics:
            x, gaps = time_last(encoded[steps])
            weights = np.ascontiguousarray(posteriors[steps].T)[:, None]
            return sums(x, weights if gaps is None else weights * ~gaps)

        statistics: Statistics = total(
            by_blocks(block, len(encoded), self.n_states * self.n_features)
        )
        return statistics

    def tails(self, encoded: Floats) -> Floats:
        return np.moveaxis(tails_of(self.distribution(), encoded.T), -1, 1)


def time_last(encoded: Floats) -> tuple[Floats, Booleans | None]:
    """D×T values, and their gaps. A value that was seen stands in, since it can be scored."""
    x = np.ascontiguousarray(encoded.T)
    gaps = np.isnan(x)
    if not np.count_nonzero(gaps):
        return x, None
    stand_ins = np.nan_to_num(np.fmin.reduce(x, axis=1, keepdims=True), nan=_UNSEEN)
    return np.where(gaps, stand_ins, x), gaps
