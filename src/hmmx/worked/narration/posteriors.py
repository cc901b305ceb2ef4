"""The accounts of filtering and smoothing."""

from collections.abc import Iterator

from hmmx.worked.document import Block, GeneralFormula, Heading, Paragraph
from hmmx.worked.exercise import Exercise
from hmmx.worked.expressions import subscript
from hmmx.worked.filtering import Filtering
from hmmx.worked.narration import likelihood
from hmmx.worked.narration.common import step, summary_by_step
from hmmx.worked.smoothing import Smoothing


def filtering(exercise: Exercise, tables: Filtering) -> Iterator[Block]:
    predicted, weighted, normalisers, filtered, stopping = tables
    yield Heading("Predict, weigh, normalise")
    yield Paragraph(
        "fₜ(j) is the probability of state j at step t, given the observations so far. "
        "First predict the state from the step before:"
    )
    yield GeneralFormula("p₁(j) = π(j)")
    yield GeneralFormula("pₜ(j) = Σᵢ fₜ₋₁(i) a(i→j)")
    yield Paragraph("Then weigh each state by how well it explains the new observation:")
    yield GeneralFormula("wₜ(j) = pₜ(j) b(oₜ|j)")
    yield Paragraph("Then divide the weights by their sum, the normaliser, so that they sum to 1:")
    yield GeneralFormula("cₜ = Σⱼ wₜ(j)")
    yield GeneralFormula("fₜ(j) = wₜ(j) / cₜ")
    for t in normalisers.rows:
        yield step(exercise, t)
        for table in (predicted, weighted, normalisers, filtered):
            yield from table.rows.get(t, ())
        if t not in filtered.rows:
            yield Paragraph("The normaliser is 0, so the filter can go no further.")
    yield Heading("The normalisers multiply to P(O)")
    yield Paragraph(
        "cₜ is the probability of observation t given those before it."
        + (" c(end) is that of stopping after the last." if stopping else "")
    )
    yield GeneralFormula("P(O) = Πₜ cₜ" + (" × c(end)" if stopping else ""))
    yield from [stopping] if stopping else []
    yield filtered.result
    if filtered.rows:
        yield summary_by_step(exercise, filtered, normalisers)


def smoothing(exercise: Exercise, tables: Smoothing, prefix: str = "") -> Iterator[Block]:
    alpha, beta, gamma, xi = tables
    yield from likelihood.forward(exercise, alpha, f"{prefix}Forward: ")
    yield from likelihood.backward(exercise, beta, f"{prefix}Backward: ")
    if not gamma.rows:
        yield Paragraph("The posteriors are shares of P(O), which is 0, so they do not exist.")
        return
    yield Heading(f"{prefix}The probability of each state")
    yield Paragraph(
        "γₜ(i) is the probability of state i at step t, given all the observations. It is the "
        "share of P(O) that comes from the paths through that state."
    )
    yield GeneralFormula("γₜ(i) = αₜ(i) βₜ(i) / P(O)")
    for t, row in gamma.rows.items():
        yield step(exercise, t)
        yield from row
    yield summary_by_step(exercise, gamma)
    if not xi.rows:
        return
    yield Heading(f"{prefix}The probability of each move")
    yield Paragraph(
        "ξₜ(i→j) is the probability of state i at step t and state j at the next, given all the "
        f"observations. Summed over j, it is γₜ(i). There is no ξ{subscript(exercise.length)}, "
        "since no move follows the last step."
    )
    yield GeneralFormula("ξₜ(i→j) = αₜ(i) a(i→j) b(oₜ₊₁|j) βₜ₊₁(j) / P(O)")
    for t, row in xi.rows.items():
        yield Heading(f"From t = {t} to t = {t + 1}", level=2)
        yield from row
    yield summary_by_step(exercise, xi)
