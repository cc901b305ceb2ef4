"""Making seams, and checking the guesses at them."""

from hmmx.arrays import Booleans, Floats, Integers
from hmmx.engine.compiler import kernel
from hmmx.engine.kernels.elementary import power_of_two
from hmmx.engine.kernels.groups import AFTER, BEFORE, EDGE, FIRST, LAST, UNKNOWN
from hmmx.engine.kernels.lanes import maximum, minimum

_AGREEMENT = 1e-12


@kernel
def cut(
    offsets: Integers, longest_span: int, pieces: Integers, bounds: Integers
) -> tuple[int, int, int]:
    """Cuts each sequence into equal pieces: those of the nth are bounds[n] to bounds[n + 1].

    Returns the numbers of pieces and of seams, and the greatest span.
    """
    piece = greatest_span = bounds[0] = 0
    n_seams = UNKNOWN + 1
    for sequence in range(offsets.size - 1):
        first = offsets[sequence]
        span = offsets[sequence + 1] - 1 - first
        count = 1 if span <= longest_span else (span - 1) // longest_span + 1
        last, seam, place = first, EDGE, 1
        while span >= 0 and place <= count:
            pieces[piece, FIRST], pieces[piece, BEFORE] = last, seam
            last, seam = first + span, EDGE
            if place < count:
                last, seam, n_seams = first + place * span // count, n_seams, n_seams + 1
            pieces[piece, LAST], pieces[piece, AFTER] = last, seam
            greatest_span = maximum(greatest_span, last - pieces[piece, FIRST])
            piece, place = piece + 1, place + 1
        bounds[sequence + 1] = piece
    return piece, n_seams, greatest_span


@kernel
def correct_guesses(guesses: Floats, deliveries: Floats, was_wrong: Booleans) -> bool:
    """Replaces and marks each guess that differs from its delivery by more than rounding.

    Both are seams × 2 planes × states. A seam of logs has all its exponents zero.
    """
    n_states, any_wrong = guesses.shape[2], False
    for seam in range(UNKNOWN + 1, guesses.shape[0]):
        agree = True
        for j in range(n_states):
            guess, delivery = guesses[seam, 0, j], deliveries[seam, 0, j]
            if guesses[seam, 1, j] != deliveries[seam, 1, j]:
                delivery *= power_of_two(minimum(deliveries[seam, 1, j] - guesses[seam, 1, j], 2.0))
            agree &= guess == delivery or -_AGREEMENT < guess - delivery < _AGREEMENT
        was_wrong[seam] = not agree
        if not agree:
            any_wrong = True
            for j in range(n_states):
                guesses[seam, 0, j], guesses[seam, 1, j] = (
                    deliveries[seam, 0, j],
                    deliveries[seam, 1, j],
                )
    return any_wrong
