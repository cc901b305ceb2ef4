"""What every kind of transitions provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Self

from numpy.typing import NDArray

from hmmx.arrays import Floats
from hmmx.parameters.derivatives import Derivatives
from hmmx.parameters.part import Part
from hmmx.parameters.rules import Rules
from hmmx.sums import Statistics

if TYPE_CHECKING:
    from hmmx import engine


class ChainPart(Part, ABC):
    """The start or the transitions. Either may read columns of the data.

    Attributes:
        prefix: what comes before a parameter's name in `fixed`, `prior` and the like.
        varies: whether the probabilities depend on the data, and so change from step to step.
    """

    prefix: ClassVar[str] = ""
    varies: bool = False

    def encode(self, x: Any) -> NDArray[Any] | None:
        """What the probabilities depend on, with a row for each step of one sequence or many."""
        return None

    def as_attribute(self) -> Any:
        """What the model shows under this part's name: plain probabilities, where it has them."""
        return self

    @abstractmethod
    def derivatives(self, statistics: Statistics) -> Derivatives:
        """Those of the log-likelihood, from the statistics that `update` takes."""


class Transitions(ChainPart):
    """The probabilities of moving from each state to each other.

    Attributes:
        end: K, the probability of stopping instead; or None if sequences do not end by chance.
    """

    end: Floats | None = None

    @abstractmethod
    def weights(self, covariates: NDArray[Any] | None) -> Any:
        """The moves into each step, in any form that `engine.Chain` takes."""

    @abstractmethod
    def statistics(self, found: engine.Expectations) -> Statistics:
        """What `update` needs of an E step. "departures" is the expected moves from each state."""

    @abstractmethod
    def started(self, counts: Floats, rules: Rules) -> Self:
        """Starting values under which the states follow one another about as K×K counts say."""
