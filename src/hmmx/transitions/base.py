"""What every kind of transitions provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Booleans, Floats, Integers
from hmmx.data.alphabet import Alphabet, Name
from hmmx.display import Table
from hmmx.errors import HMMError
from hmmx.parameters.derivatives import Derivatives
from hmmx.parameters.part import Part
from hmmx.parameters.rules import Rules
from hmmx.sums import Statistics
from hmmx.transitions.longrun import unique_stationary_distribution

if TYPE_CHECKING:
    from hmmx import engine
    from hmmx.data.formulas import TermMoments
    from hmmx.transitions.start import Start


PairStatistics: TypeAlias = Callable[[int, int, Floats], Statistics]

_COST_OF_OWN_MATRIX = 5


@runtime_checkable
class ChainSpec(Protocol):
    """The form of a start or of transitions, for a fit from nothing. Every `ChainPart` is one."""

    @property
    def reads(self) -> tuple[str, ...]: ...

    def survey(self, x: Any) -> Any: ...

    def blank(self, survey: Any, states: Alphabet) -> ChainPart: ...


class ChainPart(Part, ABC):
    """The start or the transitions. Either may read columns of the data.

    Attributes:
        kind: the name in model files, for a part that users build themselves.
        prefix: what comes before a parameter's name in `fixed`, `prior` and the like.
        varies: whether the probabilities depend on the data, and so change from step to step.
    """

    kind: ClassVar[str]
    prefix: ClassVar[str] = ""
    varies: bool = False

    @property
    def has_rough_update(self) -> bool:
        """Whether updates can come to rest short of a maximum, so that a fit must check."""
        return False

    def encode(self, x: Any) -> NDArray[Any] | None:
        """What the probabilities depend on, with a row for each step of one sequence or many."""
        return None

    def as_argument(self) -> Any:
        """What `HMM` takes in order to have this part."""
        return self

    def as_attribute(self) -> Any:
        """What the model shows under this part's name: plain probabilities, where it has them."""
        return self

    def prepare(self, rows: NDArray[Any], offsets: Integers) -> Any:
        """Those rows in whatever form is quickest to use. It may not depend on the parameters."""
        return rows

    def tables(self, states: Sequence[Name]) -> list[Table]:
        """What to print."""
        return [
            Table(name, states, states if len(each.shape) == 2 else None, each.values)
            for name, each in self.numbers.items()
        ]

    def treats_states_alike(self) -> bool:
        """Whether this part would be the same with its states in any other order."""
        arrays = self.arrays()
        return all(
            np.array_equal(values, arrays[name])
            for order in telling_orders(self.n_states)
            for name, values in self.take(order).arrays().items()
        )

    def survey(self, x: Any) -> Any:
        """What `blank` must know of the data, for a fit from nothing. Surveys add."""
        return None

    def blank(self, survey: Any, states: Alphabet) -> Self:
        """A part with this one's form and zeros, and values that suit the surveyed data."""
        return self

    def term_moments(self, rows: Floats, offsets: Integers) -> dict[str, TermMoments]:
        """For each parameter that a formula multiplies, the moments of the terms that are used."""
        return {}

    def runaway(self, statistics: Statistics, rules: Rules) -> dict[str, Booleans]:
        """For such parameters, the entries that could go on growing at no cost to the fit."""
        return {}

    @abstractmethod
    def derivatives(self, statistics: Statistics) -> Derivatives:
        """Those of the log-likelihood, from the statistics that `update` takes."""


class Transitions(ChainPart):
    """The probabilities of moving from each state to each other.

    Attributes:
        end: K, the probability of stopping instead; or None if sequences do not end by chance.
        is_markov: whether the next state depends only on the present one.
    """

    end: Floats | None = None
    is_markov: ClassVar[bool] = True

    @property
    def step_cost(self) -> int:
        """Roughly how many steps under one shared matrix take as long as one step under these."""
        return _COST_OF_OWN_MATRIX if self.varies else 1

    @property
    def dated_states(self) -> list[int]:
        """The states whose entry is weighed in another way on a row that is known to be there."""
        return []

    @property
    def markers(self) -> dict[int, Any]:
        """For each state that emits nothing but one value, that value."""
        return {}

    def given_states(self, rows: NDArray[Any], known: Integers) -> NDArray[Any]:
        """The rows of `encode`, given each step's state where it is certain, and K elsewhere."""
        return rows

    @abstractmethod
    def weights(self, prepared: Any) -> Any:
        """The moves into each step, in any form that `engine.Chain` takes."""

    def pair_statistics(self, prepared: Any) -> PairStatistics | None:
        """For weights that are made in blocks: sums over the posteriors of a block's moves."""
        return None

    def stationary_start(self, states: Alphabet) -> Start:
        """The start that `start="stationary"` stands for, if these are not one plain matrix."""
        raise HMMError(f"a model with {type(self).__name__} cannot have a stationary start.")

    def long_run_matrix(self) -> Any:
        """A matrix of probabilities whose stationary distribution is this chain's."""
        raise HMMError(
            f"{type(self).__name__} transitions change from step to step, so there is no one "
            "stationary distribution."
        )

    def reported(self) -> dict[str, Floats]:
        try:
            states = Alphabet.numbered(self.n_states, "state")
            shares = unique_stationary_distribution(self.long_run_matrix(), self.end, states)
        except HMMError:  # There may be no long run, or more than one.
            return {}
        return {"long_run_shares": shares}

    @abstractmethod
    def statistics(self, found: engine.Expectations, prepared: Any) -> Statistics:
        """What `update` needs of an E step. "departures" is the expected moves from each state."""

    @abstractmethod
    def started(self, counts: Floats, rules: Rules) -> Self:
        """Starting values under which the states follow one another about as K×K counts say."""


def telling_orders(n_states: int) -> tuple[list[int], list[int]]:
    """A cycle and a swap of the states. What neither changes, no order changes."""
    states = list(range(n_states))
    return states[1:] + states[:1], states[:2][::-1] + states[2:]
