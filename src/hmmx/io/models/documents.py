"""A model as plain lists and mappings, and back. Families take part through `FAMILIES` and their
constructors alone, so a new one needs nothing here."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from hmmx.data.formulas import Formula
from hmmx.emissions import FAMILIES, Emissions, Regression
from hmmx.errors import HMMError, suggestion
from hmmx.model import HMM
from hmmx.parameters.part import Part
from hmmx.parameters.reading import Numbers, is_sparse
from hmmx.transitions import KINDS, ChainPart

FORMAT = 2
"""The newest that this version reads. A model is written in the oldest that can hold it."""

# Format 1 is closed. Whatever is not listed here makes a file format 2, with no further change.
_FORMAT_1_KEYS = {"states", "start", "transitions", "end", "emissions"}
_FORMAT_1_FAMILIES = {
    "bernoulli": {"probabilities"},
    "categorical": {"probabilities", "symbols", "unknown"},
    "columns": {"columns"},
    "gamma": {"shapes", "scales", "zero_masses"},
    "gaussian": {"means", "variances", "covariances"},
    "mixture": {"weights", "components"},
    "multinomial": {"probabilities"},
    "negative_binomial": {"means", "sizes"},
    "poisson": {"rates"},
    "precomputed": set(),
    "student_t": {"locations", "scales", "degrees_of_freedom"},
    "von_mises": {"means", "concentrations"},
}


def to_document(model: HMM) -> dict[str, Any]:
    if not isinstance(model, HMM):
        raise HMMError(
            f"only an HMM can be saved, not a {type(model).__name__}. For a fit, save its .model."
        )
    arguments = model.parameters()
    document: dict[str, Any] = {"states": list(arguments.pop("states").names)}
    if model.rescale:
        del arguments["rescale"]
    emissions = arguments.pop("emissions")  # It comes last, as TOML's headings must.
    for name, value in sorted(arguments.items(), key=lambda item: isinstance(item[1], ChainPart)):
        if isinstance(value, Numbers):
            document[name] = _named_rows(model) if is_sparse(value.typed) else value.as_typed()
        elif value is not None:
            document[name] = _plain(value)
    document["emissions"] = _family_document(emissions)
    is_plain = all(isinstance(arguments[name], Numbers) for name in ("start", "transitions"))
    is_old = is_plain and document.keys() <= _FORMAT_1_KEYS and _is_format_1(document["emissions"])
    return {"format": 1 if is_old else 2, **document}


def from_document(document: dict[str, Any]) -> HMM:
    arguments = dict(document)
    version = arguments.pop("format", FORMAT)
    if type(version) not in (int, float) or not version >= 1:
        raise HMMError(f"format is {version!r:.60}. A model file has format = 1 or {FORMAT}.")
    if version > FORMAT:
        raise HMMError(f"it has format {version}; this hmmx reads up to {FORMAT}. Upgrade hmmx.")
    _check_keys(HMM, arguments, "the model")
    for name in arguments.keys() & {"start", "transitions"}:
        if _names(arguments[name], "kind"):
            arguments[name] = _read_part(arguments[name], name, "kind", KINDS)
    return HMM(**{**arguments, "emissions": _read_family(arguments["emissions"], "emissions")})


def _is_format_1(family: dict[str, Any]) -> bool:
    """Whether the first release knew this family and its arguments, and those of any within it."""
    if not FAMILIES[family["family"]].__module__.startswith("hmmx."):
        return True  # The user's own family is as much at home in one format as in another.
    known = _FORMAT_1_FAMILIES.get(family["family"])
    if known is None or not family.keys() <= {"family", *known}:
        return False
    inner = [*family.get("components", ()), *family.get("columns", {}).values()]
    return all(map(_is_format_1, inner))


def _named_rows(model: HMM) -> dict[str, dict[str, float | str]]:
    names = list(map(str, model.states))
    rows: dict[str, dict[str, float | str]] = {name: {} for name in names}
    for (source, target), value in model.numbers["transitions"].nonzero_as_typed():
        rows[names[source]][names[target]] = value
    return rows


def _family_document(emissions: Emissions) -> dict[str, Any]:
    kind = _constructor(emissions)
    if FAMILIES.get(getattr(kind, "family", "")) is not kind:
        raise HMMError(
            f"{kind.__name__} emissions could not be loaded again. Give the class a `family` name "
            "of its own, and add it under that name to hmmx.emissions.FAMILIES."
        )
    return {"family": emissions.family} | _arguments(emissions)


def _constructor(part: Part) -> type:
    """A regression is built by the family whose mean its formula moves."""
    return part.kind if isinstance(part, Regression) else type(part)


def _signature(kind: type) -> dict[str, inspect.Parameter]:
    """That of `__init__`, less `self`. A class's own may be that of `Emissions.__new__`."""
    if kind.__init__ is object.__init__:  # type: ignore[misc]
        return {}
    return dict(list(inspect.signature(kind.__init__).parameters.items())[1:])  # type: ignore[misc]


