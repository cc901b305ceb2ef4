"""The rows of probabilities in a parameter space, which must keep their sums as entries move.

A row with no ties is a softmax. Where ties join entries, rows can no longer be rescaled one at a
time. Each then gets a factor, and the factors are solved for together.
"""

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.errors import HMMError

_MOST_ROUNDS = 500
_NEAR, _REACHED = 0.3, 1e-14
_LEAST_LOG = -690.0


class Simplices:
    """Given, for each probability that can move: its row, its class of ties, and its value.

    The methods take arrays with an entry for each class, and leave other classes as they are.
    """

    def __init__(self, rows: Integers, classes: Integers, values: Floats) -> None:
        self._sums = np.bincount(rows, values)  # What the frozen entries leave of each row.
        is_shared = np.bincount(classes)[classes] > 1
        is_joined = np.bincount(rows, is_shared)[rows] > 0
        self._rows, self._plain = rows[~is_joined], classes[~is_joined]
        self._rank = 0
        if is_joined.any():
            self._join(rows[is_joined], classes[is_joined])

    def _join(self, rows: Integers, classes: Integers) -> None:
        self._joined, columns = np.unique(classes, return_inverse=True)
        joined_rows, lines = np.unique(rows, return_inverse=True)
        self._joined_sums = self._sums[joined_rows]
        self._counts = np.zeros((len(joined_rows), len(self._joined)))  # Of each class in each row.
        np.add.at(self._counts, (lines, columns), 1)
        self._shares = self._counts / self._counts.sum(axis=0)
        self._rank = int(np.linalg.matrix_rank(self._counts))

    @property
    def n_implied(self) -> int:
        """How many classes follow from the others, because rows keep their sums."""
        return int(np.count_nonzero(np.bincount(self._rows))) + self._rank

    def implied(self, logs: Floats) -> Integers:
        """A choice of those classes: the largest, against which the others are best measured."""
        order = np.lexsort((-logs[self._plain], self._rows))
        largest = self._plain[order[np.diff(self._rows[order], prepend=-1) > 0]]
        if not self._rank:
            return largest
        from scipy.linalg import qr

        weighted = self._counts * (np.exp(logs[self._joined]) + 1e-6)
        pivots = qr(weighted, mode="r", pivoting=True)[1]
        return np.append(largest, self._joined[pivots[: self._rank]])

    def normalised(self, logs: Floats) -> Floats:
        """The logs, shifted so that every row has its sum."""
        logs, plain = logs.copy(), logs[self._plain]
        peaks = np.full(len(self._sums), -np.inf)
        np.maximum.at(peaks, self._rows, plain)
        plain -= peaks[self._rows]
        totals = np.bincount(self._rows, np.exp(plain))[self._rows]
        logs[self._plain] = plain + np.log(self._sums[self._rows] / totals)
        if self._rank:
            logs[self._joined] = self._balanced(logs[self._joined].clip(_LEAST_LOG, -_LEAST_LOG))
        return logs

    def _balanced(self, logs: Floats) -> Floats:
        """Iterative scaling is safe from afar, and Newton's method is quick from near."""
        for _ in range(_MOST_ROUNDS):
            probabilities = np.exp(logs)
            sums = self._counts @ probabilities
            errors = np.log(self._joined_sums / sums)
            if (worst := abs(errors).max()) < _REACHED:
                return logs
            if worst < _NEAR:
                errors = np.linalg.lstsq(self._response(probabilities), self._joined_sums - sums)[0]
                errors /= max(abs(errors @ self._shares).max(), 1)
            logs = logs + errors @ self._shares
        raise HMMError("the tied probabilities cannot be equal while their rows sum to 1.")

    def _response(self, probabilities: Floats) -> Floats:
        """How each joined row's sum changes with the log of each row's factor."""
        response: Floats = (self._counts * probabilities) @ self._shares.T
        return response

    def pulled_back(self, logs: Floats, gradients: Floats) -> Floats:
        """From gradients (classes × any) for the normalised logs, those for the logs before."""
        result, plain = gradients.copy(), gradients[self._plain]
        totals = np.zeros((len(self._sums), gradients.shape[1]))
        np.add.at(totals, self._rows, plain)
        shares = np.exp(logs[self._plain]) / self._sums[self._rows]
        result[self._plain] = plain - shares[:, None] * totals[self._rows]
        if self._rank:
            probabilities, joined = np.exp(logs[self._joined]), gradients[self._joined]
            pulls = np.linalg.lstsq(self._response(probabilities), self._shares @ joined)[0]
            result[self._joined] = joined - probabilities[:, None] * (self._counts.T @ pulls)
        return result
