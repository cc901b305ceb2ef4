"""A model as its three parts: what they make of the data, and what they hand to the engine."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmmx.arrays import Floats, Integers
from hmmx.data.alphabet import Alphabet
from hmmx.data.chronology import UNDATED, check_time_order
from hmmx.data.columns import columns_besides, named_columns, names_of_columns
from hmmx.data.groups import Groups
from hmmx.data.labels import Labels, read_labels
from hmmx.data.markers import marker_labels, without_markers
from hmmx.data.sequences import Sequences, encode
from hmmx.emissions.base import Emissions, Family
from hmmx.emissions.precomputed import Precomputed
from hmmx.emissions.variables import variables_of
from hmmx.frozen import Frozen
from hmmx.parameters.part import Parameter, Part, under
from hmmx.parameters.rules import Rules
from hmmx.parameters.ties import Tie
from hmmx.transitions import ChainPart, Start, Transitions

if TYPE_CHECKING:
    from hmmx import engine


@dataclass(frozen=True)
class Encoded:
    """Data as one model reads it. Everything here has a row for each step.

    Attributes:
        data: the observations, as the emissions encode them.
        covariates: under "start" and "transitions", what those parts read, if anything.
        is_many: whether the user gave `Sequences`, and not one sequence.
    """

    data: Sequences
    labels: Labels | None = None
    covariates: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    is_many: bool = True

    @cached_property
    def prepared(self) -> dict[str, Any]:
        """A place for the covariates in their quickest form, for a fit to use at every update."""
        return {}

    def rows(
        self, steps: slice | Integers, offsets: ArrayLike, ids: Sequence[Any] | None = None
    ) -> Self:
        """Some steps, cut into sequences anew."""
        return replace(
            self,
            data=Sequences.from_offsets(
                self.data.values[steps], np.asarray(offsets, np.int64), ids
            ),
            labels=None if self.labels is None else self.labels[steps],
            covariates={name: each[steps] for name, each in self.covariates.items()},
        )


class Parts(Frozen, Generic[Family]):
    """The inside of an `HMM`. Nothing here checks a value, so a fit can copy it at every update.

    Attributes:
        alphabet: the names of the states, with their translation to and from indices.
        columns: the names by which the observations are found in a frame, or None.
        groups_of_states: the groups that results show in place of the states, or None.
    """

    alphabet: Alphabet
    columns: tuple[str, ...] | None
    start_part: Start
    transition_part: Transitions
    emissions: Family
    groups_of_states: Groups | None = None

    @property
    def n_states(self) -> int:
        return len(self.alphabet)

    @property
    def reported(self) -> Alphabet:
        """The names that results use: those of the states, or of their groups."""
        return self.alphabet if self.groups_of_states is None else self.groups_of_states.alphabet

    def by_group(self, table: Floats) -> Floats:
        """Probabilities with the states last, summed within any groups."""
        if (groups := self.groups_of_states) is None:
            return table
        sums = np.zeros((*table.shape[:-1], len(groups.alphabet)))
        np.add.at(sums.T, groups.owners, table.T)
        return sums

    @cached_property
    def is_expanded(self) -> bool:
        """Whether the engine must follow more than the present state. See `hmmx.expansion`."""
        return not self.transition_part.is_markov or self.emissions.n_earlier_states > 0

    @property
    def chain_parts(self) -> dict[str, ChainPart]:
        return {"start": self.start_part, "transitions": self.transition_part}

    # Data

    @property
    def reads(self) -> tuple[str, ...]:
        """The columns that are read as covariates."""
        return tuple(dict.fromkeys(name for _, part in self._prefixed() for name in part.reads))

    @property
    def lookback(self) -> int:
        """How many earlier rows of the data a step depends on."""
        return max(part.lookback for _, part in self._prefixed())

    def encode(self, x: Any, labels: Any = None) -> Encoded:
        """One sequence or many, checked. An error names the sequence and the index."""
        covariates = {
            name: rows
            for name, part in self.chain_parts.items()
            if (rows := part.encode(x)) is not None
        }
        observations, markers = self.observations_in(x), self.transition_part.markers
        if markers:
            found = names_of_columns(observations)
            variables = variables_of(self.emissions, self.columns or found, found)
            columns = [name for each in variables for name in each.columns]
            observations, marked = without_markers(observations, columns, markers)
        data = encode(observations, self.emissions)
        read = read_labels if self.groups_of_states is None else self.groups_of_states.read_labels
        known = None if labels is None else read(labels, x, data, self.alphabet)
        if markers:
            missing = self.emissions.missing_steps(data.values)
            by_markers = marker_labels(marked, missing, list(markers), self.n_states)
            known = by_markers if known is None else known & by_markers
        encoded = Encoded(data, known, covariates, isinstance(x, Sequences))
        if self.transition_part.dated_states:
            rows, certain = covariates["transitions"], self._certain_states(encoded)
            covariates["transitions"] = self.transition_part.given_states(rows, certain)
        return encoded

    def _certain_states(self, encoded: Encoded) -> Integers:
        """Each step's state where its own label or observation leaves only one, and K elsewhere."""
        from hmmx import engine

        n_steps = len(encoded.data.values)
        is_possible = engine.log_table(self.scores(encoded), n_steps, self.n_states) > -np.inf
        return np.where(is_possible.sum(axis=1) == 1, is_possible.argmax(axis=1), self.n_states)

    def observations_in(self, x: Any) -> Any:
        if not isinstance(x, UNDATED):
            check_time_order(x)
        columns = self.columns
        if columns is None and self.varies and self._takes_every_column:
            columns = columns_besides(x, self.start_part.reads + self.transition_part.reads)
        return x if columns is None else named_columns(x, columns)

    @property
    def _takes_every_column(self) -> bool:
        """Whether the emissions would take a covariate that was left beside the observations."""
        return not self.emissions.names_its_columns or isinstance(self.emissions, Precomputed)

    def scores(self, encoded: Encoded, emissions: Emissions | None = None) -> engine.Scores:
        """The emissions' log densities. A label rules out the other states at its step.

        An expansion gives its own `emissions`, which have a run of states for each of the model's.
        """
        assert emissions is not None or not self.is_expanded, "use hmmx.expansion for this model"
        values, labels, family = encoded.data.values, encoded.labels, emissions or self.emissions
        scores = family.scores(values)
        if labels is None:
            return scores
        from hmmx import engine

        def table(start: int, stop: int) -> Floats:
            logs = family.log_table(values[start:stop])
            logs += labels[start:stop].log_masks(family.n_states // self.n_states)
            return logs

        return engine.TableScores(table)

    def chain_for(self, encoded: Encoded) -> engine.Chain:
        """The start, transitions and end for these steps, laid out for the engine."""
        if not self.varies:
            return self.chain
        return self.chain_from(self.prepared(encoded), encoded.data.offsets)

    def prepared(self, encoded: Encoded) -> Mapping[str, Any]:
        """By part, its covariates in the form that it works from."""
        for name, rows in encoded.covariates.items():
            if name not in encoded.prepared:
                encoded.prepared[name] = self.chain_parts[name].prepare(rows, encoded.data.offsets)
        return encoded.prepared

    @cached_property
    def chain(self) -> engine.Chain:
        """The same for a model in which they do not depend on the data."""
        return self.chain_from({}, None)

    @property
    def varies(self) -> bool:
        return self.start_part.varies or self.transition_part.varies

    def chain_from(
        self, prepared: Mapping[str, Any], offsets: Integers | None, start: Floats | None = None
    ) -> engine.Chain:
        from hmmx import engine
        from hmmx.engine.moves import log_of

        moves = self.transition_part.weights(prepared.get("transitions"))
        end = self.transition_part.end
        if start is None:
            if (logs := self.start_part.log_probabilities(prepared.get("start"))) is not None:
                return engine.Chain.from_logs(logs, moves, None if end is None else log_of(end))
            start = self.start_part.probabilities(prepared.get("start"), offsets)
        return engine.Chain(start, moves, end)

    # Parameters, by the paths that `fixed` and `prior` use

    def declared(self) -> dict[str, Parameter]:
        return {
            prefix + path: each
            for prefix, part in self._prefixed()
            for path, each in part.declared().items()
        }

    def arrays(self) -> dict[str, Floats]:
        return {
            prefix + path: each
            for prefix, part in self._prefixed()
            for path, each in part.arrays().items()
        }

    def ties(self) -> list[Tie]:
        return [
            {prefix + path: marks for path, marks in tie.items()}
            for prefix, part in self._prefixed()
            for tie in part.ties()
        ]

    def log_prior(self, rules: Rules) -> float:
        return sum(part.log_prior(rules.under(prefix)) for prefix, part in self._prefixed())

    def _prefixed(self) -> tuple[tuple[str, Part], ...]:
        start, transitions = self.start_part, self.transition_part
        return (start.prefix, start), (transitions.prefix, transitions), ("", self.emissions)

    # Copies

    def unchecked(self, **arrays: Floats) -> Self:
        """A quick copy with other values, of the same shapes and known to be valid."""
        changed: list[Any] = [
            part.unchecked(**own) if (own := under(prefix, part, arrays)) else None
            for prefix, part in self._prefixed()
        ]
        return self.with_parts(*changed)

    def with_parts(
        self,
        start: Start | None = None,
        transitions: Transitions | None = None,
        emissions: Emissions | None = None,
    ) -> Self:
        """A quick copy with other parts, which have the same states."""
        twin = self._twin()
        if emissions is not None:
            vars(twin)["emissions"] = emissions
        if transitions is not None:
            vars(twin)["transition_part"] = transitions
        if start is not None or transitions is not None:
            vars(twin)["start_part"] = (start or self.start_part).following(twin.transition_part)
        return twin
