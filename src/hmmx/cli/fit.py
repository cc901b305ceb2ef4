"""`hmmx fit`: learn a model from data."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from hmmx.cli import options
from hmmx.errors import HMMError, suggestion

if TYPE_CHECKING:
    from hmmx.emissions import Spec
    from hmmx.io.data import Data
    from hmmx.learning import Fit, Selection

_FAMILY_HELP = (
    "categorical, gaussian, poisson, bernoulli, multinomial, negative-binomial, student-t, gamma "
    "or von-mises. For columns of different kinds, repeat it as COLUMN=FAMILY."
)
_STATES_HELP = "How many states, or several to choose from: 1..5 or 2,4,8."
_FIXED_HELP = "A parameter of --model to keep, such as transitions or emissions. May be repeated."
_FORMAT_HELP = "How to write the model. Without --output, it goes to standard output."
_CASE_HELP = "For symbols such as Work and work: keep them apart, or lower them into one."
Covariance = Literal["diagonal", "full", "spherical", "tied"]


def fit(
    data: options.DataArgument = None,
    family: Annotated[list[str] | None, Option(metavar="NAME", help=_FAMILY_HELP)] = None,
    states: Annotated[str | None, Option(metavar="N", help=_STATES_HELP)] = None,
    model: Annotated[
        Path | None, Option(metavar="FILE", help="Start from this model, not from nothing.")
    ] = None,
    column: options.ColumnOption = None,
    by: options.ByOption = None,
    labels: Annotated[
        str | None, Option(metavar="NAME", help="A column of known states, empty where unknown.")
    ] = None,
    covariance: Annotated[
        Covariance | None, Option(help="For gaussian; diagonal if unsaid.")
    ] = None,
    components: Annotated[int, Option(min=1, help="Make each state a mixture of so many.")] = 1,
    stationary: Annotated[
        bool, Option("--stationary", help="Start in the stationary distribution.")
    ] = False,
    end: Annotated[bool, Option("--end", help="Learn end probabilities too.")] = False,
    fixed: Annotated[list[str] | None, Option(metavar="NAME", help=_FIXED_HELP)] = None,
    prior: Annotated[
        float | None, Option(min=0, help="A pseudo-count for all probabilities.")
    ] = None,
    criterion: Annotated[Literal["aic", "bic"], Option(help="What picks from a range.")] = "bic",
    restarts: Annotated[int | None, Option(min=1, help="How many starts to try.")] = None,
    max_iter: Annotated[int, Option(min=0, help="The most updates from one start.")] = 1000,
    tol: Annotated[float, Option(min=0, help="Converge at a gain below this.")] = 1e-6,
    seed: options.SeedOption = 0,
    decimal: options.DecimalOption = None,
    case: Annotated[Literal["keep", "lower"] | None, Option(help=_CASE_HELP)] = None,
    lines: options.LinesOption = False,
    format: Annotated[
        Literal["json", "toml"] | None, Option("--format", "-f", help=_FORMAT_HELP)
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Save the model here.")
    ] = None,
) -> None:
    """Learn a model from data, print a summary and save the model."""
    import sys

    from hmmx.cli.output import choose_format, protect_inputs
    from hmmx.io.data import Options, read_data
    from hmmx.io.models import dumps, load
    from hmmx.io.streams import open_output

    if not data:
        raise HMMError("Name the data files to fit; - is standard input.")
    protect_inputs(output, *data, *[model] if model else [])
    chosen = choose_format(format, output, ["json", "toml"], "json")
    reading = Options(columns=column, by=by, decimal=decimal, case=case, lines=lines)
    settings: dict[str, Any] = {"max_iter": max_iter, "tol": tol, "fixed": fixed, "prior": prior}
    settings |= {"stationary": stationary, "restarts": restarts, "rng": seed, "end": end}
    sizes = _sizes(states)
    start: Any
    if model:
        if family or states or labels or covariance or components > 1 or end:
            raise HMMError(
                "--model already says what the model is. Leave out --family, --states, --labels, "
                "--covariance, --components and --end."
            )
        start = load(model)
        found = read_data(data, model=start, **reading)
        x = found.sequences
    else:
        if fixed and fixed != ["start"]:
            raise HMMError("--fixed keeps values of a starting model. Give one with --model.")
        if not states and not labels:
            raise HMMError("Say how many states to fit, as in --states 3 or --states 1..5.")
        specs = _specs(family or [], covariance, components)
        found, start, x, settings["labels"] = _read_for(specs, data, labels, reading)

    # Opened first, so that a path that cannot be written is found before a long fit.
    with open_output(output) as file:
        best, selection = _fit(x, start, sizes, criterion, settings)
        if output or format:
            file.write(dumps(best.model, chosen))
    model_is_on_stdout = str(output) == "-" or (format and not output)
    summary = f"{selection!r}\n\n{best!r}" if selection else repr(best)
    ending = "" if output or format else "\nTo save the model, add --output model.json."
    print(
        f"{summary}\n\n{_described(found)}{ending}",
        file=sys.stderr if model_is_on_stdout else sys.stdout,
    )


def _described(data: Data) -> str:
    """What was read, so that a wrong column or a forgotten --by shows."""
    steps, count = int(data.lengths.sum()), len(data.lengths)
    return (
        f"Fitted to {', '.join(map(repr, data.records.columns))}: "
        f"{steps:,} step{'s' * (steps != 1)} in {count:,} sequence{'s' * (count != 1)}."
    )


def _sizes(states: str | None) -> Sequence[int] | int | None:
    if states is None:
        return None
    if re.fullmatch(r"[1-9]\d{0,8}(, ?[1-9]\d{0,8})+", states):
        return list(map(int, states.split(",")))
    if match := re.fullmatch(r"(\d{1,9})(?:(?:\.\.|-)(\d{1,9}))?", states.strip()):
        first, last = int(match[1]), int(match[2] or match[1])
        if 1 <= first <= last:
            return range(first, last + 1) if match[2] else first
    raise HMMError(f"--states is {states!r}. Give a number from 1 up, or a range such as 1..5.")


def _specs(families: list[str], covariance: str | None, components: int) -> dict[str, Spec]:
    """By column, or under "" for all columns together."""
    from hmmx.emissions import FAMILIES, Gaussian, Mixture

    names = [name for name in FAMILIES if name not in ("columns", "mixture", "precomputed")]
    known = {name.replace("_", ""): FAMILIES[name] for name in names} | {"normal": Gaussian}
    specs = {}
    for text in families:
        column, _, name = text.rpartition("=")
        if (family := known.get(re.sub(r"[-_ ]", "", name.lower()))) is None:
            spelt = [name.replace("_", "-") for name in names]
            raise HMMError(f"--family {name!r} is unknown. {suggestion(name, spelt)}")
        spec = family.spec(covariance) if covariance and family is Gaussian else family.spec()
        specs[column.strip()] = spec if components == 1 else Mixture.spec(spec, components)
    if len(specs) < len(families) or ("" in specs and len(specs) > 1):
        raise HMMError("Give one --family, or one for each column, as in --family step=gamma.")
    if covariance and not any(re.search("gaussian$|normal$", text, re.I) for text in families):
        raise HMMError("--covariance is for --family gaussian.")
    return specs


def _read_for(
    specs: dict[str, Spec], paths: list[Path], labels: str | None, reading: Any
) -> tuple[Data, Any, Any, Any]:
    """The data, the family to fit, and the observations and labels as Sequences."""
    import numpy as np

    from hmmx.emissions import Categorical
    from hmmx.emissions.categorical import in_order
    from hmmx.emissions.columns import as_spec
    from hmmx.frames import from_columns
    from hmmx.io.data import read_data
    from hmmx.io.records import Coded, recode
    from hmmx.sequences import Indices, Sequences

    def is_symbolic(spec: Spec) -> bool:
        return bool(spec.options.get("component", spec).family is Categorical)

    by_column = bool(specs) and "" not in specs
    if by_column and set(reading["columns"] or specs) != set(specs):
        raise HMMError("--family COLUMN=NAME already chooses the columns. Leave out --column.")
    columns = list(specs) if by_column else reading["columns"] or []
    if labels and not columns:
        raise HMMError("With --labels, also name the observations' column with --column.")
    whole = specs.get("", Categorical.spec())
    symbolic: Any = [name for name in columns if is_symbolic(specs.get(name, whole))]
    reading |= {"columns": columns, "symbolic": symbolic if columns else is_symbolic(whole)}
    if labels:
        reading |= {"columns": [*columns, labels], "symbolic": [*symbolic, labels]}
    families = {name: specs.get(name, whole) for name in columns}

    def check(batch: Data) -> None:
        if not specs and not batch.records.is_fasta:
            raise HMMError("say what kind of data this is, as in --family poisson. See --help.")
        if batch.records.is_fasta and (by_column or not is_symbolic(whole)):
            raise HMMError("FASTA holds letters. Use --family categorical.")
        if not is_symbolic(whole) or by_column:
            family, values = observations(batch)
            spec = as_spec(family)
            spec.blank(spec.survey(values), 1).encode(values)

    def observations(batch: Data) -> tuple[Any, Any]:
        first = next(iter(batch.records.columns.values()))
        if (
            len(columns) < 2
            and not by_column
            and whole.family is Categorical
            and isinstance(first, Coded)
        ):
            # As codes, a genome takes a byte a step and needs no second look at its letters.
            symbols = in_order(filter(None, first.texts)) or [0]
            codes = {str(symbol): code for code, symbol in enumerate(symbols)}
            steps = recode(first, lambda text: codes.get(text or "", len(codes)), len(codes))
            return Categorical.spec(symbols=symbols), Indices(steps, missing=len(codes))
        arrays = list(batch.columns.values())[: len(columns) or None]
        if by_column or (len(arrays) > 1 and is_symbolic(whole)):
            return families, from_columns(dict(zip(columns, arrays, strict=True)))
        return whole, arrays[0] if len(arrays) == 1 else np.column_stack(arrays)

    data = read_data(paths, check=check, **reading)
    family, values = observations(data)
    x = Sequences.from_offsets(values, data.offsets, data.names)
    return data, family, x, x.with_values(list(data.columns.values())[-1]) if labels else None


def _fit(
    x: Any,
    start: Any,
    sizes: Sequence[int] | int | None,
    criterion: Literal["aic", "bic"],
    settings: dict[str, Any],
) -> tuple[Fit, Selection | None]:
    from hmmx import learning
    from hmmx.cli.progress import progress

    def show(step: learning.Progress) -> None:
        doing = "Trying starts" if step.stage == "search" else f"Update {step.iteration}"
        update(description=f"{doing}: log-likelihood {step.log_likelihood:.3f}")

    with progress("Fitting") as update:
        if not isinstance(sizes, Sequence):
            return learning.fit(x, start, sizes, callback=show, **settings), None
        selection = learning.select(x, start, sizes, criterion, callback=show, **settings)
        return selection.best, selection
