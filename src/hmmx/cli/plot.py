"""`hmmx plot`: a picture of a model, or of data under it."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from hmmx.cli.options import DataArgument, ModelArgument, SequenceOption
from hmmx.cli.reading import Reading, reads_data
from hmmx.errors import HMMError

if TYPE_CHECKING:
    from hmmx.io.readers.data import Data

_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".eps", ".tif", ".tiff", ".webp")


@reads_data
def plot(
    model: ModelArgument,
    data: DataArgument = None,
    *,
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="FILE", help="The picture: .png, .svg, .pdf or .jpg."),
    ],
    kind: Annotated[
        Literal[
            "states",
            "transitions",
            "emissions",
            "residuals",
            "stationary",
            "start",
            "means",
            "stays",
        ]
        | None,
        Option("--kind", "-k", help="By default states, or without data transitions."),
    ] = None,
    covariate: Annotated[
        str | None,
        Option(metavar="NAME", help="Plot transitions, stationary, start or means against it."),
    ] = None,
    sequence: SequenceOption = None,
    filtered: Annotated[
        bool, Option("--filtered", help="For states: use only the data up to each step.")
    ] = False,
    dpi: Annotated[int, Option(min=30, max=1200, help="Dots to the inch.")] = 150,
    reading: Reading,
) -> None:
    """Draw the data by state, the transitions, the emissions or the residuals."""
    has_data = bool(data) or sequence is not None
    kind = kind or ("states" if has_data and not covariate else "transitions")
    if covariate and kind in ("states", "emissions", "residuals", "stays"):
        raise HMMError(f"--covariate is not for a plot of {kind}. Leave it out.")
    if output.suffix.lower() not in _FORMATS:
        raise HMMError(f"{output}: a picture's name must end in one of {', '.join(_FORMATS)}.")
    if filtered and kind != "states":
        raise HMMError(f"--filtered is for a plot of states. Leave it out for {kind}.")

    import matplotlib
    from matplotlib import pyplot

    from hmmx import plot as draw
    from hmmx.cli.inputs import read_input
    from hmmx.cli.output import protect_inputs
    from hmmx.io.models import load
    from hmmx.io.streams import atomic_path
    from hmmx.transitions import Logit

    matplotlib.use("agg")  # a file needs no window, and there may be no screen
    protect_inputs(output, model, *data or [])
    hmm = load(model)
    if kind == "transitions" and not covariate and not isinstance(hmm.transition_part, Logit):
        figure = draw.transitions(hmm)
    elif kind == "stays":
        figure = draw.stays(hmm)
    elif kind == "emissions" and not has_data:
        figure = draw.emissions(hmm)
    else:
        found = read_input(hmm, data, sequence, reading, keep=True)
        x, names = found.sequences, list(found.records.columns)
        if kind in ("transitions", "stationary", "start"):
            figure = draw.probabilities(hmm, x, covariate, kind)
        elif kind == "means":
            figure = draw.means(hmm, x, covariate)
        elif kind == "emissions":
            figure = draw.emissions(hmm, x, names=names)
        elif kind == "residuals":
            figure = draw.residuals(hmm, x, names=names, **_time(found))
        else:
            figure = draw.states(hmm, x, names=names, filtered=filtered, **_time(found))
    try:
        with atomic_path(output) as draft:
            figure.savefig(draft, dpi=dpi)
    finally:
        pyplot.close(figure)


def _time(data: Data) -> dict[str, Any]:
    """A table's first column of rising numbers or dates, if it has one, as the horizontal axis."""
    import numpy as np

    for name, texts in data.kept.items():
        for kind in ("float64", "datetime64[us]"):
            with suppress(TypeError, ValueError):
                time = texts.astype(kind)
                if (
                    name != data.records.by
                    and (time[1:] > time[:-1]).all()
                    and not np.isnan(time[0])
                ):
                    return {"time": time, "time_label": name}
    return {}
