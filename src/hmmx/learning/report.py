"""Turning a finished run into a `Fit`, with notes on whatever went amiss."""

from collections.abc import Iterator, Mapping

import numpy as np

from hmmx.arrays import Booleans
from hmmx.data.alphabet import Alphabet, Name
from hmmx.emissions.rules import NEGLIGIBLE
from hmmx.learning.climbing import Climber, Run
from hmmx.learning.results import Fit
from hmmx.parameters.reading import place

_MOST_NAMED = 6


def report(run: Run, climber: Climber, states: Alphabet, in_canonical_order: bool) -> Fit:
    estimate, order = run.model, list(range(len(states)))
    if in_canonical_order:
        order = np.lexsort(estimate.emissions.positions().T[::-1]).tolist()
        estimate = estimate.reordered(order)

    unused = never_left = np.zeros(len(states), bool)
    if run.counts.start is not None:
        objective = climber.objective
        exits = objective.exits.by_state(objective.exit_counts(run.counts))[order]
        unused = exits + run.counts.end[order] <= NEGLIGIBLE
        never_left = (exits <= NEGLIGIBLE) & ~unused

    def names(chosen: Booleans) -> tuple[Name, ...]:
        return tuple(states.names[state] for state in np.flatnonzero(chosen))

    converged = run.has_settled(climber.least_gain())
    notes = list(_floor_notes(estimate.bounded, states))
    if not converged and not run.is_stopped:
        notes.append(
            f"The fit stopped at max_iter={climber.max_iter}, and has not converged. "
            "Fit again from its model to go on."
        )
    if in_canonical_order and run.n_updates:
        positions = estimate.emissions.positions()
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
        model=estimate.model(states),
        history=np.array(run.history),
        objectives=np.array(run.objectives),
        stop_reason="converged" if converged else "callback" if run.is_stopped else "max_iter",
        n_parameters=climber.objective.n_free(),
        n_observations=climber.data.n_observed,
        floored=dict(estimate.bounded),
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
