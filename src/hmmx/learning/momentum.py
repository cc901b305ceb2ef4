"""Momentum: where Baum-Welch creeps along a ridge, each update goes on in the last one's direction.

The result may be worse, so it is tentative.
"""

import numpy as np

from hmmx.arrays import Floats
from hmmx.emissions.rules import Rules
from hmmx.learning.estimate import Estimate
from hmmx.learning.objective import Objective

_TINY = 1e-300


def carried_on(now: Estimate, before: Estimate, share: float, objective: Objective) -> Estimate:
    """`now`, moved on by a share of its change from `before`."""
    rules, exits = objective.rules.for_update(), objective.exits
    plain = Rules.of(rules.fixed)
    rows = exits.join(now.transitions, now.end)
    grown = _grown(rows, exits.join(before.transitions, before.end), share)
    transitions, end = exits.split(plain.shares("exits", grown, rows, exits.row_sums))

    values, earlier, moved = now.emissions.arrays(), before.emissions.arrays(), {}
    for path, (family, name) in now.emissions.leaves().items():
        value = values[path]
        if name in family.distributions:
            moved[path] = plain.shares(path, _grown(value, earlier[path], share), value)
        elif name in family.magnitudes:
            moved[path] = rules.choose(path, _grown(value, earlier[path], share), value)
        elif name in family.offsets:
            moved[path] = value + share * (value - earlier[path])
    emissions = now.emissions.unchecked(**moved)
    model = Estimate(now.start, transitions, end, emissions, {**now.bounded, **rules.bounded}, True)
    return objective.constrained(model)


def _grown(now: Floats, before: Floats, share: float) -> Floats:
    """Positive numbers move by factors. Limiting those keeps a small one from vanishing early."""
    factors = np.minimum(np.maximum((now + _TINY) / (before + _TINY), 0.7), 1.4)
    grown: Floats = now * factors**share
    return grown
