"""What the methods of a model return, where an array would not say enough."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Floats, Integers
from hmmx.data.alphabet import Alphabet, Name
from hmmx.data.sequences import Sequences
from hmmx.display import Displayed, Table, abridged
from hmmx.formatting import format_probability
from hmmx.inference.quantiles import read_levels

if TYPE_CHECKING:
    from hmmx.inference.outlook import Outlook

_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False, repr=False)
class Trellis(Displayed):
    """The textbook table of α or β.

    Attributes:
        log: T×K, log αₜ(i) = log P(x up to t, i at t) or log βₜ(i) = log P(x after t | i at t).
            It is -inf only where the probability is exactly 0.
        log_likelihood: log P(x).
    """

    log: Floats
    log_likelihood: float
    states: tuple[Name, ...]
    letter: str

    @property
    def probabilities(self) -> Floats:
        """α or β itself. Past a few hundred steps it is too small for a float: use `log`."""
        return _exp(self.log)

    def _headline(self) -> str:
        return f"Trellis of {len(self.log):,} steps, log-likelihood {self.log_likelihood:.10g}"

    def _tables(self) -> list[Table]:
        steps = range(len(self.log))
        return [Table(self.letter, steps, self.states, self.log, format_probability)]


class Segment(NamedTuple):
    """A run of one state, from `start` up to but not including `stop`."""

    state: Name
    start: int
    stop: int


@dataclass(frozen=True, eq=False, repr=False)
class Path(Displayed):
    """A state for each step. It iterates, indexes and compares as the list of their names.

    Attributes:
        indices: each state's position in the model.
        log_joint: log P(x, path).
    """

    indices: Integers
    log_joint: float
    alphabet: Alphabet

    @cached_property
    def states(self) -> list[Name]:
        """Each state's name."""
        return self[:]

    def runs(self) -> tuple[Integers, Integers, Integers]:
        """The segments as three arrays: state indices, starts and stops."""
        changes = np.append(len(self) > 0, self.indices[1:] != self.indices[:-1])
        bounds = np.append(np.flatnonzero(changes), len(self))
        return self.indices[bounds[:-1]], bounds[:-1], bounds[1:]

    def segments(self) -> list[Segment]:
        """(state, start, stop) for each run of one state. The ranges are half-open."""
        indices, starts, stops = self.runs()
        names = self.alphabet.decode(indices).tolist()
        return list(map(Segment, names, starts.tolist(), stops.tolist()))

    def __len__(self) -> int:
        return len(self.indices)

    @overload
    def __getitem__(self, steps: int) -> Name: ...
    @overload
    def __getitem__(self, steps: slice) -> list[Name]: ...
    def __getitem__(self, steps: int | slice) -> Any:
        if isinstance(steps, slice):
            return self.alphabet.decode(self.indices[steps]).tolist()
        return self.alphabet.names[self.indices[steps]]

    def __iter__(self) -> Iterator[Name]:
        return iter(self.states)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Path | list | tuple):
            return NotImplemented
        return self.states == list(other)

    def __hash__(self) -> int:
        return hash(tuple(self.states))

    def __repr__(self) -> str:
        return f"Path({abridged(self)}, log_joint={self.log_joint:.10g})"

    def _headline(self) -> str:
        return f"Path of {len(self):,} steps, P(x, path) = {format_probability(self.log_joint)}"

    def _tables(self) -> list[Table]:
        indices, *bounds = self.runs()
        names = self.alphabet.decode(indices)
        return [Table("state", names, ("start", "stop"), np.column_stack(bounds), str)]


@dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """A sequence drawn from a model. It unpacks as `observations, states`.

    Attributes:
        observations: an array that the model accepts as data.
        states: the name of the state at each step.
        indices: that state's position in the model.
    """

    observations: NDArray[Any]
    states: NDArray[Any]
    indices: Integers

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return iter((self.observations, self.states))

    def __repr__(self) -> str:
        return f"Sample(observations={abridged(self.observations)}, states={abridged(self.states)})"


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Displayed):
    """The steps after the data. Row h is for h + 1 steps ahead; what does not apply is None.

    Attributes:
        state_probabilities: steps×K.
        symbol_probabilities: steps×M, for categorical emissions.
        mean, variance: of the observation, for emissions that are numbers; steps, or steps×D.
    """

    state_probabilities: Floats
    states: tuple[Name, ...]
    symbol_probabilities: Floats | None = None
    symbols: tuple[Name, ...] | None = None
    mean: Floats | None = None
    variance: Floats | None = None
    _outlook: Outlook | None = None
    _sequence: int = 0

    def quantile(self, levels: Any) -> Floats:
        """The values below which each step's observation falls with these probabilities.

        One level gives an array shaped like `mean`, and a list gives one such for each level.
        """
        assert self._outlook is not None
        found = self._outlook.quantiles(levels, slice(self._sequence, self._sequence + 1))
        return found[:, 0] if np.ndim(levels) else found[0, 0]

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """The lower and upper quantiles between which an observation falls with this chance."""
        lower, upper = self.quantile(_ends(level))
        return lower, upper

    def _headline(self) -> str:
        return f"Forecast of {len(self.state_probabilities):,} steps"

    def _tables(self) -> list[Table]:
        ahead = range(1, len(self.state_probabilities) + 1)
        tables = [Table("state", ahead, self.states, self.state_probabilities)]
        if self.symbol_probabilities is not None:
            tables.append(Table("symbol", ahead, self.symbols, self.symbol_probabilities))
        moments = {"mean": self.mean, "variance": self.variance}
        return tables + [Table(k, ahead, None, v) for k, v in moments.items() if v is not None]


class Batch(Sequence[_Result]):
    """Many results, held field by field. `batch[n]` builds the nth on demand.

    Each field is an attribute with an entry for each result: an array, or `Sequences`.
    """

    def __init__(self, build: Callable[..., _Result], **fields: Any) -> None:
        self._build, self._fields = build, fields
        self._first = next(iter(fields.values()))

    def __getattr__(self, name: str) -> Any:
        if name not in self.__dict__.get("_fields", ()):
            raise AttributeError(f"a batch has no {name!r}; ask one of its results, as in [0].")
        return self._fields[name]

    def __len__(self) -> int:
        return len(self._first)

    @overload
    def __getitem__(self, index: int | str) -> _Result: ...
    @overload
    def __getitem__(self, index: slice) -> list[_Result]: ...
    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[n] for n in range(len(self))[index]]
        if isinstance(index, str) and isinstance(self._first, Sequences):
            index = self._first.position(index)
        entries = {name: field[index] for name, field in self._fields.items() if field is not None}
        return self._build(
            **{k: v.item() if isinstance(v, np.generic) else v for k, v in entries.items()}
        )

    def __repr__(self) -> str:
        names = ", ".join(name for name in self._fields if not name.startswith("_"))
        return f"<{type(self).__name__}: {len(self):,} results with {names}>"


class Forecasts(Batch[Forecast]):
    """A forecast for each sequence. Each field has the sequences along its first axis."""

    def __init__(
        self, outlook: Outlook, states: tuple[Name, ...], symbols: Any, **fields: Any
    ) -> None:
        build = partial(Forecast, states=states, symbols=symbols, _outlook=outlook)
        super().__init__(build, **fields, _sequence=np.arange(len(outlook.states)))
        self._outlook = outlook

    def quantile(self, levels: Any) -> Floats:
        found = self._outlook.quantiles(levels, slice(None))
        return found if np.ndim(levels) else found[0]

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        lower, upper = self.quantile(_ends(level))
        return lower, upper


def _ends(level: float) -> Floats:
    ends: Floats = 0.5 + np.array([-0.5, 0.5]) * read_levels([level], "level")
    return ends


class Trellises(Batch[Trellis]):
    """A table for each sequence: `log` and `probabilities` are `Sequences`."""

    @property
    def probabilities(self) -> Sequences:
        log: Sequences = self.log
        return log.with_values(_exp(log.values))


class Paths(Batch[Path]):
    """Many paths. `indices` is `Sequences`, or n×T for paths through one sequence."""

    def __init__(self, indices: Sequences | Integers, log_joint: Floats, alphabet: Alphabet):
        super().__init__(partial(Path, alphabet=alphabet), indices=indices, log_joint=log_joint)
        self.alphabet = alphabet

    @property
    def states(self) -> Any:
        """The names of the states, shaped like `indices`."""
        if isinstance(self.indices, Sequences):
            return self.indices.with_values(self.alphabet.decode(self.indices.values))
        return self.alphabet.decode(self.indices)

    def segments(self) -> list[list[Segment]]:
        """The segments of each path."""
        return [path.segments() for path in self]


def _exp(logs: Floats) -> Floats:
    with np.errstate(over="ignore", under="ignore"):
        return np.exp(logs)
