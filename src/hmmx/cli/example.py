"""`hmmx example`: print a packaged model."""

from typing import Annotated

from typer import Argument

from hmmx.cli.options import OutputOption


def example(
    name: Annotated[str | None, Argument(metavar="NAME", help="Leave out for a list.")] = None,
    output: OutputOption = None,
) -> None:
    """Print an example model, as TOML to use or edit."""
    from hmmx.cli.output import choose_format, print_table
    from hmmx.io.models import dumps, example_names, example_text, loads
    from hmmx.io.streams import open_output

    with open_output(output) as file:
        if name is None:
            rows = [(each, example_text(each).splitlines()[0][2:]) for each in example_names()]
            print_table(["name", "about"], rows, file)
        elif choose_format(None, output, ["json"], "toml") == "json":
            file.write(dumps(loads(example_text(name))))
        else:
            file.write(example_text(name))
