"""The M step of a `Logit`: one step of Newton's method, on exact derivatives."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from hmmx.arrays import Booleans, Floats
from hmmx.parameters import coefficients
from hmmx.parameters.derivatives import BlockDerivatives
from hmmx.parameters.newton import inverse_root
from hmmx.parameters.rules import Rules
from hmmx.sums import Statistics

if TYPE_CHECKING:
    from hmmx.transitions.logit import Logit

_LONGEST_STEP = 3.0  # Of one update, in the logit of a typical row.


def braked_derivatives(logit: Logit, statistics: Statistics, rules: Rules) -> BlockDerivatives:
    """Those of the objective, with enough curvature added to bound Newton's step.

    Where a probability is near 0 or 1 there is almost no curvature, so the step would be huge. What
    is added is in proportion to the slope, and so fades away at a maximum.
    """
    blocks, squares = _with_prior(logit, statistics, rules), _mean_squares(statistics)
    slopes = blocks.gradient.reshape(logit.coefficients.shape) * _moving(logit, rules)
    lengths = np.linalg.norm(slopes @ inverse_root(squares), axis=-1).reshape(-1, logit.n_states)
    brakes = np.einsum("rj,jk,pq->rjpkq", lengths / _LONGEST_STEP, np.eye(logit.n_states), squares)
    assert blocks.information is not None
    information = blocks.information + brakes.reshape(blocks.information.shape)
    return BlockDerivatives(blocks.gradient, information)


def runaway(logit: Logit, statistics: Statistics, rules: Rules) -> Booleans:
    """The coefficients that the data does not bound, among the states that are ever left."""
    information = _with_prior(logit, statistics, rules).information
    assert information is not None
    departures = statistics["departures"]
    is_left = departures.reshape(-1, *[1] * logit.n_state_axes) > 0
    moving = _moving(logit, rules) & is_left & ~coefficients.tied_entries(rules, logit.coefficients)
    return coefficients.unbounded(information, _mean_squares(statistics), departures.sum(), moving)


def _with_prior(logit: Logit, statistics: Statistics, rules: Rules) -> BlockDerivatives:
    [blocks] = logit.derivatives(statistics).values()
    return coefficients.with_prior(rules, logit.coefficients, blocks)


def _moving(logit: Logit, rules: Rules) -> Booleans:
    moving = logit.constraint("coefficients").can_move(logit.coefficients)
    return moving if (mask := rules.mask("coefficients")) is None else moving & ~mask


def _mean_squares(statistics: Statistics) -> Floats:
    squares: Floats = statistics["squares"] / (statistics["departures"].sum() or 1)
    return squares
