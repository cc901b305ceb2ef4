"""The local fitting loop, on partitions that Dask keeps."""

# mypy: allow-untyped-calls

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import Any

from dask.bag.core import Bag
from dask.sizeof import sizeof

from hmmx import learning
from hmmx.data.labels import labels_in_order
from hmmx.data.sequences import Indices, Sequences
from hmmx.distributed.pieces import Outline, Place, flattened, joined, outline, places
from hmmx.distributed.runner import Job, Runner, checked, keys_of
from hmmx.errors import HMMError
from hmmx.learning import Examples, Fit, Partitions
from hmmx.learning.data.examples import read_weights
from hmmx.learning.data.shard import Shard

# Dask takes an unknown object for a few bytes, so it would move one freely and never spill it.
sizeof.register(Shard, lambda shard: sizeof(vars(shard)))
sizeof.register(Sequences, lambda x: sizeof(x.values) + x.offsets.nbytes)
sizeof.register(Indices, lambda indices: indices.codes.nbytes)


def fit(
    bag: Any,
    model: Any,
    n_states: int | None = None,
    *,
    labels: Any = None,
    weights: Any = None,
    scheduler: Any = None,
    standard_errors: bool = False,
    **options: Any,
) -> Fit:
    """`hmmx.fit` on the sequences of a bag, with the same options and the same result.

    Args:
        labels: for each sequence, its labels or None: in a list, by id, or in a bag partitioned as
            the data.
        weights: a number for each sequence: in a list, by id, or in a bag.
        scheduler: a Dask client or a scheduler's name; by default the current one, else threads.
        standard_errors: whether to work them out. It must be now, while the workers hold the data.
    """
    if isinstance(model, Bag):
        raise HMMError("the data comes first: hmmx.distributed.fit(bag, model).")
    runner, bags = Runner(scheduler), [bag]
    if isinstance(labels, Bag):
        bags, labels = [bag, labels], None
    if len(keys_of(bag)) != bags[-1].npartitions:
        raise HMMError(
            f"the data has {bag.npartitions} partitions, but the labels have "
            f"{bags[-1].npartitions}. Partition both bags alike."
        )
    if isinstance(weights, Bag):
        weights = weights.compute(scheduler=runner.get)
    keys = [list(each) for each in zip(*map(keys_of, bags), strict=True)]

    with ExitStack() as cleanup:
        parts = runner.keep([_as_examples] * len(keys), keys, cleanup, bags)
        outlines = checked(runner.run([_outline] * len(parts), parts))
        ids = None
        if _may_have_ids(labels) or _may_have_ids(weights):
            found = runner.run([partial(_ids, place) for place in places(outlines)], parts)
            ids = list(chain.from_iterable(checked(found)))
        openers = _openers(outlines, labels, weights, ids)
        filled = [n for n, each in enumerate(outlines) if each.n_sequences]
        data = _Kept(runner, cleanup, [parts[n] for n in filled], [openers[n] for n in filled])
        found = learning.fit(data, model, n_states, **options)
        if standard_errors:
            found.summary()
        return found.without_data()


class _Kept(Partitions):
    """What a runner keeps until `cleanup` closes. A part's opener, if any, makes it an item."""

    def __init__(
        self, runner: Runner, cleanup: ExitStack, parts: list[Any], openers: Sequence[Job | None]
    ) -> None:
        self._runner, self._cleanup, self._parts, self._openers = runner, cleanup, parts, openers

    def transform(self, function: Callable[[int, Any], Any]) -> _Kept:
        """The results take the place of the items, which a fit does not visit again."""
        with self._cleanup.pop_all():
            parts = self._runner.keep(self._jobs(function), self._parts, self._cleanup)
        return _Kept(self._runner, self._cleanup, parts, [None] * len(parts))

    def collect(self, function: Callable[[int, Any], Any]) -> list[Any]:
        return checked(self._runner.run(self._jobs(function), self._parts))

    def _jobs(self, function: Callable[[int, Any], Any]) -> list[Job]:
        return [partial(_visit, function, *each) for each in enumerate(self._openers)]


def _openers(
    outlines: list[Outline], labels: Any, weights: Any, ids: list[Any] | None
) -> list[Job]:
    """Each partition's place, with its share of the labels and weights that were given here."""
    total = sum(each.n_sequences for each in outlines)
    weights = read_weights(weights, total, ids if ids and ids != list(range(total)) else None)
    labels = labels_in_order(labels, ids or [])
    if isinstance(labels, Iterable):
        labels = list(labels)
    if labels is not None and not (isinstance(labels, list) and len(labels) == total):
        raise HMMError(f"labels needs a list, or None, for each of the {total} sequences.")
    openers: list[Job] = []
    for (size, _), place in zip(outlines, places(outlines), strict=True):
        own = slice(place.first, place.first + size)
        own_weights = None if weights is None else weights[own]
        openers.append(partial(_open, place, labels and labels[own], own_weights))
    return openers


def _as_examples(partitions: list[Iterable[Any]]) -> Examples:
    x, *labels = partitions
    examples = Examples(joined(x), *map(flattened, labels))
    if labels and len(examples.labels) != len(examples.x):
        raise HMMError(
            f"a partition has {len(examples.x)} sequences, but labels for "
            f"{len(examples.labels)}. Partition both bags alike."
        )
    return examples


def _outline(examples: Examples) -> Outline:
    return outline(examples.x)


def _may_have_ids(given: Any) -> bool:
    """Only then are the sequences' ids fetched, since there may be very many."""
    return isinstance(given, Mapping | Sequences) or hasattr(given, "iloc")


def _ids(place: Place, examples: Examples) -> Any:
    return place.applied(examples.x).ids


def _open(place: Place, labels: Any, weights: Any, examples: Examples) -> Examples:
    return Examples(place.applied(examples.x), labels or examples.labels, weights)


def _visit(
    function: Callable[[int, Any], Any], position: int, opener: Job | None, part: Any
) -> Any:
    return function(position, opener(part) if opener else part)
