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

from hmmx.emissions import Categorical, Precomputed
from hmmx.model import HMM
from hmmx.parameters.reading import Numbers
from hmmx.worked import size
from hmmx.worked.expressions import Edge, Formula, Name, Node, Quantity, subscript
from hmmx.worked.numerals import NumberStyle, decimal_context

LONGEST_LISTED = 12
"""The most steps that a title or a symbol lists one by one."""

_MISSING_LABEL = Name("missing")
_LONGEST_LABEL = 24
# A log density is good to about this many digits; at this many, exp(log 0.3) is 0.3 again.
_DENSITY_DIGITS = 14


class Problem:
    """The quantities of the textbook's formulas: π, a, b and end. Steps count from 1."""

    def __init__(self, model: HMM, x: Any, style: NumberStyle, every_path: bool = False) -> None:
        encoded = model.emissions.encode(x)
        terms = size.count_terms(model.n_states, len(encoded), every_path)
        self.style, self.length, self.indices = style, len(encoded), range(model.n_states)
        self.states = [_printable(state) for state in model.states]
        self.categorical = isinstance(model.emissions, Categorical)

        pairs = [("a(", i, "→", j, ")") for i in self.states for j in self.states]
        moves = _quantities(pairs, model.numbers["transitions"])
        self.transitions = [moves[i * len(self.states) :][: len(self.states)] for i in self.indices]
        self.start = _quantities([("π(", i, ")") for i in self.states], model.numbers["start"])
        self.end: list[Quantity] = []
        if model.end is not None:
            self.end = _quantities([("end(", i, ")") for i in self.states], model.numbers["end"])

        self.observations, values, typed = _emitted(model, encoded, terms)
        self.emissions = [
            [
                Quantity(("b(", label, "|", state, ")"), row[i], typed=as_typed[i])
                for i, state in enumerate(self.states)
            ]
            for label, row, as_typed in zip(self.observations, values, typed, strict=True)
        ]
        step_digits = sum(map(_digits, self.emissions)) + self.length * _digits(moves)
        size.check_digits(step_digits, terms)
        self.remarks = list(self._remarks(model))

    def pi(self, i: int) -> Quantity:
        return replace(self.start[i], place=Edge(None, Node(1, i)))

    def a(self, t: int, i: int, j: int) -> Quantity:
        """The move from i at step t to j at the next."""
        return replace(self.transitions[i][j], place=Edge(Node(t, i), Node(t + 1, j)))

    def b(self, t: int, j: int) -> Quantity:
        return self.emissions[t - 1][j]

    def ending(self, i: int) -> list[Quantity]:
        """The factor for stopping after state i: none, in a model without end probabilities."""
        return [replace(self.end[i], place=Edge(Node(self.length, i), None))] if self.end else []

    def edges(self) -> dict[Edge, Fraction]:
        """The probability of each move in the trellis."""
        states, steps = self.indices, range(1, self.length)
        moves = [self.a(t, i, j) for t in steps for i in states for j in states]
        moves += [each for i in states for each in (self.pi(i), *self.ending(i))]
        return {move.place: move.value for move in moves if isinstance(move.place, Edge)}

    def name_path(self, path: Sequence[int]) -> str:
        """The states in order; for a long path, each run of one state with its steps."""
        if len(path) <= LONGEST_LISTED:
            return " → ".join(self.states[state] for state in path)
        runs = [[t for t, _ in run] for _, run in groupby(enumerate(path, 1), itemgetter(1))]
        spans = ("–".join(map(str, dict.fromkeys((run[0], run[-1])))) for run in runs)
        names = (self.states[path[run[0] - 1]] for run in runs)
        return " → ".join(f"{name} (t = {span})" for name, span in zip(names, spans, strict=True))

    def _remarks(self, model: HMM) -> Iterator[str]:
        tables = {"start": model.numbers["start"], "transition": model.numbers["transitions"]}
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
        if any(label is _MISSING_LABEL for label in self.observations):
            yield "A missing observation could have been anything, so its b is 1 in every state."


def _printable(name: object) -> Name:
    """A name, with any line break or terminal control written out instead of acted on."""
    return Name("".join(each if each.isprintable() else repr(each)[1:-1] for each in str(name)))


def _quantities(symbols: Sequence[Formula], numbers: Numbers) -> list[Quantity]:
    """The entries of a vector or matrix, row after row."""
    values, typed = (np.ravel(each).tolist() for each in _exact_and_typed(numbers))
    entries = zip(symbols, values, typed, strict=True)
    return [Quantity(symbol, value, typed=as_typed) for symbol, value, as_typed in entries]


def _exact_and_typed(numbers: Numbers) -> tuple[NDArray[Any], NDArray[Any]]:
    """Fractions after any rescaling, and before."""
    exact = np.array(numbers.exact())
    before = Numbers(numbers.typed, numbers.ratios)
    return exact, np.array(before.exact()) if numbers.rescaled else exact


def _emitted(
    model: HMM, encoded: NDArray[Any], terms: int
) -> tuple[list[Name], NDArray[Any], NDArray[Any]]:
    """A label for each observation, and its T×K probabilities: exact, and as typed."""
    family = model.emissions
    if isinstance(family, Categorical):
        names, certain = family.symbols, np.full(model.n_states, Fraction(1))
        labels = [
            _printable(names[code]) if code < len(names) else _MISSING_LABEL for code in encoded
        ]
        tables = _exact_and_typed(family.numbers["probabilities"])
        exact, typed = (np.vstack([table.T, certain])[encoded] for table in tables)
        return labels, exact, typed

    logs = family.log_density(encoded) if len(encoded) else np.empty((0, model.n_states))
    digits = np.where(np.isfinite(logs), abs(logs), 0).max(axis=1) / math.log(10)
    if len(digits):  # Before any is written out as a fraction.
        step = int(digits.argmax())
        remedy = f"Check the observation at t = {step + 1}: a state makes it extremely improbable."
        size.check_digits(digits.sum(), terms, remedy)
    exp = decimal_context(_DENSITY_DIGITS).exp
    densities = np.frompyfunc(lambda log: Fraction(exp(Decimal(log))), 1, 1)(logs)
    literal = encoded.dtype.kind == "f" and not isinstance(family, Precomputed)
    labels = [_label(t, step, literal) for t, step in enumerate(encoded, 1)]
    for step in family.missing_steps(encoded) if len(encoded) else ():
        labels[step] = _MISSING_LABEL
    return labels, densities, densities


def _label(t: int, step: NDArray[Any], literal: bool) -> Name:
    """An observation's own numbers where they are short, and otherwise oₜ."""
    parts = [f"{each:.15g}".replace("nan", "?") for each in np.ravel(step)] if literal else []
    text = parts[0] if len(parts) == 1 else f"({', '.join(parts)})"
    return Name(text if parts and len(text) <= _LONGEST_LABEL else f"o{subscript(t)}")


def _digits(factors: Sequence[Quantity]) -> float:
    """How much longer an exact sum can grow when its terms are multiplied by these."""
    largest = max(math.ceil(each.value) for each in factors) or 1
    return math.log10(largest * math.lcm(*(each.value.denominator for each in factors)))
