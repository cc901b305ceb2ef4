"""The models and data that are timed. Parameters are random, and data is drawn from the model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

import hmmx

OPERATIONS = ("likelihood", "smooth", "viterbi", "em")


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
        if self.structure == "sticky":
            transitions = 0.95 * np.eye(n_states) + 0.05 * transitions
        if self.structure == "left-to-right":
            start, onward = np.eye(n_states)[0], n_states / self.length
            transitions = (1 - onward) * np.eye(n_states) + onward * np.eye(n_states, k=1)
            transitions[-1, -1] = 1
        shape = (n_states, self.size)
        if self.family == "Categorical":
            emissions = hmmx.Categorical(rng.dirichlet(np.ones(self.size), n_states))
        else:
            emissions = hmmx.Gaussian(rng.normal(0, 2, shape), rng.uniform(0.5, 2, shape))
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
        return x.astype(np.int64) if self.family == "Categorical" else x.reshape(len(x), -1)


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
    "one-sequence": [
        Workload("Categorical", n_states, size, 1, length, operations=("likelihood",))
        for n_states, size, length in [
            (2, 4, 10**6),
            (4, 4, 10**6),
            (16, 32, 10**5),
            (64, 32, 20_000),
        ]
    ],
    "left-to-right": [
        Workload("Categorical", 6, 8, 1, 200_000, "left-to-right", operations=OPERATIONS[:2]),
        Workload("Categorical", 300, 8, 1, 5_000, "left-to-right", operations=OPERATIONS[:2]),
    ],
    "short": [Workload("Categorical", 3, 4, 1, 12, operations=("likelihood",))],
}
