"""Sequences drawn from a model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmmx import limits
from hmmx.arrays import Integers
from hmmx.data.frames import as_array, from_columns
from hmmx.data.markers import with_markers
from hmmx.data.sequences import Sequences
from hmmx.engine import Chain
from hmmx.engine.sampling import circuit, sample_states, walk
from hmmx.errors import HMMError
from hmmx.expansion import Expansion, HistoryExpansion, expand
from hmmx.inference.ahead import Ahead
from hmmx.inference.onward import future_states, onward
from hmmx.inference.problem import Model, Problem, generator, whole_number
from hmmx.inference.results import Batch, Sample
from hmmx.inference.rollout import Rollout
from hmmx.transitions.longrun import closed_classes


def sample(
    model: Model,
    length: int | None,
    n_sequences: int | None,
    rng: Any,
    covariates: Any,
    after: Any,
) -> Any:
    rng = generator(rng)
    count = None if n_sequences is None else whole_number("n_sequences", n_sequences)
    ahead = None
    if model.reads or model.emissions.has_formula or covariates is not None or after is not None:
        begun = None if after is None else partial(_following, Problem(model, after))
        ahead = _steps_given(model, covariates, length, count, after)
        drawn = drawn_from(model, ahead, rng, begun)
        lengths = ahead.lengths
    else:
        drawing = _for_drawing(model, model.chain, length and whole_number("length", length))
        walks, lengths = draw_states(drawing.chain, 1 if count is None else count, length, rng)
        indices = drawing.own_paths(walks)
        if model.lookback:
            observations = Rollout(model, Ahead.read(model, None, lengths), rng).observations(
                indices
            )
        else:
            observations = model.emissions.sample(indices, rng)
        drawn = Sample(observations, model.alphabet.decode(indices), indices)

    if markers := model.transition_part.markers:
        drawn = replace(
            drawn, observations=with_markers(drawn.observations, drawn.indices, markers)
        )
    if (groups := model.groups_of_states) is not None:
        indices = groups.owners[drawn.indices]
        drawn = Sample(drawn.observations, groups.alphabet.decode(indices), indices)
    if ahead is not None and (model.reads or model.emissions.has_formula):
        drawn = replace(drawn, observations=_beside_covariates(drawn.observations, ahead))
    if count is None and not any(isinstance(each, Sequences) for each in (covariates, after)):
        return drawn
    shape = Sequences.from_lengths(drawn.indices, lengths)
    shape.ids = None if ahead is None else ahead.table.ids
    return Batch(Sample, **{name: shape.with_values(flat) for name, flat in vars(drawn).items()})


def drawn_from(
    model: Model,
    ahead: Ahead,
    rng: np.random.Generator,
    begun: Callable[[Chain, Integers], tuple[Expansion, Chain]] | None,
) -> Sample:
    """The steps to come, end to end. The states are the model's own, and not their groups.

    `begun(chain, offsets)` gives an expansion, and its chain for these steps with another start.
    """
    is_steered = ahead.steers_the_chain(model)
    known = ahead.part(np.arange(len(ahead.lengths)), 1) if is_steered else ahead
    chain = known.chain(model)
    last_states = None
    if begun is None:
        indices = states_along(model, chain, known.offsets, rng)
    else:
        expansion, chain = begun(chain, known.offsets)
        walks = sample_states(chain, known.offsets, rng)
        indices = expansion.own_paths(walks)
        if isinstance(expansion, HistoryExpansion) and len(walks):
            last_states = expansion.earlier_states(walks.take(known.offsets[:-1], mode="clip"))
    rollout = Rollout(model, ahead, rng, last_states)
    if is_steered:
        indices, observations = rollout.states_and_observations(indices)
    else:
        observations = rollout.observations(indices)
    return Sample(observations, model.alphabet.decode(indices), indices)


def states_along(
    model: Model, chain: Chain, offsets: Integers, rng: np.random.Generator
) -> Integers:
    """The model's states for sequences of given lengths. `chain` is its own, for those steps."""
    drawing = _for_drawing(model, chain, int(np.diff(offsets).max(initial=0)))
    return drawing.own_paths(sample_states(drawing.chain, offsets, rng))


