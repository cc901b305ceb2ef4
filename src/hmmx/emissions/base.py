"""What every family of emissions provides."""

from __future__ import annotations

import inspect
import typing
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Booleans, Floats, Integers
from hmmx.data.sequences import is_one_word
from hmmx.emissions.numeric import (
    Extent,
    Range,
    encode_numbers,
    outside,
    refuse,
    standardise,
    steps_without_values,
)
from hmmx.errors import HMMError, suggestion
from hmmx.parameters.constraints import Bounds
from hmmx.parameters.derivatives import Derivatives
from hmmx.parameters.part import UNDECLARED, Part
from hmmx.parameters.rules import Rules
from hmmx.sums import Statistics, by_blocks

if TYPE_CHECKING:
    from hmmx import engine

Reader: TypeAlias = Callable[[str, int], NDArray[Any]]
"""Gives the values of a column, at a lag, for some rows."""

_SETTLING_ROUNDS = 4
_MOST_NUMERICAL_ROUNDS = 60
_SETTLED_GAIN = 0.003  # In the log density of an average step.
_SHORTEST_STRIDE = 1e-6
_LARGEST_FITTED = 1e140

if TYPE_CHECKING:  # With a default, a bare `HMM` is a model with any emissions.
    from typing_extensions import TypeVar

    Family = TypeVar("Family", bound="Emissions", covariant=True, default="Emissions")
else:
    Family = typing.TypeVar("Family", covariant=True)


