"""`hmmx forecast`: the steps that follow each sequence."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Option

from hmmx.cli import options
from hmmx.cli.reading import Reading, reads_data

if TYPE_CHECKING:
    from hmmx.io.readers.data import Data
    from hmmx.io.writers.tables import Block


@reads_data
def forecast(
    model: options.ModelArgument,
    data: options.DataArgument = None,
    sequence: options.SequenceOption = None,
    steps: Annotated[
        int | None, Option("--steps", "-n", min=1, help="How far ahead to look; 1 if unsaid.")
    ] = None,
    covariates: options.CovariatesOption = None,
    interval: Annotated[
        float | None,
        Option(metavar="LEVEL", help="Add the ends of an interval with this chance, such as 0.9."),
    ] = None,
    format: options.FormatOption = None,
    output: options.OutputOption = None,
    *,
    reading: Reading,
) -> None:
    """Forecast the states and observations that follow each sequence."""
    from hmmx.cli.inputs import input_batches, read_coming
    from hmmx.cli.output import choose_format, protect_inputs, write_blocks
    from hmmx.io.models import load
    from hmmx.io.streams import about
    from hmmx.io.writers.reports import forecast_block

    protect_inputs(output, model, *data or [], *filter(None, [covariates]))
    chosen = choose_format(format, output, options.FORMATS, "table")
    hmm = load(model)
    coming = read_coming(hmm, covariates, reading)

    def blocks(batches: Iterator[Data]) -> Iterator[Block]:
        for batch in batches:
            with about(batch.source):
                forecasts = hmm.forecast(batch.sequences, steps, covariates=coming)
            yield forecast_block(batch, hmm, forecasts, len(data or []) > 1, interval)

    with input_batches(hmm, data, sequence, reading, exact_end=True) as batches:
        write_blocks(blocks(batches), chosen, output)