def _arguments(part: Part) -> dict[str, Any]:
    """Those of a part's constructor, but for the ones that are at their defaults."""
    document, defaults = {}, {n: each.default for n, each in _signature(_constructor(part)).items()}
    for name, value in part.parameters().items():
        if name in part.numbers:
            document[name] = part.numbers[name].as_typed()
        elif value is not None and (plain := _plain(value)) != _plain(defaults.get(name)):
            document[name] = plain
    return document


def _plain(value: Any) -> Any:
    if isinstance(value, Emissions):
        return _family_document(value)
    if isinstance(value, ChainPart):
        return {"kind": value.kind} | _arguments(value)
    if isinstance(value, Formula):
        return value.as_plain()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _read_family(document: Any, place: str) -> Emissions:
    if not isinstance(document, dict) or not isinstance(document.get("family"), str):
        raise HMMError(f"{place} needs the key 'family', with one of: {', '.join(FAMILIES)}.")
    family: Emissions = _read_part(document, place, "family", FAMILIES)
    return family


def _read_part(document: dict[str, Any], place: str, noun: str, kinds: Mapping[str, type]) -> Any:
    name = document[noun]
    if (kind := kinds.get(name) or kinds.get(name.lower())) is None:
        raise HMMError(f"unknown {noun} {name!r} in {place}. {suggestion(name, kinds)}")
    arguments = {key: value for key, value in document.items() if key != noun}
    is_regression = noun == "family" and not arguments.keys().isdisjoint(
        {"formula", "coefficients"}
    )
    if not is_regression or "formula" in _signature(kind):  # A regression checks its own keys.
        _check_keys(kind, arguments, place)
    arguments = {key: _read_nested(value, f"{place}.{key}") for key, value in arguments.items()}
    try:
        return kind(**arguments)
    except HMMError as error:
        raise HMMError(f"in {place}, {error}") from None


def _read_nested(value: Any, place: str) -> Any:
    """An argument, with families built where it is one, or a list or mapping of them."""
    if _is_family(value):
        return _read_family(value, place)
    if isinstance(value, list) and any(map(_is_family, value)):
        return [_read_family(item, f"{place}[{n}]") for n, item in enumerate(value)]
    if isinstance(value, dict) and any(map(_is_family, value.values())):
        return {key: _read_family(item, f"{place}.{key}") for key, item in value.items()}
    return value


def _is_family(value: Any) -> bool:
    return _names(value, "family")


def _names(value: Any, noun: str) -> bool:
    # A state or symbol may be called "family" too, but its value is a number, a ratio or a row.
    name = value.get(noun) if isinstance(value, dict) else None
    return isinstance(name, str) and name[:1].isalpha()


def _check_keys(constructor: type, given: dict[str, Any], place: str) -> None:
    parameters = _signature(constructor)
    for key in given:
        if key not in parameters:
            # In TOML, a key belongs to the last [heading] above it.
            is_misplaced = key in inspect.signature(HMM).parameters
            hint = (
                "Move it above the first [heading]."
                if is_misplaced
                else suggestion(key, parameters)
            )
            raise HMMError(f"unknown key {key!r:.60} in {place}. {hint}")
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and given.get(name) is None:
            raise HMMError(f"{place} needs the key {name!r}.")
