"""`hmmx decode`: the hidden states behind each sequence."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from hmmx.cli import options
from hmmx.cli.reading import Reading, reads_data

if TYPE_CHECKING:
    from hmmx.arrays import Floats, Integers
    from hmmx.io.readers.data import Data
    from hmmx.io.writers.tables import Block
    from hmmx.model import HMM

Show = Literal["states", "posteriors", "segments"]
Method = Literal["viterbi", "smooth", "filter"]


@reads_data
def decode(
    model: options.ModelArgument,
    data: options.DataArgument = None,
    sequence: options.SequenceOption = None,
    show: Annotated[
        Show | None,
        Option(
            help="A row for each step, with its state (the default) or also every state's "
            "probability; or a row for each run of one state (the default for FASTA, as BED)."
        ),
    ] = None,
    method: Annotated[
        Method,
        Option(
            help="The best path; or each step's best state, given the whole sequence (smooth) "
            "or only what came up to that step (filter)."
        ),
    ] = "viterbi",
    format: Annotated[
        Literal["table", "csv", "tsv", "json", "bed"] | None,
        Option("--format", "-f", help=options.FORMAT_HELP),
    ] = None,
    output: options.OutputOption = None,
    *,
    reading: Reading,
) -> None:
    """Find the hidden states, their probabilities or segments."""
    from hmmx.cli.inputs import input_batches
    from hmmx.cli.output import choose_format, protect_inputs, write_blocks
    from hmmx.errors import HMMError
    from hmmx.io.models import load
    from hmmx.io.streams import about
    from hmmx.io.writers.reports import bed_block, segments_block, steps_block

    protect_inputs(output, model, *data or [])
    hmm = load(model)
    chosen: Any = choose_format(format, output, [*options.FORMATS, "bed"], "")
    if chosen == "bed" and show not in (None, "segments"):
        raise HMMError(f"BED holds segments. For {show}, choose --format csv.")

    def blocks(batches: Iterator[Data]) -> Iterator[Block]:
        for batch in batches:
            states, posteriors = _decode(hmm, batch, method, show == "posteriors")
            if chosen == "bed":
                with about(batch.source):
                    segments = bed_block(batch, hmm.reported_states, states)
                yield segments
            elif show == "segments":
                yield segments_block(batch, hmm.reported_states, states, len(data or []) > 1)
            else:
                yield steps_block(
                    batch, hmm.reported_states, states, posteriors, len(data or []) > 1
                )

    with input_batches(hmm, data, sequence, reading, keep=True) as batches:
        first = next(batches)
        if first.records.kind == "fasta":
            show = show or "segments"
        is_bed = first.records.kind == "fasta" and show == "segments"
        chosen = chosen or ("bed" if is_bed else "csv")
        write_blocks(blocks(chain([first], batches)), chosen, output)


def _decode(
    model: HMM, data: Data, method: Method, with_posteriors: bool
) -> tuple[Integers, Floats | None]:
    """The state of each step, and if wanted the probabilities of all."""
    from hmmx.io.streams import about

    x = data.sequences
    with about(data.source):
        if method == "viterbi":
            path = model.viterbi(x).indices.values
            return path, model.smooth(x).values if with_posteriors else None
        posteriors = (model.filter(x) if method == "filter" else model.smooth(x)).values
    return posteriors.argmax(axis=1), posteriors if with_posteriors else None
