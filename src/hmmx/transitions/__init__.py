"""How the hidden chain starts and moves: the two parts of a model besides its emissions."""

from hmmx.transitions.base import Transitions
from hmmx.transitions.matrix import Matrix
from hmmx.transitions.start import GivenStart, Start, StationaryStart

__all__ = ["GivenStart", "Matrix", "Start", "StationaryStart", "Transitions"]
