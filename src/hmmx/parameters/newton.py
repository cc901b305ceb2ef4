"""The M step for parameters that have no closed form: one step of Newton's method.

Near a maximum, one step is as good as a whole maximisation (Lange, 1995). It needs only sums over
the data, so it serves wherever a closed form does.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from hmmx.arrays import Booleans, Floats, Integers
from hmmx.parameters.constraints import Real, Simplex
from hmmx.parameters.derivatives import BlockDerivatives, Derivatives, side_by_side, taken_apart
from hmmx.parameters.rules import NEGLIGIBLE, Rules

if TYPE_CHECKING:
    from hmmx.parameters.part import Part

_LONGEST_STEP_WITHOUT_UNITS = 1.5
_FLATTEST = 1e-13  # Of a correlation matrix. Flatter directions are lost in rounding.


def newton_update(part: Part, derivatives: Derivatives, rules: Rules) -> dict[str, Floats]:
    """New values by name. They are tentative, since the step may overshoot."""
    updated = {}
    for names, blocks in derivatives.items():
        if len(names) == 1 and _is_unconstrained(part, name := names[0], rules):
            assert blocks.information is not None
            values, step = getattr(part, name), _solved(blocks.gradient, blocks.information)
            moved = values + rules.tentative(name, step.reshape(values.shape))
            updated[name] = rules.choose(name, moved, values)
            continue
        old = {name: getattr(part, name) for name in names}
        for name, step in newton_steps(part, old, blocks, rules).items():
            constraint = part.constraint(name)
            moved = constraint.from_free(
                constraint.to_free(old[name]) + rules.tentative(name, step)
            )
            moved = np.where(constraint.is_structural(old[name]), old[name], moved)
            if isinstance(constraint, Simplex):
                updated[name] = rules.without_priors().shares(name, moved, old[name])
            else:
                is_still = ~constraint.held_with(step != 0)
                updated[name] = rules.choose(name, np.where(is_still, np.nan, moved), old[name])
    return updated


def _is_unconstrained(part: Part, name: str, rules: Rules) -> bool:
    """Plain coefficients are, and in a small fit the general way costs more than their solving."""
    is_held = rules.mask(name) is not None or rules.is_tied(name)
    return type(part.constraint(name)) is Real and not is_held


def newton_steps(
    part: Part, values: dict[str, Floats], blocks: BlockDerivatives, rules: Rules
) -> dict[str, Floats]:
    """The step of each entry on the free scale. It is 0 for the entries that may not move."""
    moving, longest, classes = [], [], []
    for name, entries in values.items():
        constraint, mask = part.constraint(name), rules.mask(name)
        moving.append(constraint.can_move(entries) & (True if mask is None else ~mask))
        limit = np.inf if constraint.has_units else _LONGEST_STEP_WITHOUT_UNITS
        longest.append(np.full(entries.shape, limit))
        classes.append(rules.ties.get(rules.prefix + name, np.full(entries.shape, -1)))
    is_moving, limits, tied = (
        side_by_side(each, len(blocks.gradient)) for each in (moving, longest, classes)
    )

    assert blocks.information is not None
    gradient = np.where(is_moving, blocks.gradient, 0)
    information = np.where(is_moving[:, None] & is_moving[:, :, None], blocks.information, 0)
    if (tied < 0).all():
        steps = _solved(gradient, information)
        excess = (abs(steps) / limits).max(axis=1, keepdims=True)
    else:
        steps = _solved_together(gradient, information, tied)
        excess = (abs(steps) / limits).max()
    return taken_apart(np.where(is_moving, steps / np.maximum(excess, 1), 0), values)


def inverse_root(information: Floats) -> Floats:
    """R such that R Rᵀ inverts each matrix, once any direction that curves upward is flipped.

    Each entry is first put in units of its own information, so the data's units do not matter.
    Entries without information get rows of zeros.
    """
    diagonal = abs(np.einsum("...ii->...i", information))
    is_informed: Booleans = diagonal > NEGLIGIBLE
    units = is_informed / np.sqrt(np.where(is_informed, diagonal, 1))
    bends, directions = np.linalg.eigh(information * units[..., None] * units[..., None, :])
    roots: Floats = directions / np.sqrt(np.maximum(abs(bends), _FLATTEST))[..., None, :]
    return units[..., None] * roots


def _solved(gradient: Floats, information: Floats) -> Floats:
    roots = inverse_root(information)
    return (roots @ (roots.mT @ gradient[..., None]))[..., 0]


def _solved_together(gradient: Floats, information: Floats, tied: Integers) -> Floats:
    """Tied entries are one unknown, which joins their groups into one system."""
    own = -1 - np.arange(tied.size).reshape(tied.shape)
    distinct, unknowns = np.unique(np.where(tied < 0, own, tied), return_inverse=True)
    system = np.zeros((len(distinct), len(distinct)))
    np.add.at(system, (unknowns[:, :, None], unknowns[:, None]), information)
    return _solved(np.bincount(unknowns.ravel(), gradient.ravel()).astype(float), system)[unknowns]
