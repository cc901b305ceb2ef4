"""Running a job on each partition, with a Dask cluster or with one of Dask's local schedulers."""

# mypy: allow-untyped-calls

import pickle
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias
from uuid import uuid4

import dask
import dask.multiprocessing
import dask.threaded
from dask.bag.core import Bag, optimize
from dask.base import get_scheduler
from dask.local import get_sync

from hmmx.engine import threads
from hmmx.errors import HMMError

Job: TypeAlias = Callable[[Any], Any]


class Runner:
    """Calls `jobs[n](inputs[n])`. An input is a key of one of `bags`, or something kept before.

    An `HMMError` comes back as a result, so that the one raised is the first in the data's order
    and not the first to happen. A job whose input is such an error passes it on.
    """

    def __init__(self, scheduler: Any) -> None:
        # A bag's own default is processes, but the kernels release the GIL.
        n_threads = dask.config.get("num_workers", None) or threads.get_threads()
        self._threaded = partial(dask.threaded.get, num_workers=n_threads)
        self.get = get_scheduler(scheduler=scheduler) or self._threaded
        self._is_cluster = hasattr(getattr(self.get, "__self__", None), "scheduler_info")

    def run(self, jobs: Sequence[Job], inputs: Sequence[Any], bags: Sequence[Bag] = ()) -> Any:
        """The results, which should be small."""
        return self._get("hmmx-visit", self._tasks(jobs), inputs, bags)

    def keep(
        self, jobs: Sequence[Job], inputs: Sequence[Any], until: ExitStack, bags: Sequence[Bag] = ()
    ) -> list[Any]:
        """Handles on results that stay on the workers, or else on disk, `until` a stack closes."""
        name = "hmmx-read" if bags else "hmmx-encode"
        if self._is_cluster:
            futures: list[Any] = self._get(name, self._tasks(jobs), inputs, bags, sync=False)
            for future in futures:
                until.callback(future.release)
            return futures
        if parent := dask.config.get("temporary-directory", None):
            Path(parent).mkdir(parents=True, exist_ok=True)
        # After an error, other threads may still be writing: that must not hide the error.
        temporary = TemporaryDirectory(prefix="hmmx-", dir=parent, ignore_cleanup_errors=True)
        folder = Path(until.enter_context(temporary))
        files = [_File(folder / str(n)) for n in range(len(jobs))]
        tasks = zip(files, self._tasks(jobs), strict=True)
        self._get(name, [partial(file.save, task) for file, task in tasks], inputs, bags)
        return files

    def _tasks(self, jobs: Sequence[Job]) -> list[Job]:
        is_alone = not self._is_cluster and (self.get is get_sync or len(jobs) == 1)
        return [partial(_attempt, job, is_alone) for job in jobs]

    def _get(
        self, name: str, tasks: list[Job], inputs: Sequence[Any], bags: Sequence[Bag], **how: Any
    ) -> Any:
        name = f"{name}-{uuid4().hex}"
        graph = {(name, n): task for n, task in enumerate(zip(tasks, inputs, strict=True))}
        keys, get = list(graph), self.get
        for bag in bags:
            graph.update(bag.dask)
        if bags:  # Fused with its job, a partition is dropped before the next is made.
            graph = optimize(graph, keys)
        elif get is dask.multiprocessing.get:  # It would start new processes for every update.
            get = self._threaded
        return list(get(graph, keys, **how))


def keys_of(bag: Any) -> list[Any]:
    if not isinstance(bag, Bag):
        raise HMMError(
            f"the data must be a Dask bag of sequences, not {type(bag).__name__}. "
            "Make one with hmmx.distributed.read or dask.bag.from_sequence."
        )
    return list(bag.__dask_keys__())


def checked(results: list[Any]) -> list[Any]:
    for result in results:
        if isinstance(result, HMMError):
            raise result
    return results


class _File:
    """A result that waits on disk, in a folder that only its user can open."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def save(self, task: Job, given: Any) -> None:
        with self._path.open("wb") as stream:
            pickle.dump(task(given), stream, pickle.HIGHEST_PROTOCOL)

    def load(self) -> Any:
        with self._path.open("rb") as stream:
            return pickle.load(stream)


def _attempt(job: Job, is_alone: bool, given: Any) -> Any:
    given = given.load() if isinstance(given, _File) else given
    if isinstance(given, HMMError):
        return given
    try:
        # Dask has a task for each core already.
        with nullcontext() if is_alone else threads.single_threaded():
            return job(given)
    except HMMError as error:
        return error.with_traceback(None)  # Its frames would keep the partition in memory.
