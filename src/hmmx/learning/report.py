"""Turning a finished climb into a `Fit`, with notes on whatever went amiss."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from hmmx.arrays import Booleans
from hmmx.data.alphabet import Alphabet, Name
from hmmx.learning.baum_welch import BaumWelch, Climb
from hmmx.learning.collapse import judge, rounding_windfall
from hmmx.learning.data.shard import Shard
from hmmx.learning.order import Order
from hmmx.learning.results import Fit
from hmmx.learning.uncertainty.setting import Setting, Starting
from hmmx.learning.zeros import new_zeros
from hmmx.model import HMM
from hmmx.parameters.reading import place
from hmmx.parameters.rules import NEGLIGIBLE
from hmmx.transitions import Rates

_MOST_NAMED = 6


def report(climb: Climb, baum_welch: BaumWelch, starting: Starting, new_order: Order | None) -> Fit:
    states = climb.model.alphabet
    order = list(range(len(states))) if new_order is None else new_order.states
    model = climb.model.take(order)
    floored = {name: entries[order] for name, entries in climb.bounded.items()}

    unused = never_left = np.zeros(len(states), bool)
    if climb.expected.transitions is not None and climb.expected.lasts is not None:
        exits = climb.expected.transitions["departures"][order]
        unused = exits + climb.expected.lasts[order] <= NEGLIGIBLE
        never_left = (exits <= NEGLIGIBLE) & ~unused
        if isinstance(model.transitions, Rates):  # A state with no rates has nothing to learn.
            never_left &= model.transitions.rates.any(axis=1)

    def names(chosen: Booleans) -> tuple[Name, ...]:
        return tuple(states.names[state] for state in np.flatnonzero(chosen))

    converged = climb.has_settled(baum_welch.least_gain())
    verdict = judge(climb, baum_welch)
    is_collapsed = np.isin(order, verdict.collapsed) if floored else np.zeros(len(states), bool)
    notes = list(_floor_notes(floored, is_collapsed, states, baum_welch))
    if not converged and not climb.is_stopped:
        notes.append(
            f"The fit stopped at max_iter={baum_welch.max_iter}, and has not converged. "
            "Fit again from its model to go on."
        )
    if new_order is not None and climb.n_updates:
        positions = model.emissions.positions()
        is_twin = np.isclose(positions[1:], positions[:-1], rtol=1e-12, atol=0).all(axis=1)
        if (twins := np.append(is_twin, False) | np.append(False, is_twin)).any():
            notes.append(f"The data supports fewer states: {_states(names(twins))} include twins.")
    if unused.any():
        notes.append(
            f"No step belongs to {_states(names(unused))}: unused, so the values are kept."
        )
    if never_left.any():
        notes.append(f"No step follows {_states(names(never_left))}, so the transitions are kept.")
    if n_unscored := _count_unscored(model, baum_welch):
        subject = "1 observation is" if n_unscored == 1 else f"{n_unscored:,} observations are"
        notes.append(f"{subject} unscored, for want of the earlier rows that the model reads.")
    if climb.n_updates:
        notes += _notes_on_new_data(climb.model, baum_welch)
    return Fit(
        model=model,
        history=np.array(climb.history),
        objectives=np.array(climb.objectives),
        stop_reason="converged" if converged else "callback" if climb.is_stopped else "max_iter",
        n_observations=baum_welch.data.n_observed,
        n_unscored=n_unscored,
        floored=floored,
        unused_states=names(unused),
        notes=tuple(notes),
        ordered_by=None if new_order is None else new_order.basis,
        collapsed_states=names(is_collapsed),
        windfall=verdict.windfall + (rounding_windfall(climb, baum_welch) if new_order else 0.0),
        _setting=Setting(
            model=model,
            log_likelihood=climb.history[-1],
            objective=baum_welch.objective,
            kept=baum_welch.data.for_keeping(),
            n_sequences=baum_welch.data.n_sequences,
            floored=floored,
            max_iter=baum_welch.max_iter,
            tol=baum_welch.tol,
            starting=starting,
        ),
    )


def _count_unscored(model: HMM, baum_welch: BaumWelch) -> int:
    if not model.emissions.lookback:
        return 0
    return sum(baum_welch.data.visit(partial(_unscored_in, model)))


def _unscored_in(model: HMM, _: int, shard: Shard) -> int:
    return len(model.emissions.unscored_steps(shard.data.values))


def _floor_notes(
    bounded: Mapping[str, Booleans], is_collapsed: Booleans, states: Alphabet, baum_welch: BaumWelch
) -> Iterator[str]:
    for name, entries in bounded.items():
        places = [place(name, index, [states]) for index in np.argwhere(entries)[: _MOST_NAMED + 1]]
        if baum_welch.floors and name in baum_welch.floors.raised_by_user:
            cause = "The data asks for less than the floor that you set"
        elif name.endswith("covariances"):
            cause = "A column is constant or depends on others, or the state has too few steps"
        elif entries.ndim > 1 and (constant := np.flatnonzero(entries.all(axis=0))).size:
            cause = f"Column {constant[0]} is constant in every state"
        elif entries[is_collapsed].any():
            cause = "The state has collapsed on to one value"
        else:
            cause = "The state is constant"
        yield (
            f"The floor on spread was reached at {_listed(places)}. {cause}, "
            "so the log-likelihood depends on the floor."
        )


def _notes_on_new_data(model: HMM, baum_welch: BaumWelch) -> Iterator[str]:
    """What may make the fitted model score other data badly."""
    objective = baum_welch.objective
    if zeros := new_zeros(model, objective):
        counts = [f"{np.count_nonzero(mask):,} in {path}" for path, mask in zeros.items()]
        yield (
            "Some probabilities or rates are exactly 0, since the data has no such case: "
            f"{_listed(counts)}. New data that has one will score -inf. A prior prevents this."
        )
    is_learned = np.count_nonzero(objective.space.moving.get("start", False)) > 1
    if is_learned and baum_welch.data.n_sequences == 1 and "start" not in objective.rules.prior:
        yield (
            "The start rests on one sequence, so it says only where that one began. "
            'For other data, fit with start="stationary" or "uniform".'
        )


def _states(names: tuple[Name, ...]) -> str:
    return f"state{'s' * (len(names) > 1)} {_listed([repr(name) for name in names])}"


def _listed(items: list[str]) -> str:
    return ", ".join(items[:_MOST_NAMED]) + (" and more" if len(items) > _MOST_NAMED else "")
