"""The algorithms as textbooks write them, on exact fractions. Steps count from 1.

They explain the engine, and check it, so they share no code with it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from hmmx.worked.expressions import (
    Equation,
    Expression,
    Name,
    Node,
    Operation,
    Quantity,
    define,
    evaluate,
    largest,
    product,
    subscript,
    total,
)
from hmmx.worked.problem import LONGEST_LISTED, Problem

Row: TypeAlias = list[Equation]
_LIKELIHOOD = ("P(O)",)


@dataclass(frozen=True)
class Recursion:
    """A table of α, β or δ: its rows by step, in the order worked out, and its termination."""

    letter: str
    rows: dict[int, Row]
    termination: Equation


def forward(problem: Problem) -> Recursion:
    """αₜ(j) = (Σᵢ αₜ₋₁(i) a(i→j)) b(oₜ|j), and P(O) is the sum of the last row."""
    return _onward(problem, "α", total, _LIKELIHOOD)


def viterbi(problem: Problem) -> Recursion:
    """The forward recursion, with the largest term in place of the sum."""
    return _onward(problem, "δ", largest, ("P*",))


def backward(problem: Problem) -> Recursion:
    """βₜ(i) = Σⱼ a(i→j) b(oₜ₊₁|j) βₜ₊₁(j), and P(O) = Σᵢ π(i) b(o₁|i) β₁(i)."""
    pi, a, b, states = problem.pi, problem.a, problem.b, problem.indices
    last = (product(*problem.ending(i)) for i in states)
    beta = {problem.length: _row(problem, "β", problem.length, last)}
    for t in range(problem.length - 1, 0, -1):
        sums = (
            total(product(a(t, i, j), b(t + 1, j), beta[t + 1][j].result) for j in states)
            for i in states
        )
        beta[t] = _row(problem, "β", t, sums)
    whole = total(product(pi(i), b(1, i), beta[1][i].result) for i in states)
    return Recursion("β", beta, define(_LIKELIHOOD, whole))


def through_states(alpha: Recursion, beta: Recursion, t: int) -> Equation:
    """P(O) = Σᵢ αₜ(i) βₜ(i)."""
    pairs = zip(alpha.rows[t], beta.rows[t], strict=True)
    return define(_LIKELIHOOD, total(product(past.result, rest.result) for past, rest in pairs))


def through_moves(problem: Problem, alpha: Recursion, beta: Recursion, t: int) -> Equation:
    """P(O) = Σᵢ Σⱼ αₜ(i) a(i→j) b(oₜ₊₁|j) βₜ₊₁(j)."""
    terms = (
        product(past.result, problem.a(t, i, j), problem.b(t + 1, j), rest.result)
        for i, past in enumerate(alpha.rows[t])
        for j, rest in enumerate(beta.rows[t + 1])
    )
    return define(_LIKELIHOOD, total(terms))


def joint(problem: Problem, path: Sequence[int]) -> Equation:
    """P(O, path) by the chain rule: each move, times what its state then emits."""
    factors = []
    for t, (move, state) in enumerate(zip(_moves(problem, path), path, strict=True), 1):
        factors += [move, replace(problem.b(t, state), place=Node(t, state))]
    return _along(problem, path, "P(O, ", factors)


def path_probability(problem: Problem, path: Sequence[int]) -> Equation:
    """P(path): the moves alone."""
    return _along(problem, path, "P(", _moves(problem, path))


def sum_of_paths(joints: Iterable[Equation]) -> Equation:
    """P(O), as the sum over every path."""
    return define(_LIKELIHOOD, total(each.result for each in joints))


def winners(equation: Equation) -> list[int]:
    """The states whose terms attain the maximum in a cell of δ; none where the cell is 0."""
    maximum = equation.expression
    while isinstance(maximum, Operation) and maximum.operator == "product":
        maximum = maximum.operands[0]
    if not isinstance(maximum, Operation) or equation.value == 0:
        return []
    values = [evaluate(term) for term in maximum.operands]
    best = max(values)
    return [state for state, value in enumerate(values) if value == best]


def best_paths(delta: Recursion) -> Iterator[tuple[int, ...]]:
    """Every path that attains P*, found by following the winners back from the last step."""
    endings: list[tuple[int, ...]] = [(i,) for i in reversed(winners(delta.termination))]
    while endings:
        path = endings.pop()
        t = len(delta.rows) - len(path) + 1
        if t == 1:
            yield path
        else:
            endings += [(i, *path) for i in reversed(winners(delta.rows[t][path[0]]))]


def _onward(
    problem: Problem,
    letter: str,
    combine: Callable[[Iterable[Expression]], Expression],
    result: tuple[str],
) -> Recursion:
    pi, a, b, states = problem.pi, problem.a, problem.b, problem.indices
    rows = {1: _row(problem, letter, 1, (product(pi(j), b(1, j)) for j in states))}
    for t in range(2, problem.length + 1):
        arrivals = (
            combine(product(rows[t - 1][i].result, a(t - 1, i, j)) for i in states) for j in states
        )
        cells = (product(arrival, b(t, j)) for j, arrival in enumerate(arrivals))
        rows[t] = _row(problem, letter, t, cells)
    whole = combine(product(rows[problem.length][i].result, *problem.ending(i)) for i in states)
    return Recursion(letter, rows, define(result, whole))


def _row(problem: Problem, letter: str, t: int, cells: Iterable[Expression]) -> Row:
    return [
        define((f"{letter}{subscript(t)}(", problem.states[i], ")"), cell, Node(t, i))
        for i, cell in enumerate(cells)
    ]


def _along(
    problem: Problem, path: Sequence[int], opening: str, factors: list[Quantity]
) -> Equation:
    whole, name = product(*factors, *problem.ending(path[-1])), problem.name_path(path)
    if len(path) <= LONGEST_LISTED:
        return define((opening, Name(name), ")"), whole)
    return replace(define((f"{opening}Q)",), whole), note=f"Q is {name}.")


def _moves(problem: Problem, path: Sequence[int]) -> list[Quantity]:
    onward = (problem.a(t, path[t - 1], path[t]) for t in range(1, len(path)))
    return [problem.pi(path[0]), *onward]
