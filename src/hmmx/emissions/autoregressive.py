"""Hamilton's autoregression, whose mean switches with the state."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from hmmx import limits
from hmmx.arrays import Floats, Integers
from hmmx.data.alphabet import Alphabet
from hmmx.emissions.base import Emissions
from hmmx.emissions.gaussian import Gaussian
from hmmx.emissions.numeric import Extent, encode_numbers, standardise
from hmmx.errors import HMMError
from hmmx.parameters.constraints import Bounds, Positive, Real
from hmmx.parameters.derivatives import BlockDerivatives, Derivatives
from hmmx.parameters.newton import newton_update
from hmmx.parameters.reading import read_numbers
from hmmx.parameters.rules import Rules, ratio
from hmmx.parameters.ties import Tie, across_states
from hmmx.sums import Statistics, by_blocks, total

if TYPE_CHECKING:
    from hmmx import engine

_STARTING_ROUNDS = 3
_NOISE = 1e-14


class Autoregressive(Emissions):
    """xₜ − mean(sₜ) = Σₖ ar[k − 1] × (xₜ₋ₖ − mean(sₜ₋ₖ)) + noise with the variance of state sₜ.

    An observation is scored only if the p before it, in the same sequence, are all there.

    Args:
        means, variances: K numbers each. The variances are those of the noise.
        ar: the p weights, which all states share.
        tied: whether all states have the same variance, and keep it so in a fit.
    """

    family = "autoregressive"
    constraints = {"means": Real(), "variances": Positive(), "ar": Real()}

    def __init__(self, means: Any, variances: Any, ar: Any, tied: bool = False) -> None:
        self.means = self.per_state("means", means, (1,))
        self.variances = self.per_state("variances", variances, (1,))
        self.tied = Gaussian(self.means, self.variances, tied=tied).tied
        weights = read_numbers("ar", ar, (None,))
        if len(weights.shape) != 1 or not weights.shape[0]:
            raise HMMError(f"ar needs a list of one weight for each lag, not {ar!r:.60}.")
        _check_order(self.n_states, weights.shape[0])
        vars(self)["_typed"] |= {"ar": weights}
        self.ar: Floats = weights.values

    @property
    def n_earlier_states(self) -> int:
        return len(self.ar)

    @property
    def lookback(self) -> int:
        return len(self.ar)

    @cached_property
    def lags(self) -> Alphabet:
        """Names for the weights."""
        return Alphabet([f"lag {n + 1}" for n in range(len(self.ar))], "lag")

    def parameters(self) -> dict[str, Any]:
        return super().parameters() | ({"tied": True} if self.tied else {})

    def axes(self, name: str, states: Alphabet) -> tuple[Alphabet | None, ...]:
        return (self.lags,) if name == "ar" else (states,)

    def reported(self) -> dict[str, Floats]:
        return {"standard_deviations": np.sqrt(self.variances)}

    def ties(self) -> list[Tie]:
        return [{"variances": across_states(self.variances.shape)}] if self.tied else []

    def take(self, order: Sequence[int]) -> Self:
        return self.replace(**{n: self.numbers[n].take(order) for n in ("means", "variances")})

    # Observations

    def encode(self, values: Any) -> Floats:
        x = encode_numbers(values, 1)
        return self.encode_sequences(x, np.array([0, len(x)]))

    def encode_sequences(self, values: Any, offsets: Integers) -> Floats:
        """T × (p + 1): each observation and then those before it, with NaN where there is none."""
        x = encode_numbers(values, 1)[:, 0]
        rows = np.full((len(x), len(self.ar) + 1), np.nan)
        places = np.arange(len(x)) - offsets[:-1].repeat(np.diff(offsets))
        for lag in range(min(rows.shape[1], len(x))):
            rows[lag:, lag] = np.where(places[lag:] < lag, np.nan, x[: len(x) - lag])
        return rows

    def missing_steps(self, encoded: Floats) -> Integers:
        return np.flatnonzero(np.isnan(self.filtered(encoded)))

    def unscored_steps(self, encoded: Floats) -> Integers:
        steps = self.missing_steps(encoded)
        unscored: Integers = steps[~np.isnan(encoded[steps, 0])]
        return unscored

    # The distribution

    @cached_property
    def filter_weights(self) -> Floats:
        return np.append(1.0, -self.ar)

    def filtered(self, encoded: Floats) -> Floats:
        """T×1: each observation less the weighted ones before it; normal, given the states."""
        return encoded @ self.filter_weights[:, None]

    @cached_property
    def histories(self) -> Integers:
        """Every history: a row of the state now and the p before it. They are in sorted order."""
        shape = (self.n_states,) * (len(self.ar) + 1)
        powers = self.n_states ** np.arange(len(shape))[::-1]
        return np.arange(np.prod(shape))[:, None] // powers % self.n_states

    @cached_property
    def by_history(self) -> ByHistory:
        return ByHistory(self)

    def log_density(self, encoded: Floats) -> Floats:
        """T×K, for a state that has lasted p + 1 steps or more. Inference uses `by_history`."""
        settled = Gaussian(self.means * self.filter_weights.sum(), self.variances)
        return settled.log_density(self.filtered(encoded))

    def sample(self, states: Integers, rng: np.random.Generator) -> Floats:
        """One sequence. Before it, the observations are taken to lie at their means."""
        places = len(self.ar) + np.arange(len(states))
        return self.drawn_at(places, states, np.zeros(len(self.ar) + len(states)), rng)

    def drawn_at(
        self, places: Integers, states: Integers, deviations: Floats, rng: np.random.Generator
    ) -> Floats:
        """Observations for some ascending places in a series of deviations, which is filled in."""
        from hmmx.emissions.feedback import feed_back

        deviations[places] = rng.standard_normal(len(states)) * np.sqrt(self.variances)[states]
        feed_back(self.ar.copy(), places.astype(np.int64), deviations)
        drawn: Floats = self.means[states] + deviations[places]
        if not np.isfinite(drawn).all():
            raise HMMError(f"the sample has exploded: with ar={self.ar}, it grows without limit.")
        return drawn

    def redrawn(self, encoded: Floats, states: Integers, rng: np.random.Generator) -> Floats:
        """The observations that are not scored are kept, since the model is conditional on them."""
        x, places = encoded[:, 0].copy(), np.flatnonzero(~np.isnan(self.filtered(encoded)))
        x[places] = self.drawn_at(places, states[places], x - self.means[states], rng)
        return np.where(np.isnan(encoded), np.nan, self.encode(x))

    def moments(self) -> tuple[Floats, Floats]:
        """Given that the observations before it lay at their states' means."""
        return self.means, self.variances

    # Fitting

    def statistics(self, encoded: Floats, posteriors: Floats) -> Statistics:
        """`posteriors` has a column for each history. The sums are about the mean of the means."""
        rows = encoded - self.means.mean()
        is_scored = ~np.isnan(self.filtered(rows))
        rows[~is_scored[:, 0]] = 0
        sums = posteriors.T @ np.hstack([is_scored, rows])
        by_state = posteriors @ np.eye(self.n_states)[self.histories[:, 0]]
        products = [(rows * weights[:, None]).T @ rows for weights in by_state.T]
        return {"count": sums[:, 0], "total": sums[:, 1:], "products": np.array(products)}

    def _deviations(self, statistics: Statistics, centre: float) -> tuple[Floats, Floats]:
        """The sums of deviations from the means, by history; and of their products, by state."""
        counts, totals = statistics["count"][:, None], statistics["total"]
        means = (self.means - centre)[self.histories]
        deviations = totals - counts * means
        shape = self.n_states, -1, means.shape[1]
        means, totals, about = (each.reshape(shape) for each in (means, totals, deviations))
        return deviations, statistics["products"] - totals.mT @ means - means.mT @ about

    def _slopes(self, statistics: Statistics, centre: float) -> Derivatives:
        deviations, products = self._deviations(statistics, centre)
        weights, precisions = self.filter_weights, 1 / self.variances
        of_history = precisions[self.histories[:, 0]]
        # How far each history's filtered mean moves with each state's mean.
        shares = weights @ np.eye(self.n_states)[self.histories]
        by_means = (of_history * (deviations @ weights)) @ shares
        of_means = (shares.T * (of_history * statistics["count"])) @ shares
        weighted = np.tensordot(precisions, products, 1)
        counts = statistics["count"].reshape(self.n_states, -1).sum(axis=1)
        return {
            ("means",): BlockDerivatives(by_means[None], of_means[None]),
            ("ar",): BlockDerivatives((weighted @ weights)[None, 1:], weighted[None, 1:, 1:]),
            ("variances",): BlockDerivatives.apart(
                (products @ weights @ weights * precisions - counts) / 2, counts / 2
            ),
        }

    def derivatives(
        self, encoded: Floats, posteriors: Floats, with_information: bool
    ) -> Derivatives:
        return self._slopes(self.statistics(encoded, posteriors), self.means.mean())

    def update(self, statistics: Statistics, rules: Rules) -> Self:
        """Given the means, the weights are a least-squares fit; and the other way round."""
        family, centre = self, self.means.mean()
        for names in ("means",), ("ar",):
            slopes: Derivatives = {names: family._slopes(statistics, centre)[names]}
            family = family.unchecked(**newton_update(family, slopes, rules))
        weights, (_, products) = family.filter_weights, family._deviations(statistics, centre)
        squares = np.maximum(products @ weights @ weights, _NOISE * statistics["products"][:, 0, 0])
        counts = statistics["count"].reshape(self.n_states, -1).sum(axis=1)
        variances = ratio(*rules.pooled("variances", squares, counts))
        return family.unchecked(variances=rules.choose("variances", variances, self.variances))

    def bounds(self, sample: Floats) -> dict[str, Bounds]:
        return Gaussian(self.means, self.variances).bounds(sample[:, :1])

    @classmethod
    def blank(cls, survey: Extent, n_states: int, ar: int = 1, tied: bool = False) -> Self:
        if isinstance(ar, bool) or not isinstance(ar, int | np.integer) or ar < 1:
            raise HMMError(f"ar is {ar!r:.60}. Give the number of lags, 1 or more.")
        if len(survey.low) > 1:
            raise HMMError(
                f"ar= is for one column of numbers, but the data has {len(survey.low)}. "
                "Name it, as in {'growth': hmmx.Gaussian.spec(ar=4)}."
            )
        _check_order(n_states, int(ar))
        plain = Gaussian.blank(survey, n_states)
        return cls(plain.means, plain.variances, np.zeros(ar), tied)

    def features(self, encoded: Floats) -> Floats:
        return standardise(np.hstack([encoded[:, :1], self.filtered(encoded)]))

    def started(
        self, encoded: Floats, posteriors: Floats, rules: Rules, rng: np.random.Generator
    ) -> Self:
        """Each step's earlier states are taken to be independent of it, and of each other."""
        shares = posteriors / np.maximum(posteriors.sum(axis=1, keepdims=True), 1e-300)

        def sums(steps: slice) -> Statistics:
            joint, places = posteriors[steps], np.arange(steps.start, steps.stop)
            for lag in range(1, len(self.ar) + 1):
                earlier = shares[np.maximum(places - lag, 0)]
                joint = (joint[:, :, None] * earlier[:, None]).reshape(len(places), -1)
            return family.statistics(encoded[steps], joint)

        family = self
        for _ in range(_STARTING_ROUNDS):
            statistics = total(by_blocks(sums, len(encoded), len(self.histories)))
            family = family.update(statistics, rules.for_update())
        return family


