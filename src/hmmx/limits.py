"""Sizes past which input is refused, before anything is allocated. All lie above real use."""

import math

from hmmx.errors import HMMError

MAX_STATES = 1_000_000
MAX_STATES_FROM_NOTHING = 2_000
"""States in a fit with no starting model, whose transitions are dense."""
MAX_EXPANDED_STATES = 100_000
"""The ages of all states' stays, or the histories of an autoregression."""
MAX_EXPANDED_MOVES = 10_000_000
MAX_AR_ORDER = 15
MAX_DIRECT_PARAMETERS = 2_000
"""Free parameters in direct maximisation, which holds a matrix of as many rows and columns."""
MAX_RESTARTS = 10_000
MAX_REFITS = 1_000_000
"""In one bootstrap, which keeps every refitted model."""
MAX_FEATURES_FROM_FEW_STEPS = 50
"""Features with full covariance in a fit from nothing that has too few steps to estimate it."""
MAX_CONTINUOUS_STATES = 200
"""States of `Rates`, which needs a K×K matrix exponential for each distinct gap."""
MAX_WEIGHT = 10**30
"""Of a sequence in a fit. Past it, expected counts can overflow."""
MAX_SYMBOLS = 10_000_000
MAX_SYMBOL_ORDER = 22
"""Earlier symbols on which one depends. A state's table also has at most MAX_SYMBOLS entries."""
MAX_PARAMETER_CELLS = 500_000_000
"""Entries in one dense table of parameters: 4 GB."""
MAX_RESULT_CELLS = 2_000_000_000
"""Entries in one result, such as T×K posteriors: 16 GB."""
MAX_DECODED_CELLS = 16_000_000_000
"""T × K in a Viterbi search, whose seams can take a byte for each if K is in the thousands."""
MAX_SAMPLED_STEPS = 500_000_000
MAX_MODEL_FILE_BYTES = 256 * 2**20
MAX_CHECK_TABLE_CHARACTERS = 1_000_000
MAX_NESTING = 32
"""Depth of the lists and mappings in a model file or a parameter."""
MAX_RANKED_CELLS = 250_000_000
"""n × T × K in a search for the n best paths: 1 GB."""

MAX_FORMULA_CHARACTERS = 4_000
MAX_FORMULA_PRODUCTS = 20_000
"""Products that a formula's operators expand to, before repeats are merged."""
MAX_TERMS = 1_000
"""Columns that a formula makes, counting each level of a factor."""
MAX_LOGIT_CURVATURES = 50_000_000
"""Second derivatives in a fit of a Logit: K³ × terms² for transitions."""

MAX_WORKED_STATES = 20
MAX_WORKED_STEPS = 500
MAX_WORKED_TERMS = 10_000
"""T × K × K in a worked solution."""
MAX_WORKED_PATHS = 1024
MAX_WORKED_DIGITS = 30_000
"""Length of the exact numbers in a worked solution; more, within the next limit."""
MAX_WORKED_EFFORT = 2 * 10**12
"""Terms × digits² in a worked solution whose numbers are longer than that."""

MAX_TAGS = 4_000
MAX_TAGGER_FILE_SIZE = 500_000_000
"""In characters."""


def check_size(what: str, *shape: int, limit: int = MAX_RESULT_CELLS, remedy: str) -> None:
    """Refuse a table of this shape if it has more than `limit` entries."""
    if math.prod(shape) > limit:
        size = " × ".join(f"{length:,}" for length in shape)
        raise HMMError(f"{what} would have {size} entries; the limit is {limit:,}. {remedy}")
