"""A model and a sequence as exact numbers with their symbols: what every method starts from."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Floats
from hmmx.emissions import Categorical, Precomputed
from hmmx.errors import HMMError
from hmmx.model import HMM
from hmmx.parameters.reading import Numbers
from hmmx.worked import size
from hmmx.worked.expressions import Edge, Formula, Node, Quantity, Verbatim, subscript, superscript
from hmmx.worked.numerals import NumeralStyle, decimal_context

LONGEST_LISTED = 12
"""The most steps that a title or a symbol lists one by one."""

_MISSING_LABEL = Verbatim("missing")
_LONGEST_LABEL = 24
# A log density is good to about this many digits; at this many, exp(log 0.3) is 0.3 again.
_DENSITY_DIGITS = 14


class Exercise:
    """The quantities of the textbook's formulas: π, a, b and end. Steps count from 1.

    Args:
        encoded: one sequence, as the model's emissions encode it.
        sequence: its number, from 1, if it is one of several.
        is_new: whether the model comes from an update. Its symbols then have a prime, and its
            numbers have no place in the trellis, which shows the old model.
        log_chain: if they depend on the data, the logs of the start and of the T×K×K moves.
    """

    def __init__(
        self,
        model: HMM,
        encoded: NDArray[Any],
        style: NumeralStyle,
        sequence: int = 0,
        is_new: bool = False,
        log_chain: tuple[Floats, Floats] | None = None,
    ) -> None:
        if model.is_expanded:
            raise HMMError(
                "a worked solution shows the textbook's recursions, which do not hold with "
                "Durations or with an autoregression (ar=)."
            )
        self.encoded, self.style, self.sequence, self._is_new = encoded, style, sequence, is_new
        self.length, self.indices = len(encoded), range(model.n_states)
        self.steps = range(1, self.length + 1)
        self.states = [printable(state) for state in model.states]
        self.categorical = isinstance(model.emissions, Categorical) and not model.emissions.order
        self._prime = prime = "′" if is_new else ""
        self._raised = superscript(sequence) if sequence else ""
        self.likelihood_symbol = (f"P{prime}(O{self._raised})",)

        names, numbers = self.states, model.numbers
        self.has_own_moves = model.transition_part.varies
        log_start, log_moves = log_chain or (np.empty(0), np.empty(0))
        if self.has_own_moves:
            by_step = enumerate(_given_numbers(log_moves[1:]), 2)
            self._transitions = [self._matrix(subscript(t), each, each) for t, each in by_step]
        else:
            self._transitions = [self._matrix("", *_exact_and_typed(numbers["transitions"]))]
        symbols = [(f"π{prime}(", i, ")") for i in names]
        if model.start_part.varies:
            self.start = _quantities(symbols, *[_given_numbers(log_start)] * 2)
        else:
            self.start = _quantities(symbols, *_exact_and_typed(numbers["start"]))
        self.end: list[Quantity] = []
        if model.end is not None:
            symbols = [(f"end{prime}(", i, ")") for i in names]
            self.end = _quantities(symbols, *_exact_and_typed(numbers["end"]))

        self.observations, values, typed = _emitted(model, encoded)
        self.emissions = [
            [
                Quantity((f"b{prime}(", label, "|", state, ")"), row[i], typed=as_typed[i])
                for i, state in enumerate(names)
            ]
            for label, row, as_typed in zip(self.observations, values, typed, strict=True)
        ]
        self.remarks = list(self._remarks(model))

    def transitions_into(self, t: int) -> list[list[Quantity]]:
        """The K×K matrix of the moves into step t. Everything else asks for its moves here."""
        return self._transitions[t - 2 if self.has_own_moves else 0]

    def _matrix(self, step: str, exact: NDArray[Any], typed: NDArray[Any]) -> list[list[Quantity]]:
        letter = f"a{self._prime}{step}("
        return [
            _quantities([(letter, i, "→", j, ")") for j in self.states], *rows)
            for i, *rows in zip(self.states, exact, typed, strict=True)
        ]

    def pi(self, i: int) -> Quantity:
        return self._placed(self.start[i], None, self.node(1, i))

    def a(self, t: int, i: int, j: int) -> Quantity:
        """The move into state j at step t, from i at the step before."""
        return self._placed(self.transitions_into(t)[i][j], self.node(t - 1, i), self.node(t, j))

    def b(self, t: int, j: int) -> Quantity:
        return self.emissions[t - 1][j]

    def ending(self, i: int) -> list[Quantity]:
        """The factor for stopping after state i: none, in a model without end probabilities."""
        return [self._placed(self.end[i], self.node(self.length, i), None)] if self.end else []

    def node(self, t: int, state: int) -> Node | None:
        return None if self._is_new else Node(t, state, self.sequence)

    def letter(self, letter: str, t: int | None = None) -> str:
        """A quantity's letter, marked with this model, this sequence and any step."""
        return f"{letter}{self._prime}{self._raised}{subscript(t) if t else ''}"

    def is_missing(self, t: int) -> bool:
        return self.observations[t - 1] is _MISSING_LABEL

    def moves(self) -> list[Quantity]:
        """Every start, move and stop in the trellis."""
        states = self.indices
        moves = [self.a(t, i, j) for t in self.steps[1:] for i in states for j in states]
        return moves + [each for i in states for each in (self.pi(i), *self.ending(i))]

    def _placed(self, move: Quantity, source: Node | None, target: Node | None) -> Quantity:
        return move if self._is_new else replace(move, place=Edge(source, target))

    def name_path(self, path: Sequence[int]) -> str:
        """The states in order; for a long path, each run of one state with its steps."""
        if len(path) <= LONGEST_LISTED:
            return " → ".join(self.states[state] for state in path)
        runs = [[t for t, _ in run] for _, run in groupby(enumerate(path, 1), itemgetter(1))]
        spans = ("–".join(map(str, dict.fromkeys((run[0], run[-1])))) for run in runs)
        names = (self.states[path[run[0] - 1]] for run in runs)
        return " → ".join(f"{name} (t = {span})" for name, span in zip(names, spans, strict=True))

    def _remarks(self, model: HMM) -> Iterator[str]:
        kinds = {"start": "start", "transition": "transitions"}
        tables = {
            kind: model.numbers[name] for kind, name in kinds.items() if name in model.numbers
        }
        if self.categorical:
            tables["emission"] = model.emissions.numbers["probabilities"]
        for kind, numbers in tables.items():
            for row in numbers.rescaled:
                whose = "" if kind == "start" else f" of {self.states[row]}"
                total = self.style.write(numbers.typed_sum(row))
                yield (
                    f"As typed, the {kind} probabilities{whose} sum to {total}, so each was "
                    "rescaled: divided by that sum."
                )
        if model.start_part.varies:
            yield "The start depends on the first step's covariates. It is taken here as given."
        if any(map(self.is_missing, self.steps)):
            yield "A missing observation could have been anything, so its b is 1 in every state."


