"""The parts that every method's account is made of: the model, the steps, and tables of results."""

from collections.abc import Iterator, Sequence

from hmmx.worked.document import Block, Heading, Paragraph, TableBlock, TableCell
from hmmx.worked.exercise import Exercise
from hmmx.worked.tables import WorkedTable


def model(exercises: Sequence[Exercise]) -> Iterator[Block]:
    """The numbers that the working draws on, for one sequence or several."""
    first = exercises[0]
    yield Heading("The model")
    moves = (
        "aₜ(i→j) that of moving from i to j at step t. It depends on that step's covariates, and "
        "is taken here as a given number."
        if first.has_own_moves
        else "a(i→j) that of moving from i to j."
    )
    yield Paragraph(
        f"π(i) is the probability of starting in state i, and {moves}"
        + (" end(i) is that of stopping after i." if first.end else "")
    )
    columns: list[Sequence[TableCell]] = [first.start]
    header = ["i", "π(i)"]
    if not first.has_own_moves:
        columns += zip(*first.transitions_into(2), strict=True)
        header += (f"a(i→{state})" for state in first.states)
    if first.end:
        columns, header = [*columns, first.end], [*header, "end(i)"]
    yield TableBlock(header, list(zip(first.states, *columns, strict=True)))
    if first.has_own_moves and first.length > 1:
        rows: list[Sequence[TableCell]] = [
            [str(t), state, *row]
            for t in first.steps[1:]
            for state, row in zip(first.states, first.transitions_into(t), strict=True)
        ]
        yield TableBlock(["t", "i", *(f"aₜ(i→{state})" for state in first.states)], rows)
    yield Paragraph(
        "b(o|i) is the probability that state i emits o."
        if first.categorical
        else "b(o|i) is the probability or density of o in state i, taken here as a given number."
    )
    emitted: dict[tuple[TableCell, ...], None] = dict.fromkeys(
        (label, *row)
        for exercise in exercises
        for label, row in zip(exercise.observations, exercise.emissions, strict=True)
    )
    yield TableBlock(["o", *(f"b(o|{state})" for state in first.states)], list(emitted))
    yield from map(Paragraph, dict.fromkeys(text for each in exercises for text in each.remarks))


def step(exercise: Exercise, t: int) -> Heading:
    return Heading(f"t = {t}: {exercise.observations[t - 1]}", level=2)


def summary_by_step(exercise: Exercise, *tables: WorkedTable) -> TableBlock:
    """Tables side by side, at the steps that they all reach."""
    rows: list[list[TableCell]] = [
        [str(t), exercise.observations[t - 1], *_across(tables, t)]
        for t in exercise.steps
        if all(t in table.rows for table in tables)
    ]
    return TableBlock(["t", "o", *(text for table in tables for text in table.headings)], rows)


def summary_by_state(*tables: WorkedTable) -> TableBlock:
    rows = [[name, *_across(tables, n)] for n, name in enumerate(tables[0].row_names, 1)]
    return TableBlock(["i", *(text for table in tables for text in table.headings)], rows)


def _across(tables: Sequence[WorkedTable], number: int) -> list[TableCell]:
    return [cell.result for table in tables for cell in table.rows[number]]
