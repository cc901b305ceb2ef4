"""The options that say how data files are read. Every command that takes data has them all."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from typer import Option

if TYPE_CHECKING:
    from hmmx.io.readers.options import Options

    Reading: TypeAlias = Options
else:
    Reading = dict  # Typer evaluates annotations, and `--help` must not import the readers.


def _option(*names: str, metavar: str | None = None, help: str) -> Any:
    return Option(*names, metavar=metavar, help=help, show_default=False)


# By their names in `hmmx.io.readers.options.Options`.
_OPTIONS = {
    "columns": Annotated[
        list[str] | None,
        _option(
            "--column",
            "-c",
            metavar="NAME",
            help="A table's column of observations, by name or by number from 1. "
            "Repeat for several.",
        ),
    ],
    "by": Annotated[
        str | None,
        _option(metavar="NAME", help="The column that says which sequence a row belongs to."),
    ],
    "factors": Annotated[
        list[str] | None,
        _option("--factor", metavar="NAME", help="A covariate whose values are levels: 0, 1, 2+."),
    ],
    "lines": Annotated[bool | None, _option("--lines", help="Read each line as a sequence.")],
    "header": Annotated[
        bool | None,
        _option("--header/--no-header", help="Whether the first row names the columns."),
    ],
    "skip": Annotated[
        str | None,
        _option(metavar="LINES", help="Leave out the first N lines, or lines such as 2-3,40-."),
    ],
    "missing": Annotated[
        list[str] | None,
        _option(metavar="TEXT", help="A marker of missing values, such as -999. May be repeated."),
    ],
    "decimal": Annotated[
        Literal[".", ","] | None,
        _option(help="The decimal mark, for a file in which 1,234 could mean either."),
    ],
    "quotes": Annotated[
        bool | None,
        _option("--quotes/--no-quotes", help="Whether quotation marks enclose cells."),
    ],
    "empty_rows": Annotated[
        Literal["skip", "missing"] | None,
        _option(help="Whether a row with nothing in it is no step, or a missing one."),
    ],
    "totals": Annotated[
        Literal["skip", "keep"] | None,
        _option(help="What to do with rows that are labelled as totals."),
    ],
    "order": Annotated[
        Literal["reverse", "file"] | None,
        _option(help="For dates that run backwards: read the last row first, or as they stand."),
    ],
    "case": Annotated[
        Literal["keep", "lower"] | None,
        _option(
            help="For ids or new symbols such as Ann and ANN: keep them apart, or make them one."
        ),
    ],
}


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these options in place of its parameter `reading`, which gets those given."""

    @wraps(command)
    def with_options(**arguments: Any) -> None:
        given = {name: value for name in _OPTIONS if (value := arguments.pop(name)) is not None}
        command(**arguments, reading=given)

    keyword = inspect.Parameter.KEYWORD_ONLY
    signature = inspect.signature(command, eval_str=True)
    parameters = [each for each in signature.parameters.values() if each.name != "reading"]
    parameters += [
        inspect.Parameter(name, keyword, default=None, annotation=annotation)
        for name, annotation in _OPTIONS.items()
    ]
    with_options.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options
