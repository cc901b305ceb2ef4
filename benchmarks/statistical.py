"""Fits of published models: how often a default fit reaches the best known optimum, and how fast.

    python benchmarks/statistical.py [--seeds 20] [--rscript PATH] [--statsmodels] [CASE ...]

The cases are those of tests/statistical_cases.py, and each records the seconds that its peer took
on another machine. With --rscript, depmixS4 is timed here too, on large_transitions, from the same
starting values as hmmx. With --statsmodels, so is statsmodels, on the Gaussian regression
cases. The first fit of each case is not timed, since it may compile.
"""

import argparse
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

import hmmx

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from statistical_cases import REGRESSIONS, case, chain_formulas, families, fit_regression

NEAR = 0.01  # In log-likelihood.
LARGE_SEEDS = 3
MEANS, STAY = [0.3, 2.2, 5.4], 0.9  # The starting values for large_transitions.

# depmixS4 reads the row being left, and its reference is the first state.
DEPMIX = """
suppressMessages(library(depmixS4))
d <- read.csv(commandArgs(TRUE)[1])
for (name in c("x1", "x2")) d[[name]] <- c(d[[name]][-1], 0)
moves <- diag(3) * ({stay} - (1 - {stay}) / 2) + (1 - {stay}) / 2
logits <- sapply(1:3, function(i) c(log(moves[i, ] / moves[i, 1]), rep(0, 6)))
model <- depmix(y ~ 1, d, nstates = 3, transition = ~ x1 + x2)
model <- setpars(model, c(rep(1 / 3, 3), logits, rbind(c({means}), 1)))
settings <- em.control(random.start = FALSE)
seconds <- system.time(invisible(capture.output(found <- fit(model, emcontrol = settings))))
cat(seconds[["elapsed"]], sprintf("%.6f", logLik(found)))
"""


def with_chain_covariates(found, seed):
    options = chain_formulas(found)
    return hmmx.fit(found.data, families(found), found.model["states"], rng=seed, **options)


def with_switching_mean(found, seed):
    spec, moves = hmmx.Gaussian.spec(ar=4, tied=True), found.model.get("transition_covariates")
    options = {"transitions": moves and "~ " + " + ".join(moves), "stationary": True}
    return hmmx.fit(found.data, {found.model["column"]: spec}, 2, rng=seed, **options)


def with_durations(found, seed):
    model, [emission] = found.model, found.model["emissions"]
    longest = model["longest"] if model["beyond_longest"] == "geometric" else None
    durations = hmmx.Durations.spec(hmmx.emissions.FAMILIES[model["dwell"]], longest)
    options = {"durations": durations, "stationary": model["start"] == "stationary"}
    family = {emission["column"]: hmmx.emissions.FAMILIES[emission["family"]]}
    return hmmx.fit(found.data, family, model["states"], rng=seed, **options)


FITS = dict.fromkeys(
    ["speed_pacc", "elk_water_2", "elk_water_3", "balance_age", "large_transitions"],
    with_chain_covariates,
) | dict.fromkeys([*REGRESSIONS, "earthquakes_stationary_3"], fit_regression)
"""By case, a function of the case and a seed that fits it from nothing."""
FITS |= dict.fromkeys(["hamilton_gnp", "filardo"], with_switching_mean)
FITS |= dict.fromkeys(["speed_dwell_negbin", "muskox_dwell_negbin", "large_dwell"], with_durations)


def timed(function, *arguments, **options):
    began = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - began, result


def report(name, n_seeds):
    found, fit = case(name), FITS[name]
    n_seeds = min(n_seeds, LARGE_SEEDS) if name.startswith("large") else n_seeds
    fit(found, 0)
    seconds, fits = zip(*(timed(fit, found, seed) for seed in range(n_seeds)), strict=True)
    scores = np.array([each.log_likelihood for each in fits])
    best, peer = (
        (scores > target["loglik"] - NEAR).sum()
        for target in (getattr(found, "best_fit", found.peer_fit), found.peer_fit)
    )
    print(
        f"| {name} | {best} of {n_seeds} | {peer} of {n_seeds} | {np.median(seconds):.3f} "
        f"| {found.peer_fit.get('cpu_s', np.nan):.3f} |",
        flush=True,
    )


def beside_depmix(rscript):
    found = case("large_transitions")
    moves = np.where(np.eye(3), STAY, (1 - STAY) / 2)
    start = hmmx.HMM("uniform", moves, hmmx.Gaussian(MEANS, [1, 1, 1]), columns="y")
    for _ in range(2):
        seconds, fit = timed(hmmx.fit, found.frame, start, **chain_formulas(found))
    script = DEPMIX.format(stay=STAY, means=", ".join(map(str, MEANS)))
    command = [rscript, "-", found.file]
    answer = subprocess.run(command, input=script, capture_output=True, text=True, check=True)
    theirs, score = map(float, answer.stdout.split())
    print(f"\nFrom the same values, hmmx reaches {fit.log_likelihood:.4f} in {seconds:.3f} s,")
    print(f"and depmixS4 {score:.4f} in {theirs:.1f} s: {theirs / seconds:.0f} times as long.")


def beside_statsmodels(name):
    from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

    found = case(name)
    [column], model = found.model["emissions"], found.model
    peer = MarkovRegression(
        found.frame[column["column"]].to_numpy(),
        model["states"],
        trend="n" if "fixed" in model else "c",
        exog=found.frame[column["covariates"]].to_numpy() if column["covariates"] else None,
        switching_variance="tied" not in model,
    )
    theirs, result = timed(peer.fit, cov_type="none")
    fits = {"from nothing": partial(fit_regression, found, 0)}
    if name == "large_regression":  # Its default fit begins from its start_params.
        stay, back, *table = peer.start_params
        coefficients, variances = np.reshape(table[:-2], (-1, 2)).T, table[-2:]
        family = hmmx.Gaussian(
            formula=f"y {REGRESSIONS[name]}", coefficients=coefficients, variances=variances
        )
        start = hmmx.HMM("stationary", [[stay, 1 - stay], [back, 1 - back]], family)
        assert np.isclose(start.log_likelihood(found.frame), peer.loglike(peer.start_params))
        fits["from the same values"] = partial(hmmx.fit, found.frame, start)
    print(f"\n{name}: statsmodels reaches {result.llf:.4f} in {theirs:.3f} s.")
    for how, fit in fits.items():
        seconds, ours = [timed(fit) for _ in range(2)][-1]
        print(f"hmmx {how}: {ours.log_likelihood:.4f} in {seconds:.3f} s, {theirs / seconds:.1f}×.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(FITS))
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--rscript", help="An Rscript that has depmixS4.")
    parser.add_argument("--statsmodels", action="store_true")
    arguments = parser.parse_args()
    print(
        "| Case | Reach the best | Reach the peer | Median seconds | Peer's seconds, as recorded |"
    )
    print("|---|--:|--:|--:|--:|")
    for name in arguments.cases or FITS:
        report(name, arguments.seeds)
    if arguments.rscript:
        beside_depmix(arguments.rscript)
    for name in arguments.cases or FITS if arguments.statsmodels else ():
        if name in REGRESSIONS and case(name).model["emissions"][0]["family"] == "gaussian":
            beside_statsmodels(name)


if __name__ == "__main__":
    main()
