"""The posteriors γ and ξ, from α and β."""

from typing import NamedTuple

from hmmx.worked import recursions
from hmmx.worked.exercise import Exercise
from hmmx.worked.expressions import define, product, quotient
from hmmx.worked.tables import WorkedTable


class Smoothing(NamedTuple):
    """A row of ξ holds every pair of states, in the order of the transition matrix's entries."""

    alpha: WorkedTable
    beta: WorkedTable
    gamma: WorkedTable
    xi: WorkedTable


def smooth(exercise: Exercise, alpha: WorkedTable) -> Smoothing:
    """γₜ(i) = αₜ(i) βₜ(i) / P(O), and ξₜ(i→j) = αₜ(i) a(i→j) b(oₜ₊₁|j) βₜ₊₁(j) / P(O).

    An impossible sequence has no posteriors, so both tables are then empty.
    """
    beta, whole, names = recursions.backward(exercise), alpha.result.result, exercise.states
    pairs = [(i, j) for i in exercise.indices for j in exercise.indices]
    gamma, xi = {}, {}
    for t in exercise.steps if whole.value else ():
        halves = zip(alpha.rows[t], beta.rows[t], strict=True)
        shares = (quotient(product(past.result, rest.result), whole) for past, rest in halves)
        gamma[t] = recursions.row_at(exercise, "γ", t, shares)
        if t < exercise.length:
            xi[t] = [
                define(
                    (f"{exercise.letter('ξ', t)}(", names[i], "→", names[j], ")"),
                    quotient(recursions.through_move(exercise, alpha, beta, t, i, j), whole),
                    exercise.a(t + 1, i, j).place,
                )
                for i, j in pairs
            ]
    moves = [f"{names[i]}→{names[j]}" for i, j in pairs]
    return Smoothing(
        alpha,
        beta,
        WorkedTable("gamma", "γ", "γ({})", names, gamma),
        WorkedTable("xi", "ξ", "ξ({})", moves, xi),
    )
