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
        help="FASTA, CSV, TSV, Parquet, or text with one sequence a line. "
        "May be gzipped; - is standard input.",
        show_default=False,
    ),
]
SequenceOption = Annotated[
    str | None,
    Option("--sequence", "-s", metavar="TEXT", help='Observations, such as "red white red".'),
]
ColumnOption = Annotated[
    list[str] | None,
    Option(
        "--column",
        "-c",
        metavar="NAME",
        help="A table's column of observations, by name or by number from 1. Repeat for several.",
    ),
]
ByOption = Annotated[
    str | None,
    Option("--by", metavar="NAME", help="The column that says which sequence a row belongs to."),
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
DecimalOption = Annotated[
    Literal[".", ","] | None,
    Option("--decimal", help="The decimal mark, for a file in which 1,234 could mean either."),
]
LinesOption = Annotated[
    bool,
    Option("--lines", help="Read each line as a sequence, even if the file looks like a table."),
]
