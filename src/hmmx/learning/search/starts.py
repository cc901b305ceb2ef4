"""Starting models, drawn from a sample of the data.

A start is a guess at which steps belong together. Each part of the model turns that into its own
values, so nothing here knows one family, or one kind of transitions, from another.
"""

from __future__ import annotations

from collections.abc import Callable, Set
from functools import partial

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.emissions import Emissions
from hmmx.learning.data.shard import Shard
from hmmx.learning.objective import Objective
from hmmx.learning.search.clustering import k_means
from hmmx.learning.search.views import Views, log_uniform
from hmmx.model import HMM
from hmmx.parameters.rules import Rules
from hmmx.transitions import Transitions

_LEAST_DOUBT, _MOST_DOUBT = 1e-4, 0.3
_MOST_SHARPENING = 2
_MOST_FEATURES = 48
_ROUNDING = 1e-13
_NARROW = 100  # How much narrower in one feature than in all a group may be by chance.


class Starts:
    """Draws models with the structure of the objective, and its values for the names `given`.

    Attributes:
        observed: the steps of the sample that are not missing. Only these are put into groups.
        features, views: for those steps.
    """

    def __init__(
        self, sample: Shard, objective: Objective, given: Set[str], rng: np.random.Generator
    ) -> None:
        self.sample, self._objective, self._given, self.rng = sample, objective, given, rng
        self._blank, self._values = objective.structure, sample.data.values
        emissions, rules = self._blank.emissions, objective.rules
        n_steps, self.n_states = len(self._values), emissions.n_states
        held = {n: np.ones(a.shape, bool) for n, a in emissions.arrays().items() if n in given}
        self._rules = Rules.of({**rules.fixed, **held}, rules.prior, rules.bounds, rules.ties)
        self.has_given_emissions = bool(held)
        self._labels = sample.known_states(self.n_states)
        self._step_weights = sample.weights_or_ones().repeat(sample.data.lengths)[:, None]
        self._has_step_before = np.ones(n_steps, bool)
        self._has_step_before[sample.data.offsets[:-1]] = False

        missing = emissions.missing_steps(self._values)
        self.observed = np.delete(np.arange(n_steps), missing if len(missing) < n_steps else [])
        self._last_observed = (self.observed.searchsorted(np.arange(n_steps), "right") - 1).clip(0)

        # Every state as the whole sample: moments about this centre lose few digits.
        everything = np.broadcast_to(self._step_weights, (n_steps, self.n_states)).copy()
        for _ in range(2 * objective.learns_emissions):
            emissions = emissions.started(self._values, everything, self._rules, rng)
        self._pooled = emissions
        features = emissions.features(self._values)[self.observed]
        if features.shape[1] > _MOST_FEATURES:  # A random projection roughly keeps distances.
            features = features @ rng.standard_normal((features.shape[1], _MOST_FEATURES))
            features /= np.sqrt(_MOST_FEATURES)
        self.features, self.views = features, Views(features, self.n_states, rng)
        self._squares = features**2

    def draw(self, count: int) -> list[HMM]:
        """Starts of all the kinds, in turn."""
        views = self.views
        values, memory, context, spreads, roughness = (
            partial(self._by_clusters, view)
            for view in (views.values, views.memory, views.context, views.spreads, views.roughness)
        )
        kinds: list[Callable[[], HMM]] = [self._sticky, memory, values, roughness, context]
        kinds += [self._sticky, spreads, memory, values, self._sticky]
        moves = self._blank.transition_part.declared().values()
        if "transitions" in self._given or any(
            each.constraint.is_structural(each.values).any() for each in moves
        ):
            kinds.insert(0, self._by_time)
        if self.has_given_emissions:
            kinds.insert(0, self._as_given)
        return [kinds[n % len(kinds)]() for n in range(count)]

    def with_twins(self, count: int) -> list[HMM]:
        """Starts with fewer distinct states. Updates treat twins alike, so they stay twins."""
        models = []
        for n in range(count):
            n_distinct = self.n_states - 1 - n % (self.n_states - 2)
            points = self.views.context() if self.rng.random() < 0.5 else self.views.values()
            groups = k_means(points, n_distinct, self.rng)
            originals = np.arange(self.n_states) % n_distinct
            emissions = self.from_groups(groups).emissions.take(originals.tolist())
            counts = self._moves(self._for_every_step(groups), _LEAST_DOUBT)
            counts = counts[np.ix_(originals, originals)]
            transitions = self._transitions(counts / np.bincount(originals)[originals])
            model = self._blank.with_parts(transitions=transitions, emissions=emissions)
            models.append(self._objective.constrained(model))
        return models

    def alike(self) -> HMM:
        """The model in which every state is the whole sample."""
        return self._blank.with_parts(emissions=self._pooled)

    def from_groups(
        self, groups: Integers, stay: float | None = None, most_doubt: float = _MOST_DOUBT
    ) -> HMM:
        """A model that puts the observed steps in these states.

        Args:
            stay: the chance of staying in a state. By default, states move as the groups do.
            most_doubt: a limit on the share of each step that is spread over all the states.
        """
        # Groups are only guesses. Some doubt keeps every value possible in every state.
        doubt = log_uniform(self.rng, _LEAST_DOUBT, most_doubt)
        groups, transitions = self._for_every_step(groups), None
        if "transitions" not in self._given:
            if stay is None:
                counts = self._moves(groups, doubt)
            else:
                counts = np.eye(self.n_states) * stay + (1 - stay) / self.n_states
            transitions = self._transitions(counts)
        model = self._blank.with_parts(None, transitions, self._emissions(groups, doubt))
        return self._objective.constrained(model)

    def _by_clusters(self, view: Callable[[], Floats]) -> HMM:
        return self.from_groups(self._clusters(view()))

    def _sticky(self) -> HMM:
        width = self.views.long_window()
        groups = self._clusters(self.views.averages(width))
        return self.from_groups(groups, stay=1 - 1 / max(width, 3))

    def _by_time(self) -> HMM:
        """For states that come in order: each sequence is cut into equal parts."""
        data = self.sample.data
        places = np.arange(len(self._values)) - data.offsets[:-1].repeat(data.lengths)
        groups = places * self.n_states // data.lengths.repeat(data.lengths)
        return self.from_groups(groups[self.observed])

    def _as_given(self) -> HMM:
        likeliest = self._pooled.log_density(self._values).argmax(axis=1)
        return self.from_groups(likeliest[self.observed], most_doubt=_LEAST_DOUBT)

    def _clusters(self, points: Floats) -> Integers:
        labels = None if self.sample.labels is None else self._labels[self.observed]
        return k_means(points, self.n_states, self.rng, labels)

    def _for_every_step(self, groups: Integers) -> Integers:
        """A missing step joins the group of the step before it, and a label overrules any group."""
        if len(groups) < len(self._values):
            groups = groups[self._last_observed]
        if self.sample.labels is None:
            return groups
        return np.where(self._labels < self.n_states, self._labels, groups)

    def _emissions(self, groups: Integers, doubt: float) -> Emissions:
        if not self._objective.learns_emissions:
            return self._pooled
        posteriors = np.eye(self.n_states).take(groups, axis=0)
        posteriors += doubt / self.n_states * self._compactness(groups[self.observed])
        if self.sample.weights is not None:
            posteriors *= self._step_weights
        return self._pooled.started(self._values, posteriors, self._rules, self.rng)

    def _compactness(self, groups: Integers) -> Floats:
        """For each group, its own scatter as a share of all the steps' scatter about its centre.

        Doubt is scaled by this. Otherwise the least doubt about steps that are a million standard
        deviations away would swamp a narrow state.
        """
        sizes = np.bincount(groups, minlength=self.n_states)
        members, counts = np.eye(self.n_states).take(groups, axis=0), sizes.clip(1)[:, None]
        centres, squares = members.T @ self.features / counts, members.T @ self._squares / counts
        within = squares - centres**2  # K×F, as is `overall`.
        within[within <= _ROUNDING * squares] = 0
        squared_offsets = np.square(centres - sizes @ centres / len(groups))
        scatter = sizes @ (within + squared_offsets) + len(groups) * squared_offsets
        overall, own = np.maximum(scatter / (self.n_states * counts), 1e-100), within.sum(axis=1)
        # A group of tied values has no scatter, so it goes by the gap to its nearest neighbour.
        for group in np.flatnonzero(own == 0):
            gaps = np.square(np.delete(centres, group, axis=0) - centres[group]).sum(axis=1)
            own[group] = gaps.min(initial=1e100)
        shares = own / overall.sum(axis=1)
        # A feature of mere noise must not hide one in which the group is very narrow.
        narrowest = (within / overall).min(axis=1, where=within > 0, initial=1)
        return np.where(sizes > 0, np.minimum(shares, _NARROW * narrowest).clip(1e-30, 1), 1)

    def _moves(self, groups: Integers, doubt: float) -> Floats:
        """K×K counts of the moves between groups."""
        n_states = self.n_states
        pairs = (groups[:-1] * n_states + groups[1:])[self._has_step_before[1:]]
        counts = np.ones((n_states, n_states))
        counts += np.bincount(pairs, minlength=n_states**2).reshape(n_states, n_states)
        # Groups are noisy copies of the states, which makes their moves look more random.
        lifts = counts / counts.sum(axis=0) / counts.sum(axis=1, keepdims=True)
        counts *= (lifts / lifts.max()) ** (_MOST_SHARPENING * self.rng.random() ** 2)
        counts += doubt * counts.mean(axis=1, keepdims=True)
        return counts

    def _transitions(self, counts: Floats) -> Transitions:
        part = self._blank.transition_part
        return part.started(counts, self._rules.under(part.prefix))
