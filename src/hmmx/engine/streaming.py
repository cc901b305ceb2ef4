"""One sequence that arrives in chunks, each with its own chain."""

from typing import NamedTuple

import numpy as np

from hmmx.arrays import Floats
from hmmx.engine.chain import Chain
from hmmx.engine.filtering import advance
from hmmx.engine.fixed_lag import smooth_to_last, smooth_with_lag
from hmmx.engine.moves import normalised
from hmmx.engine.scores import Scores


class StreamState(NamedTuple):
    """What is kept between chunks. Its memory grows with the lag, but not with the data.

    Either every chunk has the same single matrix, or all have varying weights on the same edges.
    """

    lag: int = 0
    chain: Chain | None = None  # The last chunk's; for one matrix, resumed after that chunk.
    belief: Floats | None = None
    recent: Floats | None = None  # The log beliefs of the last max(lag, 1) steps, if needed.
    recent_moves: Floats | None = None  # The log weights of the moves into those steps.
    keeps_logs: bool = False  # Whether `recent` is needed in any case.

    def moved_to(self, chain: Chain, recent: Floats) -> "StreamState":
        """This state in another chain of one matrix, given the recent log beliefs in its states."""
        resumed, _ = chain.following(recent[-1:], np.zeros(1, np.int64))
        resumed = Chain.from_logs(resumed.log_start[0], chain.moves)
        return self._replace(chain=resumed, belief=np.exp(recent[-1]), recent=recent)

    def continued(self, chain: Chain) -> tuple[Chain, float]:
        """The next chunk's chain, started where the last left off, and a log that it leaves out."""
        if self.chain is None:
            return chain, 0.0
        if chain.moves.is_constant:
            return self.chain, 0.0
        assert self.recent is not None
        chain, log_sums = chain.following(self.recent[-1:], np.zeros(1, np.int64))
        return chain, log_sums.item()

    def update(
        self, chain: Chain, scores: Scores, length: int
    ) -> tuple["StreamState", Floats, Floats]:
        """The new state, the posteriors that became final, and each step's log-likelihood.

        If a step is impossible, this same state is returned.
        """
        moves, lag = chain.moves, self.lag
        # Looking back, or ending, can favour a state whose belief is too small for a float.
        in_logs = self.keeps_logs or lag > 0 or chain.end is not None or not moves.is_constant
        continued, log_sum = self.continued(chain)
        rows, log_likelihoods, resumed = advance(continued, scores, length, in_logs)
        if moves.is_constant:
            chain = resumed
        else:
            log_likelihoods[0] += log_sum
        if np.count_nonzero(log_likelihoods == -np.inf):
            return self, rows, log_likelihoods
        if not in_logs:
            return StreamState(lag, chain, rows[-1].copy()), rows, log_likelihoods
        belief = np.exp(rows[-1])
        if not lag:
            kept = self._replace(chain=chain, belief=belief, recent=rows[-1:].copy())
            return kept, np.exp(rows), log_likelihoods

        n_old = 0 if self.recent is None else len(self.recent)
        if self.recent is not None:
            rows = np.concatenate([self.recent, rows])

        def log_weights(start: int, stop: int) -> Floats:
            if moves.is_constant or self.recent_moves is None or start >= n_old:
                return moves.logs(start - n_old, stop - n_old)
            new = moves.logs(0, max(stop - n_old, 0))
            return np.concatenate([self.recent_moves[start:stop], new])

        final = smooth_with_lag(moves.edges, log_weights, rows, lag)
        recent_moves = log_weights(max(len(rows) - lag, 0), len(rows))
        return (
            StreamState(lag, chain, belief, rows[-lag:].copy(), recent_moves, self.keeps_logs),
            final,
            log_likelihoods,
        )

    def ended(self, log_end: Floats) -> tuple["StreamState", float]:
        """The progress given that the sequence ends here, and the log probability of that."""
        assert self.recent is not None
        last, log_ending = normalised(self.recent[-1:] + log_end)
        recent = np.concatenate([self.recent[:-1], last])
        return self._replace(belief=np.exp(last[0]), recent=recent), log_ending.item()

    def pending(self) -> Floats | None:
        """The posteriors of the steps that are not yet final, given the data so far."""
        if self.chain is None or self.recent is None or (kept := self.recent_moves) is None:
            return None
        moves = self.chain.moves
        log_weights = moves.logs if moves.is_constant else lambda start, stop: kept[start:stop]
        return smooth_to_last(moves.edges, log_weights, self.recent)
