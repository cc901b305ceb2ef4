"""How often the 95% intervals of default fits cover the values that the data was drawn from.

    python benchmarks/intervals.py [REPLICATES] [MODEL ...]

With 1,000 replicates, chance alone moves each parameter's share by about 0.7 of a point.
"""

import sys

import numpy as np

import hmmx
from hmmx import HMM

N_STEPS = 1500
MOVES = [[0.9, 0.1], [0.15, 0.85]]


def problems():
    """By name: the true model, and the family and options with which to fit it from nothing."""
    symbols = hmmx.Categorical([[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]])
    logit = hmmx.Logit("~ z", [[[0, 0], [-2, 0.8]], [[-1.5, -0.5], [0, 0]]])
    lines = hmmx.Gaussian(formula="y ~ z", coefficients=[[0, 0.5], [3, -0.5]], variances=[1, 1.5])
    return {
        "gaussian": (HMM("uniform", MOVES, hmmx.Gaussian([0, 2.5], [1, 2])), hmmx.Gaussian, {}),
        "poisson": (HMM("uniform", MOVES, hmmx.Poisson([3, 8])), hmmx.Poisson, {}),
        "categorical": (HMM("uniform", MOVES, symbols), hmmx.Categorical, {}),
        "covariates": (
            HMM("uniform", logit, lines),
            hmmx.Gaussian.spec(formula="y ~ z"),
            {"transitions": "~ z"},
        ),
    }


def coverage(truth, family, options, n_replicates):
    """The share of the replicates in which each free entry was covered. No interval is a miss."""
    covered, free = [], []
    for seed in range(n_replicates):
        rng = np.random.default_rng(seed)
        covariates = {"z": rng.normal(size=N_STEPS)} if truth.reads else None
        x = truth.sample(N_STEPS, rng, covariates=covariates).observations
        intervals = hmmx.fit(x, family, 2, start="uniform", **options).intervals()
        values = np.concatenate([truth.arrays()[name] for name in intervals], axis=None)
        lower, upper = (
            np.concatenate(ends, axis=None) for ends in zip(*intervals.values(), strict=True)
        )
        covered.append((lower <= values) & (values <= upper))
        free.append(lower != upper)
    return np.mean(covered, axis=0)[np.any(free, axis=0)]


if __name__ == "__main__":
    n_replicates, *names = sys.argv[1:] or ["1000"]
    for name, problem in problems().items():
        if name in names or not names:
            shares = 100 * coverage(*problem, int(n_replicates))
            extremes = f"{shares.min():.1f}% to {shares.max():.1f}%"
            print(f"{name}: {shares.mean():.1f}% in all, and {extremes} by parameter", flush=True)
