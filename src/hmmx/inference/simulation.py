"""Sequences drawn from a model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmmx import limits
from hmmx.arrays import Integers
from hmmx.data.frames import from_columns
from hmmx.data.sequences import Sequences
from hmmx.engine import Chain
from hmmx.engine.sampling import circuit, sample_states, walk
from hmmx.errors import HMMError
from hmmx.inference.ahead import Ahead
from hmmx.inference.problem import Model, generator, whole_number
from hmmx.inference.results import Batch, Sample
from hmmx.transitions.longrun import closed_classes


def sample(
    model: Model, length: int | None, n_sequences: int | None, rng: Any, covariates: Any
) -> Any:
    rng, is_many = generator(rng), n_sequences is not None or isinstance(covariates, Sequences)
    count = None if n_sequences is None else whole_number("n_sequences", n_sequences)
    ahead = None
    if model.reads:
        ahead = _steps_given(model, covariates, length, count)
        indices, lengths = sample_states(ahead.chain(model), ahead.offsets, rng), ahead.lengths
    else:
        indices, lengths = draw_states(model.chain, 1 if count is None else count, length, rng)

    observations = model.emissions.sample(indices, rng)
    if ahead is not None:
        observations = _beside_covariates(model, observations, ahead)
    drawn = Sample(observations, model.alphabet.decode(indices), indices)
    if not is_many:
        return drawn
    shape = Sequences.from_lengths(indices, lengths)
    shape.ids = None if ahead is None else ahead.table.ids
    return Batch(Sample, **{name: shape.with_values(flat) for name, flat in vars(drawn).items()})


def _steps_given(model: Model, covariates: Any, length: int | None, count: int | None) -> Ahead:
    if model.transition_part.end is not None:
        raise HMMError(
            "covariates fix the length of a sample, but this model ends by chance. "
            "Use a model without end."
        )
    if count is not None and not isinstance(covariates, Sequences):
        _check_steps(count * max(len(Ahead.read(model, covariates).steps), 1))
    ahead = Ahead.read(model, covariates, n_sequences=count)
    ahead.checked_length("length", length)
    return ahead


def _beside_covariates(model: Model, observations: NDArray[Any], ahead: Ahead) -> NDArray[Any]:
    """A table of both, which the model accepts as data."""
    if names := observations.dtype.names:
        columns = {name: observations[name] for name in names}
    else:
        table = observations.reshape(len(observations), model.emissions.n_features)
        unnamed = [f"observation_{n}" for n in range(table.shape[1])]
        chosen = model.columns or (unnamed if len(unnamed) > 1 else ["observation"])
        columns = dict(zip(chosen, table.T, strict=True))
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
