"""What is to be observed at the steps to come: symbols' probabilities, moments and quantiles.

All is exact, except where an observation feeds on ones that are not yet drawn. From the second
step on, such a distribution has no closed form, and is simulated. The mean and the variance of a
linear autoregression, and the probabilities of symbols in context, stay exact even so.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hmmx import engine
from hmmx.arrays import Floats
from hmmx.emissions import Autoregressive, Categorical, Emissions, Gaussian, Multinomial
from hmmx.emissions.regression.nesting import regression_in
from hmmx.emissions.variables import Variable
from hmmx.errors import HMMError
from hmmx.inference.ahead import Ahead
from hmmx.inference.deviations import forecast_moments
from hmmx.inference.linear import Linear
from hmmx.inference.problem import Model
from hmmx.inference.quantiles import mixture_quantile, read_levels
from hmmx.inference.results import Sample
from hmmx.inference.rollout import Rollout


@dataclass(frozen=True, eq=False)
class Outlook:
    """The observations that follow N sequences, for H steps.

    Attributes:
        states: N×H×K, the probabilities of the states.
        firsts: the same for the first step alone, in the engine's states.
        chain: that of the steps to come, or None if its moves depend on more than the state.
        simulate: gives many continuations of one sequence, end to end, and the same at each call.
    """

    model: Model
    ahead: Ahead
    states: Floats
    firsts: Floats
    chain: engine.Chain | None
    simulate: Callable[[int], Sample]

    def symbol_probabilities(self) -> Floats | None:
        family, (count, n_steps, n_states) = self.model.emissions, self.states.shape
        if not isinstance(family, Categorical):
            return None
        if not family.order:
            return self.states @ family.probabilities
        size, result = len(family.alphabet), np.empty((count, n_steps, len(family.alphabet)))
        if self.chain is None:
            for n in range(count):
                codes = family.plain_codes(self.simulate(n).observations).reshape(-1, n_steps)
                result[n] = (codes[..., None] == np.arange(size)).mean(axis=0)
            return result
        contexts = np.ones((count, 1))
        for codes in self.ahead.contexts[self.ahead.variables[0].columns].T:
            # An unknown symbol is equally likely to have been any.
            shares = np.vstack([np.eye(size), np.full(size, 1 / size)])[codes]
            contexts = (contexts[..., None] * shares[:, None]).reshape(count, -1)
        joint = self.states[:, :1].mT * contexts[:, None]
        for step in range(n_steps):
            with_symbol = self._carried(joint, step)[..., None] * family.probabilities
            result[:, step] = with_symbol.sum(axis=(1, 2))
            joint = with_symbol.reshape(count, n_states, size, -1).sum(axis=2)
        return result

    def moments(self) -> tuple[Floats, Floats] | None:
        """N×H or N×H×D, with NaN for a column, such as of symbols or angles, that has none."""
        found = [self._moments_of(each) for each in self.ahead.variables]
        if all(each is None for each in found):
            return None
        mean, variance = self._side_by_side(found, 2)
        return mean, variance

    def quantiles(self, given: Any, sequences: slice) -> Floats:
        """Levels × sequences × H, or × D too."""
        levels = np.atleast_1d(read_levels(given, "the level of a quantile"))
        found = [self._quantiles_of(each, levels, sequences) for each in self.ahead.variables]
        if all(each is None for each in found):
            name = self.model.emissions.family.replace("_", " ")
            raise HMMError(f"{name} emissions do not lie on a line, so they have no quantiles.")
        return self._side_by_side(found, len(levels))

    def _side_by_side(self, tables: list[Floats | None], depth: int) -> Floats:
        """The tables of the variables, each depth × N × H × D, in the shape of the observations."""
        shape = next(each.shape[1:3] for each in tables if each is not None)
        whole = np.concatenate(
            [
                np.full((depth, *shape, variable.family.n_features), np.nan)
                if each is None
                else each
                for variable, each in zip(self.ahead.variables, tables, strict=True)
            ],
            axis=3,
        )
        regression = regression_in(self.model.emissions)
        moments = (self.model.emissions if regression is None else regression.plain).moments()
        is_flat = whole.shape[3] == 1 and moments is not None and moments[0].ndim == 1
        return whole[..., 0] if is_flat else whole

    # Steps at which nothing unknown is read

    @cached_property
    def _rollout(self) -> Rollout:
        return Rollout(self.model, self.ahead, np.random.default_rng(0))

    def _n_exact(self, variable: Variable) -> int:
        if variable.family.n_earlier_states:
            return 0
        lags, n_steps = variable.lags_of(self.ahead.observed), self.states.shape[1]
        return min(*lags, 1, n_steps) if lags else n_steps

    def _steps(self, sequences: slice, n_steps: int) -> Any:
        return (self.ahead.offsets[:-1][sequences, None] + np.arange(n_steps)).ravel()

    def _moments_of(self, variable: Variable) -> Floats | None:
        family, (count, n_steps, n_states) = variable.family, self.states.shape
        regression, n_exact = regression_in(family), self._n_exact(variable)
        if (moments := (family if regression is None else regression.plain).moments()) is None:
            return None
        if isinstance(family, Autoregressive):
            if self.chain is not None:
                past = self.ahead.contexts[variable.columns], self.firsts
                return forecast_moments(family, *past, self._carried, n_steps)[..., None]
        elif regression is None:
            return _mixed(self.states, *(each.reshape(n_states, -1) for each in moments))
        elif n_exact < n_steps and (linear := self._linear_moments(variable)) is not None:
            return linear
        result = np.empty((2, count, n_steps, family.n_features))
        if len(steps := self._steps(slice(None), n_exact)):
            states = np.tile(np.arange(n_states), len(steps))
            moments = family.given(self._rollout.reader(steps.repeat(n_states)), states).moments()
            assert moments is not None
            by_state = (each.reshape(count, n_exact, n_states, -1) for each in moments)
            result[:, :, :n_exact] = _mixed(self.states[:, :n_exact], *by_state)
        for n, draws in self._draws(variable, slice(None)):
            result[:, n, n_exact:] = draws.mean(axis=0), draws.var(axis=0)
        return result

    def _quantiles_of(self, variable: Variable, levels: Floats, sequences: slice) -> Floats | None:
        family, n_exact = variable.family, self._n_exact(variable)
        regression, states = regression_in(family), self.states[sequences]
        plain = family if regression is None else regression.plain
        if isinstance(family, Multinomial) or plain.moments() is None:
            return None
        steps, width = self._steps(sequences, n_exact), family.n_features
        rows = np.empty((len(steps), width))
        if regression is not None:
            rows = regression.rows_at(self._rollout.reader(steps), len(steps))
        weights = states[:, :n_exact].reshape(len(steps), family.n_states)
        result = np.empty((len(levels), *states.shape[:2], width))
        try:
            for table, level in zip(result, levels, strict=True) if n_exact else ():
                found = mixture_quantile(family, rows, weights, level)
                table[:, :n_exact] = found.reshape(len(states), n_exact, width)
        except HMMError:  # The family has no distribution function.
            return None
        for n, draws in self._draws(variable, sequences):
            result[:, n, n_exact:] = np.quantile(draws, levels, axis=0, method="inverted_cdf")
        return result

    # Later steps

    def _draws(self, variable: Variable, sequences: slice) -> Iterator[tuple[int, Floats]]:
        """For each sequence, simulations × the steps that are not exact × D."""
        (count, n_steps, _), n_exact = self.states.shape, self._n_exact(variable)
        for place, n in enumerate(range(count)[sequences] if n_exact < n_steps else ()):
            drawn = self.simulate(n).observations
            drawn = drawn[variable.columns[0]] if drawn.dtype.names else drawn
            yield place, drawn.reshape(-1, n_steps, variable.family.n_features)[:, n_exact:]

    def _carried(self, joint: Floats, step: int) -> Floats:
        """N×K×…: sums that are shared out among the states, after the move into a step."""
        if not step:
            return joint
        assert self.chain is not None
        moves, (count, n_states) = self.chain.moves, joint.shape[:2]
        steps = self.ahead.offsets[: 1 if moves.is_constant else count] + step
        matrices = np.zeros((len(steps), n_states, n_states))
        logs = np.vstack([moves.logs(each, each + 1) for each in steps.tolist()])
        matrices[:, moves.edges.targets, moves.edges.sources] = np.exp(logs)
        return (matrices @ joint.reshape(count, n_states, -1)).reshape(joint.shape)

    def _linear_moments(self, variable: Variable) -> Floats | None:
        """Follows E[z zᵀ, state], where z holds 1 and the latest values."""
        (count, n_steps, n_states), regression = self.states.shape, regression_in(variable.family)
        assert regression is not None
        steps = self._steps(slice(None), n_steps).reshape(count, n_steps).T.ravel().repeat(n_states)
        states, read = np.arange(len(steps)) % n_states, self._rollout.reader(steps)
        linear = Linear.of(variable, self.ahead.observed, read, states)
        if self.chain is None or linear is None:
            return None
        if not np.isfinite(noise := _covariances(regression.plain)).all():
            return None
        width, read = regression.n_features, self._rollout.reader(self.ahead.offsets[:-1])
        lags = range(1, regression.lookback + 1)
        pasts = [(name, lag) for lag in lags for name in variable.columns]
        reads = {name for name, _ in variable.reads}
        values = [read(name, lag) if name in reads else np.zeros(count) for name, lag in pasts]
        past = np.nan_to_num(np.column_stack(values))  # What is missing here has no slope.
        centres = past[:, :width]  # Moments about the last value keep their digits.
        z = np.column_stack([np.ones(count), past - np.tile(centres, len(lags))])
        joint = self.states[:, 0, :, None, None] * (z[:, None, :, None] * z[:, None, None])
        result, size = np.empty((2, count, n_steps, width)), count * n_states
        for step in range(n_steps):
            now = Linear(*(each[step * size : (step + 1) * size] for each in linear))
            before = self._carried(joint, step).reshape(size, *joint.shape[2:])
            after = now.advanced(before, centres.repeat(n_states, axis=0), noise[states[:size]])
            joint = after.reshape(joint.shape)
            sums = joint.sum(axis=1)
            shifts, squares = sums[:, 0, 1 : 1 + width], sums.diagonal(0, 1, 2)[:, 1 : 1 + width]
            result[:, :, step] = centres + shifts, squares - shifts**2
        return result


def _covariances(family: Emissions) -> Floats:
    """K×D×D."""
    if isinstance(family, Gaussian) and family.is_correlated:
        return family.spreads
    moments = family.moments()
    assert moments is not None
    return np.where(np.eye(family.n_features), moments[1].reshape(family.n_states, -1, 1), 0.0)


def _mixed(weights: Floats, means: Floats, variances: Floats) -> Floats:
    """The law of total variance, centred so that a large offset costs no digits."""
    weights = weights[..., None]
    with np.errstate(invalid="ignore"):  # An impossible state's infinite variance adds nothing.
        mean = (weights * means).sum(axis=2, where=weights > 0)
        spreads = variances + (means - mean[:, :, None]) ** 2
        return np.stack([mean, (weights * spreads).sum(axis=2, where=weights > 0)])
