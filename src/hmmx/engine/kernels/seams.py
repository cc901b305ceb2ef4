"""Making seams, and checking the guesses at them."""

from hmmx.arrays import Booleans, Floats, Integers
from hmmx.engine.kernels.elementary import power_of_two
from hmmx.engine.kernels.groups import AFTER, BEFORE, EDGE, FIRST, LAST, UNKNOWN
from hmmx.engine.simd.compiler import kernel, kernel_unless_tiny
from hmmx.engine.simd.lanes import maximum, minimum

_AGREEMENT = 1e-12


@kernel_unless_tiny(lambda offsets, longest_span, pieces, bounds: len(pieces))
def cut(
    offsets: Integers, longest_span: int, pieces: Integers, bounds: Integers
) -> tuple[int, int, int, bool]:
    """Cuts each sequence into equal pieces: those of the nth are bounds[n] to bounds[n + 1].

    Returns the numbers of pieces and of seams, the greatest span, and whether the pieces are
    already in order of falling length.
    """
    piece = greatest_span = bounds[0] = 0
    n_seams, previous_span, is_in_order = UNKNOWN + 1, longest_span, True
    for sequence in range(offsets.size - 1):
        first, last, seam = offsets[sequence], offsets[sequence + 1] - 1, EDGE
        n_left = 1 if last - first <= longest_span else (last - first - 1) // longest_span + 1
        while n_left and first <= last:
            pieces[piece, FIRST], pieces[piece, BEFORE] = first, seam
            span, seam = last - first, EDGE
            if n_left > 1:
                span, seam, n_seams = (span - 1) // n_left + 1, n_seams, n_seams + 1
            pieces[piece, LAST], pieces[piece, AFTER] = first + span, seam
            greatest_span = maximum(greatest_span, span)
            is_in_order, previous_span = is_in_order and span <= previous_span, span
            piece, first, n_left = piece + 1, first + span, n_left - 1
        bounds[sequence + 1] = piece
    return piece, n_seams, greatest_span, is_in_order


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
