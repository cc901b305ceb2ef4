"""Time the value and gradient through hmmx.torch and hmmx.jax, beside dynamax and a PyTorch loop.

    python benchmarks/autodiff.py [--dtype float32] [--grid shared|varying]

Each contender gives the summed log-likelihood and its gradient by the start, the transitions and
the scores, and they must agree. Times are medians. The table is the one in docs/autodiff.md.
"""

import argparse
import statistics
import time

import jax
import numpy as np
import torch
from dynamax.hidden_markov_model import hmm_filter
from jax import numpy as jnp

import hmmx.jax
import hmmx.torch

SECONDS_PER_TIMING = 0.1
SECONDS_TO_SETTLE = 0.03  # Each library's threads spin on after a call, and would slow the next.
LONGEST_LOOP = 500  # The loop is timed on so many steps at most, and its time scaled up.

# Sequences, steps and states. In the varying grid, each move has a matrix of its own.
GRIDS = {
    "shared": [
        (n_sequences, n_steps, n_states)
        for n_sequences, n_steps in [(32, 50), (256, 100), (1, 20_000)]
        for n_states in (3, 16, 64)
    ],
    "varying": [
        (64, 100, 3),
        (64, 100, 16),
        (16, 50, 64),
        (1, 10_000, 3),
        (1, 10_000, 16),
        (1, 1000, 64),
    ],
}


def draw(n_sequences, n_steps, n_states, varies, dtype):
    rng, flat = np.random.default_rng(0), np.ones(n_states)
    batch = (n_sequences,) if n_sequences > 1 else ()
    rows = (*batch, n_steps - 1, n_states) if varies else n_states
    transitions = 0.8 * np.eye(n_states) + 0.2 * rng.dirichlet(flat, rows)
    scores = rng.normal(-2, 1, (*batch, n_steps, n_states))
    return [a.astype(dtype) for a in (np.log(rng.dirichlet(flat)), np.log(transitions), scores)]


def plain_loop(log_start, log_transitions, log_scores):
    scores = log_scores.unbind(-2)
    varies = log_transitions.ndim > 2
    moves = log_transitions.unbind(-3) if varies else [log_transitions] * (len(scores) - 1)
    alpha = log_start + scores[0]
    for move, score in zip(moves, scores[1:], strict=True):
        alpha = torch.logsumexp(alpha[..., None] + move, -2) + score
    return torch.logsumexp(alpha, -1)


def dynamax(log_start, log_transitions, log_scores):
    def one(transitions, scores):
        return hmm_filter(jnp.exp(log_start), transitions, scores).marginal_loglik

    if log_scores.ndim == 3:
        one = jax.vmap(one, (0 if log_transitions.ndim > 2 else None, 0))
    return one(jnp.exp(log_transitions), log_scores)


def in_torch(function, arrays):
    tensors = [torch.tensor(array, requires_grad=True) for array in arrays]

    def call():
        total = function(*tensors).sum()
        return total.detach(), torch.autograd.grad(total, tensors)

    return call


def in_jax(function, arrays):
    arrays = [jnp.asarray(array) for array in arrays]
    compiled = jax.jit(jax.value_and_grad(lambda *given: function(*given).sum(), (0, 1, 2)))
    return lambda: jax.block_until_ready(compiled(*arrays))


def milliseconds(call):
    call()
    time.sleep(SECONDS_TO_SETTLE)
    seconds, stop = [], time.perf_counter() + SECONDS_PER_TIMING
    while len(seconds) < 3 or time.perf_counter() < stop:
        began = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - began)
    return 1e3 * statistics.median(seconds)


def check_agreement(calls, tolerance):
    expected, *others = (jax.tree.leaves(call()) for call in calls)
    for found in others:
        for a, b in zip(found, expected, strict=True):
            np.testing.assert_allclose(np.asarray(a), np.asarray(b), tolerance, tolerance)


def measure(arrays):
    """The times of hmmx.torch, hmmx.jax, dynamax and the loop."""
    start, transitions, scores = arrays
    calls = [
        in_torch(hmmx.torch.log_likelihood, arrays),
        in_jax(hmmx.jax.log_likelihood, arrays),
        in_jax(dynamax, arrays),
    ]
    n_steps = min(scores.shape[-2], LONGEST_LOOP)
    if transitions.ndim > 2:
        transitions = transitions[..., : n_steps - 1, :, :]
    head = start, transitions, scores[..., :n_steps, :]
    loop, tolerance = in_torch(plain_loop, head), 1e-8 if scores.itemsize == 8 else 1e-2
    check_agreement(calls, tolerance)
    check_agreement([loop, in_torch(hmmx.torch.log_likelihood, head)], tolerance)
    return *map(milliseconds, calls), milliseconds(loop) * scores.shape[-2] / n_steps


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--dtype", choices=["float64", "float32"], default="float64")
    parser.add_argument("--grid", choices=list(GRIDS), default="shared")
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", options.dtype == "float64")

    # A process's first small calls run partly uncompiled, which a training loop soon leaves behind.
    warm_up = in_torch(hmmx.torch.log_likelihood, draw(32, 50, 3, False, options.dtype))
    for _ in range(2000):
        warm_up()

    print("| N × T | K | dynamax | PyTorch loop | `hmmx.torch` | `hmmx.jax` |\n" + "|---" * 6 + "|")
    ratios = []
    for n_sequences, n_steps, n_states in GRIDS[options.grid]:
        arrays = draw(n_sequences, n_steps, n_states, options.grid == "varying", options.dtype)
        times = measure(arrays)
        ours, peers = times[:2], times[2:]
        ratios.append([min(peers) / own for own in ours])
        cells = [f"{n_sequences} × {n_steps:,}", str(n_states), *(f"{t:,.2f}" for t in peers)]
        cells += [f"{own:.2f} ({min(peers) / own:.1f}×)" for own in ours]
        print("|", " | ".join(cells), "|", flush=True)
    means = (f"{statistics.geometric_mean(column):.1f}×" for column in zip(*ratios, strict=True))
    print("| Geometric mean | | | |", " | ".join(means), "|")


if __name__ == "__main__":
    main()
