"""The normal log density. NumPy, the families' kernels and the engine's sweep all run this one."""

import math

import numpy as np

from hmmx.arrays import Floats


def normal_constants(means: Floats, deviations: Floats) -> tuple[Floats, Floats, Floats]:
    """The centre, sharpness and peak, from the mean and the standard deviation."""
    sharpness = math.sqrt(0.5) / deviations
    return means, sharpness, np.log(sharpness / math.sqrt(math.pi))


def normal_log_density(x: Floats, centre: Floats, sharpness: Floats, peak: Floats) -> Floats:
    """Centring comes first, so that a narrow state far from 0 keeps its digits."""
    distance = (x - centre) * sharpness
    return peak - distance * distance
