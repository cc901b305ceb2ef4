"""The algorithms as textbooks write them, on exact fractions. Steps count from 1.

They explain the engine, and check it, so they share no code with it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from hmmx.worked.exercise import LONGEST_LISTED, Exercise
from hmmx.worked.expressions import (
    Edge,
    Equation,
    Expression,
    Operation,
    Quantity,
    Verbatim,
    define,
    largest,
    product,
    total,
    winning_terms,
)
from hmmx.worked.tables import Row, WorkedTable

_LIKELIHOOD = ("P(O)",)


def forward(exercise: Exercise) -> WorkedTable:
    """αₜ(j) = (Σᵢ αₜ₋₁(i) a(i→j)) b(oₜ|j), and P(O) is the sum of the last row."""
    return _onward(exercise, "alpha", "α", total, exercise.likelihood_symbol)


def viterbi(exercise: Exercise) -> WorkedTable:
    """The forward recursion, with the largest term in place of the sum."""
    return _onward(exercise, "delta", "δ", largest, ("P*",))


def backward(exercise: Exercise) -> WorkedTable:
    """βₜ(i) = Σⱼ a(i→j) b(oₜ₊₁|j) βₜ₊₁(j), and P(O) = Σᵢ π(i) b(o₁|i) β₁(i)."""
    pi, a, b, states = exercise.pi, exercise.a, exercise.b, exercise.indices
    last = (product(*exercise.ending(i)) for i in states)
    beta = {exercise.length: row_at(exercise, "β", exercise.length, last)}
    for t in range(exercise.length - 1, 0, -1):
        sums = (
            total(product(a(t + 1, i, j), b(t + 1, j), beta[t + 1][j].result) for j in states)
            for i in states
        )
        beta[t] = row_at(exercise, "β", t, sums)
    whole = total(product(pi(i), b(1, i), beta[1][i].result) for i in states)
    termination = define(exercise.likelihood_symbol, whole)
    return WorkedTable("beta", "β", "β({})", exercise.states, beta, termination)


def through_states(alpha: WorkedTable, beta: WorkedTable, t: int) -> Equation:
    """P(O) = Σᵢ αₜ(i) βₜ(i)."""
    pairs = zip(alpha.rows[t], beta.rows[t], strict=True)
    return define(_LIKELIHOOD, total(product(past.result, rest.result) for past, rest in pairs))


def through_moves(exercise: Exercise, alpha: WorkedTable, beta: WorkedTable, t: int) -> Equation:
    """P(O) = Σᵢ Σⱼ αₜ(i) a(i→j) b(oₜ₊₁|j) βₜ₊₁(j)."""
    states = exercise.indices
    terms = (through_move(exercise, alpha, beta, t, i, j) for i in states for j in states)
    return define(_LIKELIHOOD, total(terms))


def through_move(
    exercise: Exercise, alpha: WorkedTable, beta: WorkedTable, t: int, i: int, j: int
) -> Expression:
    """The probability of all the observations, and of moving from i at step t to j."""
    past, rest = alpha.rows[t][i].result, beta.rows[t + 1][j].result
    return product(past, exercise.a(t + 1, i, j), exercise.b(t + 1, j), rest)


def joint(exercise: Exercise, path: Sequence[int]) -> Equation:
    """P(O, path) by the chain rule: each move, times what its state then emits."""
    factors = []
    for t, (move, state) in enumerate(zip(_moves(exercise, path), path, strict=True), 1):
        factors += [move, replace(exercise.b(t, state), place=exercise.node(t, state))]
    return _along(exercise, path, "P(O, ", factors)


def path_probability(exercise: Exercise, path: Sequence[int]) -> Equation:
    """P(path): the moves alone."""
    return _along(exercise, path, "P(", _moves(exercise, path))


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
    return winning_terms(maximum)


def pointers(exercise: Exercise, delta: WorkedTable) -> frozenset[Edge]:
    """The moves into each cell of δ that attain its maximum."""
    return frozenset(
        Edge(exercise.node(t - 1, i), exercise.node(t, j))
        for t, row in delta.rows.items()
        for j, cell in enumerate(row)
        for i in winners(cell)
    )


def best_paths(delta: WorkedTable) -> Iterator[tuple[int, ...]]:
    """Every path that attains P*, found by following the winners back from the last step."""
    endings: list[tuple[int, ...]] = [(i,) for i in reversed(winners(delta.result))]
    while endings:
        path = endings.pop()
        t = len(delta.rows) - len(path) + 1
        if t == 1:
            yield path
        else:
            endings += [(i, *path) for i in reversed(winners(delta.rows[t][path[0]]))]


def _onward(
    exercise: Exercise,
    name: str,
    letter: str,
    combine: Callable[[Iterable[Expression]], Expression],
    result: tuple[str],
) -> WorkedTable:
    pi, a, b, states = exercise.pi, exercise.a, exercise.b, exercise.indices
    rows = {1: row_at(exercise, letter, 1, (product(pi(j), b(1, j)) for j in states))}
    for t in range(2, exercise.length + 1):
        arrivals = (
            combine(product(rows[t - 1][i].result, a(t, i, j)) for i in states) for j in states
        )
        cells = (product(arrival, b(t, j)) for j, arrival in enumerate(arrivals))
        rows[t] = row_at(exercise, letter, t, cells)
    whole = combine(product(rows[exercise.length][i].result, *exercise.ending(i)) for i in states)
    pattern = exercise.letter(letter) + "({})"
    return WorkedTable(name, letter, pattern, exercise.states, rows, define(result, whole))


def row_at(exercise: Exercise, letter: str, t: int, cells: Iterable[Expression]) -> Row:
    """A result for each state at step t, each named and given its place in the trellis."""
    return [
        define(
            (f"{exercise.letter(letter, t)}(", exercise.states[i], ")"), cell, exercise.node(t, i)
        )
        for i, cell in enumerate(cells)
    ]


def _along(
    exercise: Exercise, path: Sequence[int], opening: str, factors: list[Quantity]
) -> Equation:
    whole, name = product(*factors, *exercise.ending(path[-1])), exercise.name_path(path)
    if len(path) <= LONGEST_LISTED:
        return replace(define((opening, Verbatim(name), ")"), whole), is_path=True)
    return replace(define((f"{opening}Q)",), whole), note=f"Q is {name}.", is_path=True)


def _moves(exercise: Exercise, path: Sequence[int]) -> list[Quantity]:
    onward = (exercise.a(t + 1, path[t - 1], path[t]) for t in range(1, len(path)))
    return [exercise.pi(path[0]), *onward]
