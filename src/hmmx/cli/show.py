"""`hmmx show`: a model's parameters and long-run behaviour, or its file in another format."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from hmmx.cli import options

if TYPE_CHECKING:
    from hmmx.model import HMM


def show(
    model: options.ModelArgument,
    format: Annotated[
        Literal["table", "json", "toml"] | None, Option("--format", "-f", help=options.FORMAT_HELP)
    ] = None,
    output: options.OutputOption = None,
) -> None:
    """Check a model and print it, as tables or as JSON or TOML."""
    from hmmx.cli.output import choose_format, protect_inputs
    from hmmx.io.models import dumps, load
    from hmmx.io.streams import open_output
    from hmmx.transitions import Rates

    protect_inputs(output, model)
    chosen = choose_format(format, output, ["json", "toml"], "table")
    hmm = load(model)
    with open_output(output) as file:
        if chosen != "table":
            file.write(dumps(hmm, chosen))
        elif not hmm.transition_part.reads or (
            isinstance(hmm.transitions, Rates) and not hmm.transitions.formula
        ):
            file.write(f"{hmm!r}\n\n{_long_run(hmm)}\n")
        else:
            file.write(f"{hmm!r}\n")


def _long_run(model: HMM) -> str:
    """How long each state lasts, and its share of all the steps where that is defined."""
    from contextlib import suppress

    import numpy as np

    from hmmx.display import Table
    from hmmx.errors import HMMError
    from hmmx.transitions import Durations, Rates

    with np.errstate(divide="ignore"):
        if isinstance(moves := model.transitions, Durations):
            columns = {"mean stay": moves.mean_stays}
        elif isinstance(moves, Rates):
            columns = {"mean stay": moves.mean_stays()}
        else:
            columns = {"mean stay": 1 / (1 - moves.diagonal())}
    with suppress(HMMError):  # the chain ends, or has several stationary distributions
        columns["stationary"] = model.replace(groups=None).stationary()
    values = np.column_stack(list(columns.values()))
    return Table("long run", model.states, list(columns), values).to_text()
