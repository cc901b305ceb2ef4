"""Quantities that people work out in place of the one that was asked for."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from hmmx.worked import recursions
from hmmx.worked.exercise import Exercise
from hmmx.worked.expressions import Expression, product, quotient, total
from hmmx.worked.filtering import filter_states
from hmmx.worked.smoothing import smooth
from hmmx.worked.tables import WorkedTable, stacked

METHODS = {
    "alpha": "forward",
    "beta": "backward",
    "delta": "viterbi",
    "filtered": "filter",
    "predicted": "filter",
    "weighted": "filter",
    "gamma": "smooth",
}
"""For each of them that a method shows, that method."""


def lookalikes(exercises: Sequence[Exercise]) -> list[WorkedTable]:
    """Every table with a row for each step and a column for each state."""
    tables = map(stacked, zip(*map(_of_one_sequence, exercises), strict=True))
    return [table for table in tables if table.rows]


def _of_one_sequence(exercise: Exercise) -> list[WorkedTable]:
    alpha, beta, gamma, _ = smooth(exercise, recursions.forward(exercise))
    filtering = filter_states(exercise)
    tables = [alpha, beta, filtering.filtered, gamma, recursions.viterbi(exercise)]
    tables += [filtering.predicted, filtering.weighted]
    if not gamma.rows:
        return tables

    products = {}
    for t, row in alpha.rows.items():
        pairs = zip(row, beta.rows[t], strict=True)
        both = (product(past.result, rest.result) for past, rest in pairs)
        products[t] = recursions.row_at(exercise, "αβ", t, both)
    tables.append(replace(alpha, name="products", title="α × β", pattern="αβ({})", rows=products))

    # Books scale β by its own sum, by the filter's normaliser at that step, or by the next one.
    c = {t: row[0].result for t, row in filtering.normalisers.rows.items()}
    after = filtering.stopping.result if filtering.stopping else product()
    return [
        *tables,
        _scaled_beta(exercise, beta, lambda t, row: total(row)),
        _scaled_beta(exercise, beta, lambda t, row: c[t]),
        _scaled_beta(exercise, beta, lambda t, row: c.get(t + 1, after)),
    ]


def _scaled_beta(
    exercise: Exercise, beta: WorkedTable, divisor: Callable[[int, list[Expression]], Expression]
) -> WorkedTable:
    a, b, states = exercise.a, exercise.b, exercise.indices
    table = replace(beta, name="scaled_beta", title="scaled β", pattern="s({})", rows={})
    for t in reversed(exercise.steps):
        sums = [
            total(product(a(t + 1, i, j), b(t + 1, j), table.rows[t + 1][j].result) for j in states)
            if t < exercise.length
            else product(*exercise.ending(i))
            for i in states
        ]
        scaled = (quotient(each, divisor(t, sums)) for each in sums)
        table.rows[t] = recursions.row_at(exercise, "s", t, scaled)
    return table
