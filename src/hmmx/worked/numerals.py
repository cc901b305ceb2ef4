"""How an exact number is written down."""

from dataclasses import dataclass
from decimal import MAX_EMAX, MIN_EMIN, ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from math import log10
from typing import Literal, NamedTuple, TypeAlias

Notation: TypeAlias = Literal["auto", "decimals", "fractions"]

_SHORT_FRACTION = 10**6
_READABLE_FRACTION = 10**60


class Numeral(NamedTuple):
    """A number as text, such as 0.062, 1/6 or 9.1e-19, and whether that text is its exact value."""

    text: str
    exact: bool

    def __str__(self) -> str:
        return self.text if self.exact else f"≈ {self.text}"

    @property
    def relation(self) -> str:
        return "=" if self.exact else "≈"


@dataclass(frozen=True)
class NumeralStyle:
    """Decimals of up to `digits` significant digits, or fractions.

    "auto" writes a fraction only where it is short and no decimal is exact, as for a sixth.
    """

    numbers: Notation = "auto"
    digits: int = 10

    def write(self, value: Fraction) -> Numeral:
        if self._as_fraction(value):
            return Numeral(str(value), exact=True)
        return self.decimal(value)

    def decimal(self, value: Fraction) -> Numeral:
        rounded, exact = round_to(value, self.digits)
        plain = -5 <= rounded.adjusted() < 10
        return Numeral(f"{rounded:f}" if plain else f"{rounded:e}".replace("+", ""), exact)

    def equate(self, symbol: str, value: Fraction) -> str:
        """A statement such as "P(O) = 0.107"; a fraction is followed by its decimal."""
        numerals = dict.fromkeys([self.write(value), self.decimal(value)])
        return " ".join([symbol, *(f"{each.relation} {each.text}" for each in numerals)])

    def _as_fraction(self, value: Fraction) -> bool:
        size = max(value.numerator, value.denominator)
        if self.numbers == "auto":
            return size < _SHORT_FRACTION and 10**20 % value.denominator != 0
        return self.numbers == "fractions" and size < _READABLE_FRACTION


def decimal_context(digits: int) -> Context:
    """Rounding as it is done by hand, over any range of sizes."""
    return Context(prec=digits, rounding=ROUND_HALF_UP, Emin=MIN_EMIN, Emax=MAX_EMAX)


def round_to(value: Fraction, digits: int) -> tuple[Decimal, bool]:
    """A value to so many significant digits, and whether nothing was lost."""
    top, bottom = value.as_integer_ratio()
    # Divide as integers, keeping spare digits: Decimal is slow to take in a long integer.
    shift = digits + 3 - int((top.bit_length() - bottom.bit_length()) * log10(2))
    leading, rest = divmod(top * 10 ** max(shift, 0), bottom * 10 ** max(-shift, 0))
    unrounded = Decimal(f"{leading}e{-shift}")
    rounded = decimal_context(digits).normalize(unrounded)
    return rounded, rest == 0 and rounded == unrounded


def natural_log(value: Fraction) -> float:
    """The log of a positive value, even one outside the range of a float."""
    return float(round_to(value, 40)[0].ln(decimal_context(20)))
