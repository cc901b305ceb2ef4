"""The observed information, by differences of the exact gradient."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from hmmx import limits
from hmmx.arrays import Booleans, Floats
from hmmx.errors import HMMError
from hmmx.learning.gradient import Surface
from hmmx.learning.uncertainty.edges import on_boundaries, tested_axes
from hmmx.learning.uncertainty.setting import Setting
from hmmx.model import HMM
from hmmx.parameters.part import UNDECLARED
from hmmx.parameters.space import ParameterSpace

_STEP = 2e-4  # In standard errors, were the states known.
_ABOVE_ROUNDING = 1e4

# In a surface's coordinates, each eigenvalue of the observed information is the share of the
# information that survives the hiding of the states.
_WEAK, _FIRM, _FLAT = 0.05, 1e-3, 1e-5
_NEWTON_STEPS = 4
_NEAR_THE_TOP = 0.05  # The most that a Newton step may promise to gain, at a maximum.
_TWINS = 0.1  # Standard errors apart.
_JUST_INSIDE = 1e-10


@dataclass(frozen=True)
class Curvature:
    """The shape of the objective at a fit. Each matrix has directions in the space as its columns.

    Attributes:
        space: about the fitted model, with the entries on boundaries and floors held.
        root: the covariance of the space's vector is root @ root.T.
        firm: the directions that the data determines, at the scale of the two below.
        flat: those along which the objective does not fall.
        running_off: those along which a coefficient is on its way to infinity.
        scales: for each entry, a length over which it is safe to take differences.
        off_boundaries, off_floors: the model with such entries moved a little, and no others.
        shortfall: what a Newton step from the fit would gain.
    """

    space: ParameterSpace[HMM]
    root: Floats
    firm: Floats
    flat: Floats
    running_off: Floats
    scales: Floats
    off_boundaries: HMM
    off_floors: HMM
    shortfall: float

    @property
    def is_at_maximum(self) -> bool:
        return self.shortfall < _NEAR_THE_TOP


def measure_curvature(setting: Setting) -> Curvature:
    model, objective = setting.model, setting.objective
    space = objective.space.at(model, setting.floored)
    if space.n_free > limits.MAX_DIRECT_PARAMETERS:
        raise HMMError(
            f"standard errors are for up to {limits.MAX_DIRECT_PARAMETERS:,} free parameters, and "
            f"this fit has {space.n_free:,}. Use fit.bootstrap."
        )
    data = setting.data()
    surface = Surface(data, objective, space)
    if held := space.masks(on_boundaries(surface)):
        surface = Surface(data, objective, space := space.at(model, held))
    axes = tested_axes(surface)
    surface = surface.along(axes.directions[:, ~(axes.is_flat | axes.runs_off)])
    shares, directions, shortfall = _eigenvectors(surface)
    is_firm, directions = shares > _FLAT, surface.axes @ directions
    flat = np.hstack([axes.directions[:, axes.is_flat], directions[:, ~is_firm]])
    if flat.size:
        flat = np.hstack([flat, np.diag(axes.scales)[:, _of_twins(space, axes.scales)]])

    zeros = {
        path: moving & space.declared[path].constraint.is_structural(space.declared[path].values)
        for path, moving in objective.space.moving.items()
    }
    return Curvature(
        space=space,
        root=directions[:, is_firm] / np.sqrt(shares[is_firm] * data.unit),
        firm=directions[:, is_firm],
        flat=flat,
        running_off=axes.directions[:, axes.runs_off],
        scales=axes.scales,
        off_boundaries=_moved(setting, {p: m | held.get(p, False) for p, m in zeros.items()}),
        off_floors=_moved(setting, dict(setting.floored)),
        shortfall=shortfall,
    )


def _eigenvectors(surface: Surface) -> tuple[Floats, Floats, float]:
    """The eigenvalues and eigenvectors of the observed information, and a Newton step's gain."""
    size = surface.axes.shape[1]
    # Data far from 0 has few digits to spare, so a step must not be lost in rounding.
    rounding = np.spacing(abs(surface.space.free_values)) * np.sqrt(
        abs(surface.information.diagonal())
    )
    by_axis = (rounding[:, None] * (surface.axes != 0)).max(axis=0, initial=0)
    steps = np.maximum(_STEP, _ABOVE_ROUNDING * by_axis)
    gradient, *others = surface.slopes(np.vstack([np.zeros(size), np.diag(steps)]))
    _require_declared_constraints(surface, gradient)
    information = (gradient - np.reshape(others, (size, size))) / steps[:, None]
    shares, directions = np.linalg.eigh((information + information.T) / 2)
    is_firm = shares > _FIRM
    newton = (directions[:, is_firm] / shares[is_firm]) @ directions[:, is_firm].T
    shortfall = float(gradient @ newton @ gradient) / 2
    if not (is_weak := shares < _WEAK).any():
        return shares, directions, shortfall

    # Just off the crest of a curved ridge, there seems to be curvature along it. So the weak
    # directions are measured again, from the very top and by central differences.
    top = _summit(surface, gradient, newton) if shortfall < _NEAR_THE_TOP else np.zeros(size)
    weak = directions[:, is_weak].T
    lengths = (abs(weak) * steps).max(axis=1, keepdims=True).clip(_STEP)
    ahead, behind = np.split(surface.slopes(top + np.vstack([lengths * weak, -lengths * weak])), 2)
    information = np.diag(shares)
    information[is_weak] = (behind - ahead) / (2 * lengths) @ directions
    information[:, is_weak] = information[is_weak].T
    shares, turned = np.linalg.eigh((information + information.T) / 2)
    return shares, directions @ turned, shortfall


