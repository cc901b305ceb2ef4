"""What one cell of text may be: missing, a number, a column's name, or another spelling."""

import re
from collections.abc import Iterable

from hmmx.data.names import fold

# In lower case. R, pandas, spreadsheets and databases each have their own.
MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null")

FENCE = "```"  # surrounds text that was pasted as Markdown

NUMBER = re.compile(r"[-+−]?(?=\.?\d)\d*(,\d{3})*([.,]\d+)?([eE][-+]?\d+)?")
_FIGURE = re.compile(r"[-+−]?[.,]?\d(?:[-+\d.,:/'’\sTZ]|[eE](?=[-+\d]))*")
# pandas writes 3 as 3.0 in a column with gaps; hmmx writes =a as '=a, for spreadsheets.
_DECORATION = re.compile(r"(?<=\d)[.,]0+$|^'(?=[-+=@])")
_ID = re.compile(
    r"#|idx|index|__index_level_\d__|unnamed: \d+|row|pos|position|sequence|chr|chrom|chromosome"
    r"|name|(.*[ _.-])?id|subject|patient|animal|site|station|trial"
)
_NUMBER_LIKE = re.compile(r"(?i)\W*(\d|inf(inity)?$)|true$|false$")


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def is_figure(cell: str) -> bool:
    """Whether this looks like a number, date, time or truth value, however it is punctuated."""
    return _FIGURE.fullmatch(cell) is not None or cell.lower() in ("true", "false")


def is_number_like(cell: str) -> bool:
    """Whether this was meant for a number or date, even if it is `<0.5`, `$3` or `12 mm`."""
    return _NUMBER_LIKE.match(cell) is not None


def is_id_name(name: str) -> bool:
    return bool(_ID.fullmatch(fold(name)) or re.search("[a-z]I[Dd]$", name))


class NameFinder:
    """Finds a name as it is spelt, or else by a looser spelling that only one name has."""

    def __init__(self, names: Iterable[object]) -> None:
        self._exact: dict[str, list[int]] = {}
        self._loose: dict[str, list[int]] = {}
        for index, name in enumerate(map(str, names)):
            self._exact.setdefault(name, []).append(index)
            self._loose.setdefault(fold(name), []).append(index)
        self._longest = 3 * max(map(len, self._exact), default=0) + 8  # however it is spelt

    def matches(self, text: str) -> list[int]:
        """The positions of the names that `text` could mean: one, if all is well."""
        if len(text) > self._longest:
            return []
        found = self._exact.get(text) or self._loose.get(fold(text))
        return found or self._exact.get(_DECORATION.sub("", text), [])
