"""From a file's spellings to symbols: those of a model, or those that a fit will learn."""

import re
import unicodedata
from collections.abc import Callable, Collection
from functools import cache

import numpy as np

from hmmx.data.names import Case, difference, fold
from hmmx.data.sequences import StepError
from hmmx.emissions import Categorical
from hmmx.io.cells import NameFinder, is_missing
from hmmx.io.readers.records import Coded, recode

# pandas writes 3 as 3.0 in a column with gaps.
_WHOLE_NUMBER = re.compile(r"^(-?\d+)\.0+$")


class KnownSymbols:
    """Spells a column as a family does: its codes become the family's."""

    def __init__(self, family: Categorical, markers: Collection[str] = ()) -> None:
        self.finder = NameFinder(family.symbols)
        self._family, self._markers = family, markers
        self._missing, self._unknown = len(family.symbols), len(family.symbols) + 1
        self._texts = [*map(str, family.symbols), None]
        self._code: Callable[[str | None], int] = cache(self._find)

    def respell(self, column: Coded) -> Coded:
        codes = recode(column, self._code, self._unknown)
        if codes.max(initial=0) == self._unknown:
            step = int(codes.argmax())
            try:
                self._family.encode([column.texts[column.codes[step]]])
            except StepError as error:
                raise StepError(error.subject, step, error.complaint) from None
        return Coded(codes, self._texts)

    def _find(self, text: str | None) -> int:
        text = None if text in self._markers else text
        matches = [] if text is None else self.finder.matches(text)
        if len(matches) == 1:
            return matches[0]
        is_gap = text is None or is_missing(text) or self._family.unknown == "missing"
        return self._missing if is_gap else self._unknown


class NewSymbols:
    """Gives each symbol of a column one spelling. Only the user knows whether `Work` and `work`
    are one symbol, or `AA` and `Aa` two, so `case` must say once both are met."""

    def __init__(self, case: Case, markers: Collection[str] = ()) -> None:
        self._case, self._markers = case, markers
        self._first_spellings: dict[str, str] = {}

    def respell(self, column: Coded) -> Coded:
        """The result lists only the texts that occur."""
        occurs = np.zeros(len(column.texts), bool)
        occurs[column.codes] = True
        found = {column.texts[n]: self._symbol(column, n) for n in np.flatnonzero(occurs).tolist()}
        codes = {symbol: code for code, symbol in enumerate(dict.fromkeys(found.values()))}
        by_text = {text: codes[symbol] for text, symbol in found.items()}
        return Coded(recode(column, lambda text: by_text.get(text, 0), len(codes)), list(codes))

    def _symbol(self, column: Coded, code: int) -> str | None:
        if (text := column.texts[code]) is None or is_missing(text) or text in self._markers:
            return None
        symbol = _WHOLE_NUMBER.sub(r"\1", unicodedata.normalize("NFC", text))
        if self._case == "keep":
            return symbol
        if self._case == "lower":
            return self._first_spellings.setdefault(fold(symbol), symbol.lower())
        if (first := self._first_spellings.setdefault(fold(symbol), symbol)) != symbol:
            raise StepError(
                repr(symbol),
                int((column.codes == code).argmax()),
                f"{difference(first, symbol)}. Pass --case lower "
                "if they are one symbol, or --case keep if they are two.",
            )
        return symbol
