"""The hidden Markov model, and every question that can be put to it."""

# "Sequences, or anything else" is an overlap that is meant.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

import numpy as np

from hmmx import inference
from hmmx.arrays import Floats
from hmmx.data.alphabet import Alphabet, Name
from hmmx.data.columns import read_column_names
from hmmx.data.groups import Groups
from hmmx.display import Displayed, Table
from hmmx.emissions import Emissions, Regression
from hmmx.emissions.base import Family
from hmmx.emissions.marked import for_all_states, unmarked_states
from hmmx.emissions.tables import parameter_tables
from hmmx.errors import HMMError, suggestion
from hmmx.parameters.probabilities import warn_of_rounded_rows
from hmmx.parameters.reading import Numbers
from hmmx.parts import Parts
from hmmx.transitions import Durations, Rates, Transitions
from hmmx.transitions.longrun import unique_stationary_distribution
from hmmx.transitions.structure import read_structure

if TYPE_CHECKING:
    from hmmx.data.sequences import Sequences
    from hmmx.inference.results import (
        Batch,
        Forecast,
        Forecasts,
        Path,
        Paths,
        Sample,
        Trellis,
        Trellises,
    )
    from hmmx.inference.stream import Stream

Method: TypeAlias = Literal["auto", "forward", "backward"]
Seed: TypeAlias = "int | np.random.Generator | None"


