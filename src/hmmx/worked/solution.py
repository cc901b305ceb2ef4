"""`explain`, and the worked solution that it returns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

import numpy as np

from hmmx.arrays import Floats
from hmmx.data.alphabet import Name
from hmmx.data.sequences import Sequences
from hmmx.errors import HMMError, suggestion
from hmmx.model import HMM
from hmmx.parts import Encoded
from hmmx.worked import baum_welch, recursions, size
from hmmx.worked.document import Diagram, Document
from hmmx.worked.exercise import LONGEST_LISTED, Exercise, check_size
from hmmx.worked.expressions import Edge, Equation, quantities
from hmmx.worked.filtering import filter_states
from hmmx.worked.methods import Working, work, work_update
from hmmx.worked.narration import common
from hmmx.worked.narration.likelihood import nothing_observed
from hmmx.worked.numerals import Notation, NumeralStyle
from hmmx.worked.render import Rendered
from hmmx.worked.smoothing import smooth
from hmmx.worked.tables import WorkedTable

if TYPE_CHECKING:
    from hmmx.worked.checking import Check

WorkedMethod: TypeAlias = Literal[
    "forward", "backward", "both", "enumerate", "viterbi", "path", "filter", "smooth", "baum-welch"
]

_TITLES = {
    "forward": "The forward algorithm",
    "backward": "The backward algorithm",
    "both": "Forward and backward",
    "enumerate": "The sum over every path,",
    "viterbi": "The Viterbi algorithm",
    "path": "One path by the chain rule,",
    "filter": "Filtering",
    "smooth": "Smoothing",
    "baum-welch": "One Baum-Welch update",
}
_MOST_DIGITS = 50


@dataclass(frozen=True, repr=False)
class Solution(Rendered):
    """A calculation with every step shown: print it, or call one of the `to_` methods.

    Its tables are lists of exact fractions, whatever the method. For a Baum-Welch update from
    several sequences, the rows of the sequences follow one another.

    Attributes:
        likelihood: P(x), exactly, whatever the method.
        paths: for "viterbi", the best path and up to seven tied with it; for "path", the one given.
        joint: P(x, path) for those paths.
        updated: for "baum-welch", the model after the update.
        updated_likelihood: P(x) under that model.
    """

    method: WorkedMethod
    likelihood: Fraction
    paths: tuple[tuple[Name, ...], ...]
    joint: Fraction | None
    updated: HMM | None = field(compare=False)
    updated_likelihood: Fraction | None
    _exercises: Sequence[Exercise] = field(compare=False)
    _tables: Sequence[WorkedTable] = field(compare=False)

    @property
    def alpha(self) -> list[list[Fraction]]:
        """The T×K table of α."""
        return self._rows(recursions.forward)

    @property
    def beta(self) -> list[list[Fraction]]:
        """The T×K table of β."""
        return self._rows(recursions.backward)

    @property
    def filtered(self) -> list[list[Fraction]]:
        """T×K: the probability of each state, given the observations so far."""
        return self._rows(lambda exercise: filter_states(exercise).filtered)

    @property
    def normalisers(self) -> list[Fraction]:
        """The probability of each observation, given those before it."""
        return [c for (c,) in self._rows(lambda exercise: filter_states(exercise).normalisers)]

    @property
    def gamma(self) -> list[list[Fraction]]:
        """T×K: the probability of each state, given all the observations."""
        return self._rows(lambda exercise: smooth(exercise, recursions.forward(exercise)).gamma)

    @property
    def xi(self) -> list[list[list[Fraction]]]:
        """(T − 1)×K×K: the probability of each move, given all the observations."""
        rows = self._rows(lambda exercise: smooth(exercise, recursions.forward(exercise)).xi)
        k = len(self._exercises[0].states) if rows else 0
        return [[row[i * k :][:k] for i in range(k)] for row in rows]

    def check(self, table: Any = None, **named: Any) -> Check:
        """Mark your own working, allowing for your rounding.

        Args:
            table: any one table of this method, as nested lists, an array, a mapping, a data frame
                or the path of a file. For "baum-welch" it may also be your new model.
            named: several tables by name, such as `alpha=`, `gamma=`, `transitions=` or
                `likelihood=`. They are marked together, so an error is followed between them.
        """
        from hmmx.worked.checking import Checker

        if not self._exercises:
            raise HMMError("the sequence is empty, so there is no table to check.")
        working = (block for block in self.document.blocks if isinstance(block, Equation))
        return Checker(self._exercises, self._tables, working).check(table, named)

    def _rows(self, table_of: Callable[[Exercise], WorkedTable]) -> list[list[Fraction]]:
        return [row for exercise in self._exercises for row in table_of(exercise).values()]


def explain(
    model: HMM,
    x: Any,
    method: WorkedMethod = "forward",
    *,
    path: Any = None,
    numbers: Notation = "auto",
    digits: int = 10,
) -> Solution:
    """Work out the probability of the sequence `x` step by step, in exact arithmetic.

    Args:
        method: "forward", "backward", "both", "enumerate" (every path), "viterbi", "filter",
            "smooth" (γ and ξ), or "baum-welch" (one update, for which `x` may be `Sequences`).
        path: a state for each step, to show the chain rule for that path instead.
        numbers: "decimals", "fractions", or "auto" to follow the way the model was typed.
        digits: the significant digits shown. The arithmetic itself is never rounded.
    """
    method = "path" if path is not None and method == "forward" else method
    _check_arguments(model, x, method, path, numbers, digits)
    given = [*model.numbers.values(), *model.emissions.numbers.values()]
    if numbers == "auto" and not any(each.ratios or each.rescaled for each in given):
        numbers = "decimals"  # Someone who works in decimals expects 0.1099, and not 184/1675.
    style = NumeralStyle(numbers, digits)
    exercises = _exercises(model, x, method, style)
    states = [] if path is None else model.alphabet.encode(path).tolist()
    if path is not None:
        _check_path(states, sum(each.length for each in exercises), model.n_states)

    joint = None
    if method == "baum-welch":
        working = work_update(model, exercises)
    elif exercises:
        working = work(exercises[0], method, states)
        joint = recursions.joint(exercises[0], working.paths[0]).value if working.paths else None
    else:
        certain = Fraction(model.end is None)
        working = Working([nothing_observed(model.end is not None)], f"P(O) = {certain}.", certain)
        joint = certain if method in ("viterbi", "path") else None
    blocks = [*(common.model(exercises) if exercises else ()), *working.blocks]
    diagrams = [_diagram(exercise, working) for exercise in exercises]
    return Solution(
        Document(_title(exercises, method), blocks, working.answer, style, diagrams),
        method,
        working.likelihood,
        tuple(tuple(model.states[state] for state in each) for each in working.paths),
        joint,
        working.updated,
        working.updated_likelihood,
        exercises,
        working.tables,
    )


def _exercises(model: HMM, x: Any, method: WorkedMethod, style: NumeralStyle) -> list[Exercise]:
    """An exercise for each sequence that is not empty, if they are short enough to show."""
    encoded = model.encode(x)
    data, every_path = encoded.data, method == "enumerate"
    size.count_terms(model.n_states, len(data.values), every_path)
    filled = data.lengths.nonzero()[0].tolist()
    if method == "baum-welch":
        baum_welch.check_model(model)
        if not filled:
            raise HMMError("a Baum-Welch update needs at least one observation.")
        if model.end is not None and len(filled) < len(data):
            raise HMMError(
                f"sequence {data.name(int(data.lengths.argmin()))!r} is empty, which is impossible "
                "in a model with end probabilities. So there can be no update."
            )
    logs = _log_chain(model, encoded) if model.varies and filled else None
    exercises = [
        Exercise(model, data[n], style, n + 1 if filled[1:] else 0, log_chain=logs) for n in filled
    ]
    if exercises:
        check_size(exercises, every_path)
    return exercises


def _log_chain(model: HMM, encoded: Encoded) -> tuple[Floats, Floats]:
    """For one sequence whose probabilities depend on covariates: its start and its T×K×K moves."""
    chain, length = model.chain_for(encoded), len(encoded.data.values)
    moves = np.full((length, model.n_states, model.n_states), -np.inf)
    if model.transition_part.varies:
        moves[:, chain.edges.sources, chain.edges.targets] = chain.moves.logs(0, length)
    return chain.log_start.ravel(), moves


def _diagram(exercise: Exercise, working: Working) -> Diagram:
    edges = {move.place: move.value for move in exercise.moves() if isinstance(move.place, Edge)}
    best: frozenset[Edge] = frozenset()
    if working.pointers and working.paths:
        factors = quantities(recursions.joint(exercise, working.paths[0]).expression)
        best = frozenset(each.place for each in factors if isinstance(each.place, Edge))
    labels = (exercise.sequence, exercise.states, exercise.observations)
    return Diagram(*labels, exercise.emissions, edges, working.pointers, best)


def _title(exercises: Sequence[Exercise], method: WorkedMethod) -> str:
    if len(exercises) != 1:
        what = f"{len(exercises)} sequences" if exercises else "the empty sequence"
        return f"{_TITLES[method]} for {what}"
    shown = ", ".join(exercises[0].observations[:LONGEST_LISTED])
    if exercises[0].length > LONGEST_LISTED:
        shown += f", … ({exercises[0].length} steps)"
    return f"{_TITLES[method]} for O = {shown}"


def _check_arguments(
    model: HMM, x: Any, method: WorkedMethod, path: Any, numbers: Notation, digits: int
) -> None:
    if not isinstance(model, HMM):
        raise HMMError(f"explain takes a model and then a sequence, not a {type(model).__name__}.")
    if isinstance(x, Sequences) and method != "baum-welch":
        raise HMMError(
            "only 'baum-welch' takes several sequences. For any other method choose one sequence, "
            "as in sequences[0]."
        )
    for name, value, choices in (("method", method, WorkedMethod), ("numbers", numbers, Notation)):
        if value not in get_args(choices):
            raise HMMError(f"unknown {name} {value!r}. {suggestion(value, get_args(choices))}")
    if path is None and method == "path":
        raise HMMError("the method 'path' needs a path: a state for each step.")
    if path is not None and method != "path":
        raise HMMError(f"a path is explained by the chain rule. Leave out the method {method!r}.")
    if not isinstance(digits, int) or not 1 <= digits <= _MOST_DIGITS:
        raise HMMError(f"digits must be a whole number from 1 to {_MOST_DIGITS}, not {digits!r}.")


def _check_path(path: list[int], length: int, n_states: int) -> None:
    if len(path) != length:
        raise HMMError(
            f"the path has length {len(path)}, but the sequence {length}. "
            "Give a state for each step."
        )
    if n_states in path:
        gap = path.index(n_states)
        raise HMMError(f"the path has no state at index {gap}. Give one for each step.")
