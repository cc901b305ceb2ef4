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
