"""`hmmx explain`: a worked solution, or a check of the user's own."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Exit, Option

from hmmx.cli.options import DataArgument, ModelArgument, OutputOption, SequenceOption
from hmmx.cli.reading import Reading, reads_data
from hmmx.errors import HMMError

_FORMAT_BY_SUFFIX = {".md": "markdown", ".tex": "latex", ".html": "html", ".htm": "html"}
_MODEL_SUFFIXES = (".json", ".toml")


@reads_data
def explain(
    model: ModelArgument,
    data: DataArgument = None,
    sequence: SequenceOption = None,
    method: Annotated[
        Literal[
            "forward",
            "backward",
            "both",
            "enumerate",
            "viterbi",
            "path",
            "filter",
            "smooth",
            "baum-welch",
        ],
        Option("--method", "-m", help="The calculation to show."),
    ] = "forward",
    path: Annotated[
        str | None,
        Option(metavar="TEXT", help='Show the chain rule for these states, such as "Sunny Rainy".'),
    ] = None,
    check: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]FILE",
            help="Mark your own table, or for baum-welch your new model. For several tables, "
            "repeat it with their names, as in gamma=mine.csv. The status is 1 unless the work is "
            "right and finished.",
        ),
    ] = None,
    numbers: Annotated[
        Literal["auto", "decimals", "fractions"],
        Option(help="auto: decimals, unless the model has the likes of 1/6."),
    ] = "auto",
    digits: Annotated[int, Option(help="The significant digits shown.")] = 10,
    format: Annotated[
        Literal["text", "markdown", "latex", "html"] | None,
        Option("--format", "-f", help="By default, what the name of the output file suggests."),
    ] = None,
    output: OutputOption = None,
    *,
    reading: Reading,
) -> None:
    """Show the working, step by step, or check your own."""
    from hmmx import worked
    from hmmx.cli.inputs import read_input
    from hmmx.cli.output import protect_inputs
    from hmmx.io.models import load
    from hmmx.io.streams import open_output

    files = _files_by_name(check or [])
    protect_inputs(output, model, *data or [], *files.values())
    hmm = load(model)
    found = read_input(hmm, data, sequence, reading).sequences
    if len(found) != 1 and method != "baum-welch":
        raise HMMError(
            f"the method {method!r} is for one sequence, but the data has {len(found):,}."
        )
    x = found[0] if len(found) == 1 else found
    solution = worked.explain(hmm, x, method, path=path, numbers=numbers, digits=digits)
    work = {
        name: load(file) if file.suffix in _MODEL_SUFFIXES else file for name, file in files.items()
    }
    verdict = solution.check(**work) if work else None
    shown = solution if verdict is None else verdict
    writers = {"markdown": shown.to_markdown, "latex": shown.to_latex, "html": shown.to_html}
    chosen = format or _FORMAT_BY_SUFFIX.get(output.suffix.lower() if output else "", "text")
    text = writers[chosen]() if chosen in writers else str(shown)
    with open_output(output) as file:
        print(text.rstrip("\n"), file=file)
    if verdict is not None and not verdict.ok:
        raise Exit(1)


def _files_by_name(checks: list[str]) -> dict[str, Path]:
    """The files given to --check, under the names that `Solution.check` takes."""
    files = {}
    for text in checks:
        name, equals, file = text.partition("=")
        if not equals or Path(text).exists():
            name, file = "table", text
        if name in files:
            raise HMMError("give each --check a name of its own, as in --check gamma=mine.csv.")
        files[name] = Path(file)
    return files
