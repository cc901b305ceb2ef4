"""Models whose chain is not yet a Markov chain over the states that results are to show.

Stays that are not geometric, an autoregression and groups of states are each handled in the same
way. The engine runs on a larger chain, many of whose states stand for one of the user's, and its
answers are projected back. For any other model the expansion changes nothing.
"""

from __future__ import annotations

from hmmx import engine
from hmmx.expansion.base import Expansion
from hmmx.expansion.histories import HistoryExpansion
from hmmx.expansion.projection import Projection
from hmmx.expansion.stays import StayExpansion
from hmmx.parts import Encoded, Parts
from hmmx.transitions import Durations

__all__ = ["Expansion", "HistoryExpansion", "Projection", "expand", "expand_for"]


def expand(model: Parts, chain: engine.Chain, n_steps: int | None = None) -> Expansion:
    """The expansion of a chain over the model's states, for sequences of up to so many steps."""
    if isinstance(model.transition_part, Durations):
        return StayExpansion(model, chain, n_steps)
    if model.emissions.n_earlier_states:
        return HistoryExpansion(model, chain)
    return Expansion(model, chain)


def expand_for(model: Parts, encoded: Encoded, n_ahead: int = 0) -> Expansion:
    """The same for some data, and so many steps to come after each sequence."""
    chain = model.chain_for(encoded)
    if not model.is_expanded:
        return Expansion(model, chain)
    return expand(model, chain, int(encoded.data.lengths.max(initial=0)) + n_ahead)
