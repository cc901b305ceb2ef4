"""The states and observations that follow the data."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hmmx import engine, limits
from hmmx.arrays import Floats, Integers
from hmmx.emissions import Categorical
from hmmx.emissions.marked import given_a_measurement
from hmmx.errors import HMMError
from hmmx.expansion import Expansion
from hmmx.inference.ahead import Ahead
from hmmx.inference.onward import future_states
from hmmx.inference.outlook import Outlook
from hmmx.inference.problem import Model, Problem, generator, whole_number
from hmmx.inference.results import Forecasts, Sample
from hmmx.inference.simulation import drawn_from


def forecast(
    model: Model,
    x: Any,
    steps: int | None,
    labels: Any,
    covariates: Any,
    n_simulations: int,
    rng: Any,
) -> Any:
    if model.transition_part.end is not None:
        raise HMMError(
            "a model with end probabilities may stop at any step, so it has no forecast. "
            "Use a model without end."
        )
    problem, emissions = Problem(model, x, labels), model.emissions
    symbols = emissions.symbols if isinstance(emissions, Categorical) else None
    count, width = len(problem.data), max(model.n_states, len(symbols or ()))
    asked = 1 if steps is None else whole_number("steps", steps)
    limits.check_size("the forecast", count, asked, width, remedy="Use fewer steps.")
    ahead = Ahead.read(model, covariates, asked, x)
    if len(set(ahead.lengths.tolist())) > 1:
        raise HMMError("a forecast needs covariates for as many steps of each sequence.")
    n_steps = ahead.checked_length("steps", steps) if count else asked
    limits.check_size("the forecast", count, n_steps, width, remedy="Use fewer steps.")

    if (markers := model.transition_part.markers) and emissions.lookback and n_steps > 1:
        raise HMMError("an autoregression with a marked state can be forecast only one step ahead.")
    is_steered = ahead.steers_the_chain(model)
    known = ahead.part(np.arange(count), 1) if is_steered else ahead
    chain = known.chain(model)
    states, firsts = future_states(problem, min(n_steps, 1) if is_steered else n_steps, chain)
    n_simulations = whole_number("n_simulations", n_simulations, 1)
    simulate = _Simulations(
        problem.expansion, ahead, firsts, n_simulations, int(generator(rng).integers(2**62))
    )
    if is_steered and n_steps > 1:
        states = np.array([simulate.state_probabilities(n) for n in range(count)])
    is_plain = model.transition_part.is_markov and not is_steered
    outlook = Outlook(
        model,
        ahead,
        given_a_measurement(states, markers),
        firsts,
        chain if is_plain else None,
        simulate,
    )
    moments = outlook.moments() or (None, None)
    batch = Forecasts(
        outlook,
        states=problem.states.names,
        symbols=symbols,
        state_probabilities=model.by_group(states),
        symbol_probabilities=outlook.symbol_probabilities(),
        mean=moments[0],
        variance=moments[1],
    )
    return batch if problem.is_many else batch[0]


@dataclass(frozen=True, eq=False)
class _Simulations:
    """Continuations of each sequence. They are drawn again when wanted, so none is kept.

    Attributes:
        firsts: N × the engine's states, at the first step to come.
    """

    expansion: Expansion
    ahead: Ahead
    firsts: Floats
    count: int
    seed: int

    def __call__(self, sequence: int) -> Sample:
        n_steps, remedy = int(self.ahead.lengths[sequence]), "Give a smaller n_simulations."
        limit = limits.MAX_SAMPLED_STEPS
        limits.check_size("the simulations", self.count, n_steps, limit=limit, remedy=remedy)
        copies = self.ahead.part(np.full(self.count, sequence), n_steps)
        rng = np.random.default_rng([self.seed, sequence])
        return drawn_from(self.expansion.model, copies, rng, partial(self._begun, sequence))

    def _begun(
        self, sequence: int, chain: engine.Chain, _: Integers
    ) -> tuple[Expansion, engine.Chain]:
        moves = self.expansion.chain_over(chain).moves
        return self.expansion, engine.Chain(self.firsts[sequence], moves)

    def state_probabilities(self, sequence: int) -> Floats:
        paths = self(sequence).indices.reshape(self.count, -1)[:, 1:]
        first, to_states = self.firsts[sequence], self.expansion.to_states
        first = first if to_states is None else to_states.sums(first)
        shares = [np.bincount(each, minlength=len(first)) / self.count for each in paths.T]
        return np.vstack([first, *shares])
