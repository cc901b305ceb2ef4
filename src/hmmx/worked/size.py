"""The refusal of work that is too long to read or to do."""

import math

from hmmx import limits
from hmmx.errors import HMMError
from hmmx.worked.expressions import superscript

_USE_THE_ENGINE = "For the numbers alone, use `hmmx score`, or model.forward(x) in Python."


def count_terms(states: int, steps: int, every_path: bool) -> int:
    """The terms in a solution, if it is not too long to read."""
    # Capping the power keeps it cheap for a genome, and it still passes the limit.
    paths = states ** min(steps, limits.MAX_WORKED_PATHS) if every_path else 0
    if paths > limits.MAX_WORKED_PATHS:
        total = f" = {states**steps:,}" if steps * states.bit_length() <= 256 else ""
        raise HMMError(
            f"there are {states}{superscript(steps)}{total} paths, too many to list; the limit is "
            f"{limits.MAX_WORKED_PATHS:,}. Use the method 'forward', which finds the same sum in "
            f"{steps:,} steps."
        )
    for count, what, limit in (
        (states, "states", limits.MAX_WORKED_STATES),
        (steps, "steps", limits.MAX_WORKED_STEPS),
        (steps * states**2, f"terms ({steps} steps × {states}²)", limits.MAX_WORKED_TERMS),
    ):
        if count > limit:
            raise HMMError(
                f"a worked solution with {count:,} {what} is too long to read; the limit is "
                f"{limit:,}. Explain a smaller case. {_USE_THE_ENGINE}"
            )
    return int(steps * max(states**2, paths))


def check_digits(digits: float, terms: int, remedy: str = "Explain fewer steps.") -> None:
    """A term costs the square of its digits, so a short solution can afford longer numbers."""
    limit = max(limits.MAX_WORKED_DIGITS, math.isqrt(limits.MAX_WORKED_EFFORT // max(terms, 1)))
    if digits > limit:
        raise HMMError(
            f"exact working would need numbers of {digits:.3g} digits; the limit is {limit:,}. "
            f"{remedy} {_USE_THE_ENGINE}"
        )
