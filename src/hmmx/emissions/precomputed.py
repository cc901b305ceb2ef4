"""Emissions that the user has already scored."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from hmmx.arrays import Floats
from hmmx.data.alphabet import Alphabet
from hmmx.data.frames import as_array
from hmmx.emissions.base import Emissions
from hmmx.emissions.numeric import encode_numbers, refuse, refuse_partial_rows


class Precomputed(Emissions):
    """The observations are T×K log scores, such as a classifier's: one column for each state.

    `-inf` rules a state out, and a row of NaN is a missing step. The columns of a data frame are
    matched by name if they are the model's states.
    """

    family = "precomputed"
    names_its_columns = True
    n_states = 0  # Until a model says how many.
    _columns: Alphabet | None = None

    def __init__(self) -> None:
        """There are no arguments. A model file's keys are checked against this signature."""

    def for_states(self, states: Alphabet, role: str = "emissions") -> Self:
        bound = type(self)()
        bound.n_states, bound._columns = len(states), states
        bound.n_features = len(states)
        return bound

    def take(self, order: Sequence[int]) -> Self:
        return self

    def encode(self, values: Any) -> Floats:
        if self._columns is not None and not isinstance(values, str):
            values, names = as_array(values), [str(name) for name in self._columns.names]
            if set(values.dtype.names or ()) == set(names):
                values = values[names]
        x = encode_numbers(values, self.n_states or None, finite=False)
        if not (x < np.inf).all():
            refuse(x, x == np.inf, "is not a log score: scores are finite or -inf.")
            refuse_partial_rows(x, "is not a log score.")
        return x

    def log_density(self, encoded: Floats) -> Floats:
        return np.where(np.isnan(encoded), 0.0, encoded)
