"""Turning a finished climb into a `Fit`, with notes on whatever went amiss."""

from collections.abc import Iterator, Mapping

import numpy as np

from hmmx.arrays import Booleans
from hmmx.data.alphabet import Alphabet, Name
from hmmx.learning.baum_welch import BaumWelch, Climb
from hmmx.learning.results import Fit
from hmmx.parameters.reading import place
from hmmx.parameters.rules import NEGLIGIBLE

_MOST_NAMED = 6


def report(climb: Climb, baum_welch: BaumWelch, in_canonical_order: bool) -> Fit:
    states, order = climb.model.alphabet, list(range(climb.model.n_states))
    if in_canonical_order:
        order = np.lexsort(climb.model.emissions.positions().T[::-1]).tolist()
    model = climb.model.take(order)
    floored = {name: entries[order] for name, entries in climb.bounded.items()}

    unused = never_left = np.zeros(len(states), bool)
    if climb.expected.transitions is not None and climb.expected.lasts is not None:
        exits = climb.expected.transitions["departures"][order]
        unused = exits + climb.expected.lasts[order] <= NEGLIGIBLE
        never_left = (exits <= NEGLIGIBLE) & ~unused

    def names(chosen: Booleans) -> tuple[Name, ...]:
        return tuple(states.names[state] for state in np.flatnonzero(chosen))

    converged = climb.has_settled(baum_welch.least_gain())
    notes = list(_floor_notes(floored, states))
    if not converged and not climb.is_stopped:
        notes.append(
            f"The fit stopped at max_iter={baum_welch.max_iter}, and has not converged. "
            "Fit again from its model to go on."
        )
    if in_canonical_order and climb.n_updates:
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
    return Fit(
        model=model,
        history=np.array(climb.history),
        objectives=np.array(climb.objectives),
        stop_reason="converged" if converged else "callback" if climb.is_stopped else "max_iter",
        n_parameters=baum_welch.objective.space.n_free,
        n_observations=baum_welch.data.n_observed,
        floored=floored,
        unused_states=names(unused),
        notes=tuple(notes),
    )


def _floor_notes(bounded: Mapping[str, Booleans], states: Alphabet) -> Iterator[str]:
    for name, entries in bounded.items():
        places = [place(name, index, [states]) for index in np.argwhere(entries)[: _MOST_NAMED + 1]]
        if name.endswith("covariances"):
            cause = "A column is constant or depends on others, or the state has too few steps"
        elif entries.ndim > 1 and (constant := np.flatnonzero(entries.all(axis=0))).size:
            cause = f"Column {constant[0]} is constant in every state"
        else:
            cause = "The state has collapsed on to one value"
        yield (
            f"The floor on spread was reached at {_listed(places)}. {cause}, "
            "so the log-likelihood depends on the floor."
        )


def _states(names: tuple[Name, ...]) -> str:
    return f"state{'s' * (len(names) > 1)} {_listed([repr(name) for name in names])}"


def _listed(items: list[str]) -> str:
    return ", ".join(items[:_MOST_NAMED]) + (" and more" if len(items) > _MOST_NAMED else "")
