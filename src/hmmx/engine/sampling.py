"""Random draws: categories from the rows of a table, and walks along a chain."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from hmmx.arrays import Floats, Integers, slices
from hmmx.engine.chain import Chain
from hmmx.engine.compiler import inlined, kernel
from hmmx.engine.transitions import Edges

_FIRST_BLOCK = 64
_LARGEST_BLOCK = 1 << 16


class _Rows(NamedTuple):
    """Distributions, without their zeros. Row r is the entries bounds[r] to bounds[r + 1]."""

    bounds: Integers
    outcomes: Integers
    thresholds: Floats  # the share of its row that lies before each entry

    @classmethod
    def from_edges(cls, edges: Edges, n_rows: int) -> Self:
        """From entries in row order."""
        bounds = np.searchsorted(edges.sources, np.arange(n_rows + 1))
        running = np.cumulative_sum(edges.probabilities, include_initial=True)
        thresholds = running[:-1] - running[bounds[edges.sources]]
        return cls(bounds, np.array(edges.targets, np.int64), thresholds)


def draw_from_rows(table: Floats, rows: Integers, rng: np.random.Generator) -> Integers:
    """A column for each of `rows`, drawn with the probabilities in that row of the table."""
    sources, targets = np.nonzero(table)
    distributions = _Rows.from_edges(Edges(sources, targets, table[sources, targets]), len(table))
    drawn = np.array(rows, np.int64)
    for steps in slices(len(drawn), _LARGEST_BLOCK):
        _draw_in_place(distributions, drawn[steps], rng.random(steps.stop - steps.start))
    return drawn


def circuit(chain: Chain) -> Edges:
    """The edges in row order, with a state K between walks: after the end, before the start."""
    outside, starts = chain.n_states, np.flatnonzero(chain.start)
    parts = [chain.edges, Edges(np.full_like(starts, outside), starts, chain.start[starts])]
    if chain.end is not None:
        ends = np.flatnonzero(chain.end)
        parts.append(Edges(ends, np.full_like(ends, outside), chain.end[ends]))
    sources, targets, probabilities = (np.concatenate(each) for each in zip(*parts, strict=True))
    order = np.argsort(sources, kind="stable")
    return Edges(sources[order], targets[order], probabilities[order])


def walk(
    chain: Chain, lengths: Integers, longest: int, rng: np.random.Generator
) -> Iterator[Integers]:
    """The states of len(lengths) walks, end to end, a block at a time.

    A walk stops at the chain's end or after `longest` steps, and adds its steps to `lengths`.
    """
    outside = chain.n_states
    moves = _Rows.from_edges(circuit(chain), outside + 1)
    sequence, state, size = 0, outside, _FIRST_BLOCK
    while sequence < len(lengths) and longest:
        states = np.empty(size, np.int32)
        count, sequence, state = _walk(
            moves, longest, rng.random(size), sequence, state, states, lengths
        )
        yield states[:count]
        size = min(4 * size, _LARGEST_BLOCK)


@inlined
def _draw(rows: _Rows, row: int, uniform: float) -> int:
    entry, count = rows.bounds[row], rows.bounds[row + 1] - rows.bounds[row]
    while count > 1:  # Bisection with no branch on the comparison, which is a coin toss.
        half = count >> 1
        entry += half * (rows.thresholds[entry + half] <= uniform)
        count -= half
    outcome: int = rows.outcomes[entry]
    return outcome


@kernel
def _draw_in_place(distributions: _Rows, rows: Integers, uniforms: Floats) -> None:
    for step in range(len(rows)):
        rows[step] = _draw(distributions, rows[step], uniforms[step])


@kernel
def _walk(
    moves: _Rows,
    longest: int,
    uniforms: Floats,
    sequence: int,
    state: int,
    states: Integers,
    lengths: Integers,
) -> tuple[int, int, int]:
    outside, count = len(moves.bounds) - 2, 0
    for uniform in uniforms:
        state = _draw(moves, state, uniform)
        if state != outside:
            states[count] = state
            count += 1
            lengths[sequence] += 1
        if state == outside or lengths[sequence] == longest:
            sequence, state = sequence + 1, outside
            if sequence == len(lengths):
                break
    return count, sequence, state
