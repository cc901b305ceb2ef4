"""The choices that a user can make about how a file is read."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict, get_args

from hmmx.data.names import Case
from hmmx.errors import HMMError, suggestion

Decimal = Literal[".", ","]
EmptyRows = Literal["skip", "missing"]
Order = Literal["reverse", "file"]
Totals = Literal["skip", "keep"]

_CHOICES = {
    "decimal": get_args(Decimal),
    "empty_rows": get_args(EmptyRows),
    "order": get_args(Order),
    "totals": get_args(Totals),
    "case": ("keep", "lower"),
}
_LISTS = ("columns", "covariates", "factors", "missing", "symbolic")
_LINE_RANGE = re.compile(r"([1-9]\d{0,17})(?:(-)([1-9]\d{0,17})?)?")
_LAST_LINE = 2**62


class Options(TypedDict, total=False):
    """The keywords of `hmmx.read`, which are also the command's options. None means unsaid."""

    columns: Sequence[str] | None
    covariates: Sequence[str] | None
    factors: Sequence[str] | None
    by: str | None
    symbolic: bool | Collection[str] | None
    lines: bool
    header: bool | None
    skip: int | str | None
    missing: Sequence[str] | None
    decimal: Decimal | None
    quotes: bool | None
    empty_rows: EmptyRows | None
    totals: Totals | None
    order: Order | None
    case: Case


def checked(options: Options) -> Options:
    """The options that were given, with a single name or marker made into a list of one."""
    given: dict[str, object] = {}
    for name, value in options.items():
        if name not in Options.__annotations__:
            hint = suggestion(name, Options.__annotations__)
            raise HMMError(f"there is no option {name!r}. {hint}")
        if value is None:
            continue
        if name in _CHOICES and value not in _CHOICES[name]:
            raise HMMError(f"{name} is {value!r:.60}. {suggestion(value, _CHOICES[name])}")
        if name in _LISTS and not isinstance(value, bool):
            is_several = isinstance(value, Collection) and not isinstance(value, str)
            value = list(map(str, value if is_several else [value]))  # type: ignore[call-overload]
        given[name] = str(value) if name == "by" else value
    return given  # type: ignore[return-value]


@dataclass(frozen=True)
class SkippedLines:
    """The lines that the user has asked to leave out, numbered from 1."""

    ranges: tuple[range, ...] = ()

    @classmethod
    def parse(cls, given: int | str) -> "SkippedLines":
        """A count of lines at the top, or a list of lines such as `2-3,7,40-`."""
        text = str(given).replace(" ", "")
        if text.isdecimal() and len(text) < 19:
            return cls((range(1, int(text) + 1),))
        ranges = []
        for part in text.split(","):
            found = _LINE_RANGE.fullmatch(part)
            if not found or int(found[3] or found[1]) < int(found[1]):
                raise HMMError(
                    f"--skip is {given!r:.60}. Give a number of lines at the top, such as 3, "
                    "or the lines themselves, such as 2-3 or 5-5,40-."
                )
            last = int(found[3] or (_LAST_LINE if found[2] else found[1]))
            ranges.append(range(int(found[1]), last + 1))
        return cls(tuple(ranges))

    def __contains__(self, line: int) -> bool:
        return any(line in each for each in self.ranges)

    def overlaps(self, first: int, last: int) -> bool:
        return any(each.start <= last and first < each.stop for each in self.ranges)

    def option_with(self, first: int, last: int) -> str:
        """The option that would skip these lines too."""
        parts = [
            f"{each.start}-{each[-1] if each[-1] < _LAST_LINE else ''}"
            for each in [*self.ranges, range(first, last + 1)]
            if each
        ]
        return f"--skip {last if first == 1 and len(parts) == 1 else ','.join(parts)}"
