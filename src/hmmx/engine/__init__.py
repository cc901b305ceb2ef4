"""Inference on arrays. The engine knows no names or files, and trusts its input.

Every function takes a `Chain`, some emission `Scores`, and `offsets`: sequence n is the steps from
offsets[n] to offsets[n + 1]. An impossible sequence scores -inf, and its rows mean nothing.
"""

from hmmx.engine.chain import Chain
from hmmx.engine.edges import Edges
from hmmx.engine.filtering import advance, beliefs, predictions, step_log_likelihoods
from hmmx.engine.forward_backward import Expectations, forward_backward, smooth
from hmmx.engine.likelihood import log_likelihoods
from hmmx.engine.listed import Listed
from hmmx.engine.scores import (
    LogScores,
    NormalScores,
    Scores,
    SharedScores,
    SymbolScores,
    SymbolTable,
    TableScores,
    TabulatedScores,
    log_table,
)
from hmmx.engine.trellises import log_backward, log_forward
from hmmx.engine.varying import Blocks, Stack
from hmmx.engine.viterbi import viterbi

__all__ = [
    "Blocks",
    "Chain",
    "Edges",
    "Expectations",
    "Listed",
    "LogScores",
    "NormalScores",
    "Scores",
    "SharedScores",
    "Stack",
    "SymbolScores",
    "SymbolTable",
    "TableScores",
    "TabulatedScores",
    "advance",
    "beliefs",
    "forward_backward",
    "log_backward",
    "log_forward",
    "log_likelihoods",
    "log_table",
    "predictions",
    "smooth",
    "step_log_likelihoods",
    "viterbi",
]
