"""Emissions that come from one of several components in each state."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from hmmx import limits
from hmmx.arrays import Booleans, Floats, Integers
from hmmx.emissions.base import Emissions, Spec
from hmmx.emissions.columns import as_spec
from hmmx.emissions.composite import Composite
from hmmx.emissions.gaussian import Gaussian
from hmmx.errors import HMMError
from hmmx.parameters.constraints import Bounds, Simplex
from hmmx.parameters.derivatives import BlockDerivatives, Derivatives, prefixed
from hmmx.parameters.rules import Rules
from hmmx.parameters.ties import Tie
from hmmx.sums import Statistics, blocks, total

_Result = TypeVar("_Result")

_SHARED_AT_START = 0.02


class Mixture(Composite):
    """In state i, the observation comes from `components[c]` with probability `weights[i][c]`.

    Args:
        weights: K×C; each row sums to 1.
        components: C families, each with values for all K states. In `fixed` and `prior` their
            parameters are "0.means", "1.means" and so on, or "means" for all. They may be of
            different families, and an observation need only lie in the support of one.
        tied: whether Gaussian components have the same covariance within each state.
    """

    family = "mixture"
    constraints = {"weights": Simplex()}

    def __init__(self, weights: Any, components: Sequence[Emissions], tied: bool = False) -> None:
        self.weights = self.per_state("weights", weights, (2,))
        if not isinstance(components, list | tuple) or len(components) != self.weights.shape[1]:
            raise HMMError(
                f"the weights have {self.weights.shape[1]} columns, so components must be a list "
                "of as many families, each with a value or a row for every state."
            )
        self.parts = self._read_parts({str(c): p for c, p in enumerate(components)}, "component")
        first = self.components[0]
        if self.n_earlier_states:
            raise HMMError("an autoregression (ar=) cannot be a component of a mixture.")
        if any(_form(each) != _form(first) for each in self.components):
            raise HMMError(
                "the components must all take the same features, symbols or columns, "
                "and have the same formula or order if they have one."
            )
        self.n_features, self.tied = first.n_features, bool(tied)
        self.names_its_columns = first.names_its_columns
        self.has_formula = first.has_formula
        if tied and not all(
            isinstance(each, Gaussian) and np.array_equal(each.spreads, self._gaussians[0].spreads)
            for each in self.components
        ):
            raise HMMError("tied components must be Gaussians with equal variances or covariances.")

    @property
    def components(self) -> list[Emissions]:
        return list(self.parts.values())

    @property
    def _gaussians(self) -> list[Gaussian]:
        return [each for each in self.components if isinstance(each, Gaussian)]

    def _argument(self, parts: Mapping[str, Emissions]) -> dict[str, Any]:
        return {"components": list(parts.values())} | ({"tied": True} if self.tied else {})

    def ties(self) -> list[Tie]:
        if not self.tied:
            return super().ties()
        first = self._gaussians[0]
        marks = np.arange(first.spreads.size).reshape(first.spreads.shape)
        pairs = zip(self.parts, self._gaussians, strict=True)
        return [*super().ties(), {f"{c}.{each.spread_name}": marks for c, each in pairs}]

    def encode(self, values: Any) -> NDArray[Any]:
        # A family that reads its data in a way of its own must accept all of it.
        strict = [each for each in self.components if type(each).encode is not Emissions.encode]
        if len(strict) == len(self.parts):
            encoded, *_ = (each.encode(values) for each in strict)
            return encoded
        for each in strict:
            each.encode(values)
        return super().encode(values)

    def encode_sequences(self, values: Any, offsets: Integers) -> NDArray[Any]:
        if not self.lookback:
            return self.encode(values)
        encoded, *_ = (each.encode_sequences(values, offsets) for each in self.components)
        return encoded

    def in_column(self, name: str, observed: Sequence[str]) -> Self:
        return self._changed(lambda _, part: part.in_column(name, observed))

    def unscored_steps(self, encoded: NDArray[Any]) -> Integers:
        return self.components[0].unscored_steps(encoded)

    def outside_support(self, x: Floats) -> Iterator[tuple[Booleans, str]]:
        is_outside = np.ones(len(x), bool)
        for each in self.components:
            if isinstance(steps := _within_support(each, x), slice):
                return
            is_outside[steps] = False
        for wrong, complaint in self.components[0].outside_support(x):
            yield wrong & is_outside[:, None], complaint

    def is_value(self, text: str) -> bool:
        return self.components[0].is_value(text)

    def missing_steps(self, encoded: NDArray[Any]) -> Integers:
        return self.components[0].missing_steps(encoded)

    def _by_component(self, method: str, encoded: NDArray[Any]) -> list[Floats]:
        """Each one's T×K log densities, by one of its methods."""
        tables = []
        for each in self.components:
            if isinstance(steps := _within_support(each, encoded), slice):
                tables.append(getattr(each, method)(encoded))
            else:
                tables.append(np.full((len(encoded), self.n_states), -np.inf))
                tables[-1][steps] = getattr(each, method)(encoded[steps])
        return tables

    @cached_property
    def _log_weights(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.weights)

    @cached_property
    def _laid_out(self) -> Floats:
        from hmmx.emissions.kernels.mixture import lay_out

        return lay_out(self._log_weights)

    def _by_blocks(self, function: Callable[[slice], _Result], n_steps: int) -> list[_Result]:
        from hmmx.engine.threads import parallel_map

        return parallel_map(function, blocks(n_steps, self.weights.size))

    def _mixed(self, encoded: NDArray[Any]) -> tuple[Floats, Floats]:
        """The T×K log densities, and the C×T×K share of each component in them."""
        from hmmx.emissions.kernels.mixture import mix

        return mix(self._by_component("log_table", encoded), self._laid_out)

    def log_density(self, encoded: NDArray[Any]) -> Floats:
        if len(encoded) > limits.MAX_WORKED_STEPS:  # A worked solution does without Numba.
            return Mixture.compiled_table(self, encoded)
        logs = self._log_weights.T[:, None] + self._by_component("log_density", encoded)
        densities: Floats = np.logaddexp.reduce(logs)
        densities[self.missing_steps(encoded)] = 0
        return densities

    def compiled_table(self, encoded: NDArray[Any]) -> Floats:
        densities = np.empty((len(encoded), self.n_states))

        def fill(steps: slice) -> None:
            densities[steps], _ = self._mixed(encoded[steps])

        self._by_blocks(fill, len(encoded))
        densities[self.missing_steps(encoded)] = 0
        return densities

    def sample(self, states: Integers, rng: np.random.Generator) -> NDArray[Any]:
        from hmmx.engine.sampling import draw_from_rows

        chosen = draw_from_rows(self.weights, states, rng)
        draws = [each.sample(states[chosen == c], rng) for c, each in enumerate(self.components)]
        return np.concatenate(draws)[chosen.argsort(kind="stable").argsort()]

    def redrawn(
        self, encoded: NDArray[Any], states: Integers, rng: np.random.Generator
    ) -> NDArray[Any]:
        from hmmx.engine.sampling import draw_from_rows

        chosen, drawn = draw_from_rows(self.weights, states, rng), encoded.copy()
        for component, each in enumerate(self.components):
            if (steps := np.flatnonzero(chosen == component)).size:
                drawn[steps] = each.redrawn(encoded[steps], states[steps], rng)
        return drawn

    def moments(self) -> tuple[Floats, Floats] | None:
        found = [moments for each in self.components if (moments := each.moments())]
        if len(found) < len(self.parts):
            return None
        means, variances = np.array(found).swapaxes(0, 1)
        mean = np.einsum("kc,ck...->k...", self.weights, means)
        return mean, np.einsum("kc,ck...->k...", self.weights, variances + (means - mean) ** 2)

    def tails(self, encoded: NDArray[Any]) -> Floats:
        tails = np.stack([each.tails(encoded) for each in self.components])
        mixed: Floats = np.einsum("kc,cstkd->stkd", self.weights, tails)
        return mixed

    def statistics(self, encoded: NDArray[Any], posteriors: Floats) -> Statistics:
        return self._summed("statistics", encoded, posteriors)

    def derivatives(
        self, encoded: NDArray[Any], posteriors: Floats, with_information: bool
    ) -> Derivatives:
        sums = self._summed("derivatives", encoded, posteriors, with_information)
        derivatives: Derivatives = {
            ("weights",): BlockDerivatives.of_rows(sums["weights"], self.weights)
        }
        for name in self.parts:
            derivatives |= prefixed(f"{name}.", sums[name])
        return derivatives

    def _summed(
        self, method: str, encoded: NDArray[Any], posteriors: Floats, *options: bool
    ) -> Statistics:
        """What a method of each component gives for its share of the steps, and those shares."""

        def block(steps: slice) -> Statistics:
            _, shares = self._mixed(encoded[steps])
            shares *= posteriors[steps]
            return self._sums_given(method, encoded[steps], shares, *options)

        sums: Statistics = total(self._by_blocks(block, len(encoded)))
        return sums

    def _sums_given(
        self, method: str, encoded: NDArray[Any], shares: Floats, *options: bool
    ) -> Statistics:
        """From the C×T×K posteriors of component and state together."""
        shares[:, self.missing_steps(encoded)] = 0
        sums: Statistics = {"weights": (np.ones(len(encoded)) @ shares).T}
        for (name, part), share in zip(self.parts.items(), shares, strict=True):
            steps = _within_support(part, encoded)
            sums[name] = getattr(part, method)(encoded[steps], share[steps], *options)
        return sums

    def update(self, statistics: Statistics, rules: Rules) -> Self:
        return self._changed(
            lambda name, part: part.update(statistics[name], rules.within(name)),
            weights=rules.shares("weights", statistics["weights"], self.weights),
        )

    def bounds(self, sample: NDArray[Any]) -> dict[str, Bounds]:
        return self._dotted(lambda _, part: part.bounds(sample[_within_support(part, sample)]))

    @classmethod
    def survey(cls, values: Any, options: Mapping[str, Any]) -> Any:
        specs = _specs(options.get("component", Gaussian))
        return {place: spec.survey(values) for place, spec in enumerate(specs)}

    @classmethod
    def blank(
        cls,
        survey: Any,
        n_states: int,
        component: Any = Gaussian,
        n_components: int | None = None,
        tied: bool = False,
    ) -> Self:
        """`component` is a family, for `n_components` (2) of it, or else a list of families."""
        blanks = [spec.blank(survey[n], n_states) for n, spec in enumerate(_specs(component))]
        if n_components is None:
            n_components = len(blanks) if isinstance(component, list | tuple) else 2
        if not isinstance(n_components, int | np.integer) or not 1 <= n_components <= 10_000:
            raise HMMError(f"n_components is {n_components!r}. Give a whole number, 1 to 10,000.")
        if len(blanks) not in (1, n_components):
            raise HMMError(f"n_components is {n_components}, but {len(blanks)} are listed.")
        weights = np.full((n_states, n_components), 1 / n_components)
        return cls(weights, blanks * (n_components // len(blanks)), tied)

    def features(self, encoded: NDArray[Any]) -> Floats:
        for each in self.components:
            if isinstance(_within_support(each, encoded), slice):
                return each.features(encoded)
        return super().features(encoded)

    def started(
        self, encoded: NDArray[Any], posteriors: Floats, rules: Rules, rng: np.random.Generator
    ) -> Self:
        """Each state's steps are dealt to the nearest of C that are drawn from among them."""
        features, n_components = self.features(encoded), len(self.parts)
        shares = np.full((n_components, *posteriors.shape), _SHARED_AT_START / n_components)
        for state, column in enumerate(posteriors.T):
            seeds = features[rng.choice(len(column), n_components, p=column / column.sum())]
            seeds += 0.01 * rng.standard_normal(seeds.shape)
            nearest = ((seeds**2).sum(axis=1) - 2 * features @ seeds.T).argmin(axis=1)
            shares[nearest, np.arange(len(column)), state] += 1 - _SHARED_AT_START
        supports = [_within_support(each, encoded) for each in self.components]
        is_within = np.zeros((n_components, len(encoded), 1), bool)
        for marks, steps in zip(is_within, supports, strict=True):
            marks[steps] = True
        shares *= is_within
        shares *= posteriors / shares.sum(axis=0)

        def start(name: str, part: Emissions) -> Emissions:
            steps = supports[int(name)]
            return part.started(encoded[steps], shares[int(name), steps], rules.within(name), rng)

        apart = self._changed(start)
        return apart.update(apart._sums_given("statistics", encoded, shares), rules.for_update(0.0))

    def positions(self) -> Floats:
        positions = np.stack([each.positions()[:, :1] for each in self.components])
        mixed: Floats = np.einsum("kc,ckf->kf", self.weights, positions)
        return mixed


def has_components(emissions: Emissions) -> bool:
    """Whether a family is a mixture, or has one among its parts."""
    return any(isinstance(each.part, Mixture) for each in emissions.declared().values())


def _specs(component: Any) -> list[Spec]:
    return [
        as_spec(each)
        for each in (component if isinstance(component, list | tuple) else [component])
    ]


def _within_support(family: Emissions, encoded: NDArray[Any]) -> slice | Integers:
    """The steps that a component could have emitted."""
    masks = [wrong for wrong, _ in family.outside_support(encoded) if wrong.any()]
    return np.flatnonzero(~np.any(masks, axis=(0, 2))) if masks else slice(None)


def _form(family: Emissions) -> object:
    """What decides how a family encodes observations."""
    if isinstance(family, Mixture):
        return _form(family.components[0])
    if isinstance(family, Composite):
        return [(name, _form(part)) for name, part in family.parts.items()]
    traits = ("n_features", "lookback", "alphabet", "formula", "response")
    return [getattr(family, name, None) for name in traits]
