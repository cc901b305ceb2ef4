"""Right answers by listing every path, and small random models to ask them of.

Nothing here uses a recursion, or any of hmmx's own inference.
"""

import itertools
import math

import numpy as np
from hypothesis import strategies as st

import hmmx


class AllPaths:
    """Every path through T steps, with its joint probability. `densities` is T×K."""

    def __init__(self, start, transitions, densities, end=None):
        self.start, self.transitions, self.end = start, transitions, end
        self.densities = np.asarray(densities).reshape(-1, len(start))
        self.length, self.n_states = self.densities.shape
        every = itertools.product(range(self.n_states), repeat=self.length)
        self.joints = {path: self.path_probability(path) * self._emitted(path) for path in every}
        self.likelihood = math.fsum(self.joints.values())

    @classmethod
    def of(cls, model, codes):
        """For a categorical model, and symbol indices with None for missing."""
        table = model.emissions.probabilities
        densities = [np.ones(len(table)) if code is None else table[:, code] for code in codes]
        return cls(model.start, dense(model.transitions), densities, model.end)

    def path_probability(self, path):
        if not path:
            return 1.0 if self.end is None else 0.0
        moves = math.prod(self.transitions[i, j] for i, j in itertools.pairwise(path))
        return self.start[path[0]] * moves * (1.0 if self.end is None else self.end[path[-1]])

    def _emitted(self, path):
        return math.prod(self.densities[t, state] for t, state in enumerate(path))

    def prefix(self, length):
        """The first steps alone, as data that is not finished."""
        return AllPaths(self.start, self.transitions, self.densities[:length])

    def smoothed(self):
        result = np.zeros((self.length, self.n_states))
        for path, joint in self.joints.items():
            result[range(self.length), path] += joint / self.likelihood
        return result

    def filtered(self):
        rows = [self.prefix(t + 1).smoothed()[t] for t in range(self.length)]
        return np.reshape(rows, (self.length, self.n_states))

    def pairs(self):
        result = np.zeros((max(self.length - 1, 0), self.n_states, self.n_states))
        for path, joint in self.joints.items():
            result[range(len(result)), path[:-1], path[1:]] += joint / self.likelihood
        return result

    def alpha(self):
        result = np.zeros((self.length, self.n_states))
        for t in range(self.length):
            for path, joint in self.prefix(t + 1).joints.items():
                result[t, path[-1]] += joint
        return result

    def beta(self):
        result = np.zeros((self.length, self.n_states))
        for t, state in np.ndindex(result.shape):
            rest = [np.ones(self.n_states), *self.densities[t + 1 :]]
            here = np.eye(self.n_states)[state]
            result[t, state] = AllPaths(here, self.transitions, rest, self.end).likelihood
        return result

    def first_impossible_index(self):
        impossible = (t for t in range(self.length) if self.prefix(t + 1).likelihood == 0)
        return next(impossible, self.length - 1)


def dense(matrix):
    return matrix.toarray() if hasattr(matrix, "toarray") else matrix


def random_rows(rng, n_rows, n_columns, zeros=0.0):
    """Rows of probabilities in which about a share `zeros` of the entries are exactly 0."""
    rows = rng.uniform(0.05, 1, (n_rows, n_columns)) * (rng.random((n_rows, n_columns)) >= zeros)
    rows[range(n_rows), rng.integers(n_columns, size=n_rows)] += 0.1
    return rows / rows.sum(axis=1, keepdims=True)


def random_model(rng, n_states=3, n_symbols=3, zeros=0.0, with_end=False, sparse=False):
    from scipy.sparse import csr_array

    rows = random_rows(rng, n_states, n_states + with_end, zeros)
    return hmmx.HMM(
        random_rows(rng, 1, n_states, zeros)[0],
        csr_array(rows[:, :n_states]) if sparse else rows[:, :n_states],
        hmmx.Categorical(random_rows(rng, n_states, n_symbols, zeros)),
        end=rows[:, -1] if with_end else None,
    )


def small_models(with_end=None):
    """Categorical models on three symbols: dense or with zeros, with or without an end."""
    return st.builds(
        random_model,
        st.integers(0, 2**32).map(np.random.default_rng),
        n_states=st.integers(1, 3),
        zeros=st.sampled_from([0.0, 0.2, 0.5]),
        with_end=st.booleans() if with_end is None else st.just(with_end),
        sparse=st.booleans(),
    )


def short_sequences(max_size=5):
    return st.lists(st.sampled_from([0, 1, 2, None]), max_size=max_size)
