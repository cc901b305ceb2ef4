"""The hidden Markov model, and every question that can be put to it."""

# "Sequences, or anything else" is an overlap that is meant.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

import numpy as np

from hmmx import inference
from hmmx.arrays import Floats
from hmmx.data.alphabet import Alphabet, Name
from hmmx.display import Displayed, Table
from hmmx.emissions import Emissions
from hmmx.errors import HMMError, suggestion
from hmmx.frozen import Frozen
from hmmx.parameters.structure import read_structure

if TYPE_CHECKING:
    from hmmx import engine
    from hmmx.data.sequences import Sequences
    from hmmx.inference.results import Batch, Forecast, Path, Paths, Trellis, Trellises
    from hmmx.inference.stream import Stream

Method: TypeAlias = Literal["auto", "forward", "backward"]
Seed: TypeAlias = "int | np.random.Generator | None"


class HMM(Frozen, Displayed):
    """A hidden Markov model: valid from construction, immutable and picklable.

    Probabilities are arrays, or mappings by name that may leave out their zeros. In each method,
    `x` is one sequence (a list, string, array, series or data frame) or a `Sequences`, for which
    the answer has an entry for each sequence. None and NaN are missing observations.

    Args:
        start: K; P(first state).
        transitions: K×K, dense or SciPy sparse; `transitions[i][j]` is P(next = j | now = i).
        emissions: a family, such as `Categorical` or `Gaussian`.
        states: the K names. By default those in the mappings, or else 0, 1, 2…
        end: K; P(stop | state). Each row of `transitions` then sums to 1 with its `end`.

    Attributes:
        numbers: "start", "transitions" and any "end" as they were typed.
        alphabet: the names of the states, with their translation to and from indices.
    """

    def __init__(
        self,
        start: Any,
        transitions: Any,
        emissions: Emissions,
        states: Iterable[object] | Alphabet | None = None,
        end: Any = None,
    ) -> None:
        if not isinstance(emissions, Emissions):
            raise HMMError(
                f"emissions must be a family with its parameters, not {emissions!r:.60}. "
                "For a table of symbol probabilities, use hmmx.Categorical(table)."
            )
        if not hasattr(emissions, "n_states"):
            raise HMMError(
                f"{type(emissions).__name__} has no n_states. "
                "Set it, or read each parameter with self.per_state in the constructor."
            )
        self.alphabet, self.numbers = read_structure(
            start, transitions, end, states, emissions.states or emissions.n_states
        )
        self.states: tuple[Name, ...] = self.alphabet.names
        self.n_states = len(self.states)
        self.start: Floats = self.numbers["start"].values
        self.transitions: Any = self.numbers["transitions"].values
        self.end: Floats | None = None if end is None else self.numbers["end"].values
        self.emissions = emissions.for_states(self.alphabet)

    def __setattr__(self, name: str, value: object) -> None:
        if "emissions" in vars(self):  # Once built, even a new name, such as transmat_, is refused.
            self.__delattr__(name)
        super().__setattr__(name, value)

    def replace(self, **changes: Any) -> HMM:
        """A copy with some of the constructor's arguments changed. New `states` rename the old."""
        kept = {"end": None, **self.numbers, "emissions": self.emissions, "states": self.alphabet}
        if unknown := sorted(changes.keys() - kept.keys()):
            raise HMMError(f"a model has no {unknown[0]!r}. {suggestion(unknown[0], kept)}")
        return HMM(**{**kept, **changes})

    @cached_property
    def chain(self) -> engine.Chain:
        """The start, transitions and end, laid out for the engine."""
        from hmmx import engine

        return engine.Chain(self.start, self.transitions, self.end)

    @overload
    def log_likelihood(self, x: Sequences, method: Method = "auto") -> Floats: ...
    @overload
    def log_likelihood(self, x: object, method: Method = "auto") -> float: ...
    def log_likelihood(self, x: object, method: Method = "auto") -> Any:
        """log P(x), or -inf if x is impossible. Every method gives the same value."""
        return inference.likelihoods.log_likelihood(self, x, method)

    @overload
    def likelihood(self, x: Sequences, method: Method = "auto") -> Floats: ...
    @overload
    def likelihood(self, x: object, method: Method = "auto") -> float: ...
    def likelihood(self, x: object, method: Method = "auto") -> Any:
        """P(x). It is an error if a float cannot hold the value: use `log_likelihood`."""
        return inference.likelihoods.likelihood(self, x, method)

    @overload
    def step_log_likelihoods(self, x: Sequences) -> Sequences: ...
    @overload
    def step_log_likelihoods(self, x: object) -> Floats: ...
    def step_log_likelihoods(self, x: object) -> Any:
        """log P(xₜ | earlier x) for each t. They sum to log P(x), so the last includes `end`."""
        return inference.likelihoods.step_log_likelihoods(self, x)

    @overload
    def forward(self, x: Sequences) -> Trellises: ...
    @overload
    def forward(self, x: object) -> Trellis: ...
    def forward(self, x: object) -> Any:
        """The `Trellis` of αₜ(i) = P(x up to t, state i at t)."""
        return inference.likelihoods.trellis(self, x, "α")

    @overload
    def backward(self, x: Sequences) -> Trellises: ...
    @overload
    def backward(self, x: object) -> Trellis: ...
    def backward(self, x: object) -> Any:
        """The `Trellis` of βₜ(i) = P(x after t | state i at t)."""
        return inference.likelihoods.trellis(self, x, "β")

    def log_joint(self, x: object, path: object) -> Any:
        """log P(x, path), for a path of state names, `Indices` or a `Path`."""
        return inference.paths.log_joint(self, x, path)

    def log_path_probability(self, path: object) -> Any:
        """log P(path), whatever is observed."""
        return inference.paths.log_path_probability(self, path)

    @overload
    def filter(self, x: Sequences) -> Sequences: ...
    @overload
    def filter(self, x: object) -> Floats: ...
    def filter(self, x: object) -> Any:
        """T×K: P(state at t | x up to t). It uses only the past, as a backtest must."""
        return inference.posteriors.filter_states(self, x)

    @overload
    def smooth(self, x: Sequences) -> Sequences: ...
    @overload
    def smooth(self, x: object) -> Floats: ...
    def smooth(self, x: object) -> Any:
        """T×K: P(state at t | all of x). It uses the future: for a backtest, use `filter`."""
        return inference.posteriors.smooth_states(self, x)

    @overload
    def smooth_pairs(self, x: Sequences) -> Sequences: ...
    @overload
    def smooth_pairs(self, x: object) -> Floats: ...
    def smooth_pairs(self, x: object) -> Any:
        """(T − 1)×K×K: P(state i at t, state j at t + 1 | all of x)."""
        return inference.posteriors.smooth_pairs(self, x)

    def expected_transitions(self, x: object) -> Any:
        """K×K: the sum of `smooth_pairs` over time. It is sparse if the transitions are."""
        return inference.posteriors.expected_transitions(self, x)

    @overload
    def viterbi(self, x: Sequences) -> Paths: ...
    @overload
    def viterbi(self, x: object) -> Path: ...
    def viterbi(self, x: object) -> Any:
        """The most probable `Path`."""
        return inference.paths.viterbi(self, x)

    @overload
    def best_paths(self, x: Sequences, n: int) -> Batch[list[Path]]: ...
    @overload
    def best_paths(self, x: object, n: int) -> list[Path]: ...
    def best_paths(self, x: object, n: int) -> Any:
        """A list of the n most probable paths, best first; fewer, if fewer are possible."""
        return inference.paths.best_paths(self, x, n)

    @overload
    def posterior_path(self, x: Sequences) -> Paths: ...
    @overload
    def posterior_path(self, x: object) -> Path: ...
    def posterior_path(self, x: object) -> Any:
        """The `Path` of each step's most probable state. As a whole it may be impossible."""
        return inference.paths.posterior_path(self, x)

    @overload
    def sample_paths(self, x: Sequences, n: int = 1, rng: Seed = None) -> Batch[Paths]: ...
    @overload
    def sample_paths(self, x: object, n: int = 1, rng: Seed = None) -> Paths: ...
    def sample_paths(self, x: object, n: int = 1, rng: Seed = None) -> Any:
        """n paths drawn from P(path | x), as `Paths`."""
        return inference.paths.sample_paths(self, x, n, rng)

    def sample(
        self, length: int | None = None, rng: Seed = None, *, n_sequences: int | None = None
    ) -> Any:
        """A `Sample` of observations and states; with `n_sequences`, a `Batch` of them.

        A model with `end` runs until it ends, or for `length` steps if that comes first.
        """
        return inference.simulation.sample(self, length, n_sequences, rng)

    @overload
    def forecast(self, x: Sequences, steps: int = 1) -> Batch[Forecast]: ...
    @overload
    def forecast(self, x: object, steps: int = 1) -> Forecast: ...
    def forecast(self, x: object, steps: int = 1) -> Any:
        """A `Forecast` of the steps that follow x."""
        return inference.forecasts.forecast(self, x, steps)

    def stationary(self) -> Floats:
        """The long-run share of time in each state. It is an error if that is not unique."""
        return inference.longrun.stationary(self)

    def stream(self, lag: int = 0) -> Stream:
        """A `Stream` that takes observations as they arrive, and reports each `lag` steps later."""
        return inference.stream.Stream(self, lag)

    def _headline(self) -> str:
        plural = "s" * (self.n_states > 1)
        return f"HMM with {self.n_states:,} state{plural} and {self.emissions.family} emissions"

    def _tables(self) -> list[Table]:
        tables = [
            Table(name, self.states, self.states if name == "transitions" else None, each.values)
            for name, each in self.numbers.items()
        ]
        return tables + _parameter_tables(self.emissions, self.states)


def _parameter_tables(emissions: Emissions, states: Any, prefix: str = "") -> list[Table]:
    """A table for each parameter that has a row for each state, also in nested families."""
    tables = []
    for name, value in emissions.parameters().items():
        if isinstance(value, np.ndarray) and value.shape[:1] == (len(states),):
            columns = getattr(emissions, "symbols", None)
            tables.append(Table(prefix + name, states, columns, value))
        elif isinstance(value, dict | list | tuple):
            for key, part in value.items() if isinstance(value, dict) else enumerate(value):
                if isinstance(part, Emissions):
                    tables += _parameter_tables(part, states, f"{prefix}{key}: ")
    return tables
