"""Compiling every kernel ahead of its first use, as for a container image.

A kernel is compiled for the kinds of its arguments, whatever their sizes. So it is enough to ask
each question once of a small model of each kind.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np

import hmmx
from hmmx import engine
from hmmx.arrays import Integers
from hmmx.emissions import Emissions
from hmmx.engine.simd.allowance import always_compiled

_N_STATES = 16  # Enough for few edges to count as sparse.
_N_SEQUENCES, _LENGTH = 64, 4  # Enough to fill the lanes.
_LONG = 60_000  # Enough to be cut, and shared among threads.


def tasks() -> list[Callable[[], None]]:
    """Calls that between them compile everything. Each takes some seconds the first time."""
    found: list[Callable[[], None]] = [partial(_use_family, family) for family in _families()]
    found += [partial(_use_engine, *each) for each in _engine_inputs()]
    found.append(_use_the_rest)
    return [always_compiled()(task) for task in found]


def _families() -> list[Emissions]:
    positive, chances, rows = [1.0, 4.0], [0.2, 0.7], [[0.2, 0.8], [0.7, 0.3]]
    normal = hmmx.Gaussian(positive, positive)
    with_two_parameters = (
        *(hmmx.Beta, hmmx.Gamma, hmmx.LogNormal),
        *(hmmx.NegativeBinomial, hmmx.VonMises, hmmx.Weibull),
    )
    return [
        normal,
        hmmx.Gaussian(rows, covariances=[np.eye(2)] * 2),
        hmmx.Categorical(rows),
        hmmx.Categorical([rows, rows], order=1),
        hmmx.Poisson(positive),
        hmmx.Poisson([positive, positive[::-1]]),
        hmmx.Bernoulli(rows),
        hmmx.Binomial(chances, 5),
        hmmx.Multinomial(rows, 5),
        hmmx.StudentT(positive, positive, [5, 5]),
        hmmx.WrappedCauchy(chances, chances),
        hmmx.Mixture(rows, [normal, hmmx.Gaussian(chances, chances)]),
        *(family(positive, positive) for family in with_two_parameters),
    ]


def _use_family(family: Emissions) -> None:
    model = hmmx.HMM("uniform", [[0.9, 0.1], [0.2, 0.8]], family)
    for length in 100, _LONG:
        x = model.sample(length, rng=0).observations
        hmmx.fit(x, model, max_iter=2)
        model.log_joint(x, model.viterbi(x))
        if x.dtype == float:  # Gaps have kernels of their own.
            x[0] = np.nan
            hmmx.fit(x, model, max_iter=2)


def _engine_inputs() -> Iterator[tuple[engine.Chain, engine.Scores, Integers]]:
    """Each kind of transitions with each form of scores, on one lane and on many.

    No state can start, so that every answer is in doubt, and is tried on wide numbers too.
    """
    n_steps, ones = _N_SEQUENCES * _LENGTH, np.ones((_N_STATES, 1))
    dense, codes = np.full((_N_STATES, _N_STATES), 1 / _N_STATES), np.zeros(n_steps, np.int64)
    table = engine.TabulatedScores(-ones.T, codes)
    forms: list[engine.Scores] = [
        table,
        engine.SharedScores(table, np.arange(_N_STATES)),
        hmmx.Categorical(ones).scores(codes),
        hmmx.Gaussian(ones, ones).scores(np.zeros((n_steps, 1))),
    ]
    moves = dense, np.eye(_N_STATES), engine.Stack(dense[np.newaxis], codes)
    batches = np.array([0, _LENGTH]), np.arange(0, n_steps + 1, _LENGTH)
    for transitions, scores, offsets in product(moves, forms, batches):
        yield engine.Chain(np.zeros(_N_STATES), transitions), scores, offsets


def _use_engine(chain: engine.Chain, scores: engine.Scores, offsets: Integers) -> None:
    for question in engine.log_likelihoods, engine.beliefs, engine.smooth, engine.viterbi:
        question(chain, scores, offsets)
    for by_sequence in False, True:
        engine.forward_backward(chain, scores, offsets, by_sequence=by_sequence)


def _use_the_rest() -> None:
    model = hmmx.example("weather")
    x = model.sample(100, rng=0).observations
    model.forward(x)
    model.posterior_path(x)
    model.best_paths(x, 2)
    model.sample_paths(x, 2, rng=0)
    model.forecast(x, 2)
    stream = model.stream(lag=2)
    stream.update(x)
    stream.finish()
    series = {"y": np.sin(np.arange(100.0) ** 2)}
    for family in hmmx.Gaussian.spec(formula="~ lag(y)"), hmmx.Gaussian.spec(ar=1):
        fitted = hmmx.fit(series, family, 2, max_iter=2, restarts=1).model
        fitted.sample(100, rng=0)
        fitted.forecast(series, 2)
    hmmx.Tagger.train([[("a", "DET"), ("word", "NOUN")]] * 2).tag(["a", "stranger"])
