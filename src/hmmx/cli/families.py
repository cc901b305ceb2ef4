"""For a fit from nothing: the families that --family names, and the data in the form they take."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from hmmx.data.frames import from_columns
from hmmx.data.sequences import Indices, Sequences
from hmmx.emissions import (
    FAMILIES,
    Binomial,
    Categorical,
    Gaussian,
    Mixture,
    NegativeBinomial,
    Poisson,
    Spec,
)
from hmmx.emissions.categorical import in_order
from hmmx.emissions.columns import as_spec
from hmmx.errors import HMMError, suggestion
from hmmx.io.readers.data import Data, read_data
from hmmx.io.readers.records import Coded, recode
from hmmx.transitions.semi_markov.spec import DurationsSpec


def read_specs(
    families: list[str], covariance: str | None, components: int, trials: int | None
) -> dict[str, Spec]:
    """By column, or under "" for all columns together."""
    others = ("autoregressive", "columns", "mixture", "precomputed")
    names = [name for name in FAMILIES if name not in others]
    known = {name.replace("_", ""): FAMILIES[name] for name in names} | {"normal": Gaussian}
    specs = {}
    for text in families:
        column, _, name = text.rpartition("=")
        if (family := known.get(re.sub(r"[-_ ]", "", name.lower()))) is None:
            spelt = [name.replace("_", "-") for name in names]
            raise HMMError(f"--family {name!r} is unknown. {suggestion(name, spelt)}")
        spec = family.spec(covariance) if covariance and family is Gaussian else family.spec()
        if family is Binomial:
            if trials is None:
                raise HMMError("Say how many trials each count is out of, as in --trials 10.")
            spec = family.spec(n_trials=trials)
        specs[column.strip()] = spec if components == 1 else Mixture.spec(spec, components)
    if len(specs) < len(families) or ("" in specs and len(specs) > 1):
        raise HMMError("Give one --family, or one for each column, as in --family step=gamma.")
    if covariance and not any(re.search("gaussian$|normal$", text, re.I) for text in families):
        raise HMMError("--covariance is for --family gaussian.")
    if trials and not any(re.search(r"(^|=)\s*binomial$", text, re.I) for text in families):
        raise HMMError("--trials is for --family binomial.")
    return specs


def read_durations(law: str | None, longest: int | None) -> DurationsSpec | None:
    if law is None:
        if longest:
            raise HMMError("--longest is for --durations.")
        return None
    laws = {"poisson": Poisson, "negative-binomial": NegativeBinomial, "table": Categorical}
    if (family := laws.get(re.sub(r"[_ ]", "-", law.lower()))) is None:
        raise HMMError(f"--durations {law!r} is unknown. {suggestion(law, laws)}")
    if family is Categorical and not longest:
        raise HMMError("Say how long the table of stays is, as in --longest 20.")
    return DurationsSpec(family, longest)


def read_for(
    specs: dict[str, Spec], paths: list[Path], labels: str | None, reading: Any
) -> tuple[Data, Any, Any, Any]:
    """The data, the family to fit, and the observations and labels as Sequences."""

    def is_symbolic(spec: Spec) -> bool:
        return bool(spec.options.get("component", spec).family is Categorical)

    by_column = bool(specs) and "" not in specs
    if by_column and set(reading.get("columns") or specs) != set(specs):
        raise HMMError("--family COLUMN=NAME already chooses the columns. Leave out --column.")
    columns = list(specs) if by_column else reading.get("columns", [])
    if labels and not columns:
        raise HMMError("With --labels, also name the observations' column with --column.")
    whole = specs.get("", Categorical.spec())
    symbolic: Any = [name for name in columns if is_symbolic(specs.get(name, whole))]
    reading = {
        **reading,
        "columns": columns,
        "symbolic": symbolic if columns else is_symbolic(whole),
    }
    if labels:
        reading |= {"columns": [*columns, labels], "symbolic": [*symbolic, labels]}

    def check(batch: Data) -> None:
        if not specs and batch.records.kind != "fasta":
            raise HMMError("say what kind of data this is, as in --family poisson. See --help.")
        if batch.records.kind == "fasta" and (by_column or not is_symbolic(whole)):
            raise HMMError("FASTA holds letters. Use --family categorical.")
        if not is_symbolic(whole) or by_column:
            family, values = observations(batch)
            spec = as_spec(family)
            spec.blank(spec.survey(values), 1).encode(values)

    def observations(batch: Data) -> tuple[Any, Any]:
        first = next(iter(batch.records.columns.values()))
        is_lone = len(columns) < 2 and not by_column and not batch.records.has_header
        if is_lone and whole.family is Categorical and isinstance(first, Coded):
            # As codes, a genome takes a byte a step and needs no second look at its letters.
            symbols = in_order(filter(None, first.texts)) or [0]
            codes = {str(symbol): code for code, symbol in enumerate(symbols)}
            steps = recode(first, lambda text: codes.get(text or "", len(codes)), len(codes))
            return Categorical.spec(symbols=symbols), Indices(steps, missing=len(codes))
        arrays = list(batch.columns.values())[: len(columns) or None]
        names = list(batch.columns)[: len(arrays)]
        if by_column or (len(arrays) > 1 and is_symbolic(whole)):
            names = names if batch.records.has_header else columns
            families = {new: specs.get(old, whole) for old, new in zip(columns, names, strict=True)}
            return families, from_columns(dict(zip(names, arrays, strict=True)))
        if batch.records.has_header:
            return whole, from_columns(dict(zip(names, arrays, strict=True)))
        return whole, arrays[0] if len(arrays) == 1 else np.column_stack(arrays)

    data = read_data(paths, check=check, **reading)
    family, values = observations(data)
    if covariates := data.records.covariates:
        names = values.dtype.names if isinstance(values, np.ndarray) else None
        if names is None:
            raise HMMError("A formula reads columns by name, so the table needs a header.")
        values = from_columns({name: values[name] for name in names} | covariates)
    x = Sequences.from_offsets(values, data.offsets, data.names)
    return data, family, x, x.with_values(list(data.columns.values())[-1]) if labels else None
