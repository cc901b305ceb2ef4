"""`hmmx score`: the likelihood of each sequence."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, repeat
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from hmmx.cli import options
from hmmx.cli.reading import Reading, reads_data

if TYPE_CHECKING:
    from hmmx.arrays import Floats, Integers
    from hmmx.io.readers.data import Data
    from hmmx.io.writers.tables import Block, Column
    from hmmx.model import HMM

Method = Literal["auto", "forward", "backward"]


@reads_data
def score(
    model: options.ModelArgument,
    data: options.DataArgument = None,
    sequence: options.SequenceOption = None,
    method: Annotated[Method, Option(help="The recursion to use; all give the same.")] = "auto",
    format: options.FormatOption = None,
    output: options.OutputOption = None,
    *,
    reading: Reading,
) -> None:
    """Print the log-likelihood and probability of each sequence."""
    from hmmx.cli.inputs import input_batches
    from hmmx.cli.output import choose_format, protect_inputs, write_blocks
    from hmmx.formatting import format_probability
    from hmmx.io.models import load

    protect_inputs(output, model, *data or [])
    chosen = choose_format(format, output, options.FORMATS, "table")
    hmm = load(model)

    def blocks(batches: Iterator[Data]) -> Iterator[Block]:
        for batch, lengths, logs in _scores(hmm, batches, method):
            block: dict[str, Column] = {
                "sequence": batch.names,
                "length": lengths,
                "log_likelihood": logs,
            }
            if chosen != "json":  # whose numbers cannot be as small as 2.5e-28962
                block["probability"] = list(map(format_probability, logs.tolist(), repeat(10)))
            if len(data or []) > 1:
                block["file"] = [batch.source] * len(logs)
            yield block

    with input_batches(hmm, data, sequence, reading, in_pieces=method != "backward") as batches:
        write_blocks(blocks(batches), chosen, output)


def _scores(
    model: HMM, batches: Iterator[Data], method: Method
) -> Iterator[tuple[Data, Integers, Floats]]:
    """Each batch with its lengths and log-likelihoods. A sequence in pieces is streamed."""
    import numpy as np

    for batch in batches:
        if batch.records.unfinished:
            length, log_likelihood = _stream(model, batch, batches)
            yield batch, np.array([length]), np.array([log_likelihood])
        else:
            yield batch, batch.lengths, model.log_likelihood(batch.sequences, method)


def _stream(model: HMM, first: Data, others: Iterator[Data]) -> tuple[int, float]:
    """The length and log-likelihood of the sequence that begins with `first`."""
    from hmmx.inference.problem import ImpossibleStepError

    stream, length, is_possible = model.stream(), 0, True
    for piece in chain([first], others):
        length += int(piece.lengths[0])
        try:
            if is_possible:
                stream.update(piece.sequences.values)
            if is_possible and not piece.records.unfinished:
                stream.finish()
        except ImpossibleStepError:
            is_possible = False
        if not piece.records.unfinished:
            break
    return length, stream.log_likelihood if is_possible else float("-inf")