def check_size(exercises: Sequence[Exercise], every_path: bool = False) -> None:
    """Refuse sequences whose exact results, taken together, would be too long to work with."""
    digits = 0.0
    for exercise in exercises:
        digits += sum(map(_digits, exercise.emissions))
        matrices = map(exercise.transitions_into, exercise.steps[exercise.has_own_moves :])
        digits += sum(_digits([move for row in matrix for move in row]) for matrix in matrices)
    steps = sum(exercise.length for exercise in exercises)
    size.check_digits(digits, size.count_terms(len(exercises[0].states), steps, every_path))


def printable(name: object) -> Verbatim:
    """A name, with any line break or terminal control written out instead of acted on."""
    return Verbatim("".join(each if each.isprintable() else repr(each)[1:-1] for each in str(name)))


def _quantities(
    symbols: Sequence[Formula], exact: NDArray[Any], typed: NDArray[Any]
) -> list[Quantity]:
    entries = zip(symbols, exact, typed, strict=True)
    return [Quantity(symbol, value, typed=as_typed) for symbol, value, as_typed in entries]


def _given_numbers(logs: Floats) -> NDArray[Any]:
    """Fractions for probabilities or densities that a formula gave, from their logs."""
    digits = np.where(np.isfinite(logs), abs(logs), 0).max(initial=0) / math.log(10)
    size.check_digits(digits, logs.size, "Check the covariates: they make a move very improbable.")
    exp = decimal_context(_DENSITY_DIGITS).exp
    fractions: NDArray[Any] = np.frompyfunc(lambda log: Fraction(exp(Decimal(log))), 1, 1)(logs)
    return fractions


