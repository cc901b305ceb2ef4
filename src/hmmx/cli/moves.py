"""For a fit from nothing: the transitions that --moves, --time and --exact describe."""

from contextlib import suppress
from typing import Any

import numpy as np

from hmmx.data.alphabet import Alphabet
from hmmx.emissions import Categorical
from hmmx.errors import HMMError
from hmmx.transitions import Logit, Rates


def read_moves(text: str | None, names: list[str] | None) -> tuple[list[str] | None, Any]:
    """The states, in the order of `names` or else of first mention, and a table of the moves."""
    if text is None:
        return names, None
    pairs = [[name.strip() for name in move.split(">")] for move in text.split(",")]
    for pair in pairs:
        if len(pair) != 2 or not all(pair):
            raise HMMError(
                f"--moves has {'>'.join(pair)!r}. Write each move as FROM>TO, in quotes."
            )
    names = names or list(dict.fromkeys(name for pair in pairs for name in pair))
    states, allowed = Alphabet(names, "state"), np.eye(len(names))  # Staying is always allowed.
    for source, target in pairs:
        allowed[states.index(source, "--moves"), states.index(target, "--moves")] = 1
    return names, allowed


def read_transitions(
    allowed: Any, n_states: object, formula: str | None, time: str | None, exact: list[str]
) -> Any:
    """What `hmmx.fit` takes as `transitions`."""
    if time is None:
        if exact:
            raise HMMError("--exact is for continuous time. Name the column of times with --time.")
        return allowed if formula is None else Logit.spec(formula, allowed=allowed)
    if allowed is None:
        if not isinstance(n_states, int):
            raise HMMError("With --time, give one number of --states, or the allowed --moves.")
        allowed = np.ones((n_states, n_states))
    return Rates(allowed, time, dict(map(_exact_state, exact)), formula)


def _exact_state(text: str) -> tuple[str, Any]:
    state, _, marker = map(str.strip, text.partition("="))
    for kind in int, float:
        with suppress(ValueError):
            return state, kind(marker)
    return state, marker or None


def seen_directly(names: list[str] | None) -> Categorical:
    """The emissions for --family state, where each observation is the name of its state."""
    if names is None:
        raise HMMError("With --family state, name the states, with --moves or --names.")
    return Categorical(np.eye(len(names)), names)
