"""Arguments for the PyTorch and JAX wrappers, and a plain loop for either to differentiate."""

import numpy as np

N, T, K = 4, 6, 3
LENGTHS = np.array([6, 1, 3, 5])
MATRIX_AXES = [(), (T - 1,), (N, T - 1), (N, 1)]
COTANGENTS = {"sum": np.ones(N), "mean": np.full(N, -1 / N), "uneven": np.array([2, 0, -1, 0.5])}


def draw(axes=(), outer=(), batch=(N,), seed=0, n_steps=T, n_states=K):
    """A start, transitions, scores and an end."""
    shapes = [outer, (*axes, n_states), (*batch, n_steps), outer]
    rng = np.random.default_rng(seed)
    return [rng.normal(0, 2, (*shape, n_states)) for shape in shapes]


def with_rubbish_in_padding(arrays):
    start, transitions, scores, end = (array.copy() for array in arrays)
    scores[np.arange(T) >= LENGTHS[:, None]] = [np.nan, np.inf, -np.inf]
    if transitions.shape[:-2] == (N, T - 1):
        transitions[np.arange(1, T) >= LENGTHS[:, None]] = np.nan
    return [start, transitions, scores, end]


def with_two_lost_sequences(arrays):
    """Sequence 0 is impossible, and sequence 2 holds NaN."""
    start, transitions, scores, end = (array.copy() for array in arrays)
    scores[0, 2], scores[2, 1, 0] = -np.inf, np.nan
    return [start, transitions, scores, end]


def plain_loop(xp, logsumexp, start, transitions, scores, end, lengths):
    """The forward algorithm in logs, on a batch. `xp` is `torch` or `jax.numpy`."""
    n_sequences, n_steps, n_states = scores.shape
    moves = xp.broadcast_to(transitions, (n_sequences, n_steps - 1, n_states, n_states))
    alpha = start + scores[:, 0]
    for t in range(1, n_steps):
        following = logsumexp(alpha[:, :, None] + moves[:, t - 1], 1) + scores[:, t]
        alpha = xp.where((t < lengths)[:, None], following, alpha)
    return logsumexp(alpha + end, 1)


def assert_all_close(found, expected, tolerance=1e-10):
    for actual, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(
            np.asarray(actual),
            np.asarray(wanted),
            tolerance,
            tolerance,
            equal_nan=False,
            strict=True,
        )