class ByHistory(Emissions):
    """An autoregression as a family whose states are its histories."""

    def __init__(self, family: Autoregressive) -> None:
        self._family, self.n_states = family, len(family.histories)
        means = family.means[family.histories] @ family.filter_weights
        self._normal = Gaussian(means, family.variances[family.histories[:, 0]])

    def log_density(self, encoded: Floats) -> Floats:
        return self._normal.log_density(self._family.filtered(encoded))

    def scores(self, encoded: Floats) -> engine.Scores:
        return self._normal.scores(self._family.filtered(encoded))

    def tails(self, encoded: Floats) -> Floats:
        return self._normal.tails(self._family.filtered(encoded))

    def statistics(self, encoded: Floats, posteriors: Floats) -> Statistics:
        return self._family.statistics(encoded, posteriors)

    def derivatives(
        self, encoded: NDArray[Any], posteriors: Floats, with_information: bool
    ) -> Derivatives:
        return self._family.derivatives(encoded, posteriors, with_information)


def _check_order(n_states: int, order: int) -> None:
    limit = limits.MAX_EXPANDED_STATES
    if order > limits.MAX_AR_ORDER or n_states ** (order + 1) > limit:
        raise HMMError(
            f"ar of order {order:,} must follow {n_states:,}^{order + 1:,} histories of the "
            f"states; the limits are {limit:,} histories and an order of {limits.MAX_AR_ORDER}. "
            'Use fewer lags, or lagged regressors, as in formula="~ lag(y) + lag(y, 2)".'
        )
