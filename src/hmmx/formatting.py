"""Numbers and names as people read them."""

import math
from collections.abc import Iterable
from itertools import takewhile


def format_probability(log_probability: float, digits: int = 6) -> str:
    """A probability from its natural log, however far outside a float's range: 2.5e-28962.

    It has at most `digits` significant digits, and no more than the log itself can vouch for.
    """
    if abs(log_probability) < 700 or not math.isfinite(log_probability):
        return f"{math.exp(log_probability):.{digits}g}"
    exponent, fraction = divmod(log_probability / math.log(10), 1)
    known = max(1, min(digits, 14 - math.ceil(math.log10(abs(exponent)))))
    mantissa = f"{10**fraction:.{known}g}"
    if float(mantissa) == 10:
        mantissa, exponent = "1", exponent + 1
    return f"{mantissa}e{exponent:+.0f}"


def shorten_apart(names: Iterable[object], longest: int) -> list[str]:
    """Names cut to a length. Those that begin alike keep the part in which they differ."""
    texts = list(map(str, names))

    def cut(text: str, room: int) -> str:
        return text if len(text) <= room else f"{text[: room - 1]}…"

    alike: dict[str, set[str]] = {}
    for text in texts:
        alike.setdefault(cut(text, longest), set()).add(text)
    labels: dict[str, str] = {}
    for label, group in alike.items():
        head, room = label[: longest // 3], longest - longest // 3 - 1
        shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*group, strict=False))
        start = min(len(list(shared)), max(map(len, group)) - room)
        apart = {text: f"{head}…{cut(text[start:], room)}" for text in group}
        if len(set(apart.values())) < len(group):
            apart = {text: text for text in group}  # Too long is better than ambiguous.
        labels |= apart if len(group) > 1 else dict.fromkeys(group, label)
    return [labels[text] for text in texts]
