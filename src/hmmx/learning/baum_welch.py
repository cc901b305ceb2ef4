"""The Baum-Welch loop, for several starting models side by side."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from hmmx import limits
from hmmx.arrays import Booleans
from hmmx.learning import direct
from hmmx.learning.data.dataset import Dataset
from hmmx.learning.e_step import Expected, Wanted
from hmmx.learning.floors import Floors
from hmmx.learning.gradient import Surface
from hmmx.learning.m_step import Update, m_step, with_momentum
from hmmx.learning.objective import Objective
from hmmx.learning.results import Progress
from hmmx.model import HMM
from hmmx.parameters.part import UNDECLARED

_STRIDES = (1.0, 0.25, 0.03, 0.0)  # At 0 only closed forms are left.
_ROUNDING = 1e-14
_NOISE = 1e-6  # Nearly dependent columns cost the objective many digits.
_WARM_UP = 5  # Early updates are long already, and change direction.
_PATIENCE = 40  # Updates between two looks at whether a climb is crawling.


class Climb:
    """The way up from one starting model, by plain updates unless it has momentum.

    Attributes:
        model: the best so far, which has been scored unless `history` is empty.
        bounded: by parameter, the entries that its update held at a floor or a ceiling.
        expected: what the last E step found.
        history, objectives: the log-likelihood and the objective, at first and after each update.
        is_stopped: whether the callback has ended it.
        is_rescoring: whether `model` awaits an E step, since a leap brought it here.
        has_faltered: whether an update has had to be dropped, so that it may settle too soon.
        last_direct: how many updates it had when it last turned to direct maximisation.
    """

    def __init__(self, model: HMM, has_momentum: bool = False) -> None:
        self.model, self.expected = model, Expected(0.0)
        self.bounded: Mapping[str, Booleans] = {}
        self.history: list[float] = []
        self.objectives: list[float] = []
        self.is_stopped = self.has_faltered = False
        self.last_direct = 0
        self._has_momentum = has_momentum
        self._last_update = model  # Before any momentum was added to it.
        self._streak = 0  # Steps since the last one that failed or gained little.
        self._n_failures = 0  # In a row. Each shortens the stride.
        self._is_plain = self._was_plain = True  # The proposal, and the last step taken.
        self.is_rescoring = False

    @property
    def n_updates(self) -> int:
        return len(self.history) - 1

    def has_settled(self, tol: float) -> bool:
        """Whether the last update was plain, and gained less than `tol`. Nothing settles at 0."""
        return self._was_plain and self._gained_under(tol)

    def _gained_under(self, tol: float) -> bool:
        if tol == 0 or self.n_updates < 1:
            return False
        before, now = self.objectives[-2:]
        return -tol - _NOISE * abs(now) < now - before < tol  # A real fall is no sign of a summit.

    def is_crawling(self, tol: float) -> bool:
        """Whether the gains are shrinking too slowly to fall below `tol` soon."""
        if self.n_updates - self.last_direct < _PATIENCE or self.n_updates % (_PATIENCE // 4):
            return False
        first, middle, last = self.objectives[-_PATIENCE - 1 :: _PATIENCE // 2]
        shrinkage = (last - middle) / max(middle - first, tol)
        return (last - middle) * shrinkage**2 > tol * _PATIENCE / 2

    def proposal(self, objective: Objective, tol: float) -> Update:
        if not self.history or self.is_rescoring or self._n_failures == len(_STRIDES):
            return Update(self.model, self.bounded)
        if self._gained_under(tol):
            self._streak = 0
        before = self._last_update
        update = m_step(objective, self.model, self.expected, _STRIDES[self._n_failures])
        self._last_update = update.model
        self._is_plain = not (self._has_momentum and self._streak and self.n_updates >= _WARM_UP)
        if self._is_plain:
            return update
        return with_momentum(objective, update, before, self._streak / (self._streak + 2))

    def consider(self, proposal: Update, expected: Expected, value: float) -> bool:
        """Move to the proposal, unless it is a tentative step that has failed."""
        if self.is_rescoring:
            self.expected, self.is_rescoring = expected, False
            return False
        if self.history and proposal.is_tentative:
            before = self.objectives[-1]
            if not value >= before - _ROUNDING * abs(before):
                if self._is_plain:  # Otherwise momentum is to blame, and not the stride.
                    self._n_failures += 1
                self._streak = 0
                return False
        self.has_faltered |= self._n_failures >= len(_STRIDES) - 1
        self.model, self.bounded, self._was_plain = proposal.model, proposal.bounded, self._is_plain
        self._n_failures, self._streak = 0, self._streak + 1
        if expected.start is not None:  # The last model is only scored.
            self.expected = expected
        self.history.append(expected.log_likelihood)
        self.objectives.append(value)
        return True

    def leap(self, model: HMM, log_likelihood: float, value: float) -> None:
        """Move to a better model that was found by other means."""
        self.model, self._was_plain, self.is_rescoring = model, False, True
        self._streak = self._n_failures = 0
        self.history.append(log_likelihood)
        self.objectives.append(value)


@dataclass(frozen=True)
class BaumWelch:
    """Takes climbs uphill on one set of data."""

    data: Dataset
    objective: Objective
    max_iter: int
    tol: float
    callback: Callable[[Progress], object] | None = None
    stage: str = "fit"
    floors: Floors | None = None  # Where the objective's bounds came from, if they may be lowered.

    def least_gain(self, tol: float = 0.0) -> float:
        return max(tol, self.tol) * self.data.unit

    def is_done(self, climb: Climb, n_updates: int | None = None, tol: float = 0.0) -> bool:
        """Whether a climb has reached the fit's own limits, or these nearer ones."""
        limit = self.max_iter if n_updates is None else min(n_updates, self.max_iter)
        if climb.is_stopped or climb.n_updates >= limit:
            return True
        is_final = n_updates is None and tol == 0
        return climb.has_settled(self.least_gain(tol)) and not (is_final and self._is_unsure(climb))

    def climb(
        self, climbs: Sequence[Climb], n_updates: int | None = None, tol: float = 0.0
    ) -> None:
        """Update each climb until it is done. It can be taken further later."""
        objective, least_gain = self.objective, self.least_gain(tol)
        while climbs := [each for each in climbs if not self.is_done(each, n_updates, tol)]:
            if n_updates is None and self.tol and self._finished_any(climbs, least_gain):
                continue
            proposals = [self._proposal(each, least_gain) for each in climbs]
            requests = [(p.model, self._wanted(c)) for p, c in zip(proposals, climbs, strict=True)]
            gathered = self.data.gather(requests)
            for each, proposal, expected in zip(climbs, proposals, gathered, strict=True):
                value = objective.value(proposal.model, expected.log_likelihood)
                if each.consider(proposal, expected, value):
                    self._announce(each)

    def _proposal(self, climb: Climb, least_gain: float) -> Update:
        update = climb.proposal(self.objective, least_gain)
        may_lower = update.bounded and self.stage == "fit"
        if may_lower and self.floors and self.floors.lower_for(update.model, update.bounded):
            return climb.proposal(self.objective, least_gain)
        return update

    def _finished_any(self, climbs: Sequence[Climb], least_gain: float) -> bool:
        """Maximise directly wherever updates are too slow, or have settled but may be short."""
        chosen = [
            each
            for each in climbs
            if each.has_settled(least_gain) or (each.is_crawling(least_gain) and self._may_hurry())
        ]
        for each in chosen:
            space = self.objective.space.at(each.model, each.bounded)
            if space.n_free:
                surface = Surface(self.data, self.objective, space)
                n_left = self.max_iter - each.n_updates
                on_step = partial(self.leap, each)
                direct.maximise(surface, each.objectives[-1], n_left, least_gain, on_step)
            each.last_direct = each.n_updates
        return bool(chosen)

    def _is_unsure(self, climb: Climb) -> bool:
        """Where the M step is not exact, its resting place need not be a maximum."""
        space = self.objective.space
        is_inexact = bool(space.given_ties) or climb.has_faltered
        is_inexact |= any(part.has_rough_update for part in climb.model.chain_parts.values())
        is_checked = climb.last_direct > 0 and math.isclose(
            climb.objectives[climb.last_direct], climb.objectives[-1], abs_tol=self.least_gain()
        )
        return is_inexact and not is_checked and space.n_free <= limits.MAX_DIRECT_PARAMETERS

    def _may_hurry(self) -> bool:
        """A prior's gradient is slow, and a step could leave the range of an undeclared value."""
        space = self.objective.space
        return (
            not self.objective.rules.prior
            and space.n_free <= limits.MAX_DIRECT_PARAMETERS
            and all(space.declared[path].constraint is not UNDECLARED for path in space.moving)
        )

    def leap(self, climb: Climb, model: HMM, log_likelihood: float, value: float) -> bool:
        """Move a climb to a better model, and say whether the callback lets it go on."""
        climb.leap(model, log_likelihood, value)
        self._announce(climb)
        return not climb.is_stopped

    def _announce(self, climb: Climb) -> None:
        if self.callback:
            try:
                self.callback(Progress(self.stage, climb.n_updates, climb.history[-1]))
            except StopIteration:
                climb.is_stopped = True

    def _wanted(self, climb: Climb) -> Wanted:
        # No update will follow the last, so a score is enough.
        if len(climb.history) == self.max_iter and not climb.is_rescoring:
            return "score"
        return "update" if self.objective.learns_emissions else "chain"
