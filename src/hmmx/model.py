"""The hidden Markov model, and every question that can be put to it."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from hmmx.alphabet import Alphabet, Name
from hmmx.arrays import Floats
from hmmx.emissions import Emissions
from hmmx.errors import HMMError, suggestion
from hmmx.frozen import Frozen
from hmmx.sequences import Sequences, encode
from hmmx.structure import read_structure

if TYPE_CHECKING:
    from hmmx import engine


class HMM(Frozen):
    """A hidden Markov model: valid from construction, immutable and picklable."""

    def __init__(
        self,
        start: Any,
        transitions: Any,
        emissions: Emissions,
        states: Iterable[object] | Alphabet | None = None,
        end: Any = None,
    ) -> None:
        if not isinstance(emissions, Emissions):
            raise HMMError(
                f"emissions must be a family, not a {type(emissions).__name__}. "
                "For a table of symbol probabilities, use hmmx.Categorical(table)."
            )
        self.alphabet, self.numbers = read_structure(
            start, transitions, end, states, emissions.states or emissions.n_states
        )
        self.states: tuple[Name, ...] = self.alphabet.names
        self.n_states = len(self.states)
        self.start: Floats = self.numbers["start"].values
        self.transitions: Any = self.numbers["transitions"].values
        self.end: Floats | None = None if end is None else self.numbers["end"].values
        self.emissions = emissions.for_states(self.alphabet)

    def replace(self, **changes: Any) -> HMM:
        """A copy with some of the constructor's arguments changed."""
        kept = {"end": None, **self.numbers, "emissions": self.emissions, "states": self.alphabet}
        for name in changes.keys() - kept.keys():
            raise HMMError(f"a model has no {name!r}. {suggestion(name, kept)}")
        return HMM(**{**kept, **changes})

    @cached_property
    def chain(self) -> engine.Chain:
        """The start, transitions and end, laid out for the engine."""
        from hmmx import engine

        return engine.Chain(self.start, self.transitions, self.end)

    def log_likelihood(self, x: Any, method: Any = "auto") -> Any:
        """log P(x)."""
        from hmmx import engine

        data = encode(x, self.emissions)
        scores = self.emissions.scores(data.values)
        totals = engine.log_likelihoods(self.chain, scores, data.offsets, method)
        return totals if isinstance(x, Sequences) else float(totals[0])
