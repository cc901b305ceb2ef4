"""Links: how the sum of a formula's terms, which may be any number, becomes a valid mean."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hmmx.arrays import Floats
from hmmx.parameters.constraints import UnitInterval

_LARGEST_LOG = 600.0  # It leaves room for a mean to be multiplied by another parameter.


class Link(NamedTuple):
    """A link function, which gives the predictor of a mean, and its inverse."""

    name: str
    predictor: Callable[[Floats], Floats]
    mean: Callable[[Floats], Floats]


def _exp(predictors: Floats) -> Floats:
    means: Floats = np.exp(predictors.clip(-_LARGEST_LOG, _LARGEST_LOG))
    return means


IDENTITY = Link("identity", np.asarray, np.asarray)
LOG = Link("log", np.log, _exp)
LOGIT = Link("logit", UnitInterval().to_free, UnitInterval().from_free)
