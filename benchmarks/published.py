"""Default fits on real data: how often they reach the best known optimum, and how quickly.

    python benchmarks/published.py FOLDER

FOLDER holds earthquakes.csv, geyser.csv, nile.csv, elk_steps.csv and lambda.fa. On the three small
series, one default fit is timed against ten hmmlearn fits from different seeds, run to convergence.
"""

import argparse
import itertools
import logging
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


def measure(fitters, case, x, n_seeds):
    """For each fitter, how many seeds come near the best known value, and the mean time.

    The fitters take turns, so that a change in the machine's load affects them alike.
    """
    hits, seconds = dict.fromkeys(fitters, 0), dict.fromkeys(fitters, 0.0)
    for fitter in fitters:
        fitter(case, x, 0)  # Compilation and imports are not timed.
    for seed, fitter in itertools.product(range(n_seeds), fitters):
        began = time.perf_counter()
        hits[fitter] += abs(fitter(case, x, seed) - case.best) <= NEAR
        seconds[fitter] += (time.perf_counter() - began) / n_seeds
    return hits, seconds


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
        has_peer = case.family in list(PEERS) and case.n_states > 1 and not case.stationary
        hits, seconds = measure([ours, theirs][: 1 + has_peer], case, data[case.name], n_seeds)
        cells = [case.name, f"{case.n_states}{', stationary' * case.stationary}"]
        cells += [f"{hits[ours]}/{n_seeds}", f"{1000 * seconds[ours]:.0f}", "", "", ""]
        if has_peer:
            ten = 10 * seconds[theirs]
            cells[4:] = (
                f"{hits[theirs]}/{n_seeds}",
                f"{1000 * ten:.0f}",
                f"{seconds[ours] / ten:.2f}",
            )
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
