"""The M step of `Rates`, from the jumps and the times in each state that the E step expects.

Given those, each rate is a Poisson regression of its jumps on the time at risk. Without
covariates that has a closed form: the jumps divided by the time.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hmmx.arrays import Booleans, Floats
from hmmx.errors import HMMError
from hmmx.parameters.coefficients import tied_entries, unbounded
from hmmx.parameters.constraints import NonNegative, Real
from hmmx.parameters.derivatives import BlockDerivatives
from hmmx.parameters.newton import inverse_root, newton_update
from hmmx.parameters.rules import NEGLIGIBLE, Rules
from hmmx.sums import Statistics
from hmmx.transitions.longrun import stationary_distribution
from hmmx.transitions.stationary import relative_values

if TYPE_CHECKING:
    from hmmx.transitions.continuous.rates import Rates

_MOST_LOG_RATE = 600
_NEGLIGIBLE_GAIN = 0.05
_FAR = 10  # Standard deviations of a term.
_LONGEST_STEP = 1.5  # In the log of a typical rate.


@dataclass(frozen=True, eq=False)
class OnMoves(Real):
    """K×K×terms coefficients, which exist only for the moves that are allowed."""

    is_move: Booleans

    def is_structural(self, values: Floats) -> Booleans:
        return np.broadcast_to(~self.is_move[..., None], values.shape)


@dataclass(frozen=True)
class BaselineRates(NonNegative):
    """Rates where every term is 0. That may lie far from the data, so their logs have units."""

    has_units = True

    def carried_on(self, now: Floats, before: Floats, share: float) -> Floats:
        """Without a limit, so as to keep in step with the coefficients."""
        moved = self.from_free(self.to_free(now) * (1 + share) - self.to_free(before) * share)
        return np.where(now > 0, moved, 0.0)


def sums(
    jumps: Floats, times: Floats, log_rates: Floats, offsets: Floats, terms: Floats
) -> Statistics:
    """From G×K×K jumps and G×K times, for G groups of gaps that share their covariates."""
    design = np.column_stack([np.ones(len(terms)), terms])
    expected = (np.exp(log_rates) * times[..., None]).reshape(len(design), -1)
    gradient = (jumps.reshape(expected.shape) - expected).T @ design
    information = (expected.T[:, None] * design.T) @ design
    return {
        "jumps": jumps.sum(axis=0),
        "times": (np.exp(offsets) @ times)[:, None],
        "squares": design.T * times.sum(axis=1) @ design,
        "derivatives": BlockDerivatives(gradient, information),
    }


def derivatives(rates: Rates, statistics: Statistics) -> BlockDerivatives:
    found: BlockDerivatives = statistics["derivatives"]
    if "firsts" not in statistics:
        return found
    slopes = _slopes_of_start(rates, statistics["firsts"]).reshape(-1, 1)
    return found + BlockDerivatives(slopes, abs(slopes)[..., None])


def _slopes_of_start(rates: Rates, firsts: Floats) -> Floats:
    """The derivative of Σ γ₁ log π by the log of each rate, where π is the long run."""
    matrix = rates.long_run_matrix()
    start = stationary_distribution(matrix)
    values = relative_values(matrix, start, firsts)
    slopes: Floats = start[:, None] * matrix * (values - values[:, None])
    return slopes


def updated(old: Rates, statistics: Statistics, rules: Rules) -> dict[str, Floats]:
    if "firsts" in statistics:  # A stationary start acts as further jumps, or as further time.
        slopes = _slopes_of_start(old, statistics["firsts"])
        jumps = statistics["jumps"] + np.maximum(slopes, 0)
        times = statistics["times"] + np.maximum(-slopes, 0) / np.where(old.rates > 0, old.rates, 1)
        return {
            "rates": rules.towards("rates", rules.mean("rates", jumps, times, old.rates), old.rates)
        }
    if old.coefficients is None:
        return {"rates": rules.mean("rates", statistics["jumps"], statistics["times"], old.rates)}
    new, is_lost = _newton_step(old, _with_priors(old, statistics["derivatives"], rules), rules)
    return {
        "rates": np.where(is_lost, old.rates, new["rates"]),
        "coefficients": np.where(is_lost[..., None], old.coefficients, new["coefficients"]),
    }


def runaway(fitted: Rates, statistics: Statistics, rules: Rules) -> dict[str, Booleans]:
    """The coefficients that the data does not bound."""
    assert fitted.coefficients is not None
    derivatives = _with_priors(fitted, statistics["derivatives"], rules)
    assert derivatives.information is not None
    _, is_lost = _newton_step(fitted, derivatives, rules.for_update())
    scaled = inverse_root(derivatives.information).mT @ derivatives.gradient[..., None]
    could_gain = (scaled[is_lost.ravel()] ** 2).sum() / 2 > _NEGLIGIBLE_GAIN
    if could_gain and _lie_far_from_zero(statistics["squares"]):
        raise HMMError(
            "the rates where every term is 0 are beyond what a float holds, because 0 is so far "
            f"from the data. Centre the terms, as in '~ center({fitted.reads[-1]})'."
        )
    squares, is_move = statistics["squares"], fitted.rates[..., None] > 0
    moving = np.broadcast_to(is_move, (*fitted.rates.shape, len(squares))).copy()
    for name, entries in {"rates": moving[..., 0], "coefficients": moving[..., 1:]}.items():
        entries &= True if (mask := rules.mask(name)) is None else ~mask
    moving[..., 1:] &= ~tied_entries(rules, fitted.coefficients)
    count = statistics["departures"].sum()
    found = unbounded(derivatives.information, squares / (squares[0, 0] or 1), count, moving)
    return {"coefficients": found[..., 1:] | is_lost[..., None]}


def _lie_far_from_zero(squares: Floats) -> bool:
    """Whether centring could help. If not, a rate has left a float's range by running off."""
    means, mean_squares = squares[0, 1:] / squares[0, 0], squares.diagonal()[1:] / squares[0, 0]
    return bool((means**2 > _FAR**2 * (mean_squares - means**2)).any())


