"""`hmmx sample`: sequences drawn from a model."""

from typing import Annotated

from typer import Option

from hmmx.cli import options
from hmmx.cli.reading import Reading, reads_data


@reads_data
def sample(
    model: options.ModelArgument,
    length: Annotated[
        int | None,
        Option(
            "--length",
            "-n",
            min=0,
            help="Steps in each sequence. A model with end probabilities may stop sooner, "
            "and needs no length.",
        ),
    ] = None,
    count: Annotated[int, Option(min=1, help="The number of sequences.")] = 1,
    covariates: options.CovariatesOption = None,
    seed: options.SeedOption = None,
    format: options.FormatOption = None,
    output: options.OutputOption = None,
    *,
    reading: Reading,
) -> None:
    """Draw observations and their hidden states from a model."""
    from hmmx.cli.inputs import read_coming
    from hmmx.cli.output import choose_format, protect_inputs, write_blocks
    from hmmx.errors import HMMError
    from hmmx.io.models import load
    from hmmx.io.writers.reports import sample_block

    protect_inputs(output, model, *filter(None, [covariates]))
    chosen = choose_format(format, output, options.FORMATS, "csv")
    hmm = load(model)
    if reading and not covariates:
        raise HMMError("The options that say how a table is read are for --covariates FILE.")
    if (by := reading.get("by")) and count > 1:
        raise HMMError("--by says how many sequences there are. Leave out --count.")
    coming = read_coming(hmm, covariates, reading)
    if length is None and hmm.end is None and coming is None:
        raise HMMError("This model never ends by itself. Give the number of steps with --length.")
    samples = hmm.sample(length, seed, n_sequences=len(coming) if by else count, covariates=coming)
    write_blocks([sample_block(hmm, samples)], chosen, output)
