"""Numbers as people read them."""

import math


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
