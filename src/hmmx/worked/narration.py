"""What is said around the arithmetic of each method."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import product

from hmmx.worked import recursions
from hmmx.worked.document import Block, Heading, Paragraph, Rule, Table
from hmmx.worked.expressions import Equation, subscript, superscript
from hmmx.worked.problem import Problem
from hmmx.worked.recursions import Recursion, winners


def model(problem: Problem) -> Iterator[Block]:
    """The numbers that the working draws on."""
    yield Heading("The model")
    yield Paragraph(
        "π(i) is the probability of starting in state i, and a(i→j) that of moving from i to j."
        + (" end(i) is that of stopping after i." if problem.end else "")
    )
    columns = [problem.start, *zip(*problem.transitions, strict=True)]
    header = ["i", "π(i)", *(f"a(i→{state})" for state in problem.states)]
    if problem.end:
        columns, header = [*columns, problem.end], [*header, "end(i)"]
    rows = zip(problem.states, *columns, strict=True)
    yield Table(header, [[state, *(each.value for each in row)] for state, *row in rows])
    yield Paragraph(
        "b(o|i) is the probability that state i emits o."
        if problem.categorical
        else "b(o|i) is the probability or density of o in state i, taken here as a given number."
    )
    emitted = dict.fromkeys(zip(problem.observations, map(tuple, problem.emissions), strict=True))
    yield Table(
        ["o", *(f"b(o|{state})" for state in problem.states)],
        [[label, *(each.value for each in row)] for label, row in emitted],
    )
    yield from map(Paragraph, problem.remarks)


def forward(problem: Problem, alpha: Recursion, prefix: str = "") -> Iterator[Block]:
    last = f"α{subscript(problem.length)}(i){_end(problem)}"
    yield from _recursion(
        problem,
        alpha,
        prefix,
        "αₜ(j) is the probability of the first t observations and of being in state j at step t.",
        rules=("α₁(j) = π(j) b(o₁|j)", "αₜ(j) = (Σᵢ αₜ₋₁(i) a(i→j)) b(oₜ|j)", f"P(O) = Σᵢ {last}"),
    )
    yield _summary(problem, alpha)


def backward(problem: Problem, beta: Recursion, prefix: str = "") -> Iterator[Block]:
    yield from _recursion(
        problem,
        beta,
        prefix,
        "βₜ(i) is the probability of everything after step t, given state i at step t.",
        rules=(
            f"β{subscript(problem.length)}(i) = {'end(i)' if problem.end else 1}",
            "βₜ(i) = Σⱼ a(i→j) b(oₜ₊₁|j) βₜ₊₁(j)",
            "P(O) = Σᵢ π(i) b(o₁|i) β₁(i)",
        ),
    )
    yield _summary(problem, beta)


def both(problem: Problem, alpha: Recursion, beta: Recursion) -> Iterator[Block]:
    yield from forward(problem, alpha, "Forward: ")
    yield from backward(problem, beta, "Backward: ")
    yield Heading("The same P(O) at every step")
    yield Paragraph("At step t every path is in one state, and from there it makes one move. So:")
    yield Rule("P(O) = Σᵢ αₜ(i) βₜ(i) = Σᵢ Σⱼ αₜ(i) a(i→j) b(oₜ₊₁|j) βₜ₊₁(j)")
    for t in alpha.rows:
        yield _step(problem, t)
        yield recursions.through_states(alpha, beta, t)
        if t < problem.length:
            yield recursions.through_moves(problem, alpha, beta, t)


def viterbi(problem: Problem, delta: Recursion, paths: Sequence[Sequence[int]]) -> Iterator[Block]:
    def noted(equation: Equation, words: str) -> Equation:
        names = [problem.states[state] for state in winners(equation)]
        note = f"{words} {' or '.join(names)}{': a tie' if len(names) > 1 else ''}."
        return replace(equation, note=note) if names else equation

    rows = {t: [noted(cell, "Best reached from") for cell in row] for t, row in delta.rows.items()}
    yield from _recursion(
        problem,
        Recursion(delta.letter, rows, noted(delta.termination, "The best path ends in")),
        "",
        "δₜ(j) is the probability of the first t observations along the best path to state j.",
        rules=(
            "δ₁(j) = π(j) b(o₁|j)",
            "δₜ(j) = maxᵢ(δₜ₋₁(i) a(i→j)) b(oₜ|j)",
            f"P* = maxᵢ δ{subscript(problem.length)}(i){_end(problem)}",
        ),
    )
    yield _summary(problem, delta)
    if paths:
        yield Heading("Backtracking")
        yield Paragraph("From the best last state, go back to where each was best reached from.")
        for index, path in enumerate(paths):
            yield replace(recursions.joint(problem, path), brief=index > 0)


def enumeration(problem: Problem) -> Iterator[Block]:
    states, steps = len(problem.states), problem.length
    joints = [recursions.joint(problem, path) for path in product(problem.indices, repeat=steps)]
    best = max(each.value for each in joints)
    tied = sum(each.value == best for each in joints) > 1
    note = "Tied for the most probable path." if tied else "The most probable path."
    yield Heading("Every path")
    yield _chain_rule(problem)
    for index, each in enumerate(joints):
        yield replace(each, brief=index > 0, note=note if 0 < each.value == best else "")
    yield Heading("Their sum")
    yield replace(recursions.sum_of_paths(joints), brief=True)

    ends = int(bool(problem.end))
    per_path = 2 * steps - 1 + ends
    by_forward = states + (steps - 1) * states * (states + 1) + ends * states
    yield Heading("The cost")
    yield Paragraph(
        f"Paths: {states}{superscript(steps)} = {len(joints):,}. Multiplications: {per_path} for "
        f"each path, so {len(joints) * per_path:,} in all; the forward algorithm takes "
        f"{by_forward:,}. One more observation multiplies the paths by {states}, but adds only "
        f"{states * (states + 1)} multiplications to the forward algorithm."
    )


def one_path(problem: Problem, path: Sequence[int]) -> Iterator[Block]:
    yield Heading("The path alone")
    yield Rule(f"P(Q) = π(q₁) Πₜ a(qₜ₋₁→qₜ){_end(problem, f'q{subscript(problem.length)}')}")
    yield recursions.path_probability(problem, path)
    yield Heading("The path with the observations")
    yield _chain_rule(problem)
    yield recursions.joint(problem, path)


def nothing_observed(problem: Problem) -> Iterator[Block]:
    yield Paragraph(
        "This model stops only after a state has emitted, so it never gives an empty sequence."
        if problem.end
        else "There are no observations, and every sequence begins with none: nothing to multiply."
    )


def _recursion(
    problem: Problem, table: Recursion, prefix: str, meaning: str, rules: tuple[str, str, str]
) -> Iterator[Block]:
    def heading(stage: str) -> Heading:
        return Heading(f"{prefix}{stage}".capitalize())

    for count, (t, row) in enumerate(table.rows.items()):
        if count == 0:
            yield from (heading("initialisation"), Paragraph(meaning), Rule(rules[0]))
        elif count == 1:
            yield from (heading("recursion"), Rule(rules[1]))
        yield _step(problem, t)
        yield from row
    yield from (heading("termination"), Rule(rules[2]), table.termination)


def _summary(problem: Problem, table: Recursion) -> Table:
    header = ["t", "o", *(f"{table.letter}({state})" for state in problem.states)]
    rows: list[list[str | Fraction]] = [
        [str(t), label, *(cell.value for cell in table.rows[t])]
        for t, label in enumerate(problem.observations, 1)
    ]
    return Table(header, rows)


def _step(problem: Problem, t: int) -> Heading:
    return Heading(f"t = {t}: {problem.observations[t - 1]}", level=2)


def _chain_rule(problem: Problem) -> Rule:
    end = _end(problem, f"q{subscript(problem.length)}")
    return Rule(f"P(O, Q) = π(q₁) b(o₁|q₁) Πₜ (a(qₜ₋₁→qₜ) b(oₜ|qₜ)){end}")


def _end(problem: Problem, state: str = "i") -> str:
    return f" end({state})" if problem.end else ""
