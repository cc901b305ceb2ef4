"""Sequences drawn from a model."""

from typing import Any

import numpy as np

from hmmx import limits
from hmmx.arrays import Integers
from hmmx.data.sequences import Sequences
from hmmx.engine import Chain
from hmmx.engine.sampling import circuit, sample_states, walk
from hmmx.errors import HMMError
from hmmx.inference.problem import Model, generator, whole_number
from hmmx.inference.results import Batch, Sample
from hmmx.transitions.longrun import closed_classes


def sample(
    model: Model, length: int | None, n_sequences: int | None, rng: Any, chain: Chain | None = None
) -> Any:
    """A given `chain` covers the steps to come: `length` of them for each sequence in turn."""
    chain, rng = chain or model.chain, generator(rng)
    count = 1 if n_sequences is None else whole_number("n_sequences", n_sequences)
    if _varies(chain) and chain.end is not None:
        raise HMMError(
            "covariates fix the length of a sample, but this model ends by chance. "
            "Use a model without end."
        )
    if length is None:
        _require_ending(chain)
    too_long = limits.MAX_SAMPLED_STEPS + 1
    longest = too_long if length is None else whole_number("length", length)
    _check_steps(count * max(longest, 1) if chain.end is None else count)

    indices, lengths = draw_states(chain, count, min(longest, too_long), rng)
    drawn = Sample(model.emissions.sample(indices, rng), model.alphabet.decode(indices), indices)
    if n_sequences is None:
        return drawn
    shape = Sequences.from_lengths(indices, lengths)
    return Batch(Sample, **{name: shape.with_values(flat) for name, flat in vars(drawn).items()})


def draw_states(
    chain: Chain, count: int, longest: int, rng: np.random.Generator
) -> tuple[Integers, Integers]:
    """The states of so many sequences, end to end, and the sequences' lengths."""
    if _varies(chain):
        return sample_states(chain, longest * np.arange(count + 1), rng), np.full(count, longest)
    lengths = np.zeros(count, np.int64)
    parts: list[Integers] = [np.empty(0, np.int32)]
    n_steps = 0
    for part in walk(chain, lengths, longest, rng):
        parts.append(part)
        _check_steps(n_steps := n_steps + len(part))
    return np.concatenate(parts), lengths


def _varies(chain: Chain) -> bool:
    return chain.differs_by_sequence or not chain.moves.is_constant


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
