"""The one place where a failure becomes a line on standard error and an exit status."""

import io
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import typer
from typer.core import TyperGroup

from hmmx.errors import HMMError

_EXTRAS = {"matplotlib": "plot", "dask": "dask", "distributed": "dask", "sklearn": "sklearn"}
_INTERRUPTED = 130  # what a shell reports for a command that Ctrl-C stopped


class ReportingGroup(TyperGroup):
    """Runs a subcommand. Whatever a user can cause gets a message; a bug keeps its traceback."""

    def invoke(self, ctx: Any) -> None:
        try:
            with _remarks_on_stderr():
                super().invoke(ctx)
            sys.stdout.flush()  # a full disk may show only now
        except BrokenPipeError:
            _abandon_output()  # the reader, such as `head`, has all it wants
        except HMMError as error:
            _fail(str(error))
        except OSError as error:
            _abandon_output()
            place = f"{error.filename}: " if error.filename else ""
            _fail(f"{place}{error.strerror or error}.")
        except ModuleNotFoundError as error:
            library = (error.name or "").partition(".")[0]
            if library not in _EXTRAS:
                raise
            _fail(f"This needs {library}. Install it with: pip install 'hmmx[{_EXTRAS[library]}]'")
        except MemoryError:
            _fail("Out of memory. Split the longest sequence, or use a model with fewer states.")
        except KeyboardInterrupt:
            _fail("Interrupted.", _INTERRUPTED)


@contextmanager
def _remarks_on_stderr() -> Iterator[None]:
    """Show what the readers log, and any warning, once the command has succeeded. A failure thus
    stays a single line."""
    log, remarks = logging.getLogger("hmmx.io"), io.StringIO()
    handler, level = logging.StreamHandler(remarks), log.level
    handler.setFormatter(logging.Formatter("hmmx: %(message)s"))
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: log.warning("%s", message)
            yield
    except (typer.Exit, BrokenPipeError):  # from a check that found a mistake, or from `head`
        sys.stderr.write(remarks.getvalue())
        raise
    else:
        sys.stderr.write(remarks.getvalue())
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def _fail(message: str, status: int = 1) -> NoReturn:
    print(f"hmmx: {message}", file=sys.stderr)
    raise typer.Exit(status)


def _abandon_output() -> None:
    """Drop output that cannot be written, or Python would try again on exit, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