def _exact_and_typed(numbers: Numbers) -> tuple[NDArray[Any], NDArray[Any]]:
    """Fractions after any rescaling, and before."""
    exact = np.array(numbers.exact())
    before = Numbers(numbers.typed, numbers.ratios)
    return exact, np.array(before.exact()) if numbers.rescaled else exact


def _emitted(
    model: HMM, encoded: NDArray[Any]
) -> tuple[list[Verbatim], NDArray[Any], NDArray[Any]]:
    """A label for each observation, and its T×K probabilities: exact, and as typed."""
    family = model.emissions
    if isinstance(family, Categorical) and family.order:
        return _emitted_in_context(family, encoded)
    if isinstance(family, Categorical):
        names, certain = family.symbols, np.full(model.n_states, Fraction(1))
        labels = [
            printable(names[code]) if code < len(names) else _MISSING_LABEL for code in encoded
        ]
        tables = _exact_and_typed(family.numbers["probabilities"])
        exact, typed = (np.vstack([table.T, certain])[encoded] for table in tables)
        return labels, exact, typed

    logs = family.log_density(encoded) if len(encoded) else np.empty((0, model.n_states))
    digits = np.where(np.isfinite(logs), abs(logs), 0).max(axis=1) / math.log(10)
    if len(digits):  # Before any is written out as a fraction.
        step = int(digits.argmax())
        remedy = f"Check the observation at t = {step + 1}: a state makes it extremely improbable."
        size.check_digits(digits.sum(), logs.size * model.n_states, remedy)
    densities = _given_numbers(logs)
    literal = encoded.dtype.kind == "f" and not isinstance(family, Precomputed)
    observed = encoded[:, : family.n_features] if family.has_formula else encoded
    labels = [_label(t, step, literal) for t, step in enumerate(observed, 1)]
    for step in family.missing_steps(encoded) if len(encoded) else ():
        labels[step] = _MISSING_LABEL
    return labels, densities, densities


def _emitted_in_context(
    family: Categorical, encoded: NDArray[Any]
) -> tuple[list[Verbatim], NDArray[Any], NDArray[Any]]:
    """Each symbol is labelled with its context, as in "G after AC"."""
    size, n_codes, contexts = len(family.symbols), family.probabilities[0].size, family.contexts
    labels = [
        printable(f"{family.symbols[code % size]} after {contexts[code // size]}")
        if code < n_codes
        else _MISSING_LABEL
        for code in encoded.tolist()
    ]
    certain = np.full((2, family.n_states), Fraction(1))
    tables = _exact_and_typed(family.numbers["probabilities"])
    exact, typed = (np.vstack([each.reshape(-1, n_codes).T, certain])[encoded] for each in tables)
    return labels, exact, typed


def _label(t: int, step: NDArray[Any], literal: bool) -> Verbatim:
    """An observation's own numbers where they are short, and otherwise oₜ."""
    parts = [f"{each:.15g}".replace("nan", "?") for each in np.ravel(step)] if literal else []
    text = parts[0] if len(parts) == 1 else f"({', '.join(parts)})"
    return Verbatim(text if parts and len(text) <= _LONGEST_LABEL else f"o{subscript(t)}")


def _digits(factors: Sequence[Quantity]) -> float:
    """How much longer an exact sum can grow when its terms are multiplied by these."""
    largest = max(math.ceil(each.value) for each in factors) or 1
    return math.log10(largest * math.lcm(*(each.value.denominator for each in factors)))
