"""Worker threads that stay awake for a moment between assignments.

A sleeping thread takes some 50 µs to wake, at each end of a call that may last only 400.
"""

import contextlib
import contextvars
import threading
from collections.abc import Callable
from queue import SimpleQueue

import numpy as np

from hmmx.arrays import Integers
from hmmx.engine.simd.spinning import signal_and_wait


class Assignment:
    """A call that a worker makes, unless it is withdrawn first. It must not raise."""

    def __init__(self, call: Callable[[], None]) -> None:
        self._call, self._context = call, contextvars.copy_context()
        self._claim, self._running = threading.Lock(), threading.Lock()
        self.is_done = _counter()

    def run(self) -> None:
        with self._running:
            if self._claim.acquire(blocking=False):
                self._context.run(self._call)
                del self._call  # An idle worker should not keep the caller's arrays alive.

    def withdraw_or_await(self) -> None:
        if self._claim.acquire(blocking=False):
            del self._call  # Nor should the queue, while the workers are behind.
        else:
            signal_and_wait(_counter(), self.is_done, 0, False)
            with self._running:
                pass


class Pool:
    def __init__(self, n_workers: int) -> None:
        self._assignments: SimpleQueue[Assignment] = SimpleQueue()
        self._n_posted = _counter()
        # Compiled here, so that no worker is still holding Numba's lock at a fork or at exit.
        signal_and_wait(_counter(), self._n_posted, -1, False)
        with contextlib.suppress(RuntimeError):  # No more threads: assignments will be withdrawn.
            for _ in range(n_workers):
                threading.Thread(target=self._serve, name="hmmx", daemon=True).start()

    def post(self, call: Callable[[], None]) -> Assignment:
        self._assignments.put(assignment := Assignment(call))
        self._n_posted[0] += 1
        return assignment

    def _serve(self) -> None:
        while True:
            assignment = self._assignments.get()
            assignment.run()
            n_taken = self._n_posted.item() - self._assignments.qsize()
            signal_and_wait(assignment.is_done, self._n_posted, n_taken, True)


def _counter() -> Integers:
    return np.zeros(1, np.int64)