class HMM(Parts[Family], Displayed):
    """A hidden Markov model: valid from construction, immutable and picklable.

    Probabilities are arrays, or mappings by name that may leave out their zeros. In each method,
    `x` is one sequence (a list, string, array, series or data frame) or a `Sequences`, for which
    the answer has an entry for each sequence. None and NaN are missing observations.

    `labels`, shaped like x, give what is known of each step's state: its name, a set of names, or
    None. Posteriors and paths are then given the labels too, and a likelihood is P(x, labels).

    Args:
        start: K; P(first state). Or "uniform"; or "stationary", to follow the transitions.
        transitions: K×K, dense or SciPy sparse; `transitions[i][j]` is P(next = j | now = i).
        emissions: a family, such as `Categorical` or `Gaussian`.
        states: the K names. By default those in the mappings, or else 0, 1, 2…
        end: K; P(stop | state). Each row of `transitions` then sums to 1 with its `end`.
        columns: the names of the columns that hold the observations. A frame is then matched by
            these names, and an array still goes by position.
        rescale: whether a rounded row, such as 0.333, 0.666, is divided by its sum. By default it
            is, with a warning. With False it is used as typed, as a course's answers do.
        groups: lists of states by the name of their group. Results then show the groups.
    """

    def __init__(
        self,
        start: Any,
        transitions: Any,
        emissions: Family,
        states: Iterable[object] | Alphabet | None = None,
        end: Any = None,
        columns: str | Iterable[object] | None = None,
        rescale: bool | None = None,
        groups: Mapping[Any, Iterable[object]] | None = None,
    ) -> None:
        if rescale is not None and not isinstance(rescale, bool):
            raise HMMError(f"rescale is {rescale!r:.60}. Give true or false.")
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
        self.alphabet, start_part, transition_part = read_structure(
            start, transitions, end, states, _emitting(emissions, transitions)
        )
        if columns is not None and isinstance(emissions, Regression):
            emissions, columns = emissions.replace(response=columns), None
        self.columns = None if columns is None else _read_columns(columns, emissions)
        self.rescale = rescale is not False
        self.groups_of_states = None if groups is None else Groups.read(groups, self.alphabet)
        if emissions.n_earlier_states and isinstance(transition_part, Durations | Rates):
            kind = type(transition_part).__name__
            raise HMMError(f"{kind} and an autoregression (ar=) cannot be in one model.")
        emissions = for_all_states(emissions, self.alphabet, transition_part.markers)
        if not self.rescale:
            start_part, transition_part = start_part.unscaled(), transition_part.unscaled()
            emissions = emissions.unscaled()
        self.start_part, self.transition_part = start_part, transition_part
        self.emissions = emissions
        if rescale is None:
            typed = {path: each.part.numbers[each.name] for path, each in self.declared().items()}
            warn_of_rounded_rows(typed, self.alphabet)

    @property
    def states(self) -> tuple[Name, ...]:
        return self.alphabet.names

    @property
    def groups(self) -> dict[Name, list[Name]] | None:
        groups = self.groups_of_states
        return None if groups is None else groups.members(self.alphabet)

    @property
    def reported_states(self) -> tuple[Name, ...]:
        """The columns of results: the states or, with groups, those and each state in none."""
        return self.reported.names

    @property
    def start(self) -> Floats:
        start: Floats = self.start_part.as_attribute()
        return start

    @property
    def transitions(self) -> Any:
        """K×K, as a NumPy array or a SciPy `csr_array`; or a part such as `Rates`, as given."""
        return self.transition_part.as_attribute()

    @property
    def end(self) -> Floats | None:
        return self.transition_part.end

    @property
    def numbers(self) -> dict[str, Numbers]:
        """The start, the transitions and any end, as they were typed."""
        return self.start_part.numbers | self.transition_part.numbers

    def __setattr__(self, name: str, value: object) -> None:
        if "emissions" in vars(self):  # Once built, even a new name, such as transmat_, is refused.
            self.__delattr__(name)
        super().__setattr__(name, value)

    def parameters(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return {
            "start": self.start_part.as_argument(),
            "transitions": self.transition_part.as_argument(),
            "end": None if self.end is None else self.numbers["end"],
            "emissions": self.emissions,
            "states": self.alphabet,
            "columns": self.columns,
            "rescale": self.rescale,
            "groups": self.groups,
        }

    def replace(self, **changes: Any) -> HMM[Any]:
        """A copy with some of the constructor's arguments changed. New `states` rename the old."""
        kept = self.parameters()
        if unknown := sorted(changes.keys() - kept.keys()):
            raise HMMError(f"a model has no {unknown[0]!r}. {suggestion(unknown[0], kept)}")
        if "emissions" in changes and not _takes_columns(changes["emissions"], self.columns):
            kept["columns"] = None
        if self.groups_of_states is not None and "states" in changes and "groups" not in changes:
            renamed = HMM(**{**kept, **changes, "groups": None})
            return renamed.replace(groups=self.groups_of_states.members(renamed.alphabet))
        return HMM(**{**kept, **changes})

    def rename(self, names: Mapping[Any, Any] | Iterable[object]) -> HMM[Family]:
        """A copy with new names for all the states in order, or for some as {old: new}."""
        if not isinstance(names, Mapping):
            return self.replace(states=names)
        renamed = {self.alphabet.index(old, "rename"): new for old, new in names.items()}
        return self.replace(states=[renamed.get(n, old) for n, old in enumerate(self.states)])

    def reorder(self, states: Iterable[object]) -> HMM[Family]:
        """The same model, with its states in this order. Each keeps its name and its values."""
        names = Alphabet(states, "state").names
        order = [self.alphabet.index(name, "reorder") for name in names]
        if absent := [name for n, name in enumerate(self.states) if n not in set(order)]:
            raise HMMError(f"reorder needs every state, but {absent[0]!r} is left out.")
        return self.take(order).replace(states=[self.states[n] for n in order], groups=self.groups)

    def take(self, order: Sequence[int]) -> HMM[Family]:
        """A checked copy whose state i has the values of state `order[i]`. The names stay put."""
        parts = self.start_part.take(order), self.transition_part.take(order)
        return self.with_parts(*parts, self.emissions.take(order)).replace()

    def checked(self) -> HMM[Family]:
        """The same values, passed through the constructors."""
        return self.take(range(self.n_states))

    @overload
    def log_likelihood(
        self, x: Sequences, method: Method = "auto", *, labels: object = None
    ) -> Floats: ...
    @overload
    def log_likelihood(
        self, x: object, method: Method = "auto", *, labels: object = None
    ) -> float: ...
    def log_likelihood(self, x: object, method: Method = "auto", *, labels: object = None) -> Any:
        """log P(x), or -inf if x is impossible. Every method gives the same value."""
        return inference.likelihoods.log_likelihood(self, x, method, labels)

    @overload
    def likelihood(
        self, x: Sequences, method: Method = "auto", *, labels: object = None
    ) -> Floats: ...
    @overload
    def likelihood(self, x: object, method: Method = "auto", *, labels: object = None) -> float: ...
    def likelihood(self, x: object, method: Method = "auto", *, labels: object = None) -> Any:
        """P(x). It is an error if a float cannot hold the value: use `log_likelihood`."""
        return inference.likelihoods.likelihood(self, x, method, labels)

    @overload
    def step_log_likelihoods(self, x: Sequences, *, labels: object = None) -> Sequences: ...
    @overload
    def step_log_likelihoods(self, x: object, *, labels: object = None) -> Floats: ...
    def step_log_likelihoods(self, x: object, *, labels: object = None) -> Any:
        """log P(xₜ | earlier x) for each t. They sum to log P(x), so the last includes `end`."""
        return inference.likelihoods.step_log_likelihoods(self, x, labels)

    @overload
    def forward(self, x: Sequences, *, labels: object = None) -> Trellises: ...
    @overload
    def forward(self, x: object, *, labels: object = None) -> Trellis: ...
    def forward(self, x: object, *, labels: object = None) -> Any:
        """The `Trellis` of αₜ(i) = P(x up to t, state i at t)."""
        return inference.likelihoods.trellis(self, x, "α", labels)

    @overload
    def backward(self, x: Sequences, *, labels: object = None) -> Trellises: ...
    @overload
    def backward(self, x: object, *, labels: object = None) -> Trellis: ...
    def backward(self, x: object, *, labels: object = None) -> Any:
        """The `Trellis` of βₜ(i) = P(x after t | state i at t)."""
        return inference.likelihoods.trellis(self, x, "β", labels)

    def log_joint(self, x: object, path: object) -> Any:
        """log P(x, path), for a path of state names, `Indices` or a `Path`."""
        return inference.paths.log_joint(self, x, path)

    def log_path_probability(self, path: object) -> Any:
        """log P(path), whatever is observed."""
        return inference.paths.log_path_probability(self, path)

    @overload
    def filter(self, x: Sequences, *, labels: object = None) -> Sequences: ...
    @overload
    def filter(self, x: object, *, labels: object = None) -> Floats: ...
    def filter(self, x: object, *, labels: object = None) -> Any:
        """T×K: P(state at t | x up to t). It uses only the past, as a backtest must."""
        return inference.posteriors.filter_states(self, x, labels)

    @overload
    def smooth(self, x: Sequences, *, labels: object = None) -> Sequences: ...
    @overload
    def smooth(self, x: object, *, labels: object = None) -> Floats: ...
    def smooth(self, x: object, *, labels: object = None) -> Any:
        """T×K: P(state at t | all of x). It uses the future: for a backtest, use `filter`."""
        return inference.posteriors.smooth_states(self, x, labels)

    @overload
    def smooth_pairs(self, x: Sequences, *, labels: object = None) -> Sequences: ...
    @overload
    def smooth_pairs(self, x: object, *, labels: object = None) -> Floats: ...
    def smooth_pairs(self, x: object, *, labels: object = None) -> Any:
        """(T − 1)×K×K: P(state i at t, state j at t + 1 | all of x)."""
        return inference.posteriors.smooth_pairs(self, x, labels)

    def expected_transitions(self, x: object, *, labels: object = None) -> Any:
        """K×K: the sum of `smooth_pairs` over time. It is sparse if the transitions are."""
        return inference.posteriors.expected_transitions(self, x, labels)

    @overload
    def viterbi(self, x: Sequences, *, labels: object = None) -> Paths: ...
    @overload
    def viterbi(self, x: object, *, labels: object = None) -> Path: ...
    def viterbi(self, x: object, *, labels: object = None) -> Any:
        """The most probable `Path`."""
        return inference.paths.viterbi(self, x, labels)

    @overload
    def best_paths(self, x: Sequences, n: int, *, labels: object = None) -> Batch[list[Path]]: ...
    @overload
    def best_paths(self, x: object, n: int, *, labels: object = None) -> list[Path]: ...
    def best_paths(self, x: object, n: int, *, labels: object = None) -> Any:
        """A list of the n most probable paths, best first; fewer, if fewer are possible."""
        return inference.paths.best_paths(self, x, n, labels)

    @overload
    def posterior_path(self, x: Sequences, *, labels: object = None) -> Paths: ...
    @overload
    def posterior_path(self, x: object, *, labels: object = None) -> Path: ...
    def posterior_path(self, x: object, *, labels: object = None) -> Any:
        """The `Path` of each step's most probable state. As a whole it may be impossible."""
        return inference.paths.posterior_path(self, x, labels)

    @overload
    def sample_paths(
        self, x: Sequences, n: int = 1, rng: Seed = None, *, labels: object = None
    ) -> Batch[Paths]: ...
    @overload
    def sample_paths(
        self, x: object, n: int = 1, rng: Seed = None, *, labels: object = None
    ) -> Paths: ...
    def sample_paths(
        self, x: object, n: int = 1, rng: Seed = None, *, labels: object = None
    ) -> Any:
        """n paths drawn from P(path | x), as `Paths`."""
        return inference.paths.sample_paths(self, x, n, rng, labels)

    @overload
    def sample(
        self,
        length: int | None = None,
        rng: Seed = None,
        *,
        n_sequences: int,
        covariates: object = None,
        after: object = None,
    ) -> Batch[Sample]: ...
    @overload
    def sample(
        self,
        length: int | None = None,
        rng: Seed = None,
        *,
        covariates: Sequences,
        after: object = None,
    ) -> Batch[Sample]: ...
    @overload
    def sample(
        self,
        length: int | None = None,
        rng: Seed = None,
        *,
        after: Sequences,
        covariates: object = None,
    ) -> Batch[Sample]: ...
    @overload
    def sample(
        self,
        length: int | None = None,
        rng: Seed = None,
        *,
        n_sequences: None = None,
        covariates: object = None,
        after: object = None,
    ) -> Sample: ...
    def sample(
        self,
        length: int | None = None,
        rng: Seed = None,
        *,
        n_sequences: int | None = None,
        covariates: object = None,
        after: object = None,
    ) -> Any:
        """A `Sample` of observations and states; with `n_sequences`, a `Batch` of them.

        A model with `end` runs until it ends, or for `length` steps if that comes first. A model
        that reads columns takes them as `covariates`, with a row for each step. With `after`, the
        sample goes on from the end of that data.
        """
        return inference.simulation.sample(self, length, n_sequences, rng, covariates, after)

    @overload
    def forecast(
        self,
        x: Sequences,
        steps: int | None = None,
        *,
        covariates: object = None,
        labels: object = None,
        n_simulations: int = 20_000,
        rng: Seed = 0,
    ) -> Forecasts: ...
    @overload
    def forecast(
        self,
        x: object,
        steps: int | None = None,
        *,
        covariates: object = None,
        labels: object = None,
        n_simulations: int = 20_000,
        rng: Seed = 0,
    ) -> Forecast: ...
    def forecast(
        self,
        x: object,
        steps: int | None = None,
        *,
        covariates: object = None,
        labels: object = None,
        n_simulations: int = 20_000,
        rng: Seed = 0,
    ) -> Any:
        """A `Forecast` of the steps that follow x: one, or as many as `covariates` has rows.

        `n_simulations` and `rng` matter only where observations feed on earlier ones.
        """
        return inference.forecasts.forecast(self, x, steps, labels, covariates, n_simulations, rng)

    def stationary(self) -> Floats:
        """The long-run share of time in each state. It is an error if that is not unique."""
        matrix = self.transition_part.long_run_matrix()
        return self.by_group(unique_stationary_distribution(matrix, self.end, self.alphabet))

    def stream(self, lag: int = 0) -> Stream:
        """A `Stream` that takes observations as they arrive, and reports each `lag` steps later."""
        return inference.stream.Stream(self, lag)

    def _headline(self) -> str:
        plural = "s" * (self.n_states > 1)
        where = f" in {', '.join(map(repr, self.columns)):.200}" if self.columns else ""
        return (
            f"HMM with {self.n_states:,} state{plural} and {self.emissions.family} emissions{where}"
        )

    def _tables(self) -> list[Table]:
        tables = self.start_part.tables(self.states) + self.transition_part.tables(self.states)
        if (groups := self.groups_of_states) is not None:
            names = groups.alphabet.decode(groups.owners)
            tables.insert(0, Table("group", self.states, None, names, str))
        emissions, states, markers = self.emissions, list(self.states), self.transition_part.markers
        if markers:
            emitting = unmarked_states(self.n_states, markers)
            emissions, states = emissions.take(emitting), [states[state] for state in emitting]
        return tables + parameter_tables(emissions, states, self.columns)


def _emitting(emissions: Emissions, transitions: object) -> Alphabet | int:
    """What the emissions say of the states. States that only emit a marker may be left out."""
    if isinstance(transitions, Transitions) and transitions.n_states > emissions.n_states:
        return transitions.n_states
    return emissions.states or emissions.n_states


def _read_columns(given: Any, emissions: Emissions) -> tuple[str, ...]:
    columns = read_column_names(given)
    if not _takes_columns(emissions, columns):
        raise HMMError(
            f"columns names {len(columns)}, but {type(emissions).__name__} emissions "
            + (
                "name their own."
                if emissions.names_its_columns
                else f"have {emissions.n_features}."
            )
        )
    return columns


def _takes_columns(emissions: object, columns: tuple[str, ...] | None) -> bool:
    if not isinstance(emissions, Emissions) or emissions.names_its_columns:
        return False
    return len(columns or ()) == emissions.n_features
