"""Where the objective is no parabola: on boundaries, and along directions that run off or are flat.

Such places are found by moving the model and scoring it, so the same tests serve every part.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from hmmx.arrays import Booleans, Floats
from hmmx.learning.gradient import Surface
from hmmx.parameters.constraints import Real
from hmmx.parameters.part import Parameter
from hmmx.parameters.rules import NEGLIGIBLE

_WELL_INFORMED = 10.0  # An entry with about this many cases behind it is not on a boundary.
_TO_THE_LIMIT = 15.0  # On the scale of logs or logits.
_NO_FALL, _CLEAR_FALL = 1e-6, 1e-3
_MOST_GAIN = 1.0  # If a push gains more, the fit is merely far from its maximum.
_COLLINEAR = 1e-13
_CLEAR_OF_ZERO = 10  # Standard errors. A coefficient that runs off has an error above its size.
_PUSH = 0.3  # Standard errors. Under a parabola, the falls either side sum to 0.09 at most.
_LEAST_BEND, _MOST_BEND = 1e-8, 1.0


def has_limits(parameter: Parameter) -> bool:
    """Whether the free scale is a log or a logit, at the far ends of which lies a boundary."""
    return not (parameter.constraint.has_units or isinstance(parameter.constraint, Real))


def on_boundaries(surface: Surface) -> Booleans:
    """The entries of the space's vector that can go to one of their limits at no cost."""
    space, information = surface.space, surface.information.diagonal()
    is_held = np.zeros(space.n_free, bool)
    for entry in np.flatnonzero(space.by_entry(has_limits) & (abs(information) < _WELL_INFORMED)):
        # One push goes on to the limit, and the other at least back to the middle of the scale.
        value, direction = space.free_values[entry], np.arange(space.n_free) == entry
        pushes = min(-value, -_TO_THE_LIMIT), max(-value, _TO_THE_LIMIT)
        least, most = sorted(surface.fall(push * direction) for push in pushes)
        is_held[entry] = -_MOST_GAIN < least < _NO_FALL + surface.rounding and most > _CLEAR_FALL
    return is_held


class Axes(NamedTuple):
    """A direction for each entry of the space's vector, as the columns of a matrix.

    Each moves its entry by one standard error, were the states known, and the earlier entries as
    best makes up for that. So a fault that involves several entries shows in one axis, their last.

    Attributes:
        scales: for each entry, a length over which it is safe to take differences.
    """

    directions: Floats
    is_flat: Booleans
    runs_off: Booleans
    scales: Floats


def tested_axes(surface: Surface) -> Axes:
    space, information = surface.space, surface.information
    size, is_limited = space.n_free, space.by_entry(has_limits)
    sizes = np.where(space.free_values == 0, 1, abs(space.free_values))
    diagonal = abs(information.diagonal())
    scales = np.where(diagonal > NEGLIGIBLE, np.maximum(diagonal, NEGLIGIBLE) ** -0.5, sizes)
    directions, pulls = np.zeros((2, size, size))  # Rows; a pull is information @ direction.
    is_flat, runs_off = np.zeros((2, size), bool)
    for entry, direction in enumerate(directions):
        direction[entry] = scales[entry]
        direction -= (pulls[:entry] @ direction) @ directions[:entry]
        bend = direction @ information @ direction
        is_flat[entry] = abs(bend) < _COLLINEAR
        if not is_flat[entry]:
            direction /= math.sqrt(abs(bend))
            if not is_limited[entry] and direction[entry] * _CLEAR_OF_ZERO > sizes[entry]:
                falls = surface.fall(_PUSH * direction) + surface.fall(-_PUSH * direction)
                is_flat[entry] = abs(falls) < _LEAST_BEND + surface.rounding
                runs_off[entry] = abs(falls) > _MOST_BEND
        if is_flat[entry] or runs_off[entry]:
            direction *= min(1, sizes[entry] / direction[entry])
            scales[entry] = min(scales[entry], sizes[entry])
        else:
            pulls[entry] = np.sign(bend) * (information @ direction)
    return Axes(directions.T, is_flat, runs_off, np.where(is_limited, scales.clip(max=1), scales))
