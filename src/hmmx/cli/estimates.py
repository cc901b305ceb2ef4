"""What `hmmx fit` says of its estimates: their errors, on the screen and in a file."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

from typer import Option

from hmmx.cli.output import choose_format

if TYPE_CHECKING:
    from hmmx.io.writers.tables import Format
    from hmmx.learning import Fit
    from hmmx.learning.uncertainty.summary import Summary

_MOST_PARAMETERS = 120  # By default. With more, the model's own tables are easier to read.
_MOST_WORK = 2e8  # Parameters × observations, by default: errors take a pass for each parameter.

_ERRORS_HELP = "Whether to show standard errors. By default they are shown unless the fit is large."
_ESTIMATES_HELP = "Write the estimates, errors and intervals here, as .csv, .tsv or .json."
_BOOTSTRAP_HELP = "Take the errors and intervals from so many refits of simulated data."
ErrorsOption = Annotated[bool | None, Option("--errors/--no-errors", help=_ERRORS_HELP)]
EstimatesOption = Annotated[Path | None, Option(metavar="FILE", help=_ESTIMATES_HELP)]
BootstrapOption = Annotated[int | None, Option(min=2, metavar="N", help=_BOOTSTRAP_HELP)]
LevelOption = Annotated[float, Option(help="The level of the intervals, between 0 and 1.")]


def is_small(fit: Fit) -> bool:
    work = fit.n_parameters * fit.n_observations
    return fit.n_parameters <= _MOST_PARAMETERS and work <= _MOST_WORK


def format_for(path: Path | None) -> Format:
    format: Format = choose_format(None, path, ["csv", "tsv", "json"], "csv")
    return format


def write_estimates(file: TextIO, summary: Summary, format: Format) -> None:
    import numpy as np

    from hmmx.io.writers.tables import write_table

    block = {
        name: np.array(cells, object if name in ("parameter", "remark") else float)
        for name, cells in summary.to_dict().items()
    }
    write_table(file, [block], format)
