"""Emissions from a finite alphabet."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from hmmx.alphabet import Alphabet, Name, as_name
from hmmx.arrays import Floats, Integers
from hmmx.emissions.base import Emissions
from hmmx.errors import HMMError, suggestion
from hmmx.parameters import with_labels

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
        self.probabilities = self.per_state(
            "probabilities", probabilities, (2,), alphabet, sums_to_one=True
        )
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
        return self._log_table[encoded]

    def scores(self, encoded: Integers) -> engine.Scores:
        from hmmx import engine

        return engine.SymbolScores(self._symbol_table, encoded)

    def sample(self, states: Integers, rng: np.random.Generator) -> NDArray[Any]:
        from hmmx.engine.sampling import draw_from_rows

        return self.alphabet.decode(draw_from_rows(self.probabilities, states, rng))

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
