"""Fitting transitions whose stationary distribution is also the start.

The M step must raise Σ ξ log A + Σ γ₁ log π(A), and that has no closed form.
"""

from typing import Any

import numpy as np

from hmmx.arrays import Floats
from hmmx.parameters.reading import is_sparse
from hmmx.parameters.rules import Rules
from hmmx.sums import Statistics
from hmmx.transitions.longrun import stationary_distribution
from hmmx.transitions.matrix import Matrix

_HALVINGS = 12


def slopes(transitions: Matrix, start: Floats, firsts: Floats) -> Floats:
    """The derivative of Σ γ₁ log π by the log of each entry. It acts as further counts of moves."""
    rows, matrix = transitions.constraint("transitions"), transitions.matrix
    values = relative_values(matrix, start, firsts)
    at_targets = transitions.entries("transitions", np.broadcast_to(values, matrix.shape))
    flows: Floats = rows.by_entry(start) * transitions.transitions
    pulls: Floats = flows * (at_targets - rows.by_entry(matrix @ values))
    return pulls


def relative_values(matrix: Any, start: Floats, firsts: Floats) -> Floats:
    """v such that ∂/∂A[i, j] of Σ γ₁ log π is π[i] × v[j], up to a constant in each row."""
    gains = firsts / np.where(start > 0, start, 1)
    if not is_sparse(matrix):
        values: Floats = np.linalg.lstsq(np.eye(len(start)) - matrix + start, gains)[0]
        return values
    from scipy.sparse import eye_array
    from scipy.sparse.linalg import spsolve

    # Only differences matter, so the likeliest state, which all others reach, is put at 0.
    values, others = np.zeros(len(start)), np.delete(np.arange(len(start)), start.argmax())
    system = (eye_array(len(start), format="csr") - matrix)[others][:, others]
    values[others] = spsolve(system.tocsc(), (gains - start @ gains)[others]) if len(others) else 0
    return values


def update(
    old: Matrix, start: Floats, statistics: Statistics, firsts: Floats, rules: Rules
) -> Matrix:
    """Better transitions, or else the old ones. `firsts` are γ₁, with any pseudo-counts."""
    rows, entries = old.constraint("transitions"), old.transitions
    moves = rules.with_pseudo_counts("transitions", statistics["transitions"], entries)

    def objective(transitions: Matrix, start: Floats) -> float:
        with np.errstate(divide="ignore"):
            pairs = (moves, transitions.transitions), (firsts, start)
            return sum(float(n[n > 0] @ np.log(p[n > 0])) for n, p in pairs)

    # Adding counts in proportion to the old row only shortens the step; add what keeps all ≥ 0.
    pulls = slopes(old, start, firsts)
    shortfalls = np.maximum(-(pulls + moves / 2), 0) / np.where(entries > 0, entries, 1)
    padded = np.maximum(moves + pulls + rows.by_entry(rows.row_sums(shortfalls)) * entries, 0)
    new, before = old.update({"transitions": padded}, rules.without_priors()), objective(old, start)
    for _ in range(_HALVINGS):
        if objective(new, stationary_distribution(new.matrix)) >= before:
            return new
        new = old.unchecked(transitions=(new.transitions + entries) / 2)
    return old
