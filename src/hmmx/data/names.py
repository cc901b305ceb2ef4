"""Names that may be spelt in more than one way: in another case, spacing or storage of accents."""

import unicodedata
from collections.abc import Iterable, Iterator
from typing import Literal, TypeAlias

from hmmx.errors import HMMError

Case: TypeAlias = Literal["keep", "lower"] | None


def fold(name: str) -> str:
    """A name without what varies between savings: case, spacing and how accents are stored."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def respellings(names: Iterable[object]) -> Iterator[tuple[str, str]]:
    """Among distinct names, each text that spells an earlier one differently, after that one."""
    first_spellings: dict[str, str] = {}
    for name in names:
        if (
            isinstance(name, str)
            and (first := first_spellings.setdefault(fold(name), name)) != name
        ):
            yield first, name


def difference(first: str, second: str) -> str:
    """For a message: how two spellings of a name differ, which may not show."""
    if unicodedata.normalize("NFC", first) == unicodedata.normalize("NFC", second):
        return f"differs from {first!r} only in how its accents are stored"
    return f"differs from {first!r} only in letter case, width or spacing"


def check_rows_agree(rows: Iterable[Iterable[object]]) -> None:
    """Ask about a symbol that one row of a model spells unlike another. Two spellings that stand
    side by side in a row, as `A` and `a` may, are two symbols."""
    rows_with: dict[object, set[int]] = {}
    for number, row in enumerate(rows):
        for name in row:
            rows_with.setdefault(name, set()).add(number)
    for first, second in respellings(rows_with):
        if not rows_with[first] & rows_with[second]:
            rare, usual = sorted((second, first), key=lambda name: len(rows_with[name]))
            raise HMMError(
                f"the symbol {rare!r} {difference(usual, rare)}. Did you mean {usual!r}? "
                "If they are two symbols, list them both in `symbols`."
            )
