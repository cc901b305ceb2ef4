"""Inference on observations as they arrive."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from typing import Any, NamedTuple

import numpy as np

from hmmx import limits
from hmmx.arrays import Floats
from hmmx.data.chronology import latest_date
from hmmx.data.frames import as_array
from hmmx.data.sequences import Indices, Sequences, StepError, steps_of
from hmmx.engine.streaming import StreamState
from hmmx.errors import HMMError
from hmmx.expansion import Expansion, expand
from hmmx.inference.problem import Model, cannot_end, impossible, whole_number
from hmmx.parameters.reading import with_labels
from hmmx.parts import Encoded


class _History(NamedTuple):
    """The last rows as they were given, and their labels, for a model whose steps look back."""

    model: Model
    lookback: int
    rows: Any = ()
    labels: tuple[Any, ...] = ()

    def followed_by(self, chunk: Any, labels: Any) -> tuple[Encoded, _History]:
        """The chunk, encoded as the sequel of these rows, and the history after it."""
        model, n_old = self.model, len(self.rows)
        if not self.lookback:
            return model.encode(chunk, labels), self
        rows = steps_of([self.rows, chunk] if n_old else [chunk], model.emissions.is_value)
        if labels is not None:
            labels = [*self.labels, *steps_of([labels], model.alphabet.is_value)]
        elif any(each is not None for each in self.labels):
            labels = [*self.labels, *[None] * (len(rows) - n_old)]
        encoded = model.encode(rows, labels).rows(slice(n_old, None), [0, len(rows) - n_old])
        kept = np.arange(max(len(rows) - self.lookback, 0), len(rows))
        known = tuple(None if labels is None else labels[step] for step in kept)
        return encoded, self._replace(rows=rows[kept], labels=known)


class Stream:
    """Filtering and fixed-lag smoothing, in memory that does not grow with the data.

    The posterior of step t becomes final `lag` steps later, as P(state at t | x up to t + lag).
    How the data is cut into chunks makes no difference.

    Attributes:
        log_likelihood: log P(the observations so far); after `finish`, with the end probability.
        step_log_likelihoods: log P(xₜ | earlier x) for each step of the latest chunk.
        belief: P(state now | the observations so far); before the first, the start distribution,
            or NaN if that depends on covariates.
        n_steps: the number of observations so far.
    """

    def __init__(self, model: Model, lag: int = 0) -> None:
        self.model, self.lag = model, whole_number("lag", lag)
        self.log_likelihood, self.n_steps, self.is_finished = 0.0, 0, False
        self.step_log_likelihoods: Floats = np.empty(0)
        self._history = _History(model, model.lookback)
        self._n_columns = model.emissions.n_features + len(model.reads)
        start, size = model.start_part, model.n_states
        first = np.full(size, np.nan) if start.varies else start.probabilities(None, None)
        is_markov = model.transition_part.is_markov
        self._expansion: Expansion | None = None
        self._date: np.datetime64 | None = None
        self._progress = StreamState(self.lag, keeps_logs=not is_markov)
        self.belief: Floats = model.by_group(first)

    def update(self, chunk: Any, *, labels: Any = None) -> Floats:
        """Take one observation or several. Returns the posteriors that became final, a row each.

        A chunk that is invalid or impossible raises an error and leaves the stream as it was.
        `labels` are the chunk's known states, if any.
        The error's index counts from the start of the stream.
        """
        if self.is_finished:
            raise HMMError("this stream is finished. Start another with model.stream().")
        encoded, history = self._encode(chunk, labels)
        date = latest_date(chunk, self._date)
        if not (length := len(encoded.data.values)):
            self.step_log_likelihoods = np.empty(0)
            return self._no_rows()
        expansion = self._expansion
        if expansion is None or self.model.transition_part.varies:
            expansion = expand(self.model, self.model.chain_for(encoded))
        size = expansion.chain.n_states
        limits.check_size("the posteriors", length, size, remedy="Use smaller chunks.")
        own_scores = expansion.own_scores(encoded)
        expansion, before = expansion.for_stream(self._progress, own_scores, length)
        chain, scores = expansion.chain, expansion.spread(own_scores)
        progress, final, log_likelihoods = before.update(chain, scores, length)
        if progress is before:
            raise impossible(self.n_steps + int((log_likelihoods == -np.inf).argmax()))
        self._keep(progress, expansion)
        if not self.n_steps and (start := self.model.start_part).varies:
            history = history._replace(model=self.model.with_parts(start=start.passed()))
        self._history, self._date = history, date
        self.step_log_likelihoods = log_likelihoods
        self.log_likelihood += np.add.reduce(log_likelihoods).item()
        self.n_steps += length
        return expansion.reported(final)

    def finish(self) -> Floats:
        """Declare the sequence complete. Returns the posteriors of the last `lag` steps."""
        if self.is_finished:
            return self._no_rows()
        expansion = self._expansion
        if self.model.transition_part.end is not None:
            if expansion is None or (log_end := expansion.chain.log_end) is None:
                raise HMMError(
                    "the stream is empty, which has probability 0 in a model with an end."
                )
            progress, log_ending = self._progress.ended(log_end)
            if log_ending == -np.inf:
                raise cannot_end(self.n_steps - 1)
            self._keep(progress, expansion)
            self.log_likelihood += log_ending
        self.is_finished = True
        pending = self._progress.pending()
        return self._no_rows() if pending is None or not expansion else expansion.reported(pending)

    def _keep(self, progress: StreamState, expansion: Expansion) -> None:
        assert progress.belief is not None
        self._progress, self._expansion = progress, expansion
        self.belief = expansion.reported(progress.belief)

    def _encode(self, chunk: Any, labels: Any) -> tuple[Encoded, _History]:
        if isinstance(chunk, Sequences):
            raise HMMError("a stream follows one sequence. Start one for each.")
        if labels is not None and (isinstance(labels, Set) or np.isscalar(labels)):
            labels = [labels]
        try:
            return self._history.followed_by(_as_sequence(chunk, self._n_columns), labels)
        except StepError as error:
            index = self.n_steps + error.index - len(self._history.rows)
            raise StepError(error.subject, index, error.complaint) from None

    def _no_rows(self) -> Floats:
        return np.empty((0, len(self.belief)))

    def __repr__(self) -> str:
        return (
            f"<Stream: {self.n_steps:,} steps, lag {self.lag}, "
            f"log-likelihood {self.log_likelihood:.10g}{', finished' * self.is_finished}>"
        )


def _as_sequence(chunk: Any, n_features: int) -> Any:
    """A single observation as a sequence of one step; a sequence as it is."""
    if isinstance(chunk, (float, int)):
        return [chunk]
    if isinstance(chunk, str | Indices):
        return chunk
    if n_features > 1 and getattr(chunk, "ndim", None) == 1:
        chunk = with_labels(chunk)  # A row of a pandas frame.
    if isinstance(chunk, Mapping):
        return {
            name: _as_sequence([v] if isinstance(v, str) else v, 1) for name, v in chunk.items()
        }
    if isinstance(chunk, np.ndarray | np.void) and not chunk.ndim:
        return np.reshape(chunk, 1)
    if not isinstance(chunk, Iterable) and not hasattr(chunk, "__len__"):
        return [chunk]
    if n_features > 1:
        steps = as_array(chunk)
        is_flat = steps.ndim == 1 and not steps.dtype.names and len(steps) == n_features
        is_row = is_flat and all(isinstance(v, str) or not isinstance(v, Iterable) for v in steps)
        return steps[None] if is_row else steps
    return chunk