def _for_drawing(model: Model, chain: Chain, length: int | None) -> Expansion:
    """An autoregression's states are a plain chain, so only stays need expanding."""
    if model.transition_part.is_markov:
        return Expansion(model, chain)
    return expand(model, chain, length).for_drawing()


def _following(problem: Problem, chain: Chain, offsets: Integers) -> tuple[Expansion, Chain]:
    if not problem.model.transition_part.is_markov:  # Cut-offs that suit a forecast suit this too.
        anywhere = Chain(np.full(chain.n_states, 1 / chain.n_states), chain.moves)
        future_states(problem, int(np.diff(offsets).max(initial=0)), anywhere)
    owners = np.arange(len(offsets) - 1) % max(len(problem.data), 1)
    return problem.expansion, onward(problem, chain, offsets, owners)


def _steps_given(
    model: Model, covariates: Any, length: int | None, count: int | None, after: Any
) -> Ahead:
    if model.transition_part.end is not None:
        raise HMMError(
            "a sample with covariates, or after data, has a set length, but this model ends by "
            "chance. Use a model without end."
        )
    asked = 0 if length is None else whole_number("length", length)
    _check_steps(asked * max(len(after) if isinstance(after, Sequences) else 1, count or 1))
    if count is not None and not isinstance(covariates, Sequences):
        _check_steps(count * max(asked if covariates is None else len(as_array(covariates)), 1))
    ahead = Ahead.read(model, covariates, asked, after, count)
    if length is None and covariates is None:
        raise HMMError("this model has no end probabilities, so sample needs a length.")
    ahead.checked_length("length", length)
    return ahead


def _beside_covariates(observations: NDArray[Any], ahead: Ahead) -> NDArray[Any]:
    """A table of both, which the model accepts as data."""
    if names := observations.dtype.names:
        columns = {name: observations[name] for name in names}
    elif len(ahead.observed) == 1:
        columns = {ahead.observed[0]: observations}
    else:
        columns = dict(zip(ahead.observed, observations.T, strict=True))
    given = ahead.table.values[ahead.steps]
    return from_columns(columns | {n: given[n] for n in given.dtype.names if n not in columns})


def draw_states(
    chain: Chain, count: int, length: int | None, rng: np.random.Generator
) -> tuple[Integers, Integers]:
    """The states of so many walks on one matrix, end to end, and the lengths of the walks."""
    if length is None:
        _require_ending(chain)
    too_long = limits.MAX_SAMPLED_STEPS + 1
    longest = too_long if length is None else whole_number("length", length)
    _check_steps(count * max(longest, 1) if chain.end is None else count)
    lengths = np.zeros(count, np.int64)
    parts: list[Integers] = [np.empty(0, np.int32)]
    n_steps = 0
    for part in walk(chain, lengths, min(longest, too_long), rng):
        parts.append(part)
        _check_steps(n_steps := n_steps + len(part))
    return np.concatenate(parts), lengths


def _check_steps(n_steps: int) -> None:
    remedy = "Give a smaller length."
    limits.check_size("the sample", n_steps, limit=limits.MAX_SAMPLED_STEPS, remedy=remedy)


def _require_ending(chain: Chain) -> None:
    if chain.end is None:
        raise HMMError("this model has no end probabilities, so sample needs a length.")
    if chain.end.all():
        return
    # Every walk ends if nothing leads away from the class of the state between walks, the last.
    sources, targets, _ = circuit(chain)
    classes, closed = closed_classes(sources, targets, chain.n_states + 1)
    if classes[-1] not in closed:
        raise HMMError(
            "this model can reach states from which it never ends, so sample needs a length."
        )
