"""Starting models, drawn from a sample of the data.

A start is a guess at which steps belong together. The family turns that into its own values, so
nothing here knows one family from another.
"""

from __future__ import annotations

from collections.abc import Set
from functools import cached_property

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.learning.data.shard import Shard
from hmmx.learning.objective import Objective
from hmmx.learning.search.clustering import k_means, predictive_parts, window_averages
from hmmx.model import HMM
from hmmx.parameters.rules import Rules
from hmmx.transitions import Transitions

_JITTER = 1e-6  # It breaks ties among rounded values, and in the same way in any units.
_LEAST_DOUBT, _MOST_DOUBT = 1e-4, 0.3
_FEWEST_RARE = 12
_MOST_SHARPENING = 2
_MOST_FEATURES = 48


class Starts:
    """Draws models with the structure of the objective, and its values for the names `given`."""

    def __init__(
        self, sample: Shard, objective: Objective, given: Set[str], rng: np.random.Generator
    ) -> None:
        self.sample, self.objective, self.given, self.rng = sample, objective, given, rng
        self.blank, self.values = objective.structure, sample.data.values
        emissions, rules = self.blank.emissions, objective.rules
        self.n_steps, self.n_states = len(self.values), emissions.n_states
        held = {n: np.ones(a.shape, bool) for n, a in emissions.arrays().items() if n in given}
        self.rules = Rules.of({**rules.fixed, **held}, rules.prior, rules.bounds, rules.ties)
        self.has_given_emissions = bool(held)
        self.labels = sample.known_states(self.n_states)
        self.step_weights = sample.weights_or_ones().repeat(sample.data.lengths)[:, None]
        self.follows = np.ones(self.n_steps, bool)  # Whether a step has one before it.
        self.follows[sample.data.offsets[:-1]] = False

        # Every state as the whole sample: moments about this centre lose few digits.
        everything = np.broadcast_to(self.step_weights, (self.n_steps, self.n_states)).copy()
        for _ in range(2 * objective.learns_emissions):
            emissions = emissions.started(self.values, everything, self.rules, rng)
        self.pooled = emissions
        features = emissions.features(self.values)
        if features.shape[1] > _MOST_FEATURES:  # A random projection roughly keeps distances.
            features = features @ rng.standard_normal((features.shape[1], _MOST_FEATURES))
            features /= np.sqrt(_MOST_FEATURES)
        self.features = features + _JITTER * rng.standard_normal(features.shape)

    def draw(self, count: int) -> list[HMM]:
        """Starts of all the kinds, in turn."""
        kinds = [self._sticky, self._by_memory, self._by_value, self._sticky, self._by_context]
        kinds += [self._by_memory, self._sticky, self._at_random, self._by_value, self._by_time]
        kinds += [self._by_rarity] * (self.n_states > 1)
        moves = self.blank.transition_part.declared().values()
        if "transitions" in self.given or any(
            each.constraint.is_structural(each.values).any() for each in moves
        ):
            kinds.insert(0, self._by_time)
        if self.has_given_emissions:
            kinds.insert(0, self._as_given)
        return [kinds[n % len(kinds)]() for n in range(count)]

    def _sticky(self) -> HMM:
        """For regimes that show only in long averages, as in a genome."""
        width = self._window_width()
        groups = self._cluster(self.averaged(width))
        return self.from_groups(groups, stay=1 - 1 / max(width, 3))

    def _by_value(self) -> HMM:
        return self.from_groups(self._cluster(self.features))

    def _by_context(self) -> HMM:
        """For states that emit alike, and differ in what comes before and after."""
        return self.from_groups(self._cluster(self.in_context()))

    def _by_memory(self) -> HMM:
        """For states that overlap, and show mostly in how one step predicts the next."""
        return self.from_groups(self._cluster(self.remembered()))

    def _at_random(self) -> HMM:
        directions = self.rng.standard_normal((self.features.shape[1], self.n_states))
        noise = self.rng.gumbel(size=(self.n_steps, self.n_states))
        return self.from_groups((self.features @ directions + noise).argmax(axis=1))

    def _by_rarity(self) -> HMM:
        """For a state of brief, unusual spells: it gets the steps most like the most unusual."""
        points = self.averaged(3)
        likeness = points @ points[np.vecdot(points, points).argmax()]
        groups = k_means(self.features, self.n_states - 1, self.rng)
        groups[likeness.argsort()[-max(self.n_steps // 200, _FEWEST_RARE) :]] = self.n_states - 1
        return self.from_groups(groups, most_doubt=10 * _LEAST_DOUBT)

    def _by_time(self) -> HMM:
        """For states that come in order: each sequence is cut into equal parts."""
        data = self.sample.data
        places = np.arange(self.n_steps) - data.offsets[:-1].repeat(data.lengths)
        return self.from_groups(places * self.n_states // data.lengths.repeat(data.lengths))

    def _as_given(self) -> HMM:
        return self.from_groups(self.pooled.log_density(self.values).argmax(axis=1))

    def with_twins(self, count: int) -> list[HMM]:
        """Starts with fewer distinct states. Updates treat twins alike, so they stay twins."""
        models = []
        for n in range(count):
            n_distinct = self.n_states - 1 - n % (self.n_states - 2)
            points = self.in_context() if self.rng.random() < 0.5 else self.features
            model = self.from_groups(k_means(points, n_distinct, self.rng))
            originals = np.arange(self.n_states) % n_distinct
            counts = (
                model.transitions[np.ix_(originals, originals)] / np.bincount(originals)[originals]
            )
            emissions = model.emissions.take(originals.tolist())
            model = model.with_parts(transitions=self._transitions(counts), emissions=emissions)
            models.append(self.objective.constrained(model))
        return models

    def alike(self) -> HMM:
        """The model in which every state is the whole sample."""
        return self.blank.with_parts(emissions=self.pooled)

    def values_alone(self) -> Floats:
        return self.features

    def in_context(self) -> Floats:
        """The features, beside those of one or two neighbouring steps."""
        lags = self.rng.permutation([-1, 1, 2])[: self.rng.integers(1, 3)]
        return np.hstack([np.roll(self.features, lag, axis=0) for lag in (0, *lags)])

    def remembered(self) -> Floats:
        """The parts of the features that predict, beside what the neighbours predict of them."""
        ahead, behind = self._predictive_parts
        trust = self.rng.random()
        neighbours = np.roll(ahead, 1, axis=0), np.roll(behind, -1, axis=0)
        return np.hstack([behind + trust * neighbours[0], ahead + trust * neighbours[1]])

    @cached_property
    def _predictive_parts(self) -> tuple[Floats, Floats]:
        return predictive_parts(self.features, max(self.n_states - 1, 1))

    def averaged(self, width: float | None = None) -> Floats:
        return window_averages(self.features, round(width or self._window_width()))

    def _window_width(self) -> float:
        return self._log_uniform(2, max(self.n_steps / (5 * self.n_states), 3))

    def _cluster(self, points: Floats) -> Integers:
        return k_means(points, self.n_states, self.rng, self.labels)

    def _log_uniform(self, low: float, high: float) -> float:
        return float(low * (high / low) ** self.rng.random())

    def from_groups(
        self, groups: Integers, stay: float | None = None, most_doubt: float = _MOST_DOUBT
    ) -> HMM:
        """A model that puts the steps in these states. Some doubt keeps every value possible."""
        n_states, blank = self.n_states, self.blank
        doubt = self._log_uniform(_LEAST_DOUBT, most_doubt)
        groups = np.where(self.labels < n_states, self.labels, groups)
        emissions = self.pooled
        if self.objective.learns_emissions:
            posteriors = (np.eye(n_states) * (1 - doubt) + doubt / n_states)[groups]
            posteriors *= self.step_weights
            emissions = emissions.started(self.values, posteriors, self.rules, self.rng)

        transitions = None
        if "transitions" not in self.given:
            if stay is None:
                pairs = (np.roll(groups, 1) * n_states + groups)[self.follows]
                counts = np.bincount(pairs, minlength=n_states**2).reshape(n_states, n_states) + 1.0
                # Groups are noisy copies of the states, which makes their moves look more random.
                lifts = counts / counts.sum(axis=0) / counts.sum(axis=1, keepdims=True)
                counts *= (lifts / lifts.max()) ** (_MOST_SHARPENING * self.rng.random() ** 2)
                counts += doubt * counts.mean(axis=1, keepdims=True)
            else:
                counts = np.eye(n_states) * stay + (1 - stay) / n_states
            transitions = self._transitions(counts.astype(np.float64))
        return self.objective.constrained(blank.with_parts(None, transitions, emissions))

    def _transitions(self, counts: Floats) -> Transitions:
        part = self.blank.transition_part
        return part.started(counts, self.rules.under(part.prefix))
