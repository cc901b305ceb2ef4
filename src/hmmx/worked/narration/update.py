"""The account of a Baum-Welch update, from where smoothing leaves off."""

from collections.abc import Iterator, Sequence

from hmmx.worked.baum_welch import Estimation, WorkedUpdate
from hmmx.worked.document import Block, GeneralFormula, Heading, Paragraph
from hmmx.worked.exercise import Exercise
from hmmx.worked.narration.common import summary_by_state, summary_by_step
from hmmx.worked.tables import WorkedTable

_MEANINGS = {
    "transition_counts": "N(i→j) is the expected number of moves from i to j.",
    "stops": "N(i→end) is the expected number of sequences that stop in i.",
    "departures": "N(i→any) is the total for state i.",
    "emission_counts": "N(o|i) is the expected number of times that i emits o. It is the sum of "
    "γₜ(i) over the steps at which o is seen.",
    "visits": "N(i) is the expected number of steps in i at which something is observed.",
    "variances": "μ is the mean of a state, and v its variance.",
}
_FORMULAS = {
    "transition_counts": "N(i→j) = Σₜ ξₜ(i→j)",
    "visits": "N(i) = Σₜ γₜ(i)",
    "transitions": "a′(i→j) = N(i→j) / N(i→any)",
    "end": "end′(i) = N(i→end) / N(i→any)",
    "emissions": "b′(o|i) = N(o|i) / N(i)",
    "means": "μ′(i) = Σₜ γₜ(i) oₜ / N(i)",
    "rates": "λ′(i) = Σₜ γₜ(i) oₜ / N(i)",
    "probabilities": "p′(i) = Σₜ γₜ(i) oₜ / N(i)",
    "variances": "v′(i) = Σₜ γₜ(i) (oₜ − μ′(i))² / N(i)",
}


def estimates(update: WorkedUpdate, n_sequences: int) -> Iterator[Block]:
    yield Heading("The new start")
    yield Paragraph(
        "If the path were known, each probability would be estimated by counting. It is not, so "
        "each start, move and emission counts as much as its posterior probability. A prime (′) "
        "marks a number of the new model."
    )
    if n_sequences > 1:
        yield Paragraph(
            f"Every sum runs over all n = {n_sequences} sequences, and the new start is the "
            "average of their γ₁."
        )
    else:
        yield GeneralFormula("π′(i) = γ₁(i)")
    yield from update.start.cells()
    yield from _estimation("Expected moves", "The new transitions", update.transitions)
    if not update.emissions.parameters:
        yield Paragraph("The emissions have nothing to learn from these steps, so they are kept.")
        return
    yield from _estimation("Expected emissions", "The new emissions", update.emissions)
    if getattr(update.model.emissions, "tied", False):
        yield Paragraph("The variances are tied, so both of their sums run over every state.")


def likelihood_after(
    update: WorkedUpdate, exercises: Sequence[Exercise], alphas: Sequence[WorkedTable]
) -> Iterator[Block]:
    yield Heading("The likelihood after the update")
    yield Paragraph(
        "The forward algorithm is run again, on the new model. An update never lowers P(O)."
        + (" The new model holds its numbers to about 16 digits." if update.is_rounded else "")
    )
    for exercise, alpha in zip(exercises, alphas, strict=True):
        yield from (summary_by_step(exercise, alpha), alpha.result)


def _estimation(counted: str, estimated: str, estimation: Estimation) -> Iterator[Block]:
    for heading, tables in zip((counted, estimated), estimation, strict=True):
        yield Heading(heading)
        if meanings := [_MEANINGS[each.name] for each in tables if each.name in _MEANINGS]:
            yield Paragraph(" ".join(meanings))
        yield from (GeneralFormula(_FORMULAS[t.name]) for t in tables if t.name in _FORMULAS)
        for number in tables[0].rows:
            yield from (cell for table in tables for cell in table.rows[number])
        yield summary_by_state(*tables)
