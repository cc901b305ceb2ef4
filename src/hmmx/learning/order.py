"""The order in which states found from nothing are given, so that names land on the right ones."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hmmx.arrays import Floats
from hmmx.data.alphabet import Alphabet
from hmmx.emissions import Columns, Emissions
from hmmx.errors import HMMError, suggestion

_LEAST_LEVEL_GAP = 0.5  # In standard deviations of the wider state.
_LEAST_SPREAD_GAP = 0.3  # In the log of the standard deviation.


class Order(NamedTuple):
    """State i is to be the present `states[i]`. `basis` says in words what decided that."""

    states: list[int]
    basis: str


class _Key(NamedTuple):
    """A number for each state. Two states differ in it if the gap exceeds both their margins."""

    name: str
    values: Floats
    margins: Floats


def check_order_by(order_by: object, emissions: Emissions, is_anonymous: bool) -> None:
    if not is_anonymous:
        raise HMMError(
            "order_by is for states that nothing else tells apart. Here they keep the places that "
            "your values or labels give them. To change those, call reorder on the fitted model."
        )
    has_spread = any(key.name.startswith("spread") for key in _keys(emissions))
    states, declared = Alphabet.numbered(emissions.n_states, "state"), emissions.declared()
    by_state = [p for p, each in declared.items() if each.part.axes(each.name, states)[0] is states]
    valid = ["level", *["spread"] * has_spread, *by_state]
    if order_by not in valid:
        raise HMMError(f"order_by={order_by!r:.60} is unknown. {suggestion(str(order_by), valid)}")


def order_of(emissions: Emissions, order_by: str | None = None) -> Order:
    """From low to high: by what is asked for, or else by whatever tells the states apart."""
    keys, positions = list(_keys(emissions)), emissions.positions()
    states = np.lexsort(positions.T[::-1])
    if order_by is not None:
        if order_by in (arrays := emissions.arrays()):
            table = arrays[order_by].reshape(len(states), -1)
        else:
            named = [key.values for key in keys if key.name.startswith(order_by)]
            table = np.column_stack(named) if named else positions
        return Order(states[np.lexsort(table[states].T[::-1])].tolist(), order_by)

    keys.sort(key=lambda key: key.name.startswith("spread"))
    used: dict[str, None] = {}

    def in_order(group: list[int]) -> list[int]:
        """Part the group by the first key that can, and then order each part in the same way."""
        for name, values, margins in keys if len(group) > 1 else ():
            ranked = sorted(group, key=values.__getitem__)
            parts = [{ranked[0]}]
            for lower, state in pairwise(ranked):
                if values[state] - values[lower] > max(margins[state], margins[lower]):
                    parts.append(set())
                parts[-1].add(state)
            if len(parts) > 1:
                used[name] = None
                subgroups = ([state for state in group if state in part] for part in parts)
                return [state for each in subgroups for state in in_order(each)]
        return group

    return Order(in_order(states.tolist()), ", then ".join(used) or "level")


def _keys(emissions: Emissions, column: str = "") -> Iterator[_Key]:
    if isinstance(emissions, Columns):
        for name, part in emissions.parts.items():
            yield from _keys(part, f" of {name!r}")
    elif (found := emissions.levels_and_spreads()) is not None:
        levels, spreads = (each.reshape(emissions.n_states, -1).T for each in found)
        for feature, (level, spread) in enumerate(zip(levels, spreads, strict=True)):
            place = column + f" in feature {feature}" * (len(levels) > 1)
            yield _Key(f"level{place}", level, _LEAST_LEVEL_GAP * spread)
            # With one parameter, as for Poisson, the spread only follows from the level.
            if len(emissions.arrays()) > 1:
                logs = np.log(np.maximum(spread, 1e-300))
                yield _Key(f"spread{place}", logs, np.full(len(logs), _LEAST_SPREAD_GAP))
