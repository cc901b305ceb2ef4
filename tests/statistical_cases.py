"""The cases in ../shared/cases/statistical, each fitted by a peer. Tests skip without them."""

import json
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hmmx
from hmmx.emissions import FAMILIES

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "cases" / "statistical"


class Case:
    """An entry of cases.json. Its keys are attributes, such as `model` and `peer_fit`."""

    def __init__(self, entry):
        self.file = FOLDER / entry["data"]
        vars(self).update({key: value for key, value in entry.items() if key != "data"})

    @cached_property
    def frame(self):
        """The rows that the case uses, with all their columns."""
        rows = slice(*self.model.get("rows", [None]))
        return pd.read_csv(self.file).iloc[rows].reset_index(drop=True)

    @cached_property
    def data(self):
        """The frame, as `Sequences` if the case has several."""
        by = self.model.get("by")
        return self.frame if by is None else hmmx.Sequences.from_frame(self.frame, by)


@cache
def case(name):
    if not FOLDER.is_dir():
        pytest.skip("needs the cases and data in ../shared")
    entries = json.loads((FOLDER / "cases.json").read_text())
    return Case(next(entry for entry in entries if entry["id"] == name))


def peer_emissions(case, parameters):
    """The emissions of a case whose families have no covariates, by column."""
    parts = {}
    for column in case.model["emissions"]:
        given = {k: np.array(v) for k, v in parameters["emissions"][column["column"]].items()}
        match column["family"]:
            case "gaussian":
                part = hmmx.Gaussian(given["coefficients"][:, 0], given["sd"] ** 2)
            case "categorical":
                part = hmmx.Categorical(given["probabilities"], column["levels"])
            case "gamma":
                mean, variance = given["mean"], given["sd"] ** 2
                part = hmmx.Gamma(mean**2 / variance, variance / mean, given["zero_mass"])
            case "von_mises":
                part = hmmx.VonMises(given["mean"], given["concentration"])
        parts[column["column"]] = part
    return hmmx.Columns(parts)


def families(case):
    """The families to fit from nothing, by column, for a case in which they have no covariates."""
    return {each["column"]: FAMILIES[each["family"]] for each in case.model["emissions"]}


def chain_formulas(case):
    """The arguments of `fit` that give a case's covariates on the start and the transitions."""
    model, formulas = case.model, {}
    if names := model.get("start_covariates"):
        formulas["start"] = "~ " + " + ".join(names)
    if names := model.get("transition_covariates"):
        term = "lag({})" if model["covariate_row"] == "origin" else "{}"
        formulas["transitions"] = "~ " + " + ".join(map(term.format, names))
    return formulas


def peer_model(case, parameters):
    """The model of a case that has covariates only on its start or its transitions."""
    formulas = chain_formulas(case)
    start, transitions = parameters.get("start"), np.eye(case.model["states"])
    if "start" in formulas:
        start = hmmx.Logit(formulas["start"], parameters["start_coefficients"])
    if "transitions" in formulas:
        reference = 0 if case.model["reference"] == "first state" else None
        coefficients = parameters["transition_coefficients"]
        transitions = hmmx.Logit(formulas["transitions"], coefficients, reference)
    return hmmx.HMM(start, transitions, peer_emissions(case, parameters))


REGRESSIONS = {
    "fedfunds_level": "~ 1",
    "fedfunds_lag": "~ rate_before",
    "fedfunds_taylor_2": "~ rate_before + output_gap + inflation",
    "fedfunds_taylor_3": "~ rate_before + output_gap + inflation",
    "kns_variance_3": "~ 1",
    "earthquakes_trend_2": "~ trend",
    "seatbelts_exposure": "~ law + offset(log(kms))",
    "large_regression": "~ x1 + x2",
}
"""The formula of each case that has coefficients in its emissions."""


def _family_and_options(case):
    if case.model["emissions"][0]["family"] == "poisson":
        return hmmx.Poisson, {}
    return hmmx.Gaussian, {"tied": "tied" in case.model}


def regression_model(case, formula=None):
    """The peer's fit of one of those cases."""
    (family, options), values = _family_and_options(case), case.peer_fit["parameters"]
    [(column, own)] = values["emissions"].items()
    if "sd" in own:
        options["variances"] = np.square(own["sd"])
    formula = formula or REGRESSIONS[case.id]
    emissions = family(formula=formula, coefficients=own["coefficients"], **options)
    start = values["start"] if case.model["start"] == "free" else "stationary"
    return hmmx.HMM(start, values["transitions"], hmmx.Columns({column: emissions}))


def fit_regression(case, seed):
    """A default fit from nothing. Any coefficients that the case freezes are 0."""
    (family, options), model = _family_and_options(case), case.model
    spec = family.spec(formula=REGRESSIONS.get(case.id), **options)
    settings = {"initial": {"coefficients": 0}, "fixed": "coefficients"} if "fixed" in model else {}
    return hmmx.fit(
        case.data,
        {model["emissions"][0]["column"]: spec},
        model["states"],
        stationary=model["start"] == "stationary",
        rng=seed,
        **settings,
    )
