"""Models with stays, with an autoregression and with groups, for the front ends."""

import numpy as np

import hmmx
from hmmx import HMM

NORMAL = hmmx.Gaussian([0.0, 4], [1, 1])
MOVES = [[0.9, 0.1], [0.2, 0.8]]
MODELS = {
    "durations": HMM("uniform", hmmx.Durations([[0, 1], [1, 0]], hmmx.Poisson([3, 8])), NORMAL),
    "ar": HMM("uniform", MOVES, hmmx.Autoregressive([0.0, 4], [1, 1], [0.5])),
    "groups": HMM(
        "uniform",
        0.05 + 0.85 * np.eye(3),
        hmmx.Gaussian([0.0, 4, 8], [1, 1, 1]),
        "abc",
        groups={"outer": ["a", "c"]},
    ),
}
