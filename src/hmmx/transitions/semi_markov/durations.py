"""`Durations`: each state lasts for a stay with a law of its own, and then jumps to another."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from hmmx import limits
from hmmx.arrays import Floats, Integers
from hmmx.data.alphabet import Alphabet, Name
from hmmx.display import Table
from hmmx.emissions import Categorical, Emissions
from hmmx.emissions.counts import WholeNumbers
from hmmx.errors import HMMError
from hmmx.parameters.constraints import Simplex
from hmmx.parameters.derivatives import BlockDerivatives, Derivatives, prefixed
from hmmx.parameters.probabilities import normalise
from hmmx.parameters.reading import Numbers, read_numbers, require, with_labels
from hmmx.parameters.rules import Rules
from hmmx.sums import Statistics
from hmmx.transitions import stationary
from hmmx.transitions.base import ChainPart, Transitions
from hmmx.transitions.equilibrium import Equilibrium
from hmmx.transitions.longrun import stationary_distribution, unique_stationary_distribution
from hmmx.transitions.matrix import Matrix
from hmmx.transitions.semi_markov import updates
from hmmx.transitions.semi_markov.stays import StayLaws

if TYPE_CHECKING:
    from hmmx import engine
    from hmmx.transitions.semi_markov.spec import DurationsSpec


class Durations(Transitions):
    """Semi-Markov transitions. A sequence opens a fresh stay, and its last stay is censored.

    With start="stationary", a sequence opens in equilibrium instead, part of the way into a stay.

    Args:
        jumps: K×K, the probabilities of the state that follows a stay. The diagonal is 0.
        stays: a family of counts, such as `Poisson`, of which a stay is 1 + the count. Or a table,
            with a row for each state, of the probabilities of stays of 1, 2, 3… steps.
        longest: one number, or one for each state. A stay that has lasted this long keeps the
            chance of ending that it has then. Without it, stays follow their law to any length.
    """

    kind = "durations"
    prefix = "transitions."
    is_markov = False
    step_cost = 10  # Each step follows the age of every stay.
    constraints = {"jumps": Simplex()}

    def __init__(self, jumps: Any, stays: Any, longest: Any = None) -> None:
        if isinstance(jumps, ChainPart) or getattr(stays, "has_formula", False):
            raise HMMError("the jumps and the stays of Durations cannot depend on a formula.")
        stays, jumps = _read_stays(stays), with_labels(jumps)
        is_named = isinstance(jumps, Mapping) and len(jumps) == stays.n_states
        self.states = Alphabet(list(jumps), "state") if is_named else stays.states
        self.n_states = size = stays.n_states
        states = self.states or Alphabet.numbered(size, "state")
        self.parts = {"stays": stays.for_states(states, "stays")}

        numbers = read_numbers("jumps", jumps, (states, states))
        if numbers.shape != (size, size) or size < 2:
            raise HMMError(
                f"jumps has shape {numbers.shape}, and the stays are for {size} states. "
                "Durations need two states or more, with a row and a column of jumps for each."
            )
        complaint = "is not 0. A jump leads to another state: the stays say how long each lasts"
        require("jumps", numbers, lambda p: p * np.eye(size) == 0, complaint, (states, states))
        self._typed = {"jumps": (numbers := normalise("jumps", numbers, (states, states)))}
        self.jumps: Floats = numbers.values
        self.longest = None if longest is None else read_longest(longest, states)
        if self.longest is not None:
            self.check_size(self.longest)

    @staticmethod
    def spec(family: Any, longest: Any = None) -> DurationsSpec:
        """For `fit(durations=...)`: a family of counts, with `longest` as in the constructor."""
        from hmmx.transitions.semi_markov.spec import DurationsSpec

        return DurationsSpec(family, longest)

    @property
    def stays(self) -> Emissions:
        stays = self.parts["stays"]
        assert isinstance(stays, Emissions)
        return stays

    @cached_property
    def mean_stays(self) -> Floats:
        """The mean number of steps in a stay in each state."""
        return np.exp(self.laws.log_remainders[:, 0])

    def stay_probabilities(self, n_steps: int) -> Floats:
        """K × n_steps: the probabilities of stays of 1, 2, 3… steps."""
        limits.check_size("the table", self.n_states, n_steps, remedy="Ask for fewer steps.")
        lasts = np.full(self.n_states, n_steps) if self.longest is None else self.longest
        columns = np.minimum(np.arange(n_steps), lasts[:, None] - 1)
        chances = self.laws_to(np.maximum(lasts, 1)).chances(int(lasts.max()))
        leave, stay = (np.take_along_axis(each, columns, axis=1) for each in chances)
        return np.exp(leave + np.cumulative_sum(stay[:, :-1], axis=1, include_initial=True))

    # The laws

    @cached_property
    def laws(self) -> StayLaws:
        ages = np.ones(self.n_states, int) if self.longest is None else self.longest
        return StayLaws(self.stays, ages, self.longest)

    def laws_to(self, ages: Integers) -> StayLaws:
        """The laws, exact up to these ages."""
        if self.longest is not None or self.laws.covers(ages):
            return self.laws
        return StayLaws(self.stays, ages, None)

    def check_size(self, cutoffs: Integers) -> None:
        """Refuse to follow each state's stays up to these ages, if that is too much."""
        n_ages, n_moves = cutoffs.sum(), cutoffs @ (1 + np.count_nonzero(self.jumps, axis=1))
        if n_ages > limits.MAX_EXPANDED_STATES or n_moves > limits.MAX_EXPANDED_MOVES:
            remedy = "Give" if self.longest is None else "Give a smaller"
            raise HMMError(
                f"stays of up to {cutoffs.max():,} steps would need {n_ages:,} ages in all, with "
                f"{n_moves:,} moves between them; the limits are {limits.MAX_EXPANDED_STATES:,} "
                f"and {limits.MAX_EXPANDED_MOVES:,}. {remedy} longest=, from which the chance of "
                "leaving is constant."
            )

    # As a part of a model

    def parameters(self) -> dict[str, Any]:
        longest = None if self.longest is None else self.longest.tolist()
        return {"jumps": self.jumps, "stays": self.stays, "longest": longest}

    def axes(self, name: str, states: Alphabet) -> tuple[Alphabet | None, ...]:
        return (states, states) if name == "jumps" else (states,)

    def reported(self) -> dict[str, Floats]:
        return {"mean_stays": self.mean_stays}

    def take(self, order: Sequence[int]) -> Self:
        jumps = Matrix(self.numbers["jumps"]).take(order).numbers["transitions"]
        longest = None if self.longest is None else self.longest[list(order)]
        return type(self)(jumps, self.stays.take(order), longest)

    def treats_states_alike(self) -> bool:
        return (self.longest is None or not np.ptp(self.longest)) and super().treats_states_alike()

    def tables(self, states: Sequence[Name]) -> list[Table]:
        if isinstance(stays := self.stays, Categorical):
            lengths = range(1, len(stays.alphabet) + 1)
            of_stays = [Table("stay", states, lengths, stays.probabilities)]
        else:
            title = f"stay = 1 + {stays.family.replace('_', ' ')}"
            of_stays = [Table(f"{title}: {n}", states, None, v) for n, v in stays.arrays().items()]
        if self.longest is not None:
            of_stays.append(Table("longest", states, None, self.longest, str))
        means = Table("mean stay", states, None, self.mean_stays)
        return [*super().tables(states), *of_stays, means]

    def weights(self, prepared: None) -> Floats:
        """The chain of jumps, which `hmmx.expansion` joins with the stays."""
        return self.jumps

    def stationary_start(self, states: Alphabet) -> Equilibrium:
        shares = unique_stationary_distribution(self.long_run_matrix(), None, states)
        return Equilibrium(Numbers(shares))

    def long_run_matrix(self) -> Floats:
        """Geometric stays with the same means share the time in the same way."""
        if not np.isfinite(means := self.mean_stays).all():
            raise HMMError(
                "a stay has no chance of ending at its longest, so it can last for ever and there "
                "is no equilibrium. Give another longest."
            )
        return np.diag(1 - 1 / means) + self.jumps / means[:, None]

    # Fitting

    @property
    def has_rough_update(self) -> bool:
        return self.longest is not None

    def statistics(self, found: engine.Expectations, prepared: None) -> Statistics:
        counts: Any = found.transitions
        return {"stays": counts, "departures": counts.departures}

    def _pulls(self, statistics: Statistics) -> tuple[Floats, updates.WeightedCounts]:
        """What the data ask for, as counts of each jump and of each length of stay.

        "firsts" are the posteriors of first steps, if sequences open in equilibrium.
        """
        counts: updates.StayCounts = statistics["stays"]
        laws = self.laws_to(counts.oldest)
        jumps, weights = counts.jumps, laws.weights(counts.fresh, counts.first)
        if (firsts := statistics.get("firsts")) is not None:
            # The start is in proportion to each state's share of the visits × its mean stay.
            visits = stationary_distribution(self.jumps)
            due = firsts.sum() * visits * self.mean_stays / (visits @ self.mean_stays)
            jumps = jumps + stationary.slopes(Matrix(self.numbers["jumps"]), visits, firsts - due)
            weights += laws.weights_of_means(firsts - due) + due[:, None] * np.exp(laws.log_masses)
        return jumps, updates.WeightedCounts.of(laws, weights)

    def update(self, statistics: Statistics, rules: Rules) -> Self:
        jumps, lengths = self._pulls(statistics)
        # Only then is every count one of stays that might have been, and the update EM's own.
        is_exact = self.longest is None and "firsts" not in statistics
        stride = 1.0 if is_exact else float(rules.tentative("stays", np.ones(1))[0])
        if not stride:
            return self
        usual = statistics["stays"].jumps.sum(axis=1, keepdims=True) * self.jumps
        if "firsts" in statistics:
            jumps = updates.damped(jumps, usual + statistics["firsts"].sum() * self.jumps, stride)
        stays = updates.updated(self.stays, lengths, stride, rules.within("stays"))
        return self.with_parts({"stays": stays}, jumps=rules.shares("jumps", jumps, self.jumps))

    def derivatives(self, statistics: Statistics) -> Derivatives:
        jumps, lengths = self._pulls(statistics)
        information = statistics["stays"].jumps.sum(axis=1, keepdims=True) * self.jumps
        of_stays = prefixed("stays.", updates.derivatives(self.stays, lengths))
        return {("jumps",): BlockDerivatives.apart(jumps, information), **of_stays}

    def swaps(self) -> Iterator[list[int]]:
        """Orders that swap two states which differ only in their `longest`."""
        zeros = [values == 0 for values in self.arrays().values()]
        for first, second in combinations(range(self.n_states), 2):
            if self.longest is not None and self.longest[first] != self.longest[second]:
                order = list(range(self.n_states))
                order[first], order[second] = second, first
                swapped = (values == 0 for values in self.take(order).arrays().values())
                if all(map(np.array_equal, zeros, swapped)):
                    yield order

    def started(self, counts: Floats, rules: Rules) -> Self:
        leaves = counts * (self.jumps > 0)
        means = 1 + counts.diagonal() / np.maximum(leaves.sum(axis=1), 1e-300)
        stays = updates.started(self.stays, means, rules.within("stays"))
        jumps = rules.without_priors().shares("jumps", leaves, self.jumps)
        return self.with_parts({"stays": stays}, jumps=jumps)


