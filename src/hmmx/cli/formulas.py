"""--formula, --symbol-order and --ar: what the observations of a fit from nothing depend on."""

from dataclasses import replace
from typing import Any

from hmmx.emissions import Categorical, Gaussian, Mixture, Spec
from hmmx.emissions.regression.response import read_formula
from hmmx.errors import HMMError


def request_columns(formulas: list[str], specs: dict[str, Spec], reading: Any) -> list[str]:
    """Add the responses to the columns that will be read, and return those that formulas read."""
    parsed = [read_formula(text) for text in formulas]
    if parsed and list(specs) == [""]:
        if len(parsed) > 1:
            raise HMMError("For several formulas, give each response a family: --family NAME=...")
        named, asked = list(parsed[0][1].named), reading.get("columns")
        if named and asked and list(asked) != named:
            raise HMMError("The left of --formula already chooses the columns. Leave out --column.")
        if not named and not asked:
            raise HMMError(f'Put the observations\' column on the left, as in "y {formulas[0]}".')
        reading["columns"] = named or asked
    return [name for formula, _ in parsed for name in formula.columns]


def with_formulas(family: Any, formulas: list[str], columns: list[str]) -> Any:
    """The family, or the dict of them by column, with each formula on its response."""
    families = dict(family) if isinstance(family, dict) else None
    for text in formulas:
        formula, response = read_formula(text)
        if families is None:
            left = " + ".join(f"`{name}`" for name in columns)
            return _with_options(family, formula=f"{left} {formula.text}")
        names = response.named or tuple(families)
        if len(names) > 1 or names[0] not in families or families[names[0]].has_formula:
            raise HMMError(
                f"--formula {text!r} needs one of {', '.join(families)} on its left, "
                "and each takes one formula."
            )
        families[names[0]] = _with_options(families[names[0]], formula=formula)
    return families or family


def with_symbol_order(family: Any, order: int) -> Any:
    """The same, with that order wherever it is for symbols."""

    def is_symbolic(spec: Spec) -> bool:
        return bool(spec.options.get("component", spec).family is Categorical)

    families = family if isinstance(family, dict) else {"": family}
    if not any(map(is_symbolic, families.values())):
        raise HMMError("--symbol-order is for --family categorical.")
    ordered = {
        name: _with_options(spec, order=order) if is_symbolic(spec) else spec
        for name, spec in families.items()
    }
    return ordered if isinstance(family, dict) else ordered[""]


def with_ar(family: Any, order: int) -> Any:
    """The same, with Hamilton's autoregression in place of each Gaussian."""
    families = family if isinstance(family, dict) else {"": family}
    if not any(spec.family is Gaussian for spec in families.values()):
        raise HMMError("--ar is for --family gaussian, without --components.")
    changed = {
        name: _with_options(spec, ar=order, tied=True) if spec.family is Gaussian else spec
        for name, spec in families.items()
    }
    return changed if isinstance(family, dict) else changed[""]


def _with_options(spec: Spec, **options: Any) -> Spec:
    if spec.family is not Mixture:
        return spec.family.spec(**spec.options, **options)
    component = _with_options(spec.options["component"], **options)
    return replace(spec, options={**spec.options, "component": component})
