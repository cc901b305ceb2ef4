"""For each method: its arithmetic, its account of that, and the answer that it comes to."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import islice
from typing import NamedTuple

from hmmx.errors import HMMError
from hmmx.model import HMM
from hmmx.worked import baum_welch, recursions
from hmmx.worked.document import Block, Heading, Paragraph
from hmmx.worked.exercise import Exercise, check_size
from hmmx.worked.expressions import Edge, Equation, define, product
from hmmx.worked.filtering import filter_states
from hmmx.worked.narration import likelihood, posteriors, update
from hmmx.worked.numerals import NumeralStyle, natural_log
from hmmx.worked.smoothing import smooth
from hmmx.worked.tables import WorkedTable, single, stacked

_MOST_TIED_PATHS = 8


class Working(NamedTuple):
    """What a method has worked out.

    Attributes:
        tables: those that the user may have marked, the likeliest first.
        pointers: the moves that Viterbi's algorithm remembers.
    """

    blocks: Sequence[Block]
    answer: str
    likelihood: Fraction
    tables: Sequence[WorkedTable] = ()
    paths: Sequence[Sequence[int]] = ()
    pointers: frozenset[Edge] = frozenset()
    updated: HMM | None = None
    updated_likelihood: Fraction | None = None


def work(exercise: Exercise, method: str, path: Sequence[int]) -> Working:
    """Any method but "baum-welch", for a sequence that is not empty."""
    alpha, equate = recursions.forward(exercise), exercise.style.equate
    answer = _likelihood(exercise, alpha)

    def worked(blocks: Iterable[Block], *tables: WorkedTable) -> Working:
        marked = [*tables, single("likelihood", (tables[0].termination or alpha.result))]
        return Working(list(blocks), answer, alpha.result.value, marked)

    match method:
        case "forward":
            return worked(likelihood.forward(exercise, alpha), alpha)
        case "filter":
            tables = filter_states(exercise)
            if last := tables.filtered.rows.get(exercise.length):
                shares = ", ".join(equate("".join(c.result.symbol), c.value) for c in last)
                answer = f"At the last step, {shares}. {answer}"
            marked = (tables.filtered, tables.predicted, tables.weighted, tables.normalisers)
            return worked(posteriors.filtering(exercise, tables), *marked)
        case "smooth":
            both = smooth(exercise, alpha)
            if both.gamma.rows:
                likeliest = [row.index(max(row)) for row in both.gamma.values()]
                named = exercise.name_path(likeliest)
                answer = f"Taken a step at a time, the most probable states are {named}. {answer}"
            blocks = posteriors.smoothing(exercise, both)
            return worked(blocks, both.gamma, both.xi, alpha, both.beta)
        case "viterbi":
            delta = recursions.viterbi(exercise)
            found = list(islice(recursions.best_paths(delta), _MOST_TIED_PATHS + 1))
            paths, pointers = found[:_MOST_TIED_PATHS], recursions.pointers(exercise, delta)
            answer = _best(exercise, delta, found) if found else f"There is no best path. {answer}"
            account = list(likelihood.viterbi(exercise, delta, paths))
            checked = [delta, single("joint", delta.result)]
            return Working(account, answer, alpha.result.value, checked, paths, pointers)

    beta = recursions.backward(exercise)
    match method:
        case "backward":
            return worked(likelihood.backward(exercise, beta), beta)
        case "both":
            return worked(likelihood.both(exercise, alpha, beta), alpha, beta)
        case "enumerate":
            return worked(likelihood.enumeration(exercise), alpha, beta)
    joint = recursions.joint(exercise, path)
    answer = f"{equate(''.join(joint.result.symbol), joint.value)}."
    return worked(likelihood.one_path(exercise, path), alpha, beta)._replace(paths=[path])


def work_update(model: HMM, exercises: Sequence[Exercise]) -> Working:
    """One Baum-Welch update from sequences that are not empty."""
    several, style = len(exercises) > 1, exercises[0].style
    blocks: list[Block] = []
    smoothed = []
    for exercise in exercises:
        alpha = recursions.forward(exercise)
        prefix = f"Sequence {exercise.sequence}. " if several else ""
        if not alpha.result.value:
            raise HMMError(f"{prefix}{_likelihood(exercise, alpha)} So there can be no update.")
        smoothed.append(smooth(exercise, alpha))
        blocks += posteriors.smoothing(exercise, smoothed[-1], prefix)
    before = _of_all("P(O)", [each.alpha.result for each in smoothed])
    if several:
        independent = "The sequences are independent. A raised number says which one is meant."
        blocks += [Heading("The likelihood before the update"), Paragraph(independent), before]

    found = baum_welch.update(model, list(zip(exercises, smoothed, strict=True)))
    try:
        again = [
            Exercise(found.model, e.encoded, style, e.sequence, is_new=True) for e in exercises
        ]
        for exercise in again:
            check_size([exercise])
    except HMMError as error:
        raise HMMError(f"under the updated model, {error}") from None
    alphas = [recursions.forward(exercise) for exercise in again]
    after = _of_all("P′(O)", [alpha.result for alpha in alphas])
    blocks += update.estimates(found, len(exercises))
    blocks += update.likelihood_after(found, again, alphas)
    blocks += [after] if several else []

    alpha, beta, gamma, xi = map(stacked, zip(*smoothed, strict=True))
    tables = [
        *(gamma, xi, alpha, beta, *found.tables()),
        replace(stacked(alphas), name="updated_alpha", title="α′"),
        single("likelihood", before),
        single("updated_likelihood", after),
    ]
    answer = (
        f"Before the update, {_with_log(style, 'P(O)', before.value)} "
        f"After it, {_with_log(style, 'P′(O)', after.value)}"
    )
    return Working(
        blocks, answer, before.value, tables, updated=found.model, updated_likelihood=after.value
    )


def _of_all(symbol: str, likelihoods: Sequence[Equation]) -> Equation:
    if len(likelihoods) == 1:
        return likelihoods[0]
    return define((symbol,), product(*(each.result for each in likelihoods)))


def _with_log(style: NumeralStyle, symbol: str, value: Fraction) -> str:
    log = f"≈ {natural_log(value):.{min(style.digits, 15)}g}" if value != 1 else "= 0"
    return f"{style.equate(symbol, value)}, and its natural log {log}."


def _likelihood(exercise: Exercise, alpha: WorkedTable) -> str:
    if alpha.result.value:
        return _with_log(exercise.style, "P(O)", alpha.result.value)
    t = next((t for t, row in alpha.rows.items() if not any(cell.value for cell in row)), None)
    why = f"emits {exercise.observations[t - 1]} at t = {t}" if t else "stops after the last step"
    return f"P(O) = 0: the sequence is impossible, since no path that gets that far {why}."


def _best(exercise: Exercise, delta: WorkedTable, paths: Sequence[Sequence[int]]) -> str:
    value = exercise.style.equate("P*", delta.result.value)
    if len(paths) == 1:
        return f"The best path is {exercise.name_path(paths[0])}, with {value}."
    count = len(paths) if len(paths) <= _MOST_TIED_PATHS else f"More than {_MOST_TIED_PATHS}"
    return f"{count} paths tie for best, with {value}. One is {exercise.name_path(paths[0])}."
