"""Forward-backward for a large chain whose states belong to a few owners.

It is the same two sweeps as in `kernels.forward_backward`, arranged to touch less memory. Only α
is kept. Going back, each step's γ is summed by owner and its ξ is counted at once, from the cache.
"""

from typing import NamedTuple

from hmmx.arrays import Floats, Integers
from hmmx.engine.chain import BACKWARD, FORWARD
from hmmx.engine.driver import Attempt
from hmmx.engine.kernels.arithmetic import SAFE, Number
from hmmx.engine.kernels.emitters import Emitter
from hmmx.engine.kernels.groups import Work, group_at
from hmmx.engine.kernels.pairs import EdgePairs
from hmmx.engine.kernels.scoring import put_piece_logs, small_workspace
from hmmx.engine.kernels.sweep import Direction, Visit, sweep, warm_up_and_sweep
from hmmx.engine.simd.columns import Column, column_of, room_for, scatter, take
from hmmx.engine.simd.compiler import kernel, with_inlined_methods
from hmmx.engine.simd.hints import keep_rolled
from hmmx.engine.simd.lanes import Lanes, count_lanes, full_like, maximum, sum_lanes, where


def smooth_by_owner(
    attempt: Attempt, owners: Integers, weights: Floats, rows: Floats, pairs: EdgePairs
) -> bool:
    """Fills `rows` with the owners' γ, times each piece's weight. False if in doubt."""
    n_states, n_edges = len(owners), len(pairs.sources)
    work = attempt.work(2 * room_for(n_states) + n_edges + n_states * attempt.job.n_steps)
    forward, backward = attempt.direction(FORWARD), attempt.direction(BACKWARD)
    piece_logs = attempt.driver.piece_logs
    return _smooth_pieces(
        work, forward, backward, attempt.emitter, owners, weights, rows, pairs, piece_logs
    )


@with_inlined_methods
class _Alphas(NamedTuple):
    kept: Column

    def record(self, n_states: int, visit: Visit) -> bool:
        alpha = self.kept + visit.t * n_states
        for i in range(n_states):
            keep_rolled()
            alpha[i] = visit.joint[i]
        return False


@with_inlined_methods
class _Sums(NamedTuple):
    alphas: Column
    later: Column  # The emission times β, at the step after this one.
    by_owner: Column
    counts: Column  # For each edge and lane, the sum of ξ so far.
    owners: Integers
    weights: Number
    rows: Floats
    pairs: EdgePairs

    def record(self, n_states: int, visit: Visit) -> Lanes:
        alpha, beta, later = self.alphas + visit.t * n_states, visit.predicted, self.later
        total = zero = self.weights.zero()
        n_owners, i = self.rows.shape[1], 0
        for owner in range(n_owners):
            self.by_owner[owner] = zero
        while i < n_states:  # An owner's states come in runs.
            owner, share = self.owners[i], zero
            while i < n_states and self.owners[i] == owner:
                share, i = share.plus(alpha[i].times(beta[i])), i + 1
            self.by_owner[owner], total = self.by_owner[owner].plus(share), total.plus(share)
        scale = total.reciprocal().times(self.weights)
        row = column_of(scale[0], self.by_owner)
        for owner in range(n_owners):
            row[owner] = self.by_owner[owner].times(scale).to_probability()
        scatter(row, self.rows, visit.rows)

        sources, targets = self.pairs.sources, self.pairs.targets
        weights = column_of(self.pairs.weight_like, self.pairs.weights)
        for edge in range(sources.size):
            keep_rolled()
            pair = alpha[sources[edge]].times(scale).times(later[targets[edge]])
            self.counts[edge] += pair.times(weights[edge]).to_probability()
        for j in range(n_states):
            keep_rolled()
            later[j] = visit.joint[j]
        return total.is_below(SAFE) & visit.is_live


@kernel
def _smooth_pieces(
    work: Work,
    forward: Direction,
    backward: Direction,
    emitter: Emitter,
    owners: Integers,
    weights: Floats,
    rows: Floats,
    pairs: EdgePairs,
    piece_logs: Floats,
) -> bool:
    zero, n_states, n_edges = work.like.zero(), owners.size, pairs.sources.size
    workspace = small_workspace(zero, work.memory, n_states)
    later = workspace.joint + room_for(n_states)
    by_owner = later + room_for(n_states)
    counts = column_of(zero[0], by_owner + room_for(n_states))
    alphas = by_owner + (room_for(n_states) + n_edges)
    for edge in range(n_edges):
        counts[edge] = full_like(zero[0], 0.0)
    start = 0
    while start < work.order.size:
        group, both = group_at(work, start), (forward, backward)
        outcome = warm_up_and_sweep(group, work.warm_up, both, emitter, workspace, _Alphas(alphas))
        if outcome.in_doubt:
            return False
        put_piece_logs(piece_logs, group, outcome)

        for j in range(n_states):
            later[j] = zero
        weight = where(group.is_real, take(weights, group.piece), 0.0)
        size = zero.from_probability(maximum(weight, 0.0 - weight)).tidy()
        sums = _Sums(alphas, later, by_owner, counts, owners, size.signed_as(weight), rows, pairs)
        if sweep(group, backward, emitter, workspace, sums).in_doubt:
            return False
        start += count_lanes(work.like[0])
    for edge in range(n_edges):
        pairs.counts[0, edge] += sum_lanes(counts[edge])
    return True
