"""`hmmx fit`: learn a model from data."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from hmmx.cli import options
from hmmx.cli.estimates import (
    BootstrapOption,
    ErrorsOption,
    EstimatesOption,
    LevelOption,
    format_for,
    is_small,
    write_estimates,
)
from hmmx.cli.reading import Reading, reads_data
from hmmx.errors import HMMError

if TYPE_CHECKING:
    from hmmx.io.readers.data import Data
    from hmmx.learning import Fit, Selection

_FAMILY_HELP = (
    "categorical, gaussian, poisson, bernoulli, binomial, multinomial, negative-binomial, "
    "student-t, gamma, log-normal, weibull, beta, von-mises or wrapped-cauchy; or state, if "
    "the state itself is seen. "
    "For columns of different kinds, repeat it as COLUMN=FAMILY."
)
_STATES_HELP = "How many states, or several to choose from: 1..5 or 2,4,8."
_FIXED_HELP = "A parameter of --model to keep, such as transitions or emissions. May be repeated."
_START_HELP = 'Hold the start at uniform or stationary; or learn it from a formula, as in "~ age".'
_TRANSITIONS_HELP = 'Let the transitions depend on other columns, as in "~ water + C(habitat)".'
_FORMULA_HELP = 'Let a column\'s mean depend on others, as in "y ~ lag(y) + x". May be repeated.'
_SYMBOL_ORDER_HELP = "For categorical: how many earlier symbols each symbol depends on."
_AR_HELP = "For gaussian: the order of Hamilton's autoregression, with one variance."
_DURATIONS_HELP = "Learn how long states last: poisson, negative-binomial or table."
_LONGEST_HELP = "With --durations: the stay from which the chance of leaving is constant."
_MOVES_HELP = 'The only moves allowed, as in "well>ill, ill>dead". They name the states too.'
_TIME_HELP = "Fit rates in continuous time, with this column of numbers or dates."
_EXACT_HELP = (
    "With --time: a state whose entry is dated exactly, as dead, or dead=999 with its marker."
)
_TIED_HELP = "A parameter to hold equal across the states, such as variances. May be repeated."
_NAMES_HELP = "Names for the states, lowest first, as in calm,wild."
_ORDER_HELP = "What the states rise in: level, spread or a parameter. By default, what parts them."
_FORMAT_HELP = "How to write the model. Without --output, it goes to standard output."
Covariance = Literal["diagonal", "full", "spherical", "tied"]


@reads_data
def fit(
    data: options.DataArgument = None,
    family: Annotated[list[str] | None, Option(metavar="NAME", help=_FAMILY_HELP)] = None,
    states: Annotated[str | None, Option(metavar="N", help=_STATES_HELP)] = None,
    model: Annotated[
        Path | None, Option(metavar="FILE", help="Start from this model, not from nothing.")
    ] = None,
    labels: Annotated[
        str | None, Option(metavar="NAME", help="A column of known states, empty where unknown.")
    ] = None,
    covariance: Annotated[
        Covariance | None, Option(help="For gaussian; diagonal if unsaid.")
    ] = None,
    trials: Annotated[
        int | None, Option(min=1, help="For binomial: how many trials each count is out of.")
    ] = None,
    components: Annotated[int, Option(min=1, help="Make each state a mixture of so many.")] = 1,
    formula: Annotated[list[str] | None, Option(metavar="TEXT", help=_FORMULA_HELP)] = None,
    symbol_order: Annotated[int, Option(min=0, help=_SYMBOL_ORDER_HELP)] = 0,
    ar: Annotated[int, Option(min=0, help=_AR_HELP)] = 0,
    durations: Annotated[str | None, Option(metavar="LAW", help=_DURATIONS_HELP)] = None,
    longest: Annotated[int | None, Option(min=1, help=_LONGEST_HELP)] = None,
    stationary: Annotated[
        bool, Option("--stationary", help="Start in the stationary distribution.")
    ] = False,
    start: Annotated[str | None, Option(metavar="WORD|FORMULA", help=_START_HELP)] = None,
    transitions: Annotated[str | None, Option(metavar="FORMULA", help=_TRANSITIONS_HELP)] = None,
    moves: Annotated[str | None, Option(metavar="A>B,…", help=_MOVES_HELP)] = None,
    time: Annotated[str | None, Option(metavar="NAME", help=_TIME_HELP)] = None,
    exact: Annotated[list[str] | None, Option(metavar="STATE", help=_EXACT_HELP)] = None,
    end: Annotated[bool, Option("--end", help="Learn end probabilities too.")] = False,
    fixed: Annotated[list[str] | None, Option(metavar="NAME", help=_FIXED_HELP)] = None,
    tied: Annotated[list[str] | None, Option(metavar="NAME", help=_TIED_HELP)] = None,
    prior: Annotated[
        float | None, Option(min=0, help="A pseudo-count for all probabilities.")
    ] = None,
    floor: Annotated[
        float | None, Option(help="The least value of every variance and scale.")
    ] = None,
    names: Annotated[str | None, Option(metavar="A,B", help=_NAMES_HELP)] = None,
    order_by: Annotated[str | None, Option(metavar="WHAT", help=_ORDER_HELP)] = None,
    criterion: Annotated[Literal["aic", "bic"], Option(help="What picks from a range.")] = "bic",
    restarts: Annotated[int | None, Option(min=1, help="How many starts to try.")] = None,
    max_iter: Annotated[int, Option(min=0, help="The most updates from one start.")] = 1000,
    tol: Annotated[float, Option(min=0, help="Converge at a gain below this.")] = 1e-6,
    seed: options.SeedOption = 0,
    errors: ErrorsOption = None,
    level: LevelOption = 0.95,
    bootstrap: BootstrapOption = None,
    estimates: EstimatesOption = None,
    format: Annotated[
        Literal["json", "toml"] | None, Option("--format", "-f", help=_FORMAT_HELP)
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Save the model here.")
    ] = None,
    *,
    reading: Reading,
) -> None:
    """Learn a model from data, print a summary and save the model."""
    import sys

    from hmmx.cli.families import read_durations, read_for, read_specs
    from hmmx.cli.formulas import request_columns, with_ar, with_formulas, with_symbol_order
    from hmmx.cli.moves import read_moves, read_transitions, seen_directly
    from hmmx.cli.output import choose_format, protect_inputs
    from hmmx.data.formulas import Formula
    from hmmx.io.models import dumps, load
    from hmmx.io.readers.data import read_data
    from hmmx.io.streams import open_output
    from hmmx.learning.uncertainty.answers import read_level

    if not data:
        raise HMMError("Name the data files to fit; - is standard input.")
    for path in output, estimates:
        protect_inputs(path, *data, *[model] if model else [])
    model_path = output or (Path("-") if format else None)
    if estimates and model_path and estimates.resolve() == model_path.resolve():
        raise HMMError("The model and the estimates need a file each. Choose another --estimates.")
    level, table_format = read_level(level), format_for(estimates)
    chosen = choose_format(format, output, ["json", "toml"], "json")
    settings: dict[str, Any] = {"max_iter": max_iter, "tol": tol, "fixed": fixed, "prior": prior}
    settings |= {"stationary": stationary, "restarts": restarts, "rng": seed, "end": end}
    settings |= {"start": start, "floor": floor, "order_by": order_by, "tied": tied}
    settings |= {"transitions": transitions, "durations": read_durations(durations, longest)}
    formulas = [each for each in (transitions, start if "~" in (start or "") else None) if each]
    covariates = [name for each in formulas for name in Formula(each).columns]
    if covariates := covariates + ([time] if time else []):
        reading["covariates"] = list(dict.fromkeys(covariates))
    sizes = _sizes(states)
    if (names or moves) and (model or isinstance(sizes, Sequence)):
        raise HMMError("--names and --moves are for one number of states, fitted without --model.")
    listed = None if names is None else [name.strip() for name in names.split(",")]
    settings["states"], allowed = read_moves(moves, listed)
    origin: Any
    if model:
        if family or states or labels or covariance or trials or components > 1 or end:
            raise HMMError(
                "--model already says what the model is. Leave out --family, --states, --labels, "
                "--covariance, --trials, --components and --end."
            )
        if formula or symbol_order or ar or durations or time or exact:
            raise HMMError(
                "--formula, --symbol-order, --ar, --durations, --time and --exact are for a fit "
                "without --model."
            )
        origin = load(model)
        found = read_data(data, model=origin, **reading)
        x = found.sequences
    else:
        if fixed and fixed != ["start"]:
            raise HMMError("--fixed keeps values of a starting model. Give one with --model.")
        if not (states or labels or names or moves):
            raise HMMError("Say how many states to fit, as in --states 3 or --states 1..5.")
        n_states = len(settings["states"] or ()) or sizes
        settings["transitions"] = read_transitions(
            allowed, n_states, transitions, time, exact or []
        )
        is_seen_directly = family == ["state"]
        specs = read_specs(
            ["categorical"] if is_seen_directly else family or [], covariance, components, trials
        )
        covariates += request_columns(formula or [], specs, reading)
        observed = {*specs, *(reading.get("columns") or ())}
        reading["covariates"] = [name for name in dict.fromkeys(covariates) if name not in observed]
        found, origin, x, settings["labels"] = read_for(specs, data, labels, reading)
        columns = list(found.columns)[: -1 if labels else None]
        origin = with_formulas(origin, formula or [], columns)
        origin = with_symbol_order(origin, symbol_order) if symbol_order else origin
        if ar and formula:
            raise HMMError("Give --ar or --formula, and not both.")
        origin = with_ar(origin, ar) if ar else origin
        if is_seen_directly:
            origin = seen_directly(settings["states"])
        if covariates and not formula and not isinstance(origin, dict):
            settings["columns"] = columns

    # Opened first, so that a path that cannot be written is found before a long fit.
    with open_output(estimates) as table_file:
        with open_output(output) as file:
            best, selection = _fit(x, origin, sizes, criterion, settings)
            if model_path:
                file.write(dumps(best.model, chosen))
        shown: object = best
        if estimates or bootstrap or (is_small(best) if errors is None else errors):
            summary = (best.bootstrap(bootstrap, seed) if bootstrap else best).summary(level)
            shown = best if errors is False else summary
            if estimates:
                write_estimates(table_file, summary, table_format)
    lines = [f"{selection!r}\n"] if selection else []
    lines += [f"{shown!r}\n", _described(found)]
    lines += ["For standard errors, add --errors."] * (shown is best and errors is None)
    lines += ["To save the model, add --output model.json."] * (not model_path)
    is_stdout_taken = "-" in (str(model_path), str(estimates))
    print("\n".join(lines), file=sys.stderr if is_stdout_taken else sys.stdout)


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


def _fit(
    x: Any,
    origin: Any,
    sizes: Sequence[int] | int | None,
    criterion: Literal["aic", "bic"],
    settings: dict[str, Any],
) -> tuple[Fit, Selection | None]:
    from hmmx import learning
    from hmmx.progress import progress

    def show(step: learning.Progress) -> None:
        doing = "Trying starts" if step.stage == "search" else f"Update {step.iteration}"
        update(description=f"{doing}: log-likelihood {step.log_likelihood:.3f}")

    with progress("Fitting") as update:
        if not isinstance(sizes, Sequence):
            return learning.fit(x, origin, sizes, callback=show, **settings), None
        selection = learning.select(x, origin, sizes, criterion, callback=show, **settings)
        return selection.best, selection
