"""How the hidden chain starts and moves: the two parts of a model besides its emissions."""

from hmmx.transitions.base import ChainPart, Transitions
from hmmx.transitions.continuous.rates import Rates
from hmmx.transitions.logit import Logit
from hmmx.transitions.matrix import Matrix
from hmmx.transitions.semi_markov.durations import Durations
from hmmx.transitions.start import GivenStart, Start, StationaryStart

KINDS: dict[str, type[ChainPart]] = {"durations": Durations, "logit": Logit, "rates": Rates}
"""The parts that a model file can name, besides plain probabilities."""

__all__ = [
    "KINDS",
    "ChainPart",
    "Durations",
    "GivenStart",
    "Logit",
    "Matrix",
    "Rates",
    "Start",
    "StationaryStart",
    "Transitions",
]
