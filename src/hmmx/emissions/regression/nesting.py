"""Regressions inside other families: as a mixture's components, or as columns side by side."""

from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

from hmmx.emissions.base import Emissions
from hmmx.emissions.regression.family import Regression
from hmmx.errors import HMMError


def regression_in(family: Emissions) -> Regression | None:
    """The family itself if it has a formula, or else the component of a mixture that has."""
    return next(regressions_in(family))[1] if family.has_formula else None


def regressions_in(family: Emissions) -> Iterator[tuple[tuple[str, ...], Regression]]:
    """Every regression in a family, with the names of the parts that lead to it."""
    if isinstance(family, Regression):
        yield (), family
    for name, part in family.parts.items():
        if isinstance(part, Emissions):
            yield from (((name, *names), each) for names, each in regressions_in(part))


def formula_reads(family: Emissions) -> tuple[tuple[str, int], ...]:
    """Each column that a family's formula reads, with each lag."""
    regression = regression_in(family)
    return () if regression is None else regression.formula.reads


def in_causal_order(families: Mapping[str, Emissions]) -> list[str]:
    """The names of some columns, each after those that its formula reads in the same row."""
    needs = {
        name: [other for other, lag in formula_reads(each) if not lag and other in families]
        for name, each in families.items()
    }
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        raise HMMError(
            f"the columns {' and '.join(map(repr, error.args[1][1:]))} explain each other within "
            "one row, which gives no probability. Use lag(...) in one of their formulas."
        ) from None
