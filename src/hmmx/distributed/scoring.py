"""The log-likelihoods of a bag's sequences, in one pass."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from hmmx.arrays import Floats
from hmmx.distributed.pieces import Outline, Place, joined, outline, places
from hmmx.distributed.runner import Runner, checked, keys_of
from hmmx.errors import HMMError
from hmmx.model import HMM


def log_likelihood(model: HMM, bag: Any, method: str = "auto", *, scheduler: Any = None) -> Floats:
    """log P(x) for each sequence of a bag, in order.

    `scheduler` is a Dask client or a scheduler's name; by default the current one, else threads.
    """
    if not isinstance(model, HMM):
        raise HMMError("the model comes first: hmmx.distributed.log_likelihood(model, bag).")
    runner, keys = Runner(scheduler), keys_of(bag)
    found = checked(runner.run([partial(_attempt, model, method)] * len(keys), keys, [bag]))
    outlines, scores = map(list, zip(*found, strict=True))
    # Places are known only now. They matter to an error's words, and to the order of columns.
    for n, place in enumerate(places(outlines)):
        if scores[n] is None or outlines[n].columns not in (None, place.columns):
            again = partial(_score, model, method, place)
            [scores[n]] = checked(runner.run([again], [keys[n]], [bag]))
    return np.concatenate(scores)


def _attempt(model: HMM, method: Any, partition: Iterable[Any]) -> tuple[Outline, Floats | None]:
    x = joined(partition)
    try:
        return outline(x), model.log_likelihood(x, method) if len(x) else np.empty(0)
    except HMMError:
        return outline(x), None


def _score(model: HMM, method: Any, place: Place, partition: Iterable[Any]) -> Floats:
    return model.log_likelihood(place.applied(joined(partition)), method)
