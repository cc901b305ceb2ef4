"""The E step: the likelihood of some data, and the sums that an update or a gradient needs.

The engine's posteriors are the derivatives of the log-likelihood by each log density and each log
transition. So one pass serves Baum-Welch and direct maximisation alike.
"""

from __future__ import annotations

from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from hmmx import engine
from hmmx.arrays import Floats
from hmmx.data.sequences import StepError
from hmmx.expansion import Expansion, expand_for
from hmmx.inference.problem import require_possible
from hmmx.model import HMM
from hmmx.parameters.derivatives import Derivatives, prefixed
from hmmx.parts import Encoded
from hmmx.sums import Statistics, total

Wanted: TypeAlias = Literal["score", "chain", "update", "gradient", "information", "possible"]
"""The score alone; sums for the start and transitions; or those and, for the emissions, their
statistics, their first derivatives, or their first and second. "possible" is as "update", but with
every density that is not 0 taken as 1."""

# glibc hands freed memory back to the system, beyond twice the largest block that it has seen
# freed (see mallopt(3)). Each E step would then fault in the same pages again, which can double
# the time of a fit. So we free one block of 16 MB now. It is never touched, and so costs nothing.
np.empty(1 << 24, np.uint8)


class Expected(NamedTuple):
    """What the E step finds. Each field adds across sequences, times their weights."""

    log_likelihood: float
    start: Statistics | None = None  # None, as are the rest, if the data was only scored.
    transitions: Statistics | None = None
    lasts: Floats | None = None  # The posteriors of last steps.
    emissions: Statistics | None = None


def e_step(model: HMM, encoded: Encoded, weights: Floats | None, wanted: Wanted) -> Expected:
    expansion = expand_for(model, encoded)
    scores, emissions = expansion.own_scores(encoded), expansion.emissions
    offsets, values = encoded.data.offsets, encoded.data.values
    if wanted == "score" or not len(values):
        by_sequence = expansion.log_likelihoods(scores, offsets)
        return Expected(_total(expansion, scores, encoded, weights, by_sequence))

    if wanted == "possible":
        scores = engine.LogScores(partial(_log_possibilities, scores, emissions.n_states))

    def sums(start: int, stop: int, posteriors: Floats) -> Statistics:
        if wanted in ("update", "possible"):
            return emissions.statistics(values[start:stop], posteriors)
        return emissions.derivatives(values[start:stop], posteriors, wanted == "information")

    prepared, transitions = model.prepared(encoded), model.transition_part
    of_emissions = None if wanted == "chain" else sums
    of_moves = transitions.pair_statistics(prepared.get("transitions"))
    found = expansion.forward_backward(scores, offsets, weights, of_emissions, of_moves)
    return Expected(
        _total(expansion, scores, encoded, weights, found.log_likelihoods),
        model.start_part.statistics(found.start, prepared.get("start"), offsets),
        transitions.statistics(found, prepared.get("transitions")),
        found.end,
        total(found.statistics),
    )


def derivatives(model: HMM, expected: Expected) -> Derivatives:
    """Those of the log-likelihood by every parameter, from an E step that was asked for them."""
    start, transitions = model.start_part, model.transition_part
    assert expected.start is not None
    assert expected.transitions is not None
    of_moves = start.transition_derivatives(expected.start, transitions, expected.transitions)
    return (
        prefixed(start.prefix, start.derivatives(expected.start))
        | prefixed(transitions.prefix, of_moves)
        | (expected.emissions or {})
    )


def _log_possibilities(scores: engine.Scores, n_states: int, start: int, stop: int) -> Floats:
    return np.where(engine.log_table(scores, stop - start, n_states, start) > -np.inf, 0, -np.inf)


def _total(
    expansion: Expansion,
    scores: engine.Scores,
    encoded: Encoded,
    weights: Floats | None,
    by_sequence: Floats,
) -> float:
    weighted: Any = by_sequence if weights is None else by_sequence * weights
    if (result := float(np.add.reduce(weighted))) > -np.inf:
        return result
    try:
        chain, scores = expansion.chain, expansion.spread(scores)
        require_possible(chain, scores, encoded.data, by_sequence, encoded.is_many)
    except StepError as error:
        if encoded.labels is None:
            raise
        subject = f"given the labels, {error.subject}"
        raise StepError(subject, error.index, error.complaint, error.sequence) from None
    return result
