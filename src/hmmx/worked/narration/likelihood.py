"""The accounts of the methods that find P(O), or the probability of a path."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from hmmx.worked import recursions
from hmmx.worked.document import Block, GeneralFormula, Heading, Paragraph
from hmmx.worked.exercise import Exercise
from hmmx.worked.expressions import Equation, subscript, superscript
from hmmx.worked.narration.common import step, summary_by_step
from hmmx.worked.recursions import winners
from hmmx.worked.tables import WorkedTable


def forward(exercise: Exercise, alpha: WorkedTable, prefix: str = "") -> Iterator[Block]:
    last = f"α{subscript(exercise.length)}(i){_end(exercise)}"
    yield from _recursion(
        exercise,
        alpha,
        prefix,
        "αₜ(j) is the probability of the first t observations and of being in state j at step t.",
        rules=("α₁(j) = π(j) b(o₁|j)", "αₜ(j) = (Σᵢ αₜ₋₁(i) a(i→j)) b(oₜ|j)", f"P(O) = Σᵢ {last}"),
    )
    yield summary_by_step(exercise, alpha)


def backward(exercise: Exercise, beta: WorkedTable, prefix: str = "") -> Iterator[Block]:
    yield from _recursion(
        exercise,
        beta,
        prefix,
        "βₜ(i) is the probability of everything after step t, given state i at step t.",
        rules=(
            f"β{subscript(exercise.length)}(i) = {'end(i)' if exercise.end else 1}",
            "βₜ(i) = Σⱼ a(i→j) b(oₜ₊₁|j) βₜ₊₁(j)",
            "P(O) = Σᵢ π(i) b(o₁|i) β₁(i)",
        ),
    )
    yield summary_by_step(exercise, beta)


def both(exercise: Exercise, alpha: WorkedTable, beta: WorkedTable) -> Iterator[Block]:
    yield from forward(exercise, alpha, "Forward: ")
    yield from backward(exercise, beta, "Backward: ")
    yield Heading("The same P(O) at every step")
    yield Paragraph("At step t every path is in one state, and from there it makes one move. So:")
    yield GeneralFormula("P(O) = Σᵢ αₜ(i) βₜ(i) = Σᵢ Σⱼ αₜ(i) a(i→j) b(oₜ₊₁|j) βₜ₊₁(j)")
    for t in alpha.rows:
        yield step(exercise, t)
        yield recursions.through_states(alpha, beta, t)
        if t < exercise.length:
            yield recursions.through_moves(exercise, alpha, beta, t)


def viterbi(
    exercise: Exercise, delta: WorkedTable, paths: Sequence[Sequence[int]]
) -> Iterator[Block]:
    def noted(equation: Equation, words: str) -> Equation:
        names = [exercise.states[state] for state in winners(equation)]
        note = f"{words} {' or '.join(names)}{': a tie' if len(names) > 1 else ''}."
        return replace(equation, note=note) if names else equation

    rows = {t: [noted(cell, "Best reached from") for cell in row] for t, row in delta.rows.items()}
    yield from _recursion(
        exercise,
        replace(delta, rows=rows, termination=noted(delta.result, "The best path ends in")),
        "",
        "δₜ(j) is the probability of the first t observations along the best path to state j.",
        rules=(
            "δ₁(j) = π(j) b(o₁|j)",
            "δₜ(j) = maxᵢ(δₜ₋₁(i) a(i→j)) b(oₜ|j)",
            f"P* = maxᵢ δ{subscript(exercise.length)}(i){_end(exercise)}",
        ),
    )
    yield summary_by_step(exercise, delta)
    if paths:
        yield Heading("Backtracking")
        yield Paragraph("From the best last state, go back to where each was best reached from.")
        for index, path in enumerate(paths):
            yield replace(recursions.joint(exercise, path), brief=index > 0)


def enumeration(exercise: Exercise) -> Iterator[Block]:
    states, steps = len(exercise.states), exercise.length
    joints = [recursions.joint(exercise, path) for path in product(exercise.indices, repeat=steps)]
    best = max(each.value for each in joints)
    tied = sum(each.value == best for each in joints) > 1
    note = "Tied for the most probable path." if tied else "The most probable path."
    yield Heading("Every path")
    yield _chain_rule(exercise)
    for index, each in enumerate(joints):
        yield replace(each, brief=index > 0, note=note if 0 < each.value == best else "")
    yield Heading("Their sum")
    yield replace(recursions.sum_of_paths(joints), brief=True)

    ends = int(bool(exercise.end))
    per_path = 2 * steps - 1 + ends
    by_forward = states + (steps - 1) * states * (states + 1) + ends * states
    yield Heading("The cost")
    yield Paragraph(
        f"Paths: {states}{superscript(steps)} = {len(joints):,}. Multiplications: {per_path} for "
        f"each path, so {len(joints) * per_path:,} in all; the forward algorithm takes "
        f"{by_forward:,}. One more observation multiplies the paths by {states}, but adds only "
        f"{states * (states + 1)} multiplications to the forward algorithm."
    )


def one_path(exercise: Exercise, path: Sequence[int]) -> Iterator[Block]:
    yield Heading("The path alone")
    yield GeneralFormula(
        f"P(Q) = π(q₁) Πₜ a(qₜ₋₁→qₜ){_end(exercise, f'q{subscript(exercise.length)}')}"
    )
    yield recursions.path_probability(exercise, path)
    yield Heading("The path with the observations")
    yield _chain_rule(exercise)
    yield recursions.joint(exercise, path)


def nothing_observed(has_end: bool) -> Paragraph:
    return Paragraph(
        "This model stops only after a state has emitted, so it never gives an empty sequence."
        if has_end
        else "There are no observations, and every sequence begins with none: nothing to multiply."
    )


def _recursion(
    exercise: Exercise, table: WorkedTable, prefix: str, meaning: str, rules: tuple[str, str, str]
) -> Iterator[Block]:
    def heading(stage: str) -> Heading:
        return Heading(f"{prefix}{stage}" if prefix else stage.capitalize())

    for count, (t, row) in enumerate(table.rows.items()):
        if count == 0:
            yield from (heading("initialisation"), Paragraph(meaning), GeneralFormula(rules[0]))
        elif count == 1:
            yield from (heading("recursion"), GeneralFormula(rules[1]))
        yield step(exercise, t)
        yield from row
    yield from (heading("termination"), GeneralFormula(rules[2]), table.result)


def _chain_rule(exercise: Exercise) -> GeneralFormula:
    end = _end(exercise, f"q{subscript(exercise.length)}")
    return GeneralFormula(f"P(O, Q) = π(q₁) b(o₁|q₁) Πₜ (a(qₜ₋₁→qₜ) b(oₜ|qₜ)){end}")


def _end(exercise: Exercise, state: str = "i") -> str:
    return f" end({state})" if exercise.end else ""