def _with_priors(old: Rates, derivatives: BlockDerivatives, rules: Rules) -> BlockDerivatives:
    assert old.coefficients is not None
    pulls, precisions = np.zeros((2, *old.rates.shape, 1 + len(old.terms)))
    if (prior := rules.pseudo_data("rates")) is not None:
        precisions[..., 0] = prior.count * old.rates
        pulls[..., 0] = prior.total - precisions[..., 0]
    if (prior := rules.pseudo_data("coefficients")) is not None:
        pulls[..., 1:], precisions[..., 1:] = (
            prior.total - prior.count * old.coefficients,
            prior.count,
        )
    shape = derivatives.gradient.shape
    information = precisions.reshape(shape)[..., None] * np.eye(shape[1])
    return derivatives + BlockDerivatives(pulls.reshape(shape), information)


def _newton_step(
    old: Rates, derivatives: BlockDerivatives, rules: Rules
) -> tuple[dict[str, Floats], Booleans]:
    """The new values, and the moves whose rate would then be near the end of a float's range."""
    gradient, information = derivatives.gradient, derivatives.information
    assert information is not None
    # A rate far too low has more jumps than it expects, and a whole step would overshoot.
    expected = np.maximum(information[:, 0, 0], NEGLIGIBLE)
    excess = np.maximum((expected + gradient[:, 0]) / expected / (1 + _LONGEST_STEP), 1)
    damped = BlockDerivatives(gradient, information * excess[:, None, None])
    new = newton_update(old, {("rates", "coefficients"): damped}, rules)
    return new, abs(np.log(np.where(new["rates"] > 0, new["rates"], 1))) > _MOST_LOG_RATE
