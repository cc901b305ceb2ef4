"""Random draws: categories from the rows of a table, and walks along a chain."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from hmmx.arrays import Floats, Integers, slices
from hmmx.engine.chain import Chain
from hmmx.engine.constant import Constant
from hmmx.engine.edges import Adjacency, Edges
from hmmx.engine.simd.compiler import inlined, kernel

_FIRST_BLOCK = 64
_LARGEST_BLOCK = 1 << 16


class _Rows(NamedTuple):
    """Distributions, without their zeros. Row r is the entries bounds[r] to bounds[r + 1]."""

    bounds: Integers
    outcomes: Integers
    thresholds: Floats  # the share of its row that lies before each entry

    @classmethod
    def from_entries(
        cls, rows: Integers, outcomes: Integers, probabilities: Floats, size: int
    ) -> Self:
        """`size` is more than any row or outcome."""
        bounds, outcomes, order = Edges(size, rows, outcomes).outgoing
        running = np.cumulative_sum(probabilities[order], include_initial=True)
        return cls(bounds, outcomes, running[:-1] - running[bounds[rows[order]]])


def draw_from_rows(table: Floats, rows: Integers, rng: np.random.Generator) -> Integers:
    """A column for each of `rows`, drawn with the probabilities in that row of the table."""
    sources, targets = np.nonzero(table)
    distributions = _Rows.from_entries(sources, targets, table[sources, targets], max(table.shape))
    drawn = np.array(rows, np.int64)
    for steps in slices(len(drawn), _LARGEST_BLOCK):
        _draw_in_place(distributions, drawn[steps], rng.random(steps.stop - steps.start))
    return drawn


def circuit(chain: Chain) -> tuple[Integers, Integers, Floats]:
    """Sources, targets and probabilities, with a state K after each end and before each start."""
    assert isinstance(chain.moves, Constant)
    outside, starts = chain.n_states, np.flatnonzero(chain.start)
    parts = [
        (chain.edges.sources, chain.edges.targets, chain.moves.probabilities),
        (np.full_like(starts, outside), starts, chain.start[starts]),
    ]
    if chain.end is not None:
        ends = np.flatnonzero(chain.end)
        parts.append((ends, np.full_like(ends, outside), chain.end[ends]))
    sources, targets, probabilities = (np.concatenate(each) for each in zip(*parts, strict=True))
    return sources, targets, probabilities


def sample_states(chain: Chain, offsets: Integers, rng: np.random.Generator) -> Integers:
    """The states of sequences of given lengths, under any chain that has no end."""
    n_steps, is_occupied = offsets.item(-1), np.diff(offsets) > 0
    rows = np.flatnonzero(is_occupied) * (chain.start.ndim == 2)
    states = np.full(n_steps, -1, np.int32)
    states[offsets[:-1][is_occupied]] = draw_from_rows(np.atleast_2d(chain.start), rows, rng)
    size = min(_LARGEST_BLOCK, 1 + 16 * _LARGEST_BLOCK // max(chain.moves.cells_per_step, 1))
    for steps in slices(n_steps, size):
        with np.errstate(over="ignore"):  # The rows at first steps may hold anything.
            probabilities = np.exp(chain.moves.logs(steps.start, steps.stop))
        uniforms = rng.random(steps.stop - steps.start)
        _walk_on(chain.edges.outgoing, probabilities, uniforms, steps.start, states)
    return states


def walk(
    chain: Chain, lengths: Integers, longest: int, rng: np.random.Generator
) -> Iterator[Integers]:
    """The states of len(lengths) walks on one matrix, end to end, a block at a time.

    A walk stops at the chain's end or after `longest` steps, and adds its steps to `lengths`.
    """
    outside = chain.n_states
    moves = _Rows.from_entries(*circuit(chain), outside + 1)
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
def _walk_on(
    outgoing: Adjacency, probabilities: Floats, uniforms: Floats, start: int, states: Integers
) -> None:
    """Draws the states from `start` on, but for those of first steps, which are drawn already."""
    bounds, targets, edges = outgoing
    for t in range(len(uniforms)):
        if states[start + t] < 0:
            row, threshold = min(t, len(probabilities) - 1), uniforms[t]
            state = source = states[start + t - 1]
            for entry in range(bounds[source], bounds[source + 1]):
                probability = probabilities[row, edges[entry]]
                state = targets[entry] if probability > 0 and threshold >= 0 else state
                threshold -= probability
            states[start + t] = state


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
