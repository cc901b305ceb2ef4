"""Times every other feature through the Python interface, on a short and a long sequence.

python benchmarks/features.py [WORD]   (only the features whose names contain WORD)
"""

import statistics
import sys
import time

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

import hmmx

N_STATES, SHORT, LONG = 4, 100, 500_000
RNG = np.random.default_rng(0)
START, TRANSITIONS = RNG.dirichlet(np.ones(N_STATES)), RNG.dirichlet(np.ones(N_STATES), N_STATES)


def spread(low, high, *shape):
    return RNG.uniform(low, high, (N_STATES, *shape))


def rows(size):
    return RNG.dirichlet(np.ones(size), N_STATES)


def gaussian():
    return hmmx.Gaussian(spread(-3, 3, 3), spread(0.5, 2, 3))


FAMILIES = {
    "Categorical": hmmx.Categorical(rows(4)),
    "Gaussian, 3 features": gaussian(),
    "Gaussian, 3 correlated": hmmx.Gaussian(spread(-3, 3, 3), covariances=[np.eye(3) + 0.4] * 4),
    "Poisson": hmmx.Poisson(spread(1, 40)),
    "Poisson, counts of millions": hmmx.Poisson(spread(1e6, 1.01e6)),
    "Bernoulli, 3 features": hmmx.Bernoulli(spread(0.1, 0.9, 3)),
    "Multinomial, 5 kinds": hmmx.Multinomial(rows(5), n_trials=20),
    "NegativeBinomial": hmmx.NegativeBinomial(spread(1, 40), spread(1, 9)),
    "StudentT": hmmx.StudentT(spread(-3, 3), spread(0.5, 2), spread(3, 9)),
    "Gamma": hmmx.Gamma(spread(1, 5), spread(0.5, 2)),
    "VonMises": hmmx.VonMises(spread(-3, 3), spread(0.5, 5)),
    "Mixture of 2 Gaussians": hmmx.Mixture(rows(2), [gaussian(), gaussian()]),
    "Columns": hmmx.Columns(
        {"n": hmmx.Poisson(spread(1, 40)), "size": hmmx.Gamma(spread(1, 5), spread(0.5, 2))}
    ),
}


def model_of(emissions):
    return hmmx.HMM(START, TRANSITIONS, emissions)


def with_gaps(x):
    return np.where(RNG.random(x.shape) < 0.05, np.nan, x)


def features(length):
    """Pairs of a name and a call."""
    for name, family in FAMILIES.items():
        model = model_of(family)
        x = model.sample(length, rng=0).observations
        yield f"{name}: likelihood", lambda: model.log_likelihood(x)  # noqa: B023
        yield f"{name}: one update", lambda: hmmx.fit(x, model, max_iter=1, tol=0)  # noqa: B023
        if name.startswith("Gaussian"):
            x = with_gaps(x)
            yield f"{name}, 5% missing: likelihood", lambda: model.log_likelihood(x)  # noqa: B023

    model = model_of(hmmx.Categorical(rows(4), symbols="ACGT"))
    sample = model.sample(length, rng=0)
    names = list(map(str, sample.observations))
    text, path = "".join(names), model.viterbi(names)
    forms = {
        "string": text,
        "list": names,
        "pandas series": pd.Series(names),
        "Polars series": pl.Series(names),
    }
    for name, form in forms.items():
        yield f"likelihood from a {name}", lambda form=form: model.log_likelihood(form)
    for name in ("step_log_likelihoods", "forward", "backward", "filter", "smooth_pairs"):
        yield name, lambda name=name: getattr(model, name)(text)
    yield "expected_transitions", lambda: model.expected_transitions(text)
    yield "posterior_path", lambda: model.posterior_path(text)
    yield "log_joint", lambda: model.log_joint(text, path)
    yield "best_paths, 5", lambda: model.best_paths(text, 5)
    yield "sample", lambda: model.sample(length, rng=0)
    yield "sample_paths, 5", lambda: model.sample_paths(text, 5, rng=0)
    yield "forecast", lambda: model.forecast(text, 10)
    for lag in (0, 10):
        yield f"stream, lag {lag}", lambda lag=lag: model.stream(lag).update(text)

    size = 20_000
    steps = (
        sparse.eye_array(size) + sparse.eye_array(size, k=1) + sparse.eye_array(size, k=1 - size)
    )
    emissions = hmmx.Categorical(RNG.dirichlet(np.ones(4), size), symbols="ACGT")
    ring = hmmx.HMM(np.full(size, 1 / size), steps / 2, emissions)
    yield (
        "20,000 sparse states, 1% of the steps",
        lambda: ring.log_likelihood(text[: length // 100]),
    )


def seconds(call):
    call()
    times, stop = [], time.perf_counter() + 0.1
    while len(times) < 3 or time.perf_counter() < stop:
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def main(word=""):
    short, long = (
        {name: seconds(call) for name, call in features(length) if word in name}
        for length in (SHORT, LONG)
    )
    print(f"| Feature (K={N_STATES}) | {SHORT} steps, µs | {LONG:,} steps, ms |\n|---|--:|--:|")
    for name in short:
        print(f"| {name} | {short[name] * 1e6:,.0f} | {long[name] * 1e3:,.1f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
