"""The M step, and the momentum that carries one update on in the direction of the last."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from hmmx.arrays import Booleans, Floats
from hmmx.learning.e_step import Expected
from hmmx.learning.objective import Objective
from hmmx.model import HMM
from hmmx.parameters.constraints import Simplex
from hmmx.parameters.rules import Rules, Tally


class Update(NamedTuple):
    """A model that an update proposes.

    Attributes:
        bounded: by parameter, the entries that were held at a floor or a ceiling.
        is_tentative: whether the update had no closed form, and so may prove to be no better.
    """

    model: HMM
    bounded: Mapping[str, Booleans] = {}
    is_tentative: bool = False


def m_step(objective: Objective, model: HMM, expected: Expected, stride: float = 1.0) -> Update:
    """The values that best explain what the E step found under this model."""
    rules = objective.rules.for_update(stride)
    updated = _updated(model, expected, rules)
    if len(rules.offered) > 1:  # A tie may span parameters, and only now are all its sums known.
        rules.bounded.clear()
        updated = _updated(model, expected, rules)
    is_tentative = bool(rules.attempted or objective.space.given_ties)
    return Update(objective.constrained(updated), rules.bounded, is_tentative)


def _updated(model: HMM, expected: Expected, rules: Rules) -> HMM:
    start, firsts, moves = model.start_part, expected.start, expected.transitions
    assert firsts is not None
    assert moves is not None
    return model.with_parts(
        start.update(firsts, rules.under(start.prefix)),
        start.update_transitions(firsts, model.transition_part, moves, rules),
        None if expected.emissions is None else model.emissions.update(expected.emissions, rules),
    )


def with_momentum(objective: Objective, update: Update, before: HMM, share: float) -> Update:
    """An update moved on by a share of its change, for where Baum-Welch creeps along a ridge."""
    now, earlier = update.model.arrays(), before.arrays()
    further = {
        path: values
        for path, parameter in objective.space.declared.items()
        if (values := parameter.constraint.carried_on(now[path], earlier[path], share)) is not None
    }
    moved = with_values(objective, update.model, further)
    return Update(moved.model, {**update.bounded, **moved.bounded}, is_tentative=True)


def with_values(objective: Objective, model: HMM, wanted: Mapping[str, Floats]) -> Update:
    """A model as near these values as the rules allow. Rows of probabilities are rescaled."""
    rules, now = objective.rules.for_update(), model.arrays()
    moved: dict[str, Floats] = {}
    rows: dict[str, dict[str, Tally]] = {}
    for path, values in wanted.items():
        parameter = objective.space.declared[path]
        if isinstance(parameter.constraint, Simplex):
            tally = Tally(values, now[path], parameter.constraint)
            rows.setdefault(parameter.rows_path(path), {})[path] = tally
        else:
            moved[path] = rules.choose(path, values, now[path])
    for tallies in rows.values():
        moved |= Rules.of(rules.fixed).shares_together(tallies)
    return Update(objective.constrained(model.unchecked(**moved)), rules.bounded)
