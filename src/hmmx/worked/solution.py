"""`explain`, and the worked solution that it returns."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, get_args

from hmmx.data.alphabet import Name
from hmmx.data.sequences import Sequences
from hmmx.errors import HMMError, suggestion
from hmmx.model import HMM
from hmmx.worked import narration, recursions
from hmmx.worked.document import Block, Diagram, Document
from hmmx.worked.expressions import Edge, Node
from hmmx.worked.numerals import Notation, NumberStyle, natural_log
from hmmx.worked.problem import LONGEST_LISTED, Problem
from hmmx.worked.recursions import Recursion
from hmmx.worked.render import Rendered

if TYPE_CHECKING:
    from hmmx.worked.checking import Check

Method: TypeAlias = Literal["forward", "backward", "both", "enumerate", "viterbi", "path"]

_TITLES = {
    "forward": "The forward algorithm",
    "backward": "The backward algorithm",
    "both": "Forward and backward",
    "enumerate": "The sum over every path,",
    "viterbi": "The Viterbi algorithm",
    "path": "One path by the chain rule,",
}
_MOST_TIED_PATHS = 8
_MOST_DIGITS = 50


@dataclass(frozen=True, repr=False)
class Solution(Rendered):
    """A calculation with every step shown: print it, or call one of the `to_` methods.

    Attributes:
        likelihood: P(x), exactly, whatever the method.
        paths: for "viterbi", the best path and up to seven tied with it; for "path", the one given.
        joint: P(x, path) for those paths.
    """

    method: Method
    likelihood: Fraction
    paths: tuple[tuple[Name, ...], ...]
    joint: Fraction | None
    _problem: Problem = field(compare=False)
    _tables: Sequence[Recursion] = field(compare=False)

    @property
    def alpha(self) -> list[list[Fraction]]:
        """The T×K table of α."""
        return _values(recursions.forward(self._problem)) if self._problem.length else []

    @property
    def beta(self) -> list[list[Fraction]]:
        """The T×K table of β."""
        return _values(recursions.backward(self._problem)) if self._problem.length else []

    def check(self, table: Any) -> Check:
        """Mark your own table of α or β (of δ, for "viterbi"), allowing for your rounding.

        It may be nested lists, an array, a mapping, a data frame or the path of a file, with states
        as rows or as columns. It may stop early or have gaps.
        """
        from hmmx.worked.checking import check

        if not self._problem.length:
            raise HMMError("the sequence is empty, so there is no table to check.")
        return check(self._problem, self._tables, table)


class _Working(NamedTuple):
    blocks: Iterable[Block]
    answer: str
    tables: Sequence[Recursion] = ()
    paths: Sequence[Sequence[int]] = ()


def explain(
    model: HMM,
    x: Any,
    method: Method = "forward",
    *,
    path: Any = None,
    numbers: Notation = "auto",
    digits: int = 10,
) -> Solution:
    """Work out the probability of the sequence `x` step by step, in exact arithmetic.

    Args:
        method: "forward", "backward", "both", "enumerate" (every path) or "viterbi".
        path: a state for each step, to show the chain rule for that path instead.
        numbers: "decimals", "fractions", or "auto" for decimals except for the likes of 1/6.
        digits: the significant digits shown. The arithmetic itself is never rounded.
    """
    method = "path" if path is not None and method == "forward" else method
    _check_arguments(model, x, method, path, numbers, digits)
    states = None if path is None else model.alphabet.encode(path).tolist()
    problem = Problem(model, x, NumberStyle(numbers, digits), every_path=method == "enumerate")
    if states is not None:
        _check_path(problem, states)

    if problem.length:
        alpha = recursions.forward(problem)
        likelihood = alpha.termination.value
        working = _work(problem, alpha, method, states or [])
        joint = recursions.joint(problem, working.paths[0]).value if working.paths else None
        diagram = Diagram(
            problem.states, problem.observations, problem.emissions, problem.edges(), _kept(working)
        )
    else:
        likelihood = Fraction(not problem.end)
        working = _Working(narration.nothing_observed(problem), f"P(O) = {likelihood}.")
        joint, diagram = likelihood if method in ("viterbi", "path") else None, None
    blocks = [*(narration.model(problem) if problem.length else ()), *working.blocks]
    document = Document(_title(problem, method), blocks, working.answer, problem.style, diagram)
    paths = tuple(tuple(model.states[state] for state in each) for each in working.paths)
    return Solution(document, method, likelihood, paths, joint, problem, working.tables)


def _work(problem: Problem, alpha: Recursion, method: Method, path: Sequence[int]) -> _Working:
    answer = _likelihood(problem, alpha)
    match method:
        case "forward":
            return _Working(narration.forward(problem, alpha), answer, [alpha])
        case "backward":
            beta = recursions.backward(problem)
            return _Working(narration.backward(problem, beta), answer, [beta])
        case "both":
            beta = recursions.backward(problem)
            return _Working(narration.both(problem, alpha, beta), answer, [alpha, beta])
        case "enumerate":
            return _Working(narration.enumeration(problem), answer)
        case "viterbi":
            delta = recursions.viterbi(problem)
            found = list(islice(recursions.best_paths(delta), _MOST_TIED_PATHS + 1))
            paths = found[:_MOST_TIED_PATHS]
            answer = _best(problem, delta, found) if found else f"There is no best path. {answer}"
            return _Working(narration.viterbi(problem, delta, paths), answer, [delta], paths)
        case "path":
            joint = recursions.joint(problem, path)
            answer = problem.style.equate("".join(joint.result.symbol), joint.value)
            return _Working(narration.one_path(problem, path), f"{answer}.", paths=[path])


def _likelihood(problem: Problem, alpha: Recursion) -> str:
    if value := alpha.termination.value:
        log = f"≈ {natural_log(value):.{min(problem.style.digits, 15)}g}" if value != 1 else "= 0"
        return f"{problem.style.equate('P(O)', value)}, and its natural log {log}."
    dead = (t for t, row in alpha.rows.items() if not any(cell.value for cell in row))
    t = next(dead, None)
    reason = f"emits {problem.observations[t - 1]} at t = {t}" if t else "stops after the last step"
    return f"P(O) = 0: the sequence is impossible, since no path that gets that far {reason}."


def _best(problem: Problem, delta: Recursion, paths: Sequence[Sequence[int]]) -> str:
    value = problem.style.equate("P*", delta.termination.value)
    if len(paths) == 1:
        return f"The best path is {problem.name_path(paths[0])}, with {value}."
    count = len(paths) if len(paths) <= _MOST_TIED_PATHS else f"More than {_MOST_TIED_PATHS}"
    return f"{count} paths tie for best, with {value}. One is {problem.name_path(paths[0])}."


def _kept(working: _Working) -> set[Edge]:
    """The moves into each cell of δ that attain its maximum."""
    return {
        Edge(Node(t - 1, i), Node(t, j))
        for table in working.tables
        if table.letter == "δ"
        for t, row in table.rows.items()
        for j, cell in enumerate(row)
        for i in recursions.winners(cell)
    }


def _title(problem: Problem, method: Method) -> str:
    shown = ", ".join(problem.observations[:LONGEST_LISTED])
    if problem.length > LONGEST_LISTED:
        shown += f", … ({problem.length} steps)"
    return f"{_TITLES[method]} for {f'O = {shown}' if problem.length else 'the empty sequence'}"


def _values(table: Recursion) -> list[list[Fraction]]:
    return [[cell.value for cell in table.rows[t]] for t in sorted(table.rows)]


def _check_arguments(
    model: HMM, x: Any, method: Method, path: Any, numbers: Notation, digits: int
) -> None:
    if not isinstance(model, HMM):
        raise HMMError(f"explain takes a model and then a sequence, not a {type(model).__name__}.")
    if isinstance(x, Sequences):
        raise HMMError("a worked solution is for one sequence. Choose one, as in sequences[0].")
    for name, value, choices in (("method", method, Method), ("numbers", numbers, Notation)):
        if value not in get_args(choices):
            raise HMMError(f"unknown {name} {value!r}. {suggestion(value, get_args(choices))}")
    if path is None and method == "path":
        raise HMMError("the method 'path' needs a path: a state for each step.")
    if path is not None and method != "path":
        raise HMMError(f"a path is explained by the chain rule. Leave out the method {method!r}.")
    if not isinstance(digits, int) or not 1 <= digits <= _MOST_DIGITS:
        raise HMMError(f"digits must be a whole number from 1 to {_MOST_DIGITS}, not {digits!r}.")


def _check_path(problem: Problem, path: list[int]) -> None:
    if len(path) != problem.length:
        raise HMMError(
            f"the path has length {len(path)}, but the sequence {problem.length}. "
            "Give a state for each step."
        )
    if (gap := len(problem.states)) in path:
        raise HMMError(f"the path has no state at index {path.index(gap)}. Give one for each step.")
