"""The filter, which is the forward algorithm with each row scaled to sum to 1."""

from typing import NamedTuple

from hmmx.worked.exercise import Exercise
from hmmx.worked.expressions import Equation, Expression, define, product, quotient, total
from hmmx.worked.recursions import row_at
from hmmx.worked.tables import Row, WorkedTable


class Filtering(NamedTuple):
    """The tables of the filter. They stop at any step that the model makes impossible."""

    predicted: WorkedTable
    weighted: WorkedTable
    normalisers: WorkedTable
    filtered: WorkedTable
    stopping: Equation | None  # the last factor of P(O), in a model with end probabilities


def filter_states(exercise: Exercise) -> Filtering:
    """Predict, weigh and normalise at each step. P(O) is the product of the normalisers."""
    states, a, b = exercise.indices, exercise.a, exercise.b
    p: dict[int, Row] = {}
    w: dict[int, Row] = {}
    c: dict[int, Row] = {}
    f: dict[int, Row] = {}
    for t in exercise.steps:
        arrivals: list[Expression] = [
            total(product(f[t - 1][i].result, a(t, i, j)) for i in states)
            if t > 1
            else exercise.pi(j)
            for j in states
        ]
        p[t] = row_at(exercise, "p", t, arrivals)
        w[t] = row_at(exercise, "w", t, (product(p[t][j].result, b(t, j)) for j in states))
        normaliser = define((exercise.letter("c", t),), total(cell.result for cell in w[t]))
        c[t] = [normaliser]
        if not normaliser.value:
            break
        f[t] = row_at(exercise, "f", t, (quotient(cell.result, normaliser.result) for cell in w[t]))

    factors, stopping = [cell.result for (cell,) in c.values()], None
    if exercise.end and exercise.length in f:
        last = f[exercise.length]
        ways = total(product(last[i].result, *exercise.ending(i)) for i in states)
        stopping = define((f"{exercise.letter('c')}(end)",), ways)
        factors.append(stopping.result)
    likelihood, names = define(exercise.likelihood_symbol, product(*factors)), exercise.states
    return Filtering(
        WorkedTable("predicted", "the predictions", "p({})", names, p, likelihood),
        WorkedTable("weighted", "the weighted predictions", "w({})", names, w, likelihood),
        WorkedTable("normalisers", "the normalisers", "{}", ["c"], c, likelihood),
        WorkedTable(
            "filtered", "scaled α (the filtered probabilities)", "f({})", names, f, likelihood
        ),
        stopping,
    )