class Emissions(Part, ABC):
    """A distribution of observations for each state. Immutable.

    Inference needs only `log_density`. Fitting also needs `constraints`, and fitting from nothing
    needs `blank`. `statistics` and `update` are a short cut where there is a closed form.

    Attributes:
        family: the name in model files.
        n_features: D, the numbers in one observation, as the default `encode` expects them.
        names_its_columns: whether `encode` finds its own columns in a frame, by name.
        has_formula: whether it reads covariates, and so is given the whole of a frame.
    """

    family: ClassVar[str]
    n_features: int = 1
    names_its_columns: bool = False
    has_formula: bool = False

    def __init_subclass__(cls, **options: Any) -> None:
        """A family that changes its parent's `log_density` cannot keep its parent's kernel."""
        super().__init_subclass__(**options)
        if "log_density" in vars(cls) and "compiled_table" not in vars(cls):
            cls.compiled_table = Emissions.compiled_table  # type: ignore[method-assign]

    def __new__(cls, *values: Any, **arguments: Any) -> Self:
        """With a formula in place of its means, a family gives a `Regression`."""
        if "formula" not in arguments and "coefficients" not in arguments:
            return super().__new__(cls)
        if not {"formula", "coefficients"}.isdisjoint(inspect.signature(cls.__init__).parameters):
            return super().__new__(cls)
        from hmmx.emissions.regression import regression_of

        if values:
            raise HMMError(f"with a formula, give every argument of {cls.__name__} by its name.")
        return typing.cast(Self, regression_of(cls, **arguments))

    # The distribution

    @abstractmethod
    def log_density(self, encoded: NDArray[Any]) -> Floats:
        """T×K: log P(observation | state), and 0 for what is missing."""

    def compiled_table(self, encoded: NDArray[Any]) -> Floats | None:
        """The same from a kernel, as a new array, if the family has one for these observations."""
        return None

    def log_table(self, encoded: NDArray[Any]) -> Floats:
        """The same by the quickest way, as a new array. Unlike `log_density`, it may load Numba."""
        if (table := self.compiled_table(encoded)) is not None:
            return table

        def block(steps: slice) -> Floats:  # A user's own family may be at fault.
            densities = self.log_density(encoded[steps])
            shape = (steps.stop - steps.start, self.n_states)
            if densities.shape != shape or not densities.max(initial=0) < np.inf:
                raise HMMError(
                    f"{type(self).__name__}.log_density must give steps × states, here {shape}, "
                    "with no NaN or +inf, and with 0 for a missing step."
                )
            return densities

        return np.concatenate(by_blocks(block, len(encoded), self.n_states), dtype=float)

    @property
    def support_ranges(self) -> Sequence[Range]:
        """The limits within which every number that is observed must lie."""
        return ()

    def outside_support(self, x: Floats) -> Iterable[tuple[Booleans, str]]:
        """Masks of the T×D numbers that no state could emit, each with what to say of one."""
        return outside(self.support_ranges, x)

    def sample(self, states: Integers, rng: np.random.Generator) -> NDArray[Any]:
        """An observation for each of the given states, in a form that `encode` accepts."""
        raise HMMError(f"{type(self).__name__} emissions cannot be sampled.")

    def given(self, read: Reader, states: Integers) -> Emissions:
        """A family without formulas, whose state n is `states[n]` at row n of some covariates."""
        if not self.has_formula:
            return self.repeated(states)
        parts: Mapping[str, Any] = self.parts
        given = {name: part.given(read, states) for name, part in parts.items()}
        return self.repeated(states).with_parts(given)

    def moments(self) -> tuple[Floats, Floats] | None:
        """The mean and the variance in each state (K or K×D), if the observations have them."""
        return None

    def redrawn(
        self, encoded: NDArray[Any], states: Integers, rng: np.random.Generator
    ) -> NDArray[Any]:
        """For a bootstrap: encoded observations from these states, with the gaps of `encoded`."""
        drawn = np.array(self.encode(self.sample(states, rng)))
        gaps = np.isnan(encoded) if encoded.dtype == float else self.missing_steps(encoded)
        drawn[gaps] = encoded[gaps]
        return drawn

    def tails(self, encoded: NDArray[Any]) -> Floats:
        """2×T×K×D: the probabilities below and above each value, with half its own in each."""
        raise HMMError(f"{type(self).__name__} emissions have no order, and so no residuals.")

    # Observations

    def encode(self, values: Any) -> NDArray[Any]:
        """One sequence, validated, with time first. By default T×D floats, NaN where missing."""
        if type(self).outside_support is Emissions.outside_support:
            return encode_numbers(values, self.n_features, support=self.support_ranges)
        x = encode_numbers(values, self.n_features)
        for wrong, complaint in self.outside_support(x):
            refuse(x, wrong, complaint)
        return x

    def encode_sequences(self, values: Any, offsets: Integers) -> NDArray[Any]:
        """Sequences laid end to end. Only a family that looks back minds where they meet."""
        return self.encode(values)

    @property
    def n_earlier_states(self) -> int:
        """How many states before its own an observation depends on."""
        return max(
            (getattr(part, "n_earlier_states", 0) for part in self.parts.values()), default=0
        )

    def in_column(self, name: str, observed: Sequence[str]) -> Self:
        """This family as the one for a column, in a model whose observations are `observed`."""
        return self

    def unscored_steps(self, encoded: NDArray[Any]) -> Integers:
        """The steps at which something observed goes unscored, for want of an earlier row."""
        return np.zeros(0, np.intp)

    def is_value(self, text: str) -> bool:
        """Whether this text is a single observation, and so is not to be split."""
        return is_one_word(text)

    def missing_steps(self, encoded: NDArray[Any]) -> Integers:
        """The indices of the steps at which nothing was observed."""
        return steps_without_values(encoded)

    def scores(self, encoded: NDArray[Any]) -> engine.Scores:
        """The densities in the form that the engine reads, a range of steps at a time."""
        import hmmx.engine

        return hmmx.engine.TableScores(lambda start, stop: self.log_table(encoded[start:stop]))

    # Fitting from given values

    @property
    def has_closed_form(self) -> bool:
        return type(self).update is not Part.update

    def statistics(self, encoded: NDArray[Any], posteriors: Floats) -> Statistics:
        """What `update` needs: sums over some steps, weighted by T×K posteriors. They must add."""
        names = [name for name, each in self.declared().items() if each.constraint is UNDECLARED]
        if names or self.has_closed_form:
            lack = f"constraints for {names[0]!r}" if names else "a statistics method"
            raise HMMError(
                f"{type(self).__name__} emissions cannot be fitted: they need {lack}. "
                "To fit the rest of the model, pass fixed='emissions'."
            )
        return self.derivatives(encoded, posteriors, with_information=True)

    def derivatives(
        self, encoded: NDArray[Any], posteriors: Floats, with_information: bool
    ) -> Derivatives:
        """Those of Σ posteriors × log densities. By differences, unless a family knows better."""
        return self.differenced(
            lambda family: family.log_density(encoded).T, posteriors.T, with_information
        )

    def bounds(self, sample: NDArray[Any]) -> dict[str, Bounds]:
        """Limits that stop a state shrinking on to one value. They admit the present values."""
        return {}

    # Fitting from nothing

    @classmethod
    def spec(cls, *arguments: Any, **options: Any) -> Spec[Self]:
        """This family with options, to be fitted from nothing: a `formula`, or those of `blank`."""
        signature = inspect.signature(cls.blank)
        valid = list(signature.parameters)[2:]
        if "formula" not in valid and (formula := options.pop("formula", None)) is not None:
            from hmmx.emissions.regression import RegressionSpec

            return RegressionSpec.of(cls.spec(*arguments, **options), formula)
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
        if not self.has_closed_form:
            return self._climbed(encoded, posteriors, rules)
        family = self
        for _ in range(_SETTLING_ROUNDS):
            turn = rules.for_update()
            family = family.update(family.statistics(encoded, posteriors), turn)
            if not turn.attempted:
                break
        return family

    def _climbed(self, encoded: NDArray[Any], posteriors: Floats, rules: Rules) -> Self:
        """Numerical updates, each shortened until it helps, for as long as any state gains."""

        def fits(family: Emissions) -> Floats:
            with np.errstate(all="ignore"):
                densities = np.where(posteriors > 0, family.log_density(encoded), 0)
            by_state: Floats = np.einsum("tk,tk->k", posteriors, densities)
            return by_state

        family, reached, enough = self, fits(self), _SETTLED_GAIN * posteriors.sum(axis=0)
        for _ in range(_MOST_NUMERICAL_ROUNDS):
            statistics, stride = family.statistics(encoded, posteriors), 1.0
            while True:
                candidate = family.update(statistics, rules.for_update(stride))
                if (gains := (found := fits(candidate)) - reached).sum() >= 0:
                    break
                if (stride := stride / 4) < _SHORTEST_STRIDE:
                    return family
            family, reached = candidate, found
            if (abs(gains) <= enough).all():
                break
        return family

    def levels_and_spreads(self) -> tuple[Floats, Floats] | None:
        """The typical value in each state, and the typical distance from it, if there are such."""
        moments = self.moments()
        return None if moments is None else (moments[0], np.sqrt(moments[1]))

    def positions(self) -> Floats:
        """K×F: numbers that order states of like level and spread, the first column first."""
        values = self.moments() or tuple(self.arrays().values())
        return np.hstack([each.reshape(self.n_states, -1) for each in values])


