"""Arguments and options that mean the same in every command."""

from pathlib import Path
from typing import Annotated, Literal, get_args

from typer import Argument, Option

ModelArgument = Annotated[
    Path, Argument(metavar="MODEL", help="A model file, JSON or TOML.", show_default=False)
]
DataArgument = Annotated[
    list[Path] | None,
    Argument(
        metavar="DATA",
        help="CSV, TSV, Parquet, FASTA, FASTQ, BED, or text with one sequence a line. "
        "May be gzipped; - is standard input.",
        show_default=False,
    ),
]
SequenceOption = Annotated[
    str | None,
    Option("--sequence", "-s", metavar="TEXT", help='Observations, such as "red white red".'),
]
OutputOption = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="Write here instead of to standard output."),
]
SeedOption = Annotated[
    int | None, Option("--seed", min=0, help="The same seed gives the same result.")
]
Format = Literal["table", "csv", "tsv", "json"]
FORMAT_HELP = "By default, any that the name of the output file suggests."
FORMATS = get_args(Format)
FormatOption = Annotated[
    Format | None,
    Option("--format", "-f", help=FORMAT_HELP),
]
CovariatesOption = Annotated[
    Path | None,
    Option(metavar="FILE", help="For a model with covariates: a table with a row for each step."),
]
