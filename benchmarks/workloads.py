"""The models and data that are timed. Parameters are random, and data is drawn from the model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from families import FAMILIES
from numpy.lib.recfunctions import structured_to_unstructured

import hmmx

OPERATIONS = ("likelihood", "smooth", "viterbi", "em")
SHORT_OPERATIONS = ("build", "stream")


@dataclass(frozen=True)
class Workload:
    family: str
    n_states: int
    size: int  # Symbols, or features.
    n_sequences: int
    length: int
    structure: str = "dense"
    is_ragged: bool = False
    operations: tuple[str, ...] = OPERATIONS
    is_everyday: bool = False

    @property
    def n_updates(self):
        return 20 if self.is_everyday else 5

    def __str__(self):
        size = f"{'M' if self.family == 'Categorical' else 'D'}={self.size:,}"
        length = f"{'~' * self.is_ragged}{self.length:,}"
        structure = "" if self.structure == "dense" else f", {self.structure}"
        return (
            f"{self.family} K={self.n_states}, {size}{structure}, {self.n_sequences:,} × {length}"
        )

    @cached_property
    def model(self):
        rng, n_states = np.random.default_rng(1), self.n_states
        start, transitions = (
            rng.dirichlet(np.ones(n_states)),
            rng.dirichlet(np.ones(n_states), n_states),
        )
        if self.structure in ("sticky", "transient", "absorbing"):
            transitions = 0.95 * np.eye(n_states) + 0.05 * transitions
        if self.structure == "transient":  # State 0 is left for good.
            start, transitions[1:, 0] = np.eye(n_states)[0], 0
        if self.structure == "absorbing":  # The last state is entered for good, about half way.
            transitions[:, -1], transitions[-1] = 2 / self.length, np.eye(n_states)[-1]
            start = np.eye(n_states)[0]
        if self.structure == "periodic":  # Odd and even states take turns.
            transitions *= np.add.outer(range(n_states), range(n_states)) % 2
        if self.structure == "left-to-right":
            start, onward = np.eye(n_states)[0], n_states / self.length
            transitions = (1 - onward) * np.eye(n_states) + onward * np.eye(n_states, k=1)
            transitions[-1, -1] = 1
        transitions /= transitions.sum(axis=1, keepdims=True)
        emissions = FAMILIES[self.family].random(rng, (n_states, self.size))
        return hmmx.HMM(start, transitions, emissions)

    @cached_property
    def lengths(self):
        if self.is_ragged:
            return np.random.default_rng(2).geometric(1 / self.length, self.n_sequences)
        return np.full(self.n_sequences, self.length)

    @cached_property
    def x(self):
        """All sequences end to end: int64 symbols, or steps × features."""
        x = np.array(self.model.sample(int(self.lengths.sum()), rng=3).observations)
        if x.dtype.names:
            return structured_to_unstructured(x)
        return x.astype(np.int64) if self.family == "Categorical" else x.reshape(len(x), -1)


def everyday(family, n_states, size, length, structure="sticky", operations=OPERATIONS):
    return Workload(family, n_states, size, 1, length, structure, False, operations, True)


GRIDS = {
    "main": [
        Workload("Categorical", 2, 4, 1, 1_000_000),
        Workload("Categorical", 16, 32, 1, 100_000),
        Workload("Categorical", 64, 32, 1, 20_000),
        Workload("Categorical", 256, 32, 1, 2_000),
        Workload("Categorical", 17, 5_000, 5_000, 20),
        Workload("Categorical", 128, 32, 64, 100),
        Workload("Gaussian", 4, 1, 1, 500_000),
        Workload("Gaussian", 16, 8, 1, 50_000),
        Workload("Gaussian", 8, 3, 500, 200),
    ],
    "everyday": [
        everyday("Categorical", 3, 4, 30),
        everyday("Categorical", 4, 6, 2_000),
        everyday("Gaussian", 2, 1, 100, operations=OPERATIONS + SHORT_OPERATIONS),
        everyday("Gaussian", 3, 1, 1_000),
        everyday("Gaussian", 4, 1, 5_000),
        everyday("Gaussian", 6, 4, 20_000),
        everyday("Full covariance", 4, 5, 3_000),
        everyday("Full covariance", 6, 60, 5_000, operations=OPERATIONS[:3]),
        everyday("Poisson", 3, 1, 300),
        everyday("Poisson", 5, 50, 10_000),
        everyday("Bernoulli", 15, 12, 20_000),
        everyday("Binomial", 2, 1, 700),
        everyday("Multinomial", 6, 30, 10_000),
        everyday("Negative binomial", 3, 1, 8_000),
        everyday("Gamma", 2, 1, 1_500),
        everyday("Log-normal", 3, 1, 400),
        everyday("Weibull", 3, 1, 4_000),
        everyday("Beta", 4, 1, 2_500),
        everyday("Student t", 3, 1, 6_000),
        everyday("Von Mises", 2, 1, 900),
        everyday("Wrapped Cauchy", 3, 1, 12_000),
        everyday("Gaussian mixture", 4, 2, 3_000),
        everyday("Gamma with von Mises", 3, 2, 15_000),
        everyday("Gaussian", 32, 1, 20_000, "transient", OPERATIONS[:3]),
        everyday("Gaussian", 32, 1, 20_000, "absorbing", OPERATIONS[:3]),
        everyday("Gaussian", 8, 1, 10_000, "periodic", OPERATIONS[:3]),
        everyday("Gaussian", 6, 1, 3_000, "left-to-right", OPERATIONS[:3]),
    ],
    # Run after tuning, and not tuned to.
    "other": [
        Workload("Categorical", 5, 3, 1, 600_000),
        Workload("Categorical", 15, 25, 1, 120_000, "sticky"),
        Workload("Categorical", 39, 200, 1, 35_000),
        Workload("Categorical", 179, 9, 1, 3_500),
        Workload("Categorical", 23, 3_000, 3_000, 30, is_ragged=True),
        Workload("Categorical", 107, 40, 90, 70, is_ragged=True),
        Workload("Gaussian", 3, 1, 1, 400_000, "sticky"),
        Workload("Gaussian", 19, 6, 1, 45_000),
        Workload("Gaussian", 9, 2, 450, 250, is_ragged=True),
    ],
    "left-to-right": [
        Workload("Categorical", 6, 8, 1, 200_000, "left-to-right", operations=OPERATIONS[:2]),
        Workload("Categorical", 300, 8, 1, 5_000, "left-to-right", operations=OPERATIONS[:2]),
    ],
}