@dataclass(frozen=True)
class Spec(Generic[Family]):
    """A family and its options, without values: what `Gaussian.spec(...)` returns."""

    family: type[Family]
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def names_its_columns(self) -> bool:
        nested = [each for each in self.options.values() if isinstance(each, Spec | Mapping)]
        return (self.has_formula or self.family.names_its_columns) or any(
            isinstance(each, Mapping) or each.names_its_columns for each in nested
        )

    @property
    def has_formula(self) -> bool:
        """Whether this family, or a component of it, reads covariates."""
        listed = (
            each if isinstance(each, list | tuple) else [each] for each in self.options.values()
        )
        return any(isinstance(one, Spec) and one.has_formula for each in listed for one in each)

    def in_column(self, name: str, observed: Sequence[str]) -> Self:
        """As for a family with values."""

        def placed(option: Any) -> Any:
            if isinstance(option, list | tuple):
                return list(map(placed, option))
            return option.in_column(name, observed) if isinstance(option, Spec) else option

        if not self.has_formula:
            return self
        return replace(self, options={key: placed(each) for key, each in self.options.items()})

    def survey(self, values: Any) -> Any:
        return self.family.survey(values, self.options)

    def blank(self, survey: Any, n_states: int) -> Family:
        return self.family.blank(survey, n_states, **self.options)
