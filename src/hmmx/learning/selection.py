"""Choosing the number of states."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from hmmx.emissions.base import Family, Spec
from hmmx.errors import HMMError, suggestion
from hmmx.inference.problem import whole_number
from hmmx.learning.data.examples import rereadable
from hmmx.learning.fitting import fit
from hmmx.learning.results import Criterion, Selection
from hmmx.limits import MAX_STATES_FROM_NOTHING
from hmmx.model import HMM

_CRITERIA = ("aic", "bic")


def select(
    x: Any,
    family: type[Family] | Spec[Family] | Mapping[Any, Any],
    n_states: Iterable[int] = range(1, 6),
    criterion: Criterion = "bic",
    **options: Any,
) -> Selection[Family]:
    """Fit each number of states from nothing, with the options of `fit`, and compare the fits."""
    if (chosen := str(criterion).lower()) not in _CRITERIA:
        raise HMMError(f"criterion={criterion!r} is unknown. {suggestion(criterion, _CRITERIA)}")
    if isinstance(family, HMM):
        raise HMMError("select fits from nothing. Give a family, such as hmmx.Poisson.")
    given = islice(n_states, MAX_STATES_FROM_NOTHING + 1) if isinstance(n_states, Iterable) else []
    if not (sizes := sorted({whole_number("n_states", size, 1) for size in given})):
        raise HMMError(f"n_states is {n_states!r}. Give some to compare, such as range(1, 6).")
    x, options = rereadable(x), {name: rereadable(each) for name, each in options.items()}
    # The largest goes first, so that one past the limit is refused at once.
    fits = tuple(reversed([fit(x, family, size, **options) for size in reversed(sizes)]))
    return Selection(fits, "aic" if chosen == "aic" else "bic")
