"""A progress bar on standard error, drawn only on a terminal or in a notebook."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec


@contextmanager
def progress(
    description: str, total: float | None = None, is_shown: bool = True
) -> Iterator[Callable[..., None]]:
    """Yield a function that moves the bar. It takes the keywords of Rich's `Progress.update`:
    `advance`, `completed`, `total` and `description`."""
    # In a notebook, Rich draws its bar as a widget.
    has_widgets = "ipykernel" in sys.modules and find_spec("ipywidgets") is not None
    if not (is_shown and (has_widgets or (sys.stderr is not None and sys.stderr.isatty()))):
        yield lambda **_: None
        return

    from functools import partial

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),  # results then scroll above the bar
    ) as bar:
        yield partial(bar.update, bar.add_task(description, total=total))
