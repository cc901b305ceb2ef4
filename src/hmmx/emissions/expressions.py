"""Families whose density is written once, and run both by NumPy and by a compiled kernel."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hmmx.arrays import Floats
from hmmx.emissions.independent import Independent
from hmmx.sums import Statistics

Values: TypeAlias = tuple[Floats, ...]


def unchanged(x: Floats, _: Values) -> Values:
    return (x,)


class Expression(NamedTuple):
    """A function of an observation and of a state's constants, in two stages.

    Both stages are written as for NumPy, which gives them D×T observations and K×D×1 constants.
    A kernel gives them a few steps of one feature, and one state's plain numbers. So they keep to
    `+ - * /`, `< <= > == !=`, `& |`, the NumPy functions in `kernels/lanewise.py`, and other such
    functions, and each result must depend on the observation.

    Attributes:
        function: from the prepared values and the constants, a log density or a tuple of terms.
        prepare: from the observation, the values that every state needs, such as its log. Of the
            constants it may read only those that all states and features share.
        names: those of the terms.
    """

    function: Callable[[Values, Values], Any]
    prepare: Callable[[Floats, Values], Values] = unchanged
    names: tuple[str, ...] = ()

    def evaluate(self, x: Floats, constants: Values) -> Any:
        """In NumPy. An infinity is a value here, and a NaN is on the side that `where` drops."""
        with np.errstate(all="ignore"):
            return self.function(self.prepare(x, constants), constants)


class Expressed(Independent):
    """A family gives its `density`, its `summands` and their `constants`.

    Attributes:
        density: the log density.
        summands: the terms that the E step sums.
    """

    density: Expression
    summands: Expression

    @abstractmethod
    def constants(self) -> Values:
        """What the expressions need of the parameters, shaped as by `over_time`."""

    def log_densities(self, x: Floats) -> Floats:
        densities: Floats = self.density.evaluate(x, self._constants)
        return densities

    def terms(self, x: Floats) -> dict[str, Floats]:
        terms = self.summands.evaluate(x, self._constants)
        return dict(zip(self.summands.names, terms, strict=True))

    @property
    def is_as_expressed(self) -> bool:
        """False for a user's subclass that has `log_densities` of its own."""
        return type(self).log_densities is Expressed.log_densities

    def compiled_table(self, encoded: Floats) -> Floats | None:
        if not self.is_as_expressed:
            return None
        from hmmx.emissions.kernels import expressions

        return expressions.table(self.density, encoded, self._packed)

    def statistics(self, encoded: Floats, posteriors: Floats) -> Statistics:
        if not self.has_closed_form or type(self).terms is not Expressed.terms:
            return super().statistics(encoded, posteriors)
        return self.compiled_sums(encoded, posteriors)

    def compiled_sums(self, encoded: Floats, posteriors: Floats) -> Statistics:
        """The weighted sums of the summands, and those of the weights as "count"."""
        from hmmx.emissions.kernels import expressions

        sums = expressions.sums(self.summands, encoded, posteriors, self._packed)
        return dict(zip(("count", *self.summands.names), sums, strict=True))

    @cached_property
    def _constants(self) -> Values:
        with np.errstate(all="ignore"):
            return self.constants()

    @cached_property
    def _packed(self) -> Floats:
        return packed(self._constants, self.n_states, self.n_features)


def packed(constants: Values, n_states: int, n_features: int) -> Floats:
    """K×D×M, as the kernels take them."""
    table = np.empty((n_states, n_features, len(constants)))
    for place, each in enumerate(constants):
        table[..., place : place + 1] = each
    return table
