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
    seed: options.SeedOption = None,
    format: options.FormatOption = None,
    output: options.OutputOption = None,
) -> None:
    """Draw observations and their hidden states from a model."""
    from hmmx.cli.output import choose_format, protect_inputs, write_blocks
    from hmmx.errors import HMMError
    from hmmx.io.models import load
    from hmmx.io.writers.reports import sample_block

    protect_inputs(output, model)
    chosen = choose_format(format, output, options.FORMATS, "csv")
    hmm = load(model)
    if length is None and hmm.end is None:
        raise HMMError("This model never ends by itself. Give the number of steps with --length.")
    samples = hmm.sample(length, seed, n_sequences=count)
    write_blocks([sample_block(hmm, samples)], chosen, output)
