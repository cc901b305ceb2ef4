"""Contexts: the symbols just before a step, on which a `Categorical` of some order depends.

With M symbols, a context is a number in base M whose last digit is the latest symbol. A context
and the symbol that follows it are one such number too, so a step is still one code in one table.
"""

from itertools import product
from typing import Any

import numpy as np

from hmmx import limits
from hmmx.arrays import Floats, Integers
from hmmx.data.alphabet import Alphabet
from hmmx.emissions.embedding import embed
from hmmx.errors import HMMError

_BLOCK_STEPS = 1 << 16  # A block stays in the cache while each digit is added.
_MOST_PROJECTIONS = 32


def read_order(order: Any) -> int:
    is_whole = isinstance(order, int | np.integer) and not isinstance(order, bool)
    if not is_whole or not 0 <= order <= limits.MAX_SYMBOL_ORDER:
        raise HMMError(
            f"order is {order!r:.60}. Give a whole number from 0 to {limits.MAX_SYMBOL_ORDER}."
        )
    return int(order)


def count_contexts(n_symbols: int, order: int) -> int:
    count: int = n_symbols**order
    limits.check_size(
        f"each state's table of order {order}",
        count,
        n_symbols,
        limit=limits.MAX_SYMBOLS,
        remedy="Use a lower order.",
    )
    return count


def named_contexts(alphabet: Alphabet, order: int) -> Alphabet:
    """Such as "AC", with the oldest symbol first. Symbols that are words have spaces between."""
    count_contexts(len(alphabet), order)
    names = [str(name) for name in alphabet.names]
    if all(len(name) == 1 for name in names):
        return Alphabet(map("".join, product(names, repeat=order)), "context")
    names = [repr(name) if " " in name else name for name in names]
    return Alphabet(map(" ".join, product(names, repeat=order)), "context")


def with_contexts(symbols: Integers, offsets: Integers, n_symbols: int, order: int) -> Integers:
    """The code of each symbol in its context, given plain codes in which M is a missing step.

    Two codes follow the last: one for a symbol whose context is unknown, and one for no symbol.
    """
    n_codes = n_symbols ** (order + 1)
    codes: Integers = np.empty(len(symbols), np.min_scalar_type(n_codes + 1))
    for start in range(order, len(codes), _BLOCK_STEPS):
        block = codes[start : start + _BLOCK_STEPS]
        digits = symbols[start - order : start + len(block)].astype(codes.dtype, copy=False)
        block[:] = digits[: len(block)]
        for place in range(1, order + 1):
            block *= n_symbols
            block += digits[place : place + len(block)]
    has_gaps = symbols.max(initial=0) == n_symbols
    gaps = np.flatnonzero(symbols == n_symbols) if has_gaps else offsets[:0]
    fresh_starts = np.concatenate([offsets[:-1], gaps + 1])
    for lag in range(order):
        codes[fresh_starts[fresh_starts < len(codes) - lag] + lag] = n_codes
    codes[gaps] = n_codes + 1
    return codes


def context_features(codes: Integers, probabilities: Floats, n_states: int) -> Floats:
    """T×F: each symbol, beside how it departs from what `probabilities` expect in its context."""
    n_contexts, n_symbols = probabilities.shape
    symbols = np.where(codes < probabilities.size, codes % n_symbols, n_symbols)
    width = min(probabilities.size, _MOST_PROJECTIONS)
    seen, places = np.unique(np.minimum(codes // n_symbols, n_contexts), return_inverse=True)
    rows = probabilities[np.minimum(seen, n_contexts - 1)]
    # A random projection of each code's indicator keeps distances, whatever the table's size.
    points = np.random.default_rng(0).standard_normal((len(seen), n_symbols, width))
    points -= np.einsum("cm,cmf->cf", rows, points)[:, None]
    points[seen == n_contexts] = 0
    departures = points[places, np.minimum(symbols, n_symbols - 1)] / np.sqrt(width)
    return np.hstack([embed(symbols, n_symbols, n_states), departures])
