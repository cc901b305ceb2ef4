"""Groups of states, each of which results show under one name."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hmmx.arrays import Integers
from hmmx.data.alphabet import Alphabet, Name
from hmmx.data.labels import Labels, read_labels
from hmmx.data.sequences import Sequences
from hmmx.errors import HMMError


@dataclass(frozen=True, eq=False)
class Groups:
    """The groups in the order given, and then each state that is in none, under its own name.

    Attributes:
        owners: for each state, its place in `alphabet`.
    """

    alphabet: Alphabet
    owners: Integers
    n_given: int

    @classmethod
    def read(cls, given: Any, states: Alphabet) -> Groups:
        if not isinstance(given, Mapping) or not given:
            raise HMMError(
                f"groups is {given!r:.60}. Give the states of each group by name, as in "
                "{'island': ['A+', 'C+'], 'sea': ['A-', 'C-']}."
            )
        names, owners = Alphabet(list(given), "group").names, np.full(len(states), -1)
        for group, (name, members) in enumerate(zip(names, given.values(), strict=True)):
            is_list = isinstance(members, Iterable) and not isinstance(members, str | Mapping)
            place = f"groups[{name!r}]"
            if not (found := [states.index(each, place) for each in members] if is_list else []):
                raise HMMError(f"{place} is {members!r:.60}. Give a list of one state or more.")
            if (namesake := states.find(name)) is not None and found != [namesake]:
                raise HMMError(f"the group {name!r} has the name of a state. Give it another.")
            for state in found:
                if owners[state] >= 0:
                    raise HMMError(
                        f"the state {states.names[state]!r} is listed twice in groups: under "
                        f"{names[owners[state]]!r} and under {name!r}. A state has one group."
                    )
                owners[state] = group
        alone = np.flatnonzero(owners < 0)
        owners[alone] = len(names) + np.arange(len(alone))
        shown = Alphabet([*names, *(states.names[state] for state in alone)], "state")
        return cls(shown, owners, len(names))

    def members(self, states: Alphabet) -> dict[Name, list[Name]]:
        """The groups as they are given, with these names for the states."""
        members: dict[Name, list[Name]] = {name: [] for name in self.alphabet.names[: self.n_given]}
        for state, owner in zip(states.names, self.owners.tolist(), strict=True):
            if owner < self.n_given:
                members[self.alphabet.names[owner]].append(state)
        return members

    def read_labels(self, given: Any, x: Any, data: Sequences, states: Alphabet) -> Labels:
        """Labels that may name states or groups, as labels of states."""
        size = len(states)
        own = [n for n, name in enumerate(self.alphabet.names) if states.find(name) is None]
        names = Alphabet([*states.names, *(self.alphabet.names[n] for n in own)], "state")
        labels, members = read_labels(given, x, data, names), self.owners == np.c_[own]
        sets = labels.sets[:, :size] | (labels.sets[:, size:] @ members)
        places = size + 1 + np.arange(len(own) + len(sets))
        codes = np.concatenate([np.arange(size), places[: len(own)], [size], places[len(own) :]])
        return Labels(codes[labels.codes], np.vstack([members, sets]))
