"""A model and checked data, ready for the engine; and the checks that every question shares."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np

from hmmx import engine, limits
from hmmx.arrays import Floats, Integers, slices
from hmmx.data.sequences import Sequences, StepError
from hmmx.emissions import Emissions
from hmmx.errors import HMMError
from hmmx.expansion import Expansion, expand_for
from hmmx.parts import Encoded, Parts

_CELLS_PER_BLOCK = 1 << 20


_Answer = TypeVar("_Answer")

Model: TypeAlias = Parts[Emissions]
Question: TypeAlias = Callable[[engine.Chain, engine.Scores, Integers], _Answer]


class Problem:
    """One sequence or many under a model. Inside, it is always many; `answer` tells them apart.

    Attributes:
        states: the names that results use.
        chain, scores: the engine's, which may have more states. `expansion` projects them back.
    """

    def __init__(self, model: Model, x: Any, labels: Any = None) -> None:
        self.model, self.emissions, self.states = model, model.emissions, model.reported
        self.encoded = encoded = x if isinstance(x, Encoded) else model.encode(x, labels)
        self.data, self.is_many = encoded.data, encoded.is_many
        self.offsets, self.n_steps = self.data.offsets, len(self.data.values)
        self._use(expand_for(model, encoded))

    def look_ahead(self, n_steps: int) -> None:
        """Allow for stays that go on for so many steps after the data."""
        if not self.model.transition_part.is_markov:
            self._use(expand_for(self.model, self.encoded, n_steps))

    def _use(self, expansion: Expansion) -> None:
        self.expansion, self.chain = expansion, expansion.chain
        self.scores = expansion.scores(self.encoded)

    def solved(
        self, question: Question[_Answer], logs: Callable[[_Answer], Floats] = np.asarray
    ) -> _Answer:
        """The engine's answer, with any cut-off on stays raised until these logs are exact."""
        if self.expansion.to_states is None:
            return question(self.chain, self.scores, self.offsets)

        def ask(expansion: Expansion) -> _Answer:
            self._use(expansion)
            return question(self.chain, self.scores, self.offsets)

        expansion, answer = self.expansion.solved(ask, logs)
        self._use(expansion)
        return answer

    def make_exact(self) -> None:
        """Raise any cut-off until posteriors are exact.

        It goes by each step's likelihood, since in the total one huge outlier would hide the rest.
        """
        if self.expansion.may_be_inexact:
            self.solved(engine.step_log_likelihoods)

    def answer(self, rows: Any) -> Any:
        """Something with a row for each step, in the form that the data came in."""
        return self.data.with_values(rows) if self.is_many else rows

    def last_steps(self) -> Integers:
        """The last step of each sequence that has one."""
        return self.offsets[1:][self.data.lengths > 0] - 1

    def check_table(self, what: str, is_projected: bool = False) -> None:
        n_columns = len(self.states) if is_projected else self.chain.n_states
        remedy = "Take fewer steps at a time, or use a stream."
        limits.check_size(what, self.n_steps, n_columns, remedy=remedy)

    def require_possible(self, log_likelihoods: Floats, finished: bool = True) -> None:
        chain = self.chain if finished else self.chain.unfinished
        require_possible(chain, self.scores, self.data, log_likelihoods, self.is_many)


def require_possible(
    chain: engine.Chain,
    scores: engine.Scores,
    data: Sequences,
    log_likelihoods: Floats,
    is_many: bool = True,
) -> None:
    """Raise an error that names the first impossible sequence, and where it becomes impossible."""
    if not len(log_likelihoods) or log_likelihoods[n := int(log_likelihoods.argmin())] > -np.inf:
        return
    name = data.name(n) if is_many else None
    start, stop = data.offsets[n : n + 2]
    if start == stop:
        subject = "the sequence" if name is None else f"sequence {name!r}"
        raise HMMError(f"{subject} is empty, which has probability 0 in a model with an end.")
    steps = engine.step_log_likelihoods(chain.unfinished, scores, data.offsets)[start:stop]
    if steps.min() > -np.inf:
        raise cannot_end(len(steps) - 1, name)
    raise impossible(int(steps.argmin()), name)


class ImpossibleStepError(StepError):
    """The data is valid, but has probability 0."""


def impossible(index: int, sequence: object = None) -> StepError:
    complaint = (
        "has probability 0: no state that can be reached there emits it. "
        "Check the data, or the zeros in the model."
    )
    return ImpossibleStepError("the observation", index, complaint, sequence)


def cannot_end(index: int, sequence: object = None) -> StepError:
    complaint = (
        "has probability 0: no state that can be reached there may end. "
        "For data that is unfinished, use filter."
    )
    return ImpossibleStepError("ending", index, complaint, sequence)


def blocks(n_steps: int, n_states: int) -> list[slice]:
    """Ranges of steps whose tables are small enough to keep memory bounded."""
    return slices(n_steps, 1 + _CELLS_PER_BLOCK // n_states)


def whole_number(name: str, value: Any, least: int = 0) -> int:
    if (
        isinstance(value, bool)
        or not hasattr(value, "__index__")
        or np.ndim(value)
        or value < least
    ):
        raise HMMError(f"{name} is {value!r:.60}. Give a whole number, {least} or more.")
    return operator.index(value)


def generator(rng: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise HMMError(
            f"rng is {rng!r:.60}. Give a seed (a whole number, 0 or more) or a NumPy Generator."
        ) from None
