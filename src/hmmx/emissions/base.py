"""What every family of emissions provides."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Floats, Integers
from hmmx.data.sequences import is_one_word
from hmmx.emissions.numeric import Extent, encode_numbers, refuse, standardise
from hmmx.emissions.per_state import PerState
from hmmx.emissions.rules import Bounds, Rules
from hmmx.emissions.sums import Statistics
from hmmx.errors import HMMError, suggestion

if TYPE_CHECKING:
    from hmmx import engine

_SETTLING_ROUNDS = 4
_LARGEST_FITTED = 1e140


class Emissions(PerState, ABC):
    """A distribution of observations for each state. Immutable.

    Inference needs only `log_density`. Fitting from given values also needs `statistics` and
    `update`, and fitting from nothing needs `blank`. Everything else has a default.

    Attributes:
        family: the name in model files.
        n_features: D, the numbers in one observation, as the default `encode` expects them.
        distributions: the parameters whose rows sum to 1.
        keeps_zeros: the parameters in which a zero can never be learned away.
        magnitudes, offsets: the parameters that may take any positive value, and any value.
            A fit from nothing extrapolates these to converge sooner.
        priors: the parameters that take a prior, and whether as pseudo-counts or PseudoData.
    """

    family: ClassVar[str]
    distributions: ClassVar[tuple[str, ...]] = ()
    keeps_zeros: ClassVar[tuple[str, ...]] = ()
    magnitudes: ClassVar[tuple[str, ...]] = ()
    offsets: ClassVar[tuple[str, ...]] = ()
    priors: ClassVar[Mapping[str, type]] = {}
    n_features: int = 1

    # Inference

    @abstractmethod
    def log_density(self, encoded: NDArray[Any]) -> Floats:
        """T×K: log P(observation | state), and 0 for what is missing."""

    def sample(self, states: Integers, rng: np.random.Generator) -> NDArray[Any]:
        """An observation for each of the given states, in a form that `encode` accepts."""
        raise HMMError(f"{type(self).__name__} emissions cannot be sampled.")

    def moments(self) -> tuple[Floats, Floats] | None:
        """The mean and the variance in each state (K or K×D), if the observations have them."""
        return None

    def tails(self, encoded: NDArray[Any]) -> Floats:
        """2×T×K×D: the probabilities below and above each value, with half its own in each."""
        raise HMMError(f"{type(self).__name__} emissions have no order, and so no residuals.")

    def encode(self, values: Any) -> NDArray[Any]:
        """One sequence, validated, with time first. By default T×D floats, NaN where missing."""
        return encode_numbers(values, self.n_features)

    def is_value(self, text: str) -> bool:
        """Whether this text is a single observation, and so is not to be split."""
        return is_one_word(text)

    def missing_steps(self, encoded: NDArray[Any]) -> Integers:
        """The indices of the steps at which nothing was observed."""
        gaps = np.isnan(encoded)
        return np.flatnonzero(gaps.all(axis=1) if gaps.any() else False)

    def scores(self, encoded: NDArray[Any]) -> engine.Scores:
        """The densities in the form that the engine reads, a block at a time."""
        from hmmx import engine

        def block(start: int, stop: int) -> Floats:  # A user's own family may be at fault.
            densities, shape = self.log_density(encoded[start:stop]), (stop - start, self.n_states)
            if densities.shape != shape or not densities.max(initial=0) < np.inf:
                raise HMMError(
                    f"{type(self).__name__}.log_density must give steps × states, here {shape}, "
                    "with no NaN or +inf, and with 0 for a missing step."
                )
            return densities

        return engine.LogScores(block)

    # Fitting from given values

    def statistics(self, encoded: NDArray[Any], posteriors: Floats) -> Statistics:
        """Sums over some steps, weighted by T×K posteriors. Those of two chunks must add."""
        raise self._cannot_fit("statistics")

    def update(self, statistics: Statistics, rules: Rules) -> Self:
        """The M step: the values that best explain this family's own statistics."""
        raise self._cannot_fit("update")

    def _cannot_fit(self, method: str) -> HMMError:
        return HMMError(
            f"{type(self).__name__} emissions cannot be fitted: they have no {method} method. "
            "To fit the rest of the model, pass fixed='emissions'."
        )

    def bounds(self, sample: NDArray[Any]) -> dict[str, Bounds]:
        """Limits that stop a state shrinking on to one value. They admit the present values."""
        return {}

    def log_prior(self, rules: Rules) -> float:
        """What the priors add to the objective, up to a constant."""
        return sum(rules.log_dirichlet(name, getattr(self, name)) for name in self.distributions)

    def n_free(self, rules: Rules) -> int:
        """How many parameters a fit that starts here is free to choose."""
        count = 0
        for name in self._typed:
            values = getattr(self, name)
            free = rules.free(name, values, name in self.keeps_zeros)
            count += free.sum() - (free.any(axis=1).sum() if name in self.distributions else 0)
        return int(count)

    def leaves(self) -> dict[str, tuple[Emissions, str]]:
        """For each name in `arrays`, the family that holds the parameter and what it calls it."""
        return {name: (self, name) for name in self._typed}

    # Fitting from nothing

    @classmethod
    def spec(cls, *arguments: Any, **options: Any) -> Spec:
        """This family with options, to be fitted from nothing. They are those of `blank`."""
        signature = inspect.signature(cls.blank)
        valid = list(signature.parameters)[2:]
        for name in options.keys() - valid:
            hint = suggestion(name, valid) if valid else "It has none."
            raise HMMError(f"{cls.__name__} has no option {name!r}. {hint}")
        try:
            bound = signature.bind(None, None, *arguments, **options)
        except TypeError as error:
            raise HMMError(f"{cls.__name__}.spec({', '.join(valid)}): {error}.") from None
        return Spec(cls, dict(list(bound.arguments.items())[2:]))

    @classmethod
    def survey(cls, values: Any, options: Mapping[str, Any]) -> Any:
        """What `blank` must know of the data as given. Surveys add, as statistics do."""
        x = encode_numbers(values)
        refuse(x, abs(x) > _LARGEST_FITTED, "is too large to square. Use larger units.")
        return Extent.of(x)

    @classmethod
    def blank(cls, survey: Any, n_states: int) -> Self:
        """States that are all alike, and under which all the surveyed data is possible."""
        raise HMMError(f"{cls.__name__} cannot be fitted from nothing. Give a starting model.")

    def features(self, encoded: NDArray[Any]) -> Floats:
        """T×F numbers of about unit size, which are close where observations are alike."""
        return standardise(encoded)

    def started(
        self, encoded: NDArray[Any], posteriors: Floats, rules: Rules, rng: np.random.Generator
    ) -> Self:
        """Starting values for states that share the steps as `posteriors` say."""
        family = self
        for _ in range(_SETTLING_ROUNDS):
            turn = rules.for_update()
            family = family.update(family.statistics(encoded, posteriors), turn)
            if not turn.attempted:
                break
        return family

    def positions(self) -> Floats:
        """K×F: numbers by which to put the states in order, the first column first."""
        values = self.moments() or tuple(self.arrays().values())
        return np.hstack([each.reshape(self.n_states, -1) for each in values])


@dataclass(frozen=True)
class Spec:
    """A family and its options, without values: what `Gaussian.spec(...)` returns."""

    family: type[Emissions]
    options: dict[str, Any] = field(default_factory=dict)

    def survey(self, values: Any) -> Any:
        return self.family.survey(values, self.options)

    def blank(self, survey: Any, n_states: int) -> Emissions:
        return self.family.blank(survey, n_states, **self.options)
