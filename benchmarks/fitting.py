"""Default fits on real data: how often they reach the best known optimum, and how quickly.

    python benchmarks/fitting.py FOLDER

FOLDER holds earthquakes.csv, geyser.csv, nile.csv, elk_steps.csv and lambda.fa. On the three small
series, one default fit is timed against ten hmmlearn fits from different seeds, run to convergence.
"""

import argparse
import logging
import statistics
import time
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from hmmlearn import hmm

import hmmx

NEAR = 0.05
PEERS = {hmmx.Poisson: hmm.PoissonHMM, hmmx.Gaussian: hmm.GaussianHMM}


class Case(NamedTuple):
    name: str
    family: Any
    n_states: int
    stationary: bool
    best: float


CASES = [
    Case("earthquakes", hmmx.Poisson, 1, False, -391.9189),
    Case("earthquakes", hmmx.Poisson, 2, False, -341.8787),
    Case("earthquakes", hmmx.Poisson, 3, False, -328.5275),
    Case("earthquakes", hmmx.Poisson, 2, True, -342.3183),
    Case("earthquakes", hmmx.Poisson, 3, True, -329.4603),
    Case("earthquakes", hmmx.Poisson, 4, True, -327.8316),
    Case("geyser", hmmx.Gaussian, 3, False, -1050.3263),
    Case("geyser", hmmx.Gaussian, 2, True, -1092.794),
    Case("geyser", hmmx.Gaussian, 3, True, -1051.138),
    Case("geyser", hmmx.Gaussian, 4, True, -1038.600),
    Case("nile", hmmx.Gaussian, 2, False, -629.8045),
    Case("elk", {"step": hmmx.Gamma, "angle": hmmx.VonMises}, 2, False, -1892.9745),
    Case("lambda", hmmx.Categorical, 2, False, -66678.0713),
]


def read(folder):
    return {
        "earthquakes": pd.read_csv(folder / "earthquakes.csv")["count"].to_numpy(),
        "geyser": pd.read_csv(folder / "geyser.csv")["waiting"].to_numpy(),
        "nile": pd.read_csv(folder / "nile.csv")["volume"].to_numpy(float),
        "elk": hmmx.Sequences.from_frame(pd.read_csv(folder / "elk_steps.csv"), by="ID"),
        "lambda": "".join((folder / "lambda.fa").read_text().splitlines()[1:]),
    }


def ours(case, x, seed):
    fit = hmmx.fit(x, case.family, case.n_states, stationary=case.stationary, rng=seed)
    return fit.log_likelihood


def theirs(case, x, seed):
    """In its faster mode, with the same cap and tolerance as ours."""
    peer = PEERS[case.family](
        case.n_states, n_iter=1000, tol=1e-6, implementation="scaling", random_state=seed
    )
    try:
        return peer.fit(x[:, None]).score(x[:, None])
    except ValueError:  # It leaves a row of zeros for a state that it never visits.
        return -float("inf")


def measure(fitter, case, x, n_seeds):
    """How many seeds come near the best known value, and the time that each takes."""
    fitter(case, x, 0)  # Compilation and imports are not timed.
    hits, times = 0, []
    for seed in range(n_seeds):
        began = time.perf_counter()
        hits += abs(fitter(case, x, seed) - case.best) <= NEAR
        times.append(time.perf_counter() - began)
    return hits, times


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    data, n_seeds = read(arguments.folder), arguments.seeds

    print("| Data | States | Reached | ms | hmmlearn reached | ms for ten | Share |")
    print("|---|---|---|---|---|---|---|")
    for case in CASES:
        hits, times = measure(ours, case, data[case.name], n_seeds)
        states, seconds = (
            f"{case.n_states}{', stationary' * case.stationary}",
            statistics.mean(times),
        )
        cells = [case.name, states, f"{hits}/{n_seeds}", f"{1000 * seconds:.0f}", "", "", ""]
        if case.family in list(PEERS) and case.n_states > 1 and not case.stationary:
            hits, times = measure(theirs, case, data[case.name], n_seeds)
            ten = 10 * statistics.mean(times)
            cells[4:] = f"{hits}/{n_seeds}", f"{1000 * ten:.0f}", f"{seconds / ten:.2f}"
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
