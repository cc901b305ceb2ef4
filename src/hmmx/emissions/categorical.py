"""Emissions from a finite alphabet."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from hmmx import limits
from hmmx.arrays import Floats, Integers
from hmmx.data.alphabet import Alphabet, Name, as_name, is_missing
from hmmx.data.frames import as_array
from hmmx.data.names import check_rows_agree
from hmmx.data.sequences import Indices, split_text
from hmmx.emissions.base import Emissions
from hmmx.emissions.contexts import (
    context_features,
    count_contexts,
    named_contexts,
    read_order,
    with_contexts,
)
from hmmx.emissions.embedding import embed
from hmmx.errors import HMMError, suggestion
from hmmx.parameters.constraints import Simplex
from hmmx.parameters.derivatives import BlockDerivatives, Derivatives
from hmmx.parameters.reading import with_labels
from hmmx.parameters.rules import Rules
from hmmx.sums import Statistics

if TYPE_CHECKING:
    from hmmx import engine

_POLICIES = ("error", "missing")
_ONE_SEQUENCE = np.array([0, np.iinfo(np.int64).max])


class Categorical(Emissions):
    """`probabilities[i][m]` is P(symbol m | state i).

    Args:
        probabilities: K×M, or named rows, which may leave out their zeros.
        symbols: the M names. By default those in the rows, or else 0, 1, 2…
        unknown: whether a symbol outside the alphabet is an "error" or a "missing" step.
        order: how many earlier symbols each depends on. `probabilities` is then K×Mᵒʳᵈᵉʳ×M, with a
            row for each of `contexts`. A symbol whose context is not all there is unscored.
    """

    family = "categorical"
    constraints = {"probabilities": Simplex()}

    def __init__(
        self,
        probabilities: Any,
        symbols: Iterable[object] | Alphabet | None = None,
        unknown: Literal["error", "missing"] = "error",
        order: int = 0,
    ) -> None:
        if not isinstance(unknown, str) or unknown not in _POLICIES:
            raise HMMError(f"unknown={unknown!r} is no policy. {suggestion(unknown, _POLICIES)}")
        probabilities = with_labels(probabilities)
        self.order = read_order(order)
        if symbols is None:
            symbols = _symbols_in(_rows_of(probabilities) if order else probabilities)
        alphabet = (
            symbols if symbols is None or isinstance(symbols, Alphabet) else Alphabet(symbols)
        )
        self.unknown = unknown
        axes = [alphabet]
        if order:
            is_named = any(isinstance(each, Mapping) for each in _entries(probabilities))
            axes.insert(0, named_contexts(alphabet, order) if alphabet and is_named else None)
        self.probabilities = self.per_state("probabilities", probabilities, (1 + len(axes),), *axes)
        n_symbols = self.probabilities.shape[-1]
        if order and (n_rows := self.probabilities.shape[1]) != count_contexts(n_symbols, order):
            raise HMMError(
                f"with {n_symbols} symbols and order {order}, each state needs "
                f"{n_symbols**order} rows of probabilities, one for each context, not {n_rows}."
            )
        self.alphabet = alphabet or Alphabet.numbered(n_symbols)
        if len(self.alphabet) != n_symbols:
            raise HMMError(
                f"there are {len(self.alphabet)} symbols, but {n_symbols} probabilities in a row."
            )

    @property
    def symbols(self) -> tuple[Name, ...]:
        return self.alphabet.names

    @property
    def contexts(self) -> tuple[Name, ...]:
        """Every run of `order` symbols, oldest first, in the order of a state's rows."""
        return named_contexts(self.alphabet, self.order).names

    @property
    def lookback(self) -> int:
        return self.order

    def axes(self, name: str, states: Alphabet) -> tuple[Alphabet | None, ...]:
        contexts = [named_contexts(self.alphabet, self.order)] if self.order else []
        return states, *contexts, self.alphabet

    def parameters(self) -> dict[str, Any]:
        options = {"symbols": self.symbols, "unknown": self.unknown}
        return super().parameters() | options | ({"order": self.order} if self.order else {})

    def replace(self, **changes: Any) -> Self:
        return super().replace(**{"symbols": self.alphabet, **changes})

    def encode(self, values: Any) -> Integers:
        """The code of each symbol in its context, if any. The last code is for a missing step."""
        return (
            self.encode_sequences(values, _ONE_SEQUENCE) if self.order else self.plain_codes(values)
        )

    def encode_sequences(self, values: Any, offsets: Integers) -> Integers:
        if not self.order:
            return self.encode(values)
        return with_contexts(self.plain_codes(values), offsets, len(self.alphabet), self.order)

    def plain_codes(self, values: Any) -> Integers:
        """The code of each symbol alone, and M where it is missing."""
        return self.alphabet.encode(values, self.unknown == "missing")

    def is_value(self, text: str) -> bool:
        return self.alphabet.is_value(text)

    def log_density(self, encoded: Integers) -> Floats:
        return self._log_table.take(encoded, axis=0)

    def compiled_table(self, encoded: Integers) -> Floats:
        return Categorical.log_density(self, encoded)  # Looking up needs no kernel, and no check.

    def scores(self, encoded: Integers) -> engine.Scores:
        from hmmx import engine

        return engine.SymbolScores(self._symbol_table, encoded)

    def sample(self, states: Integers, rng: np.random.Generator) -> NDArray[Any]:
        from hmmx.engine.sampling import draw_from_rows

        if self.order:
            raise HMMError("symbols with an order can be sampled alone or in a column, not mixed.")
        return self.alphabet.decode(draw_from_rows(self.probabilities, states, rng))

    def missing_steps(self, encoded: Integers) -> Integers:
        return np.flatnonzero(encoded >= self.probabilities[0].size)

    def unscored_steps(self, encoded: Integers) -> Integers:
        if not self.order:
            return super().unscored_steps(encoded)
        return np.flatnonzero(encoded == self.probabilities[0].size)

    def statistics(self, encoded: Integers, posteriors: Floats) -> Statistics:
        from hmmx.emissions.kernels.sums import sums_by_code

        sums = sums_by_code(encoded, posteriors, self.probabilities[0].size + 2)
        return {"counts": sums[:-2].T.reshape(self.probabilities.shape)}

    def update(self, statistics: Statistics, rules: Rules) -> Self:
        shares = rules.shares("probabilities", statistics["counts"], self.probabilities)
        return self.unchecked(probabilities=shares)

    def derivatives(
        self, encoded: Integers, posteriors: Floats, with_information: bool
    ) -> Derivatives:
        counts = self.statistics(encoded, posteriors)["counts"]
        return {("probabilities",): BlockDerivatives.of_rows(counts, self.probabilities)}

    @classmethod
    def survey(cls, values: Any, options: Mapping[str, Any]) -> frozenset[Name]:
        return names_in(values) if options.get("symbols") is None else frozenset()

    @classmethod
    def blank(
        cls,
        survey: frozenset[Name],
        n_states: int,
        symbols: Iterable[object] | None = None,
        unknown: Literal["error", "missing"] = "error",
        order: int = 0,
    ) -> Self:
        """The symbols are by default those in the data, sorted."""
        alphabet = Alphabet((in_order(survey) or [0]) if symbols is None else symbols)
        size, remedy = len(alphabet), "Fit fewer states, or pool the rare symbols."
        shape = (
            [n_states, count_contexts(size, order), size] if read_order(order) else [n_states, size]
        )
        limits.check_size("probabilities", *shape, limit=limits.MAX_PARAMETER_CELLS, remedy=remedy)
        return cls(np.full(shape, 1 / size), alphabet, unknown, order)

    def features(self, encoded: Integers) -> Floats:
        if self.order:
            return context_features(encoded, self.probabilities.mean(axis=0), self.n_states)
        return embed(encoded, len(self.alphabet), self.n_states)

    def positions(self) -> Floats:
        """States that favour early symbols come first."""
        codes = np.arange(len(self.alphabet), dtype=np.float64)
        by_context = (self.probabilities @ codes).reshape(self.n_states, -1)
        return np.hstack([by_context.mean(axis=1, keepdims=True), by_context[:, 1:]])

    @property
    def _by_code(self) -> Floats:
        """Each state's probability of each code but the last. An unscored symbol counts as 1."""
        table = self.probabilities.reshape(self.n_states, -1)
        return np.hstack([table, np.ones((self.n_states, 1))]) if self.order else table

    @cached_property
    def _log_table(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.vstack([np.log(self._by_code.T), np.zeros(self.n_states)])

    @cached_property
    def _symbol_table(self) -> engine.SymbolTable:
        from hmmx import engine

        return engine.SymbolTable(self._by_code)


def _entries(given: Any) -> list[Any]:
    """What a mapping or a list holds. An array holds no names, and so counts as empty."""
    if isinstance(given, Mapping):
        return list(given.values())
    return list(given) if isinstance(given, list | tuple) else []


def _rows_of(tables: Any) -> list[Any]:
    return [row for table in _entries(tables) for row in _entries(table)]


def _symbols_in(probabilities: Any) -> list[Name] | None:
    """The names that named rows use, in order of first appearance."""
    rows = list(probabilities.values()) if isinstance(probabilities, Mapping) else probabilities
    if not isinstance(rows, list | tuple):
        return None
    named = [list(map(as_name, row)) for row in rows if isinstance(row, Mapping)]
    check_rows_agree(named)
    names = (name for row in named for name in row)
    return list({str(name): name for name in names}.values()) or None


def names_in(values: Any) -> frozenset[Name]:
    """The distinct names in one sequence. `Indices` stand for all the numbers up to their last."""
    if isinstance(values, Indices):
        codes = [code for code in names_in(values.codes) - {values.missing} if type(code) is int]
        last = max(codes, default=-1)
        return frozenset(Alphabet.numbered(last + 1).names if last >= 0 else ())
    if isinstance(values, str):
        values = split_text(values, lambda _: False)
    else:
        array = as_array(values)
        if array.dtype.names:
            array = array[array.dtype.names[0]]  # `encode` refuses any more.
        if array.dtype == "U1":  # Sorting text is slow.
            array = np.unique(array.view(np.uint32)).view("U1")
        values = (array.ravel() if array.dtype == object else np.unique(array)).tolist()
    try:
        return frozenset(as_name(each) for each in set(values) if not is_missing(each))
    except TypeError:
        raise HMMError(
            "a sequence has one name at each step, but this has lists or rows. "
            "Wrap several sequences in hmmx.Sequences."
        ) from None


def in_order(names: Iterable[Name]) -> list[Name]:
    """Whole numbers by size, also as text, and then other names by their text. 1 is "1"."""

    def rank(name: Name) -> tuple[int, int, str, bool]:
        text = str(name)
        is_number = text.removeprefix("-").isdecimal() and len(text) < 19
        return not is_number, int(text) if is_number else 0, text, isinstance(name, str)

    return list({str(name): name for name in sorted(names, key=rank)}.values())