def _read_stays(given: Any) -> Emissions:
    if isinstance(given, type) or hasattr(given, "options"):
        raise HMMError(
            "Durations needs stays with their values, such as hmmx.Poisson([5, 20]). "
            "To fit them from nothing, use hmmx.fit(..., durations=hmmx.Poisson)."
        )
    if not isinstance(given, Emissions):
        try:
            given = Categorical(given)
        except HMMError as error:
            raise HMMError(f"in the table of stays, {error}") from None
    if isinstance(given, Categorical):
        if given.lookback or given.symbols != tuple(range(len(given.symbols))):
            raise HMMError(
                f"the table of stays has the symbols {given.symbols!r:.60}. Give a plain list for "
                "each state, with the probabilities of stays of 1, 2, 3… steps."
            )
    elif not isinstance(given, WholeNumbers) or given.n_features != 1:
        raise HMMError(
            f"a stay is 1 + a single count, which {given!r:.60} does not give. "
            "Use Poisson, NegativeBinomial or Binomial, or a table of probabilities."
        )
    stays: Emissions = given
    return stays


def read_longest(given: Any, states: Alphabet) -> Integers:
    is_one = np.isscalar(given)
    numbers = read_numbers(
        "longest", [given] * len(states) if is_one else with_labels(given), (states,)
    )
    if numbers.shape != (len(states),):
        raise HMMError(f"longest needs one number, or one for each of {len(states)} states.")
    complaint = "is not a whole number of steps, 1 or more"
    require("longest", numbers, lambda n: (n >= 1) & (n == np.floor(n)), complaint, (states,))
    longest: Integers = np.minimum(numbers.values, 1e12).astype(np.int64)
    return longest