def _summit(surface: Surface, gradient: Floats, newton: Floats) -> Floats:
    """The point that Newton's steps reach, for as long as each makes the slope less."""
    point = np.zeros(len(gradient))
    for _ in range(_NEWTON_STEPS):
        further = point + newton @ gradient
        if not surface.fall(surface.axes @ further) < surface.rounding:
            break
        [there] = surface.slopes(further[None])
        if not there @ newton @ there < gradient @ newton @ gradient:
            break
        point, gradient = further, there
    return point


def _require_declared_constraints(surface: Surface, gradient: Floats) -> None:
    """Values with no constraint are taken to be free. A slope shows that something holds them."""
    space = surface.space
    for path, mask in space.masks((surface.axes[:, abs(gradient) > 0.5] != 0).any(axis=1)).items():
        if mask.any() and space.declared[path].constraint is UNDECLARED:
            family = type(space.declared[path].part).__name__
            raise HMMError(
                f"for standard errors, {family} needs constraints for {path!r}, "
                "such as hmmx.Simplex() for probabilities that sum to 1."
            )


def _of_twins(space: ParameterSpace[HMM], scales: Floats) -> Booleans:
    """The entries in which two states could differ, where they do not.

    The curvature gives these an error, but it depends on how the twins share their steps, and
    the data says nothing of that.
    """
    emissions, is_twin = space.origin.emissions, np.zeros(space.n_free, bool)
    tables = {
        path: (each.constraint.to_free(each.values), each.values, space.positions.get(path))
        for path, each in emissions.declared().items()
        if each.values.shape[:1] == (emissions.n_states,)
    }
    for one, other in combinations(range(emissions.n_states), 2):
        entries = []
        for free, values, positions in tables.values():
            places = (
                np.full((2, *free.shape[1:]), -1) if positions is None else positions[[one, other]]
            )
            reach = np.where(places < 0, 0, _TWINS * scales[places]).max(axis=0)
            is_near = abs(free[one] - free[other]) <= reach
            is_near |= (reach == 0) & np.isclose(values[one], values[other], 1e-3, 1e-6)
            if not is_near.all():
                break
            entries += places[(places >= 0) & (places[0] != places[1])].tolist()
        else:
            is_twin[entries] = True
    return is_twin


def _moved(setting: Setting, masks: dict[str, Booleans]) -> HMM:
    """The fitted model with these entries changed by a little, each by a different amount."""
    if not any(mask.any() for mask in masks.values()):
        return setting.model
    space = setting.objective.space
    space = space.at(space.lifted(setting.model, _JUST_INSIDE))
    vector = np.zeros(space.n_free + 1)
    for path in masks.keys() & space.positions.keys():
        vector[space.positions[path][masks[path]]] = 1
    inward = np.where(space.free_values > 0, -1, 1)  # Outward, a value may be at its very limit.
    return space.model(vector[:-1] * inward * np.linspace(0.3, 0.6, space.n_free))
