"""The form of `Durations`, for a fit from nothing."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from hmmx import limits
from hmmx.data.alphabet import Alphabet
from hmmx.emissions import Categorical, Emissions
from hmmx.emissions.columns import as_spec
from hmmx.emissions.counts import WholeNumbers
from hmmx.emissions.numeric import Extent
from hmmx.emissions.regression import RegressionSpec
from hmmx.errors import HMMError
from hmmx.parameters.reading import read_numbers, with_labels
from hmmx.transitions.semi_markov.durations import Durations, read_longest

_BLANK_COUNTS = Extent(np.zeros(1), np.full(1, 10.0))


@dataclass(frozen=True)
class DurationsSpec:
    """What `Durations.spec` returns.

    Attributes:
        family: a family of counts, or its spec; or `Categorical`, for a table.
        allowed: K×K, and 0 where a jump is not allowed; or None, to allow them all.
    """

    family: Any
    longest: Any = None
    allowed: Any = None

    @property
    def reads(self) -> tuple[str, ...]:
        return ()

    def survey(self, x: Any) -> None:
        return None

    def blank(self, survey: None, states: Alphabet) -> Durations:
        size = len(states)
        allowed = np.ones((size, size))
        if self.allowed is not None:
            allowed = read_numbers(
                "transitions", with_labels(self.allowed), (states, states)
            ).values
        is_square = allowed.shape == (size, size) and allowed.min() >= 0
        jumps = (allowed > 0) & ~np.eye(size, dtype=bool) if is_square else np.zeros((1, 1))
        if not jumps.any(axis=1).all():
            raise HMMError(
                "with durations, every state must be able to jump to another. That needs two "
                f"states or more, and any table of transitions to be {size}×{size}, with 0 only "
                "where a jump is not allowed."
            )
        return Durations(
            jumps / jumps.sum(axis=1, keepdims=True), self._stays(states), self.longest
        )

    def _stays(self, states: Alphabet) -> Emissions:
        spec = as_spec(self.family)
        if isinstance(spec, RegressionSpec):
            raise HMMError("the stays of Durations cannot depend on a formula.")
        if issubclass(spec.family, WholeNumbers):
            blank: Emissions = spec.blank(_BLANK_COUNTS, len(states))
            return blank
        if self.longest is None or spec.options:
            raise HMMError(
                "a table of stays needs its size: Durations.spec(Categorical, longest=20)."
            )
        # One more entry stands for all the longer stays.
        sizes = read_longest(self.longest, states)[:, None] + 1
        limit = limits.MAX_EXPANDED_STATES
        limits.check_size(
            "the stays", int(sizes.sum()), limit=limit, remedy="Give a smaller longest."
        )
        return Categorical((np.arange(sizes.max()) < sizes) / sizes)


def read_durations(durations: Any, transitions: Any) -> DurationsSpec | Durations:
    """The transitions of a fit from nothing, from its arguments of these names."""
    if isinstance(transitions, str) or hasattr(transitions, "blank"):
        raise HMMError(
            "durations cannot be joined with a formula or with another kind of transitions. "
            "With it, transitions can only be a table that is 0 where a jump is not allowed."
        )
    if isinstance(durations, Durations) and transitions is None:
        return durations
    spec = durations if isinstance(durations, DurationsSpec) else DurationsSpec(durations)
    family = spec.family if isinstance(spec.family, type) else getattr(spec.family, "family", None)
    if not isinstance(family, type) or not issubclass(family, WholeNumbers | Categorical):
        raise HMMError(
            f"durations is {durations!r:.60}. Give a family of counts, such as hmmx.Poisson or "
            "hmmx.NegativeBinomial, or hmmx.Durations.spec(family, longest=...)."
        )
    return DurationsSpec(spec.family, spec.longest, transitions)
