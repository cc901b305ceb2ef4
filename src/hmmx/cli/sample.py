"""`hmmx sample`: sequences drawn from a model."""

from typing import Annotated

from typer import Option

from hmmx.cli import options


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
    by: Annotated[
        str | None, Option(metavar="NAME", help="The column of --covariates that names sequences.")
    ] = None,
    seed: options.SeedOption = None,
    format: options.FormatOption = None,
    output: options.OutputOption = None,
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
    if by and (count > 1 or not covariates):
        raise HMMError("--by is for --covariates, and says how many sequences. Leave out --count.")
    coming = read_coming(hmm, covariates, {"by": by})
    if length is None and hmm.end is None and coming is None:
        raise HMMError("This model never ends by itself. Give the number of steps with --length.")
    samples = hmm.sample(length, seed, n_sequences=len(coming) if by else count, covariates=coming)
    write_blocks([sample_block(hmm, samples)], chosen, output)
