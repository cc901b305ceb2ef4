"""Inference on arrays. The engine knows no names, files or families, and trusts its input.

Every function takes a `Chain`, some emission `Scores`, and `offsets`: sequence n is the steps from
offsets[n] to offsets[n + 1]. An impossible sequence scores -inf, and its rows mean nothing.
"""

from hmmx.engine.chain import Chain
from hmmx.engine.filtering import advance, beliefs, step_log_likelihoods
from hmmx.engine.likelihood import log_likelihoods
from hmmx.engine.scores import (
    CorrelatedScores,
    LogScores,
    NormalScores,
    Scores,
    SymbolScores,
    SymbolTable,
    TabulatedScores,
    log_table,
)
from hmmx.engine.smoothing import Expectations, expectations, smooth
from hmmx.engine.tables import log_backward, log_forward
from hmmx.engine.transitions import Edges
from hmmx.engine.viterbi import viterbi

__all__ = [
    "Chain",
    "CorrelatedScores",
    "Edges",
    "Expectations",
    "LogScores",
    "NormalScores",
    "Scores",
    "SymbolScores",
    "SymbolTable",
    "TabulatedScores",
    "advance",
    "beliefs",
    "expectations",
    "log_backward",
    "log_forward",
    "log_likelihoods",
    "log_table",
    "smooth",
    "step_log_likelihoods",
    "viterbi",
]
