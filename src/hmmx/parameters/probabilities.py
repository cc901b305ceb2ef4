"""The rule for rows of probabilities: keep exact ones, rescale rounded ones, refuse the rest."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np

from hmmx.arrays import Floats
from hmmx.data.alphabet import Alphabet
from hmmx.errors import HMMError, HMMWarning
from hmmx.parameters.reading import Numbers, is_sparse, place, require

EXACT = 1e-12
ROUNDED = 0.01 + EXACT  # Inclusive: 0.33 three times is 0.01 short, and a little more in floats.
NOTICED = 5e-6  # Smaller errors come from single precision, and not from typing.


def normalise(name: str, rows: Numbers, axes: Sequence[Alphabet | None] = ()) -> Numbers:
    """A vector or a matrix whose rows each sum to 1."""
    if _is_exact(rows):
        return Numbers(rows.typed, rows.ratios) if rows.rescaled else rows
    return _divided(rows, _divisors(name, axes, rows), (rows,))


def _is_exact(rows: Numbers) -> bool:
    """A quick look for the usual case, in which there is nothing to refuse or to rescale."""
    typed = rows.typed
    if is_sparse(typed) or np.count_nonzero((typed < 0) | (typed > 1)):
        return False
    return not np.count_nonzero(abs(np.add.reduce(typed, axis=-1) - 1) > EXACT)


def normalise_with_end(rows: Numbers, end: Numbers, states: Alphabet) -> tuple[Numbers, Numbers]:
    """Transitions and end probabilities, such that each row and its end sum to 1."""
    require("end", end, lambda p: p >= 0, "is negative", (states,))
    divisors = _divisors("transitions", (states, states), rows, end)
    return _divided(rows, divisors, (rows, end)), _divided(end, divisors, (rows, end))


def warn_of_rounded_rows(tables: Mapping[str, Numbers], states: Alphabet) -> None:
    """Say once, for all the tables of a model, that rows were rescaled."""
    found = [
        (place(name, [row], (states,)) if len(numbers.shape) > 1 else name, sums[row])
        for name, numbers in tables.items()
        if numbers.rescaled and name != "end"
        for sums in [numbers.typed_sums()]
        for row in np.flatnonzero(np.abs(sums - 1) > NOTICED).tolist()
    ]
    if not found:
        return
    (subject, total), *others = found
    more = f", as {'were' if others[1:] else 'was'} {len(others):,} more" * bool(others)
    warnings.warn(
        f"{subject} sums to {total:.10g}, so it was rescaled to sum to 1{more}. To use the numbers "
        "as typed, give the model rescale=False (in a file, rescale = false).",
        HMMWarning,
        stacklevel=3,
    )


def _divisors(
    name: str, axes: Sequence[Alphabet | None], rows: Numbers, end: Numbers | None = None
) -> Floats:
    """What to divide each row by: exactly 1 for a row that is to be left alone."""
    require(name, rows, lambda p: p >= 0, "is negative", axes)
    with np.errstate(over="ignore"):
        sums = np.atleast_1d(rows.typed.sum(axis=-1)) + (0 if end is None else end.typed)
    errors = np.abs(sums - 1)
    if (wrong := errors > ROUNDED).any():
        row = int(wrong.argmax())
        subject = place(name, [row], axes) if len(rows.shape) > 1 else name
        remedy = "Correct an entry, or divide the row by its sum."
        if _is_transposed(rows, end):
            remedy = (
                "Its columns do sum to 1, so it looks transposed. Give a row for each state, "
                "holding the probabilities of what follows from that state."
            )
        raise HMMError(
            f"{subject}{'' if end is None else ' with its end probability'} sums to "
            f"{sums[row]:.12g}, not 1. {remedy}"
        )
    return np.where(errors > EXACT, sums, 1.0)


def _is_transposed(rows: Numbers, end: Numbers | None) -> bool:
    if len(rows.shape) != 2:
        return False
    with np.errstate(over="ignore"):
        sums = rows.typed.sum(axis=0) + (0 if end is None else end.typed)
    return bool((np.abs(sums - 1) <= ROUNDED).all())


def _divided(numbers: Numbers, divisors: Floats, summands: tuple[Numbers, ...]) -> Numbers:
    typed = numbers.typed
    rescaled = tuple(np.flatnonzero(divisors != 1).tolist())
    if not rescaled:
        return Numbers(typed, numbers.ratios)
    if is_sparse(typed):
        values = typed.copy()
        values.data /= np.repeat(divisors, np.diff(typed.indptr))
    else:
        values = (typed.T / divisors).T
    as_typed = tuple(Numbers(part.typed, part.ratios) for part in summands)
    return Numbers(typed, numbers.ratios, values, rescaled, as_typed)
