"""Where a chain settles: its closed classes and its stationary distribution."""

from typing import Any

import numpy as np

from hmmx.arrays import Floats, Integers
from hmmx.data.alphabet import Alphabet
from hmmx.errors import HMMError
from hmmx.parameters.reading import is_sparse

_LARGEST_ELIMINATED = 1_000
_MOST_POWERS = 1_000
_SETTLED = 1e-15
_SHIFT = 1e-14
_INVERSE_ITERATIONS = 8
_LEAST_FLOAT = np.finfo(float).smallest_subnormal


def stationary_distribution(matrix: Any) -> Floats:
    """For a dense or sparse matrix that has only one."""
    if matrix.shape[0] <= _LARGEST_ELIMINATED:
        return _by_elimination(matrix.toarray() if is_sparse(matrix) else matrix.copy())
    return unique_stationary_distribution(matrix, None, Alphabet.numbered(matrix.shape[0], "state"))


def unique_stationary_distribution(matrix: Any, end: Floats | None, states: Alphabet) -> Floats:
    """The same for any model's matrix, or an error that says why there is none or more than one."""
    if end is not None:
        raise HMMError(
            "a model with end probabilities stops, so it has no stationary distribution."
        )
    classes, closed = np.zeros(len(states), int), np.zeros(1, int)
    if not matrix.min() > 0:
        sources, targets = matrix.nonzero()
        classes, closed = closed_classes(sources, targets, len(states))
    if len(closed) > 1:
        first, second = (states.names[(classes == c).argmax()] for c in closed[:2])
        raise HMMError(
            f"the stationary distribution is not unique: the states {first!r} and {second!r} "
            "cannot reach each other, so the long run depends on the start. Use forecast."
        )
    members, result = np.flatnonzero(classes == closed[0]), np.zeros(len(states))
    solve = _by_iteration if len(members) > _LARGEST_ELIMINATED else stationary_distribution
    result[members] = solve(matrix[members][:, members])
    return result


def closed_classes(sources: Integers, targets: Integers, size: int) -> tuple[Integers, Integers]:
    """Each state's class of mutually reachable states, and the classes that no edge leaves."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    graph = csr_array((np.ones(len(sources)), (sources, targets)), shape=(size, size))
    count, classes = connected_components(graph, connection="strong")
    leaving = classes[sources][classes[sources] != classes[targets]]
    return classes, np.setdiff1d(np.arange(count), leaving)


def stationary_distributions(matrices: Floats) -> Floats:
    """N×K, for N dense matrices that each have only one."""
    return np.ascontiguousarray(_by_elimination(matrices.transpose(1, 2, 0).copy()).T)


def _by_elimination(matrix: Floats) -> Floats:
    """The method of Grassmann, Taksar and Heyman, in place. Further axes hold other matrices.

    It never subtracts, so it stays accurate where switches are as rare as 1e-300.
    """
    size = len(matrix)
    leaving, result = np.ones((2, *matrix.shape[1:]))
    for last in range(size - 1, 0, -1):
        leaving[last] = np.maximum(matrix[last, :last].sum(axis=0), _LEAST_FLOAT)
        matrix[:last, :last] += matrix[:last, last, None] * (matrix[last, :last] / leaving[last])
    for last in range(1, size):
        arriving = (result[:last] * matrix[:last, last]).sum(axis=0)
        result[:last] *= leaving[last] / (arriving + leaving[last])
        result[last] = arriving / (arriving + leaving[last])
    shares: Floats = result
    return shares


def _by_iteration(matrix: Any) -> Floats:
    """For large chains. Powers suit those that mix fast, whose factors would fill in."""
    from scipy.sparse import csr_array, diags_array, eye_array
    from scipy.sparse.linalg import splu

    # Work on the moves alone, and weigh in the time spent staying afterwards.
    moves = csr_array(matrix)
    moves = moves - diags_array(moves.diagonal())
    leaving = moves.sum(axis=1)
    moves = (diags_array(1 / leaving) @ moves).T
    visits = np.full(len(leaving), 1 / len(leaving))
    for _ in range(_MOST_POWERS):
        visits, before = (visits + moves @ visits) / 2, visits
        if np.abs(visits - before).sum() < _SETTLED:
            break
    else:
        factors = splu((eye_array(len(leaving)) * (1 + _SHIFT) - moves).tocsc())
        for _ in range(_INVERSE_ITERATIONS):
            visits = np.abs(factors.solve(visits))
            visits /= visits.sum()
    result: Floats = visits / leaving
    result /= result.sum()
    return result
