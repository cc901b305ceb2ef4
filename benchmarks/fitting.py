"""Default fits on generated data: how often they find every regime, and the number of them.

    python benchmarks/fitting.py [--seeds 100] [--first-seed 0] [--larger 1] [KIND ...]

A fit is right if it scores as well as a climb from the true model. With a constant state the score
depends on the floor, so there it must decode as well as the true model. `select` is offered the
true number of states, one fewer, and some larger numbers. Failed seeds go to standard error.
"""

import argparse
import sys
import time
import zlib

import numpy as np
from regimes import KINDS
from scipy.optimize import linear_sum_assignment

import hmmx

NEAR = 0.1  # In log-likelihood.
NEAR_SHARE = 0.005  # Of the steps that are decoded wrongly.
LONG = 100_000  # Kinds with more steps get a fifth of the seeds.


def draw(name, seed):
    kind, rng = KINDS[name], np.random.default_rng([seed, zlib.crc32(name.encode())])
    return kind.draw(rng, int(rng.integers(*kind.sizes, endpoint=True)), kind.n_steps)


def share_decoded(model, problem):
    """The share of steps in the right state, once the states are matched with the true ones."""
    agreements = np.zeros((model.n_states, model.n_states))
    np.add.at(agreements, (problem.path, model.viterbi(problem.x).indices), 1)
    return agreements[linear_sum_assignment(-agreements)].sum() / len(problem.path)


def shortfall(fit, problem):
    """How far the fit is behind the true model, in units of what is tolerated."""
    if problem.has_constant:
        behind = share_decoded(problem.truth, problem) - share_decoded(fit.model, problem)
        return behind / NEAR_SHARE
    return (hmmx.fit(problem.x, problem.truth).log_likelihood - fit.log_likelihood) / NEAR


def measure(name, seeds, n_larger):
    """How many fits are right, and how many selections."""
    n_fitted = n_selected = 0
    for seed in seeds:
        problem = draw(name, seed)
        size = problem.truth.n_states
        offered = range(size - 1, size + n_larger + 1) if n_larger else [size]
        selection = hmmx.select(problem.x, problem.family, offered, rng=seed)
        behind, chosen = shortfall(selection[size], problem), selection.best.model.n_states
        n_fitted, n_selected = n_fitted + (behind <= 1), n_selected + (chosen == size)
        if behind > 1 or chosen != size:
            print(f"{name}, {seed=}: {size=}, {chosen=}, {behind=:.3g}", file=sys.stderr)
    return n_fitted, n_selected


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kinds", nargs="*", help="parts of their names; by default, all")
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--larger", type=int, default=1, help="with 0, nothing is selected")
    options = parser.parse_args()

    print("| Kind | States | Steps | Fit is right | `select` is right | CPU s |")
    print("|---|---|---|---|---|---|")
    for name, kind in KINDS.items():
        if options.kinds and not any(part in name for part in options.kinds):
            continue
        count = max(options.seeds // 5, 1) if kind.n_steps > LONG else options.seeds
        seeds, began = range(options.first_seed, options.first_seed + count), time.process_time()
        n_fitted, n_selected = measure(name, seeds, options.larger)
        cells = [name, " to ".join(map(str, sorted(set(kind.sizes)))), f"{kind.n_steps:,}"]
        cells += [f"{n_fitted}/{count}", f"{n_selected}/{count}" if options.larger else ""]
        print(f"| {' | '.join(cells)} | {time.process_time() - began:.1f} |", flush=True)


if __name__ == "__main__":
    main()
