"""Time the hmmlearn adapter beside the native API that it calls, and beside hmmlearn itself.

    python benchmarks/adapter.py [--steps 1000000] [--only GaussianHMM] [--no-peer]

Each class has four states. Times are the least of several turns, taken in alternation.
"""

import argparse
import logging
import time

import numpy as np
from hmmlearn import hmm as peer

import hmmx
from hmmx.compat.hmmlearn import hmm

N_STATES, N_UPDATES, SEQUENCE_LENGTH, SHORT = 4, 5, 1000, 12


def classes(rng):
    """By name, the constructor's options and the emission parameters."""

    def rows(width):
        return rng.dirichlet(np.ones(width), N_STATES)

    def normals(*shape):
        return {"means_": rng.normal(0, 2, shape), "covars_": rng.uniform(0.5, 2, shape)}

    return {
        "CategoricalHMM": ({}, {"emissionprob_": rows(6)}),
        "GaussianHMM": ({"covars_prior": 0.0}, normals(N_STATES, 3)),
        "GMMHMM": ({"n_mix": 2}, {"weights_": rows(2), **normals(N_STATES, 2, 3)}),
        "MultinomialHMM": ({"n_trials": 10}, {"emissionprob_": rows(6)}),
        "PoissonHMM": ({}, {"lambdas_": rng.uniform(1, 20, (N_STATES, 1))}),
    }


def estimator(module, name, options, values):
    made = getattr(module, name)(
        N_STATES, n_iter=N_UPDATES, tol=-np.inf, init_params="", implementation="scaling", **options
    )
    made.startprob_ = np.full(N_STATES, 1 / N_STATES)
    made.transmat_ = 0.8 * np.eye(N_STATES) + 0.2 / N_STATES
    for attribute, array in values.items():
        setattr(made, attribute, array.copy())
    return made


def estimator_jobs(make, x, lengths):
    ready, short = make(), x[:SHORT]
    return {
        "score": lambda: ready.score(x),
        "score, cut": lambda: ready.score(x, lengths),
        "predict": lambda: ready.predict(x),
        "predict_proba": lambda: ready.predict_proba(x),
        "fit": lambda: make().fit(x, lengths),
        f"score, {SHORT} steps": lambda: ready.score(short),
    }


def native_jobs(model, x, lengths):
    short = x[:SHORT]
    return [
        lambda: model.log_likelihood(x),
        lambda: model.log_likelihood(hmmx.Sequences.from_lengths(x, lengths)),
        lambda: model.viterbi(x),
        lambda: model.smooth(x),
        lambda: hmmx.fit(hmmx.Sequences.from_lengths(x, lengths), model, max_iter=N_UPDATES, tol=0),
        lambda: model.log_likelihood(short),
    ]


def least_seconds(jobs, least_turns, budget=0.4):
    best, turns, deadline = [np.inf] * len(jobs), 0, time.perf_counter() + budget
    while turns < least_turns or time.perf_counter() < deadline:
        for n, job in enumerate(jobs):
            began = time.perf_counter()
            job()
            best[n] = min(best[n], time.perf_counter() - began)
        turns += 1
    return best


def compare(name, options, values, n_steps, with_peer):
    def make(module=hmm):
        return estimator(module, name, options, values)

    lengths = np.full(max(n_steps // SEQUENCE_LENGTH, 1), SEQUENCE_LENGTH)
    x, _ = make().sample(lengths.sum(), random_state=0)
    ours = estimator_jobs(make, x, lengths)
    theirs = estimator_jobs(lambda: make(peer), x, lengths)
    for label, native in zip(ours, native_jobs(make().to_native(), x, lengths), strict=True):
        direct, adapted = least_seconds([native, ours[label]], least_turns=4)
        line = (
            f"{name:16}{label:17}{direct * 1e3:10.3f}{adapted * 1e3:12.3f}{adapted / direct:8.2f}"
        )
        if with_peer:
            (seconds,) = least_seconds([theirs[label]], least_turns=1)
            line += f"{seconds * 1e3:13.3f}{seconds / adapted:9.1f}×"
        print(line, flush=True)


def main():
    everything = classes(np.random.default_rng(0))
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--only", choices=list(everything), action="append")
    parser.add_argument("--no-peer", action="store_true", help="leave out hmmlearn, which is slow")
    options = parser.parse_args()
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)

    header = f"{'native ms':>43}{'adapter ms':>12}{'ratio':>8}"
    print(header + f"{'hmmlearn ms':>13}{'speed-up':>10}" * (not options.no_peer))
    for name in options.only or everything:
        compare(name, *everything[name], options.steps, not options.no_peer)


if __name__ == "__main__":
    main()
