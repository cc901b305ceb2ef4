"""The states of a model and the probabilities of moving among them, read and checked."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from hmmx import limits
from hmmx.data.alphabet import Alphabet
from hmmx.errors import HMMError, suggestion
from hmmx.parameters.probabilities import normalise, normalise_with_end
from hmmx.parameters.reading import Numbers, read_numbers, with_labels
from hmmx.transitions.base import ChainPart, Transitions
from hmmx.transitions.longrun import unique_stationary_distribution
from hmmx.transitions.matrix import Matrix
from hmmx.transitions.start import GivenStart, Start, StationaryStart

START_WORDS = ("uniform", "stationary")


def read_structure(
    start: Any, transitions: Any, end: Any, states: Any, emitting: Alphabet | int
) -> tuple[Alphabet, Start, Transitions]:
    """The states, and the parts for the start and the transitions, in their order.

    `emitting` is what the emissions know of the states: their names, or else their number.
    """
    if isinstance(start, str) and start not in START_WORDS:
        hint = suggestion(start, START_WORDS)
        raise HMMError(f"start is {start!r:.60}. Give probabilities, or a word for them. {hint}")
    if isinstance(transitions, Transitions) and end is not None:
        kind = getattr(transitions, "kind", type(transitions).__name__).title()
        raise HMMError(f"a model with {kind} cannot have end probabilities.")
    arguments = {"start": start, "transitions": transitions, "end": end}
    parts = [each for each in arguments.values() if isinstance(each, ChainPart)]
    given = {
        name: with_labels(value)
        for name, value in arguments.items()
        if not isinstance(value, ChainPart) and not (name == "end" and value is None)
    }
    if isinstance(start, str):
        del given["start"]
    if states is None:
        named = {
            f"part {n}": dict.fromkeys(p.states.names) for n, p in enumerate(parts) if p.states
        }
        states = _named_states(given | named, emitting)
    elif not isinstance(states, Alphabet):
        states = Alphabet(states, "state")
    if states is None and parts:
        states = Alphabet.numbered(parts[-1].n_states, "state")

    numbers = {}
    for name, value in given.items():
        square = name == "transitions"
        numbers[name] = read_numbers(name, value, (states, states)[: 1 + square], square)
        states = states or Alphabet.numbered(numbers[name].shape[0], "state")
        shape = (len(states),) * (1 + square)
        if numbers[name].shape != shape:
            raise HMMError(
                f"{name} has shape {numbers[name].shape}, but needs {shape} "
                f"for {len(states)} states."
            )

    if "start" in numbers:
        start = GivenStart(normalise("start", numbers["start"], (states,)))
    if isinstance(transitions, ChainPart):
        moves = _bound(transitions, Transitions, "transitions", states)
    elif end is None:
        moves = Matrix(normalise("transitions", numbers["transitions"], (states, states)))
    else:
        moves = Matrix(*normalise_with_end(numbers["transitions"], numbers["end"], states))
    return states, _start(start, moves, states), moves


def _start(given: ChainPart | str, transitions: Transitions, states: Alphabet) -> Start:
    if isinstance(given, ChainPart):
        start: Start = _bound(given, Start, "start", states)
        return start.following(transitions)
    if given == "uniform":
        return GivenStart(_uniform(len(states)))
    if not isinstance(transitions, Matrix):
        return transitions.stationary_start(states)
    settled = unique_stationary_distribution(transitions.matrix, transitions.end, states)
    return StationaryStart(Numbers(settled))


def _bound(part: ChainPart, role: Any, name: str, states: Alphabet) -> Any:
    if not isinstance(part, role):
        raise HMMError(f"{type(part).__name__} cannot be a model's {name}.")
    return part.for_states(states, name)


def _uniform(size: int) -> Numbers:
    """As ratios, if there are few enough states for a worked solution to show them."""
    shown = range(size if size <= limits.MAX_WORKED_STATES else 0)
    return Numbers(np.full(size, 1 / size), {(state,): Fraction(1, size) for state in shown})


def _named_states(given: dict[str, Any], emitting: Alphabet | int) -> Alphabet | None:
    """The states that the mappings name, in the order of the first to name them all."""
    mappings = [value for value in given.values() if isinstance(value, Mapping)]
    listings = [Alphabet(list(mapping), "state") for mapping in mappings if mapping]
    if isinstance(emitting, Alphabet):
        listings.append(emitting)
    if not listings:
        return None
    # Start and end may leave out their zeros, but the emissions have a row for every state.
    count = len(emitting) if isinstance(emitting, Alphabet) else emitting
    complete = [each for each in listings if len(each) == count] or [max(listings, key=len)]
    # Where the listings differ, one is misspelt: go with the majority.
    sets = [set(map(str, each.names)) for each in complete]
    agreed = max(sets, key=sets.count)
    first, *others = (each for each, names in zip(complete, sets, strict=True) if names == agreed)
    if count > len(first):
        return _numbered_if_fitting(first, count)
    positional = len(mappings) < len(given) or (isinstance(emitting, int) and emitting > 0)
    if positional and any(each != first for each in others):
        raise HMMError(
            "the states are named in different orders, so rows given by position are ambiguous. "
            "Give the order with states=[...]."
        )
    return first


def _numbered_if_fitting(named: Alphabet, count: int) -> Alphabet:
    """0, 1, 2… when the few names given are among them, as in start={0: 1}."""
    numbered = Alphabet.numbered(count, "state")
    if any(numbered.find(name) is None for name in named.names):
        raise HMMError(
            f"the emissions have {count} states, but only {len(named)} are named: "
            f"{named.names!r:.200}. List them all with states=[...]."
        )
    return numbered
