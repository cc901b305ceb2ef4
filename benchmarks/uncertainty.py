"""How long standard errors and the bootstrap take.

    python benchmarks/uncertainty.py errors
    python benchmarks/uncertainty.py bootstrap earthquakes.csv

`errors` times the errors of about 100 parameters on 100,000 steps against the default fit that gave
them. `bootstrap` times 1,000 refits of the three-state earthquake model against 200 fits by
hmmlearn to data simulated in the same way, from the same starting values and to the same tolerance.
"""

import argparse
import logging
import time

import numpy as np
import pandas as pd

import hmmx

N_STEPS = 100_000


def timed(function):
    before = time.perf_counter()
    return function(), time.perf_counter() - before


def large_models():
    rng = np.random.default_rng(0)
    families = {
        "9 normal states": hmmx.Gaussian(3.0 * np.arange(9), np.ones(9)),
        "4 normal states, 11 features": hmmx.Gaussian(rng.normal(size=(4, 11)), np.ones((4, 11))),
        "4 states, 23 symbols": hmmx.Categorical(rng.dirichlet(np.full(23, 0.7), 4)),
        "9 gamma states": hmmx.Gamma(np.full(9, 20), 1.9 ** np.arange(9)),
    }
    for name, family in families.items():
        size = family.n_states
        moves = 0.85 * np.eye(size) + 0.15 * rng.dirichlet(np.full(size, 4), size)
        yield name, hmmx.HMM("uniform", moves, family)


def time_errors():
    for name, model in large_models():
        x, family = model.sample(N_STEPS, rng=0).observations, type(model.emissions)
        hmmx.fit(x, model, max_iter=1).estimate(lambda each: each.start)  # Loads the kernels.
        fit, fitting = timed(lambda: hmmx.fit(x, family, model.n_states))  # noqa: B023
        _, errors = timed(fit.summary)
        print(f"{name}, {fit.n_parameters} parameters: fit {fitting:.2f} s, errors {errors:.2f} s")


def time_bootstrap(path):
    from hmmlearn.hmm import PoissonHMM

    logging.disable(logging.WARNING)
    counts = pd.read_csv(path)["count"].to_numpy()
    for stationary in False, True:
        fit = hmmx.fit(counts, hmmx.Poisson, 3, stationary=stationary)
        fit.bootstrap(20)  # Loads the kernels.
        _, seconds = timed(lambda: fit.bootstrap(1000, progress=False).summary())  # noqa: B023
        print(f"hmmx, 1,000 refits with stationary={stationary}: {seconds:.2f} s")

    def refit(x):
        peer = PoissonHMM(3, n_iter=1000, tol=1e-6, init_params="")
        peer.startprob_, peer.transmat_ = model.start.copy(), model.transitions.copy()
        peer.lambdas_ = model.emissions.rates[:, None].copy()
        return peer.fit(x[:, None])

    model = fit.model
    samples = model.sample(len(counts), rng=0, n_sequences=200).observations
    peers, seconds = timed(lambda: [refit(x) for x in samples])
    n_updates = np.mean([peer.monitor_.iter for peer in peers])
    print(f"hmmlearn, 200 fits of {n_updates:.0f} updates on average: {seconds:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["errors", "bootstrap"])
    parser.add_argument("earthquakes", nargs="?")
    arguments = parser.parse_args()
    time_errors() if arguments.what == "errors" else time_bootstrap(arguments.earthquakes)
