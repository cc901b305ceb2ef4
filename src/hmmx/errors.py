"""The one error that bad input raises, and the words it uses to suggest a remedy."""

import difflib
from collections.abc import Iterable
from itertools import islice

_MOST_LISTED = 12
_MOST_SEARCHED = 100_000


class HMMError(ValueError):
    """Input that hmmx cannot use. The message names the place, the value and the remedy."""


class HMMWarning(UserWarning):
    """Input that hmmx can use, but perhaps not as the user meant."""


def suggestion(name: object, valid: Iterable[object]) -> str:
    """A closing sentence for a message: the valid name nearest to `name`, or else a short list."""
    names = [str(each) for each in islice(valid, _MOST_SEARCHED)]
    by_folded = {each.casefold(): each for each in reversed(names)}
    if nearest := difflib.get_close_matches(str(name).strip().casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    listed = ", ".join(map(repr, names[:_MOST_LISTED]))
    return f"Choose from {listed}{', …' if len(names) > _MOST_LISTED else '.'}"
