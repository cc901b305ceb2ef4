"""The update of transitions whose stationary distribution is also the start.

It must raise Σ ξ log A + Σ γ₁ log π(A), and that has no closed form.
"""

from collections.abc import Callable

import numpy as np

from hmmx.arrays import Floats
from hmmx.inference.longrun import by_elimination

_HALVINGS = 12


def distribution(transitions: Floats) -> Floats:
    return by_elimination(transitions.copy())


def update(
    old: Floats, start: Floats, moves: Floats, firsts: Floats, shares: Callable[[Floats], Floats]
) -> tuple[Floats, Floats]:
    """Better transitions and their start, or else the old ones.

    `moves` are the counts ξ with any pseudo-counts, `firsts` are γ₁, and `shares` turns counts
    into rows. The slope of the second sum enters as further counts, so the step is uphill.
    """

    def objective(transitions: Floats, start: Floats) -> float:
        with np.errstate(divide="ignore"):
            pairs = (moves, transitions), (firsts, start)
            return sum(float(n[n > 0] @ np.log(p[n > 0])) for n, p in pairs)

    # ∂/∂A[i, j] of Σ γ₁ log π is π[i] × values[j], up to a constant in each row.
    gains = firsts / np.where(start > 0, start, 1)
    values = np.linalg.lstsq(np.eye(len(old)) - old + start, gains)[0]
    flows = start[:, None] * old
    slopes = flows * (values - (old @ values)[:, None])
    # Adding counts in proportion to the old row only shortens the step; add what keeps all ≥ 0.
    damping = np.max(-(slopes + moves / 2) / np.where(old > 0, old, 1), axis=1, initial=0)
    padded = np.maximum(moves + slopes + damping[:, None] * old, 0)
    new, before = shares(padded), objective(old, start)
    for _ in range(_HALVINGS):
        if objective(new, new_start := distribution(new)) >= before:
            return new, new_start
        new = (new + old) / 2
    return old, start
