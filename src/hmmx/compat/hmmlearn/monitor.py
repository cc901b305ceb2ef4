"""The record of a fit, and the rule that ends it."""

import math
import sys
from collections import deque


class ConvergenceMonitor:
    """An estimator's `monitor_`. To change when a fit stops, subclass it and override `converged`.

    Attributes:
        history: the log-likelihood at the start of each iteration.
        iter: how many iterations there have been.
    """

    def __init__(self, tol: float, n_iter: int, verbose: bool) -> None:
        self.tol, self.n_iter, self.verbose = tol, n_iter, verbose
        self.history: deque[float] = deque()
        self.iter = 0

    @property
    def converged(self) -> bool:
        """Whether the last iteration gained less than `tol`. Reaching `n_iter` does not count."""
        return len(self.history) > 1 and bool(self.history[-1] - self.history[-2] < self.tol)

    def report(self, log_prob: float) -> None:
        """Record an iteration. If verbose, print its number, value and gain to standard error."""
        gain = log_prob - self.history[-1] if self.history else math.nan
        self.history.append(log_prob)
        self.iter += 1
        if self.verbose:
            print(f"{self.iter:10} {log_prob:16.8f} {gain:+16.8f}", file=sys.stderr)

    def _reset(self) -> None:
        self.history.clear()
        self.iter = 0

    def __repr__(self) -> str:
        shown = {**vars(self), "history": list(self.history)}
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in shown.items())})"
