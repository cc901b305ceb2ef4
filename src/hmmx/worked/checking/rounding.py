"""How people write and round numbers: their results, their working, and the model's own."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import ROUND_HALF_UP, Decimal
from fractions import Fraction
from functools import cache, partial
from typing import NamedTuple, TypeAlias

from hmmx.worked.expressions import Quantity
from hmmx.worked.numerals import decimal_context, round_to

Range: TypeAlias = tuple[Decimal, Decimal]
Rounding: TypeAlias = Callable[[Decimal], Decimal]

DIGITS = 34
"""The marking is done to this many digits, which is far quicker than on exact fractions."""

_FLOAT_ERROR = Decimal("1e-10")  # for a table that a program made
_USUAL_PRECISIONS = (6, 5, 4, 3, 2)
_LARGEST_LOG = 10**7


class Scale(NamedTuple):
    """Probabilities as they are, or their logs. `phrase` names a quantity on this scale."""

    phrase: str
    base: Decimal | None = None
    sign: int = 1

    def write(self, value: Decimal) -> Decimal:
        if self.base is None:
            return value
        return self.sign * max(value, Decimal(0)).ln() / _ln(self.base)

    def read(self, written: Decimal) -> Decimal:
        if self.base is None:
            return written if written.is_finite() else Decimal(-1)  # wrong, like any negative
        power = self.sign * written
        return (
            Decimal(0)
            if power < -_LARGEST_LOG
            else (min(power, Decimal(999)) * _ln(self.base)).exp()
        )


_ln = cache(decimal_context(DIGITS).ln)
_E = decimal_context(DIGITS).exp(1)
PLAIN = Scale("{}")
LOGS = (
    Scale("the natural log of {}", _E),
    Scale("the log of {} to base 10", Decimal(10)),
    Scale("the log of {} to base 2", Decimal(2)),
    Scale("minus the natural log of {}", _E, -1),
)


class Habit(NamedTuple):
    """A way of taking the model's numbers, such as 0.167 for a sixth, and of keeping the results
    that are not written down."""

    description: str
    take: Callable[[Quantity], Decimal]
    keep: Rounding | None = None


def as_decimal(value: Fraction | str) -> Decimal:
    if isinstance(value, str) and "/" not in value:
        return Decimal(value)
    return round_to(Fraction(value), DIGITS)[0]


def habits(
    given: Iterable[Quantity], written: Sequence[str], has_unwritten: bool
) -> Iterator[Habit]:
    """Working exactly, and then each other habit that could give the `written` numbers."""
    decimal, numbers = cache(as_decimal), list(given)

    def exactly(quantity: Quantity) -> Decimal:
        return decimal(quantity.value)

    def rounded(rounding: Rounding, quantity: Quantity) -> Decimal:
        return rounding(exactly(quantity))

    ways: dict[str, Callable[[Quantity], Decimal]] = {
        "": exactly,
        "as typed, without rescaling": lambda quantity: decimal(quantity.typed or quantity.value),
        **{words: partial(rounded, each) for words, each in _roundings(0, 0).items()},
    }
    seen = set()
    for words, take in ways.items():
        if (taken := tuple(map(take, numbers))) not in seen:
            seen.add(taken)
            yield Habit(words and f"taken the model's numbers {words}", take)
    # Nobody keeps fewer digits in their working than they give in their answers.
    for words, keep in _roundings(*_precision(written)).items() if has_unwritten else ():
        yield Habit(f"kept the working that you did not give {words}", exactly, keep)
        if any(keep(exactly(each)) != exactly(each) for each in numbers):
            yield Habit(f"taken every number {words}", partial(rounded, keep), keep)


def units(written: Sequence[str]) -> list[Decimal]:
    """The unit to which each number of a table was rounded: 0.001 for 0.062, 0 for a fraction."""
    most_digits, most_places = _precision(written)
    finest = -max(2, most_places)

    def unit(value: Decimal) -> Decimal:
        digits = len(value.as_tuple().digits)
        place = value.adjusted() + 1 - digits
        if digits == 1 or value in (0, 1):
            # Among cells of four digits, 0.1 is 0.1000 and not anything from 0.05 to 0.15.
            place = min(-1, max(finest, value.adjusted() + 1 - most_digits)) if value else finest
        return Decimal(10) ** place

    return [unit(Decimal(text)) if _is_rounded(text) else Decimal(0) for text in written]


def rounds_to(possible: Range, given: Decimal, unit: Decimal) -> bool:
    """Whether some value in the range is `given` when rounded, or when cut short."""
    low, high = sorted(possible)
    if not given.is_finite() or not (low.is_finite() or high.is_finite()):
        return given in possible
    slack = unit / 2 + abs(given) * _FLOAT_ERROR
    is_cut_short = given < low < given + unit if given >= 0 else given - unit < high < given
    return low - slack <= given <= high + slack or is_cut_short


def _is_rounded(text: str) -> bool:
    return "/" not in text and "inf" not in text


def _precision(written: Sequence[str]) -> tuple[int, int]:
    """The most significant digits, and the most decimal places, that any of these numbers has."""
    parts = [Decimal(text).as_tuple() for text in written if _is_rounded(text)]
    digits = max((len(each.digits) for each in parts), default=0)
    return digits, max((-int(each.exponent) for each in parts), default=0)


def _roundings(least_digits: int, least_places: int) -> dict[str, Rounding]:
    def to_places(count: int, value: Decimal) -> Decimal:
        return value.scaleb(count).to_integral_value(ROUND_HALF_UP).scaleb(-count)

    found: dict[str, Rounding] = {}
    for count in _USUAL_PRECISIONS:
        if count >= least_digits:
            found[f"rounded to {count} significant digits"] = decimal_context(count).plus
        if count >= least_places:
            found[f"rounded to {count} decimal places"] = partial(to_places, count)
    return found
