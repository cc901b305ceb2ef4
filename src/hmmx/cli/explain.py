"""`hmmx explain`: a worked solution, or a check of the user's own."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Exit, Option

from hmmx.cli.options import (
    ColumnOption,
    DataArgument,
    DecimalOption,
    LinesOption,
    ModelArgument,
    OutputOption,
    SequenceOption,
)
from hmmx.errors import HMMError

_FORMAT_BY_SUFFIX = {".md": "markdown", ".tex": "latex", ".html": "html", ".htm": "html"}


def explain(
    model: ModelArgument,
    data: DataArgument = None,
    sequence: SequenceOption = None,
    column: ColumnOption = None,
    decimal: DecimalOption = None,
    lines: LinesOption = False,
    method: Annotated[
        Literal["forward", "backward", "both", "enumerate", "viterbi", "path"],
        Option("--method", "-m", help="The calculation to show."),
    ] = "forward",
    path: Annotated[
        str | None,
        Option(metavar="TEXT", help='Show the chain rule for these states, such as "Sunny Rainy".'),
    ] = None,
    check: Annotated[
        Path | None,
        Option(
            metavar="TABLE",
            help="Mark your own table of alpha (or, by --method, beta or delta). "
            "The status is 1 if it has a mistake.",
        ),
    ] = None,
    numbers: Annotated[
        Literal["auto", "decimals", "fractions"],
        Option(help="auto: decimals, except for the likes of 1/6."),
    ] = "auto",
    digits: Annotated[int, Option(help="The significant digits shown.")] = 10,
    format: Annotated[
        Literal["text", "markdown", "latex", "html"] | None,
        Option("--format", "-f", help="By default, what the name of the output file suggests."),
    ] = None,
    output: OutputOption = None,
) -> None:
    """Show the working, step by step, or check your own."""
    from hmmx import worked
    from hmmx.cli.inputs import read_input
    from hmmx.cli.output import protect_inputs
    from hmmx.io.models import load
    from hmmx.io.streams import open_output

    protect_inputs(output, model, *data or [], *[check] if check else [])
    hmm = load(model)
    found = read_input(hmm, data, sequence, column, None, decimal=decimal, lines=lines).sequences
    if len(found) != 1:
        raise HMMError(f"a worked solution is for one sequence, but the data has {len(found):,}.")
    solution = worked.explain(hmm, found[0], method, path=path, numbers=numbers, digits=digits)
    verdict = None if check is None else solution.check(check)
    shown = solution if verdict is None else verdict
    writers = {"markdown": shown.to_markdown, "latex": shown.to_latex, "html": shown.to_html}
    chosen = format or _FORMAT_BY_SUFFIX.get(output.suffix.lower() if output else "", "text")
    text = writers[chosen]() if chosen in writers else str(shown)
    with open_output(output) as file:
        print(text.rstrip("\n"), file=file)
    if verdict is not None and not verdict.ok:
        raise Exit(1)
