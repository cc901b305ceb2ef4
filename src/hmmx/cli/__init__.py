"""The `hmmx` command. Each subcommand is one file, and imports heavy libraries only when run."""

import atexit
import gc
import io
import os
import signal
import sys
from typing import Annotated

import typer

from hmmx.cli import tagger
from hmmx.cli.compile import compile_kernels
from hmmx.cli.decode import decode
from hmmx.cli.example import example
from hmmx.cli.explain import explain
from hmmx.cli.failures import ReportingGroup
from hmmx.cli.fit import fit
from hmmx.cli.forecast import forecast
from hmmx.cli.plot import plot
from hmmx.cli.sample import sample
from hmmx.cli.score import score
from hmmx.cli.show import show

app = typer.Typer(
    name="hmmx",
    cls=ReportingGroup,
    no_args_is_help=True,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    # Importing Rich to draw boxes round the help would double the time it takes.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(score)
app.command()(explain)
app.command()(decode)
app.command()(fit)
app.command()(sample)
app.command()(forecast)
app.command()(show)
app.command()(plot)
app.command()(example)
app.command("compile")(compile_kernels)
app.add_typer(tagger.app, name="tagger")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"hmmx {version('hmmx')}")
        raise typer.Exit


@app.callback()
def _hmmx(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Hidden Markov models: exact, fast, and able to show their working.

    \b
    To begin:
      hmmx example boxes > boxes.toml
      hmmx score boxes.toml --sequence "red white red"
    """


def main() -> None:
    """Run the command named in `sys.argv`, and exit with its status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as the readers expect, whatever the locale
    # Unwinding, as for Ctrl-C, removes the draft of an output file.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # its own holds on to 30 MB
    gc.set_threshold(300_000)  # importing and compiling make many objects and little garbage
    atexit.register(gc.freeze)  # and to look for that on the way out takes a fifth of a short run
    app(prog_name="hmmx")
