"""Emissions that come from one of several components in each state."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Floats, Integers
from hmmx.emissions import normal_update
from hmmx.emissions.base import Emissions
from hmmx.emissions.columns import as_spec
from hmmx.emissions.composite import Composite
from hmmx.emissions.gaussian import Gaussian
from hmmx.emissions.rules import Bounds, Rules
from hmmx.emissions.sums import Statistics, by_blocks, total
from hmmx.errors import HMMError

_SHARED_AT_START = 0.02


class Mixture(Composite):
    """In state i, the observation comes from `components[c]` with probability `weights[i][c]`.

    Args:
        weights: K×C; each row sums to 1.
        components: C families, each with values for all K states. In `fixed` and `prior` their
            parameters are "0.means", "1.means" and so on, or "means" for all.
        tied: whether Gaussian components have the same covariance within each state.
    """

    family = "mixture"
    distributions = keeps_zeros = ("weights",)
    priors: ClassVar[Mapping[str, type]] = {"weights": float}

    def __init__(self, weights: Any, components: Sequence[Emissions], tied: bool = False) -> None:
        self.weights = self.per_state("weights", weights, (2,), sums_to_one=True)
        if not isinstance(components, list | tuple) or len(components) != self.weights.shape[1]:
            raise HMMError(
                f"the weights have {self.weights.shape[1]} columns, so components must be a list "
                "of as many families, each with a value or a row for every state."
            )
        self.parts = self._read_parts({str(c): p for c, p in enumerate(components)}, "component")
        first = self.components[0]
        if any(_form(each) != _form(first) for each in self.components):
            raise HMMError("the components must all take the same features, symbols or columns.")
        self.n_features, self.tied = first.n_features, bool(tied)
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

    def encode(self, values: Any) -> NDArray[Any]:
        encoded, *_ = (each.encode(values) for each in self.components)  # Each may refuse some.
        return encoded

    def is_value(self, text: str) -> bool:
        return self.components[0].is_value(text)

    def missing_steps(self, encoded: NDArray[Any]) -> Integers:
        return self.components[0].missing_steps(encoded)

    def _terms(self, encoded: NDArray[Any]) -> tuple[Floats, Floats]:
        """C×T×K weights times densities, over the largest of them; and the log of that."""
        logs = np.stack([each.log_density(encoded) for each in self.components])
        with np.errstate(divide="ignore"):
            logs += np.log(self.weights.T)[:, None]
        largest = np.maximum(logs.max(axis=0), np.finfo(float).min)
        return np.exp(logs - largest), largest

    def log_density(self, encoded: NDArray[Any]) -> Floats:
        terms, log_units = self._terms(encoded)
        with np.errstate(divide="ignore"):
            densities: Floats = np.log(terms.sum(axis=0)) + log_units
        densities[self.missing_steps(encoded)] = 0
        return densities

    def sample(self, states: Integers, rng: np.random.Generator) -> NDArray[Any]:
        from hmmx.engine.sampling import draw_from_rows

        chosen = draw_from_rows(self.weights, states, rng)
        draws = [each.sample(states[chosen == c], rng) for c, each in enumerate(self.components)]
        return np.concatenate(draws)[chosen.argsort(kind="stable").argsort()]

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
        def block(steps: slice) -> Statistics:
            terms, _ = self._terms(encoded[steps])
            terms *= posteriors[steps] / np.maximum(terms.sum(axis=0), 1)  # The largest is 1, or 0.
            return self._statistics_given(encoded[steps], terms)

        statistics: Statistics = total(by_blocks(block, len(encoded), self.weights.size))
        return statistics

    def _statistics_given(self, encoded: NDArray[Any], shares: Floats) -> Statistics:
        """From the C×T×K posteriors of component and state together."""
        shares[:, self.missing_steps(encoded)] = 0
        pairs = zip(self.parts.items(), shares, strict=True)
        parts = {name: part.statistics(encoded, share) for (name, part), share in pairs}
        return {"weights": np.einsum("ctk->kc", shares), **parts}

    def update(self, statistics: Statistics, rules: Rules) -> Self:
        weights = rules.shares("weights", statistics["weights"], self.weights)
        if not self.tied:
            return self._with_parts(
                lambda name, part: part.update(statistics[name], rules.within(name)),
                weights=weights,
            )
        means, squares, counts = zip(
            *(
                normal_update.recentre(each, statistics[name], rules.within(name))
                for name, each in zip(self.parts, self._gaussians, strict=True)
            ),
            strict=True,
        )
        first = self._gaussians[0]
        spreads = normal_update.spreads(
            first, total(squares), total(counts), self._tied_rules(rules)
        )
        return self._with_parts(
            lambda c, part: part.unchecked(means=means[int(c)], **{first.spread_name: spreads}),
            weights=weights,
        )

    def _tied_rules(self, rules: Rules) -> Rules:
        """The first component's, with a shared covariance frozen if any component's is."""
        first, name = rules.within("0"), self._gaussians[0].spread_name
        masks = [mask for c in self.parts if (mask := rules.within(c).mask(name)) is not None]
        frozen = {first.prefix + name: np.any(masks, axis=0)} if masks else {}
        return first._replace(fixed={**rules.fixed, **frozen})

    def bounds(self, sample: NDArray[Any]) -> dict[str, Bounds]:
        return self._dotted(lambda _, part: part.bounds(sample))

    def n_free(self, rules: Rules) -> int:
        count = super().n_free(rules)
        if self.tied:
            pairs = zip(self.parts, self._gaussians, strict=True)
            count -= sum(each.n_free_spreads(rules.within(c)) for c, each in pairs)
            count += self._gaussians[0].n_free_spreads(self._tied_rules(rules))
        return count

    @classmethod
    def survey(cls, values: Any, options: Mapping[str, Any]) -> Any:
        return as_spec(options.get("component", Gaussian)).survey(values)

    @classmethod
    def blank(
        cls,
        survey: Any,
        n_states: int,
        component: Any = Gaussian,
        n_components: int = 2,
        tied: bool = False,
    ) -> Self:
        if not isinstance(n_components, int | np.integer) or not 1 <= n_components <= 10_000:
            raise HMMError(f"n_components is {n_components!r}. Give a whole number, 1 to 10,000.")
        weights = np.full((n_states, n_components), 1 / n_components)
        return cls(weights, [as_spec(component).blank(survey, n_states)] * n_components, tied)

    def features(self, encoded: NDArray[Any]) -> Floats:
        return self.components[0].features(encoded)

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
        shares *= posteriors
        apart = self._with_parts(
            lambda c, part: part.started(encoded, shares[int(c)], rules.within(c), rng)
        )
        return apart.update(apart._statistics_given(encoded, shares), rules.for_update())

    def positions(self) -> Floats:
        positions = np.stack([each.positions()[:, :1] for each in self.components])
        mixed: Floats = np.einsum("kc,ckf->kf", self.weights, positions)
        return mixed


def _form(family: Emissions) -> object:
    """What decides how a family encodes observations."""
    if isinstance(family, Mixture):
        return _form(family.components[0])
    if isinstance(family, Composite):
        return [(name, _form(part)) for name, part in family.parts.items()]
    return family.n_features, getattr(family, "alphabet", None)
