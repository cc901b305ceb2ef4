"""Whole fits beside mhsmm and statsmodels, from the same starting values.

    python benchmarks/expansions.py durations [--rscript PATH]
    python benchmarks/expansions.py hamilton [--steps 50000]

The first is the case large_dwell of tests/statistical_cases.py. The second is simulated from
Hamilton's estimates. Each library stops by its own default rule, and none works out standard
errors. hmmx is timed on its second fit, since the first may compile.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import hmmx

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from statistical_cases import case

MEANS, COUNTS = [0.3, 2.2, 5.4], [4, 12, 17]  # The starting values for large_dwell.
MHSMM = """
suppressMessages(library(mhsmm))
y <- read.csv(commandArgs(TRUE)[1])$y
data <- structure(list(x = y, N = length(y)), class = "hsmm.data")
stays <- list(lambda = c({counts}), shift = rep(1, 3), type = "poisson")
emission <- list(mu = c({means}), sigma = rep(1, 3))
model <- hsmmspec(rep(1 / 3, 3), (1 - diag(3)) / 2, emission, stays, dnorm.hsmm)
seconds <- system.time(found <- hsmmfit(data, model, mstep = mstep.norm, M = 60))
cat(seconds[["elapsed"]], sprintf("%.6f", tail(found$loglik, 1)))
"""


def timed(function, *arguments, **options):
    began = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - began, result


def time_hmmx(x, start):
    """On all threads, and then on one."""
    hmmx.fit(x, start)
    seconds, fit = timed(hmmx.fit, x, start)
    n_threads = hmmx.get_threads()
    hmmx.set_threads(1)
    alone, _ = timed(hmmx.fit, x, start)
    hmmx.set_threads(n_threads)
    print(f"hmmx: {fit.log_likelihood:.4f} after {len(fit.history) - 1} updates")
    print(f"{seconds:.3f} s on {n_threads} threads, and {alone:.3f} s on one", flush=True)
    return seconds, alone


def report(peer, score, theirs, ours):
    ratios = " and ".join(f"{theirs / each:.1f}" for each in ours)
    print(f"{peer}: {score:.4f} in {theirs:.2f} s, which is {ratios} times as long")


def beside_mhsmm(rscript):
    found = case("large_dwell")
    durations = hmmx.Durations((1 - np.eye(3)) / 2, hmmx.Poisson(COUNTS))
    start = hmmx.HMM("uniform", durations, hmmx.Gaussian(MEANS, [1, 1, 1]))
    ours = time_hmmx(found.frame["y"].to_numpy(), start)
    if rscript:
        script = MHSMM.format(counts=str(COUNTS)[1:-1], means=str(MEANS)[1:-1])
        command = [rscript, "-", found.file]
        answer = subprocess.run(command, input=script, capture_output=True, text=True, check=True)
        theirs, score = map(float, answer.stdout.split())
        report("mhsmm", score, theirs, ours)


def beside_statsmodels(n_steps):
    from statsmodels.tsa.regime_switching.markov_autoregression import MarkovAutoregression

    def hamilton(stays, means, variance, ar):
        moves = [[stays[0], 1 - stays[0]], [1 - stays[1], stays[1]]]
        return hmmx.HMM("stationary", moves, hmmx.Autoregressive(means, [variance] * 2, ar, True))

    truth = hamilton([0.755, 0.904], [-0.359, 1.164], 0.591, [0.013, -0.058, -0.247, -0.213])
    x = truth.sample(n_steps, rng=0).observations
    ours = time_hmmx(x, hamilton([0.8, 0.8], [0, 1], 1, [0] * 4))
    peer = MarkovAutoregression(x, k_regimes=2, order=4, switching_ar=False)
    values = [0.8, 0.2, 0, 1, 1, 0, 0, 0, 0]
    theirs, found = timed(peer.fit, values, cov_type="none", return_params=True)
    report("statsmodels", peer.loglike(found), theirs, ours)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("which", choices=["durations", "hamilton"])
    parser.add_argument("--rscript", help="An Rscript that has mhsmm.")
    parser.add_argument("--steps", type=int, default=50_000)
    arguments = parser.parse_args()
    if arguments.which == "durations":
        beside_mhsmm(arguments.rscript)
    else:
        beside_statsmodels(arguments.steps)


if __name__ == "__main__":
    main()
