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
from hmmx.data.sequences import Indices, split_text
from hmmx.emissions.base import Emissions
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


class Categorical(Emissions):
    """`probabilities[i][m]` is P(symbol m | state i).

    Args:
        probabilities: K×M, or named rows, which may leave out their zeros.
        symbols: the M names. By default those in the rows, or else 0, 1, 2…
        unknown: whether a symbol outside the alphabet is an "error" or a "missing" step.
    """

    family = "categorical"
    constraints = {"probabilities": Simplex()}

    def __init__(
        self,
        probabilities: Any,
        symbols: Iterable[object] | Alphabet | None = None,
        unknown: Literal["error", "missing"] = "error",
    ) -> None:
        if not isinstance(unknown, str) or unknown not in _POLICIES:
            raise HMMError(f"unknown={unknown!r} is no policy. {suggestion(unknown, _POLICIES)}")
        probabilities = with_labels(probabilities)
        if symbols is None:
            symbols = _symbols_in(probabilities)
        alphabet = (
            symbols if symbols is None or isinstance(symbols, Alphabet) else Alphabet(symbols)
        )
        self.unknown = unknown
        self.probabilities = self.per_state("probabilities", probabilities, (2,), alphabet)
        n_symbols = self.probabilities.shape[1]
        self.alphabet = alphabet or Alphabet.numbered(n_symbols)
        if len(self.alphabet) != n_symbols:
            raise HMMError(
                f"there are {len(self.alphabet)} symbols, but {n_symbols} probabilities in a row."
            )

    @property
    def symbols(self) -> tuple[Name, ...]:
        return self.alphabet.names

    def parameters(self) -> dict[str, Any]:
        return {**super().parameters(), "symbols": self.symbols, "unknown": self.unknown}

    def replace(self, **changes: Any) -> Self:
        return super().replace(**{"symbols": self.alphabet, **changes})

    def encode(self, values: Any) -> Integers:
        """The code of each symbol, and M where it is missing."""
        return self.alphabet.encode(values, self.unknown == "missing")

    def is_value(self, text: str) -> bool:
        return self.alphabet.is_value(text)

    def log_density(self, encoded: Integers) -> Floats:
        return self._log_table.take(encoded, axis=0)

    def scores(self, encoded: Integers) -> engine.Scores:
        from hmmx import engine

        return engine.SymbolScores(self._symbol_table, encoded)

    def sample(self, states: Integers, rng: np.random.Generator) -> NDArray[Any]:
        from hmmx.engine.sampling import draw_from_rows

        return self.alphabet.decode(draw_from_rows(self.probabilities, states, rng))

    def missing_steps(self, encoded: Integers) -> Integers:
        return np.flatnonzero(encoded == len(self.alphabet))

    def statistics(self, encoded: Integers, posteriors: Floats) -> Statistics:
        from hmmx.emissions.kernels import sums_by_code

        return {"counts": sums_by_code(encoded, posteriors, len(self.alphabet) + 1)[:-1].T}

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
    ) -> Self:
        """The symbols are by default those in the data, sorted."""
        alphabet = Alphabet((in_order(survey) or [0]) if symbols is None else symbols)
        shape, remedy = (n_states, len(alphabet)), "Fit fewer states, or pool the rare symbols."
        limits.check_size("probabilities", *shape, limit=limits.MAX_PARAMETER_CELLS, remedy=remedy)
        return cls(np.full((n_states, len(alphabet)), 1 / len(alphabet)), alphabet, unknown)

    def features(self, encoded: Integers) -> Floats:
        return embed(encoded, len(self.alphabet), self.n_states)

    def positions(self) -> Floats:
        """States that favour early symbols come first."""
        return self.probabilities @ np.arange(len(self.alphabet), dtype=np.float64)[:, None]

    @cached_property
    def _log_table(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.vstack([np.log(self.probabilities.T), np.zeros(self.n_states)])

    @cached_property
    def _symbol_table(self) -> engine.SymbolTable:
        from hmmx import engine

        return engine.SymbolTable(self.probabilities)


def _symbols_in(probabilities: Any) -> list[Name] | None:
    """The names that named rows use, in order of first appearance."""
    rows = list(probabilities.values()) if isinstance(probabilities, Mapping) else probabilities
    if not isinstance(rows, list | tuple):
        return None
    names = (as_name(key) for row in rows if isinstance(row, Mapping) for key in row)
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
